"""Types, attributes, optional arguments, returns, and calls of other ops."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import opgen
from formulas.kit import FLOATS, assert_close, assert_same, constant, several

pytestmark = pytest.mark.slow

MIXED = list(
    itertools.combinations(["bool", "int8", "uint8", "int32", "uint32", "int64", "uint64"], 2)
)
HALVES = [np.float16, ml_dtypes.bfloat16]


def optional(dtype, default=None):
    return {"dtype": dtype, "default": default}


SPECS = {
    "mixed": several(
        ["a + b", "a * b", "a // b", "a if a < b else b", "a < b", "a == b", "a >= b"],
        "a b",
        [f"{a}, {b} -> " + ", ".join(["float64"] * 7) for a, b in MIXED],
        make=constant,
    ),
    "weak": several(
        ["x + 100", "x * k", "x * 0.5", "(x > 0) + 1", "abs(-x)", "x / 2", "x + (x > 0)"],
        dtypes=[f"{dtype} -> " + ", ".join(["float64"] * 7) for dtype in ("int8", "uint8")],
        attributes={"k": "int"},
        make=constant,
    ),
    "ordered": several(
        ["x < k", "k <= x", "x == k", "x < 2**64", "x == 2**64", "x > -(2**63) - 1", "x != 300"],
        dtypes=[f"{dtype} -> " + ", ".join(["bool"] * 7) for dtype in ("int8", "uint64")],
        attributes={"k": "int"},
        make=constant,
    ),
    "offset": constant(
        "y = x + k", dtypes=["int64", "uint64", "float32"], attributes={"k": "number"}
    ),
    "scaled": several(
        ["x * 0.1", "x * s"], dtypes=FLOATS, attributes={"s": "float"}, make=constant
    ),
    "divided": several(["a // b", "a % b"], "a b", "int32", make=constant),
    "raised": constant("y = a ** b", "a b", dtypes="int32"),
    "raised_if": constant("y = a ** b if b >= 0 else 0", "a b", dtypes="int32"),
    "like_python": several(
        [
            "k // 2 + k % 3",
            "k / 4",
            "2 ** k",
            "(k * 2**70 + 1) % 7",
            "s ** 0.5",
            "sqrt(s) + floor(s)",
            "~(k > 0)",
            "(k > 0) + (s > 0)",
            "k or 5",
            "logical_and(k, s)",
            "maximum(k, s)",
            "log(2)",
        ],
        attributes={"k": "int", "s": "float"},
        make=constant,
    ),
    "dequantized": constant("y = x * 2**-k", dtypes="int8 -> float32", attributes={"k": "int"}),
    "inverse": constant("y = x * (1 / k)", attributes={"k": "int"}),
    "guarded": several(
        [
            "x * (6 // k) if k != 0 else x",
            "x + k if k < 100 else x",
            "k if k < 100 else x",
            "x * (k > 0 and 6 // k > 1)",
            "x * (0 < k < 9 // k)",
            "x ** k if 0 <= k < 3 else x",
        ],
        dtypes="int8",
        attributes={"k": "int"},
        make=constant,
    ),
    "affine": constant(
        """
scaled = x if w is None else x / w
y = scaled + (b if not (b is None) else 0) + (0 if shift is None else shift)
count = sum(1 if w is None else w)
""",
        "x: w:? b?",
        "y: count",
        attributes={"shift": optional("float")},
    ),
    "by_mode": constant(
        "y = sum(x) if mode == 'sum' else mean(x) if mode in ('mean', 'average') else x_max",
        "x: x_max",
        attributes={"mode": "str"},
    ),
    "polynomial": constant(
        "y = c[0] + x * c[1] + (x * x * c[-1] if square else 0) + (0 if d is None else d[0])",
        attributes={"c": "tuple[float]", "square": "bool", "d": optional("tuple[int]")},
    ),
    "ramp": constant("y = start + arange(n) * 2", "start", "y:", "int32", attributes={"n": "int"}),
    "centred": constant("y = x * (arange(n) - (n - 1) / 2)", "x:", "y:", FLOATS),
    "repeated": constant("y = sum(x)\nz = 7", "x:", "y: z"),
    "casts": constant(
        "whole = x\ntruth = x\nsingle = x\nhalf = x\nback = whole + truth + single + half",
        returns="whole truth single half back",
        dtypes="float64 -> int32, bool, float32, float16, float64",
    ),
    "converted": constant(
        "y = x * 2", dtypes=["float32 -> to", "int64 -> to"], attributes={"to": "TypeId"}
    ),
    "swapped": constant("a, b = x + 1, x * 2\nb += a\na, b = b, a", returns="a b"),
    "halves": constant("y = (x * 300 * 300) / 90000 + sum(x)", "x:", "y:", "floating"),
    "rounded": constant("y = x\nz = y", returns="y z", dtypes="float64 -> float16, float64"),
    "rounded_to_bfloat16": constant(
        "y = x\nz = y",
        returns="y z",
        dtypes="float32, bfloat16 -> bfloat16, float32",
        args="x like",
    ),
    "momentum": constant(
        "v = 0.5 * v + g\np = p - v / sum(g)",
        "p: v: g:",
        "p: v:",
        ["float64", "float16"],
        args_signature={"rw_write": "p, v"},
    ),
    "_stretch": constant(
        "y = x * factor if b is None else x * factor + b",
        "x b?",
        dtypes=["int8", "float64"],
        attributes={"factor": optional("float", 2.0)},
        requires=["factor != 0"],
    ),
    "_moments": constant("m = mean(x)\nv = mean((x - m) ** 2)", "x:", "m v"),
    "_apart": constant("p = x + 1\nq = b * 2", "x b", "p q"),
    "caller": constant(
        """
m, v = ops._moments(x)
y = ops._stretch(x - m, factor=f, b=b) + ops._stretch(v)
p, q = ops._apart(x, m)
z = sum(q) + (ops._stretch(m, None, f - 1) if f > 1 else 0)
""",
        "x: b?",
        "y: z",
        attributes={"f": optional("float", 1.0)},
    ),
    "_excess": constant("y = x * k > 200", dtypes="int8 -> bool", attributes={"k": "float"}),
    "with_tuple": constant("y = ops.polynomial(x, (1, -10, 0.5), square=True)"),
    "int_for_float": constant("y = ops._excess(x, 100)", dtypes="int8 -> bool"),
}


def edges(dtype):
    if dtype == "bool":
        return np.array([False, True])
    info = np.iinfo(dtype)
    return np.array([v for v in (info.min, -3, 0, 1, 5, info.max) if v >= info.min], dtype)


@pytest.mark.parametrize("dtypes", MIXED, ids="-".join)
def test_integers_promote_as_in_numpy(ops, dtypes):
    a, b = edges(dtypes[0])[:, None], edges(dtypes[1])
    with np.errstate(all="ignore"):
        expected = [a + b, a * b, a // b, np.where(a < b, a, b), a < b, a == b, a >= b]
    assert_same(ops.mixed(a, b), np.array([e.astype(float) for e in expected]))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_python_numbers_are_weak(ops, dtype):
    x = edges(dtype)
    expected = [x + 100, x * 3, x * 0.5, (x > 0) + 1, abs(-x), x / 2, x + (x > 0)]
    assert_same(ops.weak(x, 3), np.array(expected, float))


def test_an_attribute_must_fit_the_integers_that_it_meets(ops):
    with pytest.raises(ValueError, match=r"weak: .*300 .*int8"):
        ops.weak(edges("int8"), 300)


@pytest.mark.parametrize("dtype", ["int8", "uint64"])
@pytest.mark.parametrize("k", [-300, -1, 5, 300, 2**63 - 1])
def test_integers_compare_by_value(ops, dtype, k):
    x = edges(dtype).astype(object)
    expected = [x < k, k <= x, x == k, x < 2**64, x == 2**64, x > -(2**63) - 1, x != 300]
    assert_same(ops.ordered(edges(dtype), k), np.array(expected))


def test_a_number_keeps_its_kind(ops):
    big = np.array([2**62 + 1])
    assert_same(ops.offset(big, 2), big + 2)
    assert_same(ops.offset(np.array([1, -1]), 2.5), np.array([3, 1]))
    assert_same(ops.offset(np.ones(1, np.uint64), 2**63 + 2), np.array([2**63 + 3], np.uint64))
    assert_same(ops.offset(np.ones(1, np.float32), 2), np.full(1, 3, np.float32))


@pytest.mark.parametrize("dtype", FLOATS)
def test_literals_and_attributes_neither_promote_nor_narrow(ops, dtype):
    x = np.array([1, 3, 7], dtype)
    for result in ops.scaled(x, np.float64(0.1)):
        assert_same(result, x * 0.1)


def test_integer_division_does_not_trap(ops):
    lowest = -(2**31)
    results = ops.divided(np.int32([lowest, 9, -7]), np.int32([-1, 0, 3]))
    assert_same(results, np.int32([[lowest, 0, -3], [0, 0, 2]]))


def test_a_negative_integer_power_is_refused_where_it_counts(ops):
    a, b = np.int32([2, 3, 4]), np.int32([3, -1, 0])
    with pytest.raises(ValueError, match=r"raised: .*negative integer power"):
        ops.raised(a, b)
    assert_same(ops.raised_if(a, b), np.int32([8, 0, 1]))


@pytest.mark.parametrize(("k", "s"), [(-7, 2.25), (0, 0.0), (3, 6.5)])
def test_attributes_alone_compute_as_python_does(ops, k, s):
    expected = [k // 2 + k % 3, k / 4, 2**k, (k * 2**70 + 1) % 7, s**0.5, s**0.5 + s // 1]
    expected += [~int(k > 0), (k > 0) + (s > 0), k or 5, bool(k and s), max(k, s), np.log(2)]
    assert_close(ops.like_python(0.0, k, s), expected)


def test_a_negated_exponent_gives_a_float(ops):
    assert_same(ops.dequantized(np.int8([3, -100]), 3), np.float32([0.375, -12.5]))


def test_a_root_of_a_negative_attribute_is_nan(ops):
    assert np.isnan(ops.like_python(0.0, 1, -4.0)[4:6]).all()


def test_dividing_attributes_by_zero_raises(ops):
    with pytest.raises(ValueError, match=r"inverse: .*division by zero"):
        ops.inverse(1.0, 0)


@pytest.mark.parametrize("k", [-2, 0, 2, 1000])
def test_an_untaken_branch_raises_nothing(ops, k):
    x = np.int8([1, 5])
    expected = [
        x * (6 // k) if k != 0 else x,
        x + k if k < 100 else x,
        np.full(2, k) if k < 100 else x,
        x * (k > 0 and 6 // k > 1),
        x * (0 < k < 9 // k),
        x**k if 0 <= k < 3 else x,
    ]
    assert_same(ops.guarded(x, k), np.int8(expected))


@pytest.mark.parametrize("w", [None, np.array([1.0, 2, 4])])
@pytest.mark.parametrize("b", [None, np.array([10.0, 20])])
@pytest.mark.parametrize("shift", [None, 0.5])
def test_optional_arguments(ops, w, b, shift):
    x = np.arange(6.0).reshape(2, 3)
    y, count = ops.affine(x, w, b, shift)
    assert_same(y, (x if w is None else x / w) + (0 if b is None else b[:, None]) + (shift or 0))
    assert_same(count, np.full(2, 3.0 if w is None else 7.0))


@pytest.mark.parametrize(("mode", "expected"), [("sum", 6), ("average", 2), ("other", -1)])
def test_text_attributes_choose(ops, mode, expected):
    assert ops.by_mode(np.array([1.0, 2, 3]), -1.0, mode) == expected


def test_tuple_attributes_are_indexed(ops):
    assert ops.polynomial(2.0, (1, 10, 100), True) == 421
    assert ops.polynomial(2.0, (1, 10), False, (5,)) == 26
    with pytest.raises(ValueError, match=r"polynomial: .*an item c\[1\]"):
        ops.polynomial(2.0, (1,), False)


@pytest.mark.parametrize("n", [0, 1, 19, 70_001])
def test_arange_is_the_position(ops, n):
    start = np.int32([5, -5])
    assert_same(ops.ramp(start, n), np.int32(start[:, None] + 2 * np.arange(n)))
    assert_same(ops.centred(np.ones(n, np.float32)), np.float32(np.arange(n) - (n - 1) / 2))


def test_a_result_is_repeated_to_the_shape_of_its_return(ops):
    y, z = ops.repeated(np.ones((2, 3)))
    assert_same(y, np.full((2, 3), 3.0))
    assert_same(z, np.full(2, 7.0))


def test_assigning_to_a_return_casts(ops):
    x = np.array([0, 0.1, -2.7, 1000.3])
    expected = [x.astype(dtype) for dtype in ("int32", "bool", "float32", "float16")]
    expected.append(sum(part.astype(float) for part in expected))
    for actual, wanted in zip(ops.casts(x), expected, strict=True):
        assert_same(actual, wanted)


@pytest.mark.parametrize("to", ["bool", "int8", "int64", "float16", "float64"])
def test_an_attribute_names_the_dtype_of_a_return(ops, to):
    for x in np.float32([0, 1.3, -2.8]), np.array([0, 3, -9]):
        assert_same(ops.converted(x, to), (x * 2).astype(to))
    assert ops.converted(np.array(2**60 + 1), "int64") == 2**61 + 2


def test_assignments_follow_python(ops):
    assert ops.swapped(3.0) == (10, 4)


@pytest.mark.parametrize("dtype", HALVES)
def test_halves_compute_in_float32_and_round_once(ops, dtype):
    x = np.random.default_rng(0).integers(-64, 64, (5, 3001)).astype(dtype)
    wide = x.astype(np.float32)
    assert_same(ops.halves(x), (wide + wide.sum(-1, keepdims=True)).astype(dtype))


def test_rounding_to_float16_is_exact_around_every_value(ops):
    with np.errstate(all="ignore"):
        values = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(float)
        middles = (values[1:] + values[:-1]) / 2
        x = np.concatenate(
            [values, [65519.9, 65520], *(middles * (1 + d) for d in (-1e-12, 0, 1e-12))]
        )
        expected = x.astype(np.float16)
    y, z = ops.rounded(x)
    assert_same(y, expected)
    assert_same(z, expected.astype(float))


def test_rounding_to_bfloat16_is_exact_around_every_value(ops):
    bits = (np.arange(2**16, dtype=np.uint32) << 16)[:, None] + np.uint32(
        [0, 0x7FFF, 0x8000, 0x8001]
    )
    x = bits.view(np.float32)
    with np.errstate(all="ignore"):
        expected = x.astype(ml_dtypes.bfloat16).astype(np.float32)
        y, z = ops.rounded_to_bfloat16(x, ml_dtypes.bfloat16(0))
        assert_same(y.astype(np.float32), expected)
    assert_same(z, expected)


@pytest.mark.parametrize("dtype", ["float64", "float16"])
@pytest.mark.parametrize("length", [5, 70_001])
def test_in_place_formulas_read_old_and_new_values(ops, dtype, length):
    p, v, g = np.ones((3, 2, length), dtype) * np.array([8, 2, 0], dtype)[:, None, None]
    g[:, -1] = 2
    expected = 0.5 * v + g
    new_p, new_v = ops.momentum(p, v, g)
    assert new_p is p and new_v is v
    assert_same(v, expected)
    assert_same(p, 8 - expected / 2)


@pytest.mark.parametrize("b", [None, 0.25])
@pytest.mark.parametrize("f", [1.0, 3.0])
def test_a_formula_calls_other_ops(ops, b, f):
    x = np.random.default_rng(0).normal(size=(2, 5))
    m, v = x.mean(-1, keepdims=True), x.var(-1, keepdims=True)
    y, z = ops.caller(x, b, f)
    assert_close(y, (x - m) * f + (b or 0) + 2 * v)
    assert_close(z, m[:, 0] * (10 + f - 1))


def test_a_called_op_keeps_its_conditions(ops):
    with pytest.raises(ValueError, match=r"caller: .*factor != 0 for _stretch"):
        ops.caller(np.ones(3), None, 0.0)
    with pytest.raises(ValueError, match=r"caller: .*factor != 0 for _stretch"):
        opgen.infer(ops.caller, opgen.TensorSpec(("batch", "n"), "float64"), None, 0.0)


def test_a_called_op_converts_its_attributes(ops):
    assert ops.with_tuple(2.0) == -17
    assert_same(ops.int_for_float(np.int8([1, 3])), np.array([False, True]))
