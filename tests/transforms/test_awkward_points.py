"""Ties, powers at zero and products with a zero, in traced NumPy code and in the library.

Each function is checked in both modes, and to second order in all four ways. The reference is
mpmath's central difference, which at a kink gives the mean of the two slopes: an even split.
"""

import mpmath
import numpy as np
import pytest

import opgen_ops as ops
from opgen import grad, jvp, vjp, vmap


def reverse(f):
    def jacobian(x):
        y, pullback = vjp(f, x)
        basis = np.eye(y.size, dtype=y.dtype).reshape(y.size, *y.shape)
        return vmap(lambda seed: pullback(seed)[0])(basis).reshape(*y.shape, x.size)

    return jacobian


def forward(f):
    return lambda x: vmap(lambda v: jvp(f, (x,), (v,))[1], 0, -1)(np.eye(x.size, dtype=x.dtype))


def exact(reference, point, order):
    def partial(*places):
        counts = tuple(map(places.count, range(len(point))))
        return float(mpmath.diff(reference, point, counts))

    with mpmath.workdps(40):
        return np.vectorize(partial)(*np.indices([len(point)] * order))


def norm(order):
    return lambda *x: sum(abs(each) ** order for each in x) ** (mpmath.mpf(1) / order)


def product(*x):
    return mpmath.fprod(x)


def running_products(*x):
    return sum(product(*x[: end + 1]) for end in range(len(x)))


def segment_product(x):
    return ops.unsorted_segment_prod(x, np.zeros(x.shape, int), 1)[0]


SMOOTH = [
    *((lambda x, p=p: x[0] ** p, lambda x, p=p: x**p, [0]) for p in (0, 1, 2, 3)),
    *((lambda x, p=p: x[0] ** p, lambda x, p=p: x**p, [1e-310]) for p in (0, 1)),
    (lambda x: (x ** np.arange(4)).sum(), lambda a, b, c, d: 1 + b + c**2 + d**3, [0, 0, 0, 0]),
    (lambda x: x[0] ** x[1], lambda x, p: x**p, [2, 0]),
    (lambda x: x[0] ** x[1], lambda x, p: abs(x) ** p, [0, 4]),
    (lambda x: np.float_power(x[0], 2), lambda x: x**2, [0]),
    *(
        (f, reference, point)
        for f, reference in [
            (np.prod, product),
            (lambda x: x.reshape(2, 2).prod(), product),
            (ops.reduce_prod, product),
            (segment_product, product),
            (lambda x: np.cumprod(x).sum(), running_products),
        ]
        for point in ([2, 0, 7, 3], [0, 5, 0, 3], [0, 0, 0, 1])
    ),
    (lambda x: np.hypot(*x), norm(2), [0, 2]),
    (np.linalg.norm, norm(2), [0, 2]),
    (lambda x: np.linalg.norm(x, 2), norm(2), [0, 2]),
    (lambda x: np.linalg.vector_norm(x[None], ord=3), norm(3), [0, 2, -1]),
    (lambda x: np.linalg.norm(x, 4), norm(4), [0, 2, -1]),
    (np.std, lambda *x: norm(2)(*(each - sum(x) / 3 for each in x)) / mpmath.sqrt(3), [1, 2, 3]),
]
KINKED = [
    *(
        (f, reference, [3, 3])
        for reference, functions in [
            (max, [np.max, ops.reduce_max, lambda x: np.linalg.norm(x, np.inf)]),
            (min, [np.min, ops.reduce_min]),
            (max, [lambda x, f=f: f(*x) for f in (np.maximum, np.fmax, ops.maximum)]),
            (min, [lambda x, f=f: f(*x) for f in (np.minimum, np.fmin, ops.minimum)]),
            (max, [lambda x: ops.unsorted_segment_max(x, [0, 0], 1)[0]]),
        ]
        for f in functions
    ),
    *(
        (lambda x: np.clip(*x), lambda x, low, high: min(max(x, low), high), point)
        for point in ([1, 1, 2], [2, 1, 2])
    ),
    *((lambda x, f=f: f(x[0]), abs, [0]) for f in (abs, np.fabs)),
    (lambda x: np.hypot(*x), norm(2), [0, 0]),
    (np.linalg.norm, norm(2), [0, 0]),
    *((lambda x, p=p: np.linalg.norm(x, p), norm(p), [0, 0]) for p in (1, 2, 3)),
    (np.std, lambda a, b: abs(a - b) / 2, [3, 3]),
]


def check(f, point, gradient, hessian):
    x, modes = np.array(point, float), (forward, reverse)
    for inner in modes:
        np.testing.assert_allclose(inner(f)(x), gradient, 1e-13, 1e-13)
        for outer in modes:
            np.testing.assert_allclose(outer(inner(f))(x), hessian, 1e-13, 1e-13)


@pytest.mark.parametrize(("f", "reference", "point"), SMOOTH)
def test_smooth_functions_at_zero(f, reference, point):
    check(f, point, exact(reference, point, 1), exact(reference, point, 2))


@pytest.mark.parametrize(("f", "reference", "point"), KINKED)
def test_a_kink_has_the_mean_slope_and_no_curvature(f, reference, point):
    check(f, point, exact(reference, point, 1), 0)


@pytest.mark.parametrize("f", [np.max, ops.reduce_max])
def test_three_ties_a_nan_and_an_infinite_slope(f):
    np.testing.assert_allclose(grad(f)(np.array([3.0, 3, 1, 3])), [1 / 3, 1 / 3, 0, 1 / 3])
    assert np.isnan(grad(f)(np.array([1, np.nan]))).all()
    np.testing.assert_array_equal(grad(lambda x: np.sqrt(f(x)))(np.array([0.0, -1])), [np.inf, 0])
    assert jvp(f, (np.array([1.0, 2]),), (np.array([np.inf, 5]),))[1] == 5


def test_a_partial_product_may_be_out_of_range():
    x = np.array([0.1] * 30 + [10] * 60, "float32")
    expected = np.prod(x, dtype=float) / x
    np.testing.assert_allclose(grad(lambda x: np.cumprod(x)[-1])(x), expected, 1e-6)
    np.testing.assert_allclose(grad(np.prod)(x), expected, 1e-6)
