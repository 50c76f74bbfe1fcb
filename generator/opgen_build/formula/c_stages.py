"""A stage as the loops of a C function. templates/formula.c.j2 lays them out."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from .c_values import Values, c_type
from .functions import REDUCTIONS
from .ir import Level, Node
from .loops import held_between, split_into_loops
from .schedule import Stage, cost_of

_LIGHT_LOOP = 8  # in units of Function.cost
_MOST_UNROLLED = 24  # statements, with loads and stores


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


def _loop(nodes: Sequence[Node], steps: Sequence[str]) -> CLoop:
    if not any("lanes)" in step or "OG_RESULT" in step for step in steps):
        return CLoop("OG_EACH_HELD", tuple(steps))  # a partial vector needs no code of its own
    is_light = sum(map(cost_of, nodes)) <= _LIGHT_LOOP and len(steps) <= _MOST_UNROLLED
    return CLoop("OG_EACH_LIGHT" if is_light else "OG_EACH_VECTOR", tuple(steps))


class StageWriter:
    """A vector holds neighbours in one row, or else one position `across_rows`."""

    def __init__(
        self, stage: Stage, across_rows: bool, values: Values, slot_of: Mapping[Node | str, int]
    ) -> None:
        """`slot_of` has the nodes that are kept in memory, and the results by name."""
        self.stage, self.across_rows = stage, across_rows
        self.values, self.slot_of = values, slot_of
        self.line = "0" if not stage.sweeps else "position" if across_rows else "row"
        self.splats = list(filter(self.is_splat, stage.nodes))
        self.loads = stage.loads.difference(self.splats)
        self.stores = {slot_of[node]: node for node in stage.keeps}
        self.stores |= {slot_of[name]: node for name, node in stage.outputs.items()}
        self.streamed = [slot_of[name] for name, node in stage.outputs.items() if node.kind == "f"]
        self.results = [*(total.args[0] for total in stage.totals), *self.stores.values()]
        computed = [n for n in stage.nodes if n.level > Level.UNIFORM and n not in stage.loads]
        self.groups = split_into_loops(computed, self.results)
        self.held = held_between(self.groups, self.results)

    def write(self, prefetched: Mapping[int, str], adding: Collection[int]) -> CStage:
        """`prefetched` has the dtypes of slots. The engine may ask to add to the `adding` ones."""
        stage, values = self.stage, self.values
        totals = tuple(
            Total(str(index), f"og_{REDUCTIONS[n.op].c}_{n.type}", n.type, self.slot_of[n])
            for index, n in enumerate(stage.totals)
        )
        loops = [self.steps(group) for group in self.groups]
        loops[-1] += map(self.reduction, totals, stage.totals)
        loops[-1] += (self.store(slot, slot in adding) for slot in self.stores)
        costs = [sum(map(cost_of, group)) for group in self.groups]
        loops[costs.index(max(costs))] += (
            f"OG_PREFETCH({c_type(dtype)}, {slot}, {self.line});"
            for slot, dtype in prefetched.items()
        )

        touched = {*self.stores, *(self.slot_of[node] for node in (*stage.loads, *stage.totals))}
        setup = [f"OG_SLOT({slot});" for slot in sorted(touched)]
        setup += [f"OG_ADDS({slot});" for slot in adding]
        setup += [f"OG_STREAMS({slot});" for slot in self.streamed]
        setup += [f"OG_AHEAD({slot});" for slot in prefetched]
        for node in stage.nodes:
            if node.level == Level.UNIFORM:
                setup += values.computed(node, self.across_rows)
            elif node in self.held:
                setup.append(f"og_{node.type} {values.names[node]}_held[OG_BLOCK_VECTORS];")
        return CStage(
            stage.kind,
            self.across_rows,
            tuple(setup),
            self.pointers(self.loads, self.stores),
            tuple(map(self.splat, self.splats)),
            tuple(map(_loop, self.groups, loops)),
            totals,
        )

    def pointers(self, loads: Collection[Node], stores: Mapping[int, Node]) -> tuple[Pointer, ...]:
        found = {self.slot_of[n]: ("const " + c_type(n.type), n.level == Level.ROW) for n in loads}
        found |= {slot: (c_type(n.type), self.stage.sweeps) for slot, n in stores.items()}
        return tuple(Pointer(slot, *about) for slot, about in sorted(found.items()))

    def steps(self, group: Sequence[Node]) -> list[str]:
        values, own, steps = self.values, set(group), []
        used = [arg for node in group for arg in node.args]
        for node in dict.fromkeys(used + (self.results if group is self.groups[-1] else [])):
            if node in self.loads:
                steps.append(self.loaded(node))
            elif node in self.held and node not in own:
                steps.append(values.declared(node, f"{values.names[node]}_held[k]"))
        for node in group:
            steps += values.computed(node, self.across_rows)
            if node in self.held:
                steps.append(f"{values.names[node]}_held[k] = {values.names[node]};")
        return steps

    def reduction(self, total: Total, node: Node) -> str:
        part, lanes = f"part{total.name}", "lanes"
        if self.across_rows:  # an idle lane is a row of its own, which is never stored
            part, lanes = f"{part}[k]", "OG_LANES"
        return f"{part} = {total.kind}_add({part}, {self.values.names[node.args[0]]}, {lanes});"

    def store(self, slot: int, may_add: bool) -> str:
        node = self.stores[slot]
        value = self.values.names[node]
        if may_add:
            value = f"adds{slot} ? {value} + {_load(node, slot)} : {value}"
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


def _load(node: Node, slot: int) -> str:
    return f"og_load_{node.type}(p{slot} + i, lanes)"
