"""Proves inequalities between integers, such as that an index is in range.

An integer is read as a polynomial in atoms: the nodes that are no sum or product. To show that it
is not negative, the newest atom is replaced by a bound on it, again and again, until a number is
left. A failed proof costs only speed, since what is not proved is checked when the kernel runs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

from ... import limits
from . import functions as fn
from .graph import PY_INT, Level, Node, reachable
from .kinds import Kind
from .promotion import integer_range

# The coefficient of each product of atoms. The atoms are in order of age, and () is the constant.
Polynomial = dict[tuple[Node, ...], Any]
Range = tuple[Any, Any]  # the lowest and the highest value, which may be infinite
# Bounds on an atom, one of which holds, each with what is known where it does.
_Cases = Sequence[tuple[Polynomial, Sequence[Polynomial]]]

RING = (fn.ADD, fn.SUBTRACT, fn.MULTIPLY, fn.NEGATIVE)
DIVISIONS = (fn.FLOOR_DIVIDE, fn.REMAINDER)
_SEEN_THROUGH = (
    *RING, *DIVISIONS, fn.MAXIMUM, fn.MINIMUM, Kind.UNIFORM, Kind.POSITION, Kind.WHERE,
    Kind.CHECKED, Kind.SPREAD,
)  # fmt: skip
_MOST_TERMS = 12  # a longer polynomial counts as an atom
_MOST_STEPS = 150  # of one proof
_MODERATE = 2**50


def constant(value: Any) -> Polynomial:
    return {(): value} if value else {}


def plus(a: Polynomial, b: Polynomial, factor: Any = 1) -> Polynomial:
    """a + factor * b."""
    total = {term: a.get(term, 0) + factor * b.get(term, 0) for term in (*a, *b)}
    return {term: count for term, count in total.items() if count}


def times(a: Polynomial, b: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for left, count in a.items():
        terms = {tuple(sorted(left + right, key=_age)): other for right, other in b.items()}
        total = plus(total, terms, count)
    return total


def split(polynomial: Polynomial, atom: Node) -> tuple[Polynomial, Polynomial]:
    """The parts of `factor * atom + rest`."""
    factor, rest = {}, {}
    for term, count in polynomial.items():
        if atom in term:
            factor[term[: term.index(atom)] + term[term.index(atom) + 1 :]] = count
        else:
            rest[term] = count
    return factor, rest


def _divided(node: Node, polynomial: Polynomial, divisor: int) -> Polynomial | None:
    """A quotient or a remainder such as that of `2 * i + 1` by 2."""
    if any(count % divisor for term, count in polynomial.items() if term):
        return None
    if node.op is fn.REMAINDER:
        return constant(polynomial.get((), 0) % divisor)
    return plus({}, {term: count // divisor for term, count in polynomial.items()})


def _age(node: Node) -> int:
    return node.id


def _is_integer(node: Node) -> bool:
    return node.type in (PY_INT, "int64")


def _product(a: Range, b: Range) -> Range:
    corners = [x * y if x and y else 0 for x in a for y in b]
    return min(corners), max(corners)


def range_from(node: Node, of: Callable[[Node], Range]) -> Range:
    """The range of a sum, a choice or the like, from those `of` its operands."""
    a, b = of(node.args[node.op is Kind.WHERE]), of(node.args[-1])
    if any(2**200 < abs(end) < math.inf for end in (*a, *b)):
        return -math.inf, math.inf
    match node.op:
        case fn.ADD:
            return a[0] + b[0], a[1] + b[1]
        case fn.SUBTRACT:
            return a[0] - b[1], a[1] - b[0]
        case fn.NEGATIVE:
            return -a[1], -a[0]
        case fn.MULTIPLY:
            return _product(a, b)
        case fn.MAXIMUM:
            return max(a[0], b[0]), max(a[1], b[1])
        case fn.MINIMUM:
            return min(a[0], b[0]), min(a[1], b[1])
        case fn.FLOOR_DIVIDE if b[0] >= 0:
            return min(a[0], 0), max(a[1], 0)
        case fn.FLOOR_DIVIDE:
            return -max(map(abs, a)), max(map(abs, a))
        case fn.REMAINDER:
            return min(b[0] + 1, 0), max(b[1] - 1, 0)
        case Kind.POSITION:
            return 0, max(a[1] - 1, 0)
        case Kind.WHERE:
            return min(a[0], b[0]), max(a[1], b[1])
    return a


class Bounds:
    def __init__(self) -> None:
        self.facts: list[Polynomial] = []  # each is known not to be negative
        self.likely_few: set[Node] = set()  # sizes that are expected to be tiny, for speed alone
        self.limited: set[Node] = set()  # the attributes that have been given a range
        self._ranges: dict[Node, Range] = {}
        self._polynomials: dict[Node, Polynomial] = {}
        self._declared: dict[Node, Range] = {}
        self._lasting: list[Polynomial] = []  # the facts that hold throughout the formula
        self._more: tuple[list[Polynomial], list[Polynomial]] = [], []  # facts, and what follows
        self._steps = 0

    def declare(self, size: Node) -> None:
        """Notes the size of a core dimension. Calls refuse one that is negative or very large."""
        polynomial = self.polynomial(size)
        self.facts += [polynomial] if polynomial.keys() - {()} else []
        open_atoms = {a for term in polynomial for a in term if self.range_of(a)[1] == math.inf}
        if len(open_atoms) == 1 and (atom := open_atoms.pop()).op in (Kind.NAME, Kind.PYTHON):
            factor, rest = split(polynomial, atom)
            if factor.keys() == {()}:
                most = limits.LOOP_DIMENSION + max(map(abs, self._range(rest)))
                self._declared[atom] = (0 if atom is size else -most), most
                self._ranges, self._polynomials = {}, {}
        if self._range(polynomial)[1] > _MODERATE:  # as for `n * n`
            self.facts.append(plus(constant(limits.LOOP_DIMENSION), polynomial, -1))

    def limit(self, name: Node, low: int, high: int) -> None:
        """Notes the range of an attribute. Other values of it get another kernel."""
        self.limited.add(name)
        self._declared[name] = low, high
        self._ranges, self._polynomials = {}, {}

    def settle(self) -> None:
        """Notes that the facts so far hold everywhere, so that cached ranges may rest on them."""
        self._lasting, self._ranges, self._polynomials = [*self.facts], {}, {}

    @contextmanager
    def assuming(self, facts: Iterable[Polynomial], alone: bool = False) -> Iterator[None]:
        before, self.facts = self.facts, [*(() if alone else self.facts), *facts]
        try:
            yield
        finally:
            self.facts = before

    def implied(self, condition: Node, truth: bool = True, depth: int = 8) -> list[Polynomial]:
        """The facts that follow if a condition has this truth."""
        op, args = condition.op, condition.args
        if depth and op in (Kind.UNIFORM, fn.LOGICAL_AND if truth else fn.LOGICAL_OR):
            return [fact for arg in args for fact in self.implied(arg, truth, depth - 1)]
        if depth and op is fn.LOGICAL_NOT:
            return self.implied(args[0], not truth, depth - 1)
        if op not in fn.COMPARISONS or not all(map(_is_integer, args)):
            return []
        up = self.difference(args[1], args[0])
        down, one = plus({}, up, -1), constant(1)
        if op in (fn.EQUAL, fn.NOT_EQUAL):
            if truth == (op is fn.EQUAL):
                return [up, down]
            return [plus(side, one, -1) for side in (up, down) if self._range(side)[0] >= 0]
        side = up if truth == (op in (fn.LESS, fn.LESS_EQUAL)) else down
        return [plus(side, one, -1) if truth == (op in (fn.LESS, fn.GREATER)) else side]

    def polynomial(self, node: Node) -> Polynomial:
        self._study(node)
        return self._polynomials[node]

    def range_of(self, node: Node) -> Range:
        self._study(node)
        return self._ranges[node]

    def may_wrap(self, node: Node) -> bool:
        """Whether nothing keeps an int64 from the ends of its range."""
        return self.range_of(node) == integer_range("int64")

    def difference(self, a: Node, b: Node) -> Polynomial:
        return plus(self.polynomial(a), self.polynomial(b), -1)

    def at_most(self, a: Node, b: Node, gap: int = 0) -> bool:
        """Whether a + gap <= b is certain."""
        return self.holds(plus(self.difference(b, a), constant(gap), -1))

    def equal(self, a: Node, b: Node) -> bool:
        return a is b or (self.at_most(a, b) and self.at_most(b, a))

    def holds(self, polynomial: Polynomial) -> bool:
        """Whether a polynomial with whole values is certain not to be negative."""
        if self._follows(polynomial, self.facts):
            return True
        if not any(atom.op is Kind.POSITION for term in polynomial for atom in term):
            return False  # the second try is worth its time only for an index
        if self._more[0] != self.facts:
            self._more = [*self.facts], [*filter(None, map(self._unclipped, self.facts))]
        more = self._more[1]
        return bool(more) and self._follows(polynomial, [*more, *self.facts])

    def _follows(self, polynomial: Polynomial, facts: Sequence[Polynomial]) -> bool:
        self._steps = _MOST_STEPS
        return self._holds(polynomial, facts)

    def _unclipped(self, fact: Polynomial) -> Polynomial | None:
        """`a >= b` from `max(a, 0) >= max(b, 0)`, as of two slices, once the first is not empty."""
        if sorted(fact.values()) != [-1, 1] or any(len(term) != 1 for term in fact):
            return None
        low, high = ({term: 1} for term in sorted(fact, key=fact.__getitem__))
        a, b = self.if_positive(high), self.if_positive(low)
        if a == high or not self._follows(plus(high, constant(-1)), self.facts):
            return None
        return plus(a, b, -1)

    def _study(self, root: Node) -> None:
        def is_leaf(node: Node) -> bool:
            return node in self._ranges or not _is_integer(node) or node.op not in _SEEN_THROUGH

        for node in () if root in self._ranges else reachable([root], is_leaf):
            if node in self._ranges:
                continue
            low, high = self._leaf_range(node) if is_leaf(node) else range_from(node, self.range_of)
            polynomial = self._expanded(node) if _is_integer(node) else None
            if node.type == "int64":
                least, most = integer_range("int64")
                if node.op in (Kind.UNIFORM, Kind.POSITION):
                    low, high = max(low, least), min(high, most)
                elif (low < least or high > most) and self._is_moderate(polynomial):
                    low, high = max(low, -_MODERATE), min(high, _MODERATE)
                elif low < least or high > most:  # it may wrap, and is then no polynomial
                    low, high, polynomial = least, most, None
            if polynomial is None or len(polynomial) > _MOST_TERMS:
                polynomial = {(node,): 1}
            self._ranges[node], self._polynomials[node] = (low, high), polynomial

    def _is_moderate(self, polynomial: Polynomial | None) -> bool:
        """Whether a value is far from wrapping, as `i * k` is for i below `n // k`."""
        if polynomial is None or len(polynomial) > _MOST_TERMS:
            return False
        steps, self._steps = self._steps, _MOST_STEPS
        ends = (plus(constant(_MODERATE), polynomial, sign) for sign in (-1, 1))
        found = all(self._holds(each, self._lasting) for each in ends)
        self._steps = steps
        return found

    def _leaf_range(self, node: Node) -> Range:
        if node.op in (Kind.LITERAL, Kind.CONST) and _is_integer(node):
            assert isinstance(node.value, int)
            return (node.value, node.value) if abs(node.value) < 2**200 else (-math.inf, math.inf)
        source = node.args[0] if node.op is Kind.CAST else node
        if source.level > Level.HOST and source.type_kind in "iu" and source.type != "uint64":
            return integer_range(source.type)
        if source.type_kind == "b":
            return 0, 1
        return self._declared.get(node, (-math.inf, math.inf))

    def _expanded(self, node: Node) -> Polynomial | None:
        if node.op in (Kind.LITERAL, Kind.CONST):
            return constant(node.value) if self._leaf_range(node)[1] < math.inf else None
        if node.op in (Kind.UNIFORM, Kind.CHECKED, Kind.SPREAD) and _is_integer(node.args[0]):
            return self._polynomials[node.args[0]]
        if node.op not in (*RING, *DIVISIONS) or not all(map(_is_integer, node.args)):
            return None
        a, b = (self._polynomials[arg] for arg in (node.args[0], node.args[-1]))
        if node.op in DIVISIONS:
            return _divided(node, a, b[()]) if b.keys() == {()} and b[()] > 1 else None
        if node.op is fn.MULTIPLY:
            is_short = max(map(len, a), default=0) + max(map(len, b), default=0) <= _MOST_TERMS
            return times(a, b) if is_short else None
        return plus({} if node.op is fn.NEGATIVE else a, b, 1 if node.op is fn.ADD else -1)

    def _range(self, polynomial: Polynomial) -> Range:
        low = high = 0
        for term, count in polynomial.items():
            part = count, count
            for atom in term:
                part = _product(part, self.range_of(atom))
            low, high = low + part[0], high + part[1]
        return low, high

    def _holds(self, polynomial: Polynomial, facts: Sequence[Polynomial]) -> bool:
        low, high = self._range(polynomial)
        self._steps -= 1
        if low > -1 or high <= -1 or self._steps < 0:
            return bool(low > -1)
        atom = max((atom for term in polynomial for atom in term), key=_age)
        factor, rest = split(polynomial, atom)
        if (whole := self._without_quotient(atom, factor, facts)) is not None:
            return self._holds(plus(rest, whole), facts)
        for sign in 1, -1:
            if not self._is_signed(factor, sign, facts):
                continue
            for cases in self._bounds(atom, sign, facts):
                replaced = ((plus(rest, times(factor, bound)), known) for bound, known in cases)
                if all(self._holds(each, [*facts, *known]) for each, known in replaced):
                    return True
            break
        for index, fact in enumerate(facts):
            shared = (t for t in fact if atom in t and polynomial.get(t, 0) * fact[t] > 0)
            if term := next(shared, None):
                less = plus(polynomial, fact, -Fraction(polynomial[term]) / fact[term])
                if self._holds(less, [*facts[:index], *facts[index + 1 :]]):
                    return True
        return False

    def _without_quotient(
        self, atom: Node, factor: Polynomial, facts: Sequence[Polynomial]
    ) -> Polynomial | None:
        """A lower bound on `factor * atom`, if that is a negative multiple of `b * (a // b)`."""
        if (
            atom.op is not fn.FLOOR_DIVIDE
            or len(factor) != 1
            or not all(map(_is_integer, atom.args))
        ):
            return None
        (a, b), [(term, count)] = map(self.polynomial, atom.args), factor.items()
        fits = term and count < 0 and b == {term: 1} and self._holds(plus(b, constant(-1)), facts)
        return plus({}, a, count) if fits else None

    def _is_signed(self, factor: Polynomial, sign: int, facts: Sequence[Polynomial]) -> bool:
        """Whether sign * factor >= 0. Its coefficients are made whole first."""
        scale = math.lcm(*(Fraction(count).denominator for count in factor.values()))
        return self._holds(plus({}, factor, sign * scale), facts)

    def _bounds(self, atom: Node, sign: int, facts: Sequence[Polynomial]) -> Iterator[_Cases]:
        """Each way to bound an atom: from below if `sign` is 1, and else from above."""
        parts = [self.polynomial(arg) for arg in atom.args if _is_integer(arg)]
        is_plain, minus_one = len(parts) == len(atom.args), constant(-1)
        if atom.op is Kind.POSITION and sign < 0:
            yield [(plus(self.if_positive(parts[0]), minus_one), [])]
        elif atom.op in (fn.MAXIMUM, fn.MINIMUM) and is_plain:
            if (atom.op is fn.MAXIMUM) == (sign > 0):
                yield from ([(part, [])] for part in parts)
            else:
                yield [(part, []) for part in parts]
        elif atom.op is Kind.WHERE and all(map(_is_integer, atom.args[1:])):
            known = (self.implied(atom.args[0], truth) for truth in (True, False))
            yield [*zip(parts[-2:], known, strict=True)]
        elif atom.op is fn.FLOOR_DIVIDE and is_plain and parts[1].keys() == {()}:
            if (divisor := parts[1][()]) > 0:
                lost = constant(1 - divisor if sign > 0 else 0)
                yield [(plus({}, plus(parts[0], lost), Fraction(1, divisor)), [])]
        elif atom.op is fn.REMAINDER and is_plain and self._holds(plus(parts[1], minus_one), facts):
            yield [({} if sign > 0 else plus(parts[1], minus_one), [])]
        if abs(end := self.range_of(atom)[sign < 0]) < math.inf:
            yield [(constant(end), [])]

    def if_positive(self, extent: Polynomial) -> Polynomial:
        """A loop's extent where it has a step, so that `max(a, 0)` is `a`."""
        match [*extent.items()]:
            case [((atom,), 1)] if atom.op is fn.MAXIMUM:
                for own, floor in atom.args, atom.args[::-1]:
                    if self.range_of(floor)[1] <= 0:
                        return self.polynomial(own)
        return extent
