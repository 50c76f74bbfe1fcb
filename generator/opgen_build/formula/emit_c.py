"""A program as the statements of a C kernel, in the vocabulary of opgen_vector.h."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from ..spec.dtypes import itemsize
from .functions import FUNCTIONS, REDUCTIONS
from .ir import Level, Node, Program
from .loops import held_between, is_heavy, split_into_loops
from .schedule import Stage, cost_of, schedule

_LIGHT_LOOP = 8
_MOST_COLUMN_TOTALS = 8  # each takes up to 48 KiB of the stack


def c_type(dtype: str) -> str:
    special = {"bool": "uint8_t", "float32": "float", "float64": "double"}
    return special.get(dtype, f"{dtype}_t")


@dataclass(frozen=True)
class Slot:
    type: str
    role: str
    is_row: bool
    total: str = "no_total"
    stage: int = 0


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
class CStage:
    kind: str
    across_rows: bool
    setup: tuple[str, ...]
    pointers: tuple[Pointer, ...]
    per_row: tuple[str, ...]
    loops: tuple[CLoop, ...]
    totals: tuple[Total, ...]


@dataclass(frozen=True)
class CKernel:
    slots: tuple[Slot, ...]
    stages: tuple[CStage, ...]
    column_sweeps: tuple[tuple[int, CStage], ...]  # each sweep again, with vectors across rows
    math: tuple[str, ...]  # declarations of the vector functions and reductions that it calls
    widest: int
    cost: int
    can_add: bool
    scalars: tuple[Node, ...] = field(compare=False)  # the uniforms that the caller supplies

    @property
    def content(self) -> object:
        return self.slots, self.stages


def emit_c(program: Program, row_outputs: set[str], can_add: bool) -> CKernel:
    """With `can_add`, the engine may have the rows of a result summed as they are computed."""
    return _Emitter(program, row_outputs, can_add).kernel()


def _constant(node: Node) -> str:
    value = node.value
    if isinstance(value, float):
        if math.isnan(value):
            return "NAN"
        return repr(value).replace("inf", "INFINITY")
    assert isinstance(value, int)
    return "INT64_MIN" if value == -(2**63) else f"{value:d}{'u' if value >= 2**63 else ''}"


def _conversion(operand: Node, dtype: str, name: str) -> str:
    if dtype == "bool":
        return f"OG_TEST({name} != 0)"
    if operand.kind == "b":
        return f"OG_CAST({dtype}, -{name})"
    if operand.kind == "f" and not dtype.startswith("float"):
        return f"OG_LANEWISE({dtype}, og_truncate({name}[j]))"
    return f"OG_CAST({dtype}, {name})"


def _loop(nodes: Sequence[Node], steps: Sequence[str]) -> CLoop:
    if not any("lanes)" in step for step in steps):  # a partial vector needs no code of its own
        return CLoop("OG_EACH_HELD", tuple(steps))
    is_light = sum(map(cost_of, nodes)) <= _LIGHT_LOOP
    return CLoop("OG_EACH_LIGHT" if is_light else "OG_EACH_VECTOR", tuple(steps))


class _Emitter:
    def __init__(self, program: Program, row_outputs: set[str], can_add: bool) -> None:
        self.stages = schedule(program, row_outputs)
        inputs = program.inputs.values()
        read = {node for stage in self.stages for node in stage.loads}
        self.slots = [
            Slot(node.type, "input" if node in read else "work", node.level == Level.ROW)
            for node in inputs
        ]
        self.slot_of = {node: slot for slot, node in enumerate(inputs)}
        self.output_slot = {}
        for name, node in program.outputs.items():
            self.output_slot[name] = len(self.slots)
            self.slots.append(Slot(node.type, "output", name in row_outputs))
        self.can_add = can_add and len(self.slots) <= 64  # the bits of og_tile.adding
        for index, stage in enumerate(self.stages):
            for node in stage.totals + stage.keeps:
                self.slot_of[node] = len(self.slots)
                total = REDUCTIONS[node.op].c if node in stage.totals else "no_total"
                self.slots.append(Slot(node.type, "work", node.level == Level.ROW, total, index))
        self.nodes = list(dict.fromkeys(node for stage in self.stages for node in stage.nodes))
        self.names = {node: f"v{index}" for index, node in enumerate(self.nodes)}
        uniforms = (node for node in self.nodes if node.op == "uniform")
        self.scalars = {node: index for index, node in enumerate(uniforms)}

    def kernel(self) -> CKernel:
        math_calls = {
            f"OG_MATH{len(node.args)}({node.type}, {libm[0]}{_suffix(node.type)}, {libm[1]})"
            for node in self.nodes
            if node.op in FUNCTIONS and node.kind == "f" and (libm := FUNCTIONS[node.op].libm)
        }
        math_calls |= {
            f"OG_{REDUCTIONS[node.op].c.upper()}_{node.kind.replace('u', 'i')}"
            f"({node.type}, {c_type(node.type)})"
            for stage in self.stages
            for node in stage.totals
        }
        busiest = Level.ROW if any(stage.sweeps for stage in self.stages) else Level.EACH
        work = [node for stage in self.stages for node in stage.nodes if node.level == busiest]
        widest = max(4, *(itemsize(node.type) for node in self.nodes))
        by_columns = [(index, stage) for index, stage in enumerate(self.stages) if stage.sweeps]
        if any(len(stage.totals) > _MOST_COLUMN_TOTALS for stage in self.stages):
            by_columns = []
        return CKernel(
            tuple(self.slots),
            tuple(self.stage(stage, across_rows=not stage.sweeps) for stage in self.stages),
            tuple((index, self.stage(stage, across_rows=True)) for index, stage in by_columns),
            tuple(sorted(math_calls)),
            widest,
            (2 + sum(map(cost_of, work))) * widest // 4,
            self.can_add,
            tuple(self.scalars),
        )

    def stage(self, stage: Stage, across_rows: bool) -> CStage:
        """A vector holds neighbours in one row, or else one position of neighbouring rows."""
        uniform = [node for node in stage.nodes if node.level == Level.UNIFORM]
        splats = [] if across_rows else [n for n in stage.nodes if n.level == Level.EACH]
        loads = stage.loads.difference(splats)
        computed = [n for n in stage.nodes if n.level > Level.UNIFORM and n not in stage.loads]
        stores = [(self.slot_of[node], node) for node in stage.keeps]
        stores += [(self.output_slot[name], node) for name, node in stage.outputs.items()]
        results = [*(total.args[0] for total in stage.totals), *(node for _, node in stores)]
        groups = split_into_loops(computed, results)
        held = held_between(groups, results)

        loops = []
        for group in groups:
            used = [arg for node in group for arg in node.args]
            used += results if group is groups[-1] else []
            own, steps = set(group), []
            for node in (node for node in dict.fromkeys(used) if node not in own):
                if node in loads:
                    load = f"og_load_{node.type}(p{self.slot_of[node]} + i, lanes)"
                    steps.append(self.declared(node, load))
                elif node in held:
                    steps.append(self.declared(node, f"{self.names[node]}_held[k]"))
            for node in group:
                steps += self.computed(node, across_rows)
                if node in held:
                    steps.append(f"{self.names[node]}_held[k] = {self.names[node]};")
            loops.append(steps)

        totals = []
        for index, node in enumerate(stage.totals):
            kind = f"og_{REDUCTIONS[node.op].c}_{node.type}"
            totals.append(Total(str(index), kind, node.type, self.slot_of[node]))
            part, lanes = (
                (f"part{index}[k]", "OG_LANES") if across_rows else (f"part{index}", "lanes")
            )
            loops[-1].append(f"{part} = {kind}_add({part}, {self.names[node.args[0]]}, {lanes});")
        adding = [self.output_slot[n] for n in stage.outputs if self.can_add and not across_rows]
        for slot, node in stores:
            value = self.names[node]
            if slot in adding:
                value = f"adds{slot} ? {value} + og_load_{node.type}(p{slot} + i, lanes) : {value}"
            loops[-1].append(f"og_store_{node.type}(p{slot} + i, {value}, lanes);")

        pointers = {self.slot_of[node]: "const " + c_type(node.type) for node in loads}
        pointers |= {slot: c_type(node.type) for slot, node in stores}
        fetched = self.prefetched(stage, across_rows, pointers)
        busiest = max(range(len(groups)), key=lambda index: sum(map(cost_of, groups[index])))
        line = "0" if not stage.sweeps else "position" if across_rows else "row"
        loops[busiest] += [
            f"OG_PREFETCH({c_type(self.slots[s].type)}, {s}, {line});" for s in fetched
        ]
        touched = {*pointers, *(self.slot_of[node] for node in (*splats, *stage.totals))}
        setup = [f"OG_SLOT({slot});" for slot in sorted(touched)]
        setup += [f"OG_ADDS({slot});" for slot in adding]
        setup += [f"OG_AHEAD({slot});" for slot in fetched]
        setup += [line for node in uniform for line in self.computed(node, across_rows)]
        setup += [
            f"og_{n.type} {self.names[n]}_held[OG_BLOCK_VECTORS];" for n in computed if n in held
        ]
        return CStage(
            "map" if not stage.sweeps else "keeping_sweep" if stage.keeps else "sweep",
            across_rows,
            tuple(setup),
            tuple(Pointer(s, t, self.slots[s].is_row) for s, t in sorted(pointers.items())),
            tuple(map(self.splat, splats)),
            tuple(map(_loop, groups, loops)),
            tuple(totals),
        )

    def prefetched(self, stage: Stage, across_rows: bool, touched: Collection[int]) -> list[int]:
        """The operands that a stage asks memory for while it computes.

        A processor foresees a run by itself, and needs help only where a heavy stage stops the
        reading for a while, or a sweep by columns jumps from page to page.
        """
        slots = [
            i for i, s in enumerate(self.slots) if s.role != "work" and s.is_row == stage.sweeps
        ]
        if across_rows and stage.sweeps:
            return [slot for slot in slots if slot in touched]
        rivals = [other for other in self.stages if other.sweeps] or self.stages
        busiest = max(rivals, key=lambda other: sum(map(cost_of, other.nodes)))
        return slots if stage is busiest and any(map(is_heavy, stage.nodes)) else []

    def declared(self, node: Node, value: str) -> str:
        return f"const og_{node.type} {self.names[node]} = {value};"

    def splat(self, node: Node) -> str:
        value = f"*OG_AT({c_type(node.type)}, {self.slot_of[node]}, row)"
        return self.declared(node, f"og_splat_{node.type}({value})")

    def computed(self, node: Node, across_rows: bool) -> list[str]:
        if node.op == "position" and across_rows:
            return [self.declared(node, "og_splat_int64(position)")]
        return [*self.refusal(node), self.declared(node, self.expression(node))]

    def operands(self, node: Node) -> dict[str, str]:
        names = dict(zip("abc", (self.names[arg] for arg in node.args), strict=False))
        return {**names, "t": node.args[0].type, "f": _suffix(node.args[0].type)}

    def refusal(self, node: Node) -> Iterator[str]:
        if node.op in FUNCTIONS and (refuses := FUNCTIONS[node.op].refuses):
            kinds, condition, message = refuses
            if node.kind in kinds:
                yield f'if ({condition.format_map(self.operands(node))}) return "{message}";'

    def expression(self, node: Node) -> str:
        args = [self.names[arg] for arg in node.args if arg.level > Level.HOST]
        match node.op:
            case "const":
                return f"og_splat_{node.type}({_constant(node)})"
            case "uniform":
                member = "real" if node.kind == "f" else "whole"
                return f"og_splat_{node.type}(tile->scalars[{self.scalars[node]}].{member})"
            case "position":
                return "og_positions(tile->start + i)"
            case "spread":
                return args[0]
            case "cast":
                return _conversion(node.args[0], node.type, args[0])
            case "narrow":
                return f"OG_LANEWISE({node.type}, og_round_{node.value}({args[0]}[j]))"
            case "where":
                return f"og_where_{node.type}({', '.join(args)})"
        forms = FUNCTIONS[node.op].c.items()
        form = next(form for kinds, form in forms if node.args[0].kind in kinds)
        return form.format_map(self.operands(node))


def _suffix(dtype: str) -> str:
    return "f" if dtype == "float32" else ""
