"""Python syntax inside a spec: parsing it, and pointing at its parts."""

from __future__ import annotations

import ast
import keyword
import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from .. import limits
from ..diagnostics import Location, SpecError
from ..python_text import parsed
from .document import Text
from .names import check_name, check_spelling


def locate(text: Text, node: ast.AST) -> Location:
    line, offset = getattr(node, "lineno", 1), getattr(node, "col_offset", 0)
    whole = "".join(text.lines[line - 1 : line])
    if not whole.isascii():  # ast counts bytes
        offset = len(whole.encode()[:offset].decode(errors="ignore"))
    return text.at_line(line, offset)


def fault(text: Text, node: ast.AST, message: str, hint: str) -> SpecError:
    return SpecError(locate(text, node), message, hint)


def too_deep(text: Text, offset: int = 0) -> SpecError:
    hint = "name its parts in several statements"
    return text.fault("the expression is nested too deeply", hint, offset)


@contextmanager
def more_stack(frames: int) -> Iterator[None]:
    """Raises Python's limit on recursion, by an amount, since another thread may do so too."""
    sys.setrecursionlimit(sys.getrecursionlimit() + frames)
    try:
        yield
    finally:
        sys.setrecursionlimit(sys.getrecursionlimit() - frames)


def check_depth(text: Text, tree: ast.AST, limit: int) -> None:
    level = [tree]
    for _ in range(limit):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return
    raise too_deep(text)


def check_defs(text: Text, tree: ast.AST) -> None:
    """Refuses defs that nest too deeply, since each level reads all those inside it again."""
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if (depth := depth + isinstance(node, ast.FunctionDef)) > limits.BLOCK_DEPTH:
            message = f"defs are nested more than {limits.BLOCK_DEPTH} deep"
            raise fault(text, node, message, "move some of them out, and pass what they need")
        pending += ((child, depth) for child in ast.iter_child_nodes(node))


def check_text(text: Text, hint_if_long: str) -> None:
    """Checks the length, control characters and folded comments of code in any language."""
    if len(text.value) > limits.CODE_CHARACTERS:
        message = f"the code is longer than {limits.CODE_CHARACTERS:,} characters"
        raise text.fault(message, hint_if_long)
    # They would shift the lines and columns that compilers report.
    if control := re.search(r"[\0\r\f]", text.value):
        message = f"the code holds the control character U+{ord(control[0]):04X}"
        raise text.fault(message, "remove it, or put the code in a block after `|`")
    for comment in re.finditer("#.*", text.value) if text.style == ">" else ():
        if text.at(comment.start()).line != text.at(comment.end() - 1).line:
            message = "after `>`, YAML joins the next line to this comment"
            raise text.fault(message, "write `|` in place of `>`", comment.start())


@lru_cache(maxsize=256)
def parse_statements(text: Text) -> ast.Module:
    """The tree is shared, and must not be changed."""
    check_text(text, "split it into several ops, or move it to a module")
    tree = parse_in_place_of(text, text.value)
    if not unicodedata.is_normalized("NFKC", text.value):
        _check_spellings(text, tree)
    return tree


def _check_spellings(text: Text, tree: ast.AST) -> None:
    """Refuses names that Python normalises, or two that look different would be one variable."""
    lines = [line.encode() for line in text.lines]
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            span = lines[node.lineno - 1][node.col_offset : node.end_col_offset]
            written = span.decode(errors="ignore")
            if written != node.id == unicodedata.normalize("NFKC", written):
                check_spelling(written, locate(text, node))


def check_targets(text: Text, line: int) -> None:
    """Explains an assignment to a keyword, like `lambda = 1`, which a parser only calls invalid."""
    target = re.match(r"\s*(\w+) *=(?!=)", "".join(text.lines[line - 1 : line]))
    if target and keyword.iskeyword(target[1]):
        check_name(target[1], text.at_line(line, target.start(1)), "a variable")


def parse_in_place_of(text: Text, source: str) -> ast.Module:
    """Parses `source`, which has the lines and columns of `text`, where faults are reported."""
    try:
        return parsed(source)
    except SyntaxError as error:
        check_targets(text, error.lineno or 1)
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
            check_depth(text, value, limits.EXPRESSION_DEPTH)
            return value
    raise text.fault("this must be one expression", "to compare, write == and not =")
