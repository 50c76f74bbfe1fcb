"""The trace of jet.

It computes all the terms of a call's results at once, and drops what the rules made on the way. So
a long program needs no deep stack, and keeps only the series of the values that it still holds.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._calls.call import Call
from ..._core.trace import ambient
from ..inference import placeholder
from .recurrences import Links, Recurrence, returned_tensors
from .rules import RuleTrace, SeriesTrace
from .series import Series, extend


class JetTrace(SeriesTrace):
    def __init__(
        self, order: int, recurrence_for: Callable[[Call, Links], type[Recurrence] | None]
    ) -> None:
        super().__init__()
        self.order, self.recurrence_for = order, recurrence_for

    def parts(self, value: Any) -> list[Any]:
        """The value as outer transforms see it, and then its terms. None stands for zero."""
        series = self.link(value)
        return [self.unwrapped(value), *(series.terms[1:] if series else [None] * self.order)]

    def joined(self, parts: Sequence[Any]) -> Any:
        return self.paired(parts[0], Series(list(parts)))

    def track(
        self, call: Call, values: Sequence[Any], results: Sequence[Any], links: Links
    ) -> Sequence[Any]:
        outputs: Sequence[Series | None]
        if ambient.get():
            call.op.grad.check_has_rules(call, values, results, [*links])
            outputs = [
                None if each is None else Series([each, *[placeholder(each)] * self.order])
                for each in returned_tensors(call, results)
            ]
        else:
            with RuleTrace(self.recurrence_for) as rules, np.errstate(all="ignore"):
                outputs = rules.series_of(call, values, results, links)
                extend([*filter(None, outputs)], self.order)
        return self.with_series(call, results, outputs)
