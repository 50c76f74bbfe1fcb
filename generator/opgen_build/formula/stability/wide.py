"""Arithmetic on wide numbers, which have a float's precision and no limit on their range.

A wide number is a few floats, kept apart: `weight * product(factors) * exp(sum(exponent))`.
Products and quotients only collect these parts while compiling, so what cancels costs nothing.
A sum divides its terms by exp(shift), for a whole number that brings the largest near 1.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

from ..ir import builder
from ..ir.expressions import evaluate
from ..ir.functions import PEAK, SUM, Reduction
from ..ir.graph import Graph, Node
from ..ir.kinds import Kind
from ..ir.promotion import is_moderate

# The most factors or exponent terms. This keeps the factors' product in range, and the cost linear.
_MOST_PARTS = 10

# The shift for a number whose logarithm is about `size`. Ordinary values get none, and so are
# computed as written. A shift has no derivative.
_SHIFT = "rint(size) if 3 < abs(size) < inf else 0"
# The rounding error of `total = a + b`.
_LOST = "(a - (total - (part := total - a))) + (b - part)"
# exp(total / 2). Infinity gets its own branch, which keeps it out of second derivatives.
_ROOT = "inf if (root := exp(0.5 * total)) == inf else root"
# exp((a - shift) / 2). Where exp(a) itself is in range, this avoids rounding `a - shift`.
_ROW_ROOT = """(
    exp(0.5 * (a - (shift - (near := shift if 0 < shift <= log_huge + 1 else 0))))
    * exp(-0.5 * near)
)"""

Counts = Mapping[Node, int]
_NONE: Counts = {}


class Wide(NamedTuple):
    weight: Node | None = None  # a float of any magnitude; None means 1
    factors: Counts = _NONE  # each factor with its power; they are near 1, 0 or not finite
    exponent: Counts = _NONE  # each term of the exponent, with its integer coefficient
    mask: Node | None = None  # where this is false the number is 0, whatever its other parts are


class Term(NamedTuple):
    number: Wide
    sums: tuple[Node, ...] = ()  # those that first sum it over some indices, the innermost first


def _merged(a: Counts, b: Counts, sign: int = 1) -> Counts:
    counts = {node: a.get(node, 0) + sign * b.get(node, 0) for node in {*a, *b}}
    # What is constant along the row comes first, and so is combined once for the row.
    order = sorted(counts, key=lambda node: (node.level, node.id))
    return {node: counts[node] for node in order if counts[node]}


def _repeated(counts: Counts, sign: int) -> list[Node]:
    return [node for node, count in counts.items() for _ in range(sign * count)]


def _key(counts: Counts) -> frozenset[tuple[Node, int]]:
    return frozenset(counts.items())


def _varies_more(a: Node, b: Node) -> bool:
    return a.level > b.level or not a.indices <= b.indices


class WideMath:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.compute = partial(evaluate, graph)
        self.whole: set[Node] = set()  # whole-number exponents, which add without rounding
        # By exponent: the results of `root` that a shift keeps from overflowing.
        self.bounded: dict[object, Node] = {}
        self.added: set[object] = set()  # the weights and exponents of the terms of sums
        self.costly: set[Node] = set()  # the results of sums that a derivative may read again

    def of(self, node: Node) -> Wide:
        if node.op is Kind.CONST and node.value == 1:
            return Wide()
        is_mask = node.op is Kind.CAST and node.args[0].type_kind == "b"
        return Wide(factors={node: 1}) if is_mask or is_moderate(self.graph, node) else Wide(node)

    def joined(self, function: str, nodes: Iterable[Node | None]) -> Node | None:
        """Combines the nodes with `function`, skipping any None. None if no node is left."""
        given = [node for node in nodes if node]
        return reduce(partial(builder.apply, self.graph, function), given) if given else None

    def product(self, *nodes: Node | None) -> Node:
        one = self.graph.const(1, self.graph.real)
        return self.joined("multiply", (node for node in nodes if node is not one)) or one

    def masked(self, a: Wide, mask: Node | None) -> Wide:
        return a._replace(mask=self.joined("logical_and", [a.mask, mask]))

    def negative(self, a: Wide) -> Wide:
        minus = self.graph.const(-1, self.graph.real)
        return a._replace(factors=_merged(a.factors, {minus: -1 if minus in a.factors else 1}))

    def multiply(self, a: Wide, b: Wide) -> Wide:
        # Only one weight can stay. Keep the newer: it is likely a cotangent, and costs more to
        # split.
        if a.weight and b.weight:
            is_older = (a.weight.level, a.weight.id) < (b.weight.level, b.weight.id)
            a, b = (self.unweighted(a), b) if is_older else (a, self.unweighted(b))
        parts = _merged(a.factors, b.factors), _merged(a.exponent, b.exponent)
        result = self.masked(Wide(a.weight or b.weight, *parts, a.mask), b.mask)
        if any(sum(map(abs, counts.values())) > _MOST_PARTS for counts in parts):
            return self.total([Term(result)])
        return result

    def divide(self, a: Wide, b: Wide) -> Wide:
        b = self.unweighted(self.unmasked(b))
        return self.multiply(a, Wide(None, _merged({}, b.factors, -1), _merged({}, b.exponent, -1)))

    def ratio(self, a: Wide, b: Wide) -> Wide:
        """a / b, and 0 where both are 0."""
        quotient, zeros = self.divide(a, b), [self.is_zero(b), self.is_zero(a)]
        if not (zeros[0] and zeros[1]):
            return quotient
        return self.masked(quotient, self.compute("not (a and b)", a=zeros[0], b=zeros[1]))

    def is_zero(self, a: Wide) -> Node | None:
        """Where `a` is 0 through its weight, factors or mask. None if it never is."""
        parts = (a.weight, *(node for node, power in a.factors.items() if power > 0))
        tests = [self.compute("a == 0", a=n) for n in parts if n and not is_moderate(self.graph, n)]
        return self.joined("logical_or", [*tests, a.mask and self.compute("not a", a=a.mask)])

    def vanishes(self, a: Wide) -> Node | None:
        """Where `a` is 0 or is divided by infinity, so that its exponent does not matter."""
        below = (n for n in _repeated(a.factors, -1) if not is_moderate(self.graph, n))
        tests = (self.compute("isinf(a)", a=node) for node in dict.fromkeys(below))
        return self.joined("logical_or", [self.is_zero(a), *tests])

    def unmasked(self, a: Wide) -> Wide:
        """The same number, with a factor of 0 in place of its mask."""
        return self.total([Term(a)]) if a.mask else a

    def unweighted(self, a: Wide) -> Wide:
        """The same number, with its weight split into a factor and a whole-number exponent."""
        if a.weight is None:
            return a
        shift = self.shift(self.compute("log(abs(a))", a=a.weight))
        factor = self.compute("a * (root := exp(-0.5 * shift)) * root", a=a.weight, shift=shift)
        return Wide(None, _merged(a.factors, {factor: 1}), _merged(a.exponent, {shift: 1}), a.mask)

    def shift(self, size: Node) -> Node:
        shift = self.graph.constant(self.compute(_SHIFT, size=size))
        self.whole.add(shift)
        return shift

    def total(self, terms: Sequence[Term]) -> Wide:
        """Adds the terms from left to right, factoring out what all their exponents share."""
        first, *others = (term.number.exponent for term in terms)
        shared = {n: count for n, count in first.items() if all(e.get(n) == count for e in others)}
        if not others or any(term.sums or term.number.mask for term in terms):
            shared = {}
        numbers = [
            t.number._replace(exponent=_merged(t.number.exponent, shared, -1)) for t in terms
        ]

        def gathered(values: Iterable[Node], op: Reduction, function: str) -> Node:
            parts = (
                reduce(lambda inner, model: self.graph.reduced_like(model, op, inner), term.sums, v)
                for v, term in zip(values, terms, strict=True)
            )
            return reduce(partial(builder.apply, self.graph, function), parts)

        shift = self.shift(gathered(map(self.size, numbers), PEAK, "maximum"))
        total = gathered((self.shifted(number, shift) for number in numbers), SUM, "add")
        self.costly |= {shift, total}
        return Wide(None, {total: 1}, _merged(shared, {shift: 1}))

    def size(self, a: Wide) -> Node:
        """Roughly log(abs(a))."""
        factors = {n: power for n, power in a.factors.items() if not is_moderate(self.graph, n)}
        parts = a.weight, self.rounded(Wide(factors=factors)) if factors else None
        size = self.exponent(a.exponent)[0]
        if rest := self.joined("add", (self.compute("log(abs(a))", a=n) for n in parts if n)):
            text = "rest if rest == -inf else rest + size" if a.exponent else "rest"
            size = self.compute(text, rest=rest, size=size)
        return self.compute("size if mask else -inf", size=size, mask=a.mask) if a.mask else size

    def shifted(self, a: Wide, shift: Node) -> Node:
        """A term of a sum, divided by exp(shift)."""
        exponent = _merged(a.exponent, {shift: -1})
        root = self.root(exponent)
        if self.vanishes(a) is None:
            parts = [*a.exponent.items()]
            if len(parts) == 1 and parts[0][1] == 1 and _varies_more(parts[0][0], shift):
                root = self.compute(_ROW_ROOT, a=parts[0][0], shift=shift)
            self.bounded[_key(exponent)] = root
        if not _repeated(a.factors, -1):
            self.added.add((a.weight, _key(exponent)))
        self.costly.add(root)
        return self.rounded(a._replace(exponent=exponent))

    def exponent(self, parts: Counts) -> tuple[Node, Node | None]:
        """The sum of an exponent's parts, and its rounding error.

        The error matters because large parts may cancel and leave small ones.
        """
        signed = [
            (node if count > 0 else self.compute("-a", a=node), node in self.whole)
            for node, count in parts.items()
            for _ in range(abs(count))
        ]
        total, is_whole = signed[0] if signed else (self.graph.const(0, self.graph.real), True)
        lost = None
        for part, is_also_whole in signed[1:]:
            before, total = total, self.compute("a + b", a=total, b=part)
            if not (is_whole and is_also_whole and len(signed) == 2):
                error = self.compute(_LOST, a=before, b=part, total=total)
                lost = self.joined("add", [lost, error])
        if lost and len(signed) > 2:
            lost = self.graph.constant(self.compute("lost if isfinite(lost) else 0", lost=lost))
            before, total = total, self.compute("a + b", a=total, b=lost)
            lost = self.compute("lost - (total - before)", lost=lost, total=total, before=before)
        return total, lost

    def root(self, parts: Counts) -> Node:
        """exp(exponent / 2), which is in range whenever a weight can make the whole number so."""
        if known := self.bounded.get(_key(parts)):
            return known
        total, lost = self.exponent(parts)
        root = self.compute(_ROOT, total=total)
        if lost is None:
            return root
        correction = self.compute("1 + 0.5 * lost if abs(lost) < 0.01 else 1", lost=lost)
        return self.product(root, self.graph.constant(correction))

    def fraction(self, factors: Counts) -> tuple[Node | None, Node | None]:
        """The numerator and the denominator of the factors' product. None means 1."""
        above, below = (self.joined("multiply", _repeated(factors, sign)) for sign in (1, -1))
        return above, below

    def over(self, a: Node, b: Node | None) -> Node:
        return self.compute("a / b", a=a, b=b) if b else a

    def rounded(self, a: Wide) -> Node:
        """Converts `a` to a float.

        The exponential is applied as two square roots with the weight between them, so that no step
        overflows or underflows.
        """
        (above, below), key = self.fraction(a.factors), _key(a.exponent)
        root = self.root(a.exponent) if a.exponent else None
        is_share = (a.weight, key) in self.added
        zero = (self.is_zero if is_share else self.vanishes)(a._replace(mask=None))
        if root and zero and key not in self.bounded:
            text = "sqrt(huge) if zero and root > sqrt(huge) else root"  # avoids 0 * inf
            root = self.compute(text, root=root, zero=zero)
        if is_share:  # a term of a sum: round it as the sum did, so that its share is at most 1
            value = self.over(self.product(root, above, a.weight, root), below)
        else:
            value = self.product(root, self.over(self.product(above), below), a.weight, root)
        return self.compute("a if mask else 0", a=value, mask=a.mask) if a.mask else value

    def logarithm(self, a: Wide, text: str) -> Node:
        """The logarithm of `a`, by the formula `text`.

        The formula reads `a` rounded to a float, and its parts as `mantissa * exp(exponent)`.
        """
        a = self.unmasked(a)
        mantissa, exponent = self.rounded(a._replace(exponent={})), self.exponent(a.exponent)[0]
        return self.compute(text, a=self.rounded(a), mantissa=mantissa, exponent=exponent)
