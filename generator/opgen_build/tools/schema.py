"""The JSON Schema of spec files. The reader's tables say which keys there are."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..spec.dtypes import DTYPES, GROUPS
from ..spec.operator import EXPORT_KEYS, METADATA_KEYS, OP_KEYS, VMAP_WORDS
from ..spec.signature import ARGUMENT_KEYS, HANDLERS, RETURN_KEYS, SIGNATURE_KEYS
from ..spec.types import BASES, CONTAINERS

Schema = dict[str, Any]
Meanings = Mapping[str, tuple[Schema, str]]  # by key: its values, and its description


def _either_case(words: Iterable[str]) -> str:
    """A pattern that matches the words in any case, since a schema's patterns have no flags."""
    return "|".join("".join(f"[{c.lower()}{c.upper()}]" for c in word) for word in words)


def _mapping_of(values: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": values}


def _one_or_list(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": ["array", "null"], "items": item}]}


def _record(keys: Iterable[str], meanings: Meanings) -> Schema:
    properties = {key: {"description": meanings[key][1], **meanings[key][0]} for key in keys}
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}


def _declaration(keys: Iterable[str], meanings: Meanings) -> Schema:
    """The schema of an argument or return: a type, or a mapping.

    With `if`, a misspelt key is reported as that, and not as a failure to be a string.
    """
    in_full = _record(keys, meanings) | {"type": "object", "required": ["dtype"]}
    return {"if": {"type": "object"}, "then": in_full, "else": _TYPE}


# An editor's YAML gives a scalar a type, where opgen's reader sees only its text.
_TEXT: Schema = {"type": ["string", "number", "boolean"]}
_TEXTS = _one_or_list(_TEXT)
_FLAG: Schema = {"type": ["boolean", "string"], "pattern": f"^({_either_case(['true', 'false'])})$"}
_TYPE: Schema = {
    "type": "string",
    "pattern": rf"^\s*({_either_case(BASES + CONTAINERS)})\s*(\[[\s\S]*\]\s*)?$",
    "examples": [*BASES, "tensor[..., n]", "tuple[int]", "tuple[tensor]"],
}
_DTYPE: Schema = {"type": "string", "examples": [*GROUPS, *DTYPES]}
_VMAP: Schema = {"type": "string", "anyOf": [{"enum": [*VMAP_WORDS]}, {"pattern": r"^\S+\.\S+$"}]}
_NO_EFFECT = "Accepted for MindSpore's files. It has no effect."

ARGUMENT: Meanings = {
    "dtype": (_TYPE, "A tensor, as in tensor[..., n], or an attribute such as int or tuple[int]."),
    "default": ({}, "A YAML value or Python text. None makes the argument optional."),
    "prim_init": (_FLAG, "The class takes this attribute in its constructor."),
    "type_cast": (_TEXTS, "Other types to accept and convert, separated by commas."),
    "arg_handler": ({"enum": [*HANDLERS]}, "Converts what the caller passes."),
    "disable_tensor_to_scalar": ({}, _NO_EFFECT),
}
RETURN: Meanings = {
    "dtype": (_TYPE, "The type. Dimensions may be expressions, as in tensor[..., n - k + 1]."),
    "inplace": (_TEXT, "The argument that this return is."),
    "shape": (_TEXT, "A Python expression over the arguments, such as x.shape[:-1]."),
    "result_type": (_TEXT, "A Python expression for the dtype, in an op without dtype_formats."),
    "type_cast": ({}, _NO_EFFECT),
}
SIGNATURE: Meanings = {
    "rw_write": (_TEXTS, "The arguments that are updated in place, separated by commas."),
    "rw_read": (_TEXTS, _NO_EFFECT),
    "rw_ref": (_TEXTS, _NO_EFFECT),
    "dtype_group": (_TEXTS, "Groups that are each promoted to one dtype: (a, b), (c, d)."),
}
EXPORT: Meanings = {
    "name": (_TEXT, "Its name in the generated package."),
    "disable": (_FLAG, "Leaves it out of the package's exports."),
}
_DOC: Schema = {"type": [*_TEXT["type"], "null"]}
OP: Meanings = {
    "doc": (_DOC, "The docstring."),
    "description": (_DOC, "The docstring. Alone, it documents an op from any other file."),
    "args": (
        _mapping_of(_declaration(ARGUMENT_KEYS, ARGUMENT)),
        "The arguments, in order: each a type, or a mapping with dtype.",
    ),
    "returns": (
        _mapping_of(_declaration(RETURN_KEYS, RETURN)),
        "The results, in order: each a type, or a mapping with dtype.",
    ),
    "args_signature": (
        _record(SIGNATURE_KEYS, SIGNATURE),
        "Which arguments are written, and which share a dtype.",
    ),
    "dtype_formats": (
        {"anyOf": [_DTYPE, {"type": "array", "minItems": 1, "items": _one_or_list(_DTYPE)}]},
        "A format or a list of them: a dtype or group for all tensors, or one for each, "
        "as in floating, index -> floating.",
    ),
    "along": (_TEXT, "The attribute that says on which axis the one core dimension lies."),
    "requires": (_TEXTS, "Conditions on dimensions and attributes, such as 1 <= window <= n."),
    "formula": (_TEXT, "Python code for one core slice, from which kernels and rules are derived."),
    "cython": (_TEXT, "Cython code for one core slice. It runs without the GIL."),
    "numpy": (_TEXT, "Python that assigns to the returns, with np, ops and the imports."),
    "imports": (_TEXTS, "Modules for numpy, grad, shape and result_type, such as scipy.special."),
    "scratch": (_mapping_of({"type": "string"}), "Work arrays of a cython body: tmp: tensor[n]."),
    "boundscheck": (_FLAG, "False leaves the indices of a cython body unchecked."),
    "extern": (_mapping_of(_TEXT), "C declarations for a cython body, by header."),
    "grad": (_TEXT, "Assigns x.grad, from the arguments, the returns and each cotangent y.grad."),
    "vmap": (_VMAP, f"The batching rule: {', '.join(VMAP_WORDS)}, or module.function."),
    "non-differentiable": (_FLAG, "The results count as constants."),
    "as_python": (_FLAG, "The formula has the dtypes and the meaning that Python gives its text."),
    "derivatives": (
        {"enum": [0, 1, 2]},
        "How many orders of a formula's derivatives are compiled.",
    ),
    "examples": (_TEXTS, "Calls for opgen verify and opgen bench: x=tensor[2, 3], axis=0."),
    "function": (_record(EXPORT_KEYS, EXPORT), "Renames or disables the op's function."),
    "class": (_record(EXPORT_KEYS, EXPORT), "Renames or disables the op's class."),
    "labels": (_mapping_of({}), "Values for the class's get_label."),
    "view": (_FLAG, "The result is a view of an argument."),
    **dict.fromkeys(METADATA_KEYS, ({}, "For MindSpore's back ends; kept in op_info.metadata.")),
}


def spec_schema() -> Schema:
    op = {"description": "An op. A name that starts with _ is private.", **_record(OP_KEYS, OP)}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "opgen spec",
        "description": "Maps the names of ops to their definitions.",
        **_mapping_of(op),
    }
