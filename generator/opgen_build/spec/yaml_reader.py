"""Reads a spec file into a document.

PyYAML only parses here. What a scalar means depends on the key that holds it,
so none of YAML 1.1's guesses (`no` is false, `1e-5` is a string) are applied.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from .. import limits
from ..diagnostics import Location, Report, Source, SpecError, suggest
from .document import QUOTES_HINT, Items, Node, Table, Text, as_items, as_table, mismatch

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_FALSE_SPACE = re.compile(r"^ *(?:[\w-]+:)?\xa0")
_CHARACTERS_PER_VALUE = 16  # this much text counts as one value, so aliases of long texts cost more


def read_bytes(path: Path, label: str) -> bytes:
    """Reads a file up to the size limit, since a pipe or a device may have no size and no end."""
    start = Location(Source(path, label, ""), 1, 1)
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        message = f"cannot read the file: {error.strerror}"
        raise SpecError(start, message, "check its path and permissions") from None
    if len(data) > limits.FILE_BYTES:
        message = f"the file is larger than {limits.FILE_BYTES // 2**20} MiB"
        raise SpecError(start, message, "split it into several")
    return data


def read_documents(path: Path, label: str, report: Report) -> list[Node]:
    try:
        text = io.TextIOWrapper(io.BytesIO(read_bytes(path, label)), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        where = Location(Source(path, label, ""), error.object.count(b"\n", 0, error.start) + 1, 1)
        raise SpecError(where, "the file is not UTF-8 text", "save it as UTF-8") from None
    source = Source(path, label, text)
    try:
        return list(_Composer(source, report).documents())
    except yaml.MarkedYAMLError as error:
        raise _explain(error, source) from None
    except yaml.reader.ReaderError as error:
        char = chr(error.character)
        where = source.location(text.find(char))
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
        self.values = self.size = self.aliased = self.deepest = 0

    def documents(self) -> Iterator[Node]:
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self.node(next(self.events), 0, in_flow=False)

    def node(self, event: Any, depth: int, in_flow: bool) -> Node:
        where = Location(self.source, event.start_mark.line + 1, event.start_mark.column + 1)
        self.reach(depth, where)
        self.values += 1
        if self.values > limits.FILE_VALUES:
            message = f"the file has more than {limits.FILE_VALUES:,} values"
            raise SpecError(where, message, "split it into several")
        if isinstance(event, yaml.AliasEvent):
            return self.alias(str(event.anchor), where, depth)
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            raise SpecError(where, "specs have no YAML tags", "quote text that starts with '!'")
        size_before, deepest_before = self.size, self.deepest
        self.size, self.deepest = self.size + 1, depth
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            node = Text(event.value, where, event.style or ("'" if event.tag else ""), in_flow)
            self.size += len(event.value) // _CHARACTERS_PER_VALUE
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
        if self.aliased > limits.ALIASED_VALUES:
            message = f"aliases expand to more than {limits.ALIASED_VALUES:,} values"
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
                raise mismatch(key, "a key", "a name", QUOTES_HINT)
            if key.value in own:
                first = own[key.value].location
                message = f"duplicate key '{key.value}', first given on line {first.line}"
                hint = f"remove this one or the one at {first}"
                hint = "merge several as in `<<: [*a, *b]`" if key.value == "<<" else hint
                self.report.error(key.location, message, hint)
                continue
            own[key.value] = key
            if key.value == "<<" and not key.style:
                for merged in as_items(value):
                    for name, entry in as_table(merged, "a merged value").entries.items():
                        entries.setdefault(name, entry)
            else:
                entries[key.value] = key, value
        return Table(entries, where)
