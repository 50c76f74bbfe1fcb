"""Branches and loops: what they do to names, and the statements that they become."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ... import limits
from ..arrays.carrying import (
    Forms,
    Variable,
    accumulated,
    assign_together,
    check_alike,
    declared_in,
    either,
    form_of,
    settled,
)
from ..arrays.shaping import elementwise
from ..arrays.values import Array, Items, Tokens, Value, is_counter, memory_of, nodes_in, viewing
from ..arrays.writer import Draft, Writer, finished
from ..ir.bounds import constant, plus
from ..ir.buffers import Buffer
from ..ir.builder import truth
from ..ir.graph import PY_INT, FormulaError, Graph, Level, Node, reachable
from ..ir.kinds import Kind
from ..ir.promotion import cast, unmarked
from ..ir.sizes import is_known
from ..ir.statements import If, Loop, walk, written
from .counting import Rising, is_whole, stride_of
from .frame import Frame, flag_of


@dataclass
class _Side:
    """A branch that has been compiled."""

    draft: Draft
    values: Sequence[Value]
    versions: dict[Buffer, int]


def _side(
    writer: Writer, condition: Node, holds: bool, run: Callable[[], Sequence[Value]]
) -> _Side:
    before = dict(writer.versions)
    try:
        with writer.assuming(condition, holds), writer.writing() as draft:
            return _Side(draft, run(), writer.versions)
    finally:
        writer.versions = before


def _is_empty(*sides: _Side) -> bool:
    return not any(finished(side.draft) for side in sides)


def _through_variables(
    writer: Writer, condition: Node, sides: Sequence[_Side], names: Sequence[str]
) -> list[Value]:
    """Writes an `if` statement, and gives the values that its branches leave."""
    before = writer.versions
    for side in sides:
        with writer.writing(side.draft):
            side.values = [settled(writer, value) for value in side.values]
    for pair in zip(*(side.values for side in sides), strict=True):
        check_alike(writer, *pair)
    changed = written([statement for side in sides for statement in finished(side.draft)])

    def is_outside(size: Node) -> bool:
        return changed.isdisjoint(buffer for buffer, _ in size.reads)

    pairs = zip(names, *(side.values for side in sides), strict=True)
    variables = [
        Variable(writer, name, form_of(writer, values, is_outside)) for name, *values in pairs
    ]
    for side in sides:
        writer.versions = side.versions
        with writer.writing(side.draft):
            pairs = zip(variables, side.values, strict=True)
            assign_together(writer, [*pairs], declared_in(finished(side.draft)))
    then, otherwise = (finished(side.draft) for side in sides)
    statement = If(cast(writer.graph, condition, "bool"), then, otherwise)
    writer.versions = before
    writer.emit(statement)
    writer.touch(written([statement]))
    return [variable.value for variable in variables]


def _with_memory(graph: Graph, value: Value, memory: Tokens) -> Value:
    """`memory` has one token of the value's own, and those that it shares."""
    if isinstance(value, Items):
        items = (v if isinstance(v, Node) else _with_memory(graph, v, memory) for v in value.values)
        return Items(tuple(items), memory=memory)
    if isinstance(value, Node) and len(memory) > 1:
        return viewing(graph, value, memory)
    return replace(value, memory=memory) if isinstance(value, Array) else value


def chosen(
    frame: Frame,
    condition: Value,
    yes: Callable[[], Value],
    no: Callable[[], Value],
    broadcasts: bool,
) -> Value:
    """`yes() if condition else no()`. With `broadcasts` the two meet, as in np.where."""
    writer = frame.writer
    if isinstance(condition, Node) and condition.op is Kind.LITERAL:
        return yes() if condition.value else no()
    if isinstance(condition, Node):
        sides = [
            _side(writer, condition, True, lambda: [yes()]),
            _side(writer, condition, False, lambda: [no()]),
        ]
        values = [side.values[0] for side in sides]
        if not (broadcasts or _is_empty(*sides)):
            [result] = _through_variables(writer, condition, sides, ["t"])
            memory = frozenset([object()]).union(*map(memory_of, values))
            return _with_memory(frame.graph, result, memory)
        are_plain = all(isinstance(value, Node) and not memory_of(value) for value in values)
        if not broadcasts and (writer.follows_python or not are_plain):
            return either(writer, condition, values[0], values[1], writer.follows_python)
        writer.emit(*(side.draft for side in sides))
        writer.versions |= sides[0].versions | sides[1].versions
    else:
        with writer.only_if(frame.graph.const(True, "bool"), True):
            values = [yes(), no()]
    return elementwise(writer, lambda nodes: writer.where(*nodes), [condition, *values])


def logic(frame: Frame, is_and: bool, left: Value, right: Callable[[], Value]) -> Value:
    """`left and right()`, or the same with `or`."""
    writer, name = frame.writer, "logical_and" if is_and else "logical_or"
    if isinstance(left, Node) and left.op is Kind.LITERAL:
        return right() if bool(left.value) == is_and else left
    if isinstance(left, Node):
        side = _side(writer, left, is_and, lambda: [right()])
        if not _is_empty(side):
            sides = [side, _Side([], [frame.graph.literal(False)], dict(writer.versions))]
            side.values = _through_variables(writer, left, sides if is_and else sides[::-1], ["t"])
        other = side.values[0]
    else:
        with writer.only_if(frame.graph.const(True, "bool"), True):
            other = right()
    return elementwise(writer, lambda nodes: writer.apply(name, nodes), [left, other])


def condition_of(frame: Frame, test: ast.expr) -> Node:
    value = frame.test(test)
    if not isinstance(value, Node):
        choice = "np.where" if frame.writer.follows_python else "`a if condition else b`"
        hint = f"write any(...) or all(...), or choose by element with {choice}"
        raise frame.fault(test, "this condition is an array, and must be a scalar", hint)
    if value.level > Level.HOST:
        return cast(frame.graph, value, "bool")
    return value if value.op is Kind.LITERAL else truth(frame.graph, value)


def _prepared(
    frame: Frame, rebound: Iterable[str], changed: Iterable[str]
) -> tuple[list[str], list[str]]:
    """Readies names for a block. Gives those that it may rebind, and those of them to carry out."""
    names, unset = dict.fromkeys(rebound), frame.graph.literal(False)
    for name in changed:
        value = frame.names[name].value if name in frame.names else None
        if isinstance(value, Array) or (isinstance(value, Items) and value.is_list):
            frame.own(name)
        elif frame.home_of(name) in (frame, None):  # a write to any other is refused where it is
            names[name] = None
    carried = [name for name in names if name in frame.live]
    for name in carried:
        if name not in frame.names:
            frame.bind(name, unset)
            frame.bind(flag_of(name), unset)
    return [*names], carried + [flag_of(name) for name in carried if flag_of(name) in frame.names]


def _forget(frame: Frame, names: Iterable[str]) -> None:
    for name in names:
        frame.names.pop(name, None)
        frame.names.pop(flag_of(name), None)


def _sharing(
    frame: Frame, names: Sequence[str], paths: Iterable[Sequence[Value]], key: object
) -> list[Tokens]:
    """The memory of each carried name, given its value on each path.

    Names overlap only if they do on one path, so that two arrays which swap places stay apart.
    """
    live, frame.live = frame.live, frame.live.difference(names)
    others = [*(memory_of(value) for _, value in frame.others()), *frame.context.arguments.values()]
    frame.live, outside = live, frozenset().union(*others)
    found: list[set[object]] = [{(key, name)} for name in names]
    for values in paths:
        memories = [(at, memory) for at, value in enumerate(values) if (memory := memory_of(value))]
        for at, memory in memories:
            found[at] |= memory & outside
        for (a, first), (b, second) in itertools.combinations(memories, 2):
            for at in (a, b) if first & second else ():
                found[at].add((key, f"{a} and {b}"))
    return [*map(frozenset, found)]


def _is_ruled_out(writer: Writer, condition: Node, truth: bool) -> bool:
    """Whether a side is never taken. In one that contradicts the sizes, anything can be proved."""
    if condition.op is Kind.LITERAL:
        return bool(condition.value) != truth
    facts = writer.bounds.implied(condition, truth) if condition.level == Level.HOST else ()
    return any(writer.bounds.holds(plus(constant(-1), fact, -1)) for fact in facts)


def branch(frame: Frame, statement: ast.If) -> None:
    writer, condition, live = frame.writer, condition_of(frame, statement.test), frame.live
    for side_taken, other in (True, statement.orelse), (False, statement.body):
        if _is_ruled_out(writer, condition, side_taken):
            return frame.execute(other)
    rebound, names = _prepared(frame, *frame.changes(statement))

    def run(body: Sequence[ast.stmt]) -> list[Value]:
        before = dict(frame.names)
        try:
            with writer.nested():
                frame.execute(body)
            return [frame.current(frame.names[name], name) for name in names]
        finally:
            frame.names, frame.live = before, live

    yes = _side(writer, condition, True, lambda: run(statement.body))
    no = _side(writer, condition, False, lambda: run(statement.orelse))
    memories = _sharing(frame, names, [yes.values, no.values], object())
    if _is_empty(yes, no):
        values = [
            either(writer, condition, *pair, is_statement=True)
            for pair in zip(yes.values, no.values, strict=True)
        ]
    else:
        certain = {
            at: a
            for at, (a, b) in enumerate(zip(yes.values, no.values, strict=True))
            if a is b and isinstance(a, Node) and not a.reads
        }
        for side in yes, no:
            side.values = [value for at, value in enumerate(side.values) if at not in certain]
        rest = iter(
            _through_variables(
                writer, condition, [yes, no], [n for at, n in enumerate(names) if at not in certain]
            )
        )
        values = [certain.get(at) or next(rest) for at in range(len(names))]
    _forget(frame, rebound)
    for name, value, memory in zip(names, values, memories, strict=True):
        frame.bind(name, _with_memory(frame.graph, value, memory))
    return None


@dataclass
class _Step:
    """One reading of a loop's body."""

    setup: Draft
    variables: list[Variable]
    heads: list[Value]  # what the carried names hold as a step begins
    counter: Node
    draft: Draft
    lasts: list[Value]  # and as it ends
    until: Node | None
    faults: list[Exception]


class Repetition:
    """A loop. Its body is read again until the carried names keep their forms and memory."""

    def __init__(
        self,
        frame: Frame,
        rebound: Iterable[str],
        changed: Collection[str],
        stop: str = "",
        rising: Mapping[str, Rising] | None = None,
    ) -> None:
        self.frame, self.writer, self.stop = frame, frame.writer, stop
        if sum(is_counter(each) for each, _ in self.writer.conditions) == limits.LOOP_DEPTH:
            raise FormulaError(
                f"loops are nested more than {limits.LOOP_DEPTH} deep", "merge some of them"
            )
        self.rebound, self.names = _prepared(frame, rebound, changed)
        self.firsts = self.held()
        owners = (
            frame.names[name] for name in changed if name in frame.names and name not in self.names
        )
        self.touched = {
            b.value.buffer for b in owners if isinstance(b.value, Array) and b.value.buffer
        }
        self.start = frame.graph.new_number()
        self.rising = {self.names.index(name): each for name, each in (rising or {}).items()}
        # An integer such as the 0 of `total = 0` takes the type of what it meets. To find that, the
        # first reading gives it an unknown value of its weak type.
        self.unknown = {
            at: frame.graph.node(
                Kind.NAME, (), PY_INT, Level.HOST, f"{self.names[at]} {self.start}"
            )
            for at, value in enumerate(self.firsts)
            if isinstance(value, Node) and value.type == PY_INT and at not in self.rising
        }

    def held(self) -> list[Value]:
        frame = self.frame
        return [settled(self.writer, frame.current(frame.names[name], name)) for name in self.names]

    def is_outside(self, size: Node) -> bool:
        buffers = [buffer for buffer, _ in size.reads]
        numbers = [*size.indices, *(buffer.number for buffer in buffers)]
        is_old = max(numbers, default=0) < self.start and self.touched.isdisjoint(buffers)
        return is_old and {*self.unknown.values()}.isdisjoint(reachable([size]))

    def facts(
        self, paths: Sequence[Sequence[Value]]
    ) -> tuple[list[Forms], list[Tokens], set[Buffer]]:
        forms = []
        for name, *values in zip(self.names, *paths, strict=True):
            try:
                forms.append(form_of(self.writer, values, self.is_outside))
            except FormulaError as error:
                raise FormulaError(
                    error.message.replace("a variable", f"'{name}'"), error.hint
                ) from None
        return forms, _sharing(self.frame, self.names, paths, self.start), set(self.touched)

    def run(self, begin: Callable[[], Node], body: Callable[[Node], object]) -> None:
        """`begin` gives the counter, and `body` reads one step."""
        frame, writer, paths, weak = self.frame, self.writer, [self.firsts], self.unknown
        facts, versions = self.facts(paths), dict(writer.versions)
        while True:
            writer.versions = dict(versions)
            step = self.read(facts[0], facts[1], weak, begin, body)
            statements = finished(step.draft)
            own = {buffer for variable in step.variables for buffer in variable.buffers}
            self.touched |= written(statements) - own - declared_in([*walk(statements)])
            paths.append(step.lasts)
            facts, assumed = self.facts(paths), facts
            if facts == assumed and not weak and not self.finds_rising(step):
                break
            weak = {}
        if step.faults:
            raise step.faults[0]
        values = None if statements or step.until else self.totals(step, own)
        if values is None:
            values = self.emitted(step)
        else:
            writer.versions = versions
        steps = writer.sizes.larger(step.counter.args[0], 0)
        for at, each in () if step.until else self.rising.items():
            values[at] = self.like(each.after(writer, steps), step.variables[at])
        _forget(frame, self.rebound)
        for name, value, memory in zip(self.names, values, facts[1], strict=True):
            frame.bind(name, _with_memory(frame.graph, value, memory))

    def finds_rising(self, step: _Step) -> bool:
        """Notes the carried integers that rise evenly. True if it has found more."""
        known = len(self.rising)
        for at, ends in enumerate(zip(self.firsts, step.heads, step.lasts, strict=True)):
            if at in self.rising or step.faults or not all(map(is_whole, ends)):
                continue
            first, head, last = (node for each in ends for node in nodes_in(each))
            stride = stride_of(self.writer, head, last) if head is not last else None
            if stride and all(self.is_outside(n) and not n.may_fail for n in (first, stride)):
                self.rising[at] = Rising(unmarked(first), stride)
        return len(self.rising) > known

    def like(self, node: Node, variable: Variable) -> Node:
        return self.writer.like(node, *nodes_in(variable.value))

    def read(
        self,
        forms: Sequence[Forms],
        memories: Sequence[Tokens],
        weak: Mapping[int, Node],
        begin: Callable[[], Node],
        body: Callable[[Node], object],
    ) -> _Step:
        frame, writer = self.frame, self.writer
        with writer.writing() as setup:
            variables = [Variable(writer, *pair) for pair in zip(self.names, forms, strict=True)]
            assign_together(writer, [*zip(variables, self.firsts, strict=True)])
            writer.touch([*self.touched, *(b for variable in variables for b in variable.buffers)])
            counter = begin()
        heads = [
            weak.get(at) or _with_memory(frame.graph, v.value, memories[at])
            for at, v in enumerate(variables)
        ]
        for at, each in self.rising.items():
            heads[at] = self.like(each.after(writer, counter), variables[at])
        outer = (dict(frame.names), frame.live, frame.postponed, set(frame.failed))
        faults = list[Exception]()
        try:
            with writer.assuming(counter), writer.nested(), writer.writing() as draft:
                frame.postponed = faults
                _forget(frame, (name for name in self.rebound if name not in self.names))
                for name, head in zip(self.names, heads, strict=True):
                    frame.bind(name, head, owns=True)
                body(counter)
                for name, head in zip(self.names, heads, strict=True):
                    if faults and name not in frame.names:  # a faulty statement left it no value
                        frame.bind(name, head)
                stop = frame.names.get(self.stop)
                until = frame.current(stop) if stop else None
                lasts = self.held()
        finally:
            frame.names, frame.live, frame.postponed, frame.failed = outer
        stops = until if isinstance(until, Node) and not is_known(until, False) else None
        return _Step(setup, variables, heads, counter, draft, lasts, stops, faults)

    def totals(self, step: _Step, carried: Collection[Buffer]) -> list[Value] | None:
        """The carried values as reductions, if the loop does nothing but accumulate."""
        ends = zip(self.firsts, step.heads, step.lasts, strict=True)
        found = [
            (each[0], False)
            if at in self.rising
            else accumulated(self.writer, step.counter, *each, carried)
            for at, each in enumerate(ends)
        ]
        if not all(found):
            return None
        context = self.frame.context
        if any(is_extreme for _, is_extreme in filter(None, found)):
            if context.is_for_derivatives:  # a reduction splits ties once, and a loop at each step
                return None
            context.has_running_extremes = True
        return [value for value, _ in filter(None, found)]

    def emitted(self, step: _Step) -> list[Value]:
        writer = self.writer
        with writer.assuming(step.counter), writer.writing(step.draft):
            until = step.until and writer.variable("stops", cast(writer.graph, step.until, "bool"))
            pairs = [*zip(step.variables, step.lasts, strict=True)]
            pairs = [pair for at, pair in enumerate(pairs) if until or at not in self.rising]
            assign_together(writer, pairs, declared_in(finished(step.draft)))
        loop = Loop(step.counter, finished(step.draft), until)
        writer.emit(step.setup, loop)
        writer.touch(written([loop]))
        return [variable.value for variable in step.variables]
