"""Kernels that run in Python."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._calls.arguments import shown
from .._calls.call import Call
from .._calls.operands import cast_results, prepare, restore
from .._core.dims import Shape
from .._core.dtypes import DType, casts_within_kind, is_numeric
from .._core.info import is_several, is_tensor
from .._core.op_parts import Plan
from .._core.trace import each_tensor, tensors_in
from .._engine import check_targets, may_overlap, packed


class Kernel:
    is_native = False  # made from a formula or a cython body
    is_traceable = True
    can_run = True

    def evaluate(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        """The results for prepared arguments, which may be traced."""
        raise NotImplementedError

    def plan(self, call: Call, out: Any) -> Plan:
        outs = out_arrays(call, out)
        for index, target in enumerate(outs):
            if target is not None:  # check first, since a body may write to its arguments
                check_out(
                    call, index, target, _declared_shape(call, index), call.result_dtypes[index]
                )
        if call.info._written or any(target is not None for target in outs):
            return lambda args: self._run_writing(call, args)
        return lambda args: packed(restore(call, args, self.evaluate(call, prepare(call, args))))

    def replanner(self, earlier: Call, plan: Plan) -> Callable[[Call, Any], Plan]:
        """A function like `self.plan`, for calls that differ from `earlier` in free numbers."""
        return self.plan

    def _run_writing(self, call: Call, args: Sequence[Any]) -> Any:
        info, outs = call.info, _as_items(call, args[-1])
        named = [(info.args[i].name, a) for i in info._written for a in tensors_in([args[i]])]
        named = [pair for pair in named + [("out", out) for out in outs] if pair[1] is not None]
        targets = [array for _, array in named]
        check_targets(info.name, tuple(name for name, _ in named), targets)

        def apart(value: Any) -> Any:
            shared = isinstance(value, np.ndarray) and any(may_overlap(value, t) for t in targets)
            return value.copy() if shared else value

        prepared = prepare(call, args)
        for index in info._tensors:
            # A body must not meet a subclass's own arithmetic, such as np.matrix's `*=`.
            adapt = np.asarray if index in info._written else apart
            prepared[index] = each_tensor(adapt, prepared[index])
        results = self.evaluate(call, prepared)
        final = restore(call, args, results)
        copies: list[tuple[Any, Any]] = []
        for index, ret in enumerate(info.returns):
            if ret.inplace:
                updated = prepared[info._positions[ret.inplace]]
                copies += zip(tensors_in([updated]), tensors_in([results[index]]), strict=True)
            elif outs[index] is not None:
                if final[index] is None:
                    raise call.error(
                        f"'out' must be None for '{ret.name}', which the body left None"
                    )
                check_out(call, index, outs[index], final[index].shape, final[index].dtype)
                copies.append((outs[index], final[index]))
                final[index] = outs[index]
        copies = [(target, apart(value)) for target, value in copies if target is not value]
        for index in info._tensor_returns if copies else ():
            if not info.returns[index].inplace and outs[index] is None:
                # Copy a result that overlaps a target, as after `old = a; a = a + 1`.
                final[index] = each_tensor(apart, final[index])
        with call.naming_errors():
            copies = [(target, np.broadcast_to(value, target.shape)) for target, value in copies]
        with np.errstate(all="ignore"):
            for target, value in copies:
                np.copyto(target, value, casting="unsafe")
        return packed(final)


def placed_shape(call: Call, index: int) -> Shape:
    """The shape that the caller sees, for a return whose type has dimensions."""
    shape = call.result_shape(index)
    assert shape is not None
    return call.placed(shape) if call.is_placed(index) else shape


def _declared_shape(call: Call, index: int) -> Shape | None:
    if call.info.returns[index].dims is not None:
        return placed_shape(call, index)
    rule = call.inferred.results[index].shape
    try:
        return None if rule is None else tuple(map(operator.index, rule()))
    except (TypeError, ValueError):  # the rule leaves a size open, so only the body can tell
        return None


def _as_items(call: Call, out: Any) -> Sequence[Any]:
    if out is None:
        return [None] * len(call.info.returns)
    return out if isinstance(out, tuple | list) else [out]


def out_arrays(call: Call, out: Any) -> Sequence[Any]:
    """Checks `out`, and gives an array or None for each return."""
    items, returns = _as_items(call, out), call.info.returns
    if len(items) != len(returns):
        wanted = f"a tuple with an array or None for each of {len(returns)} returns"
        wanted = "an array" if len(returns) == 1 else wanted
        raise call.error(f"'out' must be {wanted}, not {shown(out)}", TypeError)
    for ret, item in zip(returns, items, strict=True):
        if item is not None and not (isinstance(item, np.ndarray) and is_numeric(item.dtype)):
            raise call.error(f"'out' must be a numeric array, not {shown(item)}", TypeError)
        if item is not None and (ret.inplace or is_several(ret) or not is_tensor(ret)):
            what = "in place" if ret.inplace else f"of type {ret.type}"
            raise call.error(f"'out' must be None for '{ret.name}', which is {what}", TypeError)
    return items


def check_out(call: Call, index: int, out: Any, shape: Shape | None, dtype: DType | None) -> None:
    """Checks an `out` array against the result's shape and dtype, where those are known."""
    name = call.info.returns[index].name
    if shape is not None and out.shape != shape:
        raise call.error(f"'out' must have the shape of '{name}', {shape}, not {out.shape}")
    if dtype is not None and not casts_within_kind(dtype, out.dtype):
        raise call.error(f"'out' must be able to hold {dtype}, but is {out.dtype}", TypeError)


class NumpyBody(Kernel):
    def __init__(self, body: Callable[..., Sequence[Any]]) -> None:
        self.body = body

    def evaluate(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        try:
            return cast_results(call, self.body(*args, *call.dims))
        except Exception as error:
            call.named(error)
            raise

    def plan(self, call: Call, out: Any) -> Plan:
        general, info = super().plan(call, out), call.info
        call.result_cores  # noqa: B018  (raises for sizes that cannot be)
        plain = not any(is_several(entry) for entry in info._tensors_and_returns)
        if out is not None or info._written or call.moved or not plain or len(info.returns) != 1:
            return general
        tensors = [
            (i, call.operands[i].dtype) for i in info._tensors if call.operands[i] is not None
        ]
        body, planned, wanted = self.body, [*call.operands, *call.dims], call.result_dtypes[0]

        def direct(args: tuple[Any, ...]) -> Any:
            """The common case, where nothing needs converting."""
            values = planned.copy()
            for index, dtype in tensors:
                values[index] = value = args[index]
                if type(value) is not np.ndarray or value.dtype is not dtype:
                    return general(args)
            try:
                results = body(*values)
            except Exception as error:
                call.named(error)
                raise
            result = results[0]
            is_plain = type(result) is np.ndarray or isinstance(result, np.generic)
            if is_plain and (wanted is None or result.dtype is wanted):
                return result
            return cast_results(call, results)[0]

        return direct


class Declaration(Kernel):
    is_traceable = can_run = False

    def __init__(self, needs_compiler: bool = False) -> None:
        self.is_native = needs_compiler

    def plan(self, call: Call, out: Any) -> Plan:
        out_arrays(call, out)
        message = "it is only declared. Give it a kernel: add formula, cython or numpy to its spec"
        if self.is_native:
            message = "its cython body needs a build without --no-native, or a numpy body beside it"
        raise call.error(message, NotImplementedError)
