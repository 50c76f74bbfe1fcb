"""An op from a Python function."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._calls.arguments import is_weak, shown
from .._calls.op import Op
from .._calls.operands import cast
from .._core.dims import Dim, TraceError, differ
from .._core.dtypes import as_dtype
from .._core.foreign import as_plain
from .._core.info import Arg, OpInfo, Return
from .._core.numpy_ops import ops
from .._core.op_parts import Inferred, Result
from .._core.tensor_spec import Shaped, shaped, sizes_of
from .._core.trace import TENSORS, Traced, ambient, layers
from .._core.trees import leaves, matched, tree_map
from .._kernels.python import NumpyBody
from .._numpy.registry import tensor
from .._numpy.scalars import weak_like
from .._transforms.bodies import is_untraceable
from .._transforms.differentiation import Differentiated, zeros_like
from .._transforms.grad_rules import TracedGrad, WrittenGrad
from .._transforms.vmap_rules import TracedVmap
from . import carried


class Morph:
    """An op from the function `fn`, which returns an array or a tuple of them.

    `infer_shape` and `infer_dtype` get the inputs' shapes and dtypes, and give the results'.
    `bprop_fn(*inputs, out, dout)` returns a cotangent for each input, in place of the traced ones.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        infer_shape: Callable[..., Any],
        infer_dtype: Callable[..., Any],
        bprop_fn: Callable[..., Any] | None = None,
    ) -> None:
        named = {"fn": fn, "infer_shape": infer_shape, "infer_dtype": infer_dtype}
        named |= {} if bprop_fn is None else {"bprop_fn": bprop_fn}
        for name, function in named.items():
            if not callable(function):
                raise TypeError(f"Morph: {name} must be a function, not {shown(function)}")
        self._fn, self._bprop_fn = fn, bprop_fn
        self._infer_shape, self._infer_dtype = infer_shape, infer_dtype
        self._name = f"Morph({getattr(fn, '__name__', type(fn).__name__)})"
        self._ops: dict[int, Op] = {}  # by the number of arrays that they take
        try:
            self._signature = inspect.signature(fn)
        except ValueError:  # some compiled functions have none
            self._signature = inspect.signature(lambda *inputs: None)
            return
        for parameter in self._signature.parameters.values() if bprop_fn is not None else ():
            if parameter.kind > parameter.POSITIONAL_OR_KEYWORD:
                raise ValueError(
                    f"{self._name}: with a bprop_fn, fn may have only plain positional "
                    f"parameters, and '{parameter.name}' is {parameter.kind.description}; "
                    "wrap it in a lambda"
                )

    def __repr__(self) -> str:
        return self._name

    def __reduce__(self) -> tuple[Any, ...]:
        return Morph, (self._fn, self._infer_shape, self._infer_dtype, self._bprop_fn)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        call = _MorphCall(self, args, kwargs)
        if self._bprop_fn is None and ambient.get() is None:
            try:
                return call.packed(call.results(call.tensors))
            except Exception as error:
                found = [layer for each in call.tensors for layer in layers(each)]
                if not is_untraceable(error) or not any(isinstance(x, Traced) for x in found):
                    raise
                if any(isinstance(layer, Differentiated) for layer in found):
                    error.add_note(f"If {self._name} cannot be traced, give it a bprop_fn.")
                    raise
        count = len(call.tensors)
        op = self._ops.get(count) or self._ops.setdefault(count, _make_op(self, count))
        return call.packed(op.bind(*map(tensor, call.tensors), call)[0])


class _MorphCall:
    """The inputs of one call. Its op gets the arrays among them, and this as an attribute."""

    def __init__(self, morph: Morph, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        try:
            bound = morph._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{morph._name}: {error}") from None
        _fill_gaps(bound)
        self.morph, self.name, self.keywords = morph, morph._name, [*bound.kwargs]
        given = *bound.args, *bound.kwargs.values()
        self.inputs = [as_plain(value, f"{self.name}: an input") for value in given]
        self.tensors = _tensors(self.inputs)
        self.is_tuple, self.declared = self.infer()

    def __repr__(self) -> str:
        return "..."

    def infer(self) -> tuple[bool, list[Shaped]]:
        shapes = self.morph._infer_shape(*(_about(x, "sizes") for x in self.inputs))
        dtypes = self.morph._infer_dtype(*(_about(x, "dtype") for x in self.inputs))
        is_tuple = isinstance(dtypes, tuple | list)
        try:
            pairs = zip(shapes, dtypes, strict=True) if is_tuple else [(shapes, dtypes)]
            return is_tuple, [Shaped(_shape(shape), _dtype(dtype)) for shape, dtype in pairs]
        except (TypeError, ValueError):
            others = [shown(x) for x in self.inputs if _about(x, "dtype") is None]
            raise TypeError(
                f"{self.name}: infer_shape and infer_dtype must give a shape and a dtype, or a "
                f"tuple of each, not {shapes!r} and {dtypes!r}"
                + "".join(f"; they got None for {x}, which is no array" for x in others[:1])
            ) from None

    def packed(self, results: Sequence[Any]) -> Any:
        return tuple(results) if self.is_tuple else results[0]

    def bound(self, tensors: Sequence[Any]) -> inspect.BoundArguments:
        remaining = iter(tensors)

        def replaced(leaf: Any) -> Any:
            if not isinstance(leaf, TENSORS):
                return leaf
            return _weakened(next(remaining)) if is_weak(leaf) else next(remaining)

        values = [tree_map(replaced, x) if _tensors(x) else x for x in self.inputs]
        split = len(values) - len(self.keywords)
        named = dict(zip(self.keywords, values[split:], strict=True))
        return self.morph._signature.bind(*values[:split], **named)

    def results(self, tensors: Sequence[Any]) -> tuple[Any, ...]:
        """Runs the function, and checks its results against what was inferred."""
        bound = self.bound(tensors)
        found = self.morph._fn(*bound.args, **bound.kwargs)
        results = found if isinstance(found, tuple | list) else [found]
        if isinstance(found, tuple | list) != self.is_tuple or len(results) != len(self.declared):
            wanted = f"a tuple of {len(self.declared)} arrays" if self.is_tuple else "one array"
            raise ValueError(f"{self.name}: by inference fn gives {wanted}, not {shown(found)}")
        return tuple(map(self.checked, results, self.declared))

    def checked(self, result: Any, declared: Shaped) -> Any:
        result = carried.tensor(result, f"{self.name}: the result of fn")
        fits = is_weak(result) and carried.agree(result, Shaped((), declared.dtype))
        result = cast(result, declared.dtype if fits else None)
        sizes, wanted = sizes_of(result), declared.sizes
        known = sizes is not None and wanted is not None
        if known and (
            result.ndim != declared.ndim or any(map(differ, result.shape, declared.shape))
        ):
            raise ValueError(f"{self.name}: infer_shape gives {wanted}, but fn gives {sizes}")
        if as_dtype(result.dtype) != declared.dtype:
            raise TypeError(
                f"{self.name}: infer_dtype gives {declared.dtype}, but fn gives {result.dtype}"
            )
        return result

    def body(self, tensors: Sequence[Any]) -> tuple[Any, ...]:
        results = self.results(tensors)
        if not _owners(results) <= _owners(tensors) | {ambient.get()}:
            raise TraceError(
                f"{self.name}: fn uses a traced value that is not among its inputs, where its "
                "rules cannot see it; pass that value as an input"
            )
        return results

    def cotangents(self, tensors: Sequence[Any], out: Any, dout: Any) -> list[Any]:
        assert self.morph._bprop_fn is not None
        bound = self.bound(tensors)
        bound.apply_defaults()
        found = self.morph._bprop_fn(*bound.args, self.packed(out), self.packed(dout))
        if not isinstance(found, tuple | list) or len(found) != len(bound.args):
            raise ValueError(
                f"{self.name}: bprop_fn must return a tuple of {len(bound.args)}, with a "
                f"cotangent for each input, not {shown(found)}"
            )
        what, parts = f"{self.name}: a cotangent from bprop_fn", []
        for value, cotangent in zip(self.inputs, found, strict=False):  # defaults come last
            if isinstance(value, TENSORS):
                parts.append(cotangent)
            elif _tensors(value):
                nested = matched(value, cotangent, what, prefix=cotangent is None)
                pairs = zip(leaves(value), nested, strict=True)
                parts += [part for leaf, part in pairs if isinstance(leaf, TENSORS)]
        return [zeros_like(x) if g is None else g for x, g in zip(tensors, parts, strict=True)]


def _fill_gaps(bound: inspect.BoundArguments) -> None:
    """Fills in the defaults before an input passed by name, so that it keeps its position."""
    positional = [p for p in bound.signature.parameters.values() if p.kind < p.VAR_POSITIONAL]
    given = [place for place, p in enumerate(positional) if p.name in bound.arguments]
    for parameter in positional[: max(given, default=0)]:
        bound.arguments.setdefault(parameter.name, parameter.default)


def _tensors(tree: Any) -> list[Any]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, TENSORS)]


def _about(value: Any, attribute: str) -> Any:
    """An input's shape or dtype, as an infer function gets it. None if it holds no array."""
    if isinstance(value, TENSORS):
        return getattr(shaped(value), attribute)
    if is_weak(value):
        return _about(np.asarray(getattr(value, "stand_in", value)), attribute)
    return tree_map(lambda leaf: _about(leaf, attribute), value) if _tensors(value) else None


def _weakened(value: Any) -> Any:
    """Turns the array that an op gets for a traced Python number back into a number, for `fn`."""
    if isinstance(value, Traced):
        return weak_like(ops.astype(value, value.dtype), 0)
    return value.item()


def _shape(sizes: Any) -> Any:
    if sizes is None:
        return None
    sizes = [Dim.named() if size is None else size for size in sizes]
    return tuple(size if isinstance(size, Dim) else operator.index(size) for size in sizes)


def _dtype(dtype: Any) -> Any:
    if dtype is None:
        raise TypeError  # NumPy would read it as float64
    return as_dtype(dtype)


def _owners(values: Sequence[Any]) -> set[Any]:
    return {each.owner for value in values for each in layers(value) if isinstance(each, Traced)}


def _make_op(morph: Morph, count: int) -> Op:
    names = [f"input{index}" for index in range(count)]
    args = (*(Arg(name, "tensor") for name in names), Arg("others", "any"))
    info = OpInfo(morph._name, args=args, returns=(Return("out", "tuple[tensor]"),))

    def infer(*args: Any) -> Inferred:
        shapes, dtypes = zip(*((each.sizes, each.dtype) for each in args[-1].declared), strict=True)
        return Inferred(Result(shape=lambda: shapes, dtype=lambda: dtypes))

    def pull_back(wanted: Any, *values: Any) -> dict[str, Any]:
        *tensors, call, out, dout = values
        return dict(zip(names, call.cotangents(tensors, out, dout), strict=True))

    vmap = TracedVmap()
    vmap.loop.advice = "Write fn with ops and NumPy's functions"
    grad = TracedGrad() if morph._bprop_fn is None else WrittenGrad(pull_back)
    return Op(info, infer, NumpyBody(lambda *args: (args[-1].body(args[:-1]),)), vmap, grad)
