"""Places in spec files, and the faults found there."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

_SHOWN_COLUMNS = 160


@dataclass(frozen=True)
class Source:
    path: Path
    label: str  # how generated headers name the file: relative to its spec folder
    text: str = field(repr=False, compare=False)

    @cached_property
    def lines(self) -> list[str]:
        return re.split("[\n\x85\u2028\u2029]", self.text)  # YAML's line breaks


@dataclass(frozen=True, slots=True)
class Location:
    """Lines and columns count from 1."""

    source: Source
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.source.path}:{self.line}:{self.column}"

    def excerpt(self) -> list[str]:
        """The source line, and a mark under the column."""
        if self.line > len(self.source.lines) or not self.source.text:
            return []
        start = max(0, self.column - _SHOWN_COLUMNS // 2)
        line = self.source.lines[self.line - 1][start : start + _SHOWN_COLUMNS]
        shown = "".join(char if char.isprintable() else " " for char in line)
        gutter = " " * len(str(self.line))
        mark = " " * (self.column - 1 - start)
        return [f"  {self.line} | {shown}".rstrip(), f"  {gutter} | {mark}^"]


@dataclass(frozen=True)
class Diagnostic:
    location: Location
    message: str
    hint: str
    severity: str = "error"

    def __str__(self) -> str:
        head = f"{self.location}: {self.severity}: {self.message}"
        lines = [head, *self.location.excerpt(), f"  hint: {self.hint}"]
        # Messages quote the spec, whose text may hold line breaks and terminal codes.
        return "\n".join("".join(map(_visible, line)) for line in lines)


def _visible(char: str) -> str:
    return char if char.isprintable() else repr(char)[1:-1]


class SpecError(Exception):
    """One fault in a spec."""

    def __init__(self, location: Location, message: str, hint: str) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(location, message, hint)


class AlreadyReportedError(Exception):
    """Work cannot go on, for a reason that is in the report."""


class BuildError(Exception):
    """A failure that has no place in a spec, such as a missing compiler."""


class Report:
    """Collects faults, so that one run shows them all."""

    def __init__(self) -> None:
        self._found: dict[Diagnostic, None] = {}
        self.failures = 0  # counts repeats too, so a step can tell whether it failed

    def error(self, location: Location, message: str, hint: str) -> None:
        self.add(Diagnostic(location, message, hint))

    def warn(self, location: Location, message: str, hint: str) -> None:
        self.add(Diagnostic(location, message, hint, "warning"))

    def add(self, diagnostic: Diagnostic) -> None:
        self._found[diagnostic] = None
        self.failures += diagnostic.severity == "error"

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Records a fault that ends the block, and carries on after it."""
        try:
            yield
        except SpecError as fault:
            self.add(fault.diagnostic)
        except AlreadyReportedError:
            self.failures += 1

    def diagnostics(self) -> list[Diagnostic]:
        return sorted(
            self._found, key=lambda d: (d.location.source.path, d.location.line, d.location.column)
        )


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """A hint that names the nearest choice, or else `otherwise`, or else all the choices."""
    by_folded = {choice.lower(): choice for choice in choices}
    if near := difflib.get_close_matches(word.lower()[:100], by_folded, n=1, cutoff=0.65):
        return f"did you mean '{by_folded[near[0]]}'?"
    return otherwise or f"choose from: {', '.join(by_folded.values()) or '(none)'}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
