"""Two references for `jet`: mpmath, and forward mode applied over and over."""

import math

import mpmath as mp
import numpy as np

import opgen


def line(x, order, direction=1):
    """The series of a straight line through x."""
    return [direction * np.ones_like(x), *[np.zeros_like(x)] * (order - 1)]


def coefficients(f, x, order):
    """The Taylor coefficients of f(x + t), from the first on."""
    return np.array(opgen.jet(f, [x], [line(x, order)], factorial_scaled=False)[1])


def exact_coefficients(f, order, digits=40):
    """Those of f(t), which gives an mpmath number."""
    with mp.workdps(digits):
        return np.array([float(each) for each in mp.taylor(f, 0, order, chop=False)[1:]])


def drawn_series(primals, order):
    random = np.random.default_rng(1)

    def term(x):
        real, imaginary = random.uniform(-1, 1, (2, *np.shape(x)))
        return np.asarray(real + 1j * imaginary if np.iscomplexobj(x) else real, x.dtype)

    return [[term(x) for _ in range(order)] for x in primals]


def by_jvp(f, primals, series):
    """What `jet` should give for an `f` with one result. Its cost is exponential in the order."""

    def along_the_curve(t):
        def point(x, terms):
            power = t.astype(x.real.dtype)
            for k, term in enumerate(terms, 1):
                x, power = x + power * (term / math.factorial(k)), power * t.astype(power.dtype)
            return x

        return f(*map(point, primals, series))

    def slope(inner):
        return lambda t: opgen.jvp(inner, [t], [1.0])[1]

    derivative, found = along_the_curve, []
    for _ in series[0]:
        derivative = slope(derivative)
        found.append(derivative(np.float64(0)))
    return found


def check_against_jvp(f, *primals, order=3, tolerance=1e-9):
    series = drawn_series(primals, order)
    value, terms = opgen.jet(f, primals, series)
    expected = [f(*map(np.copy, primals)), *by_jvp(f, primals, series)]
    for actual, wanted in zip([value, *terms], expected, strict=True):
        assert_near(actual, wanted, tolerance)


def assert_near(actual, expected, tolerance=1e-9):
    """Equal in shape and dtype, and near in proportion to the largest element."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    scale = max(np.max(abs(expected), initial=0), 1)
    np.testing.assert_allclose(actual, expected, 0, tolerance * scale, False, strict=True)


def check_nesting(f, x, order=2):
    """`jet` inside and around each transform, for an `f` of one array."""
    (series,), batch = drawn_series([x], order), np.stack([x, 0.8 * x[::-1]])

    def outputs(jet, f=f):
        def last_two(x, first):
            terms = jet(f, [x], [[first, *series[1:]]])
            return terms[-1] + np.sin(terms[-2])

        return last_two

    def by_jet(*args):
        return opgen.jet(*args)[1]

    ours, theirs, first = outputs(by_jet), outputs(by_jvp), series[0]
    expected = theirs(x, first)
    other = theirs(batch[1], first)
    assert_near(opgen.vmap(ours, (0, None))(batch, first), [expected, other])
    assert_near(opgen.vmap(ours, (None, 0))(x, batch), [theirs(x, each) for each in batch])
    assert opgen.infer(ours, x, first) == opgen.TensorSpec(expected.shape, expected.dtype)
    steps = x[::-1], series[1]
    slope = opgen.jvp(theirs, (x, first), steps)[1]
    assert_near(opgen.jvp(ours, (x, first), steps)[1], slope)
    assert_near(opgen.jet(ours, (x, first), [[each, 0 * each] for each in steps])[1][0], slope)
    gradients = opgen.grad(lambda *args: (ours(*args) * expected).sum(), (0, 1))(x, first)
    assert_near(sum(map(np.vdot, gradients, steps)), np.vdot(slope, expected))
    for inner in (
        lambda x: opgen.vmap(f)(np.stack([x, 0.8 * x[::-1]])),
        opgen.grad(lambda x: np.sin(f(x)).sum()),
        lambda x: opgen.jvp(f, [x], [x * x])[1],
        lambda x: opgen.jet(f, [x], [[x * x, x]])[1][1],
        lambda x: np.zeros(opgen.infer(f, x).shape) + f(x),
    ):
        check_against_jvp(inner, x, order=2)
