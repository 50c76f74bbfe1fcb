"""The kernels that give the derivatives of a formula with indices or loops."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from ..formula.back_ends.array_form.writer import emit_array_form
from ..formula.derivatives.loops.forward import NonlinearError
from ..formula.derivatives.loops.programs import Derivatives, Derived
from ..formula.front_end.ops.reading import Ranges
from ..formula.ir.graph import FormulaError, is_inexact
from ..formula.ir.statements import LoopProgram
from ..formula.scheduling.nests import made_explicit
from ..spec.dtypes import DTYPES
from ..spec.model import DtypeFormat, OpSpec
from .formula_variants import FormulaVariant, loop_variant, merged

_NONLINEAR = "a written `grad` is not linear in its cotangents"


@dataclass(frozen=True)
class LoopGrad:
    """Its fields are the arguments of the runtime's class of this name."""

    kernels: Mapping[str, tuple[FormulaVariant, ...]]
    missing: Mapping[str, str]
    without: frozenset[str]
    is_written: bool
    calls_written: bool
    unread: Mapping[str, frozenset[str]]

    def for_format(self, index: int, whole: tuple[str, ...], ranges: Ranges) -> LoopGrad:
        kernels = {
            name: (replace(variant, formats=(index,), whole=whole, ranges=ranges),)
            for name, (variant,) in self.kernels.items()
        }
        return replace(self, kernels=kernels)

    def joined(self, other: LoopGrad) -> LoopGrad:
        missing = {**other.missing, **self.missing}
        return LoopGrad(
            {
                name: merged([*self.kernels.get(name, ()), *other.kernels.get(name, ())])
                for name in {**self.kernels, **other.kernels}
                if name not in missing
            },
            missing,
            self.without | other.without,
            self.is_written or other.is_written,
            self.calls_written or other.calls_written,
            {
                name: self.unread.get(name, each) & each
                for name, each in {**self.unread, **other.unread}.items()
            },
        )


def derivatives_of(op: OpSpec, dtype_format: DtypeFormat, program: LoopProgram) -> Derivatives:
    """`program` comes from the front end, with its written `grad`s as statements."""
    taken = (*op.parameters, *(ret.name for ret in op.returns))
    explicit = made_explicit(program, for_derivatives=True)
    dtypes = [dtype if dtype in DTYPES else "" for dtype in dtype_format.outputs]
    return Derivatives(explicit, len(op.tensors), taken, dtypes, bool(op.grad))


def loop_grad(op: OpSpec, dtype_format: DtypeFormat, program: LoopProgram) -> LoopGrad:
    derivatives = derivatives_of(op, dtype_format, program)
    programs, kernels, missing = dict[str, Derived](), {}, {}

    def parameters(found: Derived) -> tuple[str, ...]:
        return *(arg.name for arg in op.args), *found.more, *op.dimensions, *found.flags

    def derive(name: str, make: Callable[[], Derived], order: int) -> None:
        """A derivative that is too large raises when it is used, since the op is of use without."""
        try:
            found, is_native = make(), order <= op.compiled_orders
            kernels[name] = (loop_variant(op, found.finished(), parameters(found), is_native),)
            programs[name] = found
        except NonlinearError:
            missing[name] = _NONLINEAR
        except (FormulaError, RecursionError):
            missing[name] = "the derivative is past the limits of a formula's size"

    derive("backward", derivatives.backward, 1)
    derive("tangent", derivatives.forward, 1)
    # The NumPy form has no rules in it, so the next order cannot be found by running that.
    calls_written = any(found.has_rules for found in programs.values())
    for name, found in [*programs.items()] if calls_written or op.compiled_orders > 1 else ():
        derive(f"{name}_tangent", partial(derivatives.tangent, found), 2)
    if "backward" in programs and programs["backward"].counts_steps_first:
        # A framework must know every size beforehand, so its array forms come from another program.
        with suppress(FormulaError, RecursionError):
            found = derivatives.backward(records_whole_breaks=True)
            for name in (name for name in ("backward", "backward_tangent") if name in kernels):
                found = found if name == "backward" else derivatives.tangent(found)
                arrays = emit_array_form(found.finished(), parameters(found))
                kernels[name] = (replace(kernels[name][0], arrays=arrays),)
                programs[f"{name} as arrays"] = found
    for name, (variant,) in kernels.items():
        forms = [programs[each] for each in (name, f"{name} as arrays") if each in programs]
        results = enumerate(derivatives.results)
        saved = tuple(at for at, port in results if any(found.reads(port) for found in forms))
        kernels[name] = (replace(variant, saved=saved),)
    without = frozenset(derivatives.without_gradient())
    is_written = calls_written or bool(op.grad)
    unread = {} if is_written or "backward" not in programs else _unread(op, programs["backward"])
    return LoopGrad(kernels, missing, without, is_written, calls_written, unread)


def _unread(op: OpSpec, backward: Derived) -> dict[str, frozenset[str]]:
    """For each tensor, those whose values its gradient does not need."""
    names = [arg.name for arg in op.tensors]
    return {
        name: frozenset(names) - {port.name for port in backward.read_for([gradient])}
        for name, gradient in zip(names, backward.outputs, strict=True)
        if is_inexact(gradient.type) and backward.writes(gradient)
    }
