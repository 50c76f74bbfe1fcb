"""Assignments to names, to elements and slices, and in index notation."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from ...diagnostics import SpecError
from ...spec.dtypes import DTYPES
from ..arrays.broadcasting import broadcast_to, same_size
from ..arrays.carrying import holding_type
from ..arrays.shaping import at_full_width, converted, item_of
from ..arrays.storing import Step, mapped, tabulated
from ..arrays.subscripts import Slice, detached, is_mask, selected, view_of, write
from ..arrays.values import (
    Array,
    Items,
    Numeric,
    Value,
    element_of,
    is_view,
    memory_of,
    shape_of,
    viewing,
)
from ..arrays.writer import finished
from ..ir.expressions import CONSTANTS
from ..ir.graph import FormulaError, Node, kind_of
from ..ir.promotion import cast
from ..ir.statements import written
from . import hints
from .control import Repetition
from .frame import Frame, typed
from .iteration import unpacked
from .names import base_of, free_nodes, name_of, names_read, parts_of, targets_of
from .subscripting import parts_for
from .vocabulary import DTYPE_NAMES, MODULES

Assignment = ast.Assign | ast.AugAssign


def assignment(frame: Frame, statement: Assignment) -> None:
    if frame.writer.follows_python:  # which has no index notation
        return _plain(frame, statement)
    subscripts = [target for target in targets_of(statement) if isinstance(target, ast.Subscript)]
    names = [n for target in subscripts for part in _chain(target) for n in names_read(part.slice)]
    for name in names:
        if (home := frame.home_of(name)) and name in home.finished:
            hint = f"for index notation, use another name than '{name}'; else indent this"
            raise FormulaError(f"'{name}' is the variable of a loop that has ended", hint)
    calls = (n.func for t in subscripts for n in ast.walk(t) if isinstance(n, ast.Call))
    reserved = {*CONSTANTS, *DTYPE_NAMES, *MODULES, *map(name_of, calls)}
    free = [
        name for name in dict.fromkeys(names) if not frame.home_of(name) and name not in reserved
    ]
    for node, bound in free_nodes(statement.value):
        for part in parts_of(node) if isinstance(node, ast.Subscript) else ():
            name = part.id if isinstance(part, ast.Name) else ""
            if name and not (
                frame.home_of(name) or name in {*bound, *free, *reserved, *frame.failed}
            ):
                raise frame.fault(part, *hints.only_on_the_right(name, node, statement))
    if free and frame.failed.isdisjoint(free):
        return _IndexNotation(frame, statement, subscripts, free).run()
    return _plain(frame, statement)


def _chain(target: ast.expr) -> list[ast.Subscript]:
    """The subscripts of `a[i][j]`, from the left."""
    return [*_chain(target.value), target] if isinstance(target, ast.Subscript) else []


def _right_side(statement: Assignment) -> ast.expr:
    if isinstance(statement, ast.Assign):
        return statement.value
    return ast.copy_location(ast.BinOp(statement.target, statement.op, statement.value), statement)


def _plain(frame: Frame, statement: Assignment) -> None:
    is_augmented, before = isinstance(statement, ast.AugAssign), None
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    if isinstance(statement, ast.AugAssign) and (name := name_of(statement.target)) in frame.names:
        before = frame.names[name].value
        frame.check_write(name, before, not (is_view(before) or frame.writer.follows_python))
    if isinstance(statement.value, ast.GeneratorExp) and any(map(name_of, targets)):
        message = "a named generator must be used once, in no loop, before its source changes"
        raise frame.fault(statement.value, message, "write a list comprehension, in []")
    value = frame.value(_right_side(statement))
    if isinstance(before, Array) and isinstance(value, Array):
        value = _in_its_dtype(frame, before.element.type, value)
        if frame.writer.follows_python and not before.is_list:
            value = broadcast_to(frame.writer, value, before.shape)
    elif frame.writer.follows_python and isinstance(before, Node) and is_view(before):
        kept = broadcast_to(
            frame.writer, _in_its_dtype(frame, before.type, frame.numeric(value)), ()
        )
        value = viewing(frame.graph, element_of(kept), memory_of(before))
    pairs = [pair for target in targets for pair in _paired(frame, target, value)]
    # A write may change what a later value reads, as in `a[i], a[j] = a[j], a[i]`.
    bindings = [frame.binding(item) for _, item in pairs]
    for at, (target, _) in enumerate(pairs):
        if isinstance(target, ast.Subscript):
            with frame.holding(bindings[at + 1 :]):
                _write(frame, target, frame.current(bindings[at]), is_augmented)
        else:
            _assign(frame, target, frame.current(bindings[at]))


def _in_its_dtype(frame: Frame, dtype: str, value: Numeric) -> Numeric:
    """The result of `a += b`. As in NumPy it has a's dtype, if the formula has named that."""
    found = element_of(value).type
    if found == dtype or not (dtype in frame.context.named_dtypes or frame.writer.follows_python):
        return value
    if "buifc".index(kind_of(found)) > "buifc".index(kind_of(dtype)):
        hint = "write it as `a = a + b`, which may change the dtype"
        raise FormulaError(f"this gives {found}, which an array of {dtype} cannot take", hint)
    return converted(frame.writer, value, partial(cast, frame.graph, dtype=dtype))


def _paired(frame: Frame, target: ast.expr, value: Value) -> Iterator[tuple[ast.expr, Value]]:
    if isinstance(target, ast.Tuple | ast.List):
        for each, item in zip(target.elts, unpacked(frame, value, len(target.elts)), strict=True):
            yield from _paired(frame, each, item)
    else:
        yield target, value


def _target_name(frame: Frame, target: ast.expr) -> str:
    name = name_of(target)
    is_grad = frame.text is frame.op.grad and name.removesuffix(".grad") in (
        a.name for a in frame.op.tensors
    )
    if not isinstance(target, ast.Name) and not is_grad:
        hint = "assign to a return or a temporary; only `grad` assigns to x.grad"
        raise frame.fault(target, f"cannot assign to '{ast.unparse(target)}'", hint)
    frame.targets[name] = target
    return name


def _assign(frame: Frame, target: ast.expr, value: Value) -> None:
    name = _target_name(frame, target)
    is_scalar = any(ret.name == name and not ret.type.core for ret in frame.op.returns)
    if name in frame.return_dtypes and is_scalar and isinstance(value, Items) and not value.is_list:
        unpacked(frame, Items(value.values), 1)
    frame.assign(name, value)


def _destination(frame: Frame, target: ast.Subscript) -> tuple[str, Array]:
    """The name that an assignment writes into, and its array."""
    name = _target_name(frame, base_of(target))
    if frame.home_of(name) not in (frame, None):
        message = f"a def cannot write to '{name}', which is from outside it"
        raise FormulaError(message, "return the values, and assign them where it is called")
    if frame.return_dtypes.get(name, "bool") not in DTYPES:
        message = f"'{name}' takes its dtype from an attribute, so it cannot be assigned in parts"
        raise FormulaError(message, "compute a temporary, and assign that to it")
    if name not in frame.failed and not frame.home_of(name):
        hint = f"make it first, as in `{name} = zeros(n)`"
        raise frame.fault(target, f"unknown name '{name}'", hint)
    value = frame.lookup(name)
    if isinstance(value, Items) and not value.is_list:
        raise FormulaError("a tuple cannot be changed", "make it with array([...])")
    array = frame.numeric(value)
    if not isinstance(array, Array):
        hint = f"make it an array first, as in `{name} = zeros(n)`"
        raise FormulaError(f"'{name}' is a scalar here, and cannot be indexed", hint)
    frame.check_write(name, array)
    return name, array


def _fitted(frame: Frame, name: str, array: Array, value: Numeric) -> Numeric:
    """A value in the dtype of the array that it is written to."""
    dtype, writer = array.element.type, frame.writer
    if array.is_list and holding_type(writer, [array.element, element_of(value)]) != dtype:
        hint = "start it with values of the final type, such as 0.0, or make it with zeros(...)"
        raise FormulaError(f"the list '{name}' holds {dtype}, and cannot take this value", hint)

    def convert(node: Node) -> Node:
        if name in frame.return_dtypes:
            node = frame.fitted(name, node)
        return cast(frame.graph, typed(frame.graph, node, dtype), dtype)

    return converted(writer, value, convert)


def _overwrite(frame: Frame, name: str, array: Array, value: Numeric) -> None:
    """Replaces all elements. An array that is not stored yet stays so."""
    writer = frame.writer
    if frame.names[name].owns:
        write(writer, array := frame.own(name), view_of(writer, array.shape, []), value)
    else:
        element = element_of(broadcast_to(writer, value, array.shape))
        frame.bind(name, replace(array, element=element, buffer=None, parts=None))


def _write(frame: Frame, target: ast.Subscript, value: Value, is_augmented: bool) -> None:
    writer, (name, array) = frame.writer, _destination(frame, target)
    value = at_full_width(frame.graph, value, array.element.type)
    if is_augmented and isinstance(value, Array) and writer.follows_python:
        value = _in_its_dtype(frame, array.element.type, value)
    first, *rest = subscripts = [parts_for(frame, each) for each in _chain(target)]
    if (
        not rest
        and all(part is ... or part == Slice() for part in first)
        and len(first) <= array.rank
    ):
        return _overwrite(frame, name, array, _fitted(frame, name, array, frame.numeric(value)))
    if (
        not rest
        and len(first) == 1
        and isinstance(mask := first[0], Array)
        and is_mask(mask)
        and mask.rank == array.rank
    ):
        lead = selected(writer, mask, array)
        if item := item_of(writer, value, lead):
            new = element_of(_fitted(frame, name, array, item))
            element = writer.where(lead.steps[-1], new, element_of(lead.item))
            return _overwrite(
                frame, name, array, tabulated(writer, [*map(Step, lead.steps[:-1])], [element])[0]
            )
    if (
        is_augmented
        and not writer.follows_python
        and any(isinstance(p, Array) and not is_mask(p) for parts in subscripts for p in parts)
    ):
        hint = f"write one element, as in `{name}[ids[i]] += x[i]`, which adds once for each index"
        raise FormulaError("NumPy would drop the repeated indices of this index array", hint)
    array, view = frame.own(name), None
    for parts in subscripts:
        if view and (view.gathers or not view.shape):
            message = "this would write to a copy" if view.gathers else "a scalar cannot be indexed"
            raise FormulaError(message, "put all the indices in one subscript, one for each axis")
        own = view_of(
            writer,
            view.shape if view else array.shape,
            [detached(writer, p, array.buffer) for p in parts],
        )
        view = view.narrowed(writer, own) if view else own
    assert view is not None
    return write(writer, array, view, _fitted(frame, name, array, frame.numeric(value)))


class _IndexNotation:
    """A statement such as `y[i] = x[i + 1]`, which stands for loops over its unbound indices."""

    def __init__(
        self, frame: Frame, statement: Assignment, targets: list[ast.Subscript], free: list[str]
    ) -> None:
        self.frame, self.writer = frame, frame.writer
        self.statement, self.targets, self.free = statement, targets, free
        self.name, self.right = name_of(base_of(targets[0])), _right_side(statement)
        is_sole = len(targets_of(statement)) == 1 and len(_chain(targets[0])) == 1
        self.is_whole = is_sole and [*map(name_of, parts_of(targets[0]))] == free

    def run(self) -> None:
        frame, name = self.frame, self.name
        if len(self.targets) < len(targets_of(self.statement)):
            hint = "assign the name in a statement of its own"
            raise FormulaError("index notation assigns only to elements", hint)
        frame.live = frame.live.union(names_read(self.statement))
        value = frame.names[name].value if frame.home_of(name) is frame else None
        is_new = not frame.home_of(name) and name not in frame.failed and self.is_whole
        reads_itself = name in (*names_read(self.statement.value), *frame.flow.enclosed)
        extents = [self.extent(index) for index in self.free]
        if is_new:
            _target_name(frame, base_of(self.targets[0]))
            if isinstance(self.statement, ast.Assign) and not reads_itself:
                return frame.assign(name, self.items(extents, lambda item: item))
            frame.assign(name, self.zeros(extents))
        elif isinstance(value, Array):
            frame.mark_as_set(name)
        if (
            self.is_whole
            and name in frame.return_dtypes
            and frame.return_dtypes[name] not in DTYPES
            and isinstance(self.statement, ast.Assign)
        ):
            return _assign(frame, base_of(self.targets[0]), self.items(extents, lambda item: item))
        arrays = [_destination(frame, target) for target in self.targets]
        if self.is_whole and not reads_itself and not frame.names[name].owns:
            array = arrays[0][1]

            def fitted(item: Numeric) -> Numeric:
                return broadcast_to(
                    self.writer, _fitted(frame, name, array, item), array.shape[len(extents) :]
                )

            whole = self.items(extents, fitted)
            return frame.bind(name, replace(whole, memory=array.memory, is_view=array.is_view))
        return self.loops([*zip(self.free, extents, strict=True)], [name for name, _ in arrays])

    def items(self, extents: Sequence[Node], convert: Callable[[Numeric], Numeric]) -> Array:
        def compute(counters: list[Node]) -> list[Numeric]:
            with self.frame.local_names():
                for index, counter in zip(self.free, counters, strict=True):
                    self.frame.bind_local(index, counter)
                return [convert(self.frame.numeric(self.frame.value(self.right)))]

        [array] = mapped(self.writer, extents, compute, self.free)
        assert isinstance(array, Array)
        return array

    def zeros(self, extents: Sequence[Node]) -> Array:
        """What a new target that reads itself starts as: the type and shape that it ends with."""
        frame, array = self.frame, Array(tuple(extents), self.frame.graph.const(False, "bool"))
        while True:
            with frame.local_names(), self.writer.writing():
                frame.bind_local(self.name, array)
                found = self.items(extents, lambda item: item)
            dtype = holding_type(self.writer, [array.element, found.element])
            if (found.rank, dtype) == (array.rank, array.element.type):
                return array
            keeps_changing = len(extents) < array.rank != found.rank
            if keeps_changing or any(size.reads for size in found.shape[len(extents) :]):
                raise FormulaError(
                    f"the shape of '{self.name}' is not clear", "make it first, with zeros(...)"
                )
            array = Array((*extents, *found.shape[len(extents) :]), frame.graph.const(0, dtype))

    def loops(self, indices: Sequence[tuple[str, Node]], changed: Sequence[str]) -> None:
        frame = self.frame
        if not indices:
            return _plain(frame, self.statement)
        (index, extent), *inner = indices

        def step(counter: Node) -> None:
            frame.bind_local(index, counter)
            self.loops(inner, changed)

        extent = self.writer.lasting(extent)
        return Repetition(frame, [], changed).run(lambda: frame.graph.counter(extent, index), step)

    def extent(self, index: str) -> Node:
        """The size of the target's axis that an index stands alone in, or else of the others'."""
        hint = f"write the loop, `for {index} in range(...):`, or assign '{index}' above"
        own = [part for target in self.targets for part in _chain(target)]
        everywhere = [
            n
            for n, bound in free_nodes(self.statement)
            if isinstance(n, ast.Subscript) and index not in bound
        ]
        for nodes in own, everywhere:
            if sizes := [size for node in nodes for size in self.sizes_indexed(node, index)]:
                try:
                    checks = [
                        c for size in sizes[1:] for c in same_size(self.writer, sizes[0], size)
                    ]
                except FormulaError as error:
                    raise FormulaError(
                        f"'{index}' indexes two axes, and {error.message}", hint
                    ) from None
                self.writer.raise_now(checks)
                return sizes[0]
        raise FormulaError(
            f"'{index}' is not known, and indexes no axis alone that would give its range", hint
        )

    def sizes_indexed(self, node: ast.Subscript, index: str) -> list[Node]:
        frame, writer = self.frame, self.writer
        parts = [p for p in parts_of(node) if ast.unparse(p) not in ("None", "np.newaxis")]
        if index not in map(name_of, parts):
            return []
        start = frame.graph.new_number()
        with (
            frame.local_names(),
            writer.writing() as draft,
            writer.only_if(frame.graph.const(True, "bool"), True),
        ):
            for name in self.free:
                frame.bind_local(name, frame.graph.counter(writer.sizes.of(2)))
            try:
                value = (
                    frame.lookup(node.value.id)
                    if isinstance(node.value, ast.Name)
                    else frame.value(node.value)
                )
                shape = shape_of(frame.numeric(value))
            except (
                SpecError,
                FormulaError,
            ):  # it is the new target, or needs a generator's variable
                return []
        dots = next((at for at, part in enumerate(parts) if ast.unparse(part) == "..."), len(parts))
        axes = [
            at - len(parts) * (at > dots) for at, part in enumerate(parts) if name_of(part) == index
        ]
        sizes = [shape[at] for at in axes if -len(shape) <= at < len(shape)]
        local = written(finished(draft))
        return [
            s
            for s in sizes
            if max(s.indices, default=0) < start and local.isdisjoint(b for b, _ in s.reads)
        ]
