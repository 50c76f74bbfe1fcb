"""The types of the values in a body."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, auto


class Origin(IntEnum):
    """Where a number comes from, which decides whose rules it follows. The highest wins."""

    LITERAL = 0  # a whole number in the text, and not negative
    PYTHON = 1  # any other value that Python would hold as an int, such as a dimension
    ARRAY = 2  # it comes from an array, and follows NumPy's rules
    DECLARED = 3  # it has a declared C type, and follows C's rules


@dataclass(frozen=True)
class Number:
    kind: str  # NumPy's letter
    bits: int  # of each part, in a complex number
    origin: Origin = Origin.ARRAY
    typedef: str = ""  # its C name, since a header may make it wider than its declaration says

    @property
    def is_whole(self) -> bool:
        return self.kind in "biu"

    @property
    def is_wide(self) -> bool:
        """Whether it may hold an integer that int64 cannot."""
        return self.is_whole and self.bits + (self.kind == "u") > 64

    @property
    def may_be_negative(self) -> bool:
        return self.kind == "i" and self.origin > Origin.LITERAL

    @property
    def dtype(self) -> str:
        names = {"i": "int", "u": "uint", "f": "float", "c": "complex"}
        bits = self.bits * (2 if self.kind == "c" else 1)
        return "bool" if self.kind == "b" else f"{names[self.kind]}{bits}"

    @property
    def spelling(self) -> str:
        return self.typedef or ("bint" if self.kind == "b" else f"_og_{self.dtype}")

    @property
    def spelling_in_memory(self) -> str:
        return self.typedef or f"_og_{self.dtype}"


@dataclass(frozen=True)
class View:
    """A memoryview."""

    item: Type
    sizes: tuple[str, ...]  # an expression for each axis; empty where only `.shape` tells
    is_const: bool = False
    is_contiguous: bool = False

    @property
    def spelling(self) -> str:
        assert isinstance(self.item, Number)
        axes = [":"] * (len(self.sizes) - 1) + ["::1" if self.is_contiguous else ":"]
        return f"{'const ' * self.is_const}{self.item.spelling_in_memory}[{', '.join(axes)}]"


@dataclass(frozen=True)
class Pointer:
    item: Type
    length: str = ""  # an expression, for an array that the body declares


@dataclass(eq=False)
class Struct:
    fields: dict[str, Type] = field(default_factory=dict)


@dataclass(frozen=True)
class Function:
    result: Type
    parameters: tuple[Type, ...]


class Untyped(Enum):
    PENDING = auto()  # a variable, before an assignment to it has been seen
    UNKNOWN = auto()  # left to Cython


PENDING, UNKNOWN = Untyped
Type = Number | View | Pointer | Struct | Function | Untyped

BOOL = Number("b", 8, Origin.PYTHON)
INT = Number("i", 64, Origin.PYTHON)
INT64, UINT64, INT128 = Number("i", 64), Number("u", 64), Number("i", 128)
DOUBLE = Number("f", 64)


def of_dtype(dtype: str) -> Number:
    bits = int(dtype.lstrip("abcdefghijklmnopqrstuvwxyz") or 8)
    return Number(dtype[0], bits // 2 if dtype[0] == "c" else bits)


def float_result(a: Number, b: Number) -> Number:
    """The result type where one operand is not an integer.

    As in NumPy, an int32 array's value makes a float32 result float64.
    """

    def bits(number: Number) -> int:
        if not number.is_whole:
            return number.bits
        return 64 if number.origin == Origin.ARRAY and number.bits > 16 else 32

    found = Number("c" if "c" in (a.kind, b.kind) else "f", max(bits(a), bits(b)))
    return next((n for n in (a, b) if n.dtype == found.dtype), found)


def joined(a: Type, b: Type) -> Type:
    """The type that holds the values of both."""
    match a, b:
        case (Untyped.PENDING, other) | (other, Untyped.PENDING):
            return other
        case Number(), Number():
            assert isinstance(a, Number) and isinstance(b, Number)
            return replace(_holding(a, b), origin=max(a.origin, b.origin))
        case View(item, sizes, is_const, is_contiguous), View() as other if len(sizes) == len(
            other.sizes
        ):
            is_const, is_contiguous = (
                is_const or other.is_const,
                is_contiguous and other.is_contiguous,
            )
            return View(item, ("",) * len(sizes), is_const, is_contiguous)
        case (Pointer(item), Pointer() | Untyped.UNKNOWN) | (Untyped.UNKNOWN, Pointer(item)):
            return Pointer(item)  # the other is NULL
    return a if a == b else UNKNOWN


def holding_all(types: Iterable[Type]) -> Type:
    found: Type = PENDING
    for each in types:
        found = joined(found, each)
    return found


def _holding(a: Number, b: Number) -> Number:
    if not (a.is_whole and b.is_whole):
        exact = (
            replace(n, origin=Origin.ARRAY) if n.origin == Origin.PYTHON else n for n in (a, b)
        )
        return float_result(*exact)
    narrow, wide = sorted((a, b), key=lambda n: (n.kind != "b", n.bits, n.kind == "u"))
    if wide.kind != "u" or not narrow.may_be_negative or wide.origin == Origin.DECLARED:
        return wide
    return INT128 if wide.bits == 64 else INT64
