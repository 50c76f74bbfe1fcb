"""Python syntax inside a spec: parsing it, and pointing at its parts."""

from __future__ import annotations

import ast
import re
from functools import lru_cache

from .. import limits
from ..diagnostics import Location, SpecError
from ..python_text import parsed
from .document import Text


def locate(text: Text, node: ast.AST) -> Location:
    line, offset = getattr(node, "lineno", 1), getattr(node, "col_offset", 0)
    encoded = "".join(text.value.split("\n")[line - 1 : line]).encode()
    return text.at_line(line, len(encoded[:offset].decode(errors="ignore")))  # ast counts bytes


def fault(text: Text, node: ast.AST, message: str, hint: str) -> SpecError:
    return SpecError(locate(text, node), message, hint)


def too_deep(text: Text) -> SpecError:
    return text.fault("the expression is nested too deeply", "name its parts in several statements")


@lru_cache(maxsize=256)
def parse_statements(text: Text) -> ast.Module:
    """The tree is shared, and must not be changed."""
    if len(text.value) > limits.CODE_CHARACTERS:
        message = f"the code is longer than {limits.CODE_CHARACTERS:,} characters"
        raise text.fault(message, "split it into several ops, or move it to a module")
    if control := re.search(r"[\0\r\f]", text.value):  # Python counts lines and columns by them
        message = f"the code holds the control character U+{ord(control[0]):04X}"
        raise text.fault(message, "remove it, or put the code in a block after `|`")
    try:
        return parsed(text.value)
    except SyntaxError as error:
        hint = text.hint_if_cut("the syntax here is Python's")
        if text.style != "|" and text.value.count(" = ") > 1:
            hint = "YAML joins these lines into one; put `|` after the key to keep them apart"
        where = text.at_line(error.lineno or 1, (error.offset or 1) - 1)
        raise SpecError(where, f"syntax error: {error.msg}", hint) from None
    except ValueError as error:
        raise text.fault(f"syntax error: {error}", "remove the character") from None
    except (RecursionError, MemoryError):
        raise too_deep(text) from None


def parse_expression(text: Text) -> ast.expr:
    match parse_statements(text).body:
        case [ast.Expr(value)]:
            return value
    raise text.fault("this must be one expression", "to compare, write == and not =")
