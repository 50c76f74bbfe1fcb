"""The text of `opgen docs`. Nothing that an author wrote may become markup, but `code` spans."""

from __future__ import annotations

import html
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ..analysis.package import Package
from ..diagnostics import visible
from ..render.environment import render
from ..spec.library import Library
from .facts import Facts, one_line

_CODE_SPAN = re.compile(r"((?<!`)`[^`|]+`(?!`))")
_MARKUP = re.compile(r"[\\`*\[\]|#~${}]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d*)([-+=.)])(?=[-+=\s]|$)")
_LAID_OUT = re.compile(r"^(\s|>>>|[-*+|] |\d+[.)] |```)", re.MULTILINE)


def _text(plain: str) -> str:
    """`plain` as one escaped line, which is safe in a heading, a link or a table's cell."""
    parts = _CODE_SPAN.split(one_line(plain))
    parts[::2] = (_MARKUP.sub(r"\\\g<0>", html.escape(part, quote=False)) for part in parts[::2])
    return _BLOCK_START.sub(r"\1\\\2", "".join(parts))


def _fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def _doc(doc: str) -> str:
    """A doc as Markdown. Paragraphs flow; examples, lists and indented text keep their lines."""
    blocks = []
    paragraphs = re.split(r"\n\s*\n", doc.strip())
    for laid_out, run in itertools.groupby(paragraphs, lambda text: bool(_LAID_OUT.search(text))):
        if laid_out:
            code = "\n\n".join(run)
            blocks.append(_fenced(code, "pycon" if code.startswith(">>>") else "text"))
        else:
            blocks += map(_text, run)
    return "\n\n".join(blocks)


def _table(head: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    lines = (f"| {' | '.join(map(_cell, cells))} |" for cells in (head, *body))
    return "\n".join([next(lines), "|---" * len(head) + "|", *lines])


def _entries(kind: str, entries: Iterable[tuple[str, str, str]]) -> str:
    body = ((f"`{name}`", f"`{spelled}`", notes) for name, spelled, notes in entries)
    return _table((kind, "Type", "Notes"), body)


def _cell(plain: str) -> str:
    return "→" if plain == "->" else _text(plain)


def _title(op: Facts) -> str:
    return (op.spec.function if op.spec.function.public else op.spec.primitive).name


def _anchors(heading: str, titles: Iterable[str]) -> dict[str, str]:
    """The link anchor of each title: in lower case, and with a number if it is repeated."""
    anchors, repeats = {}, Counter([heading.lower()])
    for title in sorted(titles, key=str.lower):
        count = repeats[anchor := title.lower()]
        anchors[title] = f"{anchor}-{count}" if count else anchor
        repeats[anchor] += 1
    return anchors


def reference(package: Package, library: Library) -> str:
    """The Markdown reference of the ops that the package exports."""
    public = (op for op in package.ops if op.spec.function.public or op.spec.primitive.public)
    ops = {_title(facts): facts for facts in (Facts(op, library) for op in public)}
    layouts = {"text": _text, "fenced": _fenced, "doc": _doc, "table": _table, "entries": _entries}
    return visible(
        render(
            "reference.md",
            package=package.name,
            ops=ops,
            anchors=_anchors(package.name, ops),
            **layouts,
        )
    )
