"""Numba, held to opgen's rules of rounding, and what its kernels share."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np

Array = np.ndarray
Allocation = tuple[tuple[int, ...], Any]  # a shape and a dtype

_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
kernel = numba.njit(parallel=True, cache=True, **_OPTIONS)
inline = numba.njit(inline="always", **_OPTIONS)
helper = numba.njit(**_OPTIONS)  # left to LLVM to inline, which compiles faster

PADDING = 32  # keeps the threads' partial sums in separate cache lines


@inline
def share(part: int, parts: int, count: int) -> tuple[np.uint64, np.uint64]:
    """A thread's bounds. Unsigned indices need no wraparound test, which would stop SIMD."""
    return np.uint64(count * part // parts), np.uint64(count * (part + 1) // parts)


@inline
def add_up(partial: Array, total: Array) -> None:
    total[:] = 0
    for part in range(partial.shape[0]):
        for j in range(total.size):
            total[j] += partial[part, j]


def filling(function: Any, allocations: Sequence[Allocation]) -> Any:
    """Makes a kernel return new arrays. It takes operands, maybe `threads`, then those to fill."""
    # A kernel that asks for the thread count itself cannot be cached on disk.
    threads = [numba.get_num_threads()] if "threads" in function.py_func.__annotations__ else []

    def call(*operands: Any) -> list[Array]:
        # NumPy's allocator asks for huge pages, and Numba's does not.
        results = [np.empty(shape, dtype) for shape, dtype in allocations]
        function(*operands, *threads, *results)
        return results

    return call
