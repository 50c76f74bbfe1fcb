"""The series of the derivatives of formulas with loops.

The tangent of such a derivative takes twice as many tensors, so its rule would cost 2 ** order.
Its NumPy form runs on series instead. That needs plain arrays, so the run is an op of its own: it
takes the arguments and then their terms, order by order, and gives the terms of the results.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._calls.call import Call
from ..._calls.op import Op
from ..._core.info import Arg, OpInfo
from ..._core.numpy_ops import ops
from ..._core.op_parts import Inferred
from ..._kernels.python import Kernel
from ..differentiation import zeros_like
from ..grad_rules import GradRule
from ..loop_grad import DerivedGrad, DerivedVmap
from ..vmap_rules import Outputs
from .recurrences import Links, Recurrence
from .trace import JetTrace

_RECENT_OPS = 256


def recurrence_for(call: Call, links: Links) -> type[Recurrence] | None:
    rule = call.op.grad
    serves = isinstance(rule, DerivedGrad | _Terms) and rule.form_serves(call, [*links])
    return _Run if serves else None


class _Run(Recurrence):
    def compute(self, order: int) -> None:
        operands = [self.of_operand(index, order) for index in self.call.info._tensors]
        terms = (each[k] for k in range(1, order + 1) for each in operands)
        found, count = _terms_op(self.call.op, order).bind(*self.values, *terms), len(self.outputs)
        for k in self.missing(order):
            self.append(found[(k - 1) * count : k * count])


@functools.lru_cache(_RECENT_OPS)
def _terms_op(op: Any, order: int) -> Op:
    info, count = op.info, len(op.info.args)
    more = [
        Arg(f"{info.args[at].name}.t{k}", "tensor", info.args[at].dims, None)
        for k in range(1, order + 1)
        for at in info._tensors
    ]

    def infer(*values: Any) -> Inferred:
        return Inferred(*op.infer(*values[:count], *values[count + len(more) :]).results * order)

    declared = OpInfo(info.name, args=(*info.args, *more), returns=info.returns * order)
    terms = _Terms(op, order)
    return Op(declared, infer, terms, _TermsVmap(op.vmap.targets * order), terms)


class _TermsVmap(DerivedVmap):
    """Maps every tensor, so that a term keeps the shape of its value."""

    def apply(self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any) -> Outputs:
        spread = list(args)
        for at in call.info._tensors:
            if args[at] is not None and not mapped[at]:
                spread[at] = ops.broadcast_to(args[at], (size, *args[at].shape))
        return super().apply(call, spread, [True] * len(args), size)


class _Terms(Kernel, GradRule):
    """The kernel and the gradient rule of that op. Each runs the one of `op` on series."""

    is_traceable = False

    def __init__(self, op: Any, order: int) -> None:
        self.op, self.order, self.count = op, order, len(op.info.args)
        tensors = op.info._tensors
        # For each tensor of `op`, the positions of its value and its terms.
        self.places = {
            index: [index, *range(self.count + at, self.count + order * len(tensors), len(tensors))]
            for at, index in enumerate(tensors)
        }

    def origins(self, indices: Sequence[int]) -> list[int]:
        return [index for index, places in self.places.items() if {*places} & {*indices}]

    def form_serves(self, call: Call, wanted: Sequence[int]) -> bool:
        return bool(self.op.grad.form_serves(call, self.origins(wanted)))

    def on_series(self, args: Sequence[Any]) -> tuple[JetTrace, Call, list[Any]]:
        trace, joined = JetTrace(self.order, recurrence_for), [*args[: self.count]]
        for index, places in self.places.items():
            if any(args[at] is not None for at in places[1:]):
                joined[index] = trace.joined([args[at] for at in places])
        return trace, Call(self.op, joined), joined

    def by_order(self, trace: JetTrace, results: Sequence[Any]) -> list[Any]:
        parts = [*map(trace.parts, results)]
        return [
            np.zeros(each[0].shape, each[0].dtype) if each[k] is None else each[k]
            for k in range(1, self.order + 1)
            for each in parts
        ]

    def evaluate(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        trace, inner, joined = self.on_series(args)
        with trace:
            return self.by_order(trace, self.op.kernel.evaluate(inner, joined))

    def push_forward(
        self, call: Call, args: Sequence[Any], results: Sequence[Any], tangents: Mapping[int, Any]
    ) -> Sequence[Any]:
        trace, inner, joined = self.on_series(args)
        with trace:
            along = {
                index: _series(trace, [*map(tangents.get, self.places[index])])
                for index in self.origins([*tangents])
            }
            return self.by_order(trace, self.op.grad.push_forward(inner, joined, (), along))

    def gradients(
        self,
        call: Call,
        args: Sequence[Any],
        results: Sequence[Any],
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]:
        """Term k of a result depends on term j of an argument by term k - j of the Jacobian.

        So the pullback of the cotangents' series in reverse is the gradients' series in reverse.
        """
        trace, inner, joined = self.on_series(args)
        count = len(self.op.info.returns)
        with trace:
            seeds = [_series(trace, [*cotangents[at::count][::-1], None]) for at in range(count)]
            pulled = self.op.grad.gradients(inner, joined, (), seeds, self.origins(wanted))
        found: dict[int, Any] = {}
        for index, gradient in pulled.items():
            found |= zip(self.places[index], trace.parts(gradient)[::-1], strict=True)
        return {index: found[index] for index in wanted}


def _series(trace: JetTrace, parts: Sequence[Any]) -> Any:
    """Joins parts of which any may be None."""
    if (model := next((part for part in parts if part is not None), None)) is None:
        return None
    return trace.joined([zeros_like(model) if parts[0] is None else parts[0], *parts[1:]])
