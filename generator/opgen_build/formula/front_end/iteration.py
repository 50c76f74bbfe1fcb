"""What `for` runs over, in loops, generators and list comprehensions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import reduce

from ...diagnostics import counted
from ..arrays.broadcasting import item_at, same_size
from ..arrays.shaping import as_array
from ..arrays.storing import Step, gathered
from ..arrays.values import Array, Items, Selection, Value, is_literal
from ..arrays.writer import Draft, finished
from ..ir.graph import FormulaError, Node
from ..ir.statements import ENDLESS
from .control import Repetition, condition_of
from .counting import counted_while
from .frame import Binding, Frame
from .names import leaves, name_of
from .rewrites.jumps import Repeat

_USAGES = {
    "enumerate": "enumerate(a), or enumerate(a, start)",
    "zip": "zip(a, b)",
    "reversed": "reversed(a)",
}


class _Source:
    """An iterable: an array, or `enumerate`, `zip` or `reversed` of others."""

    def __init__(self, frame: Frame, node: ast.expr) -> None:
        self.frame = frame
        self.sizes = frame.writer.sizes
        self.kind = ""
        self.inner = list[_Source]()
        match node:
            case ast.Call(ast.Name(kind), args, keywords) if kind in _USAGES and not frame.home_of(
                kind
            ):
                self.kind, self.start = kind, self.sizes.of(0)
                extra = [*args[1:], *(each.value for each in keywords if each.arg == "start")]
                if kind == "enumerate" and len(extra) == 1 == len(args) + len(keywords) - 1:
                    args, keywords, start = args[:1], [], frame.value(extra[0])
                    if not isinstance(start, Node) or start.type_kind not in "iu":
                        raise frame.fault(
                            extra[0], "enumerate() starts at an integer", "write int(...)"
                        )
                    self.start = frame.writer.lasting(start)
                if keywords or not args or (args[1:] and kind != "zip"):
                    raise frame.fault(
                        node, f"{kind}() cannot take these arguments", f"write {_USAGES[kind]}"
                    )
                self.inner = [_Source(frame, arg) for arg in args]
            case _:
                self.node, self.value = node, frame.value(node)

    @property
    def items(self) -> Sequence[Value] | None:
        """Its items, if they are written out."""
        if not self.kind:
            return self.value.values if isinstance(self.value, Items) else None
        columns = [items for source in self.inner if (items := source.items) is not None]
        if len(columns) < len(self.inner):
            return None
        if self.kind == "enumerate":
            columns.insert(0, [self.sizes.add(self.start, at) for at in range(len(columns[0]))])
        return (
            columns[0][::-1]
            if self.kind == "reversed"
            else [*map(Items, zip(*columns, strict=False))]
        )

    def held(self) -> list[Binding]:
        """Turns what it runs over into arrays, and gives their bindings."""
        if self.kind:
            return [binding for source in self.inner for binding in source.held()]
        if not isinstance(array := self.frame.numeric(self.value), Array):
            raise self.frame.fault(
                self.node, "a loop cannot run over a scalar", "write range(...) to count"
            )
        self.binding = self.frame.binding(array)
        return [self.binding]

    @property
    def array(self) -> Array:
        return as_array(self.frame.writer, self.frame.current(self.binding), "a loop")

    @property
    def length(self) -> Node:
        return (
            reduce(self.sizes.smaller, (s.length for s in self.inner))
            if self.kind
            else self.array.shape[0]
        )

    def item(self, index: Node) -> Value:
        if self.kind == "reversed":
            return self.inner[0].item(
                self.sizes.subtract(self.sizes.subtract(self.length, 1), index)
            )
        if not self.kind:
            return item_at(self.frame.writer, self.array, [index])
        place = self.frame.writer.number(self.sizes.index(self.sizes.add(self.start, index)))
        count = [place] * (self.kind == "enumerate")
        return Items((*count, *(source.item(index) for source in self.inner)))


def unpacked(frame: Frame, value: Value, count: int) -> Sequence[Value]:
    writer = frame.writer
    if not isinstance(value, Items) and isinstance(array := frame.numeric(value), Array):
        if not is_literal(length := array.shape[0]) or length.value == count:
            checks = same_size(writer, length, writer.sizes.of(count))
            array = Array(array.shape, writer.checked(array.element, checks), array.memory)
            return [item_at(writer, array, [writer.sizes.of(at)]) for at in range(count)]
        found = int(str(length.value))
    elif (found := len(value.values) if isinstance(value, Items) else 1) == count and isinstance(
        value, Items
    ):
        return value.values
    raise FormulaError(
        f"{counted(found, 'value')} cannot go to {counted(count, 'name')}", "name each value"
    )


def _bind_target(
    frame: Frame, target: ast.expr, value: Value, bind: Callable[[str, Value], None]
) -> None:
    if isinstance(target, ast.Tuple | ast.List):
        for each, item in zip(target.elts, unpacked(frame, value, len(target.elts)), strict=True):
            _bind_target(frame, each, item, bind)
    elif isinstance(target, ast.Name):
        bind(target.id, value)
    else:
        raise frame.fault(
            target, "the variable of a loop must be a name", "assign it to this in the body"
        )


def _counter_name(target: ast.expr | None) -> str:
    return next(map(name_of, leaves(target)), "step")


def loop(frame: Frame, statement: Repeat) -> None:
    source = statement.iter and _Source(frame, statement.iter)
    target, length, rising = statement.target, frame.writer.sizes.of(ENDLESS), {}
    if found := counted_while(frame, statement):
        name, rising[name], length = found
        frame.bind(statement.is_counted, frame.graph.literal(True))

    def step(item: Value | None) -> None:
        if target and item:
            _bind_target(frame, target, item, frame.assign)
        frame.execute(statement.body)

    def begin() -> Node:
        return frame.graph.counter(source.length if source else length, _counter_name(target))

    if source and not statement.stop and (items := source.items) is not None:
        bindings = [*map(frame.binding, items)]
        for at, binding in enumerate(bindings):
            item = frame.current(binding)
            with frame.holding(bindings[at + 1 :]):
                step(replace(item, is_view=True) if isinstance(item, Array) else item)
    else:
        with frame.holding(source.held() if source else []):
            repetition = Repetition(frame, *frame.changes(statement), statement.stop, rising)
            repetition.run(begin, lambda counter: step(source.item(counter) if source else None))
    if not statement.stop:
        frame.finished.update(map(name_of, leaves(target)))


def generated(frame: Frame, node: ast.GeneratorExp | ast.ListComp) -> Value:
    writer, clauses = frame.writer, node.generators
    source = _Source(frame, clauses[0].iter)
    if len(clauses) == 1 and not clauses[0].ifs and (items := source.items) is not None:
        values = []
        for each in items:
            with frame.local_names():
                _bind_target(frame, clauses[0].target, each, frame.bind_local)
                values.append(frame.value(node.elt))
        return Items(tuple(values), is_list=True)
    heads: list[tuple[Node, Draft]] = []
    with ExitStack() as stack:
        stack.enter_context(frame.local_names())
        stack.enter_context(writer.nested())

        def enter(head: Node) -> None:
            stack.enter_context(writer.assuming(head))
            heads.append((head, stack.enter_context(writer.writing())))

        for clause in clauses:
            source = _Source(frame, clause.iter) if heads else source
            source.held()
            enter(counter := frame.graph.counter(source.length, _counter_name(clause.target)))
            _bind_target(frame, clause.target, source.item(counter), frame.bind_local)
            for test in clause.ifs:
                enter(writer.strong(condition_of(frame, test)))
        item = frame.numeric(frame.value(node.elt))
        if isinstance(item, Node) and writer.follows_python:
            item = writer.like(writer.strong(item), item)
    steps = [Step(head, finished(draft)) for head, draft in heads]
    is_stack = isinstance(node, ast.ListComp) and isinstance(item, Array)
    if len(steps) == 1 or is_stack or any(step.body for step in steps):
        return replace(gathered(writer, steps, item), is_list=True)
    return Selection(
        tuple(step.head for step in steps), item if isinstance(item, Array) else writer.strong(item)
    )
