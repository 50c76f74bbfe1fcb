"""Refuses specs that would expand into too much code, before anything is compiled."""

from __future__ import annotations

import ast
import graphlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from .. import limits
from ..diagnostics import Report, Source, SpecError
from ..spec import code
from ..spec.document import Text
from ..spec.dtypes import DTYPES
from ..spec.model import OpSpec

_ENTRY_CHARACTERS = 20  # the characters that each argument or return counts as


class _Call(NamedTuple):
    callee: str
    text: Text
    node: ast.AST

    def report(self, report: Report, message: str, hint: str) -> None:
        report.error(code.locate(self.text, self.node), message, hint)


def affordable(
    ops: Sequence[OpSpec], callees: Mapping[str, OpSpec], report: Report
) -> list[OpSpec]:
    """The ops within the limits. `callees` says which op a call means."""
    sizes = _expanded_sizes({op.name: op for op in ops}, callees, report)
    spent: Counter[Source] = Counter()
    for op in sorted(ops, key=lambda op: (op.location.line, op.location.column)):
        if spent[source := op.location.source] <= limits.COMPILED_CHARACTERS:
            spent[source] += sizes.get(op.name, 0) * _copies(op)
            if spent[source] > limits.COMPILED_CHARACTERS:
                limit = f"{limits.COMPILED_CHARACTERS:,} characters"
                message = f"with '{op.name}', the file has more than {limit} of code to compile"
                hint = "code counts once for each call and dtype format; split the file or the op"
                report.error(op.location, message, hint)
    within = (op for op in ops if spent[op.location.source] <= limits.COMPILED_CHARACTERS)
    return [op for op in within if op.name in sizes]


def _copies(op: OpSpec) -> int:
    if op.cython:  # a return whose dtype is an attribute may be an integer or a float
        return sum(1 << len(set(each.outputs).difference(DTYPES)) for each in op.formats)
    return len(op.formats) if op.formula else 0


def _own_size(op: OpSpec) -> int:
    texts = [op.cython] if op.cython else [op.formula, op.grad, *op.requires]
    entries = len(op.args) + len(op.returns) + len(op.scratch)
    return sum(len(text.value) for text in texts if text) + entries * _ENTRY_CHARACTERS


def _calls(text: Text | None, callees: Mapping[str, OpSpec]) -> Iterator[_Call]:
    if text is None or "ops" not in text.value:
        return
    with suppress(SpecError):  # the formula's compiler reports it
        for node in ast.walk(code.parse_statements(text)):
            match node:
                case ast.Call(ast.Attribute(ast.Name("ops"), name)) if name in callees:
                    yield _Call(callees[name].name, text, node)


def _expanded_sizes(
    ops: Mapping[str, OpSpec], callees: Mapping[str, OpSpec], report: Report
) -> dict[str, int]:
    """The size of each op's code with its calls inlined. Ops that nest too deeply are left out."""
    calls = {name: list(_calls(op.formula, callees)) for name, op in ops.items()}
    sizes: dict[str, int] = {}
    depths: dict[str, int] = {}
    for name in _callees_first(calls, report):
        below = [call for call in calls[name] if call.callee in ops]
        depths[name] = 1 + max((depths[call.callee] for call in below), default=-1)
        if depths[name] <= limits.CALL_DEPTH:
            sizes[name] = _own_size(ops[name]) + sum(sizes[call.callee] for call in below)
        elif depths[name] == limits.CALL_DEPTH + 1:
            message = f"formulas call each other more than {limits.CALL_DEPTH} deep"
            deepest = max(below, key=lambda call: depths[call.callee])
            deepest.report(report, message, "join some of them, or call them from a numpy body")
    # A `grad` may call its own op.
    in_grads = {name: _calls(ops[name].formula and ops[name].grad, callees) for name in sizes}
    return {
        name: size + sum(sizes.get(call.callee, 0) for call in in_grads[name])
        for name, size in sizes.items()
    }


def _callees_first(calls: Mapping[str, Sequence[_Call]], report: Report) -> list[str]:
    """Orders the ops with callees first. Reports cycles, and leaves out ops that lead into one."""
    graph = {name: [c.callee for c in calls[name] if c.callee in calls] for name in calls}
    sorter, order = graphlib.TopologicalSorter(graph), list[str]()
    with suppress(graphlib.CycleError):  # it still yields every op that no cycle blocks
        sorter.prepare()
    while ready := sorter.get_ready():
        order += ready
        sorter.done(*ready)
    endless = calls.keys() - set(order)
    seen: set[str] = set()
    for name in sorted(endless):
        path: list[str] = []
        while name not in seen:
            seen.add(name)
            path.append(name)
            last = next(call for call in calls[name] if call.callee in endless)
            name = last.callee
        if name in path:
            chain = " -> ".join([*path[path.index(name) :], name])
            last.report(report, f"formulas call each other without end: {chain}", "break the cycle")
    return order
