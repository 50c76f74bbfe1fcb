"""Turns a program into a C kernel: its slots (the arrays that it uses) and its stages."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..ir import functions as fn
from ..ir.graph import Level, Node, Program, itemsize
from ..scheduling.stages import Stage, schedule
from .c_pieces import LongStageWriter, is_long
from .c_stages import CStage, HalvesWriter, StageWriter
from .c_values import Values, definitions

_MOST_COLUMN_TOTALS = 8  # most reductions in a sweep across rows; each takes up to 48 KiB of stack


@dataclass(frozen=True)
class Slot:
    type: str
    role: str
    is_row: bool
    total: str = "no_total"
    stage: int = 0
    may_be_half: bool = False  # whether a kernel with loops can take it in 16 bits


@dataclass(frozen=True)
class CKernel:
    slots: tuple[Slot, ...]
    stages: tuple[CStage, ...]
    # A second version of each sweep, with vectors across rows, and the index of its stage.
    column_sweeps: tuple[tuple[int, CStage], ...]
    # The same for those that walk along float32 operands, which may then be 16-bit floats.
    half_stages: tuple[tuple[int, CStage], ...]
    math: tuple[str, ...]  # declarations of the vector functions and reductions that it calls
    widest: int
    cost: int
    can_add: bool
    scalars: tuple[Node, ...] = field(compare=False)  # the uniforms that the caller supplies

    @property
    def content(self) -> object:
        return self.slots, self.stages, self.half_stages

    @property
    def flags(self) -> str:
        halves = ["OG_HALVES * OG_WITH_HALVES"] * bool(self.half_stages)
        return " | ".join(["OG_CAN_ADD"] * self.can_add + halves)


def emit_c(program: Program, row_outputs: set[str], can_add: bool, has_halves: bool) -> CKernel:
    """Builds the C kernel for a program.

    With `can_add`, the engine may ask it to sum the rows of a result as it computes them.
    If it `has_halves`, some calls give it 16-bit floats.
    """
    return _Emitter(program, row_outputs, can_add).kernel(has_halves)


def _joining(total: Node) -> str:
    """How the engine joins the parts of a long row, as in og_total."""
    return "scaled_prod" if total.op is fn.PROD and total.type_kind == "f" else total.reduction.c


class _Emitter:
    def __init__(self, program: Program, row_outputs: set[str], can_add: bool) -> None:
        self.stages = schedule(program, row_outputs)
        self.slots: list[Slot] = []
        self.slot_of: dict[Node | str, int] = {}
        read = {node for stage in self.stages for node in stage.loads}
        for node in program.inputs.values():
            role = "input" if node in read else "work"
            self.add_slot(node, Slot(node.type, role, node.level == Level.ROW))
        for name, node in program.outputs.items():
            self.add_slot(name, Slot(node.type, "output", name in row_outputs))
        self.operands = [i for i, slot in enumerate(self.slots) if slot.role != "work"]
        self.can_add = can_add and len(self.slots) <= 64  # og_tile.adding has one bit per slot
        for index, stage in enumerate(self.stages):
            for node in stage.totals + stage.keeps:
                total = _joining(node) if node in stage.totals else "no_total"
                self.add_slot(node, Slot(node.type, "work", node.level == Level.ROW, total, index))
        self.nodes = list(dict.fromkeys(node for stage in self.stages for node in stage.nodes))
        self.values = Values(self.nodes)
        sweeps = [stage for stage in self.stages if stage.sweeps]
        self.busiest = max(
            sweeps or self.stages, key=lambda stage: sum(node.cost for node in stage.nodes)
        )

    def add_slot(self, key: Node | str, slot: Slot) -> None:
        self.slot_of[key] = len(self.slots)
        self.slots.append(slot)

    def kernel(self, has_halves: bool) -> CKernel:
        level = Level.ROW if self.busiest.sweeps else Level.EACH
        work = [node for stage in self.stages for node in stage.nodes if node.level == level]
        widest = max(4, *(itemsize(node.type) for node in self.nodes))
        totals = [node for stage in self.stages for node in stage.totals]
        by_columns = [(index, stage) for index, stage in enumerate(self.stages) if stage.sweeps]
        if any(len(stage.totals) > _MOST_COLUMN_TOTALS for stage in self.stages):
            by_columns = []
        return CKernel(
            tuple(self.slots),
            tuple(self.stage(stage, across_rows=not stage.sweeps) for stage in self.stages),
            tuple((index, self.stage(stage, across_rows=True)) for index, stage in by_columns),
            self.half_stages() if has_halves else (),
            tuple(sorted(definitions(self.nodes + totals))),
            widest,
            (2 + sum(node.cost for node in work)) * widest // 4,
            self.can_add,
            tuple(self.values.scalars),
        )

    def stage(self, stage: Stage, across_rows: bool) -> CStage:
        writer = LongStageWriter if is_long(stage) else StageWriter
        return self.written(writer(stage, across_rows, self.values, self.slot_of), stage)

    def written(self, writer: StageWriter, stage: Stage) -> CStage:
        across_rows = writer.across_rows
        adding = [self.slot_of[name] for name in stage.outputs if self.can_add and not across_rows]
        prefetched = {slot: self.slots[slot].type for slot in self.prefetched(stage, across_rows)}
        return writer.write(prefetched, adding)

    def half_stages(self) -> tuple[tuple[int, CStage], ...]:
        sweeps = self.busiest.sweeps
        walked = (slot for slot in self.operands if self.slots[slot].is_row == sweeps)
        slots = [slot for slot in walked if self.slots[slot].type == "float32"]
        if not slots or any(map(is_long, self.stages)):
            return ()
        return tuple(
            (index, self.written(HalvesWriter(stage, self.values, self.slot_of, slots), stage))
            for index, stage in enumerate(self.stages)
            if stage.sweeps == sweeps
        )

    def prefetched(self, stage: Stage, across_rows: bool) -> list[int]:
        """The slots that a stage prefetches while it computes.

        The busiest stage prefetches the next tile for all stages. A sweep by columns jumps from
        page to page, which no processor predicts, so each such sweep prefetches its own operands.
        """
        slots = [slot for slot in self.operands if self.slots[slot].is_row == stage.sweeps]
        if across_rows and stage.sweeps:
            keys: list[Node | str] = [*stage.loads, *stage.outputs]
            return sorted({self.slot_of[key] for key in keys}.intersection(slots))
        return slots if stage is self.busiest else []
