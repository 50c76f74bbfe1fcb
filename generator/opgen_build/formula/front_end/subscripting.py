"""Reads subscripts: of arrays, of written-out tuples, and of tuple attributes."""

from __future__ import annotations

import ast
from dataclasses import replace
from functools import reduce

from ..arrays.storing import is_worth_storing
from ..arrays.subscripts import Part, Slice, range_length, read, whole_number
from ..arrays.values import Array, Items, Value, element_of, is_counter, is_literal
from ..ir.buffers import Role
from ..ir.graph import PY_BOOL, PY_INT, PY_OTHER, FormulaError, Level, Node, reachable
from ..ir.kinds import Kind
from .frame import Frame
from .names import parts_of


def parts_for(frame: Frame, node: ast.Subscript) -> list[Part]:
    outer, frame.is_in_index = frame.is_in_index, True
    try:
        return _parts(frame, node)
    finally:
        frame.is_in_index = outer


def _parts(frame: Frame, node: ast.Subscript) -> list[Part]:
    def given(node: ast.expr | None) -> Value | None:
        value = frame.value(node) if node else None
        return None if isinstance(value, Node) and value is frame.graph.literal(None) else value

    def bound(node: ast.expr | None) -> Node | None:
        if node and not isinstance(value := given(node), Node | None):
            raise frame.fault(
                node, "the bound of a slice is an array", "slice in a loop, or index with arrays"
            )
        return value if node else None  # type: ignore[return-value]

    found: list[Part] = []
    for part in parts_of(node):
        if isinstance(part, ast.Slice):
            found.append(Slice(bound(part.lower), bound(part.upper), bound(part.step)))
        elif isinstance(part, ast.Constant) and part.value is ...:
            found.append(...)
        elif isinstance(value := given(part), Items) and not value.is_list and part is node.slice:
            found += map(frame.numeric, value.values)
        elif isinstance(value, Node) and value in frame.context.items and part is node.slice:
            hint = "give each axis its item, as in x[t[0], t[1]], or pick several with x[array(t)]"
            raise frame.fault(part, "a tuple attribute is not an index", hint)
        else:
            found.append(frame.numeric(value) if value else None)
    return found


def _grid(frame: Frame, parts: list[Part]) -> Value:
    writer, one, starts, lengths = frame.writer, frame.writer.sizes.of(1), [], []
    for part in parts:
        if not isinstance(part, Slice) or part.step or not part.stop:
            raise FormulaError(
                "np.mgrid takes slices such as 0:n", "write np.meshgrid of two vectors"
            )
        ends = part.start or writer.sizes.of(0), part.stop
        start, stop = (whole_number(writer, end, "the bound of a grid") for end in ends)
        starts.append(start)
        lengths.append(range_length(writer, start, stop, one))
    return frame.call("_grid", [Items(tuple(starts)), Items(tuple(lengths))], {})


def subscripted(frame: Frame, node: ast.Subscript) -> Value:
    match node.value:
        case ast.Attribute(ast.Name("np" | "numpy" as module), "mgrid") if not frame.home_of(
            module
        ):
            return _grid(frame, parts_for(frame, node))
    value, parts = frame.value(node.value), parts_for(frame, node)
    only = parts[0] if len(parts) == 1 else None
    if (
        isinstance(value, Node)
        and value in frame.context.items
        and isinstance(only, Node)
        and only.type == PY_INT
    ):
        return _attribute_item(frame, value, only, ast.unparse(node))
    if isinstance(value, Items) and (found := _written_item(value, only)):
        return found
    array = frame.numeric(value)
    if not isinstance(array, Array):
        if all(part is None or part is ... for part in parts) and array.type != PY_OTHER:
            shape = (frame.writer.sizes.of(1),) * parts.count(None)
            return Array(shape, frame.writer.strong(array)) if shape else array
        hint = "opgen loops over the axes under `...`; to index one, name it, as in tensor[..., n]"
        raise FormulaError("a scalar cannot be indexed", hint)
    if isinstance(node.value, ast.Name) and isinstance(value, Array):
        array = _for_reading(frame, node.value.id, node, parts) or array
    return read(frame.writer, array, parts)


def _written_item(items: Items, part: Part) -> Value | None:
    if isinstance(part, Slice) and all(end is None or _is_whole(end) for end in part):
        ends = slice(*(int(str(end.value)) if end else None for end in part))
        return Items(items.values[ends], items.is_list) if ends.step != 0 else None
    if not (isinstance(part, Node) and _is_whole(part)):
        return None
    assert isinstance(part.value, int)
    if not -len(items.values) <= part.value < len(items.values):
        hint = "a shape has only the core dimensions, and a tuple only what is written in it"
        raise FormulaError(f"there is no item {part.value} among {len(items.values)}", hint)
    item = items.values[part.value]
    return replace(item, is_view=True) if isinstance(item, Array) else item


def _is_whole(node: Node) -> bool:
    return is_literal(node) and node.type == PY_INT


def _for_reading(frame: Frame, name: str, node: ast.Subscript, parts: list[Part]) -> Array | None:
    """Stores a named array where it was assigned, if its elements would be computed many times."""
    home = frame.home_of(name)
    assert home is not None
    binding = home.names[name]
    binding.subscripts.add(node)
    given = [
        n
        for p in parts
        for n in (p if isinstance(p, Slice) else [p])
        if isinstance(n, Node | Array)
    ]
    indices = [*map(element_of, given)]
    opened = [head for head, _ in frame.writer.conditions[binding.depth :] if is_counter(head)]
    is_repeated = any(all(head.number not in index.indices for index in indices) for head in opened)
    is_gathered = any(n.op in (Kind.READ, Kind.INPUT) and n.indices for n in reachable(indices))
    is_shared = len(binding.subscripts) > 1
    value = binding.value
    if (
        not (is_repeated or is_gathered or is_shared)
        or not isinstance(value, Array)
        or not is_worth_storing(value, not is_shared)
    ):
        return None
    home.store_early(binding, name)
    found = frame.lookup(name)
    return found if isinstance(found, Array) else None


def _attribute_item(frame: Frame, items: Node, position: Node, text: str) -> Node:
    """Indexes a tuple attribute.

    An untaken branch must not raise, even if the tuple is short or absent.
    """
    writer = frame.writer
    args, exists, template = [items, position], "-len(a) <= b < len(a)", "a[b]"
    if writer.guards:
        args.append(reduce(lambda *pair: writer.apply("logical_and", pair), writer.guards))
        exists, template = f"not c or {exists}", "a[b] if c else 1"
    if met := required(frame, writer.on_host(exists, args), f"an item {text}"):
        met = writer.apply("logical_and", [met, args[2]]) if writer.guards else met
        args, template = [items, position, met], "a[b] if c else 1"
    return writer.on_host(template, args, frame.context.items[items])


def required(frame: Frame, test: Node, text: str) -> Node | None:
    """Records that `test` must hold.

    Under a tensor's condition it returns a node instead, which is checked only where it is used.
    """
    if frame.writer.is_masked and test is not frame.graph.literal(True):
        return frame.graph.node(Kind.REQUIRE, (test,), PY_BOOL, value=text)
    frame.writer.checks.append((test, text))
    return None


def tuple_length(frame: Frame, items: Node) -> Node:
    writer = frame.writer
    if is_literal(items) and isinstance(items.value, tuple | list):
        return writer.sizes.of(len(items.value))
    length = writer.on_host("len(a) if b else 0", [items, frame.graph.is_given(items)], PY_INT)
    writer.bounds.declare(length)
    return length


def tuple_as_array(frame: Frame, items: Node) -> Value:
    """A tuple attribute as an array, which the kernel gets like a tensor."""
    context, writer = frame.context, frame.writer
    if is_literal(items) and isinstance(items.value, tuple | list):
        return Items(tuple(map(frame.graph.literal, items.value)))
    if items.op is not Kind.NAME or context.items[items] == PY_OTHER:
        raise FormulaError("only a tuple of numbers is an array", "take one item, as in names[0]")
    if items not in context.tuples:
        dtype = writer.strong(
            frame.graph.node(Kind.NAME, (), context.items[items], Level.HOST, items.value)
        ).type
        buffer = frame.graph.buffer(str(items.value), dtype, 1)
        buffer.role, length = Role.INPUT, tuple_length(frame, items)
        element = writer.number(element_of(writer.contents(buffer, [length])))
        context.tuples[items] = Array((length,), element, is_list=True, buffer=buffer)
        context.arguments[buffer.name] = context.tuples[items].memory
    return context.tuples[items]
