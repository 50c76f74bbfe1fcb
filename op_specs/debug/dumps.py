"""The work of the debugging ops."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import ops

Pair = tuple[Any, int | None]


def save(file: Any, x: Any) -> None:
    if isinstance(file, str | os.PathLike) and os.path.basename(file):
        Path(file).parent.mkdir(parents=True, exist_ok=True)
    elif not hasattr(file, "write"):
        raise TypeError(f"the path must be text or a Path that names a file, not {file!r}")
    # np.load would give raw bytes for bfloat16.
    np.save(file, x.astype("float32") if x.dtype.name == "bfloat16" else x, allow_pickle=False)


def whole_batch(file: Pair, x: Pair) -> None:
    ops.tensor_dump(file[0], x[0])


def through_hook(hook: Callable[[Any], Any], cotangent: Any) -> Any:
    result = hook(cotangent.copy())  # other ops may share it
    if result is None:
        return cotangent
    result = result if hasattr(result, "astype") else np.asarray(result)
    return np.broadcast_to(result.astype(cotangent.dtype), cotangent.shape)


def _summary(x: Any, count: int) -> str:
    shown = [*map(str, x.flat[: None if count < 0 else count])]
    values = ", ".join(shown + ["..."] * (len(shown) < x.size))
    return f"{x.dtype}[{', '.join(map(str, x.shape))}] = [{values}]"


def check(condition: Any, data: Sequence[Any], count: int) -> None:
    if not condition.all():
        shown = " and ".join(_summary(x, count) for x in data)
        raise AssertionError("Assert failed" + f", with {shown}" * bool(data))


def all_items(condition: Pair, data: Pair, count: Pair) -> None:
    """The message shows the first item that fails."""
    holds, shown = condition[0], data[0]
    if holds.shape[:1] == (0,) and condition[1] == 0:
        return
    if condition[1] is not None:
        holds = np.all(holds, tuple(range(1, holds.ndim)))
    if data[1] is not None:
        first = 0 if condition[1] is None else np.argmin(holds)
        shown = [np.take(x, first, 0) if x.shape[0] else x for x in shown]
    ops.assert_(holds, shown, count[0])
