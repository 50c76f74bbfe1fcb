"""Reads the types in `cdef` statements, in casts and under `extern`. Cython checks their syntax."""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from .c_types import BOOL, UNKNOWN, Function, Number, Origin, Pointer, Struct, Type, View
from .tokens import split, statements

_AXES = r"(?P<axes>(?:\[[^\[\]]*\]\s*)*)"
_BASE = re.compile(
    r"\s*(?P<qualifiers>(?:(?:const|volatile|inline)\s+)*)"
    r"(?P<name>(?:(?:signed|unsigned|long|short)\b\s*)+(?:(?:int|char|double)\b)?|[\w.]+|\([^()]*\))"
    rf"\s*(?P<complex>complex\b)?\s*{_AXES}"
)
_DECLARATOR = re.compile(
    r"(?P<stars>(?:[*\s\\]|const\b)*+)(?:\(\s*\*\s*(?P<callback>\w+)\s*\)|(?P<name>\w*))"
    rf'\s*(?:"[^"]*")?\s*{_AXES}(?:\((?P<parameters>.*)\))?',
    re.DOTALL,
)
_GROUP = re.compile(r"(?:\w+\s+)*?(?P<kind>struct|union|enum)\b\s*(?P<name>\w*)[^:]*:?")
_WORDS = {
    "char": ("i", 8), "short": ("i", 16), "int": ("i", 32), "long": ("i", 64), "bint": ("b", 8),
    "float": ("f", 32), "double": ("f", 64), "complex": ("c", 64), "size_t": ("u", 64),
    "ssize_t": ("i", 64), "Py_ssize_t": ("i", 64), "ptrdiff_t": ("i", 64),
}  # fmt: skip


def as_declared(number: Number) -> Number:
    """Marks a number as following C's rules, except an int64, for which those are NumPy's."""
    return replace(number, origin=Origin.ARRAY if number.dtype == "int64" else Origin.DECLARED)


_ENUM = as_declared(Number("i", 32))


@dataclass
class Namespace:
    types: dict[str, Type] = field(default_factory=dict)
    values: dict[str, Type] = field(default_factory=dict)

    def type_of(self, text: str) -> Type:
        """Reads a type that stands alone, as in a cast."""
        return next((found for _, found in self.declared(text)), UNKNOWN)

    def declared(self, text: str, knows_lengths: bool = False) -> Iterator[tuple[str, Type]]:
        """Each name in a declaration such as `double a = 1, *b`, with its type.

        A header's array may be longer than its declaration says, so that has no length.
        """
        if not (base := _BASE.match(text)):
            return
        for start, end in split(text, ",", base.end()):
            (start, end), *_ = split(text, "=", start, end)
            declarator = _DECLARATOR.match(text, start, end)
            assert declarator is not None
            is_const = "const" in base["qualifiers"]
            found = _with_axes(self.named(base), base["axes"], is_const, knows_lengths)
            for _ in range(declarator["stars"].count("*")):
                found = Pointer(found)
            found = _with_axes(found, declarator["axes"], is_const, knows_lengths)
            if (listed := declarator["parameters"]) is not None:
                parameters = (self.type_of(listed[a:b]) for a, b in split(listed, ","))
                found = Function(found, tuple(parameters))
            yield declarator["callback"] or declarator["name"], found

    def named(self, base: re.Match[str]) -> Type:
        words = base["name"].split()
        if words[0] in self.types:
            return self.types[words[0]]
        sized = [_WORDS[word] for word in words if word in _WORDS]
        if not sized and words[0] not in ("signed", "unsigned"):
            return UNKNOWN
        kind, bits = sized[0] if sized else _WORDS["int"]
        if words[-2:] == ["long", "double"]:
            kind, bits = "f", 128
        kind = "c" if base["complex"] else "u" if "unsigned" in words else kind
        return as_declared(Number(kind, bits))

    def read_extern(self, text: str) -> None:
        # The open struct or enum: its indentation, and its Struct (None for an enum).
        group: tuple[int, Struct | None] | None = None
        for indentation, line in statements(text):
            if group and indentation <= group[0]:
                group = None
            if not group and (opened := _GROUP.match(line)):
                is_enum, name = opened["kind"] == "enum", opened["name"]
                found = (
                    self.types.setdefault(name, _ENUM if is_enum else Struct()) if name else None
                )
                group = indentation, found if isinstance(found, Struct) else None
                line = line[opened.end() :]
            if group and group[1]:
                group[1].fields.update(self.declared(line))
            elif group:
                names = (re.findall(r"\w+", line[a:b])[:1] for a, b in split(line, ","))
                self.values.update((name[0], _ENUM) for name in names if name)
            elif line.startswith("ctypedef "):
                for name, found in self.declared(line.removeprefix("ctypedef ")):
                    self.types[name] = (
                        replace(found, typedef=name) if isinstance(found, Number) else found
                    )
            else:
                self.values.update(self.declared(line.removeprefix("cdef ")))


def _with_axes(item: Type, axes: str, is_const: bool, knows_lengths: bool) -> Type:
    for inside in reversed(re.findall(r"\[(.*?)\]", axes, re.DOTALL)):
        if ":" in inside:
            item = View(item, ("",) * (inside.count(",") + 1), is_const, inside.strip()[-1] == "1")
        else:
            length = " ".join(inside.split())
            item = Pointer(item, f"({length})" if length and knows_lengths else "")
    return item


@cache
def c_library() -> Namespace:
    """The declarations of libc's stdint and math, which every body sees. Do not change it."""
    cython, library = importlib.util.find_spec("Cython"), Namespace()
    assert cython is not None and cython.origin is not None
    for module in "stdint", "math":
        path = Path(cython.origin).parent / "Includes" / "libc" / f"{module}.pxd"
        library.read_extern(path.read_text(encoding="utf-8").partition("nogil:")[2])
    library.values["isinf"] = Function(BOOL, (UNKNOWN,))  # a bool, since C's may give -1
    return library
