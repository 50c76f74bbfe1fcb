"""Prepares a `cython` body for each set of C types that its dtype table needs."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass, replace

from .. import limits
from ..formula.ir import compute_type
from ..spec.document import Text
from ..spec.dtypes import COMPLEX, DTYPES, GROUPS
from ..spec.model import Argument, DtypeRow, OpSpec
from ..spec.names import CYTHON_BODY_NAMES, check_name

_STRING = r"""(?:"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
_TOKEN = re.compile(
    rf"{_STRING}|\#.*|(?<![\w.])(?P<name>[^\W\d]\w*)"
    rf"(?P<test>[ ]+is[ ]+(?:not[ ]+)?None\b|[ ]*[=!]=[ ]*{_STRING}"
    rf"|[ ]+(?:not[ ]+)?in[ ]*\((?:[ ]*{_STRING}[ ]*,)+[ ]*{_STRING}?[ ]*\))?"
)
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
class BodyLine:
    code: str
    edits: tuple[tuple[int, int], ...]  # where a replacement ends, and how much longer it is

    def original_column(self, column: int) -> int:
        return column - sum(growth for end, growth in self.edits if end <= column)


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


def prepare_cython(op: OpSpec, text: Text) -> CythonKernel:
    if len(text.value) > limits.CODE_CHARACTERS:
        message = f"the code is longer than {limits.CODE_CHARACTERS:,} characters"
        raise text.fault(message, "move part of it to a C source file")
    named = [(entry.name, entry.location) for entry in (*op.args, *op.returns, *op.scratch)]
    named += [(d.value, d.location) for arg in op.tensors for d in arg.type.core]
    for name, location in named:
        if name.isidentifier():
            taken = CYTHON_BODY_NAMES | ({name} if name.startswith("_og") else set())
            check_name(name, location, "a value in a cython body", taken)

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
            return scalars.setdefault(match[0], flag).name
        if arg and not arg.type.is_tensor and not _c_attribute(arg):
            hint = f'only tests such as `{name} == "text"` or `{name} is None` work here'
            message = f"a cython body cannot read the {arg.type} attribute '{name}'"
            raise text.fault(message, hint, match.start())
        rest = text.value[match.end() :].partition("\n")[0].partition("#")[0].strip(" ;")
        if name == "return" and rest:
            hint = "assign to the names of the returns; a bare `return` ends the slice early"
            raise text.fault("a cython body returns no value", hint, match.start())
        if name == "fail" and not re.match(r"""\(\s*(["']|$)""", rest):
            raise text.fault("fail() takes a string literal", 'write fail("why")', match.start())
        return spellings.get(name, name) + test if name else match[0]

    output, done = "", 0
    edits: dict[int, list[tuple[int, int]]] = {}
    for match in _TOKEN.finditer(text.value):
        if (new := replacement(match)) != match[0]:
            output += text.value[done : match.start()] + new
            done = match.end()
            end = len(output) - output.rfind("\n") - 1
            edits.setdefault(output.count("\n"), []).append((end, len(new) - len(match[0])))
    lines = (output + text.value[done:]).rstrip().split("\n")
    body = tuple(BodyLine(line, tuple(edits.get(i, ()))) for i, line in enumerate(lines))
    typed = (replace(s, type="int64") if s.name in whole else s for s in scalars.values())
    return CythonFunction(slots, tuple(typed), body, finish)
