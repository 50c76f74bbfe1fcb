"""Core dimensions in the notation of NumPy's generalised ufuncs, such as `(n),(k)->(n-k+1)`."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

Core = tuple[str, ...]
_GROUP = r"\((?:[^()]|\([^()]*\))*\)"  # a size may have one level of brackets


class Signature(NamedTuple):
    inputs: tuple[Core, ...]
    outputs: tuple[Core, ...] | None  # None if they are left to be inferred


def parsed(text: str) -> Signature:
    left, arrow, right = "".join(text.split()).partition("->")
    try:
        return Signature(_cores(left), _cores(right) if arrow else None)
    except (SyntaxError, ValueError):
        raise ValueError(
            f'op cannot read the signature {text!r}; write one such as "(n),(k)->(n-k+1)"'
        ) from None


def _cores(text: str) -> tuple[Core, ...]:
    if ",".join(groups := re.findall(_GROUP, text)) != text:
        raise ValueError(text)
    lists = (ast.parse(f"[{group[1:-1]}]", mode="eval").body for group in groups)
    return tuple(tuple(map(ast.unparse, getattr(each, "elts", ()))) for each in lists)


def renamed(size: str, names: dict[str, str]) -> str:
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), size)
