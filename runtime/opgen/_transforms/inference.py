"""Shapes and dtypes of results, without running kernels."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .._calls.call import Call
from .._calls.operands import prepare
from .._core.dims import Dim, Shape, TraceError, UnknownNumber, UnknownSizeError, has_unknown
from .._core.dtypes import as_dtype, is_numeric
from .._core.foreign import as_plain, bridge, foreign_in, is_masked, library_of
from .._core.info import is_several, is_tensor
from .._core.labels import has_effects
from .._core.op_parts import OpParts
from .._core.tensor_spec import Shaped, TensorSpec, shaped
from .._core.trace import (
    Trace,
    Traced,
    ambient,
    each_tensor,
    innermost,
    of_all_items,
    tensors_in,
    with_tensors,
)
from .._core.trees import filled, leaves, tree_map
from .._engine import suspend_plans
from .._numpy.scalars import as_argument
from .._numpy.tracer import Tracer
from .aliases import link_op_results
from .bodies import traced_results, tracing_body
from .tape.snapshots import Snapshots


class _Fold:
    """A call on known values, which runs only if something needs its results."""

    def __init__(self, op: OpParts[Call] | None, args: Sequence[Any]) -> None:
        self.op, self.args = op, args
        self.results: list[Any] | None = None if op else list(args)

    def force(self) -> list[Any]:
        pending = [self]  # a loop, not recursion, since chains of calls can be long
        while pending:
            fold = pending[-1]
            needed = (v.fold for v in tensors_in(fold.args) if isinstance(v, _Abstract) and v.fold)
            if waiting := [other for other in needed if other.results is None]:
                pending += waiting
            elif pending.pop().results is None:
                fold.run()
        return self.results or []

    def run(self) -> None:
        assert self.op is not None
        args = list(self.args)
        for index in self.op.info._tensors:
            args[index] = each_tensor(
                lambda v: v.known() if isinstance(v, _Abstract) else v, args[index]
            )
            if self.op.info.args[index].written:
                args[index] = each_tensor(np.array, args[index])
        token = ambient.set(None)
        try:
            self.results, self.args = list(self.op.bind(*args)), ()
        finally:
            ambient.reset(token)


class _Abstract(Tracer):
    def __init__(
        self, trace: Trace, about: Shaped, fold: _Fold | None = None, place: tuple[int, ...] = (0,)
    ) -> None:
        self.owner, self.sizes, self.dtype = trace, about.sizes, about.dtype
        self.fold, self.place = fold, place

    def known(self) -> Any:
        assert self.fold is not None
        value: Any = self.fold.force()
        for index in self.place:
            value = value[index]
        return np.asarray(value)

    def detached(self) -> Traced:
        return _Abstract(self.owner, self, self.fold, self.place)

    def concrete(self, use: str) -> Any:
        assert isinstance(self.owner, InferTrace)
        if self.memory is not None and self.memory.overwritten:
            raise self.why_unusable()
        if self.owner.knows(self):
            return self.known()
        raise TraceError(
            f"{self!r} has no values under infer, so it cannot be used {use}; "
            "use np.where or another NumPy function on it, or pass an array instead of a TensorSpec"
        )


class InferTrace(Trace):
    name = "infer"

    def __init__(self) -> None:
        super().__init__()
        self.skipped_steps: list[_Fold | None] = []
        self.constants = Snapshots()

    def knows(self, value: _Abstract) -> bool:
        """Whether the data of `value` can be computed.

        After a skipped step, such as an in-place op, any array but that step's own result may be
        out of date.
        """
        return value.fold is not None and self.skipped_steps in ([], [value.fold])

    def follows_writes_to(self, value: Traced) -> bool:
        """Only for known data made under infer: writes change no shape, dtype or outer array."""
        data = of_all_items(value)
        has_values = not isinstance(data, _Abstract) or self.knows(data)
        return has_values and value.owner.level >= self.level

    def lift(self, value: Any) -> Any:
        if isinstance(value, TensorSpec):
            shape: Any = value.shape
            shape = shape and tuple(d if isinstance(d, int) else Dim.named(d) for d in shape)
            fold = None if value.value is None else _Fold(None, [value.value])
            return _Abstract(self, Shaped(shape, value.dtype), fold)
        if self.owns(value) or not isinstance(value, np.ndarray | Shaped):
            return value
        if isinstance(value, Shaped):  # also a traced value of an outer transform
            return _Abstract(self, shaped(value))
        if is_masked(value):
            raise TypeError("infer: cannot keep the mask of a masked array; use .filled(value)")
        return (
            _Abstract(self, shaped(value), _Fold(None, [value]))
            if is_numeric(value.dtype)
            else value
        )

    def process(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        info = call.info
        lifted, fold = with_tensors(info, self.lift, args), None
        if self._can_fold(call, lifted):
            fold = _Fold(call.op, with_tensors(info, self._kept, args))
        try:
            results = self._results(call, lifted)
        except TraceError:
            if fold is None:
                raise
            results = None
        if fold and (results is None or any(map(_is_open, leaves(results)))):
            results = [each_tensor(shaped, r) if is_tensor(ret) else r
                       for ret, r in zip(info.returns, fold.force(), strict=True)]  # fmt: skip
        assert results is not None
        self.skipped_steps += [fold] if info._written else []

        def traced(value: Any, *place: int) -> Any:
            if isinstance(value, tuple):
                return tuple(traced(item, *place, index) for index, item in enumerate(value))
            # Tracing a body may have found a value that needs no input, such as a shape.
            if value is None or (isinstance(value, _Abstract) and value.fold):
                return value
            return _Abstract(self, value, fold, place)

        pairs = enumerate(zip(info.returns, results, strict=True))
        results = [
            traced(result, index) if is_tensor(ret) else result for index, (ret, result) in pairs
        ]
        if call.op.may_give_views:
            link_op_results(call, args, results)
        return results

    def _kept(self, value: Any) -> Any:
        """Lifts a snapshot of `value`, which may be overwritten before the fold runs."""
        is_mutable = self.owns(value) or isinstance(value, np.ndarray)
        return self.lift(self.constants.of(value) if is_mutable else value)

    def _can_fold(self, call: Call, args: Sequence[Any]) -> bool:
        if (
            has_effects(call.info)
            or self.skipped_steps
            or not call.op.kernel.can_run
            or has_unknown(args)
        ):
            return False
        return all(value.fold for value in tensors_in(args) if isinstance(value, _Abstract))

    def _results(self, call: Call, args: Sequence[Any]) -> list[Any]:
        """The results' shapes and dtypes, from the op's rules or else by tracing its body."""
        info = call.info
        shapes = [_declared_shape(call, index) for index in range(len(info.returns))]
        dtypes = [declared_dtype(call, index) for index in range(len(info.returns))]
        traced: Sequence[Any] = ()
        if any(shape is _OPEN for shape in shapes) or any(dtype is None for dtype in dtypes):
            key = (
                "a `shape` for each return"
                if any(s is _OPEN for s in shapes)
                else "`dtype_formats`"
            )
            with tracing_body(call, "infer its results", key):
                try:
                    traced = traced_results(
                        call, with_tensors(info, self.lift, prepare(call, args))
                    )
                except UnknownSizeError:
                    if any(dtype is None for dtype in dtypes) or any(map(is_several, info.returns)):
                        raise
                    shapes = [None if shape is _OPEN else shape for shape in shapes]
        results = []
        for index, (ret, shape, dtype) in enumerate(zip(info.returns, shapes, dtypes, strict=True)):
            if not is_tensor(ret):
                results.append(traced[index])
            elif shape is _OPEN:
                results.append(each_tensor(lambda v: self.lift(_as_array(v)), traced[index]))
            elif is_several(ret):
                types = dtype or [item.dtype for item in traced[index]]
                types = types if isinstance(types, list) else [types] * len(shape)
                results.append(tuple(map(Shaped, shape, types)))
            else:
                results.append(Shaped(shape, traced[index].dtype if dtype is None else dtype))
        return results


_OPEN: Any = object()


def _as_array(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, np.generic) else value


def _is_open(result: Any) -> bool:
    return isinstance(result, Shaped) and (result.sizes is None or has_unknown(result.sizes))


def _declared_shape(call: Call, index: int) -> Any:
    ret, rule = call.info.returns[index], call.inferred.results[index].shape
    if not is_tensor(ret):
        return _OPEN
    if ret.dims is not None and not is_several(ret):
        shape = call.result_shape(index)
        return call.placed(shape) if shape is not None and call.is_placed(index) else shape
    if ret.inplace:
        target = call.operands[call.info._positions[ret.inplace]]
        return [item.sizes for item in target] if is_several(ret) else target.sizes
    if rule is None:
        return _OPEN

    def checked(shape: Any) -> Shape | None:
        if shape is None:
            return None
        sizes = (shape,) if isinstance(shape, int | np.integer | Dim) else shape
        return call.sizes_from(
            lambda: [Dim.named() if s is None else s for s in sizes], f"'{ret.name}'"
        )

    try:
        with call.naming_errors():
            found = rule()
    except UnknownSizeError:
        return _OPEN if is_several(ret) else None
    return [checked(shape) for shape in found] if is_several(ret) else checked(found)


def declared_dtype(call: Call, index: int) -> Any:
    rule = call.inferred.results[index].dtype
    if rule is None:
        return call.result_dtypes[index]
    with call.naming_errors():
        found = rule()
        return [*map(as_dtype, found)] if isinstance(found, tuple | list) else as_dtype(found)


def any_unknown(*groups: Iterable[Any]) -> bool:
    """True only under infer, if a tensor in one of the groups has an unknown rank or size."""
    return ambient.get() is not None and any(map(_is_open, tensors_in(itertools.chain(*groups))))


def placeholder(model: Any) -> Any:
    """Under infer: a value like `model`, in place of one that needs real sizes to compute."""
    trace = ambient.get()
    assert isinstance(trace, InferTrace)
    trace.skipped_steps.append(None)  # what depends on it is untracked, so no data counts as known
    return _Abstract(trace, shaped(model))


def unknown(value: Any) -> Any:
    """Under infer: `value` with its data made unknown, still traced by inner transforms."""
    trace = ambient.get()
    assert isinstance(trace, InferTrace)
    return np.where(_Abstract(trace, Shaped((), as_dtype(bool))), value, value)


def abstractly(f: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[InferTrace, Any]:
    with InferTrace() as trace:
        given = leaves((args, kwargs))
        trace.arguments = [as_argument(trace.lift(leaf), leaf) for leaf in given], given
        args, kwargs = filled((args, kwargs), trace.arguments[0])
        token = ambient.set(trace)
        suspend_plans(1)
        try:
            results = f(*args, **kwargs)
            innermost(leaves(results))  # raises if a result is out of date
            return trace, results
        finally:
            suspend_plans(-1)
            ambient.reset(token)


def _readable(value: Any) -> Any:
    if library_of(value) == "dask" and bridge("dask.chunks").is_array(value):
        return bridge("dask.chunks").shape_of(value)
    return as_plain(value, "infer: an argument")


def infer(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The results of `f`, with a TensorSpec for each array, found without running kernels.

    Each tensor argument is a TensorSpec or an array. Nothing is written to it.
    """
    if foreign_in((args, kwargs)):
        args, kwargs = tree_map(_readable, (args, kwargs))
    trace, results = abstractly(f, *args, **kwargs)

    def described(value: Any) -> Any:
        if isinstance(value, UnknownNumber):
            return value.name if isinstance(value, Dim) else None
        value = trace.lift(_as_array(value))
        if isinstance(value, _Abstract):
            return TensorSpec._lazy(
                value.sizes, value.dtype, value.known if trace.knows(value) else None
            )
        return value

    return tree_map(described, results)
