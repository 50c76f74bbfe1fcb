"""Checks the expressions of dimensions and `requires`, and writes them out as Python."""

from __future__ import annotations

import ast
import copy
import math
from collections.abc import Collection

from .. import limits
from ..diagnostics import SpecError, suggest
from ..python_text import expression
from ..spec import code
from ..spec.document import Text
from ..spec.model import OpSpec
from ..spec.names import ARGUMENT_NAMES, check_name

_FUNCTIONS = ("abs", "all", "any", "len", "max", "min", "prod", "set", "sum")
_TENSOR_FACTS = ("shape", "ndim", "size", "dtype")
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)
_SEVERAL = (ast.Tuple, ast.List, ast.GeneratorExp)


def dimension(op: OpSpec, text: Text) -> str:
    return _Checker(op, text, integer=True).python()


def condition(op: OpSpec, text: Text) -> str:
    return _Checker(op, text, integer=False).python()


def is_positive(op: OpSpec, text: Text) -> str:
    size = dimension(op, text)
    return f"{size} > 0" if size.isidentifier() else f"({size}) > 0"


class _Checker:
    def __init__(self, op: OpSpec, text: Text, integer: bool) -> None:
        self.op, self.text, self.integer = op, text, integer
        self.names = set(op.parameters)
        self.what = "a dimension" if integer else "`requires`"

    def python(self) -> str:
        tree = copy.deepcopy(code.parse_expression(self.text))  # checking respells some names
        if isinstance(tree, _SEVERAL) or isinstance(getattr(tree, "value", None), str):
            message = f"{self.what} would always be true like this"
            hint = "give each condition an item of the list, with no extra quotes, or use `and`"
            if self.integer:
                message, hint = "a dimension must be an integer", "remove the brackets or quotes"
            raise self.fault(tree, message, hint)
        self.check(tree, ())
        self.bits(tree)
        return expression(tree)

    def fault(self, node: ast.AST, message: str, hint: str) -> SpecError:
        return code.fault(self.text, node, message, hint)

    def check(self, node: ast.AST, bound: Collection[str]) -> None:
        match node:
            case ast.Constant(float()) | ast.BinOp(op=ast.Div()) if self.integer:
                raise self.fault(node, "a dimension must be an integer", "divide with //")
            case ast.Constant(bool() | int() | float() | str() | None):
                pass
            case ast.Name(name):
                self.check_name(node, name, bound)
            case ast.Attribute(ast.Name(name) | ast.Subscript(ast.Name(name)) as owner, fact):
                if name not in self.names and name not in bound:
                    self.check_name(owner, name, bound)
                if self.integer or fact not in _TENSOR_FACTS:
                    hint = "name that dimension, as in tensor[..., n]"
                    hint = hint if self.integer else suggest(fact, _TENSOR_FACTS)
                    raise self.fault(node, f"{self.what} cannot read '{name}.{fact}'", hint)
                if isinstance(owner, ast.Subscript):
                    self.check(owner.slice, bound)
            case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                if name not in self.names:
                    self.check_name(node, name, bound)
            case ast.Call(ast.Name(name) as function, args, []):
                if name not in _FUNCTIONS:
                    hint = suggest(name, _FUNCTIONS)
                    raise self.fault(node, f"{self.what} cannot call '{name}'", hint)
                for arg in args:
                    self.check(arg, bound)
                if name == "prod" or name in self.names or name in bound:
                    function.id = "rt.prod" if name == "prod" else f"rt.builtins.{name}"
            case ast.GeneratorExp(item, [ast.comprehension(ast.Name(name), source, tests, 0)]):
                if name in ARGUMENT_NAMES:
                    check_name(name, code.locate(self.text, node), "a variable", ARGUMENT_NAMES)
                self.check(source, bound)
                for part in item, *tests:
                    self.check(part, {*bound, name})
            case ast.BinOp(op=op) if not isinstance(op, _ARITHMETIC):
                message = f"this operator is not allowed in {self.what}"
                raise self.fault(node, message, "use and, or")
            case (
                ast.BinOp() | ast.UnaryOp() | ast.BoolOp() | ast.Compare() | ast.IfExp()
                | ast.Tuple() | ast.List() | ast.Subscript() | ast.Slice()
            ):  # fmt: skip
                for child in ast.iter_child_nodes(node):
                    if isinstance(child, ast.expr):
                        self.check(child, bound)
            case _:
                hint = f"use arithmetic, comparisons, and {', '.join(_FUNCTIONS)}"
                raise self.fault(node, f"this syntax is not allowed in {self.what}", hint)

    def bits(self, node: ast.AST) -> float:
        """Estimates the bits of the value, taking each name as 2, and raises if they are too many.

        A call could otherwise hang while computing the number.
        """
        parts = [self.bits(child) for child in ast.iter_child_nodes(node)]
        match node:
            case ast.Constant(int(value)):
                bits = math.log2(value or 1)
            case ast.BinOp(op=ast.Pow()):
                bits = parts[0] * 2 ** min(parts[-1], 64)
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                bits = max(parts) + math.log2(1 + 2 ** -abs(parts[0] - parts[-1]))
            case ast.BinOp(op=ast.Mult()):
                bits = sum(parts)
            case _:
                bits = max(parts, default=0) or isinstance(node, ast.Name)
        if bits > limits.CONSTANT_BITS:
            raise self.fault(node, "the number is too large", "sizes fit in 64 bits")
        return bits

    def check_name(self, node: ast.AST, name: str, bound: Collection[str]) -> None:
        if name in bound:
            return
        if name == "inf" and name not in self.names and isinstance(node, ast.Name):
            node.id = "rt.inf"
            return
        if name not in self.names:
            hint = "use an attribute, or a dimension of an argument"
            if self.integer:
                hint += f" that stands alone; for [{name} + 1], declare [size] and use size - 1"
            hint = suggest(name, self.names, hint)
            raise self.fault(node, f"unknown name '{name}'", hint)
        arg = self.op.argument(name)
        if arg and arg.type.is_tensor and not arg.type.container:
            hint = f"use {name}.shape, {name}.ndim or a named dimension; a body can check values"
            raise self.fault(node, f"{self.what} cannot read the values of '{name}'", hint)
        if arg and self.integer and arg.type.base == "float":
            message = f"a dimension must be an integer, and '{name}' is a float"
            raise self.fault(node, message, "make it an int")
