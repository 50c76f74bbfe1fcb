"""Splits a program into stages, with as few sweeps as its reductions allow.

A sweep is a stage that makes one pass along a row. The other stages compute one value per row.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from ..ir import functions as fn
from ..ir.expressions import evaluate
from ..ir.functions import Function, Reduction
from ..ir.graph import Graph, Level, Node, Program, reachable, rewrite
from ..ir.kinds import Kind
from ..ir.promotion import cast

# A row value that costs more than this is kept for later sweeps; others are computed again.
_RECOMPUTE_COST = 4
_READ_COST = 12
_MOST_TOTALS = 64  # most reductions in one sweep; more would slow the C compiler down


@dataclass
class Stage:
    sweeps: bool
    totals: list[Node] = field(default_factory=list)  # the reductions that it computes
    outputs: dict[str, Node] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)  # all that it loads or computes, in order
    loads: set[Node] = field(default_factory=set)
    keeps: list[Node] = field(default_factory=list)  # stored for later stages

    @property
    def results(self) -> list[Node]:
        """All that it reduces or stores."""
        return [*(total.args[0] for total in self.totals), *self.keeps, *self.outputs.values()]

    @property
    def kind(self) -> str:
        """The stage's kind, as og_stage_kind names it in C."""
        return "map" if not self.sweeps else "keeping_sweep" if self.keeps else "sweep"


def _scaled(node: Node) -> tuple[float, Node]:
    """Splits a float node into a constant factor (1 if it has none) and the rest."""
    for factor, rest in (node.args, node.args[::-1]) if node.op is fn.MULTIPLY else ():
        if factor.op is Kind.CONST and isinstance(factor.value, float):
            return factor.value, rest
    return 1.0, node


def _with_factors_joined(graph: Graph, product: Node) -> Node:
    """Merges a factor of 2 or 0.5 with another constant factor of the product.

    Doubling and halving commute with rounding, so the result is the same.
    """
    outer, inner = _scaled(product)
    factor, rest = _scaled(inner)
    if abs(outer) in (0.5, 2) and rest is not inner and 1e-30 < abs(factor) < 1e30:
        joined = graph.const(outer * factor, product.type)
        return graph.node(fn.MULTIPLY, (joined, rest), product.type)
    (a, left), (b, right) = map(_scaled, product.args)
    return graph.node(fn.MULTIPLY, (left, right), product.type) if {a, b} == {0.5, 2} else product


def in_basic_functions(graph: Graph, roots: list[Node]) -> list[Node]:
    """Spells out the functions that have no C form of their own."""

    def spell(node: Node, args: list[Node]) -> Node:
        if node.op is Kind.RULE:
            return args[0]
        if isinstance(node.op, Function) and node.level > Level.HOST:
            for kinds, formula in node.op.means.items():
                if args[0].type_kind in kinds:
                    names = dict(zip("abc", args, strict=False))
                    return cast(graph, evaluate(graph, formula, **names), node.type)
        node = graph.with_args(node, args)
        is_product = node.op is fn.MULTIPLY and node.type_kind == "f" and node.level > Level.HOST
        return _with_factors_joined(graph, node) if is_product else node

    while (spelled := rewrite(roots, spell)) != roots:
        roots = spelled
    return roots


def weight_of(graph: Graph, roots: list[Node]) -> int:
    """Roughly what an element of these results costs, with the memory that it reads."""
    nodes = reachable(in_basic_functions(graph, roots))
    busiest = max(node.level for node in nodes)
    return sum(_READ_COST if n.op is Kind.INPUT else n.cost for n in nodes if n.level == busiest)


def schedule(program: Program, row_outputs: set[str]) -> list[Stage]:
    """Splits a program into its stages, in the order in which they run.

    Outputs are written last, so that one may share its memory with an input.
    """
    roots = in_basic_functions(program.graph, list(program.outputs.values()))
    outputs = dict(zip(program.outputs, roots, strict=True))
    order = reachable(roots)
    depth: dict[Node, int] = {}  # how many sweeps must end before the value is known
    cost: dict[Node, int] = {}
    totals: defaultdict[int, list[Node]] = defaultdict(list)  # the reductions of each sweep
    for node in order:
        depth[node] = max((depth[arg] for arg in node.args), default=0)
        if isinstance(node.op, Reduction):
            while len(totals[depth[node]]) == _MOST_TOTALS:
                depth[node] += 1
            totals[depth[node]].append(node)
            depth[node] += 1
        rows = [arg for arg in node.args if arg.level == Level.ROW]
        cost[node] = node.cost + sum(cost[arg] for arg in rows) if node.op is not Kind.INPUT else 0
        cost[node] = min(cost[node], _RECOMPUTE_COST + 1)

    count = max([*depth.values(), *(depth[outputs[name]] + 1 for name in row_outputs)])
    sweeps = [Stage(sweeps=True, totals=totals[index]) for index in range(count)]
    last = Stage(sweeps=False)
    for name, node in outputs.items():
        (sweeps[-1] if name in row_outputs else last).outputs[name] = node

    home: dict[Node, Stage] = {}

    def fill(stage: Stage, wanted: list[Node]) -> None:
        def is_loaded(node: Node) -> bool:
            if node.level == Level.EACH:
                return (
                    stage.sweeps
                    or node in home
                    or node.op is Kind.INPUT
                    or isinstance(node.op, Reduction)
                )
            return node.op is Kind.INPUT or (node in home and cost[node] > _RECOMPUTE_COST)

        found = reachable(wanted, lambda node: node.op is Kind.UNIFORM or is_loaded(node))
        stage.nodes = [node for node in found if node.level > Level.HOST]
        stage.loads = {node for node in stage.nodes if is_loaded(node)}
        for node in stage.nodes:
            if node.level >= Level.EACH and node not in stage.loads:
                home.setdefault(node, stage)

    def is_computed(node: Node) -> bool:
        return node.op is not Kind.INPUT and not isinstance(node.op, Reduction)

    stages = []
    for sweep in sweeps:
        fill(sweep, sweep.results)
        pending = [n for n in sweep.nodes if n in sweep.loads and n not in home and is_computed(n)]
        if pending:
            stages.append(Stage(sweeps=False))
            fill(stages[-1], pending)
        stages.append(sweep)
    if last.outputs:
        fill(last, last.results)
        stages.append(last)
    kept = {node for stage in stages for node in stage.loads if is_computed(node)}
    for node in sorted(kept, key=lambda node: node.id):
        home[node].keeps.append(node)
    return stages
