"""What opgen needs of torch or JAX, beyond the array API standard."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from ..._core.dtypes import DType

Key = tuple[Any, ...]  # a slice or an array of indices for each axis


class UnsupportedError(Exception):
    """The framework cannot run some part of an op. The text says why, after "since"."""


class EagerOnlyError(UnsupportedError):
    """It can run that part, but only step by step on real arrays."""


class DeviceError(TypeError, ValueError):
    """Either of those, as the user sees it. It is a ValueError too, as for a wrong device."""


class Framework:
    xp: Any  # its namespace of the array API standard
    special: Any  # its module with the names of `scipy.special`
    device: Any = None  # for `xp`
    place: str  # for messages, as in "cannot run on cuda:0"
    has_loops = False  # whether it has `while_loop`
    can_be_read = False  # whether its arrays hold values now, and do not only stand for them
    longest_loop = math.inf  # in operations; a compiler would take too long over more

    def refusal(self, op_name: str, error: Exception) -> DeviceError:
        why = str(error).removeprefix(f"{op_name}: ")
        return DeviceError(f"{op_name}: cannot run {self.place}, since {why}")

    def dtype(self, dtype: DType) -> Any:
        raise NotImplementedError

    def settings(self) -> AbstractContextManager[Any]:
        """A context in which it computes with the dtypes that it is given."""
        raise NotImplementedError

    def as_written(self, name: str, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
        """Applies its function for a ufunc, so that its compiler leaves the rounding as it is."""
        return function(*operands)

    def constant(self, array: Any) -> Any:
        raise NotImplementedError

    def complex(self, real: Any, imag: Any) -> Any:
        raise NotImplementedError

    def copy(self, array: Any) -> Any:
        """An array that `updated` may change."""
        raise NotImplementedError

    def updated(self, array: Any, key: Key, value: Any, adds: bool, spare: int | None) -> Any:
        """A `copy` after `array[key] = value`, or `np.add.at`.

        Along the axis `spare`, an index may be one past the end, and then changes nothing.
        """
        raise NotImplementedError

    def while_loop(
        self, step: Callable[[Sequence[Any]], Sequence[Any]], state: Sequence[Any]
    ) -> Sequence[Any]:
        """Repeats `step` while the first array of the state is true."""
        raise NotImplementedError
