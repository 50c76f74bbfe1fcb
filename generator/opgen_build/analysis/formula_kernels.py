"""Compiles an op's formula, and its derivatives, for each of its dtype formats."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from ..diagnostics import Report
from ..formula.back_ends.c_kernel import CKernel, emit_c
from ..formula.back_ends.c_loops import CLoopKernel, emit_c_loops
from ..formula.back_ends.numpy_code import PythonFunction, emit_conditions, emit_numpy, emit_scalars
from ..formula.back_ends.numpy_loops import emit_numpy_loops
from ..formula.back_ends.refusals import with_refusals
from ..formula.derivatives.tangents import linear_gradients, transpose
from ..formula.front_end.ops.lower import Lowered, Lowering
from ..formula.front_end.ops.rows import NeedsLoopsError
from ..formula.ir.buffers import Role
from ..formula.ir.functions import Reduction
from ..formula.ir.graph import FormulaError, Level, Node, Program, kind_of, reachable
from ..formula.ir.liveness import guard_branches, without_rules
from ..formula.ir.statements import LoopProgram
from ..formula.scheduling.nests import schedule_loops
from ..formula.stability.expansion import expanded
from ..spec import code
from ..spec.model import DtypeFormat, OpSpec
from .derived_ops import backward_spec, can_save, is_backward, slopes_spec, tangent_name
from .formula_backward import Backward, differentiate

# A dtype format with its index, and the attributes of type `number` that are taken as integers.
_Case = tuple[int, DtypeFormat, tuple[str, ...]]
# The index of a dtype format, the attributes that are integers, and the backward pass for both.
_Derived = tuple[int, tuple[str, ...], Backward]
_EXTRA_FRAMES = 4000  # of Python's stack: the compiler takes several for each level of a formula


@dataclass(frozen=True)
class FormulaVariant:
    real: str
    whole: tuple[str, ...]  # attributes that must be integers for this variant
    numpy: PythonFunction
    scalars: PythonFunction | None = None
    native: CKernel | CLoopKernel | None = None
    formats: tuple[int, ...] = ()  # the indices of the dtype formats that it serves
    sequences: tuple[tuple[str, str], ...] = ()  # these two are as in the runtime's Variant
    dtypes: tuple[str, ...] = ()


@dataclass(frozen=True)
class FormulaGrad:
    ops: tuple[tuple[OpSpec, tuple[FormulaVariant, ...]], ...]  # backward, then slopes if any
    wrt: tuple[str, ...]  # the arguments whose gradients the backward op returns
    saved: tuple[str, ...]  # the returns that it reads
    slopes: tuple[tuple[str, ...], ...]  # for each slope that it reads, the arguments that need it
    tangents: tuple[FormulaVariant, ...]  # forward mode, in the arguments of `wrt`
    nonlinear: tuple[str, ...]  # arguments with no forward mode, as their `grad` is not linear


@dataclass(frozen=True)
class CompiledFormula:
    variants: tuple[FormulaVariant, ...]
    needs_elements: str  # a reduction that has no value for an empty row, if there is one
    grad: FormulaGrad | None
    # The conditions of the ops that it calls, as Python and as text.
    requires: tuple[tuple[str, str], ...]


def _merged(variants: Iterable[FormulaVariant]) -> tuple[FormulaVariant, ...]:
    """Merges the variants that compile alike. Those that need integer attributes come first."""
    formats: dict[FormulaVariant, list[int]] = {}
    for variant in variants:
        formats.setdefault(replace(variant, formats=()), []).extend(variant.formats)
    merged = (replace(variant, formats=tuple(found)) for variant, found in formats.items())
    return tuple(sorted(merged, key=lambda variant: not variant.whole))


def _spelled_out(roots: Sequence[Node], forward: Program, follows_forward: bool) -> list[Node]:
    """The roots ready for a back end: errors confined to their branches, wide numbers as floats."""
    graph, results = forward.graph, [*forward.outputs.values()]
    return expanded(graph, with_refusals(graph, roots, results, follows_forward))


def _variant(
    op: OpSpec, program: Program, forward: Program, index: int, whole: tuple[str, ...]
) -> FormulaVariant:
    names, roots = (
        op.parameters,
        _spelled_out([*program.outputs.values()], forward, is_backward(op)),
    )
    traced = (without_rules if program is forward else guard_branches)(program.graph, roots)
    program = replace(program, outputs=dict(zip(program.outputs, roots, strict=True)))
    native = emit_c(program, {ret.name for ret in op.returns if ret.type.core}, is_backward(op))
    scalars = (
        emit_scalars(program, native.scalars, names) if native.scalars or program.checks else None
    )
    numpy = emit_numpy(program, traced, names)
    return FormulaVariant(program.graph.real, whole, numpy, scalars, native, (index,))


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
    sys.setrecursionlimit(sys.getrecursionlimit() + _EXTRA_FRAMES)
    try:
        yield
    except FormulaError as error:
        raise op.formula.fault(error.message, error.hint) from None
    except RecursionError:
        raise code.too_deep(op.formula) from None
    finally:
        sys.setrecursionlimit(sys.getrecursionlimit() - _EXTRA_FRAMES)


def compile_formula(
    op: OpSpec, ops: Mapping[str, OpSpec | None], report: Report
) -> CompiledFormula:
    """Compiles a formula in the row form if it has one in every dtype format, and else as loops."""
    unread: dict[_Case, Lowering] = {}  # the one that had no row form need not be read again

    def lowering(case: _Case) -> Lowering:
        return unread.pop(case, None) or Lowering(op, case[1], bool(case[2]), ops, report)

    def rows(case: _Case) -> Lowered:
        unread[case] = lowering(case)
        found = unread[case].rows()
        del unread[case]
        return found

    with compiling(op):
        with suppress(NeedsLoopsError):
            return _as_rows(op, rows)
        return _as_loops(op, lambda case: lowering(case).loops())


def _as_rows(op: OpSpec, lower: Callable[[_Case], Lowered]) -> CompiledFormula:
    forward, backward, needs_elements = [], [], ""
    requires: dict[tuple[str, str], None] = {}
    for index, dtype_format, whole in _cases(op):
        lowered = lower((index, dtype_format, whole))
        program = lowered.program
        if conditions := emit_conditions(program, op.parameters):
            requires |= dict.fromkeys(conditions)
            program = replace(program, checks=())
            lowered = replace(lowered, program=program)
        forward.append(_variant(op, program, program, index, whole))
        if op.differentiable and not op.in_place:
            backward.append((index, whole, differentiate(op, dtype_format, lowered)))
        for node in reachable(program.outputs.values()):
            if isinstance(node.op, Reduction) and node.op.needs_elements:
                needs_elements = node.op.needs_elements
    derived = [(index, whole, found) for index, whole, found in backward if found]
    grad = _grad(op, derived) if derived else None
    return CompiledFormula(_merged(forward), needs_elements, grad, tuple(requires))


def _as_loops(op: OpSpec, lower: Callable[[_Case], LoopProgram]) -> CompiledFormula:
    variants, requires = [], dict[tuple[str, str], None]()
    attributes = {arg.name for arg in op.attributes}
    for index, dtype_format, whole in _cases(op):
        program = schedule_loops(lower((index, dtype_format, whole)))
        on_host = Program(program.graph, {}, {}, program.checks)
        if conditions := emit_conditions(on_host, op.parameters):
            requires |= dict.fromkeys(conditions)
            on_host = replace(on_host, checks=())
        native = emit_c_loops(program)
        tuples = [p for p in program.ports if p.name in attributes and p.role is Role.INPUT]
        variant = FormulaVariant(
            program.graph.real,
            whole,
            emit_numpy_loops(program, native.scalars),
            emit_scalars(on_host, native.scalars, op.parameters),
            native,
            (index,),
            tuple((port.name, port.type) for port in tuples),
            tuple(port.type for port in program.ports if port not in tuples),
        )
        variants.append(variant)
    return CompiledFormula(_merged(variants), "", None, tuple(requires))


def _slope_needs(found: Backward) -> dict[str, tuple[bool, tuple[str, ...]]]:
    """For each slope: whether it is a row, and the arguments whose gradients read it."""
    if found.slopes is None:
        return {}
    read = {name: set(reachable([node])) for name, node in found.slopes.gradients.items()}
    return {
        name: (node.level == Level.ROW, tuple(arg for arg in read if node in read[arg]))
        for name, node in found.slopes.inputs.items()
    }


def _grad(op: OpSpec, derived: Sequence[_Derived]) -> FormulaGrad:
    passes = [found for *_, found in derived]
    wrt = tuple(arg.name for arg in op.tensors if any(arg.name in p.gradients for p in passes))
    formats = list(dict.fromkeys(index for index, _, _ in derived))
    # The formats share one backward op, so they must agree on what it reads.
    needs = _slope_needs(passes[0])
    if any(_slope_needs(p) != needs or len(p.gradients) < len(wrt) for p in passes):
        needs = {}
    saved = tuple(
        ret.name
        for index, ret in enumerate(op.returns)
        if not needs and can_save(op, index, formats) and any(ret.name in p.results for p in passes)
    )
    slopes = {name: is_row for name, (is_row, _) in needs.items()}
    backward = backward_spec(op, wrt, saved, slopes, formats)
    storing = slopes_spec(op, slopes, formats)
    variants: dict[str, list[FormulaVariant]] = {backward.name: [], storing.name: []}
    for index, whole, found in derived:
        if found.slopes and slopes:
            program = replace(
                found.forward, outputs={**found.forward.outputs, **found.slopes.saved}
            )
            variants[storing.name].append(
                _variant(storing, program, found.forward, formats.index(index), whole)
            )
        program = (
            found.from_slopes(backward, wrt)
            if slopes
            else found.from_results(op, backward, wrt, saved)
        )
        variants[backward.name].append(
            _variant(backward, program, found.forward, formats.index(index), whole)
        )
    return FormulaGrad(
        tuple((s, _merged(variants[s.name])) for s in (backward, storing) if variants[s.name]),
        wrt,
        saved,
        tuple(users for _, users in needs.values()),
        *_tangents(op, wrt, derived),
    )


def _tangents(
    op: OpSpec, wrt: Sequence[str], derived: Sequence[_Derived]
) -> tuple[tuple[FormulaVariant, ...], tuple[str, ...]]:
    """The functions for forward mode, and the arguments in `wrt` that have none."""
    linear = [linear_gradients(p.forward.graph, p.gradients, p.cotangents) for *_, p in derived]
    bent = {
        name
        for (*_, found), fitting in zip(derived, linear, strict=True)
        for name, node in found.forward.inputs.items()
        if node.type_kind == "f" and name not in fitting
    }
    names = {name: tangent_name(op, name) for name in wrt if name not in bent}
    variants = []
    for (index, whole, found), fitting in zip(derived, linear, strict=True):
        program, graph = found.forward, found.forward.graph
        if gradients := {name: node for name, node in fitting.items() if name in names}:
            results = transpose(program, gradients, [*found.cotangents.values()], names)
            parameters = [*op.parameters, *names.values()]
            results = guard_branches(graph, _spelled_out(results, program, follows_forward=True))
            function = emit_numpy(program, results, parameters)
            variants.append(FormulaVariant(graph.real, whole, function, formats=(index,)))
    return _merged(variants), tuple(name for name in wrt if name in bent)
