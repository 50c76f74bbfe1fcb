"""Nested tuples, lists and dicts of values. They are walked in runtime/engine/trees.pxi."""

from .._engine import filled, leaves, matched, tree_map

__all__ = ["filled", "leaves", "matched", "tree_map"]
