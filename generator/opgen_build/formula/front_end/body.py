"""Reads the statements and expressions of a formula, or of one call of a def."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial

from ... import limits
from ...diagnostics import AlreadyReportedError, SpecError
from ...python_text import failure_text
from ...spec import code
from ...spec.document import Text
from ..arrays.shaping import numeric
from ..arrays.values import Array, Items, Numeric, Value, element_of
from ..ir.graph import FormulaError, Node
from . import calls, hints, operators
from .assignment import assignment
from .control import branch, chosen, logic
from .frame import Closure, Frame
from .iteration import generated, loop
from .names import Flow, Function, base_of, name_of, parameters_of, targets_of
from .rewrites.generators import with_generators_inlined
from .rewrites.jumps import RESULT, Repeat, without_jumps
from .rewrites.lending import Writers, lent_by, with_writes_in_place, writers_in
from .rewrites.named_views import with_views_spelled_out
from .subscripting import subscripted, tuple_as_array

_LONGEST_QUOTE = 60  # characters of a formula, in a message of its kernel


def _fault(text: Text | None, node: ast.AST, message: str, hint: str) -> Exception:
    return code.fault(text, node, message, hint) if text else FormulaError(message, hint)


def flow_of(
    text: Text, given: Collection[str], results: Collection[str], returned: Sequence[str] = ()
) -> Flow:
    """`returned` has those results that a `return` sets, in order."""
    return _text_flow(text, frozenset(given), frozenset(results), tuple(returned))


@lru_cache(maxsize=256)
def _statements(text: Text) -> list[ast.stmt]:
    code.check_defs(text, code.parse_statements(text))  # that tree must not be changed
    return with_views_spelled_out(code.parse_in_place_of(text, text.value).body)


@lru_cache(maxsize=256)
def writers_of(text: Text | None) -> Writers:
    """The array functions have no text, and write to no argument."""
    return writers_in(_statements(text)) if text else {}


@lru_cache(maxsize=256)
def _text_flow(
    text: Text, given: frozenset[str], results: frozenset[str], returned: tuple[str, ...]
) -> Flow:
    body = _statements(text)
    try:
        body = without_jumps(with_generators_inlined(body), returned, partial(_fault, text))
        return Flow(body, given, results, partial(lent_by, writers=writers_of(text)))
    except RecursionError:
        raise code.too_deep(text) from None


@lru_cache(maxsize=256)
def _function_flow(text: Text | None, node: Function, lent: frozenset[str]) -> Flow:
    body = node.body
    if isinstance(body, ast.expr):
        body = [ast.copy_location(ast.Return(body), body)]
    body = with_writes_in_place(with_generators_inlined(body), lent)
    body = without_jumps(body, [RESULT], partial(_fault, text))
    lends = partial(lent_by, writers=writers_of(text))
    return Flow(body, parameters_of(node), [RESULT, *lent], lends)


class Body(Frame):
    function: Function | None = None  # the def that this is a call of

    def run(self) -> None:
        """Reads a whole formula. It reports each faulty statement, and skips its dependents."""
        assert self.text is not None
        report = self.context.report
        failures = report.failures
        for statement in self.flow.body:
            before = report.failures
            with report.attempt():
                try:
                    self.execute([statement])
                except RecursionError:
                    raise code.too_deep(self.text) from None
            if report.failures > before:
                self.give_up(statement)
                if self.is_too_large:
                    break
        if report.failures > failures:
            raise AlreadyReportedError

    @property
    def is_too_large(self) -> bool:
        return self.graph.is_full or self.context.statements_read > limits.FORMULA_STATEMENTS

    def give_up(self, statement: ast.stmt) -> None:
        targets = (target for each in ast.walk(statement) for target in targets_of(each))
        self.failed |= {name_of(base_of(target)) for target in targets}

    @contextmanager
    def at(self, node: ast.stmt | ast.expr) -> Iterator[None]:
        """Gives the errors inside, of the compiler and of the kernel, the place of a node."""
        outer = self.writer.place
        self.writer.place = partial(_place, self.text, node) if self.text else outer
        try:
            yield
        except FormulaError as error:
            raise self.fault(node, error.message, error.hint) from None
        finally:
            self.writer.place = outer

    def execute(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self.live = self.flow.live_after.get(statement, self.live)
            self.context.statements_read += 1
            try:
                with self.at(statement):
                    self.statement(statement)
            except (SpecError, FormulaError, AlreadyReportedError) as error:
                if self.postponed is None or self.is_too_large:
                    raise
                self.postponed.append(error)
                self.give_up(statement)

    def statement(self, node: ast.stmt) -> None:
        if self.context.statements_read > limits.FORMULA_STATEMENTS:
            message = f"the formula grows to more than {limits.FORMULA_STATEMENTS:,} statements"
            raise FormulaError(message, "loop over a range, nest fewer calls, or split the op")
        if node in self.flow.lent:
            self.lend(node)
        match node:
            case ast.Assign() | ast.AugAssign():
                assignment(self, node)
            case ast.If():
                branch(self, node)
            case Repeat():
                loop(self, node)
            case ast.FunctionDef(name):
                self.assign(name, self.closure(node))
            case ast.Raise():
                self.call("fail", [self.graph.literal(failure_text(node))], {})
            case ast.Pass() | ast.Expr(ast.Constant(str())):
                pass
            case ast.Expr(ast.Call() as call):
                if self.value(call) is not self.graph.literal(None):
                    raise FormulaError("the result of this call is not used", "write `y = ...`")
            case _:
                raise FormulaError(*hints.lacking_syntax(node))

    def lend(self, statement: ast.stmt) -> None:
        """Readies the arrays that the statement's call may write to."""
        assert isinstance(statement, ast.Assign | ast.Expr)
        lent = {key: name for key, name in self.flow.lent[statement].items() if self.can_lend(name)}
        for name in lent.values():
            self.check_write(name, self.lookup(name))
            self.own(name)
        self.loans[statement.value] = lent

    def operate(self, name: str, values: Sequence[Value]) -> Value:
        return operators.applied(self, name, *values)

    def closure(self, node: Function) -> Closure:
        args = node.args
        if args.vararg or args.kwarg or getattr(node, "decorator_list", None):
            raise FormulaError("a def takes no *args, **kwargs or decorator", "name each parameter")
        positional = [*args.posonlyargs, *args.args]
        pairs = [
            *zip(reversed(positional), reversed(args.defaults), strict=False),
            *zip(args.kwonlyargs, args.kw_defaults, strict=True),
        ]
        defaults = {arg.arg: self.binding(self.value(value)) for arg, value in pairs if value}
        outside = self.names if self.outside is None else self.outside
        own = {name: each for name, each in self.names.items() if outside.get(name) is not each}
        return Closure(node, self, defaults, own)

    def call(
        self,
        function: Closure | str,
        args: Sequence[Value],
        keywords: Mapping[str, Value],
        lent: Collection[str] = (),
    ) -> Value:
        if isinstance(function, str):
            return calls.built_in(self, function, args, keywords)
        node, home = function.node, function.frame
        caller: Frame | None = self
        while isinstance(caller, Body):
            if caller.function is node:
                raise FormulaError("a def in a formula cannot call itself", "write a loop")
            caller = caller.caller
        assert isinstance(home, Body)
        flow = _function_flow(home.text, node, frozenset(lent))
        frame = type(home)(self.context, home.op, home.text, flow)
        frame.parent, frame.caller, frame.function = home, self, node
        with self.writer.nested(), home.as_seen_by(function):
            for name, value in calls.bound(function, args, keywords).items():
                given = replace(value, is_view=True) if isinstance(value, Array) else value
                frame.bind(name, given, owns=name in lent)
                frame.names[name].is_lent = name in lent
            frame.execute(flow.body)
        return frame.lookup(RESULT) if frame.home_of(RESULT) is frame else self.graph.literal(None)

    def library_function(self, node: Function) -> Closure:
        return Body(self.context, self.op, None, Flow([], (), ())).closure(node)

    def numeric(self, value: Value) -> Numeric:
        if isinstance(value, Node) and value in self.context.items:
            value = tuple_as_array(self, value)
        return numeric(self.writer, value)

    def value(self, node: ast.expr) -> Value:
        with self.at(node):
            return self.expression(node)

    def expression(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(bool() | int() | float() | complex() | str() | None as constant):
                return self.graph.literal(constant)
            case ast.Name(name):
                return self.used(node, self.lookup(name))
            case ast.Attribute(ast.Name(), "grad") if self.text and self.text is self.op.grad:
                return self.lookup(name_of(node))
            case ast.Attribute():
                return calls.attribute(self, node)
            case ast.BinOp():
                return self.chain(node)
            case ast.UnaryOp(op, operand):
                return operators.unary(self, op, self.value(operand))
            case ast.BoolOp(op, [first, *rest]):
                result = self.value(first)
                for each in rest:
                    result = logic(self, isinstance(op, ast.And), result, partial(self.value, each))
                return result
            case ast.Compare():
                return operators.comparison(self, node)
            case ast.IfExp(test, yes, no):
                sides = partial(self.value, yes), partial(self.value, no)
                return chosen(self, self.value(test), *sides, broadcasts=False)
            case ast.Call():
                return calls.called(self, node)
            case ast.Subscript():
                return subscripted(self, node)
            case ast.Tuple(items) | ast.List(items):
                return Items((*calls.spliced(self, items),), isinstance(node, ast.List))
            case ast.GeneratorExp() | ast.ListComp():
                return generated(self, node)
            case ast.Lambda():
                return self.closure(node)
        raise FormulaError(*hints.lacking_syntax(node))

    def used(self, node: ast.expr, value: Value) -> Value:
        """Notes where an optional argument is first read, in case that is a fault."""
        if self.text and isinstance(value, Node | Array):
            name = self.graph.optional_name(element_of(value))
            if name and name not in self.context.uses:
                self.context.uses[name] = code.locate(self.text, node)
        return value

    def chain(self, node: ast.BinOp) -> Value:
        """Walks a + b + c + ... in a loop, since a long sum nests deeply."""
        steps = [node]
        while isinstance(left := steps[-1].left, ast.BinOp):
            steps.append(left)
        result = self.value(steps[-1].left)
        for step in reversed(steps):
            right = self.value(step.right)
            with self.at(step):
                result = operators.binary(self, step.op, result, right)
        return result


def _place(text: Text, node: ast.stmt | ast.expr) -> tuple[str, str, int]:
    is_one_line = node.end_lineno == node.lineno
    end = node.end_col_offset if is_one_line else None
    quote = text.lines[node.lineno - 1].encode()[node.col_offset : end].decode(errors="ignore")
    is_cut = len(quote := quote.strip()) > _LONGEST_QUOTE or not is_one_line
    location = code.locate(text, node)
    return quote[:_LONGEST_QUOTE] + " ..." * is_cut, location.source.label, location.line
