"""Questions that must get one answer for real values and for their stand-ins under a transform."""

import numbers
import operator
from typing import Any

import numpy as np

DTYPES = (
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "bfloat16", "float32", "float64", "complex64", "complex128",
)  # fmt: skip


def is_tensor(x: Any) -> bool:
    return not isinstance(x, type) and isinstance(getattr(x, "dtype", None), np.dtype)


def _is_unknown_size(x: Any) -> bool:
    """It does an integer's arithmetic, but refuses to give its value."""
    try:
        operator.index(x)
    except TypeError:
        return hasattr(type(x), "__index__") and isinstance(x - x, int)
    return False


def class_of(x: Any) -> type:
    return np.ndarray if is_tensor(x) else int if _is_unknown_size(x) else type(x)


def has_dtype(x: Any, kind: Any) -> bool:
    """NumPy does not count bfloat16 as floating."""
    if x.dtype.name == "bfloat16" and any(kind is k for k in (np.floating, np.inexact, np.number)):
        return True
    return np.issubdtype(x.dtype, kind)


def sizes(shape: Any) -> tuple[Any, ...] | None:
    """Of a tensor or a shape. None if the rank is unknown."""
    if is_tensor(shape):
        try:
            shape = shape.shape
        except TypeError:  # under infer, a tensor of unknown rank has no shape
            return None
    if not isinstance(shape, tuple | list | None):
        raise TypeError("'shape' must be a tensor, a tuple, a list or None")
    return None if shape is None or tuple(shape) == (-2,) else tuple(shape)


def is_known(size: Any) -> bool:
    return isinstance(size, numbers.Integral) and int(size) >= 0


def check_items(tensor: Any, wanted: tuple[Any, ...] | None) -> None:
    """Raises if the slices along the first axis cannot have that shape, where -1 is any size."""
    if wanted is None or (shape := sizes(tensor)) is None:
        return
    pairs = zip(shape[1:], wanted, strict=False)
    gaps = [own - size for own, size in pairs if size != -1]
    if len(shape) != len(wanted) + 1 or any(isinstance(gap, int) and gap for gap in gaps):
        raise ValueError(f"the items have the shape {shape[1:]}, not {wanted}")


def exact_quotient(a: Any, b: Any) -> Any:
    """An unknown size passes, since it may divide."""
    if b == 0 or (isinstance(a, int) and isinstance(b, int) and a % b):
        raise ValueError(f"{b} does not divide {a}")
    return a // b
