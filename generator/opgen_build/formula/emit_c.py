"""A program as the statements of a C kernel, in the vocabulary of opgen_vector.h."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..spec.dtypes import itemsize
from .functions import FUNCTIONS, REDUCTIONS
from .ir import Level, Node, Program
from .schedule import Stage, cost_of, schedule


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
class CStage:
    kind: str
    constants: tuple[str, ...]
    pointers: tuple[tuple[int, str], ...]  # a slot, and the C type of its elements
    per_row: tuple[str, ...]
    steps: tuple[str, ...]
    totals: tuple[Total, ...]


@dataclass(frozen=True)
class CKernel:
    slots: tuple[Slot, ...]
    stages: tuple[CStage, ...]
    math: tuple[str, ...]  # declarations of the vector functions that it calls
    widest: int
    cost: int
    scalars: tuple[Node, ...] = field(compare=False)  # the uniforms that the caller supplies

    @property
    def content(self) -> object:
        return self.slots, self.stages


def emit_c(program: Program, row_outputs: set[str]) -> CKernel:
    return _Emitter(program, row_outputs).kernel()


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


class _Emitter:
    def __init__(self, program: Program, row_outputs: set[str]) -> None:
        self.stages = schedule(program, row_outputs)
        inputs = program.inputs.values()
        self.slots = [Slot(node.type, "input", node.level == Level.ROW) for node in inputs]
        self.slot_of = {node: slot for slot, node in enumerate(inputs)}
        self.output_slot = {}
        for name, node in program.outputs.items():
            self.output_slot[name] = len(self.slots)
            self.slots.append(Slot(node.type, "output", name in row_outputs))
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
        busiest = Level.ROW if any(stage.sweeps for stage in self.stages) else Level.EACH
        work = [node for stage in self.stages for node in stage.nodes if node.level == busiest]
        widest = max(4, *(itemsize(node.type) for node in self.nodes))
        return CKernel(
            tuple(self.slots),
            tuple(map(self.stage, self.stages)),
            tuple(sorted(math_calls)),
            widest,
            (2 + sum(map(cost_of, work))) * widest // 4,
            tuple(self.scalars),
        )

    def stage(self, stage: Stage) -> CStage:
        constants: list[str] = []
        steps: list[str] = []
        per_row, pointers = [], {}
        for node in stage.nodes:
            declared = f"const og_{node.type} {self.names[node]} = "
            if node not in stage.loads:
                lines = [*self.refusal(node), f"{declared}{self.expression(node)};"]
                (constants if node.level == Level.UNIFORM else steps).extend(lines)
                continue
            slot = self.slot_of[node]
            if stage.sweeps and node.level == Level.EACH:
                value = f"*OG_ROW({c_type(node.type)}, {slot})"
                per_row.append(f"{declared}og_splat_{node.type}({value});")
            else:
                pointers[slot] = "const " + c_type(node.type)
                steps.append(f"{declared}og_load_{node.type}(p{slot} + i, lanes);")
        for slot in self.prefetched(stage):
            element = c_type(self.slots[slot].type)
            per_row.append(f"const {element} *next{slot} = OG_NEXT_ROW({element}, {slot});")
            steps.append(f"__builtin_prefetch(next{slot} + i);")
        totals = []
        for index, node in enumerate(stage.totals):
            kind = f"og_{REDUCTIONS[node.op].c}_{node.type}"
            totals.append(Total(str(index), kind, node.type, self.slot_of[node]))
            operand = self.names[node.args[0]]
            steps.append(f"part{index} = {kind}_add(part{index}, {operand}, lanes);")
        stores = [(self.slot_of[node], node) for node in stage.keeps]
        stores += [(self.output_slot[name], node) for name, node in stage.outputs.items()]
        for slot, node in stores:
            pointers[slot] = c_type(node.type)
            steps.append(f"og_store_{node.type}(p{slot} + i, {self.names[node]}, lanes);")
        kind = "map" if not stage.sweeps else "keeping_sweep" if stage.keeps else "sweep"
        slots = tuple(sorted(pointers.items()))
        return CStage(kind, tuple(constants), slots, tuple(per_row), tuple(steps), tuple(totals))

    def prefetched(self, stage: Stage) -> list[int]:
        """The first and last sweeps would wait for memory, so the busiest one fetches for them."""
        sweeps = [other for other in self.stages if other.sweeps]
        if len(sweeps) < 2 or stage is not max(sweeps, key=lambda s: sum(map(cost_of, s.nodes))):
            return []
        return [i for i, slot in enumerate(self.slots) if slot.is_row and slot.role != "work"]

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
