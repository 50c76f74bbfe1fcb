"""How many threads native kernels may use."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .. import _engine
from .processors import allowed_threads

_chosen = 0  # the number from set_num_threads or OPGEN_NUM_THREADS; 0 if unset
_limit = 0  # threadpoolctl's limit; 0 unless it differs from what would hold without it


def set_num_threads(n: int) -> None:
    """Sets the most threads that one call of a native kernel uses. Results do not depend on it."""
    global _chosen
    if operator.index(n) < 1:
        raise ValueError(f"the number of threads must be at least 1, not {n}")
    _chosen = operator.index(n)
    _set_limit(0)


def get_num_threads() -> int:
    """The most threads that a call of a native kernel would use, if this thread made it now."""
    return _engine.get_threads()


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Runs kernels on the calling thread alone, for schedulers that run one task per core."""
    _engine.work_alone(1)
    try:
        yield
    finally:
        _engine.work_alone(-1)


def _set_limit(limit: int) -> None:
    global _limit
    _limit = limit
    _engine.set_threads(_limit or _chosen)


def _wanted() -> int:
    return _limit or _chosen or allowed_threads()


def _join_threadpoolctl() -> None:
    """Registers opgen with threadpoolctl, which finds only the libraries that it knows."""
    from threadpoolctl import LibController, register  # type: ignore[import-untyped]

    class Controller(LibController):  # type: ignore[misc]
        user_api = internal_api = "opgen"
        filename_prefixes = ("_engine.",)
        check_symbols = ("opgen_thread_pool",)

        def get_num_threads(self) -> int:
            return _wanted()

        def set_num_threads(self, num_threads: int) -> None:
            """Sets a limit. threadpoolctl also ends one this way, by restoring the old number."""
            is_usual = num_threads < 1 or num_threads == (_chosen or allowed_threads())
            _set_limit(0 if is_usual else num_threads)

        def get_version(self) -> None:
            return None

    register(Controller)


def _start() -> None:
    _engine.ask_for_threads(_wanted)
    # Work the number out again after a fork, since the child may be a worker.
    os.register_at_fork(after_in_child=lambda: _set_limit(_limit))
    with suppress(ImportError):
        _join_threadpoolctl()
    if text := os.environ.get("OPGEN_NUM_THREADS", "").strip():
        if not text.isdecimal() or int(text) < 1:
            raise ValueError(f"OPGEN_NUM_THREADS must be a whole number above 0, not '{text}'")
        set_num_threads(int(text))


_start()
