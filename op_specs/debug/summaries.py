"""Hands the values of the summary ops to an open `opgen.SummaryRecord`."""

import threading
from collections.abc import Callable
from typing import Any

# For each open record, in order: the thread that opened it, and what takes (kind, name, value).
listeners: list[tuple[int, Callable[[str, str, Any], None]]] = []


def send(kind: str, name: str, value: Any) -> None:
    """The thread's own latest record gets it. Else the latest of all, as JAX and Dask need."""
    if everyone := listeners.copy():
        own = [each for each in everyone if each[0] == threading.get_ident()]
        _, listen = (own or everyone)[-1]
        listen(kind, name, value)
