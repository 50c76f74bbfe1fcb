"""The families of gradient rules. They see prepared arguments, and None stands for zero."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._call import Call
from .._dims import TraceError
from .._info import is_tensor
from .._native_kernels import Formula
from .._op import Op
from .._operands import cast
from .._trace import each_tensor, tensors_in
from .bodies import cannot, is_untraceable, tracing_body
from .differentiation import fitted, has_derivative, zeros_like
from .reverse import linearized

_ACTION = "be differentiated"


def _regrouped(models: Sequence[Any], flat: Sequence[Any]) -> list[Any]:
    """Undoes `tensors_in`."""
    items = iter(flat)
    return [
        tuple(next(items) for _ in m) if isinstance(m, tuple | list) else next(items)
        for m in models
    ]


class GradRule:
    is_constant = False
    traces_body = False

    def trace(self, call: Call, traced: Sequence[Any], values: Sequence[Any]) -> Sequence[Any]:
        raise NotImplementedError

    def pull_back(
        self,
        call: Call,
        args: Sequence[Any],
        results: Sequence[Any],
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]:
        """The gradient of each wanted argument, which may still be broadcast."""
        raise NotImplementedError

    def gradients(
        self,
        call: Call,
        args: Sequence[Any],
        results: Sequence[Any],
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]:
        """With the shapes and dtypes of the arguments."""
        found = self.pull_back(call, args, results, cotangents, wanted)
        for index in wanted:
            name = call.info.args[index].name
            if found.get(index) is None:
                raise cannot(
                    call,
                    f"{_ACTION} in '{name}'",
                    f"`{name}.grad = ...` under `grad`",
                    "no rule gives that gradient",
                )
            try:
                found[index] = each_tensor(
                    lambda arg, part: fitted(part, arg), args[index], found[index]
                )
            except ValueError as error:
                raise call.error(
                    f"'{name}.grad' does not fit '{name}', {call.operands[index]}: {error}"
                ) from None
        return found

    def push_forward(
        self, call: Call, args: Sequence[Any], results: Sequence[Any], tangents: Mapping[int, Any]
    ) -> Sequence[Any]:
        """The pullback is linear in the cotangents, so its own pullback is forward mode."""
        tensors = [
            r if is_tensor(ret) else None for r, ret in zip(results, call.info.returns, strict=True)
        ]
        zeros = [
            zeros_like(result) if has_derivative(result) else None for result in tensors_in(tensors)
        ]

        def pull(*cotangents: Any) -> list[Any]:
            found = self.gradients(
                call, args, results, _regrouped(tensors, cotangents), [*tangents]
            )
            return [*tensors_in([found[index] for index in tangents])]

        try:
            _, transposed = linearized(pull, zeros)
        except Exception as error:
            if not is_untraceable(error) or "no rule gives" in str(error):
                raise
            why = f"its `grad` cannot be traced in the cotangent ({error})"
            raise cannot(
                call, "run in forward mode", "a `grad` made of traceable functions", why
            ) from error
        return _regrouped(tensors, transposed([*tensors_in([*tangents.values()])]))


class NoGrad(GradRule):
    is_constant = True


class TracedGrad(GradRule):
    """Differentiates what the body does."""

    traces_body = True

    def trace(self, call: Call, traced: Sequence[Any], values: Sequence[Any]) -> Sequence[Any]:
        try:
            with tracing_body(call, _ACTION, "`grad`"):
                return call.op.kernel.evaluate(call, traced)
        except TraceError:
            if not call.op.kernel.can_run:
                raise
            results = call.op.bind(*values)
            if any(
                has_derivative(r)
                or isinstance(r, float | complex)
                or getattr(r, "dtype", None) in ("complex64", "complex128")
                for r in tensors_in(results)
            ):
                raise
            return results  # integers count as constants

    def pull_back(
        self,
        call: Call,
        args: Sequence[Any],
        results: Sequence[Any],
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]:
        chosen = [args[index] for index in wanted]

        def body(*flat: Any) -> list[Any]:
            given = dict(enumerate(args)) | dict(zip(wanted, _regrouped(chosen, flat), strict=True))
            return [*tensors_in(call.op.bind(*given.values()))]

        primals = [*tensors_in(chosen)]
        found = linearized(body, primals)[1]([*tensors_in(cotangents)])
        flat = [zeros_like(p) if g is None else g for g, p in zip(found, primals, strict=True)]
        return dict(zip(wanted, _regrouped(chosen, flat), strict=True))


class WrittenGrad(GradRule):
    def __init__(self, function: Callable[..., Mapping[str, Any]]) -> None:
        self.function = function

    def pull_back(
        self,
        call: Call,
        args: Sequence[Any],
        results: Sequence[Any],
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]:
        def given(result: Any, cotangent: Any) -> Any:
            return zeros_like(result) if cotangent is None else cotangent

        seeds = [
            each_tensor(given, result, cotangent) if is_tensor(ret) else None
            for ret, result, cotangent in zip(call.info.returns, results, cotangents, strict=True)
        ]
        names = {call.info.args[index].name: index for index in wanted}
        with call.naming_errors():
            try:
                found = self.function(names, *args, *call.dims, *results, *seeds)
            except TraceError as error:
                raise TraceError(f"{call.info.name}: in its `grad`, {error}") from error
        return {index: found.get(name) for name, index in names.items()}


class FormulaGrad(GradRule):
    """One fused backward op, and for forward mode a NumPy function for each argument."""

    def __init__(
        self, backward: Callable[[], Op], wrt: Sequence[str], tangents: Mapping[str, Formula]
    ) -> None:
        self.backward, self.wrt, self.tangents = backward, wrt, tangents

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
        found = backward.bind(*args, *seeds)
        return {info._positions[name]: part for name, part in zip(self.wrt, found, strict=True)}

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
