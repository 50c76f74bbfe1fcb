"""Writes a very long stage as pieces: short C functions that each work on one vector.

A C compiler's time grows with the square of a function's length, at every level but -O0.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ..ir.graph import Level, Node
from ..ir.kinds import Kind
from ..scheduling.loops import Loop, Style
from ..scheduling.stages import Stage
from .c_stages import MACROS, CLoop, CPiece, CStage, StageWriter
from .c_values import Values

# The most nodes in a stage that is not cut into pieces. Pieces lose the short loops of loops.py,
# which can serve a chain up to this length.
_LONGEST_STAGE = 2048
_MOST_ARRAYS = 64
_PIECE = 128


def is_long(stage: Stage) -> bool:
    return len(stage.nodes) > _LONGEST_STAGE or len(stage.loads) + len(stage.keeps) > _MOST_ARRAYS


def _cells(pieces: Sequence[Sequence[Node]], results: Collection[Node]) -> dict[Node, int]:
    """Assigns a cell on the stack to each value that a later piece needs.

    A cell is reused after the last use of its value, to save stack.
    """
    last_use = {arg: i for i, piece in enumerate(pieces) for node in piece for arg in node.args}
    last_use |= dict.fromkeys(results, len(pieces))
    cells: dict[Node, int] = {}
    freed_by: defaultdict[int, list[int]] = defaultdict(list)
    free: list[int] = []
    fresh = itertools.count()
    for index, piece in enumerate(pieces):
        for node in piece:
            if last_use.get(node, index) > index:
                cells[node] = free.pop() if free else next(fresh)
                freed_by[last_use[node]].append(cells[node])
        free += freed_by[index]
    return cells


class LongStageWriter(StageWriter):
    """Writes a stage as pieces, and a function that calls them, reduces and stores."""

    def __init__(
        self, stage: Stage, across_rows: bool, values: Values, slot_of: Mapping[Node | str, int]
    ) -> None:
        self.whole, self.keeps = stage, set(stage.keeps)
        # Loads, constants and uniforms: each function fetches these for itself.
        leaves = stage.loads.union(n for n in stage.nodes if n.op in (Kind.CONST, Kind.UNIFORM))
        results = {*(total.args[0] for total in stage.totals), *stage.outputs.values()}
        nodes = [node for node in stage.nodes if node in leaves and node in results]
        outer = replace(stage, nodes=nodes, loads=stage.loads & results, keeps=[])
        super().__init__(outer, across_rows, values, slot_of)
        computed = [node for node in stage.nodes if node not in leaves]
        self.pieces = [computed[i : i + _PIECE] for i in range(0, len(computed), _PIECE)]
        self.cells = _cells(self.pieces, results)

    def write(self, prefetched: Mapping[int, str], adding: Collection[int]) -> CStage:
        outer = super().write(prefetched, adding)
        count = 1 + max(self.cells.values(), default=0)
        return replace(
            outer,
            kind=self.whole.kind,
            setup=(*outer.setup, f"og_cell cells[{count}];"),
            loops=tuple(CLoop(MACROS[Style.PLAIN], loop.steps) for loop in outer.loops),
            pieces=tuple(map(self.piece, self.pieces)),
        )

    def steps(self, loop: Loop, held: Collection[Node]) -> list[str]:
        calls = [f"OG_RUN_PIECES({self.line});"] if self.pieces else []
        computed = (node for node in dict.fromkeys(self.stage.results) if node in self.cells)
        return [*calls, *map(self.fetched, computed), *super().steps(loop, held)]

    def piece(self, nodes: Sequence[Node]) -> CPiece:
        values, own = self.values, set(nodes)
        used = dict.fromkeys(arg for node in nodes for arg in node.args)
        operands = [node for node in used if node not in own and node.level > Level.HOST]
        loads = [node for node in operands if node in self.whole.loads]
        keeps = {self.slot_of[node]: node for node in nodes if node in self.keeps}
        steps = list(map(self.fetched, operands))
        for node in nodes:
            steps += values.computed(node, self.across_rows)
            if node in self.cells:
                steps.append(f"{self.cell(node)} = {values.names[node]};")
        steps += (
            f"og_store_{node.type}(p{slot} + i, {values.names[node]}, lanes);"
            for slot, node in keeps.items()
        )
        return CPiece(
            tuple(sorted([*keeps, *(self.slot_of[node] for node in loads)])),
            self.pointers([node for node in loads if not self.is_splat(node)], keeps),
            tuple(steps),
        )

    def cell(self, node: Node) -> str:
        return f"OG_CELL({node.type}, {self.cells[node]})"

    def fetched(self, node: Node) -> str:
        if node in self.whole.loads:
            return self.splat(node) if self.is_splat(node) else self.loaded(node)
        value = self.cell(node) if node in self.cells else self.values.expression(node)
        return self.values.declared(node, value)
