"""A dimension's name as the value of `along`. The bridge of a labelled array finds its axis."""

from __future__ import annotations

from typing import Any

from .._core.info import Arg, OpInfo, is_several


def _items(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def is_named(info: OpInfo, arg: Arg, value: Any) -> bool:
    """Whether the argument is the op's `along`, and holds names in place of numbers."""
    if arg.name != info.along:
        return False
    return bool(items := _items(value)) and all(isinstance(item, str) for item in items)


def with_names(arg: Arg, value: Any) -> Any:
    """The canonical form of such a value: a tuple where the numbers would be one."""
    names = tuple(map(str.__str__, _items(value)))
    return names if is_several(arg) or len(names) > 1 else names[0]


def nothing_is_named(info: OpInfo, value: Any) -> TypeError:
    names = " and ".join(map(repr, _items(value)))
    return TypeError(
        f"{info.name}: '{info.along}' is {names}, but only xarray's and pandas' objects have "
        "names for their dimensions; give the number of the axis"
    )
