"""Carries values out of a branch, and from one step of a loop to the next."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from ..ir import functions as fn
from ..ir.buffers import Buffer
from ..ir.builder import identity
from ..ir.graph import PY_OTHER, FormulaError, Level, Node, complex_type, is_inexact, part_type
from ..ir.indices import reduced
from ..ir.kinds import Kind
from ..ir.promotion import cast, holds, is_weak, marked, promote_types, unmarked
from ..ir.sizes import is_known
from ..ir.statements import Allocate, Swap
from .broadcasting import broadcast_to, element_at
from .shaping import converted, numeric
from .storing import fill, is_pointwise, stored
from .subscripts import reads
from .values import (
    Array,
    Items,
    Numeric,
    Opaque,
    Value,
    element_of,
    memory_of,
    nodes_in,
    shape_of,
    shaped,
    viewing,
)
from .writer import Writer

_MOST_COPIED = 64  # elements; a larger array changes hands by a swap
_ACCUMULATIONS = {
    fn.ADD: fn.SUM,
    fn.SUBTRACT: fn.SUM,
    fn.MAXIMUM: fn.LARGEST,
    fn.MINIMUM: fn.SMALLEST,
}


def holding_type(writer: Writer, elements: Collection[Node]) -> str:
    """The one dtype that holds all of these values."""
    real, weak = writer.graph.real, [*filter(is_weak, elements)]
    dtype = promote_types([node.type for node in elements if not is_weak(node)], real)
    if others := [node for node in weak if node.type == PY_OTHER]:
        hint = "assign numbers here, and test the text where it is used"
        if any(node.op is Kind.LITERAL and node.value is None for node in others):
            hint = "in place of None, start with a number such as -1, or keep a flag beside it"
        raise FormulaError("only numbers can change in a loop, or in a branch on a tensor", hint)
    if any(node.type_kind == "c" for node in weak):
        return complex_type(part_type(dtype) if is_inexact(dtype) else real)
    if is_inexact(dtype) or any(node.type_kind == "f" for node in weak):
        return dtype if is_inexact(dtype) else real
    for node in (node for node in weak if node.type_kind == "i" and dtype != "uint64"):
        fits = writer.follows_python  # as in NumPy, where one that does not raises
        if isinstance(node.value, int) and dtype != "bool":
            fits = holds(dtype, node.value)
        if dtype == "bool" or not fits:
            return writer.strong(node).type
    return dtype


def check_alike(writer: Writer, yes: Value, no: Value) -> None:
    """Where Python's rules hold, neither of two branches is broadcast to the other.

    A bool may stand for a name that has no value yet.
    """
    if not writer.follows_python:
        return
    if isinstance(yes, Items) and isinstance(no, Items):
        for pair in zip(yes.values, no.values, strict=False):
            check_alike(writer, *pair)
    scalars = [side for side in (yes, no) if isinstance(side, Node)]
    if len(scalars) == 1 and scalars[0].type_kind != "b":
        hint = "give both the same shape, as with np.full or np.zeros"
        raise FormulaError("a value is a scalar on one path, and not on another", hint)


@dataclass(frozen=True)
class Form:
    """What all the values of a variable have in common."""

    type: str
    shape: tuple[Node | None, ...]  # None for a size that changes
    is_list: bool = False
    is_view: bool = False
    mark: str = ""  # whether all or some are numbers of Python's


Forms = Form | tuple["Forms", ...]  # a tuple that is carried has a variable for each item


def _are_tuples(values: Sequence[Value]) -> int | None:
    """The length of the tuples among some values, if there are any and they agree."""
    lengths = {len(v.values) for v in values if isinstance(v, Items) and not v.is_list}
    others = (
        v for v in values if not isinstance(v, Node | Items) or (isinstance(v, Items) and v.is_list)
    )
    return lengths.pop() if len(lengths) == 1 and not any(others) else None


def _item(value: Value, at: int) -> Value:
    return value.values[at] if isinstance(value, Items) else value


def settled(writer: Writer, value: Value) -> Value:
    """A value that has only scalars, arrays and tuples of those in it."""
    if isinstance(value, Opaque):
        hint = "define it once, above the loop or the branch"
        raise FormulaError("a name stands for a different function in each step or branch", hint)
    if isinstance(value, Items) and not value.is_list:
        return Items(tuple(settled(writer, each) for each in value.values))
    return numeric(writer, value)


def form_of(writer: Writer, values: Sequence[Value], is_outside: Callable[[Node], bool]) -> Forms:
    """The form that holds some settled values. A size is kept only if it `is_outside` the block."""
    if (length := _are_tuples(values)) is not None:
        return tuple(
            form_of(writer, [_item(v, at) for v in values], is_outside) for at in range(length)
        )
    leaves = [numeric(writer, value) for value in values]
    arrays = [leaf for leaf in leaves if isinstance(leaf, Array)]
    if len(ranks := {array.rank for array in arrays}) > 1:
        message = f"a variable has rank {min(ranks)} in one place and {max(ranks)} in another"
        raise FormulaError(message, "start it with the shape that it will have, or as the scalar 0")
    shape = tuple(
        sizes[0]
        if is_outside(sizes[0]) and all(writer.bounds.equal(s, sizes[0]) for s in sizes)
        else None
        for sizes in zip(*(array.shape for array in arrays), strict=True)
    )
    dtype = holding_type(writer, [*map(element_of, leaves)])
    is_list, is_view = any(a.is_list for a in arrays), any(a.is_view for a in arrays)
    mark = writer.mark_for(dtype, map(element_of, leaves))
    return Form(dtype, shape, is_list, is_view, mark)


def either(writer: Writer, condition: Node, yes: Value, no: Value, is_statement: bool) -> Value:
    """One of two values, by a scalar condition. A scalar is broadcast to the other's shape."""
    if yes is no:
        return yes
    yes, no = settled(writer, yes), settled(writer, no)
    check_alike(writer, yes, no)
    if (length := _are_tuples([yes, no])) is not None:
        pairs = ((_item(yes, at), _item(no, at)) for at in range(length))
        return Items(tuple(either(writer, condition, *pair, is_statement) for pair in pairs))
    sides = numeric(writer, yes), numeric(writer, no)
    if is_statement and any(isinstance(side, Array) for side in sides):
        form_of(writer, sides, lambda _: True)  # raises if the ranks differ
    shapes = [
        (None,) * (max(len(shape_of(s)) for s in sides) - len(shape_of(side))) + shape_of(side)
        for side in sides
    ]
    shape, stretched = [], list[list[bool]]([[], []])
    for pair in zip(*shapes, strict=True):
        sizes = [s for s in pair if s and (is_statement or not is_known(s, 1))] or [
            writer.sizes.of(1)
        ]
        is_one = writer.bounds.equal(sizes[0], sizes[-1])
        shape.append(sizes[0] if is_one else writer.sizes.where(condition, *sizes))
        for found, own in zip(stretched, pair, strict=True):
            found.append(own not in sizes)
    elements = []
    for side, repeats in zip(sides, stretched, strict=True):
        indices = [
            writer.sizes.of(0) if r else a for a, r in zip(writer.axes(shape), repeats, strict=True)
        ]
        elements.append(element_at(writer, side, indices))
    if is_statement and any(node.level > Level.HOST for node in (condition, *elements)):
        dtype = holding_type(writer, elements)
        elements = [writer.fitted(element, dtype) for element in elements]
    element = writer.like(writer.where(condition, *elements), *map(element_of, sides))
    memory = memory_of(sides[0]) | memory_of(sides[1])
    if not shape:
        return viewing(writer.graph, element, memory) if memory else element
    arrays = [side for side in sides if isinstance(side, Array)]
    is_view, is_list = any(a.is_view for a in arrays), any(a.is_list for a in arrays)
    return Array(tuple(shape), writer.strong(element), memory, is_view, is_list)


class Variable:
    """The buffers that hold a value of some form. Making one declares them."""

    def __init__(self, writer: Writer, name: str, form: Forms) -> None:
        self.writer, self.form = writer, form
        if isinstance(form, tuple):
            self.items = [Variable(writer, name, each) for each in form]
            return
        self.items = [
            Variable(writer, "size", Form("int64", ())) for size in form.shape if size is None
        ]
        self.buffer = writer.allocate(
            name, form.type, [size or writer.sizes.of(0) for size in form.shape]
        )

    @property
    def buffers(self) -> list[Buffer]:
        own = [self.buffer] if isinstance(self.form, Form) else []
        return [*own, *(buffer for item in self.items for buffer in item.buffers)]

    @property
    def value(self) -> Value:
        values = (item.value for item in self.items)
        if isinstance(self.form, tuple):
            return Items(tuple(values))
        shape = [size or next(nodes_in(next(values))) for size in self.form.shape]
        found = self.writer.contents(self.buffer, shape)
        element = marked(self.writer.graph, element_of(found), self.form.mark)
        if not isinstance(found, Array):
            return element
        return replace(found, element=element, is_list=self.form.is_list, is_view=self.form.is_view)

    def moves(self, value: Value) -> Iterator[_Move]:
        """What it takes to give the variable a settled value."""
        writer, form = self.writer, self.form
        if isinstance(form, tuple):
            for at, item in enumerate(self.items):
                yield from item.moves(_item(value, at))
            return
        leaf, own = numeric(writer, value), self.value
        assert isinstance(own, Node | Array)
        leaf = converted(writer, leaf, lambda node: writer.fitted(node, form.type))
        sizes = shape_of(leaf) or [writer.sizes.of(0)] * len(form.shape)
        leaf = broadcast_to(
            writer, leaf, [size or new for size, new in zip(form.shape, sizes, strict=True)]
        )
        if element_of(leaf) is not unmarked(element_of(own)) or shape_of(leaf) != shape_of(own):
            yield _Move(self.buffer, leaf, resizes=None in form.shape)
            changing = (new for size, new in zip(form.shape, sizes, strict=True) if size is None)
            for item, new in zip(self.items, changing, strict=True):
                yield from item.moves(new)


@dataclass
class _Move:
    buffer: Buffer
    value: Numeric
    resizes: bool

    @property
    def swaps(self) -> bool:
        counts = [
            size.value if size.op is Kind.LITERAL else math.inf for size in shape_of(self.value)
        ]
        return (
            self.resizes
            or math.prod(c for c in counts if isinstance(c, int | float)) > _MOST_COPIED
        )


def assign_together(
    writer: Writer, pairs: Sequence[tuple[Variable, Value]], local: Collection[Buffer] = ()
) -> None:
    """Assigns all at once, as `a, b = b, a` does. The `local` buffers are not needed afterwards."""
    moves = [move for variable, value in pairs for move in variable.moves(value)]
    spare = {*local, *(move.buffer for move in moves if move.swaps)}
    in_place, sources = [], {}
    for move in moves:
        others = (node for other in moves if other is not move for node in nodes_in(other.value))
        whole = move.value.buffer if isinstance(move.value, Array) and move.swaps else None
        if whole and whole in spare:
            spare.remove(whole)
            sources[move.buffer] = move.value
        elif not (
            move.resizes or any(reads(node, move.buffer) for node in others)
        ) and is_pointwise(writer, move.buffer, move.value):
            in_place.append(move)
        else:
            sources[move.buffer] = stored(writer, move.value, "next")
    for move in in_place:
        fill(writer, move.buffer, shape_of(move.value), move.value)
    places: dict[Buffer, Buffer] = {}  # where the old contents of a buffer have gone
    for move in (move for move in moves if move.buffer in sources):
        source = sources[move.buffer]
        if not (move.swaps and isinstance(source, Array) and source.buffer):
            fill(writer, move.buffer, shape_of(source), source)
        elif (place := places.get(source.buffer, source.buffer)) is not move.buffer:
            writer.emit(Swap(move.buffer, place))
            move.buffer.is_swapped = place.is_swapped = True
            displaced = next(
                (old for old, new in places.items() if new is move.buffer), move.buffer
            )
            places |= {displaced: place, source.buffer: move.buffer}
    writer.touch(move.buffer for move in moves)


def declared_in(block: Collection[object]) -> set[Buffer]:
    return {statement.buffer for statement in block if isinstance(statement, Allocate)}


def accumulated(
    writer: Writer,
    counter: Node,
    first: Value,
    head: Value,
    last: Value,
    carried: Collection[Buffer],
) -> tuple[Numeric, bool] | None:
    """A carried value after its loop as a reduction, and whether that is an extreme of floats.

    None unless each step only accumulates.
    """
    if not (
        isinstance(first, Node | Array)
        and isinstance(head, Node | Array)
        and isinstance(last, Node | Array)
    ):
        return None
    graph, before, shape = writer.graph, unmarked(element_of(head)), shape_of(head)

    def is_carried(node: Node) -> bool:
        return any(buffer in carried for buffer, _ in node.reads)

    chain, node = [], unmarked(element_of(last))
    while node.op is Kind.WHERE or node.op in _ACCUMULATIONS:
        chain.append(node)
        inner = (arg for arg in node.args if is_carried(arg) and arg is not before)
        node = next(inner, before)
    joins = {_ACCUMULATIONS[node.function] for node in chain if node.op is not Kind.WHERE}
    if (
        len(joins) != 1
        or shape_of(last) != shape
        or any(map(is_carried, shape))
        or before.type == "bool"
    ):
        return None
    op, seen = joins.pop(), dict[Node, Node | None]()
    nothing = identity(graph, op, before.type)

    def term(node: Node, depth: int = 0) -> Node | None:
        """What a step adds."""
        if node is before or node in seen or depth > 100:
            return nothing if node is before else seen.get(node)
        found, own = None, [arg for arg in node.args if is_carried(arg)]
        if node.op is Kind.WHERE and own == [*node.args[1:]]:
            yes, no = (term(arg, depth + 1) for arg in own)
            found = yes and no and writer.where(node.args[0], yes, no)
        elif _ACCUMULATIONS.get(node.op) is op and len(own) == 1:  # type: ignore[arg-type]
            is_first = own[0] is node.args[0]
            if (rest := term(own[0], depth + 1)) and (is_first or node.op is not fn.SUBTRACT):
                other = node.args[is_first]
                is_alone = rest is nothing and node.op is not fn.SUBTRACT
                found = other if is_alone else writer.apply(node.function.name, [rest, other])
        return seen.setdefault(node, found)

    if not (each := term(unmarked(element_of(last)))):
        return None
    wide = each if op is not fn.SUM or each.is_inexact else cast(graph, each, "int64")
    total = cast(graph, reduced(graph, op, wide, counter), before.type)
    start = cast(graph, element_of(broadcast_to(writer, first, shape)), before.type)
    if op is fn.SUM and is_known(start, 0):
        return shaped(shape, writer.like(total, element_of(head))), False
    is_extreme = op is not fn.SUM and before.type_kind == "f"
    total = writer.like(writer.apply(op.step, [start, total]), element_of(head))
    return shaped(shape, total), is_extreme
