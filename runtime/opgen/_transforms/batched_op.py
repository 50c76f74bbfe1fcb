"""A vmapped call as one op, so that outer transforms use the rules of the op inside it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .._calls.call import Call
from .._calls.op import Op
from .._core.info import OpInfo
from .._core.numpy_ops import ops
from .._core.op_parts import Batches, Inferred, Result
from .._core.tensor_spec import Shaped
from .._core.trace import each_tensor
from .._kernels.python import NumpyBody
from .batching import BatchTrace
from .grad_rules import GradRule, NoGrad
from .inference import abstractly


def item_shapes(call: Call) -> Sequence[Any]:
    """The shapes and dtypes of the call's results, for one item of the batch."""
    results: Sequence[Any] = abstractly(call.op.bind, *call.operands)[1]
    return results


def batched_op(
    item: Call, mapped: Sequence[bool], size: Any, run: Callable[..., Any], nested: Batches[Call]
) -> Op:
    """An op that runs the call `item` over a batch.

    `run` maps the item's op as a vmap rule would. `nested` is the new op's own vmap rule.
    """

    def body(*args: Any) -> list[Any]:
        def stacked(value: Any) -> Any:
            return ops.copy(ops.broadcast_to(value, (size, *value.shape)))

        outputs = run(item, args, mapped, size)
        return [value if is_mapped else each_tensor(stacked, value) for value, is_mapped in outputs]

    item_results = functools.cache(lambda: item_shapes(item))

    def batched_shape(result: Shaped) -> Any:
        return None if result.sizes is None else (size, *result.sizes)

    def result(index: int) -> Result:
        return Result(
            shape=lambda: each_tensor(batched_shape, item_results()[index]),
            dtype=lambda: each_tensor(lambda r: r.dtype, item_results()[index]),
        )

    args = tuple(arg._replace(dims=None) for arg in item.info.args)
    returns = tuple(ret._replace(dims=None) for ret in item.info.returns)
    inferred = Inferred(*map(result, range(len(returns))))
    info = OpInfo(item.info.name, args=args, returns=returns, labels=item.info.labels)
    grad = item.op.grad if isinstance(item.op.grad, NoGrad) else _BatchedGrad(item, mapped, size)
    return Op(info, lambda *_: inferred, NumpyBody(body), nested, grad)


class _BatchedGrad(GradRule):
    def __init__(self, item: Call, mapped: Sequence[bool], size: Any) -> None:
        self.item, self.mapped, self.size = item, mapped, size

    def pull_back(
        self,
        call: Call,
        args: Sequence[Any],
        results: Sequence[Any],
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]:
        with BatchTrace(self.size) as trace:

            def items(values: Sequence[Any]) -> list[Any]:
                return [each_tensor(trace.item, each) for each in values]

            item_args = [items([a])[0] if m else a for a, m in zip(args, self.mapped, strict=True)]
            rule = self.item.op.grad
            found = rule.gradients(self.item, item_args, items(results), items(cotangents), wanted)
        return {index: each_tensor(trace.stacked, value) for index, value in found.items()}
