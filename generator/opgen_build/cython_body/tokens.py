"""Cython's text as tokens."""

from __future__ import annotations

import re
from collections.abc import Iterator

# An unclosed string matches too, or each of its quotes would start another search.
STRING = (
    r"""(?>"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}|"(?:\\[\s\S]|[^"\\\n])*"?|'(?:\\[\s\S]|[^'\\\n])*'?)"""
)
TOKEN = re.compile(
    rf"(?P<string>[A-Za-z]{{0,2}}{STRING})|(?P<blank>\#.*|\\\n)"
    r"|(?P<name>[^\W\d][\w\x80-\U0010ffff]*)"  # \w lacks combining marks
    r"|(?P<number>\.?\d[\w.]*)|(?P<opens>[(\[{])|(?P<closes>[)\]}])"
    r"|(?P<sign><<=?|[<>=!&:]=|\n|\S)"
)


def nested(
    text: str, start: int = 0, end: int | None = None
) -> Iterator[tuple[re.Match[str], int]]:
    """Each token but comments and continuations, with the number of brackets around it."""
    depth = 0
    for token in TOKEN.finditer(text, start, len(text) if end is None else end):
        depth -= token.lastgroup == "closes"
        if token.lastgroup != "blank" and not (token[0] == "\n" and depth > 0):
            yield token, depth
        depth += token.lastgroup == "opens"


def split(text: str, signs: str, start: int = 0, end: int | None = None) -> list[tuple[int, int]]:
    """The spans between those of the `signs` that stand outside brackets."""
    spans = []
    for token, depth in nested(text, start, end):
        if depth <= 0 and token[0] in tuple(signs):
            spans.append((start, token.start()))
            start = token.end()
    return [*spans, (start, len(text) if end is None else end)]


def statements(text: str) -> Iterator[tuple[int, str]]:
    """Each statement's indentation and words, without comments."""
    for start, end in split(text, "\n"):
        if words := [token[0] for token, _ in nested(text, start, end)]:
            line = text[start:end]
            yield len(line) - len(line.lstrip()), " ".join(words)
