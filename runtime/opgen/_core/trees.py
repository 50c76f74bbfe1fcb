"""Nested tuples, lists and dicts of values. They are walked in runtime/engine/trees.pxi."""

from collections.abc import Iterable, Sequence
from typing import Any

from .._engine import filled, leaves, matched, tree_map

__all__ = ["filled", "leaves", "matched", "replaced", "tree_map"]


def replaced(values: Sequence[Any], places: Iterable[int], others: Iterable[Any]) -> list[Any]:
    """The values, with `others` at those `places`."""
    return [*(dict(enumerate(values)) | dict(zip(places, others, strict=True))).values()]
