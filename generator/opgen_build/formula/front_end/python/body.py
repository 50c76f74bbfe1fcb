"""Reads expressions with the dtypes that NumPy gives them, and Python's `and`, `or` and `if`."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

from ....diagnostics import SpecError
from ...arrays.shaping import elementwise
from ...arrays.values import Array, Items, Selection, Value, element_of, new_memory, viewing
from ...ir.functions import FUNCTIONS
from ...ir.graph import PY_OTHER, FormulaError, Level, Node, part_type
from ...ir.promotion import cast, is_weak, mark_of, unmarked
from .. import calls, vocabulary
from ..arguments import as_dtype, as_scalar
from ..body import Body
from ..control import chosen, condition_of, logic
from ..frame import Closure
from ..names import Flow
from .built_ins import BUILT_INS_OF_PYTHON, at_python_width
from .hints import for_a_function
from .numbers import among_themselves, meeting, unless_it_wraps
from .ufuncs import limit_of, loop_types

# Functions whose floats have the precision of their operand's, whatever they count or scale with.
_MEANS = frozenset({
    "log_softmax", "logsumexp", "mean", "nan_to_num", "nanmax", "nanmean", "nanmin", "nanstd",
    "nanvar", "norm", "softmax", "std", "var",
})  # fmt: skip
_OF_SCIPY = "softmax", "log_softmax", "logsumexp"
_MAKE_ARRAYS = frozenset({
    "array", "asarray", "empty", "empty_like", "full", "full_like", "ones", "ones_like", "zeros",
    "zeros_like",
})  # fmt: skip
_TAKE_WEAK = "where", "clip"  # as elementwise functions do; the others first make arrays


def _element(value: Value) -> Node | None:
    item = value.item if isinstance(value, Selection) else value
    return element_of(item) if isinstance(item, Node | Array) else None


def _unmarked(value: Value) -> Value:
    """The value as np.asarray takes it, in which no number is Python's any more."""
    match value:
        case Node():
            return unmarked(value)
        case Array():
            return replace(value, element=unmarked(value.element))
        case Items():
            return replace(value, values=tuple(map(_unmarked, value.values)))
        case Selection(steps, item):
            return Selection(steps, unmarked(item) if isinstance(item, Node) else item)
    return value


class PythonBody(Body):
    @cached_property
    def plain(self) -> Body:
        """A frame for the array functions, which are written with a formula's own rules."""
        frame = _Plain(self.context, self.op, None, Flow([], (), ()))
        frame.caller = self
        return frame

    def fault(self, node: ast.AST, message: str, hint: str) -> SpecError | FormulaError:
        return super().fault(node, message, for_a_function(hint))

    def lend(self, statement: ast.stmt) -> None:
        """Only what may be written. A write to the rest is refused in the def, if it is reached."""
        assert isinstance(statement, ast.Assign | ast.Expr)
        lent = {key: name for key, name in self.flow.lent[statement].items() if self.is_free(name)}
        for name in lent.values():
            self.own(name)
        self.loans[statement.value] = lent

    def is_free(self, name: str) -> bool:
        if not self.can_lend(name):
            return False
        try:
            self.check_write(name, self.lookup(name))
        except FormulaError:
            return False
        return True

    def test(self, node: ast.expr) -> Value:
        match node:
            case ast.BoolOp(op, [first, *rest]):
                result: Value = condition_of(self, first)
                for each in rest:
                    right = partial(condition_of, self, each)
                    result = logic(self, isinstance(op, ast.And), result, right)
                return result
            case ast.UnaryOp(ast.Not(), operand):
                return self.writer.apply("logical_not", [condition_of(self, operand)])
        return self.value(node)

    def expression(self, node: ast.expr) -> Value:
        writer = self.writer
        match node:
            case ast.Constant(complex() as number):
                return writer.number(self.graph.literal(number))
            case ast.UnaryOp(ast.Not()):
                return writer.number(condition_of(self, node))
            case ast.BoolOp(op, [first, *rest]):
                other = ast.copy_location(ast.BoolOp(op, rest), node) if rest[1:] else rest[0]
                yes, no = (other, first) if isinstance(op, ast.And) else (first, other)
                return self.expression(ast.IfExp(first, yes, no))
            case ast.IfExp(condition, yes, no):
                ways = partial(self.value, yes), partial(self.value, no)
                return chosen(self, condition_of(self, condition), *ways, broadcasts=False)
            case ast.Compare(_, [_, _, *_]):
                found = super().expression(node)
                if not isinstance(found, Node):
                    raise FormulaError(
                        "Python cannot chain comparisons of arrays", "join them with &"
                    )
                return found
            case ast.Attribute(
                ast.Call(ast.Attribute(owner, "finfo" | "iinfo" as kind), [of], []), name
            ) if calls.module_of(self, owner) == "np":
                return limit_of(self.graph, kind, as_dtype(self.value(of)), name)
            case ast.Attribute(owner, "real" | "imag" as name):
                whole = self.value(owner)
                part = self.call(name, [whole], {})
                are_scalars = isinstance(whole, Node) and isinstance(part, Node)
                return writer.like(part, whole) if are_scalars else part  # type: ignore[arg-type]
            case ast.Attribute(_, "shape" | "size"):
                return self.numbers(super().expression(node))
            case ast.Call():
                return self.called(node)
        return super().expression(node)

    def numbers(self, value: Value) -> Value:
        if isinstance(value, Items):
            return replace(value, values=tuple(map(self.numbers, value.values)))
        return self.writer.number(value) if isinstance(value, Node) else value

    def called(self, node: ast.Call) -> Value:
        match node.func:
            case ast.Name(name) if name in BUILT_INS_OF_PYTHON and not calls.is_def(self, name):
                function, args = BUILT_INS_OF_PYTHON[name], [*calls.spliced(self, node.args)]
                keywords = calls.keywords_of(self, node)
                try:
                    inspect.signature(function).bind(self, self, args[0], *args[1:], **keywords)
                except (TypeError, IndexError):
                    message = f"an op's {name}() cannot take these arguments"
                    raise FormulaError(message, "use its simplest form, or NumPy's") from None
                return function(self.plain, self, *args, **keywords)
            case ast.Attribute(owner, name) if calls.module_of(self, owner) == "math":
                if name in vocabulary.FUNCTIONS_OF["math"] and not node.keywords:
                    return self.of_math(name, [*calls.spliced(self, node.args)])
            case ast.Attribute(owner, "where") if len(node.args) == 3 and not node.keywords:
                if calls.module_of(self, owner) == "np":
                    test, *sides = calls.spliced(self, node.args)
                    values = [_unmarked(self.numeric(test)), *self.operands("where", sides)]
                    found = elementwise(self.writer, lambda n: self.writer.where(*n), values)
                    return self.of_numpy(found)
            case ast.Attribute(owner, "item") if not node.args and not node.keywords:
                return self.writer.number(self.as_number(self.value(owner)))
        return calls.called(self, node)

    def as_number(self, value: Value) -> Node:
        node = at_python_width(self, value, "item")
        return cast(self.graph, node, "int64") if node.type_kind in "iu" else node

    def of_math(self, name: str, args: Sequence[Value]) -> Value:
        if name == "prod":
            items = self.plain.call(name, [*map(_unmarked, args)], {})
            elements = (_element(self.numeric(arg)) for arg in args)
            if not all(node and (is_weak(node) or node.is_inexact) for node in elements):
                raise FormulaError("math.prod of NumPy's integers may wrap", "write np.prod")
            return self.writer.like(as_scalar(self, items, name), element_of(self.numeric(args[0])))
        nodes = [at_python_width(self, arg, f"math.{name}") for arg in args]
        nodes = [self.as_number(node) if node.level > Level.HOST else node for node in nodes]
        if any(node.type_kind == "c" for node in nodes):
            raise FormulaError(f"math.{name} takes no complex numbers", "use NumPy's")
        found = self.plain.call(vocabulary.FUNCTIONS_OF["math"][name], nodes, {})
        return self.numbers(found)

    def operands(self, name: str, values: Sequence[Value]) -> list[Value]:
        """The values, with Python's numbers in the dtypes that they take from the others."""
        found = [value if isinstance(value, Selection) else self.numeric(value) for value in values]
        arrays = [value if isinstance(value, Node) else _unmarked(value) for value in found]
        strong = [node.type for node in map(_element, arrays) if node and not is_weak(node)]
        return [
            meeting(self.writer, name, [value], strong)[0] if isinstance(value, Node) else value
            for value in arrays
        ]

    def operate(self, name: str, values: Sequence[Value]) -> Value:
        nodes = [value for value in values if isinstance(value, Node) and is_weak(value)]
        if len(nodes) < len(values):
            if name == "power" and (base := _element(values[0])) and base.type == "bool":
                raise FormulaError(
                    "the dtype of a bool's power depends on the exponent", "convert it"
                )
            found = super().operate(name, self.operands(name, values))
            nodes = [value for value in values if isinstance(value, Node) and mark_of(value)]
            if len(nodes) == len(values) and isinstance(found, Node):
                return unless_it_wraps(self.writer, name, nodes, found)
            return found
        if all(node.level == Level.HOST for node in nodes):
            return super().operate(name, nodes)
        if any(node.type == PY_OTHER for node in nodes):
            return super().operate(name, self.operands(name, values))
        return among_themselves(self.writer, name, nodes, checks=not self.is_in_index)

    def of_numpy(self, value: Value) -> Value:
        """A result of NumPy's, which is never a number of Python's."""
        if isinstance(value, Items):
            return replace(value, values=tuple(map(self.of_numpy, value.values)))
        if isinstance(value, Node) and value.type != PY_OTHER:
            return self.writer.strong(unmarked(value))
        return _unmarked(value)

    def converted(self, value: Value, dtype: str) -> Value:
        """The value in a dtype, if one is given."""
        if not dtype or ((node := _element(value)) and node.type == dtype):
            return value
        return self.plain.call("_astype", [value, self.graph.literal(dtype)], {})

    def call(
        self,
        function: Closure | str,
        args: Sequence[Value],
        keywords: Mapping[str, Value],
        lent: Collection[str] = (),
    ) -> Value:
        if not isinstance(function, str):
            return super().call(function, args, keywords, lent)
        if function in vocabulary.DTYPE_NAMES and len(args) == 1 and isinstance(args[0], Array):
            function, args = "_numpy_asarray", [*args, self.graph.literal(function.rstrip("_"))]
        name, dtype = function.removeprefix("_numpy_").removeprefix("_scipy_"), ""
        if (name in FUNCTIONS or name in _TAKE_WEAK) and not keywords:
            none = self.graph.literal(None)
            given = iter(self.operands(name, [arg for arg in args if arg is not none]))
            args = [arg if arg is none else next(given) for arg in args]
        nodes = [node for node in map(_element, args) if node]
        if name in FUNCTIONS and len(nodes) == len(args) == FUNCTIONS[name].arity:
            *types, dtype = loop_types(name, nodes)
            args = [*map(self.converted, args, types)]
        elif name in _OF_SCIPY and nodes:
            loop_types(name, nodes[:1])  # raises for the dtypes whose rules vary among its versions
        elif name == "interp":
            args = [*(self.converted(arg, "float64") for arg in args[:3]), *args[3:]]
        keywords = {key: _unmarked(value) for key, value in keywords.items()}
        found = self.plain.call(function, [*map(_unmarked, args)], keywords)
        if function == "len":
            return found
        if name in _MEANS and nodes and nodes[0].is_inexact and (result := _element(found)):
            dtype = nodes[0].type if result.type_kind == "c" else part_type(nodes[0].type)
        found = self.converted(self.of_numpy(found), dtype)
        if name in _MAKE_ARRAYS and isinstance(found, Node):  # `+=` changes one with no axes too
            return viewing(self.graph, found, new_memory())
        return found


class _Plain(Body):
    def call(
        self,
        function: Closure | str,
        args: Sequence[Value],
        keywords: Mapping[str, Value],
        lent: Collection[str] = (),
    ) -> Value:
        with self.with_own_rules():
            return super().call(function, args, keywords, lent)

    @contextmanager
    def with_own_rules(self) -> Iterator[None]:
        outer, self.writer.follows_python = self.writer.follows_python, False
        try:
            yield
        finally:
            self.writer.follows_python = outer
