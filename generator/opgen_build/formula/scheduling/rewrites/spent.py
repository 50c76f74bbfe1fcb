"""Gives a short way to the steps of a backward pass that only hand a cotangent on.

The cotangent of a running maximum goes to the step that set it, and is 0 before that. It is *spent*
once, so its terms are 0 in nearly all steps, and a branch skips them where no lane needs them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from ...derivatives.loops.workspace import is_slow
from ...ir import functions as fn
from ...ir.graph import Graph, Node, is_reduction, joined_by, reachable, rewrite
from ...ir.kinds import Kind
from ...ir.sizes import is_known
from ...ir.statements import (
    Allocate,
    Block,
    If,
    Loop,
    Statement,
    Store,
    expanded_by,
    loops_in,
    walk,
    with_blocks,
    written,
)
from .terms import is_zero

_TURNED = {fn.LESS: fn.GREATER, fn.GREATER: fn.LESS}


class _Short(NamedTuple):
    """What a value comes to where all of some masks fail."""

    value: Node
    masks: Sequence[Node]


def with_spent_cotangents_skipped(graph: Graph, block: Block) -> Block:
    def changed(each: Statement) -> Block:
        if isinstance(each, Loop) and each.is_reversed and not loops_in(each):
            return [replace(each, body=_step(graph, each.body))]
        return [each]

    return expanded_by(block, changed)


def _step(graph: Graph, step: Block) -> Block:
    values = [each.value for each in walk(step) if isinstance(each, Store)]
    nodes = reachable(values)
    if any(map(is_reduction, nodes)):
        return step
    tests = dict.fromkeys(node.args[0] for node in nodes if node.op is Kind.WHERE)
    spent = {value: found for value in values for found in _spendings(value, [*tests])}
    if not spent:
        return step
    masks = [*dict.fromkeys(mask for short in spent.values() for mask in short.masks)]
    usual = dict(zip(values, rewrite(values, partial(_usual, graph, masks)), strict=True))
    needed = set(reachable([*masks, *usual.values()]))
    if not any(is_slow(node) for node in nodes if node not in needed):
        return step

    shorts = {
        value: _Short(short, [mask for mask in masks if mask in reachable([value])])
        for value, short in usual.items()
        if short is not value
    }
    return _with_branches(graph, shorts | spent, step)


def _with_branches(graph: Graph, shorts: Mapping[Node, _Short], block: Block) -> Block:
    """One branch serves all stores whose values can be computed where the first one is."""
    block = [with_blocks(each, partial(_with_branches, graph, shorts)) for each in block]
    found: list[Statement] = []
    while block:
        if isinstance(block[0], Store) and block[0].value in shorts:
            masks, rare = dict[Node, None](), list[Statement]()
            for at, store in enumerate(block):
                if not (isinstance(store, Store) and store.value in shorts):
                    continue
                if not written(block[:at]).isdisjoint(buffer for buffer, _ in store.value.reads):
                    continue
                held, short = graph.buffer("t", store.value.type, 0), shorts[store.value]
                found += Allocate(held), Store(held, short.value)
                rare.append(Store(held, store.value))
                masks |= dict.fromkeys(short.masks)
                block[at] = replace(store, value=graph.read((held, 0), (), ()))
            test = reduce(lambda a, b: graph.node(fn.LOGICAL_OR, (a, b), "bool"), masks)
            found.append(If(test, rare))
        found.append(block.pop(0))
    return found


def _spendings(value: Node, tests: Sequence[Node]) -> Iterator[_Short]:
    """A cotangent and the test that spends it, if `value` is what a step leaves of it."""
    if value.op is not Kind.WHERE or not is_known(value.args[2], 0):
        return
    for test in tests:
        match joined_by(test, fn.LOGICAL_AND):
            case [counts, takes] if counts.op is fn.NONZERO and test.reads <= value.reads:
                [g] = counts.args
                is_carried = g.op is Kind.READ and not g.args and is_zero(value, {counts})
                if is_carried and _unless(takes, value) is g:
                    yield _Short(g, [test])


def _unless(failed: Node, value: Node) -> Node:
    """What a choice, or a tie's share of a cotangent, comes to where a test fails."""
    if value.op is fn.MULTIPLY and is_known(_unless(failed, value.args[0]), 1):
        return value.args[1]
    if value.op is Kind.WHERE and (truth := _truth(failed, value.args[0])) is not None:
        return _unless(failed, value.args[1 if truth else 2])
    return value


def _truth(failed: Node, test: Node) -> bool | None:
    """Of a test, where another fails. None if that does not decide it."""
    if test is failed:
        return False
    if test.op is fn.LOGICAL_NOT:
        truth = _truth(failed, test.args[0])
        return None if truth is None else not truth
    if failed.op is not fn.LOGICAL_NOT or (holds := failed.args[0]).op not in _TURNED:
        return None
    if {*test.args} != {*holds.args} or test.op not in (*_TURNED, fn.EQUAL):
        return None
    return test.op is (holds.op if test.args == holds.args else _TURNED[holds.function])


def _usual(graph: Graph, masks: Sequence[Node], node: Node, args: Sequence[Node]) -> Node:
    """The node where all masks fail, without the zeros that they leave."""
    if node.op is Kind.WHERE and node.args[0] in masks:
        return args[2]
    new = graph.with_args(node, args)
    if new is node or new.type_kind != "f":
        return new
    if new.op is fn.DIVIDE and is_known(args[1], 1):
        return args[0]
    if new.op is fn.ADD and (rest := [arg for arg in args if not is_known(arg, 0)]) != [*args]:
        return rest[0] if rest else args[0]
    return graph.const(0, new.type) if is_zero(new, set()) else new
