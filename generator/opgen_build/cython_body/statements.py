"""Translates the statements of a body."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace

from .. import limits
from ..spec.code import more_stack
from .arithmetic import EXACT, LOW_BITS, converted
from .c_types import INT, INT128, PENDING, UINT64, UNKNOWN, Number, Pointer, Type, View, holding_all
from .expressions import SIGNS, Expressions, c_string
from .places import BodyLine, body_lines, mark
from .values import BodyError, Use, Value, plain

_SLOW_STEP = 4096  # how many loop iterations a call of the author's C counts as
_FEW_TURNS = 64  # a shorter loop leaves the Ctrl-C check to the loop around it
_FRAMES_PER_LEVEL = 12  # of Python's stack, for each level of an expression


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines or ["pass"]]


def _item_of(found: Type) -> Type:
    """The type of what a loop over it gives."""
    if isinstance(found, View) and len(found.sizes) > 1:
        return replace(found, sizes=found.sizes[1:])
    if isinstance(found, View | Pointer):
        return found.item
    return found if found is PENDING else UNKNOWN


class Statements(Expressions):
    def translate(self) -> tuple[BodyLine, ...]:
        """Translates the body, in passes until no local's type changes.

        A local's type comes from all of its assignments.
        """
        with more_stack(_FRAMES_PER_LEVEL * limits.BODY_DEPTH):
            lines = self.one_pass()
            while not self.names.settle():
                lines = self.one_pass()
        return body_lines([*self.names.cdef_statements(), *self.temporaries, *lines])

    def one_pass(self) -> list[str]:
        self.temporaries: list[str] = []
        self.slow_steps, lines = 0, []
        for name, found in sorted(self.names.rebound.items()):
            start = self.names.flow.at_start[name]
            target, _ = self.names.target(name, start, plain(found, name))
            lines.append(f"{target.write(EXACT)} = {name}")
        lines += self.block(self.syntax.tree.body)
        return self.pause(_SLOW_STEP) + lines if self.slow_steps else lines

    def temporary(self, spelling: str) -> str:
        name = f"_og_t{len(self.temporaries)}"
        self.temporaries.append(f"cdef {spelling} {name}")
        return name

    def pause(self, turns: int) -> list[str]:
        return [f"if _og_must_stop(_og_pace, {turns}):", "    return _og_STOPPED"]

    def block(self, block: Sequence[ast.stmt]) -> list[str]:
        lines: list[str] = []
        for statement in block:
            with self.at(statement):
                first, *rest = self.statement(statement) or ["pass"]
            lines += mark(self.syntax.start(statement)) + first, *rest
        return lines

    def suite(self, header: str, block: Sequence[ast.stmt]) -> list[str]:
        return [f"{header}:", *_indented(self.block(block))] if block else []

    def statement(self, node: ast.stmt) -> list[str]:
        syntax, start = self.syntax, self.syntax.start(node)
        match node:
            case ast.Expr() if start in syntax.declarations:
                return self.declaration(start)
            case ast.Expr() if start in syntax.verbatim:
                return [self.copy(*syntax.verbatim[start])]
            case ast.If(_, body) if start in syntax.blocks:
                return self.block(body)
            case ast.Expr(ast.Call(ast.Name("fail"), [ast.Constant(str(text))], [])):
                return [f"return _og_fail({c_string(text)})"]
            case ast.Expr(ast.Call(ast.Name("fail"))):
                raise BodyError("fail() takes a string literal", 'write fail("why")')
            case ast.Return(None):
                return [self.around.finish]
            case ast.Return():
                hint = "assign to the names of the returns; a bare `return` ends the slice early"
                raise BodyError("a cython body returns no value", hint)
            case ast.Assign(targets, value):
                return self.assignment(node, targets, value)
            case ast.AugAssign():
                return self.update(node)
            case ast.AnnAssign(ast.Name() as target, _, ast.expr() as value):
                return self.assignment(node, [target], value)
            case ast.If():
                return self.branches(node)
            case ast.While(test, _, orelse):
                header = f"while {self.condition(test)}:"
                return [header, *self.turn([], node), *self.suite("else", orelse)]
            case ast.For(_, _, _, orelse):
                return [*self.loop(node), *self.suite("else", orelse)]
            case ast.With(items, body):
                managers = (self.value(item.context_expr).write(EXACT) for item in items)
                names = (item.optional_vars and ast.unparse(item.optional_vars) for item in items)
                pairs = zip(managers, names, strict=True)
                listed = ", ".join(f"{a} as {b}" if b else a for a, b in pairs)
                return self.suite(f"with {listed}", body)
            case ast.Try():
                return self.attempt(node)
            case ast.Match(subject, cases):
                lines = []
                for case in cases:
                    guard = f" if {self.condition(case.guard)}" if case.guard else ""
                    lines += self.suite(f"case {syntax.source(case.pattern)}{guard}", case.body)
                return [f"match {self.value(subject).write(EXACT)}:", *_indented(lines)]
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                hint = "write a C function, and declare it under `extern`"
                raise BodyError("a cython body cannot define a function or a class", hint)
        return [self.spliced(node)]

    def declaration(self, start: int) -> list[str]:
        declaration, pieces, flags = self.syntax.declarations[start], ["cdef "], []
        done, end = declaration.span
        for (name, found), span in zip(
            self.names.declared[start], declaration.values, strict=False
        ):
            if span:
                value = self.passed(self.syntax.initial_values[span], found)
                pieces += self.copy(done, span[0]), f" {value}"
                done = span[1]
                flags += self.names.now_set(name)
        return ["".join([*pieces, self.copy(done, end)]), *flags]

    def branches(self, node: ast.If) -> list[str]:
        keyword = self.syntax.source(node)[:2]  # `if`, or Cython's compile-time `IF`
        lines = self.suite(f"{keyword} {self.condition(node.test)}", node.body)
        spell = str.upper if keyword.isupper() else str.lower
        while len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If):
            node = node.orelse[0]
            lines += self.suite(f"{spell('elif')} {self.condition(node.test)}", node.body)
        return lines + self.suite(spell("else"), node.orelse)

    def attempt(self, node: ast.Try) -> list[str]:
        lines = self.suite("try", node.body)
        for handler in node.handlers:
            kind = f" {self.syntax.source(handler.type)}" if handler.type else ""
            name = f" as {handler.name}" if handler.name else ""
            lines += self.suite(f"except{kind}{name}", handler.body)
        return lines + self.suite("else", node.orelse) + self.suite("finally", node.finalbody)

    def several(self, node: ast.expr) -> list[Value] | None:
        """The items of a tuple, a list or a divmod() call; None for anything else."""
        match node:
            case ast.Tuple(items) | ast.List(items):
                return [*map(self.value, items)]
            case ast.Call(ast.Name("divmod"), [a, b], []) if not self.is_authors("divmod"):
                return [
                    self.binary(node, self.value(a), op, b) for op in (ast.FloorDiv(), ast.Mod())
                ]
        return None

    def call(self, node: ast.Call) -> Value:
        if pair := self.several(node):
            return plain(UNKNOWN, f"({', '.join(item.write(EXACT) for item in pair)})")
        return super().call(node)

    def assignment(
        self, node: ast.stmt, targets: Sequence[ast.expr], source: ast.expr
    ) -> list[str]:
        first = targets[0]
        if len(targets) == 1 and isinstance(first, ast.Tuple | ast.List):
            values = self.several(source)
            if values and len(values) == len(first.elts):
                return self.store(node, first.elts, values)
        if isinstance(source, ast.List | ast.Constant) and len(targets) == 1:
            found = self.names.fixed.get(getattr(first, "id", ""))
            if isinstance(first, ast.Name) and isinstance(found, Pointer):
                return [f"{first.id} = {self.passed(source, found)}", *self.names.now_set(first.id)]
        value, lines = self.value(source), []
        if len(targets) > 1 and value.constant is None:
            if isinstance(value.type, Number):
                shared = self.temporary(value.type.spelling)
                lines, value = [f"{shared} = {value.write(EXACT)}"], plain(value.type, shared)
            else:
                sides = (self.target(target, value)[0].write(EXACT) for target in targets)
                return [" = ".join([*sides, value.write(EXACT)]), *self.flags(targets)]
        return lines + [line for target in targets for line in self.store(node, [target], [value])]

    def store(
        self, node: ast.AST, targets: Sequence[ast.expr], values: Sequence[Value]
    ) -> list[str]:
        left, right = [], []
        for target, value in zip(targets, values, strict=True):
            found, use = self.target(target, value)
            kind = found.type
            if isinstance(kind, View) and not isinstance(target, ast.Name):
                self.slow_steps += 1
                kind = kind.item if isinstance(value.type, Number) else kind
            left.append(found.write(EXACT))
            right.append(converted(value, kind, self.place(node), use))
        return [f"{', '.join(left)} = {', '.join(right)}", *self.flags(targets)]

    def target(self, node: ast.expr, value: Value) -> tuple[Value, Use]:
        if isinstance(node, ast.Name):
            if node.id in self.around.unreadable:
                self.name(node)
            self.refuse_lost_result(node, value)
            found, use = self.names.target(node.id, self.names.flow.writes.get(node), value)
            return plain(found.type, mark(self.syntax.start(node)) + found.write(EXACT)), use
        if isinstance(node, ast.Tuple | ast.List):
            items = (self.target(item, plain(UNKNOWN, ""))[0].write(EXACT) for item in node.elts)
            return plain(UNKNOWN, f"({''.join(f'{item}, ' for item in items)})"), EXACT
        return self.value(node), LOW_BITS

    def refuse_lost_result(self, node: ast.Name, value: Value) -> None:
        found = self.names.fixed.get(node.id)
        if not isinstance(found, View) or node.id not in self.around.results:
            return
        is_used = any(getattr(read, "id", "") == node.id for read in self.names.flow.reads)
        if isinstance(value.type, Number) or not is_used:
            message = f"this names another array '{node.id}', and leaves the return as it was"
            raise self.syntax.fault(node, message, f"to fill it, write {node.id}[...] = ")

    def flags(self, targets: Sequence[ast.expr]) -> list[str]:
        names = (n for target in targets for n in ast.walk(target) if isinstance(n, ast.Name))
        return [f for n in names if type(n.ctx) is ast.Store for f in self.names.now_set(n.id)]

    def update(self, node: ast.AugAssign) -> list[str]:
        """`a += b` as `a = a + b`."""
        before = self.value(node.target)
        has_call = any(isinstance(part, ast.Call) for part in ast.walk(node.target))
        if isinstance(before.type, View):
            hint = "update its items in a loop"
            raise BodyError("a cython body has no arithmetic on whole arrays", hint)
        if not (has_call and isinstance(before.type, Number)):
            after = self.binary(node, before, node.op, node.value)
            return self.store(node, [node.target], [after])
        # A C function in the target must run only once.
        spelling = before.type.spelling_in_memory
        pointer = self.temporary(f"{'const ' * self.is_read_only(node.target)}{spelling} *")
        after = self.binary(node, plain(before.type, f"{pointer}[0]"), node.op, node.value)
        return [
            f"{pointer} = <{spelling} *>&{before.write(EXACT)}",
            f"{pointer}[0] = {converted(after, before.type, self.place(node))}",
        ]

    def is_read_only(self, target: ast.expr) -> bool:
        owner = self.value(target.value).type if isinstance(target, ast.Subscript) else UNKNOWN
        return isinstance(owner, View) and owner.is_const

    def turn(
        self, first: list[str], loop: ast.For | ast.While, is_short: bool = False
    ) -> list[str]:
        """The body of a loop. It counts its iterations, to check for Ctrl-C now and then."""
        before = self.slow_steps
        lines = self.block(loop.body)
        is_slow, self.slow_steps = self.slow_steps > before, before
        pause = self.pause(_SLOW_STEP if is_slow else 1) if is_slow or not is_short else []
        return _indented([*first, *pause, *lines])

    def loop(self, node: ast.For) -> list[str]:
        match node.iter:
            case _ if self.syntax.start(node) in self.syntax.counted_loops:
                return self.counted_loop(node)
            case ast.Call(ast.Name("range"), args, []) if 1 <= len(args) <= 3:
                return self.over_range(node, args, is_reversed=False)
            case ast.Call(ast.Name("reversed"), [ast.Call(ast.Name("range"), args, [])], []) if (
                1 <= len(args) <= 3
            ):
                return self.over_range(node, args, is_reversed=True)
        items = self.items_of(node.iter)
        targets = node.target.elts if isinstance(node.target, ast.Tuple) else [node.target]
        if len(items) != len(targets):
            targets, items = [node.target], [UNKNOWN]
        pairs = zip(targets, items, strict=True)
        names = ", ".join(self.target(t, plain(item, ""))[0].write(EXACT) for t, item in pairs)
        header = f"for {names} in {self.value(node.iter).write(EXACT)}:"
        return [header, *self.turn(self.flags(targets), node)]

    def items_of(self, node: ast.expr) -> list[Type]:
        match node:
            case ast.Call(ast.Name("enumerate"), [inner, *_]):
                return [INT, *self.items_of(inner)]
            case ast.Call(ast.Name("reversed"), [inner]):
                return self.items_of(inner)
            case ast.Call(ast.Name("range")):
                return [INT]
            case ast.Tuple(items) | ast.List(items):
                return [holding_all(self.value(item).type for item in items)]
        return [_item_of(self.value(node).type)]

    def counted_loop(self, node: ast.For) -> list[str]:
        bounds, *step = node.iter.elts if isinstance(node.iter, ast.Tuple) else [node.iter]
        if not (isinstance(bounds, ast.Compare) and len(bounds.ops) == 2):
            raise BodyError("syntax error: this loop needs two bounds", "write `in range(...)`")
        low, high, *by = map(self.value, [bounds.left, bounds.comparators[1], *step])
        found = holding_all([INT, *(value.type for value in (low, high, *by))])
        name = self.target(node.target, plain(found, ""))[0].write(EXACT)
        signs = [SIGNS[type(op)] for op in bounds.ops]
        header = (
            f"for {name} from {low.write(EXACT)} {signs[0]} {name} {signs[1]} {high.write(EXACT)}"
        )
        header += "".join(f" by {value.write(EXACT)}" for value in by)
        return [f"{header}:", *self.turn(self.flags([node.target]), node)]

    def over_range(self, node: ast.For, args: Sequence[ast.expr], is_reversed: bool) -> list[str]:
        bounds = [self.whole_number(arg, "a bound of range()") for arg in args]
        is_wide = [isinstance(bound.type, Number) and bound.type.is_wide for bound in bounds]
        is_short = all(b.constant is not None and abs(b.constant) < _FEW_TURNS for b in bounds)
        if len(bounds) < 3 and not is_reversed and not any(is_wide):
            counter = self.temporary(INT.spelling)
            listed = ", ".join(bound.cast(INT, EXACT) for bound in bounds)
            first = self.store(node.iter, [node.target], [plain(INT, counter)])
            return [f"for {counter} in range({listed}):", *self.turn(first, node, is_short)]
        # Count the iterations ourselves: Cython knows neither the direction of a variable step, nor
        # bounds of mixed signs.
        found = replace(INT, bits=128) if len(bounds) > 1 and is_wide[0] else INT
        codes = [bound.cast(INT128, EXACT) for bound in bounds]
        codes = [*["0"] * (len(codes) == 1), *codes, "1"][:3]
        start, stop, step = names = [self.temporary(INT128.spelling) for _ in codes]
        count, counter = self.temporary(UINT64.spelling), self.temporary(UINT64.spelling)
        lines = [f"{name} = {code}" for name, code in zip(names, codes, strict=True)]
        lines.append(
            f"{count} = _og_range_length({start}, {stop}, {step}, {self.place(node.iter)})"
        )
        turns = f"({count} - 1 - {counter})" if is_reversed else counter
        start, step, turns = (f"<{found.spelling}>{part}" for part in (start, step, turns))
        first = self.store(
            node.iter, [node.target], [plain(found, f"({start} + {turns} * {step})")]
        )
        return [*lines, f"for {counter} in range({count}):", *self.turn(first, node, is_short)]
