"""YAML as a tree of located, uninterpreted text.

PyYAML only parses here. What a scalar means depends on the key that holds it,
so none of YAML 1.1's guesses (`no` is false, `1e-5` is a string) are applied.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from .. import limits
from ..diagnostics import Location, Report, Source, SpecError, suggest

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PROPERTIES = re.compile(r"(?:(?:&[\w-]+|!!str) +)+")  # an anchor or a tag, before a value
_FALSE_SPACE = re.compile(r"^ *(?:[\w-]+:)?\xa0")
QUOTES_HINT = (
    "inside {} or [], a value that holds a comma or a bracket needs quotes; "
    "add them, or put each key or item on its own line"
)


@dataclass(frozen=True, slots=True)
class Text:
    value: str
    location: Location
    style: str = ""  # empty if plain, else the quote or block character
    in_flow: bool = False

    @property
    def is_null(self) -> bool:
        return not self.style and self.value in ("", "~", "null", "Null", "NULL")

    def at(self, offset: int) -> Location:
        """Where the character at `offset` in the value stands in the file.

        YAML only drops or changes white space, quotes and escapes, so walking the
        file and the value in step over the other characters finds it in every style.
        """
        wanted = [char for char in self.value[: offset + 1] if not char.isspace()]
        source, line, column = self.location.source, self.location.line, self.location.column
        properties = _PROPERTIES.match("".join(source.lines[line - 1 : line]), column - 1)
        column += len(properties[0]) if properties else 0
        if self.style in ("|", ">"):
            line, column = line + 1, 1
        elif self.style:
            column += 1
        matched = 0
        for number in range(line, len(source.lines) + 1):
            for index, char in enumerate(source.lines[number - 1][column - 1 :], column):
                if wanted and char == wanted[matched]:
                    matched += 1
                    if matched == len(wanted):
                        return Location(source, number, index)
            column = 1
        return self.location

    def at_line(self, line: int, column: int) -> Location:
        """Like `at`, for a line (from 1) and a column (from 0) of the value."""
        lines = self.value.split("\n")
        return self.at(sum(len(earlier) + 1 for earlier in lines[: line - 1]) + column)

    def fault(self, message: str, hint: str, offset: int = 0) -> SpecError:
        return SpecError(self.at(offset), message, hint)

    def hint_if_cut(self, otherwise: str) -> str:
        """An unquoted value in {} or [] ends at a comma, which explains most odd values there."""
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


def _mismatch(node: Node, what: str, expected: str, example: str) -> SpecError:
    found = {Items: "a list", Table: "a mapping"}.get(type(node))
    if isinstance(node, Text):
        found = "nothing" if node.is_null else f"'{node.value[:40]}'"
    return SpecError(node.location, f"{what} must be {expected}, not {found}", example)


def as_text(node: Node, what: str) -> Text:
    if isinstance(node, Text) and not node.is_null and node.value.strip():
        return node
    hint = "text with ': ' in it, or that starts with [ or {, needs quotes or a block after `|`"
    raise _mismatch(node, what, "text", "give it a value" if isinstance(node, Text) else hint)


def as_table(node: Node, what: str) -> Table:
    if isinstance(node, Text) and node.is_null:
        return Table({}, node.location)
    if isinstance(node, Table):
        return node
    raise _mismatch(node, what, "a mapping", "write indented `key: value` lines")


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
    raise _mismatch(node, what, "true or false", "write true or false")


def read_documents(path: Path, label: str, report: Report) -> list[Node]:
    start = Location(Source(path, label, ""), 1, 1)
    try:
        if path.stat().st_size > limits.FILE_BYTES:
            limit = f"{limits.FILE_BYTES // 2**20} MiB"
            raise SpecError(start, f"the file is larger than {limit}", "split it into several")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        where = Location(start.source, line, 1)
        raise SpecError(where, "the file is not UTF-8 text", "save it as UTF-8") from None
    except OSError as error:
        message = f"cannot read the file: {error.strerror}"
        raise SpecError(start, message, "check its path and permissions") from None
    source = Source(path, label, text)
    try:
        return list(_Composer(source, report).documents())
    except yaml.MarkedYAMLError as error:
        raise _explain(error, source) from None
    except yaml.reader.ReaderError as error:
        char = chr(error.character)
        before = text[: text.find(char)].split("\n")
        where = Location(source, len(before), len(before[-1]) + 1)
        message = f"the file holds the control character U+{ord(char):04X}"
        raise SpecError(where, message, "remove it, and save the file as UTF-8") from None


def _explain(error: yaml.MarkedYAMLError, source: Source) -> SpecError:
    mark = error.problem_mark or error.context_mark
    assert mark is not None
    where = Location(source, mark.line + 1, mark.column + 1)
    line = "".join(source.lines[mark.line : mark.line + 1])
    if "\t" in line[: len(line) - len(line.lstrip())]:
        where = Location(source, where.line, line.index("\t") + 1)
        return SpecError(where, "a tab is used to indent", "YAML allows only spaces there")
    for number in range(max(mark.line, 1), mark.line + 2):  # YAML notices it a line late
        if found := _FALSE_SPACE.search("".join(source.lines[number - 1 : number])):
            where = Location(source, number, found.end())
            return SpecError(where, "a no-break space is used as a space", "type a plain space")
    problem, context = error.problem or "", error.context or ""
    if line.startswith("```"):
        hint = "remove the Markdown fence"
    elif "flow" in context or "plain scalar" in context:
        hint = QUOTES_HINT
    elif "mapping values" in problem:
        hint = "check the indentation; text with ': ' in it needs quotes or a block after `|`"
    else:
        hint = "check the indentation and the quotes here and on the line above"
    return SpecError(where, f"invalid YAML: {problem}", hint)


class _Composer:
    def __init__(self, source: Source, report: Report) -> None:
        self.source = source
        self.report = report
        self.events: Iterator[Any] = yaml.parse(source.text, _LOADER)
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # with its size and its height
        self.size = self.aliased = self.deepest = 0

    def documents(self) -> Iterator[Node]:
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self.node(next(self.events), 0, in_flow=False)

    def node(self, event: Any, depth: int, in_flow: bool) -> Node:
        where = Location(self.source, event.start_mark.line + 1, event.start_mark.column + 1)
        self.reach(depth, where)
        if isinstance(event, yaml.AliasEvent):
            return self.alias(str(event.anchor), where, depth)
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            raise SpecError(where, "specs have no YAML tags", "quote text that starts with '!'")
        size_before, deepest_before = self.size, self.deepest
        self.size, self.deepest = self.size + 1, depth
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            node = Text(event.value, where, event.style or ("'" if event.tag else ""), in_flow)
            self.size += len(event.value) // 16
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Items(tuple(self.children(event, depth)), where)
        else:
            node = self.table(self.children(event, depth), where)
        if event.anchor:
            self.anchors[event.anchor] = node, self.size - size_before, self.deepest - depth
        self.deepest = max(self.deepest, deepest_before)
        return node

    def reach(self, depth: int, where: Location) -> None:
        if depth > limits.NESTING:
            message = f"values are nested more than {limits.NESTING} deep"
            raise SpecError(where, message, "no spec needs this; look for unclosed brackets")
        self.deepest = max(self.deepest, depth)

    def alias(self, name: str, where: Location, depth: int) -> Node:
        if name not in self.anchors:
            hint = suggest(name, self.anchors, f"define &{name} above, or quote this text")
            raise SpecError(where, f"no complete value is anchored as '{name}'", hint)
        node, size, height = self.anchors[name]
        self.reach(depth + height, where)
        self.size += size
        self.aliased += size
        if self.aliased > limits.EXPANDED_NODES:
            message = f"aliases expand to more than {limits.EXPANDED_NODES:,} values"
            raise SpecError(where, message, "use fewer aliases inside anchored values")
        return node

    def children(self, parent: Any, depth: int) -> Iterator[Node]:
        for event in self.events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield self.node(event, depth + 1, bool(parent.flow_style))

    def table(self, children: Iterator[Node], where: Location) -> Table:
        entries: dict[str, tuple[Text, Node]] = {}
        own: dict[str, Text] = {}
        for key, value in zip(children, children, strict=True):
            if not isinstance(key, Text):
                raise _mismatch(key, "a key", "a name", QUOTES_HINT)
            if key.value in own:
                first = own[key.value].location
                message = f"duplicate key '{key.value}', first given on line {first.line}"
                self.report.error(key.location, message, f"remove this one or the one at {first}")
                continue
            own[key.value] = key
            if key.value == "<<" and not key.style:
                for merged in as_items(value):
                    for name, entry in as_table(merged, "a merged value").entries.items():
                        entries.setdefault(name, entry)
            else:
                entries[key.value] = key, value
        return Table(entries, where)
