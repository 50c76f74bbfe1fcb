"""Parses a body with Python's parser.

Cython-only syntax is first replaced with Python of the same length, so that every offset stays: a
cast and `&` become a unary plus, and a `cdef` statement becomes the name `_`.
"""

from __future__ import annotations

import ast
import keyword
import re
from dataclasses import dataclass

from .. import limits
from ..diagnostics import SpecError, line_starts
from ..spec import code
from ..spec.document import Text
from .tokens import STRING, nested, split

_CAST = re.compile(r"<([^<>\n?]+)\??>")
_OPENED = re.compile(r" *\(")
_SUFFIX = re.compile(r"[uUlL]+$")
_NESTING = re.compile(
    rf"{STRING}|\#.*|\\\n|(?P<opens>[(\[{{])|(?P<closes>[)\]}}])|(?P<ends>[,;\n])"
    r"|(?P<nests>[-+*/%~&|^@<]|\b(?:not|and|or|if|lambda)\b)"
)
_AT_BUILD_TIME = {"IF": "if", "ELIF": "elif", "ELSE": "else"}
_KEYWORDS = {*keyword.kwlist, *_AT_BUILD_TIME, "by"} - {"None", "True", "False"}

Span = tuple[int, int]


def check_nesting(text: Text) -> None:
    """Refuses deeply nested code. Cython's passes recurse, and its compiled parser would crash."""
    depth = 0
    brackets: list[int] = []  # the depth before each open bracket
    for token in _NESTING.finditer(text.value):
        match token.lastgroup:
            case "opens":
                brackets.append(depth)
                depth += 1
            case "closes" if brackets:
                depth = brackets.pop() + 1
            case "ends" if not brackets:
                depth = 0
            case "ends" if token[0] == ",":
                depth = brackets[-1] + 1
            case "nests":
                depth += 1
        if depth > limits.BODY_DEPTH:
            raise code.too_deep(text, token.start())


@dataclass(frozen=True)
class Declaration:
    """A `cdef` statement, or a line of a `cdef:` block."""

    span: Span  # without the keyword
    values: tuple[Span | None, ...]  # what follows `=`, for each name


class Syntax:
    """A body's syntax tree, with tables of its Cython-only parts, keyed by their start offset."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self.casts: dict[int, Span] = {}  # the span of each cast's type
        self.addresses: set[int] = set()
        self.suffixes: dict[int, str] = {}
        self.declarations: dict[int, Declaration] = {}
        self.blocks: set[int] = set()  # `cdef:`, as an `if`
        self.counted_loops: set[int] = set()  # `for i from 0 <= i < n`
        self.verbatim: dict[int, Span] = {}  # `DEF` statements
        self.spans: dict[ast.AST, Span] = {}
        self._suffix_ends: dict[int, int] = {}  # by where they start
        self._masked = list(text.value)
        self._mask_tokens()
        self._find_declarations()
        self.initial_values = self._parse_initial_values()
        for start, declaration in self.declarations.items():
            self._hide(start, declaration.span[1])
        self.tree = self._parse(self._masked)

    def start(self, node: ast.AST) -> int:
        return self.spans[node][0]

    def source(self, node: ast.AST) -> str:
        return self.text.value[slice(*self.spans[node])]

    def fault(self, node: ast.AST, message: str, hint: str) -> SpecError:
        return self.text.fault(message, hint, self.start(node))

    def _put(self, start: int, end: int, mask: str) -> None:
        blank = (char if char == "\n" else " " for char in self._masked[start + len(mask) : end])
        self._masked[start:end] = [*mask, *blank]

    def _hide(self, start: int, end: int) -> None:
        self._put(start, end, "_")

    def _mask_tokens(self) -> None:
        source, done, follows_value = self.text.value, 0, False
        statement, opening = 0, ""  # the current statement's start, and its first word
        for token, _ in nested(source):
            start, end, word, kind = *token.span(), token[0], token.lastgroup
            if start < done:
                continue
            if not opening:
                statement, opening = start, word
            if word == "<" and not follows_value and (cast := _CAST.match(source, start)):
                self.casts[start], done = cast.span(1), cast.end()
                self._put(start, done, "+")
            elif word == "&" and not follows_value:
                self.addresses.add(start)
                self._put(start, end, "+")
            elif kind == "number" and (suffix := _SUFFIX.search(word)):
                self.suffixes[start] = suffix[0].upper()
                self._suffix_ends[start + suffix.start()] = end
                self._put(start + suffix.start(), end, "")
            elif kind == "string" and word[:2] in ("c'", 'c"'):
                self._put(start, start + 1, "b")
            elif word == "sizeof" and (opened := _OPENED.match(source, end)):
                closing = (t.start() for t, depth in nested(source, opened.end()) if depth < 0)
                done = next(closing, len(source))
                self._put(opened.end(), done, "")
            elif word == "from" and opening == "for":
                self.counted_loops.add(statement)
                self._put(start, end, "in")
            elif word == "by" and statement in self.counted_loops:
                self._put(start, end, ",")
            elif word == "DEF" and start == statement:
                done = self._statement_end(start)
                self.verbatim[start] = start, done
                self._hide(start, done)
            elif word in _AT_BUILD_TIME:
                self._put(start, end, _AT_BUILD_TIME[word])
            is_name = kind == "name" and word not in _KEYWORDS
            follows_value = is_name or kind in ("number", "string", "closes")
            opening = "" if word in ("\n", ";") else opening

    def _statement_end(self, start: int) -> int:
        end = start
        for token, depth in nested(self.text.value, start):
            if token[0] in ("\n", ";") and depth <= 0:
                break
            end = token.end()
        return end

    def _find_declarations(self) -> None:
        source, block = self.text.value, -1  # the indentation of the `cdef:` that is open
        for before, _ in split(source, "\n;"):
            words = nested(source, before)
            first, second = (next(words, (None,))[0] for _ in range(2))
            if first is None or first[0] in ("\n", ";"):
                continue
            start = first.start()
            indentation = start - source.rfind("\n", 0, start) - 1
            block = block if indentation > block else -1
            if first[0] == "cdef" and second and second[0] == ":":
                self.blocks.add(start)
                self._put(start, second.start(), "if 1")
                block = indentation
                if (rest := next(words, (None,))[0]) and rest[0] != "\n":
                    self._declare(rest.start(), rest.start())
            elif first[0] == "cdef":
                self._declare(start, first.end())
            elif block >= 0:
                self._declare(start, start)

    def _declare(self, statement: int, start: int) -> None:
        source, end = self.text.value, self._statement_end(statement)
        sides = [split(source, "=", *span) for span in split(source, ",", start, end)]
        values = ((both[1][0], both[-1][1]) if both[1:] else None for both in sides)
        self.declarations[statement] = Declaration((start, end), tuple(values))

    def _parse_initial_values(self) -> dict[Span, ast.expr]:
        """Parses the declarations' initial values as one list, each at its own offset."""
        spans = [span for found in self.declarations.values() for span in found.values if span]
        if not spans:
            return {}
        chars = [char if char == "\n" else " " for char in self._masked]
        for start, end in spans:
            chars[start - 1 : end] = [",", *self._masked[start:end]]
        line = self.text.value.rfind("\n", 0, min(self.declarations)) + 1
        chars[line : line + 2] = "[0"
        match self._parse([*chars, "\n]"]).body:
            case [ast.Expr(ast.List([_, *values]))] if len(values) == len(spans):
                return dict(zip(spans, values, strict=True))
        raise self.text.fault("syntax error: no value follows `=`", "give it one", spans[-1][0] - 1)

    def _parse(self, chars: list[str]) -> ast.Module:
        source = "".join(chars)
        tree, lines = code.parse_in_place_of(self.text, source), source.split("\n")
        starts = line_starts(lines)

        def offset(line: int, byte: int) -> int:
            text = lines[line - 1]
            column = byte if text.isascii() else len(text.encode()[:byte].decode(errors="ignore"))
            return starts[line - 1] + column

        for node in ast.walk(tree):
            if isinstance(node, ast.expr | ast.stmt | ast.pattern):
                start = offset(node.lineno, node.col_offset)
                end = offset(node.end_lineno or 1, node.end_col_offset or 0)
                self.spans[node] = start, self._suffix_ends.get(end, end)
        return tree
