"""Runs an author's code on traced values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .._calls.call import Call
from .._core.dims import TraceError, UnknownSizeError
from .._core.trace import innermost


def is_untraceable(error: BaseException | None) -> bool:
    """Whether `error`, or one of its causes, may mean that code rejected a traced value.

    Libraries often wrap such a rejection in an error of their own.
    """
    if error is None or isinstance(error, TypeError | AttributeError):
        return error is not None
    return is_untraceable(error.__cause__ or error.__context__)


def traced_results(call: Call, args: Sequence[Any]) -> Sequence[Any]:
    results = call.op.kernel.evaluate(call, args)
    innermost(results)  # raises for a result that a plain call would have overwritten
    return results


def cannot(call: Call, action: str, key: str, why: str) -> TraceError:
    return TraceError(f"{call.info.name}: cannot {action}, since {why}. Add {key} to its spec")


@contextmanager
def tracing_body(call: Call, action: str, key: str) -> Iterator[None]:
    if not call.op.kernel.is_traceable:
        raise cannot(call, action, key, "it has no numpy body to trace")
    try:
        yield
    except UnknownSizeError as error:
        raise TraceError(f"{call.info.name}: cannot {action} from {call}: {error}") from error
    except Exception as error:
        if is_untraceable(error):
            raise cannot(call, action, key, f"its body cannot be traced ({error})") from error
        raise
