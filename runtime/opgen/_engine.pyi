from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

_Result = TypeVar("_Result")  # each generated function knows its own

ISAS: tuple[str, ...]
erf: np.ufunc
erfc: np.ufunc
expit: np.ufunc

def set_threads(count: int) -> None: ...
def get_threads() -> int: ...
def set_isa(name: str) -> None: ...
def suspend_plans(change: int) -> None: ...
def may_overlap(a: Any, b: Any) -> bool: ...
def check_targets(op: str, names: tuple[str, ...], arrays: list[Any]) -> None: ...

class Dispatcher:
    def __init__(self, kinds: str) -> None: ...
    def __call__(self, *args: Any) -> _Result: ...  # type: ignore[type-var]
    def remember(self, key: bytes, plan: Callable[[Any], Any], args: tuple[Any, ...]) -> None: ...

class Port:
    def __init__(
        self,
        name: str,
        dtype: np.dtype[Any],
        core_ndim: int,
        axis: int = -1,
        *,
        source: int = -1,
        out_item: int = -1,
        fixed: Any = None,
        shape: Sequence[int] = (),
        writes: bool = False,
        summed: bool = False,
        wanted: bool = True,
    ) -> None: ...

class Launch:
    def __init__(
        self,
        op: str,
        kernel: object,
        ports: Sequence[Port],
        results: Sequence[int],
        loop: Sequence[int],
        length: int,
        scalars: Sequence[float],
        work_sizes: Sequence[int],
    ) -> None: ...
    def __call__(self, args: tuple[Any, ...]) -> Any: ...
