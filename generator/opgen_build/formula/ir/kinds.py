"""The kinds of node that are not function calls, and the linearity of an operation.

A node's `op` is a function or a reduction from functions.py, or else one of the kinds here. A pass
that treats each in its own way ends in `assert_never`, so mypy points to that pass when a kind is
added.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto


class Linearity(Enum):
    """How a result depends on its float operands."""

    NONE = auto()
    SUM = auto()  # it adds, negates or repeats its operands
    CHOICE = auto()  # it is one of its operands
    CONVERSION = auto()  # it is its operand, in another type or representation
    PRODUCT = auto()  # linear in either operand, while the other is fixed
    SCALING = auto()  # linear in the first operand, while the second is fixed

    def holds(self, varies: Sequence[bool]) -> bool:
        """Whether the result is linear in the operands that vary, if other addends are 0."""
        if self is Linearity.PRODUCT:
            return sum(varies) == 1
        if self is Linearity.SCALING:
            return not varies[1]
        return self is not Linearity.NONE


@dataclass(frozen=True)
class Fault:
    """An error that a kernel raises."""

    text: str  # a format string, with {} for each number and then for the line
    line: int = 0  # in the spec's file, if the text quotes it
    is_index: bool = False  # whether it is an IndexError, and not a ValueError
    is_of_target: bool = False  # whether it is about where a value is stored, and not the value


def as_fault_text(text: str) -> str:
    """Text for a Fault, in which braces stay braces. It escapes what UTF-8 cannot hold."""
    text = text.encode(errors="backslashreplace").decode()
    return text.replace("{", "{{").replace("}", "}}")


class Kind(Enum):
    """The operations that are neither functions nor reductions.

    Each has a name, a linearity, and `slopes` and `takes` as in `Function`. In the comments below,
    `value` is the node's field of that name.
    """

    # Values that Python computes, before the kernel runs.
    LITERAL = "literal", Linearity.NONE, (), ()  # the Python constant `value`
    NAME = "name", Linearity.NONE, (), ()  # the attribute or dimension called `value`
    GIVEN = "given", Linearity.NONE, (), ()  # whether the optional argument `value` was passed
    # The Python template `value`, filled with its operands.
    PYTHON = "python", Linearity.NONE, (), ()
    # True if its operand holds; else it raises an error that quotes the requirement `value`.
    REQUIRE = "require", Linearity.NONE, (), ()
    ATTEMPT = "attempt", Linearity.NONE, (), ()  # its operand, or None if that raises

    # Where a kernel's values come from.
    CONST = "const", Linearity.NONE, (), ()  # the number `value`, in the node's dtype
    UNIFORM = "uniform", Linearity.NONE, (), ()  # a host value, cast to the node's dtype
    INPUT = "input", Linearity.NONE, (), ()  # the tensor called `value`
    SLICES = "slices", Linearity.NONE, (), ()  # how many slices a kernel with loops is given
    # The index with the number `value` (see indices.py). It runs from 0 up to its operand.
    POSITION = "position", Linearity.NONE, (), ()
    # An element of the buffer contents `value`. Its operands are the indices, and then the shape.
    READ = "read", Linearity.NONE, (), ()

    # Its first operand, repeated along the core dimension. The second is the length.
    SPREAD = "spread", Linearity.SUM, ("g", ""), ()
    CAST = "cast", Linearity.CONVERSION, ("g",), ()
    NARROW = "narrow", Linearity.CONVERSION, ("g",), ()  # rounds to the 16-bit float `value`
    WHERE = "where", Linearity.CHOICE, ("", "g", "g"), ("", "a", "not a")
    # Its first operand. Where the second holds, the call ends with the error `value`.
    REFUSAL = "refusal", Linearity.NONE, ("g", ""), ()
    # Its first operand. Where that is used and the second holds, the call ends with the Fault
    # `value`, which quotes the other operands.
    CHECKED = "checked", Linearity.NONE, (), ()
    # Its first operand. Graph.rules[value] gives its derivative with respect to the others.
    RULE = "rule", Linearity.NONE, (), ()

    def __init__(
        self, _: str, linearity: Linearity, slopes: tuple[str, ...], takes: tuple[str, ...]
    ) -> None:
        self.linearity, self.slopes, self.takes = linearity, slopes, takes
