"""Which names a spec may use. They become Python names, so some are taken."""

from __future__ import annotations

import keyword
import unicodedata
from collections.abc import Collection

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


def check_name(name: str, location: Location, what: str, taken: Collection[str] = ()) -> None:
    if not name.isidentifier() or len(name) > 100:
        hint = "use up to 100 letters, digits and underscores, and no digit first"
        raise SpecError(location, f"'{name}' cannot name {what}", hint)
    normal = unicodedata.normalize("NFKC", name)
    if normal != name:
        raise SpecError(location, f"Python reads '{name}' as '{normal}'", f"write '{normal}'")
    if name.startswith("__"):
        message = f"the name of {what} cannot start with two underscores"
        raise SpecError(location, message, f"rename it to '{name.strip('_') or 'x'}'")
    if keyword.iskeyword(name):
        raise SpecError(location, f"'{name}' is a Python keyword", f"rename it to '{name}_'")
    if name in taken:
        message = f"'{name}' cannot name {what}: the generated code uses that name"
        raise SpecError(location, message, f"rename it to '{name}_'")


def class_name(op_name: str) -> str:
    words = "".join(word[:1].upper() + word[1:] for word in op_name.split("_"))
    return "_" + words if op_name.startswith("_") else words
