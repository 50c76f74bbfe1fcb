"""Reads the op labels that matter to transforms. Those named side_effect are MindSpore's."""

from __future__ import annotations

from .info import OpInfo


def draws_random(info: OpInfo) -> bool:
    return bool(info.labels.get("side_effect_hidden"))


def has_effects(info: OpInfo) -> bool:
    """Whether the op draws random numbers, or does input or output."""
    return draws_random(info) or bool(info.labels.get("side_effect_io"))


def watches_cotangents(info: OpInfo) -> bool:
    """Whether the op returns its tensor as it is, with a hook as `grad` that need not be linear."""
    return bool(info.labels.get("side_effect_backprop_mem"))


def sparse_argument(info: OpInfo) -> int | None:
    """The position of the table, if the op's `grad` makes a RowTensor from that one's shape."""
    name = info.labels.get("sparse_grad")
    return info._positions.get(name) if isinstance(name, str) else None


def only_picks(info: OpInfo) -> bool:
    """Whether the op only selects elements of its first argument, with no arithmetic."""
    return bool(info.labels.get("_only_picks"))


def has_no_gradient(info: OpInfo) -> bool:
    """Whether the op wraps a function with no gradient; its `grad` raises an error naming it."""
    return bool(info.labels.get("_has_no_gradient"))
