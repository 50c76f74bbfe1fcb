"""What an op's labels tell the transforms. Those named side_effect are MindSpore's."""

from __future__ import annotations

from .info import OpInfo


def draws_random(info: OpInfo) -> bool:
    return bool(info.labels.get("side_effect_hidden"))


def has_effects(info: OpInfo) -> bool:
    """It draws random numbers, or does input and output."""
    return draws_random(info) or bool(info.labels.get("side_effect_io"))


def watches_cotangents(info: OpInfo) -> bool:
    """It returns its tensor, and its `grad` is a hook that need not be linear."""
    return bool(info.labels.get("side_effect_backprop_mem"))


def only_picks(info: OpInfo) -> bool:
    """It gives elements of its first argument, and computes nothing with them."""
    return bool(info.labels.get("_only_picks"))


def has_no_gradient(info: OpInfo) -> bool:
    """It stands for some other function, and its `grad` raises an error that names that one."""
    return bool(info.labels.get("_has_no_gradient"))
