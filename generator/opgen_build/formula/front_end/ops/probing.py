"""Reads a formula whose returns are not declared yet, to find out what they are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ....diagnostics import Report
from ....spec.model import OpSpec
from ...arrays.values import Array, Items, Value, element_of, memory_of, shape_of
from ...arrays.writer import Writer, finished
from ...back_ends.formula_text import size_text
from ...ir import functions as fn
from ...ir.graph import PY_OTHER, FormulaError, Graph, Level, Node, names_in, reachable
from ...ir.kinds import Fault, Kind
from ...ir.statements import written
from ..body import Body, flow_of, writers_of
from .reading import Reading
from .results import body_of

_LONGEST_SPELLED_OUT = 8


class NewArray(NamedTuple):
    dtype: str
    shape: tuple[str | None, ...]  # None for a size that only the kernel can tell


@dataclass(frozen=True)
class Several:
    items: tuple[Result, ...]
    is_list: bool


Result = NewArray | Several | str | None  # a text names the argument that the result is


class Findings(NamedTuple):
    result: Result
    written: list[str]  # the arguments
    equal: list[tuple[str, str]]  # the dimensions that differ in no call that works
    indexed_alike: list[tuple[str, str]]  # those whose equality would spare a check
    spelled_out: dict[str, int]  # the size of each that `x[0]` up to `x[2]` would make 3


def probe(op: OpSpec, name: str, report: Report) -> Findings:
    """Every array of the op must be declared as written. `name` holds the result at the end."""
    assert op.formula is not None
    reading = Reading(op, op.formats[0], False, {}, report, "float64")
    writer, tensors = reading.writer, [arg.name for arg in op.tensors]
    flow = flow_of(op.formula, reading.names, [name, *tensors])
    body = body_of(reading.context, op, op.formula, reading.names, flow)
    body.run()
    with body.at(flow.body[-1]):
        result = _described(body, body.lookup(name))
    changed, tests = written(finished(writer.draft)), (test for test, _ in writer.checks)
    pairs = (test.args for test in tests if test.op is fn.EQUAL)
    return Findings(
        result,
        [tensor for tensor in tensors if reading.graph.arguments[tensor] in changed],
        [(str(a.value), str(b.value)) for a, b in pairs if {a, b} <= {*writer.dimensions}],
        _indexed_alike(reading.graph, writer.dimensions),
        _spelled_out(writer),
    )


def _indexed_alike(graph: Graph, dimensions: Sequence[Node]) -> list[tuple[str, str]]:
    """The pairs of which one is a loop's length, and the other that of an array that it indexes."""
    tests = (n.args[1] for n in graph.nodes if isinstance(n.value, Fault))
    names = (names_in([test]) for test in tests if not test.reads)
    pairs = ([str(size.value) for size in dimensions if size in own] for own in names)
    return [*dict.fromkeys((pair[0], pair[1]) for pair in pairs if len(pair) == 2)]


def _spelled_out(writer: Writer) -> dict[str, int]:
    found = dict[str, int]()
    for node in [*writer.graph.nodes]:
        if isinstance(node.value, Fault) and node.value.is_index:
            index, size = map(writer.sizes.of, node.args[2:4])
            if size in writer.dimensions and (ends := writer.bounds.range_of(index))[0] >= 0:
                found[str(size.value)] = max(found.get(str(size.value), 0), ends[1] + 1)
    return {name: size for name, size in found.items() if 1 < size <= _LONGEST_SPELLED_OUT}


def updated_parameters(op: OpSpec, function: str) -> frozenset[str]:
    """The parameters that a def of the formula may write to, if they are arrays."""
    found = writers_of(op.formula).get(function)
    return found.names if found else frozenset()


def _described(body: Body, value: Value) -> Result:
    if value is body.graph.literal(None):
        return None
    if isinstance(value, Items):
        return Several(tuple(_described(body, each) for each in value.values), value.is_list)
    found = body.numeric(value)
    if element_of(found).type == PY_OTHER or (isinstance(found, Array) and found.is_list):
        hint = "return arrays and numbers, alone or in tuples; np.array makes one of a list"
        raise FormulaError("an op cannot return this", hint)
    for name, buffer in body.graph.arguments.items():
        is_stored_there = isinstance(found, Array) and found.buffer is buffer
        if is_stored_there and memory_of(found) == memory_of(body.names[name].value):
            return name
    sizes = (_text(body, size) for size in shape_of(found))
    return NewArray(body.writer.strong(element_of(found)).type, tuple(sizes))


def _text(body: Body, size: Node) -> str | None:
    nodes = reachable([size := body.writer.sizes.of(size)])
    if any(node.level > Level.HOST or node.op is Kind.REQUIRE for node in nodes):
        return None
    return size_text(body.graph, size, in_full=True).replace("absolute(", "abs(")
