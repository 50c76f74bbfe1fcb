"""Makes sizes meet, by NumPy's rules for broadcasting."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir.bounds import constant, plus
from ..ir.graph import FormulaError, Level, Node
from ..ir.indices import substituted
from ..ir.sizes import is_known
from .values import Array, Numeric, element_of, shape_of
from .writer import Check, Writer

_LARGE = 10**6


def _for_large_dimensions(writer: Writer, a: Node, b: Node) -> bool | None:
    """Whether two sizes are equal once all the op's dimensions are large. None if it depends."""
    bounds = writer.bounds
    large = (plus(bounds.polynomial(size), constant(-_LARGE)) for size in writer.dimensions)
    with bounds.assuming(large, alone=True):
        if bounds.at_most(a, b, gap=1) or bounds.at_most(b, a, gap=1):
            return False
        return bounds.equal(a, b) or None


def same_size(writer: Writer, a: Node, b: Node) -> list[Check]:
    """Has two sizes be equal. The caller attaches the checks that are left to the kernel."""
    differ = writer.sizes.differ(a, b)
    if is_known(differ, False):
        return []
    left, right = writer.describe(a), writer.describe(b)
    if writer.graph.as_python:  # its author declared no sizes, and may count on `n` being 3
        never_match = writer.bounds.at_most(a, b, gap=1) or writer.bounds.at_most(b, a, gap=1)
    else:
        never_match = _for_large_dimensions(writer, a, b) is False
    if never_match:
        hint = "slice or declare them so that they are equal; only an axis of size 1 stretches"
        raise FormulaError(f"the sizes {left} and {right} do not match", hint)
    message = "the sizes {} and {} do not match"
    return writer.demand(differ, lambda: f"{left} == {right}", message, a, b)


def _stretches(writer: Writer, size: Node, other: Node) -> list[Check] | None:
    """The checks with which an axis is repeated to meet another. None if it is not."""
    sizes, one = writer.sizes, writer.sizes.of(1)
    if writer.bounds.equal(size, one):
        return []
    if not _for_large_dimensions(writer, size, one) or _for_large_dimensions(writer, other, one):
        return None
    fails = writer.apply("logical_and", [sizes.differ(size, one), sizes.differ(size, other)])
    wanted = f"{writer.describe(size)} == 1"
    return writer.demand(fails, lambda: wanted, "the sizes {} and {} do not match", size, other)


def _met(writer: Writer, a: Node, b: Node) -> Node:
    """The size of the result where two axes meet."""
    if writer.bounds.equal(a, b):
        pass
    elif _for_large_dimensions(writer, a, writer.sizes.of(1)) or is_known(a, 1):
        return b if not is_known(b, 1) else a
    elif _for_large_dimensions(writer, b, writer.sizes.of(1)):
        return a
    return min(a, b, key=lambda size: (size is not writer.graph.size, size.level > Level.HOST))


def common_shape(writer: Writer, shapes: Sequence[Sequence[Node]]) -> tuple[Node, ...]:
    found: list[Node] = []  # the last axis first
    for shape in shapes:
        for number, size in enumerate(reversed(shape)):
            if number == len(found):
                found.append(size)
            elif size is not found[number]:
                found[number] = _met(writer, found[number], size)
    return tuple(reversed(found))


def checks_if_empty(
    writer: Writer, own: Sequence[Node], shape: Sequence[Node]
) -> list[list[Check]]:
    """For each axis that may be empty, the last first: the kernel's checks that `own` fits it.

    `element_for` puts them on the elements, of which such an axis may have none.
    """
    one, found = writer.sizes.of(1), []
    for a, b in zip(reversed(own), reversed(shape), strict=False):
        is_safe = writer.bounds.equal(a, b) or writer.bounds.at_most(one, b)
        found.append(
            [] if is_safe or _stretches(writer, a, b) is not None else same_size(writer, a, b)
        )
    return found


def checked_shape(writer: Writer, shapes: Sequence[Sequence[Node]]) -> tuple[Node, ...]:
    """The common shape, whose sizes raise where they are used if the shapes do not fit."""
    plain = common_shape(writer, shapes)
    found = [*plain]
    for own in shapes:
        for number, checks in enumerate(checks_if_empty(writer, own, plain), 1):
            found[-number] = writer.checked(found[-number], checks)
    return tuple(found)


def element_for(writer: Writer, value: Numeric, shape: Sequence[Node]) -> Node:
    """The element of a value that is broadcast to `shape`, which has at least its rank."""
    indices, checks = {}, []
    pairs = zip(reversed(shape_of(value)), reversed(shape), strict=False)
    for number, (own, size) in enumerate(pairs):
        if own is size:
            continue
        found = None if writer.bounds.equal(own, size) else _stretches(writer, own, size)
        indices[number] = writer.axis(number, size) if found is None else writer.sizes.index(0)
        checks += same_size(writer, own, size) if found is None else found
    return writer.checked(substituted(writer.graph, element_of(value), indices), checks)


def broadcast_to(writer: Writer, value: Numeric, shape: Sequence[Node]) -> Numeric:
    """The value as an assignment to this shape takes it, so leading axes of size 1 may go."""
    own = shape_of(value)
    if own == tuple(shape):
        return value
    if (extra := len(own) - len(shape)) > 0:
        if not all(is_known(size, 1) for size in own[:extra]):
            target = f"{len(shape)}" if shape else "a single element"
            hint = "reduce it, as with sum(), or give the target another axis"
            raise FormulaError(f"a value with {len(own)} axes cannot go to {target}", hint)
        first = dict.fromkeys(range(len(shape), len(own)), writer.sizes.index(0))
        value = Array(own[extra:], substituted(writer.graph, element_of(value), first))
    element = element_for(writer, value, shape)
    return Array(tuple(shape), writer.strong(element)) if shape else element


def element_at(writer: Writer, value: Numeric, indices: Sequence[Node]) -> Node:
    """The element at these indices, which are not checked. Those of further axes are ignored."""
    own = map(writer.sizes.index, reversed(indices[len(indices) - len(shape_of(value)) :]))
    return substituted(writer.graph, element_of(value), dict(enumerate(own)))


def item_at(writer: Writer, array: Array, indices: Sequence[Node]) -> Numeric:
    """`array[i, j]`, for unchecked indices of its first axes."""
    given = {array.rank - 1 - at: writer.sizes.index(index) for at, index in enumerate(indices)}
    element, shape = substituted(writer.graph, array.element, given), array.shape[len(indices) :]
    return Array(shape, element, array.memory, is_view=True) if shape else element
