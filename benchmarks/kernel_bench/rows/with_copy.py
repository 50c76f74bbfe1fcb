"""The yardstick for memory-bound formulas: as many bytes read and written, and nothing else."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from ..case import Inputs, Run
from .cases import RowCase

THREADS = numba.get_num_threads()
POOL = ThreadPoolExecutor(THREADS)


@numba.njit(parallel=True, cache=True)
def copy_in_a_loop(target: np.ndarray, source: np.ndarray) -> None:
    for i in numba.prange(source.size):
        target[i] = source[i]


def runs(case: RowCase, inputs: Inputs) -> list[Run]:
    source = np.ones(case.bytes_moved // 2 // 8, np.float64)
    target = np.ones_like(source)
    parts = np.array_split(target, THREADS), np.array_split(source, THREADS)
    return [lambda: copy_in_a_loop(target, source), lambda: list(POOL.map(np.copyto, *parts))]
