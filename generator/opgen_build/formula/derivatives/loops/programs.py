"""The programs of a formula's derivatives, and their ports.

Each takes the op's tensors, then its results, then more tensors, and then the tuple attributes.

| Program | More tensors | Gives |
|---|---|---|
| The backward pass | a cotangent for each result | a gradient for each tensor |
| The tangent of a program | a tangent for each of its tensors | one for each of its results |
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ...ir import functions as fn
from ...ir.buffers import Buffer, Role
from ...ir.graph import PY_BOOL, Graph, Level, Node, is_inexact, reachable, rewrite
from ...ir.kinds import Kind
from ...ir.promotion import cast
from ...ir.statements import (
    Allocate,
    Block,
    If,
    LoopProgram,
    Statement,
    WrittenRule,
    expanded_by,
    operands,
    rewritten,
    walk,
    written,
)
from .activity import Activity
from .adjoints import Target
from .forward import pushed_forward
from .fusion import fused
from .preparing import simplified, without_errors
from .pruning import without_dead
from .reverse import Given, pulled_back
from .versions import renamed, with_versions
from .workspace import Workspace, is_extreme

Ports = dict[Buffer, tuple[Node, ...]]


@dataclass(frozen=True)
class Derived:
    """A program with no versions (see versions.py), in terms of the op's parameters and `more`."""

    program: LoopProgram  # its ports are in the order of the fields below
    tensors: tuple[Buffer, ...]
    sequences: tuple[Buffer, ...]
    outputs: tuple[Buffer, ...]
    more: tuple[str, ...]  # the names of the tensors that follow the op's arguments
    flags: tuple[str, ...] = ()  # for each gradient: whether it is wanted, and whether summed
    counts_steps_first: bool = False  # whether a trial run of a loop gives the size of its record

    @property
    def has_rules(self) -> bool:
        return any(isinstance(each, If) and each.rule for each in walk(self.program.body))

    def reads(self, port: Buffer) -> bool:
        return port in _buffers_read(self.program.body)

    def writes(self, port: Buffer) -> bool:
        return port in written(self.program.body)

    def read_for(self, outputs: Iterable[Buffer]) -> set[Buffer]:
        return _buffers_read(without_dead(self.program.body, outputs))

    def without_rules(self) -> Block:
        return without_dead(_without_rules(self.program.body, lambda _: True), self.outputs)

    def finished(self) -> LoopProgram:
        """The program, ready for scheduling."""
        graph, bounds = self.program.graph, self.program.bounds
        body = fused(graph, bounds, self.without_rules())
        body = rewritten(body, partial(rewrite, rebuild=partial(_in_one_piece, graph)))
        return replace(self.program, body=with_versions(graph, body))


class Derivatives:
    """Makes the derived programs of one op, in one dtype format."""

    def __init__(
        self,
        program: LoopProgram,
        count: int,
        taken: Collection[str],
        dtypes: Sequence[str],
        has_own_rule: bool,
    ) -> None:
        """The first `count` ports of the explicit `program` are tensors. `taken` has its names.

        The caller has the results in `dtypes`, of which those that a call chooses are empty. If it
        `has_own_rule`, the op has a written `grad`.
        """
        self.graph, self.taken, ports = program.graph, set(taken), [*program.ports]
        self.shapes: Ports = dict(program.ports)
        self.args = tuple(ports[:count])
        self.sequences = tuple(port for port in ports[count:] if port.role is Role.INPUT)
        self.outputs = tuple(port for port in ports if port.role is Role.OUTPUT)
        self.results = tuple(self.port(port, "result", port.type) for port in self.outputs)
        # A result of a narrower type has lost digits, and is computed again.
        self.exact = [at for at, dtype in enumerate(dtypes) if dtype == self.results[at].type]
        # A kernel may give floats that its caller turns into integers.
        self.whole = {
            port for port, dtype in zip(self.outputs, dtypes, strict=True) if _is_whole(dtype)
        }
        self.saved_rule: WrittenRule | None = None
        body = simplified(self.graph, without_errors(program.body))
        keeps_order = _has_ties_of_sums(body)
        self.program = replace(program, body=body, is_derivative=True, keeps_order=keeps_order)
        if has_own_rule and len(self.exact) == len(dtypes):
            self.program = replace(self.program, body=[*map(self.from_results, body)])

    def from_results(self, statement: Statement) -> Statement:
        """The op's own rule, which reads the results in place of running the formula again."""
        if not (isinstance(statement, If) and statement.rule):
            return statement
        space, self.saved_rule = self.workspace(self.program.body), statement.rule
        pairs = zip(self.results, statement.rule.outputs, strict=True)
        return replace(statement, then=[s for pair in pairs for s in space.copied(*pair)])

    def workspace(self, body: Block) -> Workspace:
        return Workspace(replace(self.program, body=body, ports=self.shapes))

    def floats(self, ports: Iterable[Buffer]) -> list[Buffer]:
        return [port for port in ports if is_inexact(port.type) and port not in self.whole]

    def name(self, wanted: str) -> str:
        while wanted in self.taken:
            wanted += "_"
        self.taken.add(wanted)
        return wanted

    def port(self, model: Buffer, suffix: str, dtype: str = "", role: Role = Role.INPUT) -> Buffer:
        dtype = dtype or self.graph.wider(model.type)
        port = self.graph.buffer(self.name(f"{model.name}_{suffix}"), dtype, model.rank)
        port.role, port.loops, self.shapes[port] = role, True, self.shapes[model]
        return port

    def given(self, port: Buffer, is_optional: bool = True) -> Given:
        node = self.graph.node(Kind.GIVEN, (), PY_BOOL, Level.HOST, port.name)
        return Given(
            port, cast(self.graph, node if is_optional else self.graph.literal(True), "bool")
        )

    def flag(self, name: str) -> Node:
        return cast(self.graph, self.graph.node(Kind.NAME, (), PY_BOOL, Level.HOST, name), "bool")

    def inside(
        self, body: Block, results: Iterable[Buffer]
    ) -> tuple[Workspace, Block, dict[Buffer, Buffer]]:
        """A workspace for a body, the body with temporaries for its results, and those."""
        space = self.workspace(body)
        local = {port: space.twin(port, port.name) for port in results}
        return space, renamed(self.graph, body, local), local

    def derived(
        self,
        body: Block,
        local: Mapping[Buffer, Buffer],
        tensors: Iterable[Buffer],
        outputs: Iterable[Buffer],
    ) -> Derived:
        tensors, outputs = tuple(tensors), tuple(outputs)
        body = [*(Allocate(twin, self.shapes[port]) for port, twin in local.items()), *body]
        body = _without_rules(body, lambda rule: rule is self.saved_rule)
        ports = {port: self.shapes[port] for port in (*tensors, *self.sequences, *outputs)}
        program = replace(self.program, body=without_dead(body, outputs), ports=ports)
        more = tuple(port.name for port in tensors[len(self.args) :])
        return Derived(program, tensors, self.sequences, outputs, more)

    def without_gradient(self) -> set[str]:
        """The arguments whose gradient a written `grad` on the way leaves out."""
        activity = Activity(self.program.body, self.floats(self.args))
        return {port.name for port in activity.without_gradient(self.program.body)}

    def backward(self, is_plain: bool = False, records_whole_breaks: bool = False) -> Derived:
        """If it `is_plain`, it is for reading: all is given and wanted, with no checkpoints.

        The other option is that of `Workspace`.
        """
        space, body, local = self.inside(self.program.body, self.outputs)
        cotangents = [self.port(port, "cotangent") for port in self.outputs]
        is_optional = len(self.floats(self.outputs)) > 1 and not is_plain
        seeds = {
            local[port]: self.given(cotangent, is_optional)
            for port, cotangent in zip(self.outputs, cotangents, strict=True)
            if port in self.floats(self.outputs)
        }
        saved = {local[self.outputs[at]]: self.results[at] for at in self.exact}
        gradients, flags, targets = self.targets(space, is_plain)
        space.shapes |= self.shapes
        space.is_plain, space.records_whole_breaks = is_plain, records_whole_breaks
        body = pulled_back(space, body, seeds, targets, saved)
        found = self.derived(body, local, (*self.args, *self.results, *cotangents), gradients)
        return replace(found, flags=flags, counts_steps_first=space.counts_steps_first)

    def targets(
        self, space: Workspace, is_plain: bool = False
    ) -> tuple[list[Buffer], tuple[str, ...], dict[Buffer, Target]]:
        gradients, flags, targets = [], list[str](), {}
        for arg in self.args:
            gradients.append(self.port(arg, "grad", role=Role.OUTPUT))
            gradients[-1].is_usually_summed = not arg.loops
            flags += (self.name(f"{arg.name}_is_{each}") for each in ("wanted", "summed"))
            wanted, summed = map(self.flag, flags[-2:])
            if is_plain:
                wanted, summed = space.always, self.graph.const(False, "bool")
            if arg in self.floats(self.args):
                targets[arg] = Target(
                    gradients[-1],
                    space.always if len(self.floats(self.args)) == 1 else wanted,
                    summed,
                )
        return gradients, tuple(flags), targets

    def forward(self) -> Derived:
        """The tangent of the op itself."""
        tensors = *self.args, *self.results
        return self.tangent(Derived(self.program, tensors, self.sequences, self.outputs, ()))

    def tangent(self, inner: Derived) -> Derived:
        space, body, local = self.inside(inner.program.body, inner.outputs)
        tangents = {port: self.port(port, "tangent") for port in inner.tensors}
        outputs = [
            self.port(port, "pushed", "" if self.floats([port]) else "bool", Role.OUTPUT)
            for port in inner.outputs
        ]
        seeds = {
            port: self.given(tangents[port])
            for port in self.floats(inner.tensors)
            if inner.reads(port)
        }
        pairs = zip(inner.outputs, outputs, strict=True)
        results = {local[port]: own for port, own in pairs if port in self.floats(inner.outputs)}
        space.shapes |= self.shapes
        body = pushed_forward(space, body, seeds, results)
        found = self.derived(body, local, (*inner.tensors, *tangents.values()), outputs)
        return replace(found, program=replace(found.program, is_tangent=True), flags=inner.flags)


def _in_one_piece(graph: Graph, node: Node, args: Sequence[Node]) -> Node:
    """The node, in a form that higher orders can be traced through."""
    node = graph.with_args(node, args)
    if node.op not in fn.IN_ONE_PIECE or node.is_wide or node.level <= Level.UNIFORM:
        return node
    return graph.node(fn.IN_ONE_PIECE[node.function], [*args, node], node.type)


def _buffers_read(block: Block) -> set[Buffer]:
    nodes = reachable(node for each in walk(block) for node in operands(each))
    return {node.buffer for node in nodes if node.op is Kind.READ}


def _without_rules(block: Block, is_chosen: Callable[[WrittenRule], bool]) -> Block:
    def plain(each: Statement) -> Block:
        if isinstance(each, If) and each.rule and is_chosen(each.rule):
            return [If(each.condition, each.then)]
        return [each]

    return expanded_by(block, plain)


def _is_whole(dtype: str) -> bool:
    return bool(dtype) and not is_inexact(dtype)


def _has_ties_of_sums(block: Block) -> bool:
    """Whether a derivative finds the largest of some sums again, by comparing them with `==`."""
    nodes = reachable(node for each in walk(block) for node in operands(each))
    terms = reachable(node.args[0] for node in nodes if is_extreme(node) and node.is_inexact)
    return any(node.op in (fn.SUM, fn.PROD) and node.is_inexact for node in terms)
