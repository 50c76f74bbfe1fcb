"""Expands a call of one formula op inside another."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ....diagnostics import SpecError
from ....spec.document import Text
from ....spec.model import Argument, OpSpec
from ...arrays.broadcasting import broadcast_to, common_shape, element_for, item_at
from ...arrays.shaping import axis_number, converted, moved
from ...arrays.storing import mapped
from ...arrays.values import Array, Items, Numeric, Value, element_of, is_counter, shape_of, shaped
from ...arrays.writer import finished
from ...ir import builder
from ...ir.graph import FormulaError, Level, Node
from ...ir.indices import MOVED
from ...ir.kinds import Kind, as_fault_text
from ...ir.promotion import cast
from ...ir.sizes import is_known
from .. import hints
from ..arguments import constant, valid_size
from ..frame import Frame, rounded
from ..subscripting import required
from ..vocabulary import BUILT_INS
from .callees import (
    bound_arguments,
    callee_named,
    calls_back,
    chosen_format,
    is_pointwise,
    reached_from,
    result_dtype,
)
from .results import declared_shape, declared_size, run_formula, value_of_sizes
from .rows import is_row_shaped, with_written_grad
from .written_grad import with_rule


def calls_op(frame: Frame, name: str, node: ast.Call) -> Value:
    callee, writer, known = callee_named(frame, name), frame.writer, frame.context.inlined
    call = _Call(frame, callee, bound_arguments(frame, callee, node))
    parts = [(shape_of(value), element_of(value)) for value in call.args.values()]
    facts = (frozenset(fact.items()) for fact in writer.bounds.facts)
    state = writer.is_masked, frame.context.rule_depth
    key = callee.name, call.axis, *parts, *writer.guards, *state, *facts
    if not (results := known.get(key)):
        with writer.writing() as draft:
            results = call.results()
        writer.emit(draft)
        known.update({} if finished(draft) else {key: results})
    fresh = [
        Array(r.shape, r.element, parts=r.parts) if isinstance(r, Array) else r for r in results
    ]
    targets = ", ".join(ret.name for ret in callee.returns)
    hint = f"unpack them: {targets} = ops.{name}(...)"
    refusal = FormulaError(f"ops.{name} has {len(fresh)} returns", hint)
    return Items(tuple(fresh), refusal=refusal) if fresh[1:] else fresh[0]


def suggests_op(frame: Frame, name: str, node: ast.Call) -> str:
    """The hint for an unknown function that is named like an op of the package, or else ""."""
    if frame.context.ops.get(name) is None or name in BUILT_INS:
        return ""
    try:
        if calls_back(frame, callee := callee_named(frame, name)):
            raise FormulaError(f"ops.{name} would call this op without end", "")
        _Call(frame, callee, bound_arguments(frame, callee, node)).checked()
    except FormulaError as error:
        return hints.instead_of(name) if hints.is_known(name) else error.message
    return f"call the op as ops.{name}(...)"


class _Call:
    def __init__(self, frame: Frame, callee: OpSpec, args: dict[str, Value]) -> None:
        self.frame, self.callee, self.axis = frame, callee, -1
        self.context, self.writer, self.graph = frame.context, frame.writer, frame.graph
        self.args = {
            name: value if isinstance(value, Node) else frame.numeric(value)
            for name, value in args.items()
        }
        self.tensors = [
            arg for arg in callee.tensors
            if not (arg.optional and self.args[arg.name] is self.graph.literal(None))
        ]  # fmt: skip
        if callee.along:
            self.move_axis(callee.along.value)
        elements = [element_of(self.args[arg.name]) for arg in callee.tensors]
        self.format = chosen_format(self.graph, callee, elements)
        for arg, dtype in zip(callee.tensors, self.format.inputs, strict=True):
            wanted = self.graph.own_type(dtype)
            if arg in self.tensors:
                convert = partial(cast, self.graph, dtype=wanted)
                self.args[arg.name] = converted(self.writer, self.args[arg.name], convert)

    def move_axis(self, name: str) -> None:
        """Makes the axis that `along` names the last one of the tensors that have it."""
        axis = constant(self.args[name], "an axis")
        is_tuple = isinstance(axis, tuple)
        if type(axis := axis[0] if is_tuple and len(axis) == 1 else axis) is not int:
            raise FormulaError(f"'{name}' must name one axis", "pass an integer")
        self.args[name] = self.graph.literal(-1)
        rows = (self.args[arg.name] for arg in self.tensors if arg.type.core)
        if rank := max(map(len, map(shape_of, rows)), default=0):
            self.axis = axis_number(axis, rank) - rank
        for arg in self.tensors if self.axis != -1 else ():
            array = self.args[arg.name]
            if arg.type.core and isinstance(array, Array) and array.rank > 1:
                source = axis_number(self.axis, array.rank)
                self.args[arg.name] = moved(self.writer, array, source, array.rank - 1)

    def split(self, arg: Argument) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
        """An argument's loop shape and its core shape."""
        shape = shape_of(self.args[arg.name])
        if (outer := len(shape) - len(arg.type.core)) < 0 or (outer and not arg.type.loops):
            wanted = "a core dimension" if len(arg.type.core) == 1 else f"{len(arg.type.core)} axes"
            message = f"'{arg.name}' of ops.{self.callee.name} needs {wanted}, but the value has "
            raise FormulaError(
                message + f"{len(shape) or 'none'}", "declare the caller's tensors to match"
            )
        return shape[:outer], shape[outer:]

    def checked(self) -> tuple[dict[str, Value], list[Node]]:
        """The names that the callee's formula sees, and its conditions that the kernel checks."""
        callee, writer, names = self.callee, self.writer, dict[str, Value](self.args)
        dims = [
            pair for a in self.tensors for pair in zip(a.type.core, self.split(a)[1], strict=True)
        ]
        names |= dict.fromkeys(callee.dimensions, self.graph.size or writer.sizes.of(0))
        names |= {dim.value: size for dim, size in reversed(dims) if dim.value in callee.dimensions}
        for dim, size in dims:
            wanted = declared_size(self.context, callee, dim, names)
            if is_known(differs := writer.sizes.differ(size, wanted), False):
                continue
            text = f"a core dimension of {dim.value} for {callee.name}"
            if differs.level == Level.HOST and not any(
                is_counter(each) for each, _ in writer.conditions
            ):
                writer.require(writer.apply("equal", [wanted, size]), text)
            else:
                writer.raise_now(
                    writer.check(differs, "the sizes {} and {} do not match", size, wanted)
                )
        found = [self.requirement(condition, names) for condition in callee.requires]
        return names, [met for met in found if met]

    def requirement(self, condition: Text, names: dict[str, Value]) -> Node | None:
        try:
            test = value_of_sizes(self.context, self.callee, condition, names)
        except SpecError:
            test = None
        if test is None:
            message = (
                f"ops.{self.callee.name} requires `{condition.value}`, which a formula cannot check"
            )
            raise FormulaError(message, "call it from a numpy body")
        if test.level > Level.HOST:
            text = as_fault_text(f"requires {condition.value} for {self.callee.name}")
            self.writer.raise_now(self.writer.check(self.writer.apply("logical_not", [test]), text))
            return None
        for guard in self.writer.guards:
            test = builder.where(self.graph, guard, test, self.graph.literal(True))
        return required(self.frame, test, f"{condition.value} for {self.callee.name}")

    def results(self) -> Sequence[Numeric]:
        callee, writer, graph = self.callee, self.writer, self.graph
        names, conditions = self.checked()
        self.context.has_written_grads |= bool(callee.grad)
        follows_grad = callee.grad and self.context.rule_depth
        loop = common_shape(writer, [self.split(arg)[0] for arg in self.tensors])
        shapes = [
            tuple(
                valid_size(self.frame, size)
                for size in declared_shape(self.context, callee, ret, names)
            )
            for ret in callee.returns
        ]

        def compute(counters: list[Node]) -> Sequence[Numeric]:
            for arg in self.tensors:
                names[arg.name] = self.slice_of(arg, loop, counters)
            run = partial(self.run, names, shapes, conditions, has_rule=not counters)
            return with_rule(self.context, callee, names, run) if follows_grad else run()

        if loop and is_pointwise(callee, self.context.ops) and not self.reaches_rule():
            names |= {
                arg.name: element_for(writer, self.args[arg.name], loop) for arg in self.tensors
            }
            elements = map(
                element_of, self.run(names, shapes, conditions, loop == (graph.size,), loop)
            )
            return [Array(loop, element) for element in elements]
        found = mapped(writer, loop, compute)
        return [
            moved(writer, each, each.rank - 1, each.rank + self.axis)
            if isinstance(each, Array) and ret.type.core and self.axis != -1
            else each
            for ret, each in zip(callee.returns, found, strict=True)
        ]

    def reaches_rule(self) -> bool:
        """Whether the call writes a `grad` as statements, which need a loop around them."""
        return bool(self.context.rule_depth) and any(
            op.grad for op in reached_from(self.callee, self.context.ops)
        )

    def slice_of(self, arg: Argument, loop: tuple[Node, ...], counters: list[Node]) -> Numeric:
        value, (outer, core) = self.args[arg.name], self.split(arg)
        if outer:
            whole = broadcast_to(self.writer, value, (*loop, *core))
            assert isinstance(whole, Array)
            value = item_at(self.writer, whole, counters)
        if not isinstance(value, Array):
            return value
        self.context.arguments[f"{arg.name}' of 'ops.{self.callee.name}"] = memory = frozenset(
            [object()]
        )
        return replace(value, memory=memory, is_view=False, is_list=False, buffer=None)

    def run(
        self,
        names: dict[str, Value],
        shapes: Sequence[tuple[Node, ...]],
        conditions: Sequence[Node],
        has_rule: bool,
        loop: tuple[Node, ...] = (),
    ) -> Sequence[Numeric]:
        """The results for one slice, or for the elements of arrays of the shape `loop`."""
        callee, writer, graph = self.callee, self.writer, self.graph
        dtypes = [result_dtype(graph, dtype, names) for dtype in self.format.outputs]
        values = run_formula(self.context, callee, names, dtypes, shapes, self.frame)
        is_row = has_rule and is_row_shaped(graph, [*values.values(), *self.args.values()])

        def row(value: Numeric, node: Node, spreads: bool = False) -> Node:
            return graph.spread(node) if is_row and (spreads or isinstance(value, Array)) else node

        results = {
            name: row(value, rounded(graph, element_of(value), dtype), bool(loop))
            for (name, value), dtype in zip(values.items(), dtypes, strict=True)
        }
        if not callee.differentiable:
            results = {name: graph.constant(node) for name, node in results.items()}
        elif callee.grad and is_row:
            given = {
                n: row(v, element_of(v)) for n, v in names.items() if isinstance(v, Node | Array)
            }
            guards = [*writer.guards, *conditions]
            results = with_written_grad(self.context, callee, self.format, given, results, guards)
        elif callee.grad:
            results = {
                n: graph.node(Kind.RULE, [v], v.type, value=MOVED) for n, v in results.items()
            }
        for met in conditions:
            results = {
                n: builder.where(graph, met, v, graph.const(0, v.type)) for n, v in results.items()
            }
        return [shaped(shape, node) for shape, node in zip(shapes, results.values(), strict=True)]
