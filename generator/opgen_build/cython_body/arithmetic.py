"""Operators on numbers. The functions that the code calls are in opgen_body.h.

`place` is always a C string with the text of the operation, for an error at run time.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from .. import limits
from .c_types import (
    BOOL,
    DOUBLE,
    INT64,
    INT128,
    UINT64,
    UNKNOWN,
    Number,
    Origin,
    Type,
    float_result,
    holding_all,
)
from .values import BodyError, Need, Use, Value, need_of

_FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv,
    "%": operator.mod, "**": operator.pow, "<<": operator.lshift, ">>": operator.rshift,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
}  # fmt: skip
_NAMES = {
    "+": "add", "-": "subtract", "*": "multiply", "//": "floor_divide", "%": "remainder",
    "**": "power", "<<": "left_shift", ">>": "right_shift",
}  # fmt: skip
LOW_BITS, EXACT, FLOAT = Need


def constant(value: int) -> Value:
    if value.bit_length() > limits.CONSTANT_BITS:
        raise _too_large(limits.CONSTANT_BITS)

    def write(use: Use) -> str:
        if -(2**63) <= value < 2**64:
            suffix = "" if abs(value) < 2**31 else "LL" if value < 2**63 else "ULL"
            return f"({value + 1}LL - 1)" if value == -(2**63) else f"({value}{suffix})"
        if use is not FLOAT or value.bit_length() > 1023:
            raise _too_large(64)
        return f"({float(value)!r})"

    origin = Origin.PYTHON if value < 0 else Origin.LITERAL
    return Value(Number("u" if value >= 2**63 else "i", 64, origin), write, value)


def _too_large(bits: int) -> BodyError:
    return BodyError(f"the constant has more than {bits} bits", "write it as a float")


def _follows_c(*numbers: Number) -> bool:
    return any(number.origin == Origin.DECLARED for number in numbers)


def _passed_on(use: Use) -> Use:
    """The use to pass to the operands of an operation whose low bits depend only on theirs."""
    return EXACT if use is FLOAT else use


def _widened(value: Value, use: Use) -> str:
    """The code for an integer, cast to int64 where it is narrow or a negative constant.

    C would compute with 32 bits, and take a negative number that meets a uint32 as unsigned.
    """
    is_narrow = value.number.bits < 64 and value.number.dtype != "uint32"
    return value.cast(INT64, use) if is_narrow or (value.constant or 0) < 0 else value.write(use)


def _needs_128_bits(sign: str, a: Number, b: Number) -> bool:
    """True if the result may be negative, and may also be too large for an int64."""
    if _follows_c(a, b):
        return False
    if sign in ("**", "<<", ">>"):
        return a.bits > 64
    return (a.is_wide or b.is_wide) and (sign == "-" or a.may_be_negative or b.may_be_negative)


def _whole_result(a: Number, b: Number) -> Number:
    wider = max(a, b, key=lambda number: (number.bits, number.kind == "u"))
    if _follows_c(a, b):
        found = wider if wider.bits >= 32 else Number("i", 32)
    elif wider.is_wide:
        found = UINT64
    else:
        found = wider if wider.dtype == "uint32" and "i" not in (a.kind, b.kind) else INT64
    return replace(found, origin=max(a.origin, b.origin, Origin.PYTHON))


def binary(sign: str, a: Value, b: Value, place: str, looks_negative: bool = False) -> Value:
    """Translates `a sign b`. `looks_negative` says that a minus sign stands before `b`."""
    if (folded := _folded(sign, a.constant, b.constant)) is not None:
        return constant(folded)
    if not (a.number.is_whole and b.number.is_whole):
        return _on_floats(sign, a, b, float_result(a.number, b.number))
    if sign == "/" or (sign == "**" and (looks_negative or (b.constant or 0) < 0)):
        return _on_floats(sign, a, b, DOUBLE)
    if sign == "%" and b.constant == 2**64:
        return binary("&", a, constant(2**64 - 1), place)
    if _needs_128_bits(sign, a.number, b.number):
        return _on_128_bits(sign, a, b, place)
    if sign in ("&", "|", "^"):
        return _bitwise(sign, a, b)
    if sign in ("<<", ">>"):
        return _shifted(sign, a, b, place)
    if sign == "**":
        return _power(a, b, place)
    return _divided(sign, a, b) if sign in ("//", "%") else _sum_or_product(sign, a, b, place)


def _folded(sign: str, a: int | None, b: int | None) -> int | None:
    if a is None or b is None or sign not in _FOLDS:
        return None
    if (b == 0 and sign in ("//", "%")) or (b < 0 and sign in ("**", "<<", ">>")):
        return None
    growth = {"**": abs(a).bit_length() - 1, "<<": 1}.get(sign, 0)
    if growth * b > limits.CONSTANT_BITS:
        raise _too_large(limits.CONSTANT_BITS)
    return int(_FOLDS[sign](a, b))


def _on_floats(sign: str, a: Value, b: Value, result: Number) -> Value:
    if sign in ("&", "|", "^", "<<", ">>"):
        hint = "put comparisons in parentheses, or list only integer dtypes in dtype_formats"
        raise BodyError(f"{sign} needs integers or bools, and gets floats", hint)

    def write(_: Use) -> str:
        is_double = result.bits == 64
        left, right = (
            side.cast(DOUBLE, FLOAT) if side.number.is_whole and is_double else side.write(FLOAT)
            for side in (a, b)
        )
        if sign == "/":  # Cython's own `/` raises on a zero divisor
            return f"cython.cdiv({left}, {right})"
        if sign in ("//", "%") and result.kind == "f":
            return f"_og_{_NAMES[sign]}_float{min(result.bits, 64)}({left}, {right})"
        return f"({left} {sign} {right})"

    return Value(result, write)


def _operands(a: Value, b: Value, uses: tuple[Use, Use]) -> tuple[str, str]:
    if _follows_c(a.number, b.number) or _whole_result(a.number, b.number).kind == "u":
        return a.write(uses[0]), b.write(uses[1])
    return _widened(a, uses[0]), _widened(b, uses[1])


def _must_not_wrap(result: Number, use: Use) -> bool:
    return result.origin == Origin.PYTHON and result.kind == "i" and need_of(use) is not LOW_BITS


def _as(number: Number, value: Value) -> Value:
    found = replace(number, origin=value.number.origin)
    return Value(found, lambda use: value.cast(found, use), value.constant)


def _sum_or_product(sign: str, a: Value, b: Value, place: str) -> Value:
    result = _whole_result(a.number, b.number)
    if sign == "-" and not _follows_c(result):  # a difference of uint32 values may be negative
        result, a = replace(result, kind="i", bits=64), _as(INT64, a)
    is_step = sign != "*" and any(abs(side.constant or 2**32) < 2**32 for side in (a, b))

    def write(use: Use) -> str:
        left, right = _operands(a, b, (_passed_on(use),) * 2)
        if _must_not_wrap(result, use) and not is_step:
            return f"_og_{_NAMES[sign]}({left}, {right}, {place})"
        return f"({left} {sign} {right})"

    return Value(result, write)


def _divided(sign: str, a: Value, b: Value) -> Value:
    result = _whole_result(a.number, b.number)
    if result.dtype == "uint32" and "i" in (a.number.kind, b.number.kind):
        result = replace(INT64, origin=result.origin)
    is_mask = sign == "%" and (b.constant or 0) > 0 and (b.constant or 0).bit_count() == 1
    function = f"_og_{_NAMES[sign]}_{'uint64' if result.kind == 'u' else 'int64'}"

    def write(_: Use) -> str:
        operands = f"{a.write(LOW_BITS if is_mask else EXACT)}, {b.write(EXACT)}"
        return f"(<{result.spelling}>{function}({operands}))"

    return Value(result, write)


def _on_128_bits(sign: str, a: Value, b: Value, place: str) -> Value:
    """An operation whose result may be negative or above int64, computed in 128 bits.

    A negative result is Python's. Any other wraps at 64 bits, on which hash functions rely.
    """
    is_float_in_numpy = {a.number, b.number} == {UINT64, INT64} and sign in ("+", "-", "*")

    def write(use: Use) -> str:
        inner = EXACT if sign in ("//", "%") else LOW_BITS if sign == "&" else _passed_on(use)
        left = a.cast(INT128, inner)
        right = b.cast(INT128, EXACT if sign in ("**", "<<", ">>") else inner)
        if sign not in _NAMES or (use is FLOAT and is_float_in_numpy):
            return f"({left} {sign} {right})"
        is_exact = need_of(use) is not LOW_BITS
        return f"_og_wide_{_NAMES[sign]}({left}, {right}, {is_exact:d}, {place})"

    return Value(INT128, write)


def _bitwise(sign: str, a: Value, b: Value) -> Value:
    if a.number.kind == b.number.kind == "b":
        return Value(BOOL, lambda _: f"(({a.write(EXACT)} {sign} {b.write(EXACT)}) != 0)")
    result = _whole_result(a.number, b.number)

    def write(use: Use) -> str:
        masks = sign == "&" and min(a.constant or 0, b.constant or 0) >= 0
        left, right = _operands(a, b, (LOW_BITS if masks else _passed_on(use),) * 2)
        return f"({left} {sign} {right})"

    return Value(result, write)


def _shifted(sign: str, a: Value, b: Value, place: str) -> Value:
    follows_c = _follows_c(a.number, b.number)
    # The left operand decides whether the result is unsigned.
    count = replace(b.number, kind="i") if b.number.is_wide else b.number
    result = _whole_result(a.number, count)

    def write(use: Use) -> str:
        inner, bits = _passed_on(use), b.write(EXACT)
        if sign == "<<" and _must_not_wrap(result, use):
            return f"_og_exact_left_shift({a.write(inner)}, {bits}, {place})"
        if sign == ">>" and (follows_c or 0 <= (b.constant or -1) < min(a.number.bits, 64)):
            return f"({a.write(inner) if follows_c else _widened(a, inner)} >> {bits})"
        if sign == "<<" and (follows_c or 0 <= (b.constant or -1) < 64):
            return f"({a.cast(result, inner)} << {bits})"
        return f"(<{result.spelling}>_og_{_NAMES[sign]}({a.write(inner)}, {bits}, {place}))"

    return Value(result, write)


def _power(a: Value, b: Value, place: str) -> Value:
    result = _whole_result(a.number, replace(b.number, kind="i") if b.number.is_wide else b.number)
    is_small = b.constant is not None and b.constant <= 2

    def write(use: Use) -> str:
        if use is FLOAT and not is_small:
            return _on_floats("**", a, b, DOUBLE).write(use)
        function = "_og_exact_power" if _must_not_wrap(result, use) else "_og_power"
        operands = f"{a.write(_passed_on(use))}, {b.write(EXACT)}"
        return f"(<{result.spelling}>{function}({operands}, {place}))"

    return Value(result, write, may_be_fraction=not is_small)


def unary(sign: str, value: Value, place: str) -> Value:
    number = value.number
    if value.constant is not None:
        return constant({"-": -value.constant, "+": value.constant, "~": ~value.constant}[sign])
    if sign == "~" and not number.is_whole:
        raise BodyError("~ needs an integer or a bool, and gets a float", "write `not`")
    if sign == "~" and number.kind == "b" and not _follows_c(number):
        return Value(BOOL, lambda _: f"(not {value.write(EXACT)})")
    if not number.is_whole:
        return Value(number, lambda _: f"({sign}{value.write(FLOAT)})")
    if sign == "-" and (number.kind == "u" or number.is_wide) and not _follows_c(number):
        return binary(sign, constant(0), value, place)
    if sign == "~" and number.bits > 64:
        return Value(number, lambda use: f"_og_invert_int128({value.write(_passed_on(use))})")

    def write(use: Use) -> str:
        if use is FLOAT and sign == "-" and value.may_be_fraction:
            return f"(-{value.write(use)})"
        return f"({sign}{_operands(value, value, (_passed_on(use),) * 2)[0]})"

    return Value(number if number.bits > 64 else _whole_result(number, number), write)


def comparable(values: Sequence[Value]) -> list[str]:
    """The code for each, such that C compares them by value."""
    numbers = [value.type for value in values if isinstance(value.type, Number)]
    if len(numbers) < len(values) or any(n.kind == "u" and _follows_c(n) for n in numbers):
        return [value.write(EXACT) for value in values]
    if not all(number.is_whole for number in numbers):
        return [
            value.cast(DOUBLE, FLOAT)
            if value.number.is_whole and abs(value.constant or 2**24) >= 2**24
            else value.write(FLOAT)
            for value in values
        ]
    if any(n.is_wide for n in numbers) and any(n.may_be_negative for n in numbers):
        return [value.cast(INT128, EXACT) for value in values]
    return [_widened(value, EXACT) for value in values]


def alternatives(values: Sequence[Value]) -> tuple[Type, Callable[[Use], list[str]]]:
    """The one type for values of which any may be the result, and their code in it."""
    found = holding_all(value.type for value in values)

    def write(use: Use) -> list[str]:
        if not isinstance(found, Number):
            return [value.write(EXACT) for value in values]
        return [v.cast(found, _passed_on(use) if found.is_whole else FLOAT) for v in values]

    return found, write


def extreme(name: str, values: Sequence[Value]) -> Value:
    """Translates `max` or `min`. The result is NaN if any operand is."""
    found, write = alternatives(values)
    if not isinstance(found, Number) or found.kind == "c":
        return Value(UNKNOWN, lambda _: f"{name}({', '.join(write(EXACT))})")
    carrier = INT64 if found.is_whole and not found.is_wide else found

    def paired(codes: list[str]) -> str:
        if len(codes) == 1:
            return codes[0]
        half = len(codes) // 2
        return f"_og_{name}_{carrier.dtype}({paired(codes[:half])}, {paired(codes[half:])})"

    return Value(found, lambda _: f"(<{found.spelling}>{paired(write(EXACT))})")


def magnitude(value: Value) -> Value:
    number = value.number
    if value.constant is not None:
        return constant(abs(value.constant))
    if number.kind == "c":
        result = Number("f", number.bits)
        return Value(result, lambda _: f"_og_abs_{number.dtype}({value.write(FLOAT)})")
    if number.kind in "bu":
        return Value(number, lambda _: value.write(EXACT))
    result = number if number.bits > 64 or number.kind == "f" else _whole_result(number, number)
    carrier = INT64 if number.kind == "i" and number.bits < 64 else number
    return Value(
        result, lambda _: f"(<{result.spelling}>_og_abs_{carrier.dtype}({value.write(EXACT)}))"
    )


def converted(value: Value, target: Type, place: str, use: Use = LOW_BITS) -> str:
    """The code for a value that is assigned, or passed, to something of the `target` type."""
    if not isinstance(target, Number):
        return value.write(EXACT)
    if not target.is_whole:
        return value.write(FLOAT)
    if not isinstance(value.type, Number):
        return value.write(EXACT) if target.kind == "b" else value.cast(target, EXACT)
    if target.kind == "b":
        return value.write(EXACT) if value.type.kind == "b" else f"({value.write(EXACT)} != 0)"
    if value.type.kind != "f":
        return value.write(use)
    if _follows_c(target):
        return value.cast(target, EXACT)
    return f"(<{target.spelling}>_og_truncate({value.write(EXACT)}, {place}))"
