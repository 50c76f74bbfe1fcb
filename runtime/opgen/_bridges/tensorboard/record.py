"""SummaryRecord. This module imports without TensorBoard."""

from __future__ import annotations

import collections
import contextlib
import operator
import os
import threading
from typing import Any, Self

from ..._core.numpy_ops import summary_listeners


class SummaryRecord:
    """A context in which the summary ops are heard. It writes a new event file in `log_dir`."""

    def __init__(self, log_dir: str | os.PathLike[str]) -> None:
        if not isinstance(log_dir, str | os.PathLike) or not os.fspath(log_dir):
            raise TypeError(f"SummaryRecord: log_dir must name a folder, not {log_dir!r}")
        try:
            from .events import EventFile
        except ImportError as error:
            message = "SummaryRecord needs TensorBoard: install opgen's extra `tensorboard`"
            raise ImportError(f"{message} ({error})", name=error.name) from error
        self._log_dir, self._open = os.path.abspath(os.fsdecode(log_dir)), EventFile
        self._file: EventFile | None = None
        self._seen = collections.deque[Any]()  # any thread may add to it

    def __enter__(self) -> Self:
        if self._file is not None:
            raise RuntimeError("SummaryRecord: this one is open already")
        file = self._file = self._open(self._log_dir)
        listener = threading.get_ident(), lambda *seen: self._seen.extend(file.summaries(*seen))
        self._closing = contextlib.ExitStack()
        self._closing.callback(file.close)
        summary_listeners().append(listener)
        self._closing.callback(summary_listeners().remove, listener)
        return self

    def __exit__(self, *_: object) -> None:
        self._file, self._seen = None, collections.deque()
        self._closing.close()

    def record(self, step: int) -> None:
        """Writes all that the ops have seen since the last call, in order, as of `step`."""
        if self._file is None:
            raise RuntimeError("SummaryRecord: record() works only inside its `with` block")
        try:
            step = operator.index(step)
        except TypeError:
            raise TypeError(f"SummaryRecord: the step must be an int, not {step!r}") from None
        if not -(2**63) <= step < 2**63:
            raise ValueError(f"SummaryRecord: the step must fit in 64 bits, and {step} does not")
        self._file.write(step, [self._seen.popleft() for _ in range(len(self._seen))])
