"""The gradient rule of a formula."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._call import Call
from .._info import OpInfo
from .._native_kernels import Formula
from .._op import Op
from .._operands import cast
from .._trace import innermost
from .bodies import cannot
from .grad_rules import GradRule


class FormulaGrad(GradRule):
    """One fused backward op, and for forward mode a NumPy function for each argument."""

    def __init__(
        self,
        backward: Callable[[], Op],
        wrt: Sequence[str],
        tangents: Mapping[str, Formula],
        saved: Sequence[str] = (),
    ) -> None:
        """The backward op gives the gradients in `wrt`, and reads the `saved` returns."""
        self.backward, self.wrt, self.tangents, self.saved = backward, wrt, tangents, saved
        self.fitting: dict[tuple[int, ...], Op] = {}  # by the wanted arguments

    def pull_back(
        self,
        call: Call,
        args: Sequence[Any],
        results: Sequence[Any],
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]:
        info, backward = call.info, self.backward()
        seeds = list(cotangents)
        for index, dtype in enumerate(info.dtype_formats[call.row or 0][len(args) :]):
            if dtype in info._positions and seeds[index] is not None:  # named by an attribute
                assert isinstance(call.op.kernel, Formula)
                seeds[index] = cast(seeds[index], call.op.kernel.real_type(call))
        saved = [r for r, ret in zip(results, info.returns, strict=True) if ret.name in self.saved]
        operands = (*args, *saved, *seeds)
        if innermost(operands) is None:
            backward = self.fitting.get(tuple(wanted)) or self.fitting_op(info, tuple(wanted))
        found = backward.bind(*operands)
        return {info._positions[name]: part for name, part in zip(self.wrt, found, strict=True)}

    def fitting_op(self, info: OpInfo, wanted: tuple[int, ...]) -> Op:
        """Its results do not have the shapes that it declares, so it must never be traced."""
        op, positions = self.backward(), (info._positions[name] for name in self.wrt)
        assert isinstance(op.kernel, Formula)
        kernel = Formula(*op.kernel.variants, fits=[p if p in wanted else None for p in positions])
        self.fitting[wanted] = Op(op.info, op.infer, kernel, op.vmap, op.grad)
        return self.fitting[wanted]

    def push_forward(
        self, call: Call, args: Sequence[Any], results: Sequence[Any], tangents: Mapping[int, Any]
    ) -> Sequence[Any]:
        parts = []
        for index, tangent in tangents.items():
            name = call.info.args[index].name
            if name not in self.tangents:
                why = "its `grad` gives no gradient there that is linear in the cotangent"
                raise cannot(call, f"run in forward mode in '{name}'", "a linear `grad`", why)
            parts.append(self.tangents[name].evaluate(call, args, (index, tangent)))
        return [functools.reduce(operator.add, column) for column in zip(*parts, strict=True)]
