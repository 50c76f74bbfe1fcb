"""Prepares a `cython` body for each set of C types that its dtype table needs."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass, replace

from ..diagnostics import SpecError
from ..formula.ir import compute_type
from ..python_text import expression
from ..spec import code
from ..spec.document import Text
from ..spec.dtypes import COMPLEX, DTYPES, GROUPS
from ..spec.model import Argument, DtypeRow, OpSpec
from ..spec.names import CYTHON_BODY_NAMES, CYTHON_PREFIX, check_name, check_spelling
from .cython_text import TOKEN, BodyLine, check_nesting, rewritten

_STATEMENT_END = re.compile(r"[ \t;]*(#|\n|$)")
_LITERAL_ARGUMENT = re.compile(r"""[ ]*\([ \t]*["'#\n]""")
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
    lines: tuple[BodyLine, ...]
    finish: str  # the statement that stores the scalar results and ends the function


@dataclass(frozen=True)
class CythonVariant:
    function: CythonFunction
    rows: tuple[int, ...]
    whole: tuple[str, ...]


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


def _python_test(text: Text, match: re.Match[str]) -> str:
    """Written out again, since it goes into the package's Python."""
    try:
        tree = code.parse_expression(replace(text, value=match[0], style="|"))
    except SpecError as error:
        message, hint = error.diagnostic.message, "the syntax here is Python's"
        raise text.fault(message, hint, match.start()) from None
    return expression(tree)


def prepare_cython(op: OpSpec, text: Text) -> CythonKernel:
    code.check_text(text, "move part of it to a C source file")
    check_nesting(text)
    for extern in op.externs:
        code.check_text(extern.declarations, "declare only what the body calls")
        check_nesting(extern.declarations)
    _check_names(op, text)
    scalars = {name: Parameter(name, "int64", "scalar") for name in op.dimensions}
    sequences = []
    for arg in op.attributes:
        if (dtype := _c_attribute(arg)) and arg.type.container:
            sequences.append(Parameter(arg.name, dtype, "input", 1))
        elif dtype:
            value = f"0 if {arg.name} is None else {arg.name}" if arg.optional else arg.name
            scalars[value] = Parameter(arg.name, dtype, "scalar")

    rows: dict[tuple[tuple[Parameter, ...], tuple[str, ...]], list[int]] = {}
    for index, row in enumerate(op.rows):
        for whole in _whole_choices(op, row):
            rows.setdefault((_slots(op, row, sequences, whole), whole), []).append(index)
    variants = [
        CythonVariant(_function(op, text, slots, scalars, whole), tuple(found), whole)
        for (slots, whole), found in rows.items()
    ]
    variants.sort(key=lambda variant: -len(variant.whole))  # a call takes the first that fits
    return CythonKernel(tuple(variants), tuple(scalars), tuple(sequences))


def _has_complex(row: DtypeRow) -> bool:
    return any(dtype in COMPLEX for dtype in row.inputs)


def _whole_choices(op: OpSpec, row: DtypeRow) -> list[tuple[str, ...]]:
    """The sets of attributes that a variant takes as integers, which a double would round."""
    type_ids = [] if _has_complex(row) else sorted(set(row.outputs) - set(DTYPES))
    groups: list[tuple[str, ...]] = [(name,) for name in type_ids]
    numbers = tuple(arg.name for arg in op.attributes if str(arg.type) == "number")
    if numbers and any(dtype in GROUPS["integer"] for dtype in row.inputs + row.outputs):
        groups.append(numbers)
    picks = itertools.product(*(((), group) for group in groups))
    return [tuple(itertools.chain(*pick)) for pick in picks]


def _slots(
    op: OpSpec, row: DtypeRow, sequences: list[Parameter], whole: tuple[str, ...]
) -> tuple[Parameter, ...]:
    """In the engine's order: inputs, outputs, work arrays."""

    def returned(dtype: str) -> str:
        if dtype in DTYPES:
            return compute_type(dtype)
        return "complex128" if _has_complex(row) else "int64" if dtype in whole else "float64"

    tensors = [
        Parameter(a.name, compute_type(d), "updated" if a.written else "input", len(a.type.core))
        for a, d in zip(op.tensors, row.inputs, strict=True)
    ]
    outputs = [
        Parameter(r.name, returned(d), "output", len(r.type.core))
        for r, d in zip(op.returns, row.outputs, strict=True)
        if not r.inplace
    ]
    first = (tensors + outputs)[0].type
    scratch = [
        Parameter(w.name, first if w.type.is_tensor else w.type.base, "work", len(w.type.core))
        for w in op.scratch
    ]
    return (*tensors, *sequences, *outputs, *scratch)


def _function(
    op: OpSpec,
    text: Text,
    slots: tuple[Parameter, ...],
    scalars: dict[str, Parameter],
    whole: tuple[str, ...],
) -> CythonFunction:
    """Adds to `scalars` the tests that only Python can make: `x is None`, `mode == "sum"`."""
    stores = (f"_og_store(_og_at_{slot.name}, {slot.name})" for slot in slots if slot.by_pointer)
    finish = f"return _og_finish({', '.join(['0', *stores])})"
    tensors = {entry.name for entry in (*op.tensors, *op.returns)}
    first = next(slot.type for slot in slots if slot.name in tensors)
    spellings = {ret.name: ret.inplace for ret in op.returns if ret.inplace}
    spellings |= {"T": f"_og_{first}", "fail": "return _og_fail", "return": finish}

    def replacement(match: re.Match[str]) -> str:
        name, test, arg = match["name"], match["test"] or "", op.argument(match["name"] or "")
        if arg and test:
            flag = Parameter(f"_og_test{len(scalars)}", "bool", "scalar")
            return scalars.setdefault(_python_test(text, match), flag).name
        if arg and not arg.type.is_tensor and not _c_attribute(arg):
            hint = f'only tests such as `{name} == "text"` or `{name} is None` work here'
            message = f"a cython body cannot read the {arg.type} attribute '{name}'"
            raise text.fault(message, hint, match.start())
        if name == "return" and not _STATEMENT_END.match(text.value, match.end()):
            hint = "assign to the names of the returns; a bare `return` ends the slice early"
            raise text.fault("a cython body returns no value", hint, match.start())
        if name == "fail" and not _LITERAL_ARGUMENT.match(text.value, match.end()):
            raise text.fault("fail() takes a string literal", 'write fail("why")', match.start())
        return spellings.get(name, name) + test if name else match[0]

    body = rewritten(text.value, replacement)
    typed = (replace(s, type="int64") if s.name in whole else s for s in scalars.values())
    return CythonFunction(slots, tuple(typed), body, finish)
