"""Prepares a `cython` body for each set of C types that its dtype table needs."""

from __future__ import annotations

import ast
import itertools
from dataclasses import dataclass, replace

from ..cython_body.c_types import BOOL, INT, Number, Type, View, of_dtype
from ..cython_body.declarations import Namespace, as_declared, c_library
from ..cython_body.expressions import Surroundings
from ..cython_body.names import Names
from ..cython_body.places import BodyLine
from ..cython_body.statements import Statements
from ..cython_body.subscripts import Indices
from ..cython_body.syntax import Syntax, check_nesting
from ..cython_body.tokens import TOKEN
from ..formula.ir.graph import compute_type
from ..python_text import expression
from ..spec import code
from ..spec.document import Text
from ..spec.dtypes import COMPLEX, DTYPES, GROUPS
from ..spec.model import Argument, DtypeFormat, OpSpec
from ..spec.names import CYTHON_BODY_NAMES, CYTHON_PREFIX, check_name, check_spelling

_ATTRIBUTE_TYPES = {"int": "int64", "float": "float64", "number": "float64", "bool": "bool"}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    role: str  # input, output, updated or work for a slot; scalar for a value from Python
    ndim: int = 0

    @property
    def by_pointer(self) -> bool:
        return self.ndim == 0 and self.role in ("output", "updated")


@dataclass(frozen=True)
class CythonFunction:
    slots: tuple[Parameter, ...]
    scalars: tuple[Parameter, ...]
    bodies: tuple[tuple[str, tuple[BodyLine, ...]], ...]  # each with the suffix of its name
    finish: str  # the statement that stores the scalar results and ends the function


@dataclass(frozen=True)
class CythonVariant:
    function: CythonFunction
    formats: tuple[int, ...]
    whole: tuple[str, ...]

    @property
    def has_checked_twin(self) -> bool:
        return len(self.function.bodies) > 1


@dataclass(frozen=True)
class CythonKernel:
    variants: tuple[CythonVariant, ...]
    scalars: tuple[str, ...]  # Python expressions, one for each scalar parameter
    sequences: tuple[Parameter, ...]  # tuple attributes, which arrive as arrays


def _c_attribute(arg: Argument) -> str | None:
    return _ATTRIBUTE_TYPES.get(arg.passed_type.base)


def _check_names(op: OpSpec, text: Text) -> None:
    named = [(entry.name, entry.location) for entry in (*op.args, *op.returns, *op.scratch)]
    named += [(d.value, d.location) for arg in op.tensors for d in arg.type.core]
    for match in TOKEN.finditer(text.value):
        if (name := match["name"] or "").startswith(CYTHON_PREFIX):
            named.append((name, text.at(match.start())))
        elif not name.isascii() and name.isidentifier():
            check_spelling(name, text.at(match.start()))
    for line in range(1, len(text.lines) + 1):
        code.check_targets(text, line)
    for name, location in named:
        if name.isidentifier():
            taken = {name} if name.startswith(CYTHON_PREFIX) else CYTHON_BODY_NAMES
            check_name(name, location, "a value in a cython body", taken)


def _is_for_python(op: OpSpec, test: ast.Compare) -> bool:
    """True for the tests of an argument that C cannot make: `x is None`, `mode == "sum"`."""

    def is_text(node: ast.expr) -> bool:
        return isinstance(node, ast.Constant) and isinstance(node.value, str)

    match test:
        case ast.Compare(ast.Name(name)) if not op.argument(name):
            return False
        case ast.Compare(ast.Name(), [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
            return True
        case ast.Compare(ast.Name(), [ast.Eq() | ast.NotEq()], [other]):
            return is_text(other)
        case ast.Compare(
            ast.Name(), [ast.In() | ast.NotIn()], [ast.Tuple(items) | ast.List(items)]
        ):
            return all(map(is_text, items))
    return False


def prepare_cython(op: OpSpec, text: Text) -> CythonKernel:
    code.check_text(text, "move part of it to a C source file")
    check_nesting(text)
    for extern in op.externs:
        code.check_text(extern.declarations, "declare only what the body calls")
        check_nesting(extern.declarations)
    _check_names(op, text)
    syntax = Syntax(text)
    aliases = {ret.name: ret.inplace for ret in op.returns if ret.inplace}
    for node in syntax.spans:
        if isinstance(node, ast.Name):
            node.id = aliases.get(node.id, node.id)
    scalars = {name: Parameter(name, "int64", "scalar") for name in op.dimensions}
    sequences = []
    for arg in op.attributes:
        if (dtype := _c_attribute(arg)) and arg.type.container:
            sequences.append(Parameter(arg.name, dtype, "input", 1))
        elif dtype:
            value = f"0 if {arg.name} is None else {arg.name}" if arg.optional else arg.name
            scalars[value] = Parameter(arg.name, dtype, "scalar")

    formats: dict[tuple[tuple[Parameter, ...], tuple[str, ...]], list[int]] = {}
    for index, dtype_format in enumerate(op.formats):
        for whole in _whole_choices(op, dtype_format):
            slots = _slots(op, dtype_format, sequences, whole)
            formats.setdefault((slots, whole), []).append(index)
    variants = [
        CythonVariant(_function(op, syntax, slots, scalars, whole), tuple(found), whole)
        for (slots, whole), found in formats.items()
    ]
    variants.sort(key=lambda variant: -len(variant.whole))  # a call takes the first that fits
    return CythonKernel(tuple(variants), tuple(scalars), tuple(sequences))


def _has_complex(dtype_format: DtypeFormat) -> bool:
    return any(dtype in COMPLEX for dtype in dtype_format.inputs)


def _whole_choices(op: OpSpec, dtype_format: DtypeFormat) -> list[tuple[str, ...]]:
    """The sets of attributes that get a variant taking them as integers, not rounded doubles."""
    type_ids = [] if _has_complex(dtype_format) else sorted(set(dtype_format.outputs) - set(DTYPES))
    groups: list[tuple[str, ...]] = [(name,) for name in type_ids]
    numbers = tuple(arg.name for arg in op.attributes if str(arg.type) == "number")
    if numbers and any(dtype in GROUPS["integer"] for dtype in dtype_format.dtypes):
        groups.append(numbers)
    picks = itertools.product(*(((), group) for group in groups))
    return [tuple(itertools.chain(*pick)) for pick in picks]


def _slots(
    op: OpSpec, dtype_format: DtypeFormat, sequences: list[Parameter], whole: tuple[str, ...]
) -> tuple[Parameter, ...]:
    """The kernel's array parameters, in the engine's order: inputs, outputs, work arrays."""

    def returned(dtype: str) -> str:
        if dtype in DTYPES:
            return compute_type(dtype)
        return (
            "complex128" if _has_complex(dtype_format) else "int64" if dtype in whole else "float64"
        )

    tensors = [
        Parameter(a.name, compute_type(d), "updated" if a.written else "input", len(a.type.core))
        for a, d in zip(op.tensors, dtype_format.inputs, strict=True)
    ]
    outputs = [
        Parameter(r.name, returned(d), "output", len(r.type.core))
        for r, d in zip(op.returns, dtype_format.outputs, strict=True)
        if not r.inplace
    ]
    first = (tensors + outputs)[0].type
    scratch = [
        Parameter(w.name, first if w.type.is_tensor else w.type.base, "work", len(w.type.core))
        for w in op.scratch
    ]
    return (*tensors, *sequences, *outputs, *scratch)


def _namespace(op: OpSpec, first_type: str) -> Namespace:
    namespace = Namespace({**c_library().types, "T": as_declared(of_dtype(first_type))})
    for extern in op.externs:
        namespace.read_extern(extern.declarations.value)
    return namespace


def _parameter_types(
    op: OpSpec, parameters: tuple[Parameter, ...]
) -> tuple[dict[str, Number], dict[str, Type]]:
    """The parameters' types: of those that the body may rebind, and of the others."""
    cores = {entry.name: entry.type.core for entry in (*op.tensors, *op.returns, *op.scratch)}
    sizes = {p.name for p in parameters if p.role == "scalar" and p.type == "int64"}
    inputs: dict[str, Number] = {}
    stored: dict[str, Type] = {}
    for parameter in parameters:
        name, number = parameter.name, of_dtype(parameter.type)
        if name not in cores:  # Python would hold it as an int or a bool
            number = {"int64": INT, "bool": BOOL}.get(parameter.type, number)
        if parameter.ndim:
            dims = [dim.value for dim in cores[name]] if name in cores else [""]
            known = tuple(dim if dim in sizes or dim.isdigit() else "" for dim in dims)
            stored[name] = View(number, known, parameter.role == "input", is_contiguous=True)
        elif parameter.by_pointer:
            stored[name] = number
        else:
            inputs[name] = number
    return inputs, stored


def _function(
    op: OpSpec,
    syntax: Syntax,
    slots: tuple[Parameter, ...],
    scalars: dict[str, Parameter],
    whole: tuple[str, ...],
) -> CythonFunction:
    """Translates the body for one variant. Tests that only Python can make join `scalars`."""
    stores = (f"_og_store(_og_at_{slot.name}, {slot.name})" for slot in slots if slot.by_pointer)
    finish = f"return _og_finish({', '.join(['0', *stores])})"
    tensors = {entry.name for entry in (*op.tensors, *op.returns)}
    first = next(slot.type for slot in slots if slot.name in tensors)

    def typed_scalars() -> tuple[Parameter, ...]:
        return tuple(replace(s, type="int64") if s.name in whole else s for s in scalars.values())

    def test_in_python(test: ast.Compare) -> str | None:
        if not _is_for_python(op, test):
            return None
        flag = Parameter(f"_og_test{len(scalars)}", "bool", "scalar")
        return scalars.setdefault(expression(test), flag).name

    def translated(indices: Indices) -> tuple[BodyLine, ...]:
        around = Surroundings(
            {"T": f"_og_{first}"},
            [slot.name for slot in slots if slot.role in ("output", "updated")],
            finish,
            indices,
            {arg.name: str(arg.type) for arg in op.attributes if not _c_attribute(arg)},
            test_in_python,
        )
        types = _parameter_types(op, slots + typed_scalars())
        return Statements(syntax, Names(syntax, *types, _namespace(op, first)), around).translate()

    twins = {"": Indices.UNCHECKED, "_checked": Indices.TESTED}
    modes = {"": Indices.CHECKED} if op.checks_bounds else twins
    bodies = tuple((suffix, translated(indices)) for suffix, indices in modes.items())
    return CythonFunction(slots, typed_scalars(), bodies, finish)
