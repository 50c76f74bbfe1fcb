"""Which names a spec may use. They become Python names, so some are taken."""

from __future__ import annotations

import itertools
import keyword
import re
import unicodedata
from collections.abc import Collection

from .. import limits
from ..diagnostics import Location, SpecError

# Modules of a generated package, and the names that those modules import.
PACKAGE_NAMES = frozenset({
    "primitives", "functions", "infer", "vmap_rules", "grad_rules", "op_info", "kernels",
    "_ops", "_runtime", "_native", "_helpers", "np", "rt", "ops",
})  # fmt: skip
ARGUMENT_NAMES = frozenset({"self", "rt", "_ops", "_call", "_wanted"})
# A prim_init argument becomes an attribute of its class.
PRIMITIVE_MEMBERS = frozenset({
    "name", "op_info", "clone", "set_label", "get_label", "has_label",
    "_op", "_labels", "_configure", "np",
})  # fmt: skip
NUMPY_BODY_NAMES = frozenset({"np", "ops"})
CYTHON_BODY_NAMES = frozenset({
    "T", "fail", "range", "cdef", "cpdef", "ctypedef", "cimport", "include", "sizeof", "NULL",
    "DEF", "IF", "ELIF", "ELSE", "void", "char", "short", "int", "long", "float", "double",
    "signed", "unsigned", "const", "volatile", "complex", "bint", "cython", "by", "nogil", "gil",
    "api", "public", "extern", "inline", "readonly", "struct", "union", "enum",
})  # fmt: skip
CYTHON_PREFIX = "_og"  # of the names in the code around a cython body
_EVER_TAKEN = {
    *keyword.kwlist, *PACKAGE_NAMES, *ARGUMENT_NAMES, *PRIMITIVE_MEMBERS, *CYTHON_BODY_NAMES,
}  # fmt: skip


def check_name(name: str, location: Location, what: str, taken: Collection[str] = ()) -> None:
    if not name.isidentifier() or len(name) > limits.NAME_CHARACTERS:
        rule = f"use up to {limits.NAME_CHARACTERS} letters, digits and underscores"
        hint = f"{rule}, and no digit first: {rename_hint(name, location)}"
        raise SpecError(location, f"'{name}' cannot name {what}", hint)
    check_spelling(name, location)
    if name.startswith("__"):
        message = f"the name of {what} cannot start with two underscores"
    elif keyword.iskeyword(name):
        message = f"'{name}' is a Python keyword"
    elif name in taken:
        message = f"'{name}' cannot name {what}: the generated code uses that name"
    else:
        return
    raise SpecError(location, message, rename_hint(name, location))


def check_spelling(name: str, location: Location) -> None:
    normal = unicodedata.normalize("NFKC", name)
    if normal != name:
        hint = f"write '{normal}'"
        if normal in location.source.words:
            hint += f", or if that is another value, {rename_hint(name, location)}"
        raise SpecError(location, f"Python reads '{name}' as '{normal}'", hint)


def rename_hint(name: str, location: Location) -> str:
    """Offers a name like this one that is allowed anywhere, and that the file does not use."""
    normal = unicodedata.normalize("NFKC", name)[: limits.NAME_CHARACTERS - 10]
    stem = "".join(char if f"x{char}".isidentifier() else "_" for char in normal)
    stem = re.sub(f"^(__+|_(?={CYTHON_PREFIX[1:]}))", "", stem)
    stem = stem if stem.isidentifier() and stem != "_" else f"x{stem}"
    numbered = (f"{stem}_{number}" for number in itertools.count(2))
    for free in itertools.chain([stem, f"{stem}_"], numbered):
        if free != name and free not in _EVER_TAKEN and free not in location.source.words:
            break
    return f"rename it to '{free}'"


def class_name(op_name: str) -> str:
    words = "".join(word[:1].upper() + word[1:] for word in op_name.split("_"))
    return "_" + words if op_name.startswith("_") else words
