"""Translated code that remembers where each part came from, for Cython's errors.

A mark in the code holds the offset in the spec's text of what follows it.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .tokens import TOKEN

_MARK = re.compile("\0(\\d+)\0")  # no spec's code may hold a NUL


def mark(offset: int) -> str:
    return f"\0{offset}\0"


def copied(source: str, start: int, end: int, spellings: Mapping[str, str] = {}) -> str:
    """A piece of the source, with other `spellings` for some words."""

    def marked(token: re.Match[str]) -> str:
        return mark(start + token.start()) + spellings.get(token[0], token[0])

    return TOKEN.sub(marked, source[start:end])


@dataclass(frozen=True)
class BodyLine:
    code: str
    places: tuple[tuple[int, int], ...]  # a column, and the offset that it came from

    def offset(self, column: int) -> int:
        return self.places[bisect_right(self.places, column, key=lambda place: place[0]) - 1][1]


def body_lines(pieces: Iterable[str]) -> tuple[BodyLine, ...]:
    lines, offset = [], 0
    for line in "\n".join(pieces).split("\n"):
        code, *rest = _MARK.split(line)
        places = [(0, int(rest[0]) if rest and not code.strip() else offset)]
        for number, piece in zip(rest[::2], rest[1::2], strict=True):
            places.append((len(code), offset := int(number)))
            code += piece
        lines.append(BodyLine(code, tuple(places)))
    return tuple(lines)
