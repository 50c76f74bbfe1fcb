"""The gradient rule of a formula."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .._calls.call import Call
from .._calls.op import Op
from .._calls.operands import cast
from .._core.dtypes import as_dtype
from .._core.info import OpInfo, core_of, is_several
from .._core.trace import Traced, innermost
from .._engine import KernelStep
from .._kernels.launch import DROP, KEEP, Fit
from .._kernels.native import Formula
from .bodies import cannot
from .differentiation import has_derivative
from .grad_rules import GradRule, fitted_to_arguments


class _Kernels(NamedTuple):
    """A formula's gradient kernels, specialised for one set of wanted arguments.

    They are for plain arrays only, since their results are not the ones that they declare.
    """

    backward: Op  # sums each wanted gradient to its argument's shape, and drops the others
    with_slopes: Op | None  # the forward op that also gives the slopes that are needed
    saved: tuple[int, ...]  # what `backward` reads, among the returns and then the slopes
    step: Callable[..., dict[int, Any]]


def _fitting(op: Op, fits: Sequence[Fit]) -> Op:
    assert isinstance(op.kernel, Formula)
    return Op(op.info, op.infer, Formula(*op.kernel.variants, fits=fits), op.vmap, op.grad)


class FormulaGrad(GradRule):
    """A formula's derivatives: one fused backward op, and one for forward mode."""

    def __init__(
        self,
        backward: Callable[[], Op],
        wrt: Sequence[str],
        tangents: Formula | None = None,
        saved: Sequence[str] = (),
        with_slopes: Callable[[], Op] | None = None,
        slopes: Sequence[Sequence[str]] = (),
        nonlinear: Sequence[str] = (),
        tangent: Callable[[], Op] | None = None,
        unread: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """The backward op gives the gradients in `wrt`. It may read the `saved` returns.

        Or it reads only slopes, which `with_slopes` gives after the returns. `slopes` names the
        arguments that need each. The `tangent` op takes a tangent or None for each of `wrt` that is
        not `nonlinear`. Packages of 0.1.0 have a NumPy form for that, `tangents`. `unread` is as in
        `GradRule`.
        """
        self.backward, self.wrt, self.tangents, self.saved = backward, wrt, tangents, saved
        self.with_slopes, self.slopes, self.nonlinear = with_slopes, slopes, nonlinear
        self.tangent, self.unread = tangent, unread or {}
        self.kernels: dict[tuple[int, ...], _Kernels] = {}  # by the wanted arguments
        self.positions: list[int] = []  # of the arguments in `wrt`
        self.typed: list[int] = []  # the returns whose dtype an attribute may name

    def kernels_for(self, call: Call, wanted: Sequence[int]) -> _Kernels:
        return self.kernels.get(key := tuple(wanted)) or self.new_kernels(call.info, key)

    def new_kernels(self, info: OpInfo, wanted: tuple[int, ...]) -> _Kernels:
        self.positions = [info._positions[name] for name in self.wrt]
        columns = zip(*(each[len(info.args) :] for each in info.dtype_formats), strict=True)
        self.typed = [i for i, dtypes in enumerate(columns) if info._positions.keys() & dtypes]
        backward = _fitting(self.backward(), [p if p in wanted else DROP for p in self.positions])
        names = {info.args[position].name for position in wanted}
        fits = [KEEP] * len(info.returns) + [KEEP if names & {*s} else DROP for s in self.slopes]
        saved = (*self.results_read(info), *range(len(info.returns), len(fits)))
        step: Callable[..., dict[int, Any]] = self.gradients
        if not self.typed and names.issubset(self.wrt):
            # Call the kernel from compiled code: on small arrays, Python takes most of the time.
            places = {index: self.positions.index(index) for index in wanted}
            step = KernelStep(backward, saved, places, self.gradients, fitted_to_arguments)
        with_slopes = self.with_slopes and _fitting(self.with_slopes(), fits)
        return self.kernels.setdefault(wanted, _Kernels(backward, with_slopes, saved, step))

    def results_read(self, info: OpInfo) -> Sequence[int]:
        return [index for index, ret in enumerate(info.returns) if ret.name in self.saved]

    def step(self, call: Call, wanted: Sequence[int]) -> Callable[..., dict[int, Any]]:
        return self.kernels_for(call, wanted).step

    def with_slopes_for(self, call: Call, wanted: Sequence[int]) -> Op | None:
        return self.kernels_for(call, wanted).with_slopes if self.slopes else None

    def pull_back(
        self,
        call: Call,
        args: Sequence[Any],
        results: Sequence[Any],
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]:
        kernels = self.kernels_for(call, wanted)
        if self.with_slopes and len(results) == len(cotangents):
            results = self.with_slopes().bind(*args)
        if self.typed:
            cotangents = self.in_real_type(call, cotangents)
        operands = (*args, *(results[index] for index in kernels.saved), *cotangents)
        trace = innermost(operands)
        backward = kernels.backward if trace is None or trace.runs_kernels else self.backward()
        return dict(zip(self.positions, backward.bind(*operands)))  # noqa: B905  (strict is slow)

    def in_real_type(self, call: Call, cotangents: Sequence[Any]) -> list[Any]:
        assert isinstance(call.op.kernel, Formula)
        info, seeds = call.info, list(cotangents)
        for index in self.typed:
            declared = info.dtype_formats[call.format_index or 0][len(info.args) + index]
            if declared in info._positions and seeds[index] is not None:
                seeds[index] = cast(seeds[index], call.op.kernel.real_type(call))
        return seeds

    def push_forward(
        self, call: Call, args: Sequence[Any], results: Sequence[Any], tangents: Mapping[int, Any]
    ) -> Sequence[Any]:
        info = call.info
        linear = [info._positions[name] for name in self.wrt if name not in self.nonlinear]
        if lacking := tangents.keys() - linear:
            action = f"run in forward mode in '{info.args[min(lacking)].name}'"
            why = "its `grad` gives no gradient there that is linear in the cotangent"
            raise cannot(call, action, "a linear `grad`", why)
        if self.tangents:
            return self.tangents.evaluate(call, args, [(i, tangents.get(i)) for i in linear])
        assert self.tangent is not None
        pushed = self.tangent().bind(*args, *map(tangents.get, linear))
        return [
            cast(tangent, result.dtype) if has_derivative(result) else None
            for tangent, result in zip(pushed, results, strict=True)
        ]


def traced_as(value: Any, op: Op, args: Sequence[Any], *, row: int, index: int) -> Any:
    """The `value` of an inlined op's return, recomputed by calling `op` if an argument is traced.

    A trace would otherwise differentiate the inlined arithmetic, and ignore the op's `grad`. In a
    formula the core dimension is last, and values without it have an axis of 1 there.
    """
    if not any(isinstance(arg, Traced) for arg in args):
        return value
    info, args = op.info, list(args)
    has_rows = any(core_of(entry.dims) for entry in info._tensors_and_returns)
    given = [position for position in info._tensors if args[position] is not None]
    rank = max(args[position].ndim for position in given)
    for position in given:
        arg = cast(args[position], as_dtype(info.dtype_formats[row][position]))
        if has_rows and arg.ndim and not core_of(info.args[position].dims):
            arg = arg[..., 0]
        elif info.along and arg.ndim > 1:  # `along` needs equal ranks
            arg = arg[(None,) * (rank - arg.ndim)]
        args[position] = arg
    if info.along:
        axis = info._positions[info.along]
        args[axis] = (-1,) if is_several(info.args[axis]) else -1
    results: Any = op(*args, None)
    result = cast(results[index] if len(info.returns) > 1 else results, value.dtype)
    return result[..., None] if has_rows and not core_of(info.returns[index].dims) else result
