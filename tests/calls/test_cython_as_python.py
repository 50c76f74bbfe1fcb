"""A cython body gives what Python gives for the same text, on Python's own numbers and lists."""

import itertools
import math
import textwrap

import numpy as np
import pytest
import yaml

import opgen

pytestmark = pytest.mark.slow

TOP = 2**64 - 1
ROW = [1, -1, 1, 1]
SMALL = [-7, -2, -1, 0, 1, 2, 3, 9]
HALVES = [0.5, 1.5, 2.5, -1.5, -4.5, 2.4, -2.6]
PAIRS = list(itertools.product(SMALL, repeat=2))
SIGNS = list(itertools.product([0, 3, 2**63, TOP], [-5, -1, 1, 3]))
BOOLS = list(itertools.product([False, True], repeat=2))
BOUNDS = [(list(range(5)), *b) for b in itertools.product([-9, -2, 0, 2, 3, 9], repeat=2)]
STEPS = [(*bounds, step) for bounds in BOUNDS for step in (-3, -1, 0, 1, 2)]
INDICES = [([1, 2, 3], k) for k in (-4, -3, -1, 0, 2, 3, 10**12, -(2**63), 2**63 - 1)]
DIGITS = "y = y * 10 + {} + 1"

# The arguments (`x` is a row) and the return's dtype, the body, and the arguments of some calls.
CASES = {
    "count_then_divide": (
        "x:f4 f4",
        "hits = 0\nfor i in range(n):\n    if x[i] > 0: hits += 1\nhits /= n\ny = hits",
        [(ROW,)],
    ),
    "whole_then_float": (
        "a:i8 f8", "t = a\ny = t % 7\nt = t / 2**70\ny += t > 0", [(2**62 + 1,), (2**60 + 5,)],
    ),
    "index_then_float": ("x:f8 f8", "k = n // 2\ny = x[k]\nk = 0.5\ny += k", [(ROW,)]),
    "halved_argument": ("a:i4 b:int f8", "a /= 2\nb = b / 4\ny = a + b", PAIRS),
    "halved_dimension": ("x:f8 f8", "n /= 8\ny = n + x[-1]", [(ROW,)]),
    "power_in_place": ("a:i8 f8", "t = a\nt **= -1\ny = t", [(2,), (-4,)]),
    "tenths": ("a:f8 b:int f8", "y = a * 10 ** -b", [(7, 2), (7, -2)]),
    "scaled": ("a:f8 b:int f8", "y = a * 10 ** b", [(7, 2), (7, -2), (7, 25)]),
    "scale_first": ("a:f8 b:i4 f8", "s = 2 ** b\ny = a / s", [(7, 2), (7, -2), (7, 70)]),
    "inverse": ("a:i4 f8", "y = a ** -1 + a ** -2 + (-1) ** a", [(2,), (-5,)]),
    "whole_power": ("a:i8 b:i8 i8", "y = a ** b", [(3, 39), (-2, 5), (0, 0), (-1, -3)]),
    "ties": ("a:f4 f4", "y = round(a)", [(a,) for a in HALVES]),
    "ties_to_int": ("a:f8 i4", "y = round(a) + round(3)", [(a,) for a in HALVES]),
    "truncated": (
        "a:f8 i8", "y = int(a)", [(a,) for a in (*HALVES, 1e18, math.nan, math.inf, -math.inf)],
    ),
    "conversions": ("a:i4 f8", "y = float(a) / 2 + bool(a) + int(a > 0)", [(0,), (5,)]),
    "constants": ("a:f8 f8", "y = nan if a < 0 else inf if a > 0 else -inf", [(-1,), (0,), (1,)]),
    "clamped": (
        "x:f8 a:f8 f8", "y = x[min(max(int(a), 0), n - 2)]", [(ROW, a) for a in (-3, 1.7, 99)],
    ),
    "large_literals": (
        "a:i8 u8", "y = (a * 5000000000 + (1 << 63) + 2**40) & (2**64 - 1)", [(3,), (-3,)],
    ),
    "huge_constant": ("a:f8 f8", "y = a / 2**64 + 10**30", [(3e50,)]),
    "products": ("a:i4 b:i4 i8", "y = a * b + a * 100000 - b", [(10**5, 10**5), (-(2**31), 9)]),
    "midpoint": ("a:i4 b:i4 i4", "y = (a + b) // 2", [(2**31 - 1, 2**31 - 3)]),
    "row_total": ("x:i4 i8", "t = x[0]\nfor v in x: t += v\ny = t", [([2**31 - 1] * 3,)]),
    "lowest": ("a:i4 i8", "y = abs(a) + -a", [(-(2**31),), (5,)]),
    "narrow_signs": ("a:u4 b:i4 f8", "y = (a + b) + a * b + (a > b) + (a > -1)", [(3, -5), (9, 2)]),
    "wide_tests": (
        "a:u8 b:i8 i8",
        "y = (a < b) + 2 * (a == b) + 4 * (b <= a < 4) + 8 * (a in (-1, b)) + 16 * (a > -1)",
        SIGNS,
    ),
    "wide_sum": ("a:u8 b:i8 f8", "y = a + b", SIGNS),
    "wide_product": ("a:u8 b:i8 f8", "y = a * b", SIGNS),
    "differences": (
        "a:u8 b:u4 f8", "t = a - 5\ny = (t + (b - 4) * -a + -b) // 2 + (t**3 >> 1) + (t << 2 | b)",
        [(3, 1), (9, 7), (0, 0)],
    ),
    "seeded": (
        "a:u8 b:int u8",
        "z = (a + b * 0x9E3779B97F4A7C15) % 2**64\nz = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64\n"
        "y = z ^ z >> 31",
        [(TOP, 7), (1, 2**62)],
    ),
    "wide_quotient": ("a:u8 b:i8 f8", "y = a // b", SIGNS),
    "wide_rest": ("a:u8 b:i8 i8", "y = a % b", SIGNS),
    "wide_extremes": ("a:u8 b:i8 f8", "y = min(a, b) + max(b, a) / 2", SIGNS),
    "wide_choice": ("a:u8 b:i8 f8", "y = b if a == 3 else a", SIGNS),
    "wide_best": (
        "x:u8 f8", "t = -1\nfor v in x:\n    if v > t: t = v\ny = t", [([3, TOP],), ([],)],
    ),
    "hashed": (
        "x:u1 u8",
        "h = 0xCBF29CE484222325\nfor v in x: h = (h ^ v) * 0x100000001B3 % 2**64\ny = h >> 3",
        [(list(b"opgen"),)],
    ),
    "generator": (
        "a:int i8",
        "s = a\nfor _ in range(9): s = s * 6364136223846793005 + 1\ny = s >> 16 & 0x7FFF",
        [(1,), (-77,)],
    ),
    "near_floats": ("a:i4 b:f4 f8", "y = (a == b) + 2 * (a - b)", [(2**24 + 1, 2.0**24)]),
    "shifts": ("a:i4 b:i4 i8", "y = (a >> b) + (a << b & 2**62 - 1)", [*PAIRS, (-5, 40), (5, 99)]),
    "bools": ("a:? b:? i8", "y = a + b - a * 4 + (a & b) + (a ^ b) + -b + (not a)", BOOLS),
    "counted_bools": ("x:? i8", "t = False\nfor v in x: t += v\ny = t", [([True, True, False],)]),
    "infinities": ("a:f8 i8", "y = isinf(a) + isnan(a) + isfinite(a)", [(-math.inf,), (1,)]),
    "either": ("a:i4 b:f8 f8", "y = (a or b) + (a > 0 and b) + (a < 0 or a)", PAIRS),
    "both_parts": ("a:i8 b:i8 f8", "q, r = divmod(a, b + 20)\nq = y = q + r / 2\ny += q", PAIRS),
    "from_below": ("a:u8 i8", "for i in range(-1, a): y += 1", [(3,), (0,)]),
    "from_wide": ("a:u8 f8", "for i in range(a, -1, -1): y += i - 2", [(3,), (0,)]),
    "stepped": ("x:i8 a:i8 b:int c:i4 i8", "for i in range(a, b, c): y = 3 * y + i", STEPS),
    "backwards": (
        "x:i8 a:i8 b:int c:i4 i8", "for i in reversed(range(a, b, c)): y = 3 * y + i", STEPS,
    ),
    "to_the_end": ("a:i8 i8", "for i in range(a, 2**63 - 1, 2): y += 1", [(2**63 - 6,)]),
    "loop_else": (
        "x:i8 a:i8 i8",
        "for i in range(0, n, a):\n    if x[i] < 0: break\nelse:\n    i = -1\ny = i",
        [(ROW, 1), (ROW, 2)],
    ),
    "numbered": ("x:i8 i8", "for i, v in enumerate(x): y += i * v", [(ROW,)]),
    "sliced": ("x:i8 a:i8 b:i8 i8", f"for v in x[a:b]: {DIGITS.format('v')}", BOUNDS),
    "strided": (
        "x:i8 a:i8 b:i8 c:i8 i8",
        f"t = x[a:b:c]\nfor i in range(len(t)): {DIGITS.format('t[i]')}\ny += len(x[a::c])\n"
        "y += 10**7 * len(x[:b:c])",
        STEPS,
    ),
    "item": ("x:i8 a:i8 i8", "y = x[a]", INDICES),
    "item_of_slice": ("x:i8 a:int i8", "t = x[1:]\ny = t[a] + x[::-1][a]", INDICES),
    "wide_item": ("x:i8 a:u8 i8", "y = x[a]", [(ROW, 1), (ROW, TOP), (ROW, 2**63)]),
    "last": ("x:f8 f8", "y = x[-1]", [([1, 2, 3],), ([],)]),
    "guarded": ("x:i8 a:i8 i8", "y = x[a] if 0 <= a < n and x[a] > 1 else -1", INDICES),
    "one_branch": ("a:f8 b:int f8", "if b < 0: t = a\ny = t", [(2, 3), (2, -3)]),
    "no_turns": ("x:f8 f8", "for i in range(n): t = x[i]\ny = t + i", [(ROW,), ([],)]),
    "earlier_turn": (
        "x:f8 a:int f8",
        "for i in range(n):\n    if i >= a: y += x[i] - t\n    t = x[i]",
        [(ROW, 1), (ROW, 0)],
    ),
    "unset_slice": ("x:f8 a:int f8", "if a: t = x[1:]\ny = t[0]", [(ROW, 1), (ROW, 0)]),
    "until_set": (
        "a:i8 i8", "while True:\n    a += 1\n    if a > 5:\n        t = a\n        break\ny = t",
        [(0,)],
    ),
}  # fmt: skip


def signature(text):
    *args, result = text.split()
    return dict(arg.split(":") for arg in args), result


def spec(text, body):
    args, result = signature(text)
    kinds = {"x": "tensor[..., n]"} | {name: "int" for name in args if args[name] == "int"}
    dtypes = [np.dtype(dtype).name for dtype in args.values() if dtype != "int"]
    return {
        "args": {name: kinds.get(name, "tensor") for name in args},
        "returns": {"y": "tensor"},
        "dtype_formats": f"{', '.join(dtypes)} -> " * bool(dtypes) + np.dtype(result).name,
        "cython": body,
    }


@pytest.fixture(scope="module")
def ops(builder):
    specs = {name: spec(text, body) for name, (text, body, _) in CASES.items()}
    return builder(yaml.safe_dump(specs, sort_keys=False, width=10**6))


def outcome(function, *args):
    try:
        return function(*args)
    except (ArithmeticError, IndexError, NameError, ValueError) as error:
        return type(error)


@pytest.mark.parametrize("name", CASES)
def test_it_gives_pythons_result(ops, name):
    text, body, calls = CASES[name]
    (args, result), namespace = signature(text), vars(math).copy()
    start = "y = 0\n" + "n = len(x)\n" * ("x" in args)
    source = textwrap.indent(f"{start}{body}\nreturn y", " ")
    exec(f"def reference({', '.join(args)}):\n{source}", namespace)
    for call in calls:
        pairs = zip(call, args.values(), strict=True)
        given = [value if dtype == "int" else np.array(value, dtype) for value, dtype in pairs]
        expected = outcome(namespace["reference"], *(np.array(each).tolist() for each in given))
        actual = outcome(getattr(ops, name), *given)
        if isinstance(expected, type) or isinstance(actual, type):
            assert actual is expected, call
        else:
            np.testing.assert_equal(actual, np.array(expected, result)[()], err_msg=str(call))


@pytest.mark.parametrize("row", [0, 70_000, -1])
def test_an_index_is_checked_on_every_thread(ops, row):
    opgen.set_num_threads(3)
    k = np.zeros(100_000, "i8")
    k[row] = 10**12
    message = r"^item: x\[a\] is out of bounds: the index is 1000000000000, and the size 3$"
    for _ in range(5):
        with pytest.raises(IndexError, match=message):
            ops.item([1, 2, 3], k)
    assert ops.item([1, 2, 3], k * 0 - 1).min() == 3


def test_what_64_bits_cannot_hold_raises(ops):
    with pytest.raises(ValueError, match=r"^whole_power: a \*\* b has integers and a negative"):
        ops.whole_power(2, -1)
    with pytest.raises(ValueError, match=r"^ties_to_int: y = round.* makes an integer of NaN"):
        ops.ties_to_int(math.nan)


def test_any_byte_but_zero_is_true(ops):
    flags = np.array([0, 1, 2, 255], "u1").view(bool)
    assert ops.counted_bools(flags) == 3
    assert ops.bools(flags, flags).tolist() == [1, -2, -2, -2]
