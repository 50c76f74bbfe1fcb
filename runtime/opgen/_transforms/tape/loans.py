"""Decides which primals reverse mode need not copy at the start."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core.dtypes import is_inexact
from ..._core.labels import sparse_argument
from ..._engine import Borrowed, may_reach, ops_in_sight
from .snapshots import snapshot

_WORTH_DEFERRING = 2**15  # bytes; a smaller primal is always copied at the start
_WORTH_A_SEARCH = 2**17  # bytes; a smaller primal is copied sooner than a function is searched
# The shape and dtype of each table that a sparse gather has taken. So a gather that no search finds
# costs a copy only in its first step.
_known_tables: set[tuple[Any, Any]] = set()


def _may_stay(primal: Any, least_bytes: int) -> bool:
    """An array of integers may not: it goes to the function as it is, to write to."""
    return type(primal) is np.ndarray and primal.nbytes >= least_bytes and is_inexact(primal.dtype)


class Loans:
    """The primals that a transform works on in place, for good or at first.

    One that its function cannot write to is *borrowed*: it is copied only if something that
    outlasts the transform needs its values. One that may be the table of a sparse gather is
    *deferred*: it is copied when another op first takes it. Any other is copied at the start.
    """

    def __init__(self, primals: Sequence[Any], function: Sequence[Any]) -> None:
        """`function` has the function, and the arguments that it gets beside the primals."""
        large = [each for each in primals if _may_stay(each, _WORTH_A_SEARCH)]
        simple = [each for each in large if each.dtype.char in "efd" and each.flags.c_contiguous]
        self.arrays = simple if simple and not may_reach(function, simple) else []
        self.borrowed = Borrowed(self.arrays) if self.arrays else None
        self.gathers_rows = len(self.arrays) < len(large) and any(
            sparse_argument(op.info) is not None for op in ops_in_sight(function)
        )
        # By the id of a deferred primal's view: the view, until its copy takes its place.
        self.deferred: dict[int, Any] = {}
        self.tables: set[int] = set()  # the ids of the arrays that a sparse gather has taken

    def taken(self, primal: Any) -> Any:
        """What the transform works on: a view, which the caller cannot reshape, or a copy."""
        if not _may_stay(primal, _WORTH_DEFERRING):
            return snapshot(primal)
        if id(primal) in map(id, self.arrays):
            return primal.view()
        if not (self.gathers_rows or (primal.shape, primal.dtype) in _known_tables):
            return snapshot(primal)
        view = primal.view()
        self.deferred[id(view)] = view
        return view

    def as_table(self, value: Any) -> Any:
        """The array from which a sparse gather takes its rows."""
        table = self.current(value)
        self.tables.add(id(table))
        if _may_stay(table, _WORTH_DEFERRING):
            _known_tables.add((table.shape, table.dtype))
        return table

    def current(self, value: Any) -> Any:
        """The copy of a deferred primal, if it has one yet. Else the value."""
        return self.deferred.get(id(value), value)

    def settled(self, value: Any) -> Any:
        """The copy of a deferred primal, which is made only once. Else the value."""
        if self.deferred.get(id(value)) is value is not None:
            self.deferred[id(value)] = snapshot(value)
        return self.current(value)
