"""Writes the steps that run side by side (see scheduling/tiles.py) as short loops over *copies*.

A value that differs among them is an array. The C compiler unrolls the loops over it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...scheduling.lanes import Lanes
from ..c_functions import Nest, Statement

Code = list[Statement]
ROW = "r"  # the index of rows that run side by side


class Copies(NamedTuple):
    name: str  # of their index in C
    amount: str
    lanes: Lanes  # what differs among them


Axes = tuple[Copies, ...]


class Work(NamedTuple):
    """Some code with no control flow in common, which runs once for each copy along its axes."""

    axes: Axes
    code: Sequence[Statement]
    declarations: Sequence[str] = ()
    is_last: bool = False  # whether it waits for the work of all other copies


def subscripts(axes: Axes) -> str:
    return "".join(f"[{each.name}]" for each in axes)


def dimensions(axes: Axes) -> str:
    return "".join(f"[{each.amount}]" for each in axes)


def declared(kind: str, name: str, axes: Axes, value: str, is_constant: bool = True) -> Work:
    if not axes:
        return Work((), [f"{'const ' * is_constant}{kind} {name} = {value};"])
    sizes = dimensions(axes)
    return Work(axes, [f"{name}{subscripts(axes)} = {value};"], [f"{kind} {name}{sizes};"])


def for_each(axes: Axes, code: Sequence[Statement]) -> Code:
    for each in reversed(axes) if code else ():
        code = [Nest(f"OG_EACH({each.name}, {each.amount}) {{", code)]
    return [*code]


def one_by_one(axes: Axes, code: Sequence[Statement]) -> Code:
    """Like `for_each`, for long code, which is then compiled only once."""
    for name, amount, _ in reversed(axes):
        code = [Nest(f"for (int {name} = 0; {name} < {amount}; {name}++) {{", code)]
    return [*code]


def joined(works: Iterable[Work], axes: Axes) -> Code:
    """Runs all that one copy does before the next, so that few values are live at once."""
    # Along any other axis, the code around this has picked a copy.
    works = [work._replace(axes=(*filter(axes.__contains__, work.axes),)) for work in works]
    if last := [work._replace(is_last=False) for work in works if work.is_last]:
        return [*joined((work for work in works if not work.is_last), axes), *joined(last, axes)]

    def code(*own: Copies) -> Code:
        return [line for work in works if work.axes == own for line in work.code]

    found: Code = [*(line for work in works for line in work.declarations), *code()]
    if axes[1:]:
        outer, inner = axes
        both = [*code(outer), *for_each((inner,), code(outer, inner))]
        return [*found, *for_each((inner,), code(inner)), *for_each((outer,), both)]
    return [*found, *for_each(axes, code(*axes))] if axes else found
