"""Ufuncs, and the other elementwise functions."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from .._calls.arguments import dtype_or_scalar, is_weak
from .._calls.operands import cast
from .._core.dims import TraceError
from .._core.dtypes import DType, as_dtype, is_float, name_of, promote
from .._core.numpy_ops import COMPLEX_UFUNCS, UFUNCS, ops
from .._core.trace import Traced, as_array, is_scalar, unchecked
from .registry import FUNCTIONS, implements, tensor

# The functions that a ufunc's methods amount to.
_METHODS: dict[tuple[np.ufunc, str], Any] = {
    (np.add, "reduce"): np.sum,
    (np.multiply, "reduce"): np.prod,
    (np.maximum, "reduce"): np.max,
    (np.minimum, "reduce"): np.min,
    (np.logical_and, "reduce"): np.all,
    (np.logical_or, "reduce"): np.any,
    (np.add, "accumulate"): np.cumsum,
    (np.multiply, "accumulate"): np.cumprod,
}
_COMPARISONS = np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal


def _operand(value: Any) -> Any:
    return value if is_weak(value) else tensor(value)


def common_dtype(*values: Any) -> DType:
    return promote([dtype_or_scalar(_operand(value)) for value in values])


def promoted(*values: Any) -> list[Any]:
    dtype = common_dtype(*values)
    return [cast(_operand(value), dtype) for value in values]


@cache
def _loop(ufunc: np.ufunc, given: tuple[Any, ...], result: DType | None) -> tuple[DType, ...]:
    types = (*given, *[None] * ufunc.nout)
    if result is None:
        return ufunc.resolve_dtypes(types)
    return ufunc.resolve_dtypes(types, signature=(None,) * ufunc.nin + (result,) * ufunc.nout)


def loop_operands(ufunc: np.ufunc, inputs: Any, dtype: Any) -> tuple[list[Any], tuple[DType, ...]]:
    """The inputs as NumPy would cast them, and the dtypes of the outputs."""
    operands, given = [], list[Any]()
    for value in inputs:
        # A traced Python int keeps its dtype in a comparison: it may not fit the other's, and NumPy
        # compares integers by value.
        exact = isinstance(value, Traced) and value.dtype == int and ufunc in _COMPARISONS
        if is_weak(value) and type(value) is not bool and not exact:
            given.append(type(getattr(value, "stand_in", value)))
        else:
            value = np.bool_(value) if type(value) is bool else tensor(value)
            given.append(as_dtype(value.dtype))
        operands.append(value)
    loop = _loop(ufunc, tuple(given), None if dtype is None else as_dtype(dtype))
    try:
        return [*map(cast, operands, loop)], loop[ufunc.nin :]
    except OverflowError:
        if loop[-1].kind != "b":
            raise
        return [*map(tensor, operands)], loop[ufunc.nin :]  # NumPy compares any two integers


def apply_ufunc(ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
    name = ufunc.__name__
    if "out" in options:
        raise TraceError(
            f"{name} cannot write a traced value into an array, as out= and `a += x` on a plain "
            "array do; write a = a + x"
        )
    if (ufunc, method) in _METHODS:
        given = {k: v for k, v in options.items() if v is not None or k == "axis"}
        return _METHODS[ufunc, method](*inputs, **{"axis": 0, **given})
    if method == "outer":
        left, right = map(tensor, inputs)
        inputs = left[(..., *[None] * right.ndim)], right
    elif method != "__call__" or (ufunc.signature and ufunc not in FUNCTIONS):
        raise TraceError(
            f"{name}.{method}".removesuffix(".__call__")
            + " cannot be traced; docs/transforms.md lists what can"
        )
    for option in sorted(options):
        if option != "dtype" and (ufunc, option) != (np.vecdot, "axis"):
            raise TraceError(f"{name} cannot be traced with {option}=; leave it out")
    if ufunc.signature:
        return FUNCTIONS[ufunc](*inputs, **options)
    if ufunc is np.divmod:
        return np.floor_divide(*inputs, **options), np.remainder(*inputs, **options)
    operands, results = loop_operands(ufunc, inputs, options.get("dtype"))
    same_floats = is_float(results[0]) and all(each.dtype == results[0] for each in operands)
    has_op = (name in UFUNCS and same_floats) or (ufunc is np.ldexp and is_float(results[0]))
    is_complex = name in COMPLEX_UFUNCS and operands[0].dtype in (np.complex64, np.complex128)
    if is_complex or (has_op and results[0].itemsize <= 8):
        return cast(getattr(ops, name)(*operands), results[0])
    outputs = [ops.ufunc(tuple(operands), ufunc, *output) for output in enumerate(results)]
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


@implements(np.where)
def where(condition: Any, /, *branches: Any) -> Any:
    if not branches:
        return FUNCTIONS[np.nonzero](condition)
    if len(branches) != 2:
        raise ValueError("np.where takes a condition, and then both branches or neither")
    return ops.where(cast(tensor(condition), np.dtype(bool)), *promoted(*branches))


@implements(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    a = given = tensor(a)
    if name_of(a.dtype) == "bfloat16":  # NumPy has no loop for it
        a = cast(a, np.dtype(np.float32))
    for limit, ufunc in (
        (a_min, np.maximum),
        (min, np.maximum),
        (a_max, np.minimum),
        (max, np.minimum),
    ):
        if type(limit) is int and a.dtype.kind in "iu":
            limit = sorted((limit, np.iinfo(a.dtype).min, np.iinfo(a.dtype).max))[1]
        a = a if limit is None else ufunc(a, limit)
    return ops.copy(a) if a is given else a


@implements(np.astype)
def astype(x: Any, dtype: Any, /, *, copy: bool = True) -> Any:
    return ops.astype(x, dtype) if copy or x.dtype != as_dtype(dtype) else x


@implements(np.copy)
def copy(a: Any, order: str = "K") -> Any:
    return as_array(ops.copy(a))


@implements(np.round, np.around)
def round_(a: Any, decimals: int = 0) -> Any:
    if a.dtype.kind == "b":
        return np.rint(a)
    if a.dtype.kind in "iu" and decimals >= 0:
        return ops.copy(a)
    scale = 10.0 ** abs(decimals)
    rounded = np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale
    return cast(rounded, a.dtype)


@implements(np.nan_to_num)
def nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if x.dtype.kind == "c":
        parts = [
            nan_to_num(part, nan=nan, posinf=posinf, neginf=neginf) for part in (x.real, x.imag)
        ]
        return parts[0] + 1j * parts[1]
    if x.dtype.kind != "f":  # NumPy leaves bfloat16 alone too
        return ops.copy(x)
    largest = np.finfo(x.dtype).max
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
    nan, high, low = (cast(tensor(fill), x.dtype) for fill in (nan, high, low))
    return where(np.isnan(x), nan, where(x == np.inf, high, where(x == -np.inf, low, x)))


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    a, b = _operand(a), _operand(b)
    with np.errstate(invalid="ignore"):
        close = (a == b) | ((abs(a * 1.0 - b) <= atol + rtol * abs(b)) & np.isfinite(b))
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


FUNCTIONS[np.allclose] = lambda *args, **options: np.all(isclose(*args, **options))


@implements(np.sinc)
def sinc(x: Any) -> Any:
    (dtype,) = loop_operands(np.multiply, (np.pi, x), None)[1]
    if is_float(dtype):
        return ops.sinc(cast(x, dtype))
    angle = where(x == 0, 1e-20, np.pi * x)
    return np.sin(angle) / angle


def _as_part_of(whole: Any, part: Any) -> Any:
    """In a plain call the part is a view, so after a write to either the other cannot be read."""
    if isinstance(part, Traced) and not is_scalar(whole):
        part.region().memory.may_lie_in(whole.region().memory)
    return part


@implements(np.real)
def real(val: Any) -> Any:
    return _as_part_of(val, ops.real(val)) if val.dtype.kind == "c" else val


@implements(np.imag)
def imag(val: Any) -> Any:
    return _as_part_of(val, ops.imag(val)) if val.dtype.kind == "c" else np.zeros_like(val)


@implements(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    radians = np.arctan2(imag(z) if z.dtype.kind == "c" else 0, real(z))
    return radians * (180 / np.pi) if deg else radians


@implements(np.full_like)
def full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: str = "K", *, shape: Any = None
) -> Any:
    a = tensor(a)
    fill = cast(tensor(fill_value), as_dtype(a.dtype if dtype is None else dtype))
    if isinstance(a, Traced):
        a = unchecked(a)
    if shape is not None:
        fill = FUNCTIONS[np.broadcast_to](fill, shape)
        a = np.sum(np.ravel(a)[:0])  # keeps the result traced, so that it can take traced items
    elif fill.ndim:
        fill = FUNCTIONS[np.broadcast_to](fill, a.shape)
    return as_array(ops.full_like(a, fill))


@implements(np.zeros_like, np.empty_like)
def zeros_like(a: Any, dtype: Any = None, order: str = "K", *, shape: Any = None) -> Any:
    return full_like(a, 0, dtype, shape=shape)


@implements(np.ones_like)
def ones_like(a: Any, dtype: Any = None, order: str = "K", *, shape: Any = None) -> Any:
    return full_like(a, 1, dtype, shape=shape)


@implements(np.result_type)
def result_type(*values: Any) -> DType:
    return np.result_type(*(dtype_or_scalar(v) if isinstance(v, Traced) else v for v in values))


FUNCTIONS[np.iscomplexobj] = lambda x: x.dtype.kind == "c"
FUNCTIONS[np.isrealobj] = lambda x: x.dtype.kind != "c"
