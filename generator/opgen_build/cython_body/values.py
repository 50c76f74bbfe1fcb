"""A translated expression, and what its user needs of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from .c_types import PENDING, Number, Type


class Need(Enum):
    """What the user of a value needs from it, which tells whether C's integer overflow matters."""

    LOW_BITS = auto()  # as for a mask or an integer return, where wrapping changes nothing
    EXACT = auto()
    FLOAT = auto()  # it is about to become a float, so the code may give one


@dataclass(eq=False)
class Variable:
    """The assignments to a local that the same reads can see."""

    name: str
    type: Type = PENDING
    need: Need = Need.LOW_BITS
    uses: set[Use] = field(default_factory=set)


Use = Need | Variable  # a value assigned to a variable has that variable's need


def need_of(use: Use) -> Need:
    if isinstance(use, Need):
        return use
    return Need.LOW_BITS if use.need is Need.LOW_BITS else Need.EXACT


@dataclass(frozen=True)
class Value:
    type: Type
    write: Callable[[Use], str]  # its code, which needs no parentheses
    constant: int | None = None
    may_be_fraction: bool = False  # a power of integers, whose exponent may be negative

    @property
    def number(self) -> Number:
        assert isinstance(self.type, Number)
        return self.type

    def cast(self, target: Number, use: Use) -> str:
        return f"(<{target.spelling}>{self.write(use)})"


def plain(found: Type, code: str) -> Value:
    return Value(found, lambda _: code)


class BodyError(Exception):
    """An error in a body, with no location yet. A caller that knows the text adds one."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.message, self.hint = message, hint
