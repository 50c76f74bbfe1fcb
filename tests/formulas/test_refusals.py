"""An operation that raises does so only if some element takes its branch."""

import numpy as np
import pytest

import opgen
from formulas.kit import assert_close, assert_same, constant, gradient, op

pytestmark = pytest.mark.slow

D, K = {"d": "float"}, {"k": "int"}
SPECS = {
    "inverse": op("y = exp(x * (1 / d)) if x > 100 else x * x", attributes=D),
    "kinds": constant(
        """
t = 10.0 ** (d + 400)
y = (
    x * t if x == 1 else c[2] if x == 2 else ops._checked(x, d) if x == 3 else x * 9**k if x == 4
    else ops._divided(x, d) if x == 5 else (x == 6 and x * (k % int_d) > 0) + 0 * x if x < 7 else x
)
""",
        attributes={**D, **K, "c": "tuple[float]", "int_d": "int"},
    ),
    "_checked": op("y = x", attributes=D, requires=["d != 0"]),
    "_divided": constant("y = x * (1 / d)", attributes=D),
    "narrow": constant("y = x + k if x < 0 else x", dtypes="int8", attributes=K),
    "by_row": op("y = sum(x * (b * (1 / d)) if x > 100 else x)", "x: b", attributes=D),
    "powers": constant("y = sum(a**b) if a > 2 else 0", "a: b:", "y:", "int32"),
    "written": op("y = x", attributes=D, grad="x.grad = y.grad * (1 / d) if x > 100 else y.grad"),
    "both": constant("y = x * (1 / d) if x > 100 else 1 / d", attributes=D),
}


def test_an_untaken_branch_raises_nothing_at_any_order(ops):
    x = np.full(19, 2.0)

    def function(x):
        return ops.inverse(x, 0)

    assert_same(function(x), x * x)
    assert_same(gradient(function, x), 2 * x)
    assert_same(opgen.jvp(function, (x,), (x,))[1], 2 * x * x)
    assert_same(opgen.vmap(opgen.grad(opgen.grad(function)))(x), np.full(19, 2.0))
    assert_same(function(x[:0]), x[:0])
    assert_close(ops.inverse(200.0, 100), np.exp(2))


@pytest.mark.parametrize("length", [1, 19, 100_000])
def test_one_element_that_takes_it_raises(ops, length):
    x = np.full(length, 2.0)
    x[-1] = 101
    for call in (
        ops.inverse,
        opgen.vmap(ops.inverse, (0, None)),
        lambda *a: gradient(ops.inverse, *a),
    ):
        with pytest.raises(ValueError, match=r"inverse.*: division by zero"):
            call(x, 0)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (1, "out of range"),
        (2, r"requires an item c\[2\]"),
        (3, "requires d != 0 for _checked"),
        (4, "too large"),
        (5, "division by zero"),
        (6, "division by zero"),
    ],
)
def test_each_kind_of_error(ops, x, message):
    faulty = {"d": 0, "k": 400, "c": (1, 2), "int_d": 0}
    assert_same(ops.kinds(np.array([0.0, 9]), **faulty), np.array([0.0, 9]))
    with pytest.raises(ValueError, match=f"kinds: .*{message}"):
        ops.kinds(np.array([9.0, x]), **faulty)
    assert_close(ops.kinds(float(x), -400, 1, (1, 2, 3), 2), [1, 3, 3, 36, -1 / 80, 1][x - 1])


def test_an_integer_that_does_not_fit(ops):
    assert_same(ops.narrow(np.int8([1, 2]), 300), np.int8([1, 2]))
    assert_same(ops.narrow(np.int8([-1, 2]), 100), np.int8([99, 2]))
    with pytest.raises(ValueError, match=r"narrow: .*does not fit"):
        ops.narrow(np.int8([1, -2]), 300)


def test_branches_along_a_row(ops):
    x, b = np.array([[1.0, 2], [3, 4]]), np.ones(2)
    assert_same(ops.by_row(x, b, 0), np.array([3.0, 7]))
    assert_same(gradient(ops.by_row, x, b, 0, argnums=1), np.zeros(2))
    with pytest.raises(ValueError, match="division by zero"):
        ops.by_row(x * 26, b, 0)


def test_a_sum_of_powers_counts_whole_wherever_it_is_taken(ops):
    assert_same(ops.powers(np.int32([2, 3]), np.int32([3, 2])), np.int32([0, 17]))
    assert_same(ops.powers(np.int32([2, 1]), np.int32([-3, 2])), np.int32([0, 0]))
    with pytest.raises(ValueError, match="negative integer power"):
        ops.powers(np.int32([2, 3]), np.int32([-3, 2]))


def test_a_written_gradient(ops):
    assert opgen.grad(ops.written)(2.0, 0) == 1
    with pytest.raises(ValueError, match="division by zero"):
        opgen.grad(ops.written)(101.0, 0)


def test_what_both_branches_need_always_raises(ops):
    with pytest.raises(ValueError, match="division by zero"):
        ops.both(2.0, 0)
