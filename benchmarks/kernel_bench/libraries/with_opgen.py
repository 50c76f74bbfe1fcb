"""opgen's ops, built as a user builds them and called by their public functions."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import opgen
import opgen_build

from ..case import Run, as_tuple, in_floats


@functools.cache
def built(specs: Path) -> ModuleType:
    return opgen_build.load(specs)


def run(op: Callable[..., Any], arguments: Sequence[Any], cotangents: Sequence[Any]) -> Run:
    if not cotangents:
        return functools.partial(op, *arguments)
    function, primals = in_floats(op, arguments)
    integers = len(as_tuple(op(*arguments))) - len(cotangents)
    if integers:
        return _with_integer_results(function, primals, tuple(cotangents), integers)
    cotangent = tuple(cotangents) if len(cotangents) > 1 else cotangents[0]

    def value_and_gradient() -> tuple[Any, ...]:
        results, pullback = opgen.vjp(function, *primals)
        return *as_tuple(results), *pullback(cotangent)

    return value_and_gradient


def _with_integer_results(
    function: Callable[..., Any], primals: Sequence[Any], cotangents: tuple[Any, ...], count: int
) -> Run:
    def split(*floats: Any) -> tuple[Any, Any]:
        results = as_tuple(function(*floats))
        return results[count:], results[:count]

    def value_and_gradient() -> tuple[Any, ...]:
        results, pullback, integers = opgen.vjp(split, *primals, has_aux=True)
        return *integers, *results, *pullback(cotangents)

    return value_and_gradient
