"""Writes the code that makes a panel (see scheduling/panels.py), and reads from it."""

from __future__ import annotations

from collections.abc import Mapping

from ...ir.graph import Node
from ...ir.statements import Block, If, Loop, Panel, computed_in
from ...scheduling.costs import compared_extent
from ..c_values import c_type
from .c_copies import Code
from .c_lanes import LaneValues

# The tests that pick a version of a loop, with their truth.
Versions = tuple[tuple[Node, bool], ...]


def panels_before(home: Loop) -> dict[Panel, list[Versions]]:
    """The panels to make before a loop, each with the versions that read it."""
    found: dict[Panel, list[Versions]] = {}

    def visit(block: Block, versions: Versions) -> None:
        for each in block:
            if isinstance(each, Loop):
                for panel in (p for p in each.panels if each.simd and p.home is home.counter):
                    found.setdefault(panel, []).append(versions)
                visit(each.body, versions)
            elif isinstance(each, If):
                for truth, side in (True, each.then), (False, each.otherwise):
                    test = [(each.condition, truth)] if compared_extent(each.condition) else []
                    visit(side, (*versions, *test))

    visit(home.body, ())
    return found


def packed(values: LaneValues, panel: Panel, needs: list[Versions], home: Loop, name: str) -> Code:
    """Declares `name` and its pitch. They lead to the array itself if a copy is not worth it."""
    inside, (offset, size, _), read = computed_in([home]), panel.read.args, panel.read

    def at(node: Node, places: Mapping[Node, str]) -> str:
        return values.spelled_out(node, places, inside)

    def most(counter: Node) -> str:
        """Its extent may change evenly from the first step of `home` to the last."""
        steps = "0", f"({values.name(home.extent)} - 1)"
        first, last = (at(counter.args[0], {home.counter: step}) for step in steps)
        return first if first == last else f"({first} > {last} ? {first} : {last})"

    def step(counter: Node) -> str:
        return f"{at(offset, origin | {counter: '1'})} - {name}_first"

    origin, (lane, *row) = dict.fromkeys(panel.counters, "0"), panel.counters
    kind, data, limit = c_type(read.type), values.name(read.buffer), values.name(size)
    rows, count, first = f"{name}_rows", f"{name}_count", f"{name}_first"
    tests = [f"{values.name(home.extent)} > 0", *map(values.name, panel.conditions)]
    if all(needs):
        each = (" && ".join("!" * (not truth) + at(t, {}) for t, truth in own) for own in needs)
        tests.append(f"({' || '.join(each)})")
    if panel.is_adjacent:
        tests.append(f"OG_IS_WORTH_A_COPY({values.name(home.extent)}, {rows}, {count}, {limit})")
    values.transposing(read.type)
    source = f"{data}, {limit}, {first}, {rows}, {name}_pitch, {count}, {step(lane)}"
    return [
        f"const int64_t {first} = {at(offset, origin)}, {count} = {most(lane)};",
        f"const int64_t {rows} = {most(row[0]) if row else 1};",
        f"const int {name}_is_made = {' && '.join(tests)} && {rows} > 0 && {count} > 0;",
        f"OG_ALLOCATE({kind}, {name}, {name}_is_made, {rows}, OG_PITCH({count}));",
        f"int64_t {name}_pitch = {step(row[0]) if row else 0};",
        f"if (!{name}_is_made) {name} = OG_MOVED({kind}, {data}, {first});",
        f"else og_pack_{read.type}({name}, OG_PITCH({count}), {source});",
        f"if ({name}_is_made) {name}_pitch = OG_PITCH({count});",
    ]
