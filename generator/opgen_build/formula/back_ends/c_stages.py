"""Writes a stage's planned loops as C statements, for c_functions.py to put in a function."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from ..ir.graph import Level, Node
from ..scheduling.loops import Loop, Style, plan_loops
from ..scheduling.stages import Stage
from .c_values import Values, c_type

MACROS = {
    Style.WHOLE_VECTORS: "OG_EACH_HELD",
    Style.UNROLLED: "OG_EACH_LIGHT",
    Style.PLAIN: "OG_EACH_VECTOR",
}


@dataclass(frozen=True)
class Total:
    name: str
    kind: str  # the prefix of its functions in opgen_reduce.h
    type: str
    slot: int


@dataclass(frozen=True)
class Pointer:
    slot: int
    type: str
    is_row: bool


@dataclass(frozen=True)
class CLoop:
    macro: str
    steps: tuple[str, ...]


@dataclass(frozen=True)
class CPiece:
    slots: tuple[int, ...]
    pointers: tuple[Pointer, ...]
    steps: tuple[str, ...]


@dataclass(frozen=True)
class CStage:
    kind: str
    across_rows: bool
    setup: tuple[str, ...]
    pointers: tuple[Pointer, ...]
    per_row: tuple[str, ...]
    loops: tuple[CLoop, ...]
    totals: tuple[Total, ...]
    pieces: tuple[CPiece, ...] = ()  # see c_pieces.py


class StageWriter:
    """Writes one stage as C statements.

    A vector holds neighbours in one row or, with `across_rows`, one position of several rows.
    """

    def __init__(
        self, stage: Stage, across_rows: bool, values: Values, slot_of: Mapping[Node | str, int]
    ) -> None:
        """`slot_of` gives the slot of each node that is in memory, and of each output by name."""
        self.stage, self.across_rows = stage, across_rows
        self.values, self.slot_of = values, slot_of
        self.line = "0" if not stage.sweeps else "position" if across_rows else "row"
        self.splats = list(filter(self.is_splat, stage.nodes))
        self.loads = stage.loads.difference(self.splats)
        self.stores = {slot_of[node]: node for node in stage.keeps}
        self.stores |= {slot_of[name]: node for name, node in stage.outputs.items()}
        self.streamed = [
            slot_of[name] for name, node in stage.outputs.items() if node.type_kind == "f"
        ]

    def write(self, prefetched: Mapping[int, str], adding: Collection[int]) -> CStage:
        """The stage as C. `prefetched` maps the slots to prefetch to their dtypes.

        The engine may ask the stage to add to the slots in `adding`, instead of overwriting them.
        """
        stage, values = self.stage, self.values
        plan = plan_loops(stage, self.loads, self.across_rows, len(prefetched))
        totals = tuple(
            Total(str(index), f"og_{n.reduction.c}_{n.type}", n.type, self.slot_of[n])
            for index, n in enumerate(stage.totals)
        )
        loops = []
        for loop in plan.loops:
            steps = self.steps(loop, plan.held)
            steps += map(self.reduction, totals, loop.totals)
            if loop.stores:
                steps += (self.store(slot, slot in adding) for slot in self.stores)
            if loop.prefetches:
                steps += (self.prefetch(slot, dtype) for slot, dtype in prefetched.items())
            loops.append(CLoop(MACROS[loop.style], tuple(steps)))

        touched = {*self.stores, *(self.slot_of[node] for node in (*stage.loads, *stage.totals))}
        setup = [f"OG_SLOT({slot});" for slot in sorted(touched)]
        setup += [f"OG_ADDS({slot});" for slot in adding]
        setup += [f"OG_STREAMS({slot});" for slot in self.streamed]
        setup += [f"OG_AHEAD({slot});" for slot in prefetched]
        for node in stage.nodes:
            if node.level == Level.UNIFORM:
                setup += values.computed(node, self.across_rows)
            elif node in plan.held:
                setup.append(f"og_{node.type} {values.names[node]}_held[OG_BLOCK_VECTORS];")
        return CStage(
            stage.kind,
            self.across_rows,
            tuple(setup),
            self.pointers(self.loads, self.stores),
            tuple(map(self.splat, self.splats)),
            tuple(loops),
            totals,
        )

    def pointers(self, loads: Collection[Node], stores: Mapping[int, Node]) -> tuple[Pointer, ...]:
        found = {self.slot_of[n]: ("const " + c_type(n.type), n.level == Level.ROW) for n in loads}
        found |= {slot: (c_type(n.type), self.stage.sweeps) for slot, n in stores.items()}
        return tuple(Pointer(slot, *about) for slot, about in sorted(found.items()))

    def steps(self, loop: Loop, held: Collection[Node]) -> list[str]:
        values = self.values
        steps = [
            self.loaded(n) if n in self.loads else values.declared(n, f"{values.names[n]}_held[k]")
            for n in loop.operands
        ]
        for node in loop.nodes:
            steps += values.computed(node, self.across_rows)
            if node in held:
                steps.append(f"{values.names[node]}_held[k] = {values.names[node]};")
        return steps

    def reduction(self, total: Total, node: Node) -> str:
        part, lanes = f"part{total.name}", "lanes"
        if self.across_rows:  # each lane is its own row, and unused lanes are never stored
            part, lanes = f"{part}[k]", "OG_LANES"
        return f"{part} = {total.kind}_add({part}, {self.values.names[node.args[0]]}, {lanes});"

    def prefetch(self, slot: int, dtype: str) -> str:
        return f"OG_PREFETCH({c_type(dtype)}, {slot}, {self.line});"

    def stored(self, slot: int, may_add: bool) -> str:
        node = self.stores[slot]
        value = self.values.names[node]
        return f"adds{slot} ? {value} + {_load(node, slot)} : {value}" if may_add else value

    def store(self, slot: int, may_add: bool) -> str:
        node, value = self.stores[slot], self.stored(slot, may_add)
        if slot in self.streamed:
            return f"OG_RESULT({node.type}, {slot}, {value});"
        return f"og_store_{node.type}(p{slot} + i, {value}, lanes);"

    def loaded(self, node: Node) -> str:
        return self.values.declared(node, _load(node, self.slot_of[node]))

    def is_splat(self, node: Node) -> bool:
        return node.level == Level.EACH and not self.across_rows

    def splat(self, node: Node) -> str:
        value = f"*OG_AT({c_type(node.type)}, {self.slot_of[node]}, row)"
        return self.values.declared(node, f"og_splat_{node.type}({value})")


class HalvesWriter(StageWriter):
    """Writes the version of a stage in which some slots may hold 16-bit floats."""

    def __init__(
        self,
        stage: Stage,
        values: Values,
        slot_of: Mapping[Node | str, int],
        slots: Collection[int],
    ) -> None:
        super().__init__(stage, not stage.sweeps, values, slot_of)
        self.slots = slots

    def write(self, prefetched: Mapping[int, str], adding: Collection[int]) -> CStage:
        """Its loops are never unrolled, to spare the build."""
        plain, styles = (
            super().write(prefetched, adding),
            {MACROS[Style.UNROLLED]: MACROS[Style.PLAIN]},
        )
        used = {*prefetched, *(each.slot for each in plain.pointers)}.intersection(self.slots)
        return replace(
            plain,
            setup=(*plain.setup, *(f"OG_IS_HALF({slot});" for slot in sorted(used))),
            loops=tuple(replace(e, macro=styles.get(e.macro, e.macro)) for e in plain.loops),
        )

    def prefetch(self, slot: int, dtype: str) -> str:
        if slot not in self.slots:
            return super().prefetch(slot, dtype)
        return f"OG_PREFETCH_AS({slot}, {self.line});"

    def store(self, slot: int, may_add: bool) -> str:
        if slot not in self.slots:
            return super().store(slot, may_add)
        return f"OG_RESULT_AS({slot}, {self.stored(slot, may_add)});"

    def loaded(self, node: Node) -> str:
        if (slot := self.slot_of[node]) not in self.slots:
            return super().loaded(node)
        return self.values.declared(node, f"OG_LOAD_AS({slot})")


def _load(node: Node, slot: int) -> str:
    return f"og_load_{node.type}(p{slot} + i, lanes)"
