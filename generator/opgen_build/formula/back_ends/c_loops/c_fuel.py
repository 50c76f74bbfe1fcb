"""Decides where loops spend *fuel*, and so look for Ctrl-C. Light steps do so in stretches."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.kinds import Kind
from ...ir.statements import Loop, is_over_slices, loops_in
from ...scheduling.across import is_foreseen
from ..c_functions import Nest

_SURELY_SHORT = 64  # steps; an innermost loop of at most so many spends none


def needs_none(loop: Loop, around: Sequence[Loop]) -> bool:
    """Whether its own steps need spend none. Those of a total spend it by blocks."""
    count = loop.extent.value if loop.extent.op is Kind.CONST else None
    is_short = isinstance(count, int) and count <= _SURELY_SHORT
    if any(each.has_short_slices for each in around) and loop.is_independent:
        is_short = is_short or is_foreseen(loop.extent)
    return (is_short or bool(loop.totals)) and not loops_in(loop)


def suits_stretches(loop: Loop, around: Sequence[Loop]) -> bool:
    is_plain = not (loop.until or loop.is_reversed or loop.is_short or is_over_slices(loop))
    return is_plain and not loops_in(loop) and not needs_none(loop, around)


def in_stretches(steps: Nest, first: str, last: str, lanes: str = "1", lead: str = "") -> Nest:
    """`steps` runs those from `block` up to `end`. The first stretch may have a `lead` of steps."""
    return Nest(f"OG_IN_STRETCHES({first}, {last}, {lead or 0}, {lanes},", [steps], ")")
