"""Evaluates an author's expression, and explains what formulas do not have."""

from __future__ import annotations

import ast

from ...diagnostics import counted, suggest
from ..ir.expressions import CONSTANTS, Evaluator
from ..ir.functions import BUILT_INS, FUNCTIONS
from ..ir.graph import FormulaError, Node
from . import hints


class AuthoredEvaluator(Evaluator):
    def other(self, node: ast.expr) -> Node:
        what = {ast.Subscript: "indexing", ast.BinOp: "@", ast.Constant: "this constant"}
        hint = "formulas have arithmetic, comparisons, `a if c else b` and calls; "
        message = f"{what.get(type(node), 'this syntax')} is not allowed in a formula"
        raise FormulaError(message, hint + "a numpy or cython body can do more")

    def lookup(self, name: str) -> Node:
        if name in self.names or name in CONSTANTS:
            return super().lookup(name)
        hint = suggest(name, [*self.names, *CONSTANTS], "assign it above, or add it to args")
        if name in hints.NUMBERS:
            hint = f"assign it above, or write `{hints.NUMBERS[name]}` for the constant"
        elif name in BUILT_INS:
            hint = f"it is a function: write {name}(...)"
        raise FormulaError(f"unknown name '{name}'", hint)

    def call(self, name: str, call: ast.Call) -> Node:
        if name not in BUILT_INS:
            raise FormulaError(f"unknown function '{name}'", self.instead_of(name, call))
        arity = FUNCTIONS[name].arity if name in FUNCTIONS else 3 if name == "where" else 1
        if call.keywords:
            raise FormulaError(f"{name}() takes no keywords in a formula", hints.usage(name, arity))
        if len(call.args) != arity:
            message = f"{name}() takes {counted(arity, 'argument')}, not {len(call.args)}"
            raise FormulaError(message, hints.usage(name, arity))
        return super().call(name, call)

    def built_in(self, name: str, args: list[Node]) -> Node:
        if name == "arange" and args[0] is not self.graph.size:
            raise FormulaError("arange() takes the op's core dimension", hints.usage(name, 1))
        return super().built_in(name, args)

    def instead_of(self, name: str, call: ast.Call) -> str:
        """What to write in place of this call of an unknown function."""
        return hints.instead_of(name) or "docs/formulas.md lists them; a numpy body can call others"
