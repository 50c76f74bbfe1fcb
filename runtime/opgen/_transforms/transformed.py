"""The function that a transform returns."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

_Function = Callable[..., Any]


class _Implementation(functools.partial[Any]):
    made_by: tuple[_Function, tuple[Any, ...]]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.made_by


def result_of(transform: _Function, fun: _Function, *options: Any) -> Callable[..., _Function]:
    """Like `functools.wraps(fun)`, for what `transform(fun, *options)` returns.

    The result is pickled as that public call. cloudpickle would otherwise store the closure with
    all that it refers to.
    """

    def wrap(closure: _Function) -> _Function:
        implementation = _Implementation(closure)
        implementation.made_by = transform, (fun, *options)

        @functools.wraps(fun, updated=())
        def transformed(*args: Any, **kwargs: Any) -> Any:
            return implementation(*args, **kwargs)

        return transformed

    return wrap
