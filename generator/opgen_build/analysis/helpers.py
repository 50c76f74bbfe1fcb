"""Copies helpers, the Python modules that lie beside the specs, into the package."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import decode_source
from pathlib import Path

from ..diagnostics import Location, Source, SpecError
from ..python_text import parsed
from ..spec.document import Text
from ..spec.yaml_reader import read_bytes

# Matches an encoding comment in the first two lines, which must say UTF-8 in the copy.
_ENCODING = re.compile(r"\A((?:[ \t\f]*(?:#.*)?\n)??[ \t\f]*#.*?coding[:=][ \t]*)[-\w.]+")

_FROM_HELPERS = "from ._helpers import "


def in_import_order(statements: Iterable[str]) -> list[str]:
    """The statements as linters want them: in order, and with one for all helpers."""
    found = set(statements)
    helpers = {each for each in found if each.startswith(_FROM_HELPERS)}
    if names := sorted(
        {n for each in helpers for n in each.removeprefix(_FROM_HELPERS).split(", ")}
    ):
        found = found - helpers | {_FROM_HELPERS + ", ".join(names)}
    return sorted(found, key=lambda s: (s[:7] != "import ", s[:5] != "from ", s))


class Helpers:
    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = folders
        self.origins: dict[str, Path] = {}
        self.files: dict[str, str] = {}  # by path inside the package's `_helpers`

    def statement(self, module: Text) -> str:
        """The import that binds the first part of a dotted module name."""
        top = module.value.partition(".")[0]
        if not self.adopt(top, module.location.source.path.parent, module):
            return f"import {module.value}"
        if top == module.value:
            return _FROM_HELPERS + top
        return f'{top} = rt.import_helper(__package__, "{module.value}")'

    def adopt(self, name: str, beside: Path, wanted_by: Text) -> bool:
        """Copies the helper, and those that it imports. False if there is no such helper."""
        pending = [(name, beside)]
        for wanted, folder in pending:
            found = self.find(wanted, folder)
            if found is None and len(pending) == 1:
                return False
            if found is None or not self.claim(wanted, found, wanted_by):
                continue
            if found.name != "__init__.py":
                imported = _relative_imports(*self.copy(found, found.name))
                pending += [(other, found.parent) for other in imported]
                continue
            for path in sorted(found.parent.rglob("*.py")):
                inside = path.relative_to(found.parent)
                parts = inside.with_suffix("").parts
                if all(map(str.isidentifier, parts)) and os.path.isfile(path):
                    self.copy(path, f"{wanted}/{inside.as_posix()}")
        return True

    def find(self, name: str, beside: Path) -> Path | None:
        options = (f"{name}.py", f"{name}/__init__.py")
        paths = (folder / option for folder in (beside, *self.folders) for option in options)
        return next(filter(os.path.isfile, paths), None)

    def claim(self, name: str, path: Path, wanted_by: Text) -> bool:
        """Records where a helper comes from. False if it has been copied already."""
        if name == "ops":
            message = "a helper module cannot be called 'ops': that is the package's own ops"
            raise wanted_by.fault(message, f"rename {path}")
        if name not in self.origins:
            self.origins[name] = path
            return True
        if not self.origins[name].samefile(path):
            message = f"two helper modules are called '{name}': {self.origins[name]} and {path}"
            raise wanted_by.fault(message, "rename one of them")
        return False

    def copy(self, path: Path, name: str) -> tuple[Source, ast.Module]:
        text = ""
        try:
            text = decode_source(read_bytes(path, name))
            self.files[name] = _ENCODING.sub(r"\1utf-8", text)
            return Source(path, name, text), parsed(text)
        except (SyntaxError, LookupError, ValueError, RecursionError, MemoryError) as error:
            line, column = (getattr(error, part, None) or 1 for part in ("lineno", "offset"))
            where = Location(Source(path, name, text), line, column)
            message = f"cannot read this module: {getattr(error, 'msg', error)}"
            hint = "a spec imports it, so it must be valid Python"
            raise SpecError(where, message, hint) from None


def _relative_imports(source: Source, tree: ast.Module) -> Iterator[str]:
    """The helpers that a module imports."""
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        module, level = getattr(node, "module", None), getattr(node, "level", 0)
        for dotted in [module] if module else [alias.name for alias in node.names]:
            name = dotted.partition(".")[0]
            beside = source.path.with_name(f"{name}.py")
            if level == 1 and name != "ops" and not name.startswith("__"):
                yield name
            elif not level and beside != source.path and os.path.isfile(beside):
                where = Location(source, node.lineno, node.col_offset + 1)
                message = f"'{name}' lies beside this module, and is copied into the package too"
                raise SpecError(where, message, f"write `from . import {name}`")
