"""The families of vmap rules.

A rule gets prepared arguments, of which the `mapped` ones have the batch first. For each return
it gives a value, and whether that has the batch first.

Every package makes its rules when it is imported, so they import the traces only when they run.
"""

from __future__ import annotations

import functools
import operator
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._calls.call import Call
from .._calls.op import Op
from .._core.dims import Dim, TraceError
from .._core.dtypes import is_inexact
from .._core.info import LOOP, OpInfo, core_of, is_several, is_tensor
from .._core.labels import has_effects
from .._core.lazy import cached_property
from .._core.numpy_ops import ops
from .._core.op_parts import Inferred, OpParts
from .._core.tensor_spec import Shaped
from .._core.trace import Traced, ambient, each_tensor, innermost, tensors_in, with_tensors
from .bodies import is_untraceable, traced_results

Outputs = list[tuple[Any, bool]]


class VmapRule:
    elementwise = False
    loop: LoopVmap | None = None  # the rule that it falls back on, if any

    @cached_property
    def for_grad(self) -> VmapRule:
        """The rule for a written `grad` that cannot be traced."""
        rule = LoopVmap(stub=self.loop is None or self.loop.stub)
        rule.reason, rule.advice = "it cannot be traced", "Write it with ops and NumPy's functions"
        return rule

    def apply(self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any) -> Outputs:
        raise NotImplementedError


class NoVmap(VmapRule):
    def apply(self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any) -> Outputs:
        raise TraceError(
            f"{call.info.name}: vmap is not supported, as its spec says under `vmap`; "
            "call the op in a Python loop, or give it a rule there"
        )


class BroadcastVmap(VmapRule):
    """The rule that makes the batch the op's first loop dimension."""

    def __init__(self, elementwise: bool = False) -> None:
        self.elementwise = elementwise
        self.looping: Op | None = None

    def apply(self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any) -> Outputs:
        if call.missing_loop_ranks is None:  # only under infer, where no loop runs
            return LoopVmap().apply(call, args, mapped, size)
        aligned = list(args)
        for index, missing in call.missing_loop_ranks.items():
            if mapped[index] and missing:
                aligned[index] = each_tensor(lined_up, args[index], missing)
        self.looping = self.looping or with_loops(call.op)
        return [(result, True) for result in self.looping.bind(*aligned)]


def lined_up(batch: Any, missing: int) -> Any:
    """Inserts `missing` axes of size 1 after the batch axis, as broadcasting an item would."""
    return batch[(slice(None), *[None] * missing)] if missing else batch


def with_loops(op: OpParts[Call]) -> Op:
    """The op with loop dimensions on every tensor, for calls that were checked item by item."""

    def looping(entry: Any) -> Any:
        return entry._replace(dims=(LOOP, *core_of(entry.dims))) if is_tensor(entry) else entry

    def infer(*args: Any) -> Inferred:
        return Inferred(*op.infer(*args).results)

    args, returns = tuple(map(looping, op.info.args)), tuple(map(looping, op.info.returns))
    info = OpInfo(
        op.info.name,
        args=args,
        returns=returns,
        dtype_formats=op.info.dtype_formats,
        labels=op.info.labels,
    )
    rule = BroadcastVmap()
    rule.looping = Op(info, infer, op.kernel, rule, op.grad)
    return rule.looping


class OpaqueVmap(VmapRule):
    """A rule whose work bypasses the op, such as a loop or the author's own function.

    Outer transforms get the whole mapped call as one op, which has the original op's rules.
    """

    def run(self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any) -> Outputs:
        raise NotImplementedError

    def directly(
        self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any
    ) -> Outputs | None:
        """Runs the rule now if outer transforms may as well trace it; else gives None."""
        return self.run(call, args, mapped, size) if call.op.grad.traces_body else None

    def apply(self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any) -> Outputs:
        traced = any(isinstance(value, Traced) for value in tensors_in(args))
        if not traced or not all(map(is_tensor, call.info.returns)):
            return self.run(call, args, mapped, size)
        if (
            ambient.get() is None
            and (outputs := self.directly(call, args, mapped, size)) is not None
        ):
            return outputs
        from .batched_op import batched_op

        whole = batched_op(call, mapped, size, self.run, _NestedVmap(self, call, mapped, size))
        return [(result, True) for result in whole.bind(*args)]


class LoopVmap(OpaqueVmap):
    def __init__(self, stub: bool = False) -> None:
        self.stub = self.must_warn = stub
        self.loop, self.runs = self, 0
        self.reason = "opgen cannot derive a rule for it"
        self.advice = "Add `vmap` to its spec; `vmap: loop` keeps the loop without this warning"

    def run(self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any) -> Outputs:
        returns = call.info.returns
        self.runs += 1

        def item(index: int) -> Sequence[Any]:
            pairs = zip(args, mapped, strict=True)
            return call.op.bind(
                *(each_tensor(lambda v: v[index, ...], a) if m else a for a, m in pairs)
            )

        if size == 0:
            pairs = zip(returns, _some_item(call), strict=True)
            return [
                (each_tensor(_empty_batch, r), True) if is_tensor(ret) else (r, False)
                for ret, r in pairs
            ]
        columns = list(zip(*map(item, range(size)), strict=True))
        with call.naming_errors():
            outputs = [
                (args[call.info._positions[ret.inplace]], True)
                if ret.inplace
                else _joined(ret, column)
                for ret, column in zip(returns, columns, strict=True)
            ]
        if self.must_warn:
            self.must_warn = False
            warnings.warn(
                f"{call.info.name}: vmap loops over the batch, since {self.reason}. {self.advice}",
                stacklevel=_depth_in_opgen(),
            )
        return outputs


def _depth_in_opgen() -> int:
    """The stack level at which a warning points to the user's code."""
    frames = enumerate(frame for frame, _ in traceback.walk_stack(sys._getframe()))
    ours = [depth for depth, frame in frames if frame.f_globals.get("__package__") == __package__]
    return ours[-1] + 1


def _some_item(call: Call) -> Sequence[Any]:
    """The results of one item of an empty batch: inferred, or else computed from zeros."""
    from .batched_op import item_shapes

    try:
        return item_shapes(call)
    except TraceError:
        args = with_tensors(call.info, lambda t: np.zeros(t.shape, t.dtype), call.operands)
        with np.errstate(all="ignore"):
            return call.op.bind(*args)


def _empty_batch(item: Shaped) -> Any:
    return np.empty((0, *(0 if isinstance(size, Dim) else size for size in item.shape)), item.dtype)


def _joined(ret: Any, items: Sequence[Any]) -> tuple[Any, bool]:
    if is_tensor(ret) and is_several(ret):
        return tuple(np.stack(parts) for parts in zip(*items, strict=True)), True
    if is_tensor(ret):
        return None if items[0] is None else np.stack(items), True
    if any(item != items[0] for item in items):
        raise ValueError(f"'{ret.name}' is not a tensor, so vmap cannot hold one for each item")
    return items[0], False


class TracedVmap(OpaqueVmap):
    """Runs the numpy body on batched values, and loops if that fails."""

    loop: LoopVmap

    def __init__(self) -> None:
        self.loop = LoopVmap(stub=True)

    def run(self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any) -> Outputs:
        if has_effects(call.info):
            self.loop.reason = "it has side effects, which tracing would give only once"
            return self.untraced(call, args, mapped, size)
        try:
            return self.trace(call, args, mapped, size)
        except Exception as error:  # noqa: BLE001  (a real fault comes again in the loop)
            self.loop.reason = f"its body cannot be traced ({error})"
        return self.untraced(call, args, mapped, size)

    def untraced(
        self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any
    ) -> Outputs:
        return self.loop.run(call, args, mapped, size)

    def trace(self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any) -> Outputs:
        from .batching import BatchTrace, plain, shared

        info, values = call.info, list(args)
        # A plain array cannot be indexed by a traced one. So if a mapped argument may be an index,
        # the unmapped ones are wrapped with `shared`.
        indexes = any(
            not is_inexact(v.dtype)
            for v in tensors_in([a for a, m in zip(args, mapped, strict=True) if m])
        )
        with BatchTrace(size) as trace:
            for index in (index for index in info._tensors if mapped[index] or indexes):
                # Writes go to a copy, so that a body which fails halfway has changed nothing.
                value = (
                    each_tensor(ops.copy, args[index]) if index in info._written else args[index]
                )
                values[index] = each_tensor(trace.item if mapped[index] else shared, value)
            # Only what is returned gets written back, so `x[i] = v` must refuse the others.
            returned = [position for _, position in info._in_place_returns]
            trace.arguments = tensors_in(values[i] for i in info._tensors if i not in returned), ()
            results = traced_results(call, values)
        outputs: Outputs = []
        for ret, result in zip(info.returns, results, strict=True):
            is_mapped = trace.is_mapped(result)
            if is_mapped and not is_tensor(ret):
                raise TraceError(f"'{ret.name}' is not a tensor")
            unwrap = trace.stacked if is_mapped or ret.inplace else plain
            outputs.append((each_tensor(unwrap, result) if is_tensor(ret) else result, is_mapped))
        for ret, (value, _) in zip(info.returns, outputs, strict=True):
            if ret.inplace:
                each_tensor(_write_batch, args[info._positions[ret.inplace]], value)
        return outputs


def _write_batch(target: Any, value: Any) -> None:
    ops.write(target, lined_up(value, target.ndim - value.ndim))


class WrittenVmap(OpaqueVmap):
    """A rule from the author's function, which takes and returns (value, axis or None) pairs."""

    def __init__(self, load: Callable[[], Callable[..., Any]]) -> None:
        self.load = functools.cache(load)
        self.calls_its_op = True  # assumed, until a run shows otherwise

    def directly(
        self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any
    ) -> Outputs | None:
        """Lets outer transforms trace the rule, if it calls its own op; else gives None.

        Such a rule keeps the op's own rules, and its items share the gradients of unmapped
        arguments.
        """
        outer = innermost(args)
        if outer and self.calls_its_op and not call.info._written:
            before = outer.calls[call.op]
            try:
                outputs = self.run(call, args, mapped, size)
            except Exception as error:
                if not is_untraceable(error):
                    raise
                return None
            if outer.calls[call.op] > before or has_effects(call.info):
                return outputs
            self.calls_its_op = False
        return None

    def run(self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any) -> Outputs:
        returns, rule = call.info.returns, self.load()
        with call.naming_errors():
            found = rule(*((a, 0 if m else None) for a, m in zip(args, mapped, strict=True)))
        pairs = [found] if len(returns) == 1 else found or ()
        if len(pairs) != len(returns) or not all(
            isinstance(pair, tuple | list)
            and len(pair) == 2
            and isinstance(pair[1], int | np.integer | None)
            for pair in pairs
        ):
            message = "its vmap rule must give a (value, batch axis or None) pair for each return"
            raise call.error(message, TypeError)
        return [
            (
                each_tensor(lambda v, axis=axis: np.moveaxis(v, axis, 0), value) if axis else value,
                axis is not None,
            )
            for value, axis in pairs
        ]


class _NestedVmap(TracedVmap):
    """The rule for mapping a call that is already mapped.

    If the inner rule cannot be traced, the two batches are merged into one.
    """

    def __init__(self, rule: OpaqueVmap, item: Call, mapped: Sequence[bool], size: Any) -> None:
        self.loop = LoopVmap()
        self.rule, self.item, self.mapped, self.size = rule, item, mapped, size

    def untraced(
        self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any
    ) -> Outputs:
        if call.info._written:  # merging would copy what must be written
            return super().untraced(call, args, mapped, size)
        both = (size, self.size)

        def merged(value: Any, outer: bool, inner: bool) -> Any:
            value = value[tuple(slice(None) if has else None for has in (outer, inner))]
            rest = value.shape[2:]
            return ops.reshape(ops.broadcast_to(value, both + rest), (size * self.size, *rest))

        def parted(value: Any, is_mapped: bool) -> Any:
            if is_mapped:
                return ops.reshape(value, both + value.shape[1:])
            return ops.copy(ops.broadcast_to(value, both + value.shape))

        either = [*map(operator.or_, mapped, self.mapped)]
        flat = [
            each_tensor(functools.partial(merged, outer=outer, inner=inner), value)
            if outer or inner
            else value
            for value, outer, inner in zip(args, mapped, self.mapped, strict=True)
        ]
        return [
            (each_tensor(functools.partial(parted, is_mapped=is_mapped), value), True)
            for value, is_mapped in self.rule.apply(self.item, flat, either, size * self.size)
        ]
