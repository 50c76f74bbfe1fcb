"""Times several forms of one op in turns, so that a change in load affects them all alike."""

from __future__ import annotations

import functools
import math
import statistics
import timeit
from collections.abc import Sequence

from .._calls.op import Op
from .._verify.cases import Case

_SAMPLE_SECONDS = 0.002
_CASE_SECONDS = 0.25
_FEWEST_SAMPLES, _MOST_SAMPLES = 3, 21


def _sample(op: Op, case: Case, calls: int) -> float:
    if any(any(case.ranges(index)) for index in op.info._written):
        # Repeated writes could take the values out of their range.
        copies = [case.copied() for _ in range(calls)]
        return timeit.timeit(lambda: op(*copies.pop(), None), number=calls) / calls
    args = case.copied() if op.info._written else case.args
    return timeit.timeit(functools.partial(op, *args, None), number=calls) / calls


def median_seconds(forms: Sequence[Op], case: Case) -> list[float]:
    """The median time of one call, for each form."""
    # Call twice, since the first call also builds a plan.
    once = [min(_sample(op, case, 1) for _ in range(2)) for op in forms]
    calls = [math.ceil(_SAMPLE_SECONDS / max(seconds, 1e-7)) for seconds in once]
    rounds = int(_CASE_SECONDS / sum(max(seconds, _SAMPLE_SECONDS) for seconds in once))
    samples: list[list[float]] = [[] for _ in forms]
    for turn in range(min(max(rounds, _FEWEST_SAMPLES), _MOST_SAMPLES)):
        for index in sorted(range(len(forms)), reverse=bool(turn % 2)):
            samples[index].append(_sample(forms[index], case, calls[index]))
    return [statistics.median(each) for each in samples]
