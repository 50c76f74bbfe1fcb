"""Indices and slices of memoryviews, arrays and pointers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from types import EllipsisType

from .c_types import Number, Pointer, View
from .values import BodyError, Need, Value, plain

Key = Value | slice | EllipsisType | None  # a slice holds the code of its bounds


class Indices(Enum):
    CHECKED = auto()  # bounds are checked, and a negative index counts from the end
    UNCHECKED = auto()
    TESTED = auto()  # like UNCHECKED, but raises for any index that would go wrong there


@dataclass(frozen=True)
class Checks:
    indices: Indices
    may_be_end: bool  # an address may be that of the end, as for an empty row
    place: str

    def index(self, key: Value, size: str) -> str:
        code = key.write(Need.LOW_BITS)
        if not size or self.indices is Indices.UNCHECKED:
            return code
        is_wide = isinstance(key.type, Number) and key.type.is_wide
        options = f"{self.indices is Indices.CHECKED:d}, {self.may_be_end:d}, {self.place}"
        return f"_og_{'wide_' * is_wide}index({code}, {size}, {options})"


def subscript(base: Value, keys: Sequence[Key], checks: Checks) -> Value:
    code = base.write(Need.EXACT)
    match base.type, keys:
        case View() as view, _:
            return _of_view(view, code, keys, checks)
        case Pointer(item, length), [Value() as key]:
            return plain(item, f"{code}[{checks.index(key, length)}]")
        case Pointer(item), [slice() as key]:
            return plain(Pointer(item), f"{code}[{_written(key)}]")
    raise BodyError("a C array takes one index at a time", "write a[i][j]")


def _written(key: slice) -> str:
    return f"{key.start or ''}:{key.stop or ''}" + (f":{key.step}" if key.step else "")


def _of_view(view: View, code: str, keys: Sequence[Key], checks: Checks) -> Value:
    sizes = [size or f"{code}.shape[{axis}]" for axis, size in enumerate(view.sizes)]
    spare = len(sizes) - sum(isinstance(key, Value | slice) for key in keys)
    if spare < 0:
        raise BodyError(f"there are too many indices for {len(sizes)} axes", "remove one")
    at = keys.index(...) if ... in keys else len(keys)
    keys = [*keys[:at], *[slice(None)] * (spare if keys[at:] else 0), *keys[at + 1 :]]
    codes, steps, left = [], [], []  # `left` has the sizes of the result
    for key in keys:
        if isinstance(key, Value):
            codes.append(checks.index(key, sizes.pop(0)))
            continue
        size, step = "1", ":"
        if isinstance(key, slice):
            size = sizes.pop(0)
            if key.step and (key.start or key.stop):  # Cython clips these wrongly; see opgen_body.h
                given = f"{key.start or '_og_ABSENT'}, {key.stop or '_og_ABSENT'}"
                bounds = f"({given}, {key.step}, {size})"
                key, step = (
                    slice(f"_og_slice_start{bounds}", f"_og_slice_stop{bounds}"),
                    f"::{key.step}",
                )
        codes.append(_written(key) if isinstance(key, slice) else "None")
        steps.append(step)
        left.append(size if key in (None, slice(None)) else "")
    code += f"[{', '.join(codes)}]" + (f"[{', '.join(steps)}]" if set(steps) - {":"} else "")
    if not (left or sizes):
        return plain(view.item, code)
    is_run = not steps or (steps == [":"] and isinstance(keys[-1], slice) and not keys[-1].step)
    found = replace(view, sizes=(*left, *sizes), is_contiguous=view.is_contiguous and is_run)
    return plain(found, code)
