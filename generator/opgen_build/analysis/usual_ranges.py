"""Finds the ranges of an op's integer attributes that deserve kernels of their own.

A radius or a stride could be negative or huge, so nothing proves an index that depends on it. With
its usual values, such a loop needs no checks, and can run on SIMD.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from .. import limits
from ..diagnostics import AlreadyReportedError, SpecError
from ..formula.front_end.ops.lower import Lowering
from ..formula.front_end.ops.reading import Ranges
from ..formula.ir import functions as fn
from ..formula.ir.graph import PY_INT, FormulaError, Level, Node, is_reduction, names_in, reachable
from ..formula.ir.kinds import Kind
from ..formula.ir.statements import Block, Loop, LoopProgram, operands, walk
from ..spec.model import OpSpec

_SMALL = 2**20  # times a dimension, it still fits in int64
_WINDOW = 8  # the largest size or radius that is worth a kernel
_MOST_NODES = 30_000  # of all the programs that a search reads
_MAY_WRAP = fn.ADD, fn.SUBTRACT, fn.MULTIPLY
_Ends = dict[str, tuple[int, int]]


def usual_ranges(op: OpSpec, program: LoopProgram, read: Callable[[Ranges], Lowering]) -> Ranges:
    """The widest ranges that prove the most. `read` reads the formula again, for some ranges."""
    doubts, tries = _doubts(program), _MOST_NODES // len([*program.graph.nodes])
    names = _integers_in(doubts)
    best = {arg.name: (1, _SMALL) for arg in op.attributes if arg.name in names}

    def count(ranges: _Ends) -> tuple[int, int]:
        """The doubts, and the clamps of sizes such as `max(k, 0)`, which hinder derivatives."""
        try:
            found = read(_listed(ranges)).loops() if ranges else program
        except (SpecError, AlreadyReportedError, FormulaError):  # it cannot work for those values
            found = program
        clamps = (n for n in _nodes(found) if n.op is fn.MAXIMUM and n.level == Level.HOST)
        return len(_doubts(found)), len([*clamps])

    if not best or (fewest := count(best))[0] >= len(doubts):
        return ()

    def takes(ranges: _Ends) -> bool:
        nonlocal best, tries
        tries -= 1
        is_as_good = tries >= 0 and count(ranges) <= fewest
        best = ranges if is_as_good else best
        return is_as_good

    strides = _integers_in(_strides(program))
    for name in [*best]:
        if not takes({other: ends for other, ends in best.items() if other != name}):
            takes(best | {name: (1, limits.LOOP_DIMENSION)})
            high = best[name][1]
            if name not in strides and takes(best | {name: (0, high)}):
                takes(best | {name: (-high, high)})
    return _listed(best)


def with_default_windows(
    op: OpSpec, program: LoopProgram, usual: Ranges, read: Callable[[Ranges], Lowering]
) -> Ranges:
    """The usual ranges with small windows at their default sizes, for which loops are written out.

    It is empty if there are none.
    """
    names = _integers_in(before := _inner_lengths(program.body))
    defaults = {a.name: a.default.value for a in op.attributes if a.default and a.name in names}
    fixed = {name: (n, n) for name, n in defaults.items() if type(n) is int and 0 < n <= _WINDOW}
    ranges = _listed({name: (low, high) for name, low, high in usual} | fixed)
    try:
        after = _inner_lengths(read(ranges).loops().body) if fixed else []
    except (SpecError, AlreadyReportedError, FormulaError):
        return ()
    was, now = (sum(size.op is Kind.LITERAL for size in each) for each in (before, after))
    return ranges if now > was else ()


def _inner_lengths(block: Block) -> list[Node]:
    """Those of the loops and the reductions inside other loops."""
    inner = [each for loop in walk(block) if isinstance(loop, Loop) for each in walk(loop.body)]
    reductions = filter(is_reduction, reachable(n for each in inner for n in operands(each)))
    lengths = [each.extent for each in inner if isinstance(each, Loop)]
    return [*lengths, *(node.args[-1] for node in reductions)]


def _listed(ranges: _Ends) -> Ranges:
    return tuple((name, *ends) for name, ends in ranges.items())


def _nodes(program: LoopProgram) -> list[Node]:
    return reachable(node for each in walk(program.body) for node in operands(each))


def _integers_in(nodes: Iterable[Node]) -> set[object]:
    return {node.value for node in names_in(nodes) if node.type == PY_INT}


def _strides(program: LoopProgram) -> Iterator[Node]:
    """What multiplies a counter. A stride of 0 is no use to anyone."""
    for node in _nodes(program):
        if node.op is fn.MULTIPLY and node.type == "int64" and node.indices:
            yield from (arg for arg in node.args if arg.op is Kind.UNIFORM)


def _doubts(program: LoopProgram) -> list[Node]:
    """What it must find out about indices as it runs: checks, choices, and whether they wrap.

    Those that come from data are left out, since no range says anything about them.
    """
    found, from_data = [], set[Node]()
    for node in _nodes(program):
        if node.op in (Kind.READ, Kind.INPUT) or not from_data.isdisjoint(node.args):
            from_data.add(node)
        if node.op is Kind.CHECKED:
            found.append(node.args[1])
        elif node.op is Kind.WHERE and node.type == "int64":
            found.append(node.args[0])
        elif node.op in _MAY_WRAP and node.type == "int64":
            found += [node] * program.bounds.may_wrap(node)
    return [node for node in found if node.indices and node not in from_data]
