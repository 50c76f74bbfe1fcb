"""Compiles an op's formula, and its derivatives, for each of its dtype formats."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial, reduce

from ..diagnostics import Report
from ..formula.back_ends.numpy_code import emit_conditions
from ..formula.front_end.ops.callees import reached_from
from ..formula.front_end.ops.lower import Lowered, Lowering
from ..formula.front_end.ops.reading import Ranges
from ..formula.front_end.ops.rows import NeedsLoopsError
from ..formula.ir.functions import Reduction
from ..formula.ir.graph import FormulaError, Program, kind_of, reachable
from ..formula.ir.statements import LoopProgram
from ..formula.scheduling.nests import made_explicit
from ..spec import code
from ..spec.model import DtypeFormat, OpSpec
from .formula_backward import has_floats
from .formula_variants import FormulaVariant, loop_variant, merged, row_variant
from .loop_grad import LoopGrad, loop_grad
from .row_grad import RowCase, RowGrad, row_grad
from .usual_ranges import usual_ranges, with_default_windows

# A dtype format with its index, and the attributes of type `number` that are taken as integers.
_Case = tuple[int, DtypeFormat, tuple[str, ...]]
_EXTRA_FRAMES = 4000  # of Python's stack: the compiler takes several for each level of a formula


@dataclass(frozen=True)
class CompiledFormula:
    variants: tuple[FormulaVariant, ...]
    needs_elements: str  # a reduction that has no value for an empty row, if there is one
    grad: RowGrad | LoopGrad | None
    # The conditions of the ops that it calls, as Python and as text.
    requires: tuple[tuple[str, str], ...]
    is_grad_deferred: bool


def _cases(op: OpSpec) -> Iterator[_Case]:
    numbers = tuple(arg.name for arg in op.attributes if arg.type.base == "number")
    for index, dtype_format in enumerate(op.formats):
        has_integers = any(kind_of(dtype) in "iub" for dtype in dtype_format.dtypes)
        for whole in ((), numbers) if numbers and has_integers else ((),):
            yield index, dtype_format, whole


@contextmanager
def compiling(op: OpSpec) -> Iterator[None]:
    """Gives the compiler room on the stack, and its errors the place of the op's formula."""
    assert op.formula is not None
    try:
        with code.more_stack(_EXTRA_FRAMES):
            yield
    except FormulaError as error:
        raise op.formula.fault(error.message, error.hint) from None
    except RecursionError:
        raise code.too_deep(op.formula) from None


def compile_formula(
    op: OpSpec, ops: Mapping[str, OpSpec | None], report: Report, defers: bool
) -> CompiledFormula:
    """Compiles a formula in the row form if it has one in every dtype format, and else as loops.

    If it `defers`, it leaves the derivatives out, unless a written `grad` needs checking.
    """
    defers = defers and _has_derivatives(op)
    defers = defers and not any(each.grad for each in (op, *reached_from(op, ops)))
    # The reading that turned out to have no row form, which serves again for the loops.
    spare: dict[_Case, Lowering] = {}

    def lowering(case: _Case, for_derivatives: bool = False, ranges: Ranges = ()) -> Lowering:
        _, dtype_format, whole = case
        found, own = spare.pop(case, None), Report() if ranges else report
        return found or Lowering(op, dtype_format, bool(whole), ops, own, for_derivatives, ranges)

    def rows(case: _Case) -> Lowered:
        spare[case] = lowering(case)
        found = spare[case].rows()
        del spare[case]
        return found

    with compiling(op):
        with suppress(NeedsLoopsError):
            return _as_rows(op, rows, defers)
        return _as_loops(op, lowering, defers)


def _as_rows(op: OpSpec, lower: Callable[[_Case], Lowered], defers: bool) -> CompiledFormula:
    forward, cases, needs_elements = [], [], ""
    requires: dict[tuple[str, str], None] = {}
    for index, dtype_format, whole in _cases(op):
        lowered = lower((index, dtype_format, whole))
        program = lowered.program
        if conditions := emit_conditions(program, op.parameters):
            requires |= dict.fromkeys(conditions)
            program = replace(program, checks=())
        forward.append(row_variant(op, program, program, index, whole))
        cases.append(RowCase(index, whole, replace(lowered, program=program)))
        for node in reachable(program.outputs.values()):
            if isinstance(node.op, Reduction) and node.op.needs_elements:
                needs_elements = node.op.needs_elements
    grad = row_grad(op, cases, op.compiled_orders) if _has_derivatives(op) and not defers else None
    return CompiledFormula(merged(forward), needs_elements, grad, tuple(requires), defers)


def _has_derivatives(op: OpSpec) -> bool:
    return op.differentiable and not op.in_place


def _as_loops(
    op: OpSpec, lower: Callable[[_Case, bool, Ranges], Lowering], defers: bool
) -> CompiledFormula:
    variants, grads, requires = [], [], dict[tuple[str, str], None]()
    known: dict[object, LoopGrad] = {}  # the formats of 16 bits share their derivatives
    for case, ranges, lowering, program in _readings(op, lower):
        index, dtype_format, whole = case
        if not ranges:
            checks = Program(program.graph, {}, {}, program.checks)
            conditions = emit_conditions(checks, op.parameters)
            requires |= dict.fromkeys(conditions or ())
        explicit = made_explicit(replace(program, checks=()) if conditions else program)
        variant = loop_variant(op, explicit, op.parameters)
        variants.append(replace(variant, formats=(index,), whole=whole, ranges=ranges))
        if defers or not (_has_derivatives(op) and has_floats(dtype_format)):
            continue
        outputs = (dtype.replace("bfloat16", "float16") for dtype in dtype_format.outputs)
        if (key := (variant, ranges, *outputs)) not in known:
            context = lowering.context
            if op.grad or context.has_written_grads or context.has_running_extremes:
                program = replace(lower(case, True, ranges).loops(), is_spare=program.is_spare)
            else:
                program = replace(program, checks=())
            known[key] = loop_grad(op, dtype_format, program)
        grads.append(known[key].for_format(index, whole, ranges))
    grad = reduce(LoopGrad.joined, grads) if grads else None
    return CompiledFormula(merged(variants), "", grad, tuple(requires), defers)


def _readings(
    op: OpSpec, lower: Callable[[_Case, bool, Ranges], Lowering]
) -> Iterator[tuple[_Case, Ranges, Lowering, LoopProgram]]:
    """Each case for any attributes, and then for the ranges that have kernels of their own."""
    special = None
    for case in _cases(op):
        program = (lowering := lower(case, False, ())).loops()
        if special is None:
            usual = usual_ranges(op, program, read := partial(lower, case, False))
            special = [*filter(None, (usual, with_default_windows(op, program, usual, read)))]
        yield case, (), lowering, replace(program, is_spare=bool(usual))
        for ranges in special:
            yield case, ranges, (lowering := lower(case, False, ranges)), lowering.loops()
