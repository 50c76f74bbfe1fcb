"""Python modules that lie beside the specs. They are copied into the package."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from pathlib import Path
from tokenize import open as open_source

from ..diagnostics import Location, Source, SpecError
from ..python_text import parsed
from ..spec.document import Text


def in_import_order(statements: Iterable[str]) -> list[str]:
    return sorted(set(statements), key=lambda s: (s[:7] != "import ", s[:5] != "from ", s))


class Helpers:
    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = folders
        self.origins: dict[str, Path] = {}
        self.files: dict[str, str] = {}  # by path inside the package's `_helpers`

    def statement(self, module: Text) -> str:
        """The import that binds the first part of a dotted module name."""
        top = module.value.partition(".")[0]
        folders = [module.location.source.path.parent, *self.folders]
        if not self.adopt(top, folders, module):
            return f"import {module.value}"
        if top == module.value:
            return f"from ._helpers import {top}"
        return f'{top} = rt.import_helper(__package__, "{module.value}")'

    def adopt(self, name: str, folders: Sequence[Path], wanted_by: Text) -> bool:
        candidates = (
            f / option for f in folders for option in (f"{name}.py", f"{name}/__init__.py")
        )
        found = next((path for path in candidates if path.is_file()), None)
        if found is None:
            return False
        if name == "ops":
            message = "a helper module cannot be called 'ops': that is the package's own ops"
            raise wanted_by.fault(message, f"rename {found}")
        if name in self.origins:
            if not self.origins[name].samefile(found):
                message = (
                    f"two helper modules are called '{name}': {self.origins[name]} and {found}"
                )
                raise wanted_by.fault(message, "rename one of them")
            return True
        self.origins[name] = found
        if found.name == "__init__.py":
            for path in sorted(found.parent.rglob("*.py")):
                self.copy(path, path.relative_to(found.parent.parent).as_posix())
            return True
        for node in ast.walk(self.copy(found, found.name)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self.follow(node, found, wanted_by)
        return True

    def follow(self, node: ast.Import | ast.ImportFrom, path: Path, wanted_by: Text) -> None:
        """Brings along the modules that a helper imports from beside it."""
        module, level = getattr(node, "module", None), getattr(node, "level", 0)
        for dotted in [module] if module else [alias.name for alias in node.names]:
            name = dotted.partition(".")[0]
            if level == 1 and name != "ops":
                self.adopt(name, [path.parent, *self.folders], wanted_by)
            elif not level and name != path.stem and path.with_name(f"{name}.py").is_file():
                source = Source(path, path.name, self.files[path.name])
                where = Location(source, node.lineno, node.col_offset + 1)
                message = f"'{name}' lies beside this module, and is copied into the package too"
                raise SpecError(where, message, f"write `from . import {name}`")

    def copy(self, path: Path, name: str) -> ast.Module:
        text = ""
        try:
            with open_source(path) as file:
                text = self.files[name] = file.read()
            return parsed(text)
        except (SyntaxError, OSError, ValueError, RecursionError, MemoryError) as error:
            line, column = (getattr(error, part, None) or 1 for part in ("lineno", "offset"))
            where = Location(Source(path, name, text), line, column)
            message = f"cannot read this module: {getattr(error, 'msg', error)}"
            raise SpecError(
                where, message, "a spec imports it, so it must be valid Python"
            ) from None
