"""Nested tuples, lists and dicts of values. None is an empty tree, as in JAX."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any


def _rebuilt(like: Any, children: Iterable[Any]) -> Any:
    if isinstance(like, dict):
        rebuilt = like.copy()
        rebuilt.update(zip(like, children, strict=True))
        return rebuilt
    if hasattr(like, "_make"):
        return like._make(children)
    return list(children) if isinstance(like, list) else tuple(children)


def _children(tree: Any) -> Iterable[Any] | None:
    if isinstance(tree, dict):
        return tree.values()
    return tree if isinstance(tree, tuple | list) else None


def leaves(tree: Any) -> Iterator[Any]:
    if (children := _children(tree)) is not None:
        for child in children:
            yield from leaves(child)
    elif tree is not None:
        yield tree


def tree_map(function: Callable[[Any], Any], tree: Any) -> Any:
    if (children := _children(tree)) is not None:
        return _rebuilt(tree, [tree_map(function, child) for child in children])
    return None if tree is None else function(tree)


def filled(tree: Any, values: Iterable[Any]) -> Any:
    """The tree with new leaves."""
    source = iter(values)
    return tree_map(lambda _: next(source), tree)


def matched(tree: Any, other: Any, what: str, prefix: bool = False) -> Iterator[Any]:
    """What `other` has for each leaf of `tree`. A leaf of a `prefix` stands for a whole subtree."""
    if _children(other) is None and (prefix or _children(tree) is None):
        yield from (other for _ in leaves(tree))
    elif isinstance(tree, dict) and isinstance(other, dict) and tree.keys() == other.keys():
        for key, child in tree.items():
            yield from matched(child, other[key], what, prefix)
    elif all(isinstance(t, tuple | list) for t in (tree, other)) and len(tree) == len(other):
        for child, counterpart in zip(tree, other, strict=True):
            yield from matched(child, counterpart, what, prefix)
    else:
        expected, came = (tree_map(lambda _: _Leaf(), part) for part in (tree, other))
        raise ValueError(f"{what} must have the structure {expected}, not {came}")


class _Leaf:
    def __repr__(self) -> str:
        return "*"
