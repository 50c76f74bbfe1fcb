"""A formula's kernel for some of its dtype formats: its NumPy form, and its C."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..formula.back_ends.array_form.writer import emit_array_form
from ..formula.back_ends.c_kernel import CKernel, emit_c
from ..formula.back_ends.c_loops.c_writer import CLoopKernel, emit_c_loops
from ..formula.back_ends.numpy_code import PythonFunction, emit_numpy, emit_scalars
from ..formula.back_ends.numpy_loops import emit_numpy_loops
from ..formula.back_ends.refusals import with_refusals
from ..formula.front_end.ops.reading import Ranges
from ..formula.ir.buffers import Role
from ..formula.ir.graph import FormulaError, Program, is_half
from ..formula.ir.liveness import guard_branches, without_rules
from ..formula.ir.statements import LoopProgram
from ..formula.scheduling.nests import schedule_loops
from ..formula.stability.expansion import expanded
from ..spec.model import OpSpec
from .derived_ops import is_backward, is_derivative


@dataclass(frozen=True)
class FormulaVariant:
    real: str
    whole: tuple[str, ...]  # attributes that must be integers for this variant
    numpy: PythonFunction
    scalars: PythonFunction | None = None
    native: CKernel | CLoopKernel | None = None
    formats: tuple[int, ...] = ()  # the indices of the dtype formats that it serves
    ranges: Ranges = ()  # these five are as in the runtime's Variant
    sequences: tuple[tuple[str, str], ...] = ()
    dtypes: tuple[str, ...] = ()
    shared: tuple[int, ...] = ()
    saved: tuple[int, ...] = ()
    arrays: tuple[PythonFunction, ...] = ()  # its array form: the scalars, and the statements


def merged(variants: Iterable[FormulaVariant]) -> tuple[FormulaVariant, ...]:
    """Merges the variants that compile alike. Those that serve fewer calls come first."""
    formats: dict[FormulaVariant, list[int]] = {}
    for variant in variants:
        formats.setdefault(replace(variant, formats=()), []).extend(variant.formats)
    joined = (replace(variant, formats=tuple(found)) for variant, found in formats.items())
    return tuple(sorted(joined, key=_breadth))


def _breadth(variant: FormulaVariant) -> tuple[bool, bool, bool]:
    has_defaults = any(low == high for _, low, high in variant.ranges)
    return not variant.whole, not has_defaults, not variant.ranges


def row_variant(
    op: OpSpec,
    program: Program,
    forward: Program,
    index: int,
    whole: tuple[str, ...],
    is_native: bool = True,
) -> FormulaVariant:
    """The kernel of a program in the row form, which is `forward` or is derived from that."""
    graph, names, results = program.graph, op.parameters, [*forward.outputs.values()]
    roots = with_refusals(graph, [*program.outputs.values()], results, is_derivative(op))
    roots = expanded(graph, roots)
    traced = (without_rules if program is forward else guard_branches)(graph, roots)
    program = replace(program, outputs=dict(zip(program.outputs, roots, strict=True)))
    numpy = emit_numpy(program, traced, names)
    if not is_native:
        return FormulaVariant(graph.real, whole, numpy, formats=(index,))
    rows = {ret.name for ret in op.returns if ret.type.core}
    native = emit_c(program, rows, is_backward(op), _has_halves(op))
    has_scalars = native.scalars or program.checks
    scalars = emit_scalars(program, native.scalars, names) if has_scalars else None
    return FormulaVariant(graph.real, whole, numpy, scalars, native, (index,))


def _has_halves(op: OpSpec) -> bool:
    """Whether it gets a version for 16-bit floats. A tangent does not, to spare the build."""
    is_tangent = is_derivative(op) and not is_backward(op)
    return not is_tangent and any(is_half(dtype) for each in op.formats for dtype in each.dtypes)


def loop_variant(
    op: OpSpec, program: LoopProgram, parameters: Sequence[str], is_native: bool = True
) -> FormulaVariant:
    """The kernel of an explicit program with loops. Its scalars come from the `parameters`."""
    explicit, program = program, schedule_loops(program)
    is_usual = is_native and not (explicit.is_tangent or explicit.is_spare)
    native = emit_c_loops(program, is_usual and _has_halves(op) and program.graph.real == "float32")
    on_host = Program(program.graph, {}, {}, program.checks)
    attributes = {arg.name for arg in op.attributes}
    tuples = [p for p in program.ports if p.name in attributes and p.role is Role.INPUT]
    tensors = [port for port in program.ports if port not in tuples]
    return FormulaVariant(
        program.graph.real,
        (),
        emit_numpy_loops(program, native.scalars),
        emit_scalars(on_host, native.scalars, parameters),
        native if is_native else None,
        sequences=tuple((port.name, port.type) for port in tuples),
        dtypes=tuple(port.stored_type for port in tensors),
        shared=tuple(at for at, port in enumerate(tensors) if not port.loops),
        arrays=_array_form(explicit, parameters),
    )


def _array_form(program: LoopProgram, parameters: Sequence[str]) -> tuple[PythonFunction, ...]:
    """Nothing if it would take the formula past a limit, since the op is of use without."""
    try:
        return emit_array_form(program, parameters)
    except (FormulaError, RecursionError):
        return ()
