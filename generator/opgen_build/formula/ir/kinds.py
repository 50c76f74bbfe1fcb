"""What a node can do, and what the passes must know of each thing.

A node's `op` is a function or a reduction from functions.py, or else one of the kinds here. A pass
that treats each in its own way ends in `assert_never`, so mypy names it when a kind is added.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto


class Linearity(Enum):
    """How a result depends on its float operands."""

    NONE = auto()
    SUM = auto()  # it adds, negates or repeats them
    CHOICE = auto()  # it is one of them
    CONVERSION = auto()  # it is its operand, held in another way
    PRODUCT = auto()  # linear in either one, while the other stays
    SCALING = auto()  # linear in the first, while the second stays

    def holds(self, varies: Sequence[bool]) -> bool:
        """Whether it is linear in those operands that vary, if any others that it adds are 0."""
        if self is Linearity.PRODUCT:
            return sum(varies) == 1
        if self is Linearity.SCALING:
            return not varies[1]
        return self is not Linearity.NONE


class Kind(Enum):
    """Each has its name, its linearity, and `slopes` and `takes` as a `Function` has them."""

    # Values that Python computes, before the kernel runs.
    LITERAL = "literal", Linearity.NONE, (), ()  # `value`
    NAME = "name", Linearity.NONE, (), ()  # the attribute or dimension called `value`
    GIVEN = "given", Linearity.NONE, (), ()  # whether the optional argument `value` is there
    PYTHON = "python", Linearity.NONE, (), ()  # the template `value`, with its operands in it
    REQUIRE = "require", Linearity.NONE, (), ()  # True, or it raises that it requires `value`
    ATTEMPT = "attempt", Linearity.NONE, (), ()  # its operand, or None if that raises

    # Where a kernel's values come from.
    CONST = "const", Linearity.NONE, (), ()  # `value`, as a dtype
    UNIFORM = "uniform", Linearity.NONE, (), ()  # its operand from Python, as a dtype
    INPUT = "input", Linearity.NONE, (), ()  # the tensor called `value`
    POSITION = "position", Linearity.NONE, (), ()  # the index along the core dimension

    # Its first operand, repeated along the core dimension. The second is the length.
    SPREAD = "spread", Linearity.SUM, ("g", ""), ()
    CAST = "cast", Linearity.CONVERSION, ("g",), ()
    NARROW = "narrow", Linearity.CONVERSION, ("g",), ()  # rounds to the 16-bit float `value`
    WHERE = "where", Linearity.CHOICE, ("", "g", "g"), ("", "a", "not a")
    # Its first operand. Where the second holds, the call ends with the error `value`.
    REFUSAL = "refusal", Linearity.NONE, ("g", ""), ()
    # Its first operand, with Graph.rules[value] as its derivative in the others.
    RULE = "rule", Linearity.NONE, (), ()

    def __init__(
        self, _: str, linearity: Linearity, slopes: tuple[str, ...], takes: tuple[str, ...]
    ) -> None:
        self.linearity, self.slopes, self.takes = linearity, slopes, takes
