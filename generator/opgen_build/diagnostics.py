"""Places in spec files, and the faults found there."""

from __future__ import annotations

import bisect
import difflib
import itertools
import re
import string
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from . import limits

_SHOWN_COLUMNS = 160
_SHOWN_CHARACTERS = 1000  # of a message or a hint
_LISTED_CHOICES = 50
_COMPARED_CHOICES = 500


@dataclass(frozen=True)
class Source:
    path: Path
    label: str  # how generated headers name the file: relative to its spec folder
    text: str = field(repr=False, compare=False)

    @cached_property
    def lines(self) -> list[str]:
        return re.split("[\n\x85\u2028\u2029]", self.text)  # YAML's line breaks

    @cached_property
    def line_starts(self) -> list[int]:
        return line_starts(self.lines)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.text))

    def location(self, offset: int) -> Location:
        line = bisect.bisect(self.line_starts, offset)
        return Location(self, line, offset - self.line_starts[line - 1] + 1)


def line_starts(lines: list[str]) -> list[int]:
    """Where each line starts in their joined text, and then where another would."""
    return list(itertools.accumulate((len(line) + 1 for line in lines), initial=0))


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
        head = f"{self.location}: {self.severity}: {_clipped(self.message)}"
        lines = [head, *self.location.excerpt(), f"  hint: {_clipped(self.hint)}"]
        # Messages quote the spec, whose text may hold line breaks and terminal codes.
        return "\n".join(visible(line, keep="") for line in lines)


def _clipped(text: str) -> str:
    half = _SHOWN_CHARACTERS // 2
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:half]} ... {text[-half:]}"


def visible(text: str, keep: str = "\n\t") -> str:
    """Escapes control characters, which a terminal would otherwise obey."""
    return "".join(c if c.isprintable() or c in keep else repr(c)[1:-1] for c in text)


class SpecError(Exception):
    """One fault in a spec."""

    def __init__(self, location: Location, message: str, hint: str) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(location, message, hint)


class AlreadyReportedError(Exception):
    """Work cannot go on, for a reason that is in the report."""


class BuildError(Exception):
    """A failure with no location in a spec, such as a missing compiler."""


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

    def verdict(self) -> str:
        errors = sum(found.severity == "error" for found in self._found)
        return f"found {counted(errors, 'error')}"

    def diagnostics(self) -> list[Diagnostic]:
        return sorted(
            self._found, key=lambda d: (d.location.source.path, d.location.line, d.location.column)
        )


def nearest(word: str, choices: Collection[str]) -> str | None:
    """The choice most like `word`, or None.

    Among many choices it looks only for single typos, or many faults would take quadratic time.
    """
    word = word[: limits.NAME_CHARACTERS]
    if len(choices) > _COMPARED_CHOICES:
        known = set(choices) if isinstance(choices, list | tuple) else choices
        return next((guess for guess in _one_slip_from(word) if guess in known), None)
    by_folded = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(word.lower(), by_folded, n=1, cutoff=0.65)
    return by_folded[near[0]] if near else None


def misspelt(word: str, choices: Collection[str]) -> str | None:
    """Like `nearest`, but only for likely typos: `mean` is not a misspelt `nanmean`."""
    word = word[: limits.NAME_CHARACTERS].lower()

    def distance(choice: str) -> tuple[bool, float]:
        return sorted(choice) != sorted(word), -difflib.SequenceMatcher(None, word, choice).ratio()

    found = [guess for guess in _one_slip_from(word) if guess in choices]
    if not found and (near := nearest(word, choices)) and abs(len(near) - len(word)) <= 1:
        is_alike = near.lower() == word or (len(word) > 8 and distance(near)[1] <= -0.8)
        found = [near] if is_alike else []
    # Another number is another function: log3 is not log2.
    found = [guess for guess in found if re.findall(r"\d", guess) == re.findall(r"\d", word)]
    return min(found, key=distance, default=None)


def _one_slip_from(word: str) -> Iterator[str]:
    yield word.lower()
    for cut in reversed(range(len(word) + 1)):
        head, tail = word[:cut], word[cut:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for char in string.ascii_lowercase + string.digits + "_":
            yield head + char + tail
            yield head + char + tail[1:]


def suggest(word: str, choices: Collection[str], otherwise: str = "") -> str:
    """A hint that names the nearest choice, or else `otherwise`, or else the choices."""
    if near := nearest(word, choices):
        return f"did you mean '{near}'?"
    listed = ", ".join(itertools.islice(choices, _LISTED_CHOICES)) or "(none)"
    return otherwise or f"choose from: {listed}{', ...' * (len(choices) > _LISTED_CHOICES)}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
