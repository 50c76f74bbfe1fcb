"""Asks NumPy for the dtypes in which it computes an elementwise function, and for limits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir.graph import (
    PY_BOOL,
    PY_FLOAT,
    PY_INT,
    PY_OTHER,
    FormulaError,
    Graph,
    Level,
    Node,
    itemsize,
)
from ...ir.promotion import cast
from ..vocabulary import FUNCTIONS_OF

_WEAK = {PY_BOOL: np.dtype(bool), PY_INT: int, PY_FLOAT: float}


def loop_types(name: str, operands: Sequence[Node]) -> list[str]:
    """For each operand and then the result: its dtype, or "" where a formula has the right one."""
    strong = [node.type for node in operands if node.level > Level.HOST]
    ufunc = getattr(np, name, None) if name in FUNCTIONS_OF["np"] else None
    if not strong or any(node.type == PY_OTHER for node in operands):
        return [""] * (len(operands) + 1)
    if not isinstance(ufunc, np.ufunc):
        is_narrow = min(map(itemsize, strong)) <= 2
        if is_narrow and (
            ufunc is None
            or name in ("angle", "sinc")
            or (name in ("round", "around") and strong == ["bool"])
        ):
            raise FormulaError(f"{name}() gets a dtype of under 32 bits", "convert it to float32")
        return [""] * (len(operands) + 1)
    given: list[Any] = [_WEAK.get(node.type) or np.dtype(node.type) for node in operands]
    try:
        *types, result = (dtype.name for dtype in ufunc.resolve_dtypes((*given, None)))
    except TypeError:
        shown = " and ".join(node.type.removeprefix("py-") for node in operands)
        raise FormulaError(f"np.{name} does not take {shown}", "convert it first") from None
    pairs = zip(operands, types, strict=True)
    keeps = result == "bool"  # a test of integers goes by their values
    return [*("" if keeps or node.level == Level.HOST else dtype for node, dtype in pairs), result]


def limit_of(graph: Graph, kind: str, dtype: str, name: str) -> Node:
    """A member of `np.finfo` or `np.iinfo`."""
    try:
        value = getattr(getattr(np, kind)(dtype), name)
        if isinstance(value, np.floating):
            return cast(graph, graph.literal(float(value)), value.dtype.name)
        return graph.literal(int(value))
    except (AttributeError, TypeError, ValueError):
        raise FormulaError(f"np.{kind} of {dtype} has no such number", "write its value") from None
