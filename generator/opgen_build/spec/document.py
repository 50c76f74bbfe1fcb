"""A spec file as a tree of located, uninterpreted text."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from .. import limits
from ..diagnostics import Location, Report, SpecError, line_starts, suggest

_PROPERTIES = re.compile(r"(?:(?:&[\w-]+|!!str) +)*")  # an anchor or a tag, before a value
_WIDEST_GAP = 2000  # how far to search for a character; one further off was written as an escape
QUOTES_HINT = (
    "inside {} or [], a value that holds a comma or a bracket needs quotes; "
    "add them, or put each key or item on its own line"
)


@dataclass(frozen=True)
class Text:
    value: str
    location: Location
    style: str = ""  # empty if plain, else the quote or block character
    in_flow: bool = False

    @property
    def is_null(self) -> bool:
        return not self.style and self.value in ("", "~", "null", "Null", "NULL")

    @cached_property
    def lines(self) -> list[str]:
        return self.value.split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return line_starts(self.lines)

    @cached_property
    def _offsets(self) -> list[int | None]:
        """For each character, where in the file it stands, or the last visible one before it.

        YAML only drops or changes white space, quotes and escapes, so walking the
        file and the value in step over the other characters finds them in every style.
        """
        source, line = self.location.source, self.location.line
        if self.style in ("|", ">"):
            start = source.line_starts[line]
        else:
            start = source.line_starts[line - 1] + self.location.column - 1
            properties = _PROPERTIES.match(source.text, start)
            start = (properties.end() if properties else start) + bool(self.style)
        last, offsets = None, list[int | None]()
        for char in self.value[: limits.CODE_CHARACTERS]:
            found = -1 if char.isspace() else source.text.find(char, start, start + _WIDEST_GAP)
            if found >= 0:
                last, start = found, found + 1
            offsets.append(last)
        return offsets

    def at(self, offset: int) -> Location:
        """Where the character at `offset` in the value stands in the file."""
        found = self._offsets[max(0, min(offset, len(self._offsets) - 1))] if self.value else None
        return self.location if found is None else self.location.source.location(found)

    def at_line(self, line: int, column: int) -> Location:
        """Like `at`, for a line (from 1) and a column (from 0) of the value."""
        return self.at(self._line_starts[min(line - 1, len(self.lines))] + column)

    def fault(self, message: str, hint: str, offset: int = 0) -> SpecError:
        return SpecError(self.at(offset), message, hint)

    def hint_if_cut(self, otherwise: str) -> str:
        """The hint to add quotes if this is unquoted in {} or [], where a comma cuts it short."""
        return QUOTES_HINT if self.in_flow and not self.style else otherwise


@dataclass(frozen=True, slots=True)
class Items:
    items: tuple[Node, ...]
    location: Location


@dataclass(frozen=True, slots=True)
class Table:
    entries: dict[str, tuple[Text, Node]]
    location: Location

    def get(self, key: str) -> Node | None:
        return self.entries[key][1] if key in self.entries else None

    def check_keys(self, known: Collection[str], report: Report) -> None:
        for name, (key, value) in self.entries.items():
            if name not in known:
                cut = key.in_flow and isinstance(value, Text) and not value.value
                hint = QUOTES_HINT if cut else suggest(name, known)
                if ":" in name:
                    hint = "put a space after the colon"
                report.error(key.location, f"unknown key '{name}'", hint)


Node = Text | Items | Table


def mismatch(node: Node, what: str, expected: str, example: str) -> SpecError:
    found = {Items: "a list", Table: "a mapping"}.get(type(node))
    if isinstance(node, Text):
        found = "nothing" if node.is_null else f"'{node.value[:40]}'"
    return SpecError(node.location, f"{what} must be {expected}, not {found}", example)


def as_text(node: Node, what: str) -> Text:
    if isinstance(node, Text) and not node.is_null and node.value.strip():
        return node
    hint = "text with ': ' in it, or that starts with [ or {, needs quotes or a block after `|`"
    raise mismatch(node, what, "text", "give it a value" if isinstance(node, Text) else hint)


def as_table(node: Node, what: str) -> Table:
    if isinstance(node, Text) and node.is_null:
        return Table({}, node.location)
    if isinstance(node, Table):
        return node
    raise mismatch(node, what, "a mapping", "write indented `key: value` lines")


def as_items(node: Node) -> tuple[Node, ...]:
    """A list, where one item may also stand alone."""
    if isinstance(node, Text) and node.is_null:
        return ()
    return node.items if isinstance(node, Items) else (node,)


def as_flag(node: Node | None, what: str) -> bool:
    if node is None:
        return False
    if isinstance(node, Text) and node.value.lower() in ("true", "false"):
        return node.value.lower() == "true"
    raise mismatch(node, what, "true or false", "write true or false")
