"""The sums along a row that derivatives need, in as few sweeps as linearity allows."""

from __future__ import annotations

from ..ir import builder
from ..ir import functions as fn
from ..ir.expressions import evaluate
from ..ir.functions import Reduction
from ..ir.graph import Graph, Level, Node, reachable
from ..ir.kinds import Kind

_DEEPEST = 5  # how many levels of a term are inspected; the limit keeps the cost linear


def gradient_sum(graph: Graph, terms: Node, counts_if_empty: bool) -> Node:
    """Sums `terms` along the row.

    Factors that are constant along the row move out of the sum, so that it need not wait for the
    sweeps that compute them.
    """
    terms = graph.spread(terms)
    plain, split = (_sum(graph, terms, _DEEPEST, splits) for splits in (False, True))
    total = split if _sweeps(graph, split) < _sweeps(graph, plain) else plain
    if total.op is fn.SUM or not counts_if_empty:
        return total
    assert graph.size is not None
    # On an empty row, a factor that moved out may be 1 / n or a mean, and 0 times that is NaN.
    return evaluate(graph, "total if n > 0 else 0", total=total, n=graph.size)


def _sweeps(graph: Graph, root: Node) -> int:
    """How many sweeps along the row must end before `root` is known."""
    known = graph.sweeps
    for node in reachable([root], known.__contains__):
        if node not in known:
            before = max((known[arg] for arg in node.args), default=0)
            known[node] = before + isinstance(node.op, Reduction)
    return known[root]


def _scaling(node: Node) -> tuple[Node, Node] | None:
    """Splits `row * constant` or `row / constant` into (row, constant); else None."""
    if node.op in (fn.MULTIPLY, fn.DIVIDE):
        for row, constant in node.args, node.args[:: -1 if node.op is fn.MULTIPLY else 1]:
            if constant.level < Level.ROW:
                return row, constant
    return None


def _is_norm_of(constant: Node, row: Node, depth: int = _DEEPEST) -> bool:
    """Whether `constant` comes from the sum of the row's squares, which must then be in range.

    Any other scale, such as `max(abs(x))`, may be all that keeps a product with the row in range,
    and so must stay inside the sum.
    """
    if constant.op is fn.SUM:
        return constant.args[0].op is fn.MULTIPLY and constant.args[0].args == (row, row)
    is_opaque = constant.op is Kind.WHERE or isinstance(constant.op, Reduction)
    if not depth or constant.level != Level.EACH or is_opaque:
        return False
    return any(_is_norm_of(arg, row, depth - 1) for arg in constant.args)


def _sum(graph: Graph, node: Node, depth: int, splits: bool) -> Node:
    def inner(terms: Node) -> Node:
        return _sum(graph, terms, depth - 1, splits)

    if depth and node.op is fn.NEGATIVE:
        return builder.apply(graph, "negative", inner(node.args[0]))
    if depth and (scaling := _scaling(node)):
        return builder.call(graph, node.function, (inner(scaling[0]), scaling[1]))
    if depth and splits and all(arg.level == Level.ROW for arg in node.args):
        if node.op in (fn.ADD, fn.SUBTRACT):
            return builder.call(graph, node.function, [*map(inner, node.args)])
        for factor, other in (node.args, node.args[::-1]) if node.op is fn.MULTIPLY else ():
            if (scaling := _scaling(factor)) and _is_norm_of(scaling[1], scaling[0]):
                product = builder.apply(graph, "multiply", other, scaling[0])
                return builder.call(graph, factor.function, (inner(product), scaling[1]))
    return builder.reduce(graph, "sum", node)
