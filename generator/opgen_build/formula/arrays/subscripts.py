"""NumPy's indexing: which elements a subscript names, to read them or to write them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import NamedTuple

from ..ir.buffers import Buffer
from ..ir.graph import PY_OTHER, FormulaError, Level, Node
from ..ir.indices import substituted
from ..ir.kinds import Kind
from ..ir.promotion import cast, unmarked
from ..ir.sizes import is_known
from ..ir.statements import ENDLESS, Store
from .broadcasting import (
    broadcast_to,
    checks_if_empty,
    common_shape,
    element_at,
    element_for,
    same_size,
)
from .shaping import check_rank
from .storing import Step, can_overwrite, compacted, light, nest, stored
from .values import Array, Numeric, Selection, element_of, shape_of, shaped, viewing
from .writer import Check, Writer


class Slice(NamedTuple):
    start: Node | None = None
    stop: Node | None = None
    step: Node | None = None


Part = Numeric | Slice | EllipsisType | None  # of a subscript


@dataclass(frozen=True)
class View:
    """Some elements of an array. For each of its own places, `indices` gives the array's."""

    shape: tuple[Node, ...]
    indices: tuple[Node, ...]
    checks: tuple[Check, ...] = ()
    gathers: bool = False  # whether arrays index it, so that NumPy would make a copy

    def at(self, writer: Writer, places: Sequence[Node], shape: tuple[Node, ...] = ()) -> View:
        """The same indices and checks, with `places` for the indices of its axes."""
        given = dict(enumerate(reversed(places)))

        def moved(*nodes: Node) -> tuple[Node, ...]:
            return tuple(substituted(writer.graph, node, given) for node in nodes)

        checks = (Check(moved(c.fails)[0], moved(*c.numbers), c.fault) for c in self.checks)
        return View(shape, moved(*self.indices), tuple(checks), self.gathers)

    def narrowed(self, writer: Writer, inner: View) -> View:
        """The view of the array that a view of this view is."""
        outer = self.at(writer, inner.indices, inner.shape)
        return View(inner.shape, outer.indices, outer.checks + inner.checks, inner.gathers)


def whole_number(writer: Writer, node: Node, what: str) -> Node:
    node = unmarked(node)
    if node.is_inexact or node.type == PY_OTHER:
        hint = "convert it with int(...), or divide with //"
        raise FormulaError(f"{what} must be an integer", hint)
    if node.type == "uint64":  # a larger one would count from the end
        node = writer.apply("minimum", [node, writer.graph.literal(2**63 - 1)])
    return writer.sizes.of(node)


def _direction(writer: Writer, step: Node) -> Node:
    """Whether a step is negative. A step of 0 raises."""
    if is_known(step, 0):
        raise FormulaError("a step cannot be 0", "leave it out for a step of 1")
    is_backward = writer.sizes.less(step, 0)
    if not is_known(is_backward, True) and not writer.bounds.at_most(writer.sizes.of(1), step):
        is_zero = writer.apply("equal", [step, writer.sizes.of(0)])
        wanted = f"{writer.describe(step)} != 0"
        writer.raise_now(writer.demand(is_zero, lambda: wanted, "a step is 0"))
    return is_backward


def range_length(
    writer: Writer, start: Node, stop: Node, step: Node, saturates: bool = False
) -> Node:
    """Ends too far apart for int64 are an error. If it `saturates`, they count as just that far."""
    sizes, is_backward = writer.sizes, _direction(writer, step)
    low, high = sizes.where(is_backward, stop, start), sizes.where(is_backward, start, stop)
    distance = sizes.where(is_backward, sizes.subtract(start, stop), sizes.subtract(stop, start))
    if distance.level > Level.HOST and not is_known(low, 0) and writer.bounds.may_wrap(distance):
        distance = sizes.where(sizes.less(low, high), distance, 0)
        if saturates:
            distance = sizes.where(sizes.less(distance, 0), ENDLESS, distance)
        else:
            checks = writer.check(sizes.less(distance, 0), "the ends of a range are too far apart")
            distance = writer.checked(distance, checks)
    elif saturates:
        distance = sizes.smaller(distance, ENDLESS)
    backward = sizes.subtract(0, sizes.larger(step, 1 - 2**63) if step.level > Level.HOST else step)
    return writer.size(sizes.steps(distance, sizes.where(is_backward, backward, step)))


def _sliced(writer: Writer, part: Slice, size: Node) -> tuple[Node, Node, Node]:
    """The first index, the step and the length.

    An end is not clipped where that only matters for an empty slice.
    """
    sizes = writer.sizes
    start, stop, step = (n and whole_number(writer, n, "the bound of a slice") for n in part)
    step = step or sizes.of(1)
    is_backward, last = _direction(writer, step), sizes.subtract(size, 1)

    def clipped(end: Node | None, default: Node, low: int | None, high: Node | None) -> Node:
        if end is None:
            return default
        if writer.bounds.may_wrap(end):  # then no index that comes from it can wrap
            end = sizes.smaller(sizes.larger(end, sizes.subtract(-1, size)), size)
        wrapped = sizes.add(end, size) if low is None else sizes.larger(sizes.add(end, size), low)
        return sizes.where(sizes.less(end, 0), wrapped, sizes.smaller(end, high) if high else end)

    forward = clipped(start, sizes.of(0), 0, None), clipped(stop, size, None, size)
    if not is_known(is_backward, False):
        backward = clipped(start, last, None, last), clipped(stop, sizes.of(-1), -1, None)
        start, stop = (
            sizes.where(is_backward, *ends) for ends in zip(backward, forward, strict=True)
        )
    else:
        start, stop = forward
    return start, step, range_length(writer, start, stop, step)


def _position(writer: Writer, index: Node, size: Node) -> tuple[Node, list[Check]]:
    """An index that may count from the end, and its check."""
    sizes, index = writer.sizes, whole_number(writer, index, "an index")
    is_negative, wrapped = sizes.less(index, 0), sizes.add(index, size)
    place = sizes.index(sizes.where(is_negative, wrapped, index))
    if index.op is Kind.READ and index.type == "int64":
        # Its sum with the size may overflow, so only a test of the place itself proves anything.
        fails = sizes.either(sizes.less(place, 0), sizes.less(sizes.subtract(size, 1), place))
    else:
        is_low = is_negative if is_known(is_negative, False) else sizes.less(wrapped, 0)
        last = sizes.subtract(size, 1)
        is_high = sizes.of(0) if is_known(is_negative, True) else sizes.less(last, index)
        fails = sizes.either(is_low, is_high)
    message = "index {} is out of range for size {}"
    return place, writer.check(fails, message, index, size, is_index=True)


def is_mask(part: Part) -> bool:
    return isinstance(part, Array) and part.element.type == "bool"


def selected(writer: Writer, mask: Array, array: Array) -> Selection:
    """`array[mask]`, for a mask of the same rank."""
    counters = [*map(writer.graph.counter, array.shape)]
    checks = [
        c for pair in zip(mask.shape, array.shape, strict=True) for c in same_size(writer, *pair)
    ]
    condition = writer.checked(element_at(writer, mask, counters), checks)
    return Selection((*counters, condition), element_at(writer, array, counters))


def _nonzero(writer: Writer, mask: Array, shape: tuple[Node, ...]) -> list[Array]:
    """The indices of each axis at which a mask holds."""
    arrays = [
        compacted(writer, selected(writer, mask, Array(shape, axis))) for axis in writer.axes(shape)
    ]
    return [
        Array(arrays[0].shape, element_at(writer, each, writer.axes(arrays[0].shape)))
        for each in arrays
    ]


def _spelled_out(writer: Writer, shape: tuple[Node, ...], parts: Sequence[Part]) -> list[Part]:
    """One part for each axis, and those that use none. An ellipsis stays, as it parts arrays."""

    def width(part: Part) -> int:
        return (
            len(part.shape)
            if isinstance(part, Array) and is_mask(part)
            else part not in (None, ...)
        )

    if (spare := len(shape) - sum(map(width, parts))) < 0:
        message = f"an array of rank {len(shape)} gets {len(shape) - spare} indices"
        raise FormulaError(
            message, "index only the core dimensions; opgen loops over those under `...`"
        )
    if parts.count(...) > 1:
        raise FormulaError("a subscript has `...` twice", "write `:` for each axis in its place")
    found: list[Part] = []
    for part in parts if ... in parts else [*parts, ...]:
        axis = sum(each not in (None, ...) for each in found)
        if isinstance(part, Node) and part.type_kind == "b":
            raise FormulaError("an index is a single bool", "write int(...) for 0 or 1")
        if isinstance(part, Array) and is_mask(part):
            found += _nonzero(writer, part, shape[axis : axis + part.rank])
        else:
            found += [..., *[Slice()] * spare] if part is ... else [part]
    return found


def view_of(writer: Writer, shape: tuple[Node, ...], subscript: Sequence[Part]) -> View:
    sizes, parts = writer.sizes, _spelled_out(writer, shape, subscript)
    picks = [at for at, part in enumerate(parts) if isinstance(part, Node | Array)]
    picked = common_shape(writer, [part.shape for part in parts if isinstance(part, Array)])
    axes = iter(shape)
    owns = [None if part in (None, ...) else next(axes) for part in parts]
    slices = {
        at: _sliced(writer, part, size)
        for at, (part, size) in enumerate(zip(parts, owns, strict=True))
        if isinstance(part, Slice) and size
    }
    kept = {
        at: slices[at][2] if p else sizes.of(1)
        for at, p in enumerate(parts)
        if at in slices or p is None
    }
    # The axes of index arrays stand where those do, or first if something lies between them.
    are_together = picks and picks[-1] - picks[0] == len(picks) - 1
    before = sum(at < picks[0] for at in kept) if are_together else 0
    lengths = [*kept.values()]
    result = (*lengths[:before], *picked, *lengths[before:])
    check_rank(len(result))
    places = writer.axes(result)
    by_part = dict(zip(kept, places[:before] + places[before + len(picked) :], strict=True))
    indices, checks = [], []
    for at, (part, size) in enumerate(zip(parts, owns, strict=True)):
        if at in slices:
            start, step, _ = slices[at]
            indices.append(sizes.index(sizes.add(start, sizes.multiply(step, by_part[at]))))
        elif isinstance(part, Node | Array) and size:
            if isinstance(part, Array):
                fitted = Array(picked, element_for(writer, part, picked))
                part = element_at(writer, fitted, places[: before + len(picked)])
            index, found = _position(writer, part, size)
            indices.append(index)
            checks += found
    return View(result, tuple(indices), tuple(checks), bool(picked))


def read(writer: Writer, array: Array, parts: Sequence[Part]) -> Numeric | Selection:
    if len(parts) == 1 and is_mask(mask := parts[0]):
        assert isinstance(mask, Array)
        if mask.rank == array.rank:
            return selected(writer, mask, array)
    view = view_of(writer, array.shape, parts)
    source = light(writer, array) if view.gathers else array
    element = writer.checked(element_at(writer, source, view.indices), view.checks)
    if ... in parts and not view.shape:
        return viewing(writer.graph, element, array.memory)
    if view.gathers or not view.shape:
        return shaped(view.shape, element)
    return Array(view.shape, element, array.memory, is_view=True, is_list=array.is_list)


def write(writer: Writer, target: Array, view: View, value: Numeric) -> None:
    """Stores into some elements of a buffer. The whole value is read before any is written."""
    buffer, counters = target.buffer, [*map(writer.graph.counter, view.shape)]
    assert buffer is not None
    place = view.at(writer, counters)
    for checks in checks_if_empty(writer, shape_of(value), view.shape):
        writer.raise_now(checks)

    def element(value: Numeric) -> Node:
        return element_at(writer, broadcast_to(writer, value, view.shape), counters)

    found = element(value)
    if reads(found, buffer) and (
        view.gathers or not can_overwrite(buffer, place.indices, counters, [found])
    ):
        found = element(stored(writer, value))
    checks = [c._replace(fault=replace(c.fault, is_of_target=True)) for c in place.checks]
    found = writer.checked(cast(writer.graph, found, buffer.type), checks)
    writer.emit(*nest(map(Step, counters), [Store(buffer, found, place.indices, target.shape)]))
    writer.touch([buffer])


def reads(node: Node, buffer: Buffer | None) -> bool:
    return any(each is buffer for each, _ in node.reads)


def detached(writer: Writer, part: Part, buffer: Buffer | None) -> Part:
    """A part of a subscript that stays the same while `buffer` is written through it."""
    if isinstance(part, Slice):
        return Slice(*(writer.variable("bound", n) if n and reads(n, buffer) else n for n in part))
    nodes = (element_of(part), *shape_of(part)) if isinstance(part, Node | Array) else ()
    if isinstance(part, Node | Array) and any(reads(node, buffer) for node in nodes):
        return stored(writer, part, "index")
    return part
