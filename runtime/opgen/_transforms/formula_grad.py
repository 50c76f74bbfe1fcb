"""The gradient rule of a formula."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .._call import Call
from .._engine import KernelStep
from .._info import OpInfo
from .._launch import DROP, KEEP, Fit
from .._native_kernels import Formula
from .._op import Op
from .._operands import cast
from .._trace import innermost
from .bodies import cannot
from .grad_rules import GradRule, fitted_to_arguments


class _Kernels(NamedTuple):
    """For plain arrays only, since their results are not the ones that they declare."""

    backward: Op  # sums each wanted gradient to its argument's shape, and drops the others
    with_slopes: Op | None  # drops the slopes that are not needed
    step: Callable[..., dict[int, Any]]


def _fitting(op: Op, fits: Sequence[Fit]) -> Op:
    assert isinstance(op.kernel, Formula)
    return Op(op.info, op.infer, Formula(*op.kernel.variants, fits=fits), op.vmap, op.grad)


class FormulaGrad(GradRule):
    """One fused backward op, and for forward mode a NumPy function for each argument."""

    def __init__(
        self,
        backward: Callable[[], Op],
        wrt: Sequence[str],
        tangents: Mapping[str, Formula],
        saved: Sequence[str] = (),
        with_slopes: Callable[[], Op] | None = None,
        slopes: Sequence[Sequence[str]] = (),
    ) -> None:
        """The backward op gives the gradients in `wrt`. It may read the `saved` returns.

        Or it reads only slopes, which `with_slopes` gives after the returns. `slopes` names the
        arguments that need each.
        """
        self.backward, self.wrt, self.tangents, self.saved = backward, wrt, tangents, saved
        self.with_slopes, self.slopes = with_slopes, slopes
        self.kernels: dict[tuple[int, ...], _Kernels] = {}  # by the wanted arguments
        self.positions: list[int] = []  # of the arguments in `wrt`
        self.typed: list[int] = []  # the returns whose dtype an attribute may name

    def kernels_for(self, call: Call, wanted: Sequence[int]) -> _Kernels:
        return self.kernels.get(key := tuple(wanted)) or self.new_kernels(call.info, key)

    def new_kernels(self, info: OpInfo, wanted: tuple[int, ...]) -> _Kernels:
        self.positions = [info._positions[name] for name in self.wrt]
        columns = zip(*(row[len(info.args) :] for row in info.dtype_formats), strict=True)
        self.typed = [i for i, dtypes in enumerate(columns) if info._positions.keys() & dtypes]
        backward = _fitting(self.backward(), [p if p in wanted else DROP for p in self.positions])
        names = {info.args[position].name for position in wanted}
        fits = [KEEP] * len(info.returns) + [KEEP if names & {*s} else DROP for s in self.slopes]
        saved = [index for index, ret in enumerate(info.returns) if ret.name in self.saved]
        saved += range(len(info.returns), len(fits))
        step: Callable[..., dict[int, Any]] = self.gradients
        if not self.typed and names.issubset(self.wrt):  # Python would outlast a small kernel
            places = {index: self.positions.index(index) for index in wanted}
            step = KernelStep(backward, saved, places, self.gradients, fitted_to_arguments)
        kernels = _Kernels(backward, self.with_slopes and _fitting(self.with_slopes(), fits), step)
        return self.kernels.setdefault(wanted, kernels)

    def step(self, call: Call, wanted: Sequence[int]) -> Callable[..., dict[int, Any]]:
        return self.kernels_for(call, wanted).step

    def linearized(
        self, call: Call, args: Sequence[Any], wanted: Sequence[int]
    ) -> Sequence[Any] | None:
        if not self.slopes or innermost(args) is not None:
            return None
        kernels = self.kernels_for(call, wanted)
        assert kernels.with_slopes is not None
        return kernels.with_slopes.bind(*args)

    def pull_back(
        self,
        call: Call,
        args: Sequence[Any],
        results: Sequence[Any],
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]:
        info = call.info
        kernels = self.kernels_for(call, wanted)
        saved = results[len(cotangents) :]
        if self.saved:
            pairs = zip(results, info.returns, strict=True)
            saved = [result for result, ret in pairs if ret.name in self.saved]
        elif self.with_slopes and not saved:
            saved = self.with_slopes().bind(*args)[len(cotangents) :]
        if self.typed:
            cotangents = self.in_real_type(call, cotangents)
        operands = (*args, *saved, *cotangents)
        trace = innermost(operands)
        backward = kernels.backward if trace is None or trace.runs_kernels else self.backward()
        return dict(zip(self.positions, backward.bind(*operands)))  # noqa: B905  (strict is slow)

    def in_real_type(self, call: Call, cotangents: Sequence[Any]) -> list[Any]:
        assert isinstance(call.op.kernel, Formula)
        info, seeds = call.info, list(cotangents)
        for index in self.typed:
            named = info.dtype_formats[call.row or 0][len(info.args) + index] in info._positions
            if named and seeds[index] is not None:
                seeds[index] = cast(seeds[index], call.op.kernel.real_type(call))
        return seeds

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
