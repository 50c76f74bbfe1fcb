"""The text files of a generated package."""

from __future__ import annotations

import re

from ..python_text import global_names
from .environment import render
from .views import PackageView

# The runtime revision that this text needs; see REVISION in opgen's `_abi1`.
RUNTIME_REVISION = 2

MODULES = (
    "__init__.py",
    "_runtime.py",
    "_ops.py",
    "op_info.py",
    "functions.py",
    "primitives.py",
    "infer.py",
    "vmap_rules.py",
    "grad_rules.py",
    "kernels.py",
)

# A template marks where these go, and gets those whose names its text uses.
_IMPORT_MARK = "#: imports\n"
_IMPORTS = (
    {"Any": "from typing import Any"},
    {"np": "import numpy as np"},
    {
        "_ops": "from . import _ops",
        "ops": "from . import functions as ops",
        "rt": "from ._runtime import rt",
    },
)
_SECTION_START = re.compile("^# ", re.MULTILINE)  # the comment that names an op's spec


def _used_names(text: str) -> set[str]:
    """The global names that a module's text uses.

    It goes an op at a time, since a symbol table takes time quadratic in the number of definitions.
    """
    names: set[str] = set()
    start = reach = 0
    for cut in (found.start() for found in _SECTION_START.finditer(text)):
        if cut >= reach:
            try:
                names |= global_names(text[start:cut])
                start = cut
            except SyntaxError:  # the cut fell inside an author's string; try twice as far
                reach = cut + (cut - start)
    return names | global_names(text[start:])


def _with_imports(text: str) -> str:
    if _IMPORT_MARK not in text:
        return text
    used = _used_names(text)
    groups = ("".join(f"{group[name]}\n" for name in group if name in used) for group in _IMPORTS)
    imports = "".join(f"\n{group}" for group in groups if group)
    return text.replace(_IMPORT_MARK, imports, 1)


def render_package(package: PackageView) -> dict[str, str]:
    """The text of each of the package's files, by path inside the package."""
    files = {"py.typed": ""}
    modules = [*MODULES, *["__array_forms.py"] * package.has_loops]
    modules += ["_helpers/__init__.py"] * bool(package.package.helpers)
    for name in modules:
        text = render(name.replace("/__init__", ""), package=package, revision=RUNTIME_REVISION)
        files[name] = _with_imports(text)
    return files | {f"_helpers/{name}": text for name, text in package.package.helpers.items()}
