"""Works out once what reverse mode does with the calls of one plan (see engine/recording.pxi)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._calls.call import Call
from ..._core.dtypes import is_float
from ..._core.info import is_several, is_tensor
from ..._core.labels import sparse_argument
from ..._core.numpy_ops import is_full_like
from ..._core.trace import Traced, with_tensors
from ..._engine import Recorder, broadcast_view
from ..differentiation import Differentiated
from .pieces import is_indexing, piece

_Step = Callable[..., dict[int, Any]]


def hollow(value: Any) -> Any:
    """A stand-in with the shape and dtype of `value`, so that the tape keeps no memory alive."""
    return broadcast_view(np.zeros((), value.dtype), value.shape)


def _is_plain(call: Call) -> bool:
    """Whether the op makes new tensors from single ones, and has a rule for their gradients."""
    info, rule = call.info, call.op.grad
    if info._written or call.op.may_give_views or is_full_like(call):
        return False
    if sparse_argument(info) is not None:
        return False
    if rule.is_constant or rule.traces_body or not call.may_give_floats:
        return False
    return all(map(is_tensor, info.returns)) and not any(map(is_several, info._tensors_and_returns))


def recorder_for(call: Call, args: Sequence[Any]) -> Recorder | None:
    """None if such calls need all of `ReverseTrace.process`."""
    if not _is_plain(call):
        return None
    info, rule = call.info, call.op.grad
    dtypes = {at: call.operands[at].dtype for at in info._tensors if args[at] is not None}
    wanted = [at for at in dtypes if isinstance(args[at], Traced)]
    if not all(is_float(dtypes[at]) and args[at].dtype is dtypes[at] for at in wanted):
        return None
    op, is_turned = rule.with_slopes_for(call, wanted), call.axis != -1
    gives_floats = all(dtype is not None and is_float(dtype) for dtype in call.result_dtypes)
    if (op or is_turned) and not (gives_floats and call.op.kernel.is_native):
        return None
    step: _Step = piece if is_indexing(call) else rule.step(call, wanted)
    turns = {at: _order(call.operands[at].ndim, call.axis, -1) for at in call.moved}
    placed = (at for at in info._tensor_returns if call.is_placed(at))
    turns_back = {at: _order(len(call.result_shape(at) or ()), -1, call.axis) for at in placed}
    return Recorder(
        call,
        op or call.op,
        _turned(step, turns, turns_back) if is_turned else step,
        Differentiated,
        wanted,
        {at: dtype for at, dtype in dtypes.items() if at not in wanted},
        rule.arguments_unread(info, wanted),
        with_tensors(info, hollow, call.operands) if op else None,
        (turns, turns_back),
    )


def _order(rank: int, source: int, target: int) -> tuple[int, ...]:
    """The transposition that `np.moveaxis` makes."""
    order = [*range(rank)]
    order.insert(target % rank, order.pop(source))
    return tuple(order)


def _turned(step: _Step, turns: dict[int, Any], turns_back: dict[int, Any]) -> _Step:
    """A step for cotangents and gradients that have the core dimension where the caller had it."""
    seeds, found = (
        {at: tuple(np.argsort(order).tolist()) for at, order in each.items()}
        for each in (turns_back, turns)
    )

    def turned(call: Call, values: Any, results: Any, cotangents: Any, wanted: Any) -> Any:
        for at, order in seeds.items():
            cotangents[at] = None if cotangents[at] is None else cotangents[at].transpose(order)
        gradients = step(call, values, results, cotangents, wanted)
        for at in found.keys() & gradients.keys():
            gradients[at] = gradients[at].transpose(found[at])
        return gradients

    return turned
