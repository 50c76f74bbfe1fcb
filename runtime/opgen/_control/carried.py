"""Checks the values carried around a loop or out of a branch, whose types must not change."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._calls.arguments import is_weak, shown
from .._calls.operands import cast
from .._core.dims import differ
from .._core.dtypes import as_dtype, is_numeric
from .._core.foreign import as_plain, is_masked
from .._core.numpy_ops import ops
from .._core.tensor_spec import shaped, sizes_of
from .._core.trace import TENSORS, Traced, is_scalar
from .._core.trees import filled, leaves, matched, tree_map
from .._numpy import registry
from .._transforms.tape.snapshots import snapshot


def tensor(value: Any, what: str) -> Any:
    """Checks one carried value.

    A Python number stays as it is, so that it adapts to an array's dtype. A bool becomes NumPy's,
    since `~True` is -2.
    """
    if type(value) is bool:
        return np.bool_(value)
    if is_weak(value) or isinstance(value, Traced):
        return value
    if type(value) is not np.ndarray and not isinstance(value, np.generic):
        value = as_plain(value, what)
    if not isinstance(value, TENSORS) or is_masked(value) or not is_numeric(value.dtype):
        raise TypeError(f"{what} must hold plain arrays and numbers, not {shown(value)}")
    return value


def _copied(value: Any) -> Any:
    if isinstance(value, Traced):
        return value if is_scalar(value) else ops.copy(value)
    return value.copy("K") if isinstance(value, np.ndarray) else value


def own(value: Any) -> Any:
    """A private copy of `value`, since a body's `x += 1` must not reach anyone else's array."""
    if not isinstance(value, Traced):
        return _copied(value)
    if value.memory is not None and value.memory.overwritten:
        raise value.why_unusable()
    return snapshot(value)


def entering(init: Any, what: str) -> Any:
    return tree_map(lambda leaf: _copied(tensor(leaf, what)), init)


def _strong(value: Any, dtype: Any = None) -> Any:
    if not is_weak(value):
        return cast(value, dtype)
    value = registry.tensor(cast(value, dtype))
    return value if isinstance(value, Traced) else value[()]


def leaving(carry: Any) -> Any:
    """Gives a final carry's Python numbers a dtype, so that all transforms agree on dtypes."""
    return tree_map(_strong, carry)


def paired(model: Any, other: Any, what: str) -> list[Any]:
    """The leaves of `other`, in the order of those of `model`."""
    try:
        found = [tensor(leaf, what) for leaf in matched(model, other, what)]
    except ValueError as error:
        raise TypeError(*error.args) from None
    if len(found) != len(leaves(other)):
        raise TypeError(f"{what} has a value in a place where None is expected")
    return found


def _weak_type(value: Any) -> type | None:
    return type(getattr(value, "stand_in", value)) if is_weak(value) else None


def _takes_weak(strong: Any, weak: Any) -> bool:
    number = getattr(weak, "stand_in", weak)
    return not sizes_of(strong) and np.result_type(strong.dtype, number) == as_dtype(strong.dtype)


def agree(a: Any, b: Any) -> bool:
    """True if they have one shape and dtype, or a weak scalar can take those of the other."""
    if is_weak(a) or is_weak(b):
        weak, other = (a, b) if is_weak(a) else (b, a)
        return is_weak(other) or _takes_weak(other, weak)
    if a.dtype != b.dtype and as_dtype(a.dtype) != as_dtype(b.dtype):
        return False
    first, second = sizes_of(a), sizes_of(b)
    if first is None or second is None or first == second:
        return True
    return len(first) == len(second) and not any(map(differ, first, second))


def described(value: Any) -> str:
    return str(shaped(value)) if isinstance(value, TENSORS) else f"a Python {type(value).__name__}"


def like(model: Any, new: Any, what: str, before: str) -> Any:
    """`new` in the structure of `model`, whose shapes and dtypes it must have."""
    values, old = paired(model, new, what), leaves(model)
    for index, value in enumerate(values):
        if not agree(old[index], value):
            place = f" (leaf {index})" * (len(old) > 1)
            raise TypeError(
                f"{what}{place} is {described(value)}, but {before} {described(old[index])}; "
                "give both one shape and dtype"
            )
        if is_weak(value) and not is_weak(old[index]):
            values[index] = _strong(value, as_dtype(old[index].dtype))
        elif _weak_type(value) is int and _weak_type(old[index]) is float:
            values[index] = value * 1.0
    return filled(model, values)


def retyped(values: Sequence[Any], models: Sequence[Any]) -> list[Any]:
    """Each value in the dtype of its model, if that has one."""
    pairs = zip(values, models, strict=True)
    return [value if is_weak(to) else _strong(value, as_dtype(to.dtype)) for value, to in pairs]


def weakness(carry: Any) -> list[type | None]:
    return [*map(_weak_type, leaves(carry))]


def stacked(items: Sequence[Any], reverse: bool) -> Any:
    """Stacks the items in the dtype of the last, by when a Python number has got its dtype."""
    dtype = None if is_weak(items[-1]) else as_dtype(items[-1].dtype)
    items = [cast(item, dtype) for item in (items[::-1] if reverse else items)]
    return np.stack(items) if any(isinstance(item, Traced) for item in items) else np.array(items)
