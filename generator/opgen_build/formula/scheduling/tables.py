"""Finds the values to compute once into a table, since the loops around them would repeat them.

A value is repeated if it varies with inner loops but not with an outer one, as the weights do in
`softmax(s) @ v`. A reduction is also repeated if two loops need it, as in `s / max(s)`.
One that a recurrence needs at each step is computed before it too, where it can run on SIMD.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ... import limits
from ..ir.bounds import Bounds
from ..ir.functions import SUM, Function, Reduction
from ..ir.graph import Graph, Node, depends_on_data, names_in, reachable, reduced_lengths
from ..ir.indices import substituted
from ..ir.kinds import Kind
from ..ir.statements import product_in
from .scopes import Scopes

_COSTLY = 4  # an operation on floats that takes longer than to read a table
_LONGEST = 16 * limits.LOOP_DIMENSION  # a length that may pass it is not bounded by an array's
_SHORT = 1024  # the same for a length from an attribute, whose range says nothing of the arrays


class Table(NamedTuple):
    counters: list[Node]  # one for each of its axes
    home: int  # the scope that holds it
    key: object  # equal for tables with equal contents
    saves_time: bool
    conditions: list[Node]  # where these do not hold, it is neither filled nor read


class Tables:
    """What is known about repeats. Placement runs again for as long as it finds more `shared`."""

    def __init__(self, graph: Graph, spares_pairs: bool) -> None:
        """If it `spares_pairs`, two loops never share a table with several axes."""
        self.graph, self.spares_pairs = graph, spares_pairs
        self.shared: set[object] = set()
        self.fillers: set[Node] = set()  # the values that are being computed for a table
        self.factors: set[Node] = set()  # those that a sum of products has no time to repeat
        self._costs: dict[Node, tuple[frozenset[int], frozenset[int] | None]] = {}

    def costs(self, root: Node) -> tuple[frozenset[int], frozenset[int] | None]:
        """The indices that a value's costly parts vary with, and those of its reductions if any."""
        for node in () if root in self._costs else reachable([root], self._costs.__contains__):
            if node in self._costs:
                continue
            parts = [self._costs[arg] for arg in node.args if node.op is not Kind.POSITION]
            reductions = [each for _, each in parts if each is not None]
            if isinstance(node.op, Reduction):
                self._costs[node] = node.indices, node.indices
            elif node.type_kind == "f" and node.cost >= _COSTLY:
                self._costs[node] = (
                    node.indices,
                    frozenset().union(*reductions) if reductions else None,
                )
            else:
                costly = frozenset[int]().union(*(each for each, _ in parts))
                self._costs[node] = costly, frozenset().union(*reductions) if reductions else None
        return self._costs[root]

    def note_factors(self, total: Node, term: Node) -> None:
        """Looks for those such as `2 * a` in `(2 * a) @ b`, in the term of a reduction."""
        if total.op is SUM and (product := product_in(term)):
            computed = (each for each in product.args if isinstance(each.op, Function))
            self.factors |= {each for each in computed if not each.indices >= total.indices}

    def has_reduction(self, node: Node) -> bool:
        return self.costs(node)[1] is not None

    def possible(self, scopes: Scopes, node: Node) -> Iterator[Table]:
        """The tables that could hold a value, from that with the fewest axes."""
        (costly, reduced), counters = self.costs(node), list[Node]()
        costly = node.indices if node in self.factors else costly
        if not costly or node in self.fillers or any(scope.is_rare for scope in scopes.open):
            return
        is_branched = False
        for index in range(scopes.top, 1, -1):
            scope = scopes.open[index]
            is_branched |= scope.condition is not None
            if not (counter := scope.counter) or counter.number not in node.indices:
                continue
            counters = [counter, *counters]
            is_worth_it = counter.number in ((reduced or ()) if counters[1:] else costly)
            lengths = reduced_lengths(node)
            if not (scope.runs_all and is_worth_it) or (is_branched and depends_on_data(lengths)):
                return
            depth = scopes.depth(node, [each.number for each in counters])
            if max(depth, *(scopes.depth(each.args[0]) for each in counters)) >= index:
                return
            home = scopes.home(
                max(depth, len(counters[1:2]), *(scopes.depth(c.args[0]) for c in counters))
            )
            axes = {c.number: self.graph.position(at, c.args[0]) for at, c in enumerate(counters)}
            is_endless = any(_is_endless(scopes.bounds, each) for each in lengths)
            conditions = _conditions(scopes, counters, home) if is_endless else []
            contents = (substituted(self.graph, each, axes) for each in (node, *conditions))
            key = *contents, *(each.args[0] for each in counters)
            saves_a_loop = any(each.counter for each in scopes.open[home + 1 : index])
            is_held_up = scope.is_in_order and not (counters[1:] or is_branched)
            saves_time = saves_a_loop or (is_held_up and _is_of_row(node, counter))
            yield Table(counters, home, key, saves_time, conditions)

    def chosen(self, scopes: Scopes, node: Node) -> Table | None:
        tables = [*self.possible(scopes, node)]
        made = (table for table in tables if scopes.open[table.home].tables.get(table.key))
        wanted = (
            table for table in reversed(tables) if table.saves_time or table.key in self.shared
        )
        return next(made, next(wanted, None))

    def is_newly_shared(self, scopes: Scopes, reduction: Node) -> bool:
        """Notes that a reduction is computed here. True if an earlier loop has computed it too."""
        for table in self.possible(scopes, reduction):
            if self.spares_pairs and table.counters[1:]:
                break
            seen = scopes.open[table.home].tables
            if table.key in seen:
                self.shared.add(table.key)
                return True
            seen[table.key] = None
        return False


def _is_endless(bounds: Bounds, length: Node) -> bool:
    """Whether it may be long though all arrays are short."""
    longest = _LONGEST if bounds.limited.isdisjoint(names_in([length])) else _SHORT
    return bool(bounds.range_of(length)[1] > longest)


def _is_of_row(node: Node, counter: Node) -> bool:
    """Whether a value is a reduction of a row that the counter picks."""
    reads = (each for each in reachable([node]) if each.op is Kind.READ and each.buffer.rank > 1)
    return isinstance(node.op, Reduction) and any(counter in each.args for each in reads)


def _conditions(scopes: Scopes, counters: Sequence[Node], home: int) -> list[Node]:
    """Those of the open scopes that a table can test. They may be all that limits a length."""
    found = (each for s in scopes.open[home + 1 :] for each in (s.condition, *s.window))
    numbers = [each.number for each in counters]
    return [each for each in found if each and scopes.depth(each, numbers) <= home]
