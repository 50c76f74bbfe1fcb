"""The private ops that give the derivatives of a formula in the row form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..formula.derivatives.tangents import linear_gradients, transpose
from ..formula.front_end.ops.lower import Lowered
from ..formula.ir.functions import Function
from ..formula.ir.graph import Level, Program, reachable
from ..spec.model import OpSpec
from .derived_ops import backward_spec, can_save, slopes_spec, tangent_name, tangent_spec
from .formula_backward import Backward, differentiate
from .formula_variants import FormulaVariant, merged, row_variant


class RowCase(NamedTuple):
    """An op in one dtype format, with some attributes of type `number` taken as integers."""

    format_index: int
    whole: tuple[str, ...]
    lowered: Lowered


@dataclass(frozen=True)
class DerivedOp:
    spec: OpSpec
    variants: tuple[FormulaVariant, ...]
    grad: RowGrad | None = None  # if it has none, its NumPy form is traced


@dataclass(frozen=True)
class RowGrad:
    backward: DerivedOp
    with_slopes: DerivedOp | None
    tangent: DerivedOp | None  # forward mode, in the arguments of `wrt` that are not `nonlinear`
    wrt: tuple[str, ...]  # the arguments whose gradients the backward op returns
    saved: tuple[str, ...]  # the returns that it reads
    slopes: tuple[tuple[str, ...], ...]  # for each slope that it reads, the arguments that need it
    nonlinear: tuple[str, ...]  # arguments with no forward mode, as their `grad` is not linear
    unread: Mapping[str, tuple[str, ...]]  # for an argument, those that its gradient ignores

    @property
    def ops(self) -> list[DerivedOp]:
        """Its ops, each followed by those of its own derivatives."""
        own = (op for op in (self.backward, self.with_slopes, self.tangent) if op)
        return [each for op in own for each in (op, *(op.grad.ops if op.grad else ()))]


def row_grad(op: OpSpec, cases: Sequence[RowCase], orders: int) -> RowGrad | None:
    """The op's derivatives, of which so many `orders` are native."""
    stores_slopes = orders < 2 and "." not in op.name  # slopes have no compiled derivative
    passes = [
        (case, found)
        for case in cases
        if (found := differentiate(op, op.formats[case.format_index], case.lowered, stores_slopes))
    ]
    return _Deriver(op, passes, orders).grad() if passes else None


def _slope_needs(found: Backward) -> dict[str, tuple[bool, tuple[str, ...]]]:
    """For each slope: whether it is a row, and the arguments whose gradients read it."""
    if found.slopes is None:
        return {}
    read = {name: set(reachable([node])) for name, node in found.slopes.gradients.items()}
    return {
        name: (node.level == Level.ROW, tuple(arg for arg in read if node in read[arg]))
        for name, node in found.slopes.inputs.items()
    }


def _mixes_rows(program: Program) -> bool:
    """Whether it has a function whose derivative only tracing finds."""
    nodes = reachable(program.outputs.values())
    return any(isinstance(node.op, Function) and node.op.mixes_row for node in nodes)


class _Deriver:
    def __init__(self, op: OpSpec, pairs: Sequence[tuple[RowCase, Backward]], orders: int) -> None:
        self.op, self.orders = op, orders
        self.cases, self.passes = [case for case, _ in pairs], [found for _, found in pairs]
        self.formats = list(dict.fromkeys(case.format_index for case in self.cases))
        names = (arg.name for arg in op.tensors)
        self.wrt = tuple(n for n in names if any(n in found.gradients for found in self.passes))

    def compiled(self, spec: OpSpec, programs: Sequence[Program]) -> DerivedOp:
        """A derived op, from its program for each case."""
        cases, variants = [], []
        for (index, whole, lowered), program in zip(self.cases, programs, strict=True):
            index, forward = self.formats.index(index), lowered.program
            cases.append(RowCase(index, whole, replace(lowered, program=program)))
            variants.append(row_variant(spec, program, forward, index, whole, self.orders > 0))
        goes_on = self.orders > 1 and not any(map(_mixes_rows, programs))
        return DerivedOp(spec, merged(variants), row_grad(spec, cases, 1) if goes_on else None)

    def grad(self) -> RowGrad:
        op, passes, wrt, formats = self.op, self.passes, self.wrt, self.formats
        # The formats share one backward op, so they must agree on what it reads.
        needs = _slope_needs(passes[0])
        if any(_slope_needs(p) != needs or len(p.gradients) < len(wrt) for p in passes):
            needs = {}
        saved = tuple(
            ret.name
            for index, ret in enumerate(op.returns)
            if not needs and can_save(op, index, formats)
            if any(ret.name in found.results for found in passes)
        )
        slopes = {name: is_row for name, (is_row, _) in needs.items()}
        spec, with_slopes = backward_spec(op, wrt, saved, slopes, formats), None
        if slopes:
            storing = slopes_spec(op, slopes, formats)
            with_slopes = self.compiled(storing, [found.with_slopes() for found in passes])
            programs = [found.from_slopes(spec, wrt) for found in passes]
        else:
            programs = [found.from_results(op, spec, wrt, saved) for found in passes]
        backward, users = self.compiled(spec, programs), tuple(each for _, each in needs.values())
        tangent, nonlinear = self.tangent()
        unread = {} if slopes else self.unread(programs)
        return RowGrad(backward, with_slopes, tangent, wrt, saved, users, nonlinear, unread)

    def unread(self, programs: Sequence[Program]) -> dict[str, tuple[str, ...]]:
        found = {name: [arg.name for arg in self.op.tensors] for name in self.wrt}
        for program in programs:
            for name, gradient in zip(self.wrt, program.outputs.values(), strict=True):
                read = set(reachable([gradient]))
                found[name] = [each for each in found[name] if program.inputs[each] not in read]
        return {name: tuple(names) for name, names in found.items() if names}

    def tangent(self) -> tuple[DerivedOp | None, tuple[str, ...]]:
        """The op for forward mode, and the arguments in `wrt` that it leaves out."""
        linear = [linear_gradients(p.forward.graph, p.gradients, p.cotangents) for p in self.passes]
        bent = {
            name
            for found, fitting in zip(self.passes, linear, strict=True)
            for name, node in found.forward.inputs.items()
            if node.type_kind == "f" and name not in fitting
        }
        names = {name: tangent_name(self.op, name) for name in self.wrt if name not in bent}
        programs = [
            transpose(found.forward, fitting, [*found.cotangents.values()], names)
            for found, fitting in zip(self.passes, linear, strict=True)
            if names
        ]
        spec = tangent_spec(self.op, names, self.formats)
        nonlinear = tuple(name for name in self.wrt if name in bent)
        return self.compiled(spec, programs) if names else None, nonlinear
