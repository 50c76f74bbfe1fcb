"""Attributes, the choice of a dtype format, and arguments and returns that are not one tensor."""

import enum

import numpy as np
import pytest

from calls.arrays import BFLOAT16, assert_same


class Mode(enum.StrEnum):
    SUM = "sum"


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("i", np.int8(3), 3), ("i", np.array(3), 3), ("i", 2**70, 2**70),
        ("f", 2, 2.0), ("f", np.float32(0.5), 0.5), ("f", BFLOAT16.type(2), 2.0), ("f", -0.0, -0.0),
        ("b", np.True_, True),
        ("n", True, True), ("n", 2, 2), ("n", 2.0, 2.0), ("n", np.uint8(2), 2),
        ("s", np.str_("a"), "a"), ("s", Mode.SUM, "sum"),
        ("t", int, np.dtype("i8")), ("t", "bfloat16", BFLOAT16), ("t", ">f4", np.dtype("f4")),
        ("ints", [1, np.int32(2)], (1, 2)), ("ints", range(2), (0, 1)),
        ("ints", np.arange(2), (0, 1)),
        ("floats", (1, 2.5), [1.0, 2.5]),
        ("maybe", None, None), ("maybe", 0, 0),
        ("anything", {"a": 1}, {"a": 1}), ("anything", np.s_[1:, ...], np.s_[1:, ...]),
        ("axes", 1, (1,)), ("axes", np.array(1), (1,)), ("axes", np.array([1]), (1,)),
        ("count", 2.0, 2), ("count", True, 1), ("count", (4,), 4), ("count", np.array([[5]]), 5),
        ("pair", 3, (3, 3)), ("pair", [2, 3], (2, 3)),
        ("strides", 2, (2, 2)), ("strides", (1, 1, 2, 3), (2, 3)),
        ("mode", "valid", "valid"),
        ("code", np.int8, np.dtype("i1")),
    ],
)  # fmt: skip
def test_attributes_get_one_form(plain, name, given, expected):
    for _ in range(2):
        assert repr(plain.attributes(**{name: given})[name]) == repr(expected)


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("i", 1.0, "an int"), ("i", True, "an int"), ("i", None, "an int"), ("i", (1,), "an int"),
        ("f", True, "a float"), ("f", 1j, "a float"), ("f", 10**400, "a float"),
        ("b", 1, "a bool"), ("n", "1", "a number"), ("s", b"a", "a str"),
        ("t", None, "a numeric dtype"), ("t", str, "a numeric dtype"), ("t", 3, "a numeric dtype"),
        ("t", np.float32(1), "a numeric dtype"),
        ("ints", 1, r"a tuple\[int\]"), ("ints", (1, 2.0), r"a tuple\[int\]"),
        ("ints", "12", r"a tuple\[int\]"), ("ints", np.ones((1, 1), int), r"a tuple\[int\]"),
        ("maybe", 1.5, "an int or None"),
        ("count", np.nan, "an int or a float"), ("count", (1, 2), "an int or"),
        ("pair", 1.5, r"a tuple\[int\] or an int"), ("mode", 1, "a str"),
    ],
)  # fmt: skip
def test_bad_attributes(plain, name, given, expected):
    with pytest.raises(TypeError, match=f"^attributes: '{name}' must be {expected}.*, not "):
        plain.attributes(**{name: given})


def operand(given):
    return np.ones(2, given) if isinstance(given, str) else given


@pytest.mark.parametrize(
    ("op", "a", "b", "expected"),
    [
        ("rows_floating", "float16", "float32", "float32"),
        ("rows_floating", "int8", "bool", "float16"),
        ("rows_floating", "int16", 1, "float32"),
        ("rows_floating", "int64", "float16", "float64"),
        ("rows_floating", "float16", 1e3, "float16"),
        ("rows_floating", "float16", np.float64(1), "float64"),
        ("rows_floating", 1, 2, "float64"),
        ("rows_floating", "bfloat16", 2.0, "bfloat16"),
        ("rows_floating", "bfloat16", "int8", "bfloat16"),
        ("rows_floating", "bfloat16", "float16", "float32"),
        ("rows_wide", "int32", "int32", "int64"),
        ("rows_wide", "bfloat16", 1, "float32"),
        ("rows_wide", "uint64", "int8", "float64"),
        ("rows_signs", "uint8", "uint8", "uint16"),
        ("rows_signs", "bool", "bool", "int16"),
        ("rows_indexed", "float32", 1, "float32 int64"),
        ("rows_indexed", 1.0, "uint8", "float64 int32"),
        ("rows_indexed", "float16", "uint32", "float16 int64"),
        ("rows_mixed", "float32", 1.0, "float32"),
        ("rows_mixed", "float32", "int32", "float32 float64"),
        ("rows_any", "bfloat16", 1j, "complex64"),
        ("grouped", "bfloat16", "float16", "float32"),
        ("grouped", "bfloat16", "int32", "float64"),
        ("grouped", "bfloat16", "uint8", "bfloat16"),
        ("grouped", "bfloat16", 1j, "complex64"),
        ("grouped_written", "float32", "float64", "float32"),
        ("grouped_written", "int8", 3, "int8"),
        ("uncast", "int8", "float64", "int8 float64"),
        ("uncast", "float32", 2, "float32"),
        ("uncast", "float32", True, "float32 bool"),
        ("uncast", 1, 2, "int64"),
    ],
)
def test_dtype_choice(plain, op, a, b, expected):
    assert getattr(plain, op)(operand(a), operand(b)).split() == (expected.split() * 2)[:2]


def test_promotion_is_numpys(plain):
    kinds = [np.dtype(code).name for code in "?bhilBHILefdFD"] + [True, 1, 1.0, 1j]
    for a in map(operand, kinds):
        for b in map(operand, kinds):
            expected = [np.result_type(a, b).name] * 2
            assert plain.rows_any(a, b).split() == expected, (a, b)
            assert plain.grouped(a, b).split() == expected, (a, b)


@pytest.mark.parametrize(
    ("op", "a", "b", "kind", "message"),
    [
        ("rows_indexed", "float32", 1.0, TypeError, "'b' is float; "),
        ("rows_indexed", "float32", "uint64", TypeError, r"one of \(float16, int32\)"),
        ("rows_any", "uint8", -1, ValueError, "'b' must fit in uint8, not -1"),
        ("rows_any", "bfloat16", 2**70, ValueError, "'b' must fit in bfloat16"),
        ("grouped_written", "int32", 0.5, TypeError, "'a' is int32 and is never cast"),
        ("both_written", "float32", "float64", TypeError, "'b' must be float32 like 'a'"),
    ],
)
def test_no_dtype_fits(plain, op, a, b, kind, message):
    with pytest.raises(kind, match=f"^{op}: .*{message}"):
        getattr(plain, op)(operand(a), operand(b))


@pytest.mark.parametrize("sequence", [tuple, list])
def test_sequences_of_tensors_share_a_column(plain, sequence):
    for _ in range(2):
        y, parts, count = plain.stack_and_count(sequence([np.ones(2, "f2"), np.ones(2, "i2")]))
        assert_same(y, np.ones((2, 2), "f4"))
        assert (type(parts), [part.dtype for part in parts], count) == (tuple, ["f4", "f4"], 2)


def test_one_tensor_for_a_sequence(plain):
    for _ in range(2):
        assert_same(plain.stack_and_count(np.ones(3))[0], np.ones((1, 3)))


def test_out_is_only_for_single_tensors(plain):
    op, xs, out = plain.stack_and_count._find_op(), (np.ones(2),), np.empty((1, 2))
    assert op(xs, (out, None, None))[0] is out
    with pytest.raises(TypeError, match="'out' must be None for 'parts', which is of type tuple"):
        op(xs, (None, out, None))
    with pytest.raises(TypeError, match="'out' must be None for 'count', which is of type int"):
        op(xs, (None, None, out))


def test_a_written_sequence(plain):
    a, b = np.ones(2), np.ones(3)
    with pytest.raises(ValueError, match="must not overlap"):
        plain.zero_all([a, b, a[1:]])
    assert a.all()
    assert plain.zero_all([a, b]) is None
    assert not a.any()
    assert not b.any()


def test_an_argument_named_out_is_an_input(plain):
    out = np.ones(2)
    assert_same(plain.own_out(np.ones(2), out=out), np.full(2, 2.0))
    assert_same(out, np.ones(2))


def test_a_type_id_of_none_without_tensors(plain):
    assert_same(plain.ones(), np.ones(2))
    assert_same(plain.ones("int8"), np.ones(2, "i1"))
