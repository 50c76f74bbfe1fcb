"""The families of gradient rules. They see prepared arguments, and None stands for zero."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from .._calls.call import Call
from .._calls.op import Op
from .._core.dims import TraceError
from .._core.info import Arg, OpInfo, Return, is_tensor
from .._core.labels import has_effects, has_no_gradient, sparse_argument
from .._core.op_parts import Inferred, Result
from .._core.tensor_spec import Shaped, sizes_of
from .._core.trace import Traced, ambient, each_tensor, innermost, is_mapped, tensors_in
from .._core.trees import replaced
from .._engine import RowsBase, are_alike
from .._kernels.python import NumpyBody
from .bodies import cannot, is_untraceable, traced_results, tracing_body
from .differentiation import fitted, has_derivative, zeros_like
from .inference import any_unknown, placeholder
from .tape.trace import linearized

_ACTION = "be differentiated"


def _regrouped(models: Sequence[Any], flat: Sequence[Any]) -> list[Any]:
    """Undoes `tensors_in`."""
    items = iter(flat)
    return [
        tuple(next(items) for _ in m) if isinstance(m, tuple | list) else next(items)
        for m in models
    ]


class _NoDerivativeError(TraceError):
    """Something has no derivative.

    `reason` names only the innermost such function, so that a nested message stays one sentence.
    """

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason or message


class _NoRuleError(_NoDerivativeError):
    """A missing gradient rule: an error that holds for all sizes, however the call is traced."""


def _reason(error: BaseException) -> str:
    return error.reason if isinstance(error, _NoDerivativeError) else str(error)


def _first(error: BaseException | None) -> BaseException | None:
    """The original error, whose traceback has the author's line."""
    return error.__cause__ if isinstance(error, _NoDerivativeError) else error


def _is_part_of_a_gradient(call: Call) -> bool:
    """Whether the op is one made for another's gradient, like `gelu.grad` or `gelu.slopes`."""
    return "." in call.info.name


def _without_derivative(call: Call, error: TraceError) -> TraceError:
    """The error for differentiating an op whose body cannot be traced."""
    cause, name = error.__cause__ or error, call.info.name.partition(".")[0]
    if _is_part_of_a_gradient(call):
        reason = _reason(cause)
        return _NoDerivativeError(f"{name}: its gradient has no derivative: {reason}", reason)
    if isinstance(cause, _NoDerivativeError):
        return _NoDerivativeError(f"{name}: cannot {_ACTION}: {cause.reason}", cause.reason)
    return _NoDerivativeError(str(error))


def no_rule(call: Call, index: int) -> _NoRuleError:
    name = call.info.args[index].name
    key, why = f"`{name}.grad = ...` under `grad`", "no rule gives that gradient"
    return _NoRuleError(*cannot(call, f"{_ACTION} in '{name}'", key, why).args)


def fitted_to_arguments(
    call: Call, args: Sequence[Any], found: Mapping[int, Any], wanted: Sequence[int]
) -> dict[int, Any]:
    gradients = {}
    for index in wanted:
        gradient, arg = found.get(index), args[index]
        gradients[index] = (
            gradient if are_alike(gradient, arg) else _fit(call, index, gradient, arg)
        )
    return gradients


def _fit(call: Call, index: int, gradient: Any, arg: Any) -> Any:
    name = call.info.args[index].name
    if gradient is None:
        raise no_rule(call, index)
    try:
        return each_tensor(_fitted, arg, gradient)
    except ValueError as error:
        message = f"'{name}.grad' does not fit '{name}', {call.operands[index]}: {error}"
        raise call.error(message) from None


def _fitted(arg: Any, gradient: Any) -> Any:
    """A RowTensor stays one, unless an outer transform traces its argument."""
    if not isinstance(gradient, RowsBase) or isinstance(arg, Traced) or ambient.get():
        return fitted(arg, gradient)
    rows: Any = gradient
    if rows.shape != arg.shape:  # the argument may have been broadcast
        return fitted(arg, rows)
    if rows.dtype == arg.dtype:
        return rows
    if rows.dtype.kind == "c" != arg.dtype.kind:
        rows = rows._with(rows.values.real)
    return rows.astype(arg.dtype)


def _any_seed(result: Any) -> Any:
    return placeholder(result) if has_derivative(result) else None


class GradRule:
    is_constant = False
    traces_body = False
    # By the name of an argument: the arguments whose values its gradient does not need.
    unread: Mapping[str, Sequence[str]] = {}

    def with_slopes_for(self, call: Call, wanted: Sequence[int]) -> Op | None:
        """The op for plain arrays that gives the results followed by all that `pull_back` needs.

        `pull_back` then gets those as its results, with no data in the returns or the arguments.
        """
        return None

    def linearized(
        self, call: Call, args: Sequence[Any], wanted: Sequence[int]
    ) -> Sequence[Any] | None:
        """What that op gives, if there is one and it can take these arguments."""
        op = None if innermost(args) else self.with_slopes_for(call, wanted)
        return None if op is None else op.bind(*args)

    def step(self, call: Call, wanted: Sequence[int]) -> Callable[..., dict[int, Any]]:
        """`gradients`, or something quicker that does the same for these wanted arguments."""
        return self.gradients

    def results_read(self, info: OpInfo) -> Sequence[int]:
        """The returns that `pull_back` needs."""
        return range(len(info.returns))

    def results_read_in(self, call: Call) -> Sequence[int]:
        """The same for one call, whose dtypes or attributes may need fewer."""
        return self.results_read(call.info)

    def arguments_unread(self, info: OpInfo, wanted: Iterable[int]) -> Collection[int]:
        """The arguments of which `pull_back` needs only the shapes and dtypes."""
        if not self.unread:
            return ()
        each = ({*self.unread.get(info.args[index].name, ())} for index in wanted)
        return [info._positions[name] for name in set.intersection(*each)]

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
        """The gradients in the order of `wanted`, with their arguments' shapes and dtypes."""
        if any_unknown(args, results, cotangents):
            self.check_has_rules(call, args, results, wanted)
            return {index: each_tensor(placeholder, args[index]) for index in wanted}
        found = self.pull_back(call, args, results, cotangents, wanted)
        return fitted_to_arguments(call, args, found, wanted)

    def check_has_rules(
        self, call: Call, args: Sequence[Any], results: Sequence[Any], wanted: Sequence[int]
    ) -> None:
        """Raises if a wanted argument has no gradient rule.

        It serves infer with unknown sizes, where the rule is run only for this check.
        """
        seeds = [None] * len(results)
        for index in call.info._tensor_returns:
            seeds[index] = each_tensor(_any_seed, results[index])
        try:
            found = self.pull_back(call, args, results, seeds, wanted)
        except _NoRuleError:
            raise
        except Exception:  # noqa: BLE001  (it may need sizes, and then nothing can be told)
            return
        for index in wanted:
            if found.get(index) is None:
                raise no_rule(call, index)

    def push_forward(
        self, call: Call, args: Sequence[Any], results: Sequence[Any], tangents: Mapping[int, Any]
    ) -> Sequence[Any]:
        """The results' tangents: the pullback of the pullback, which is linear in cotangents."""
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
            if not is_untraceable(error) or isinstance(error, _NoRuleError):
                raise
            reason = _reason(error)
            message = f"cannot run in forward mode, which differentiates its `grad`: {reason}"
            raise _NoDerivativeError(f"{call.info.name}: {message}", reason) from _first(error)
        return _regrouped(tensors, transposed([*tensors_in([*tangents.values()])]))


class NoGrad(GradRule):
    is_constant = True


def _is_inexact(value: Any) -> bool:
    return has_derivative(value) or isinstance(value, float | complex)


class TracedGrad(GradRule):
    """Differentiates what the body does."""

    traces_body = True

    def trace(self, call: Call, traced: Sequence[Any], values: Sequence[Any]) -> Sequence[Any]:
        try:
            with tracing_body(call, _ACTION, "`grad`"):
                if has_effects(call.info) and any(map(is_mapped, tensors_in(traced))):
                    raise TraceError("under vmap, all items would share its side effects and draws")
                return traced_results(call, traced)
        except TraceError as error:
            if call.op.kernel.can_run and not _is_part_of_a_gradient(call):
                results = call.op.bind(*values)
                if not any(map(_is_inexact, tensors_in(results))):
                    return results  # integers count as constants
            raise _without_derivative(call, error) from _first(error.__cause__)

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
            return [*tensors_in(call.op.bind(*replaced(args, wanted, _regrouped(chosen, flat))))]

        primals = [*tensors_in(chosen)]
        found = linearized(body, primals)[1]([*tensors_in(cotangents)])
        flat = [zeros_like(p) if g is None else g for g, p in zip(found, primals, strict=True)]
        return dict(zip(wanted, _regrouped(chosen, flat), strict=True))


def _seed(result: Any, cotangent: Any) -> Any:
    if isinstance(cotangent, np.ndarray):  # other ops may share it, so it is read-only
        cotangent = cotangent.view()
        cotangent.setflags(write=False)
    return zeros_like(result) if cotangent is None else cotangent


class _Table(Shaped):
    """What a `grad` sees of the argument that `sparse_grad` names. No copy of it was kept."""

    def _no_data(self, *_: object, **__: object) -> NoReturn:
        raise ValueError(
            "its `grad` may read only the shape and dtype of the argument that the label "
            "sparse_grad names; remove the label, and that argument is copied for it"
        )

    __array__ = __getitem__ = __index__ = __bool__ = _no_data


class WrittenGrad(GradRule):
    def __init__(self, function: Callable[..., Mapping[str, Any]]) -> None:
        self.function = function

    def arguments_unread(self, info: OpInfo, wanted: Iterable[int]) -> Collection[int]:
        place = sparse_argument(info)
        return [place] if place is not None and [*wanted] == [place] else ()

    def pull_back(
        self,
        call: Call,
        args: Sequence[Any],
        results: Sequence[Any],
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]:
        seeds = [None] * len(results)
        for index in call.info._tensor_returns:
            seeds[index] = each_tensor(_seed, results[index], cotangents[index])
        try:
            return self.evaluate(call, [*args, *call.dims, *results, *seeds], wanted)
        except Exception as error:
            values = [*args, *results, *seeds]
            is_final = isinstance(error, _NoRuleError) or not is_untraceable(error)
            if is_final or innermost(values) is None:
                raise
        return self.as_an_op(call, values, wanted)

    def evaluate(self, call: Call, values: Sequence[Any], wanted: Sequence[int]) -> dict[int, Any]:
        names = {call.info.args[index].name: index for index in wanted}
        for place in self.arguments_unread(call.info, wanted):
            table = each_tensor(lambda each: _Table(sizes_of(each), each.dtype), values[place])
            values = [*values[:place], table, *values[place + 1 :]]
        try:
            found = self.function(names, *values)
        except Exception as error:
            if has_no_gradient(call.info):
                raise _NoRuleError(str(error)) from None
            call.named(error)
            raise
        return {index: found.get(name) for name, index in names.items()}

    def as_an_op(self, call: Call, values: list[Any], wanted: Sequence[int]) -> dict[int, Any]:
        """Runs the written `grad` as an op of its own.

        An outer transform that cannot trace the code can then still infer it, or map it by a loop.
        """
        info, count = call.info, len(call.info.args)
        entries: list[Arg | Return] = [*info.args, *info.returns, *info.returns]
        places = [i for i, e in enumerate(entries) if is_tensor(e) and values[i] is not None]
        args = tuple(Arg(f"operand{place}", entries[place].type) for place in places)
        returns = tuple(Return(f"{info.args[i].name}.grad", info.args[i].type) for i in wanted)

        def body(*tensors: Any) -> list[Any]:
            given = replaced(values, places, tensors)
            found = self.evaluate(call, [*given[:count], *call.dims, *given[count:]], wanted)
            return [*fitted_to_arguments(call, given, found, wanted).values()]

        def result(operand: Any) -> Result:
            return Result(
                shape=lambda: each_tensor(lambda t: t.sizes, operand),
                dtype=lambda: each_tensor(lambda t: t.dtype, operand),
            )

        inferred = Inferred(*(result(call.operands[index]) for index in wanted))
        declared = OpInfo(f"{info.name}.grad", args=args, returns=returns)
        op = Op(declared, lambda *_: inferred, NumpyBody(body), call.op.vmap.for_grad, TracedGrad())
        return dict(zip(wanted, op.bind(*(values[place] for place in places)), strict=True))
