"""The text of a failure, which fits a screen however large the inputs are."""

from __future__ import annotations

import tempfile
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.dtypes import is_float
from .._core.info import OpInfo
from .._core.trees import leaves

_MOST_LINES, _MOST_CHARACTERS = 8, 600  # of a message
_MOST_NUMBERS = 12  # of an argument that is written out


def shortened(text: str) -> str:
    kept = "\n".join(text.splitlines()[:_MOST_LINES])[:_MOST_CHARACTERS]
    return kept if kept == text.rstrip("\n") else f"{kept} ..."


def source_of(value: Any) -> str:
    """Python source that evaluates to `value`."""
    if isinstance(value, np.ndarray | np.generic):
        dtype = "ml_dtypes.bfloat16" if value.dtype.name == "bfloat16" else repr(value.dtype.name)
        if value.size == 0:
            return f"np.zeros({value.shape}, {dtype})"
        items = (value.astype(float) if is_float(value.dtype) else value).tolist()
        return f"np.array({source_of(items)}, {dtype})"
    if isinstance(value, tuple):
        return f"({', '.join(map(source_of, value))}{',' * (len(value) == 1)})"
    if isinstance(value, list):
        return f"[{', '.join(map(source_of, value))}]"
    if isinstance(value, float) and not np.isfinite(value):
        return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    if isinstance(value, np.dtype):
        return repr(value.name)
    if isinstance(value, type | np.ufunc):
        return f"{'np.' * (getattr(np, value.__name__, None) is value)}{value.__name__}"
    return repr(value)


def _is_long(value: Any) -> bool:
    return sum(getattr(leaf, "size", 1) for leaf in leaves(value)) > _MOST_NUMBERS


def _stored(value: Any, key: str, arrays: dict[str, Any]) -> str:
    """Python source that reads `value` from `saved`. The arrays to save are added to `arrays`."""
    if isinstance(value, np.ndarray):
        is_bfloat = value.dtype.name == "bfloat16"  # .npy files have no such dtype
        arrays[key] = value.astype(np.float32) if is_bfloat else value
        return f"saved[{key!r}]" + (".astype(ml_dtypes.bfloat16)" if is_bfloat else "")
    if not isinstance(value, tuple | list):
        return source_of(value)
    if {*map(type, value)} in ({int}, {float}, {bool}):
        arrays[key] = np.array(value)
        return f"{type(value).__name__}(saved[{key!r}].tolist())"
    items = [_stored(item, f"{key}.{index}", arrays) for index, item in enumerate(value)]
    return f"({', '.join(items)},)" if isinstance(value, tuple) else f"[{', '.join(items)}]"


def _saved(arrays: dict[str, Any]) -> str:
    """Saves a new .npz file and gives its path. np.savez cannot take an array named `file`."""
    with (
        tempfile.NamedTemporaryFile(prefix="opgen-", suffix=".npz", delete=False) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
    return file.name


def call_source(function: str, info: OpInfo, args: Sequence[Any]) -> str:
    """A call that can be pasted. It reads its long arguments from a new temporary file."""
    arrays: dict[str, Any] = {}
    sources = {
        arg.name: _stored(value, arg.name, arrays) if _is_long(value) else source_of(value)
        for arg, value in zip(info.args, args, strict=True)
    }
    lines = "".join(f"        {name}={shortened(text)},\n" for name, text in sources.items())
    if arrays:
        try:
            path = _saved(arrays)
        except OSError as error:
            return f"    It is too long to show, and could not be saved: {error}"
        lines = lines.replace("saved[", f"(saved := np.load({path!r}))[", 1)
    return f"    {function}(\n{lines}    )"
