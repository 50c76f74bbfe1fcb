"""A `cython` body as text: its tokens, what Cython could not bear, and edits that keep places."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from .. import limits
from ..spec import code
from ..spec.document import Text

# An unclosed string matches too, or each of its quotes would start another search.
_STRING = r"""(?>"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)"""
_NAME = r"[^\W\d][\w\x80-\U0010ffff]*"  # \w lacks combining marks
# A name comes with the test that follows it, if only Python can make that test.
TOKEN = re.compile(
    rf"{_STRING}|\#.*|(?<![\w.])(?P<name>{_NAME})"
    rf"(?P<test>[ ]+is[ ]+(?:not[ ]+)?None\b|[ ]*[=!]=[ ]*{_STRING}"
    rf"|[ ]+(?:not[ ]+)?in[ ]*\((?:[ ]*{_STRING}[ ]*,)+[ ]*{_STRING}?[ ]*\))?"
)
_NESTING = re.compile(
    rf"{_STRING}|\#.*|\\\n|(?P<opens>\b(?:min|max|divmod)[ ]*\(|[(\[{{])"
    r"|(?P<closes>[)\]}])|(?P<ends>[,;\n])|(?P<nests>[-+*/%~&|^@<]|\b(?:not|and|or|if|lambda)\b)"
)
# Cython's work doubles with each further argument of these, so they count as several levels.
_DOUBLING = {"min": 20, "max": 20, "divmod": 40}


def check_nesting(text: Text) -> None:
    """Cython's passes recurse, and its parser does so in C, where too much is a crash."""
    depth = 0
    brackets: list[tuple[int, int, int]] = []  # the depth before it, in it, and added by a comma
    for token in _NESTING.finditer(text.value):
        match token.lastgroup:
            case "opens":
                step = _DOUBLING.get(token[0].rstrip(" ("), 0)
                brackets.append((depth, depth + 1, step))
                depth += step or 1
            case "closes" if brackets:
                depth = brackets.pop()[0] + 1
            case "ends" if not brackets:
                depth = 0
            case "ends" if token[0] == ",":
                before, inside, step = brackets[-1]
                brackets[-1] = before, (depth := inside + step), step
            case "nests":
                depth += 1
        if depth > limits.BODY_DEPTH:
            raise code.too_deep(text, token.start())


@dataclass(frozen=True)
class BodyLine:
    code: str
    edits: tuple[tuple[int, int], ...]  # where a replacement ends, and how much longer it is

    def original_column(self, column: int) -> int:
        return column - sum(growth for end, growth in self.edits if end <= column)


def rewritten(source: str, replacement: Callable[[re.Match[str]], str]) -> tuple[BodyLine, ...]:
    pieces, done, line, column = [], 0, 0, 0
    edits: dict[int, list[tuple[int, int]]] = {}
    for match in TOKEN.finditer(source):
        if (new := replacement(match)) != match[0]:
            pieces.append(source[done : match.start()] + new)
            done = match.end()
            *ended, last = pieces[-1].split("\n")
            line, column = line + len(ended), len(last) + (0 if ended else column)
            edits.setdefault(line, []).append((column, len(new) - len(match[0])))
    lines = "".join([*pieces, source[done:]]).rstrip().split("\n")
    return tuple(BodyLine(text, tuple(edits.get(i, ()))) for i, text in enumerate(lines))
