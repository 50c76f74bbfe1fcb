"""How many threads native kernels may use."""

from __future__ import annotations

import operator
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from . import _engine


def set_num_threads(n: int) -> None:
    """Sets the most threads that one call of a native kernel uses. Results do not depend on it."""
    if operator.index(n) < 1:
        raise ValueError(f"the number of threads must be at least 1, not {n}")
    _engine.set_threads(operator.index(n))


@contextmanager
def on_one_thread() -> Iterator[None]:
    """For a task of a scheduler, which already runs one on each core."""
    _engine.work_alone(1)
    try:
        yield
    finally:
        _engine.work_alone(-1)


def _at_start() -> int:
    if not (text := os.environ.get("OPGEN_NUM_THREADS", "").strip()):
        return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"OPGEN_NUM_THREADS must be a whole number above 0, not '{text}'")
    return int(text)


set_num_threads(_at_start())
