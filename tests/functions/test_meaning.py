"""An op gives what its plain function gives, or it raises."""

import numpy as np
import pytest

from functions.plain import assert_as_plain, defined
from opgen_build import op

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(0)
ARGUMENTS = {
    "x": RANDOM.normal(size=6),
    "y": RANDOM.normal(size=6),
    "s": RANDOM.normal(size=6).astype("float32"),
    "m": RANDOM.normal(size=(4, 4)),
    "r": RANDOM.normal(size=(3, 6)).astype("float32"),
    "one": np.array([[2.0], [3.0], [5.0]]),
    "u": np.array([200, 100, 7, 255, 0, 31], "uint8"),
    "ids": np.array([3, 0, 3, 5], "int32"),
    "gaps": np.array([1.0, np.nan, 3.0, 0.0]),
    "k": 3,
    "c": 0.1,
    "z": 1 - 2j,
    "taps": (0.25, 0.5, 0.25),
    "mode": "sum",
    "absent": None,
}
# The parameters, and the body.
SAME = {
    "a loop's variable is weak": ("s", """
        return np.array([s[i] * i + 0.5 / (i + 1) for i in range(6)])
    """),
    "numbers that stay Python's": ("s", """
        t, total = 0.0, 0
        for i, v in enumerate(s):
            t += 0.1 * i
            total += v * t
        return (t, total, s * t, s * float(s[0]), s * math.sqrt(t), s * s[1].item(),
                s / len(s[s > 0]))
    """),
    "numbers that become NumPy's": ("s, c", """
        return s * np.sqrt(c), s * np.float64(c), s + np.zeros(6), s * c
    """),
    "two precisions": ("s, x", "t = s * s\nt += x\nreturn t, t * x, (s / 3).sum(), s @ s, s @ x"),
    "small integers wrap": ("u, k", """
        h = k
        for i in range(len(u)):
            h = u[0] * h + u[i] + i
        return h, sum(u), u.sum(), u + 100, u / 2, np.sqrt(u), u * 1.5
    """),
    "Python's bools add": ("x", """
        n = 0
        for i in range(6):
            n += (i > 1) + (i > 3) - (not x[i] > 0)
        return n, (x[0] > -9) + (x[1] > -9)
    """),
    "and and or give operands": ("gaps", """
        return gaps[3] or 7.0, gaps[0] and gaps[2], gaps[0] > 2 or gaps[2]
    """),
    "max keeps only a first NaN": ("gaps", """
        top = 0.0
        for v in gaps:
            top = max(top, v)
        return top, max(gaps[1], 5.0), min(2.0, gaps[1], gaps[0]), np.max(gaps), max(gaps[2:])
    """),
    "built-ins": ("r, x, k", """
        return (sum(r), sum(v * v for v in x), sum(1 for v in x if v > 0) * r[0], round(x[0] * 10),
                divmod(-7 * len(x[x > 0]), k), abs(-k), any(v > 1 for v in x), all(x), pow(x, 2))
    """),
    "returns anywhere": ("x, c", """
        if len(x) == 0:
            return -1, 0.0
        for i in range(len(x)):
            for j in range(i):
                if x[i] - x[j] > c:
                    return i, x[j]
        return -1, 0.0
    """),
    "returns an array that its loop writes": ("x, c", """
        y = x.copy()
        for _ in range(3):
            for i in range(1, len(x)):
                y[i] += y[i - 1] ** 2
                if y[i] > c:
                    return y[::-1]
        y[0] = 7
        return y
    """),
    "nested results": ("x", "return x + 1, (x[0], None, [x[1:], 2]), x"),
    "in place": ("x, y, s", "x += y\ny[1:] = x[:-1]\ns *= x\nfor _ in y:\n    x /= 2\nreturn x"),
    "written and then rebound": ("x", "x[0] = 5\nx = x * 2\nx[1] = 7\nreturn x"),
    "a gathered row is a copy": ("x, ids", "t = x[ids]\nt[0] = 1\nreturn t"),
    "a copy is not the argument": ("x, k", "x = x.copy()\nx[0] = 1\nk += 1\nreturn x * k"),
    "helpers that write": ("x", """
        def swap(a, i, j):
            a[i], a[j] = a[j], a[i]

        def sink(a, i):
            while i > 0 and a[i - 1] > a[i]:
                swap(a, i, i - 1)
                i -= 1
            a *= 1.5
            return i

        before, moves = x * 1, 0
        for i in range(len(x)):
            place = sink(x, i)
            moves += place
        swap(before, 0, 1)
        return before, moves
    """),
    "named rows": ("m, x, k", """
        for i in range(len(m)):
            j = 1
            row = m[i, j:]
            j = 0
            row[0] = m[i, 2] + m[j, 1]
            row *= row[0]
            row[1:] += m[i, 1]
        return m.sum()
    """),
    "everyday idioms": ("s, x, ids", """
        assert x.shape == s.shape and x.shape != (len(x), 1)
        x[ids] -= 1
        total = np.zeros((), np.float32)
        total += x[0]
        return total, np.finfo(s.dtype).eps * s, sum(x[i] * 2**-i for i in range(len(x)))
    """),
    "out, fill": ("x, y", "np.multiply(x, x, x)\nt = np.empty(6)\nt.fill(2)\nnp.add(x, t, out=y)"),
    "axes of size 1": ("r, one", "return r * one, one @ r[:1], one.T"),
    "attributes": ("s, taps, z, absent", """
        if absent is not None:
            return absent
        return (sum(w * s[i:i + 4] for i, w in enumerate(taps)), s * z, z.real * s,
                taps[len(s[s > 9])] * s)
    """),
    "an attribute decides a rank": ("r, mode, k", """
        if mode == "sum":
            return r.sum(axis=k - 2)
        return r
    """),
    "sizes that happen to be equal": ("x, y", "return x if x[0] > y[0] else y"),
    "statements": ("x, k", """
        "A docstring."
        assert k > 0, "k must be positive"
        total: float = 0
        with np.errstate(all="ignore"):
            np_, fail, ops = x / 0, 2, 3
        if k > 100:
            raise KeyError(f"{k} is large")
        del total
        return np_ * fail * ops
    """),
    "arrangements": ("m, x, k", """
        return (m.ravel(), m.T.flatten(), np.expand_dims(m, 1).squeeze(1), np.tile(x, (2, k)),
                np.moveaxis(m[None], 0, -1), np.repeat(m, k, 1), x.repeat(2),
                np.swapaxes(m[None], 2, 0),
                np.hstack([x, 1.0]), np.vstack((x, x)), np.identity(k), np.diag(m), np.diag(x))
    """),
    "grids": ("x, u, k", """
        i, j = np.mgrid[1:k, 0:4]
        return (i, j, np.mgrid[0:k], *np.meshgrid(x, u[:2]), np.meshgrid(x, u, indexing="ij")[1],
                np.subtract.outer(x, u), np.linspace(0, 7, k, dtype=np.int32), np.shape(x)[0])
    """),
    "statistics": ("r, x, y, ids, k", """
        return (np.histogram(x, k), np.histogram(r, 4, (-1, 1)), np.histogram(x, k, weights=y)[0],
                np.histogram(ids, 5), np.cov(r), np.cov(r, rowvar=False), np.count_nonzero(ids),
                np.vdot(x * 1j, y))
    """),
    "linear algebra": ("m", """
        a = m @ m.T + np.eye(4)
        return (np.linalg.cholesky(a), np.linalg.solve(m + 3 * a, m[0]), np.linalg.inv(a[::-1]),
                np.linalg.det(np.stack([m, a])))
    """),
}  # fmt: skip
REFUSED = {
    "t = x\nt += 1\nreturn x": "would also change",
    "t = x * 1\nv = t\nv += 1\nreturn t": "would also change 't'",
    "t = np.asarray(x)\nt[0] = 1\nreturn x": "would also change",
    "def g(a, b):\n    a[0] = 1\n    return b[0]\nreturn g(x, x)": "would also change",
    "def g(a):\n    a[0] = 9\n    return 1\nreturn x[0] + g(x)": "would also change",
    "def g(a):\n    a[0] = 9\n    return x[0]\nreturn g(x)": "would also change",
    "for _ in range(k):\n    x, y = y, x\n    x[0] += 1": "would also change",
    "t = x.conj()\nt *= 2\nreturn t": "would also change",
    "t = np.float64(x)\nt *= 2\nreturn t": "would also change",
    "m = np.outer(x, y)\nd = np.diag(m)\nm[0, 0] = 1\nreturn d": "would also change",
    "s = np.array(0.0)\nt = s\ns += x[0]\nreturn t": "would also change",
    "t = x[ids]\nt[0] = 1\nr = y[1:]\ny = x * 1\nr[0] = 2\nreturn t": "would also change",
    "return x[x > 0]": "shape of a result is not known",
    "return x if x > 0 else 0": "np.where",
    "return x > 0 and y > 0": "must be a scalar",
    "return 0 < x < 1": "join them with &",
    "return x.sum() if x[0] > 0 else x": "scalar on one path",
    "ids *= 1.5": "cannot take",
    "ids[1:] += 0.5": "cannot take",
    "y[i] = x[i]": "'i' is not defined",
    "print(x)": "cannot use print",
    "return np.fft.fft(x)": "cannot use np.fft.fft",
    "return np.union1d(x, x)": "no np.union1d",
    "return np.foo(x)": "there is no np.foo",
    "return [v for v in x]": "cannot return this",
    "global g\ng = x": "from outside",
    "t = x + 1": "has no result",
    "return f(x, y, ids, k)": "cannot call itself",
}
RAISES = {
    "a, b = 0, 1\nfor _ in range(40 * k):\n    a, b = b, a + b\nreturn a": "outgrows 64 bits",
    "p = 1\nfor i in range(1, 10 * k):\n    p *= i\nreturn p % 7": "outgrows 64 bits",
    "b = ids[0].astype(np.uint8) if k < 0 else 255\nreturn (b + 1) / 2": "on some paths",
    "return max(ids[0].astype(np.uint8), 16) * 20": "on some paths",
    "b = 10**9\nfor e in ids:\n    if e > 9:\n        b = e\nreturn b * 3": "on some paths",
    "return sum(1 / i for i in range(k))": "divide by zero",
    "return max(x * np.nan)": "meets a NaN",
    "return sum(ids[0].astype(np.int8) + 100 * i for i in range(k))": "200 does not fit in int8",
    "assert k < 0, 'k is too large'\nreturn x": "k is too large",
    "return np.linalg.inv(np.outer(x, 0 * y))": "singular",
}


def as_op(parameters, body):
    lines = body.strip("\n").rstrip().split("\n")
    indented = lines if lines[0].startswith(" ") else [f"    {line}" for line in lines]
    return op(defined("\n".join([f"def f({parameters}):", *indented])))


def given(parameters):
    found = (ARGUMENTS[name] for name in parameters.split(", "))
    return [each.copy() if isinstance(each, np.ndarray) else each for each in found]


@pytest.mark.parametrize("name", SAME)
def test_it_gives_what_python_gives(name):
    assert_as_plain(as_op(*SAME[name]), *given(SAME[name][0]))


@pytest.mark.parametrize("body", REFUSED)
def test_a_refusal_points_at_the_cell(body):
    with pytest.raises(TypeError, match=REFUSED[body]) as caught:
        as_op("x, y, ids, k", body)(*given("x, y, ids, k"))
    assert str(caught.value).startswith("<cell ")


@pytest.mark.parametrize("body", RAISES)
def test_where_a_kernel_cannot_follow_it_raises(body):
    with pytest.raises(ValueError, match=RAISES[body]):
        as_op("x, y, ids, k", body)(*given("x, y, ids, k"))


def test_constants_and_functions_from_outside():
    text = """
        from numpy import exp as grow, pi
        from types import SimpleNamespace
        from scipy.special import psi

        SCALE, WEIGHTS = np.float32(-2), np.array([[1, 2], [3, 4]], "int16")
        TABLE = np.arange(256) ** 2
        config, OPTIONS = SimpleNamespace(rate=-0.5, kind=np.float32), {"top": np.inf}

        def shifted(a, by=pi):
            return a + by

        def relu(a, *, low=-1):
            return np.maximum(a, low)

        @op("()->()")
        def double(a):
            return 2 * a

        def make(offset):
            def f(x, u, math):
                total = 0.0
                for i in range(len(u)):
                    total += TABLE[u[i]] + double(x[i])
                small = np.finfo(np.float32).eps
                return (grow(x * config.rate ** 2) + offset, relu(x), relu(x, low=0), shifted(x),
                        psi(x), WEIGHTS.T * SCALE, total * math, np.ones(2, config.kind),
                        OPTIONS["top"], small)
            return f

        f = make(1.5)
    """
    assert_as_plain(op(defined(text)), *given("x, u, k"))


def test_arrays_that_properties_make_stay_apart():
    text = """
        class Layer:
            weights = property(lambda self: np.full(6, 2.0))
            biases = property(lambda self: np.full(6, 10.0))

        layer = Layer()

        def f(x):
            return x * layer.weights + layer.biases
    """
    assert_as_plain(op(defined(text)), *given("x"))


def test_no_variable_hides_a_function_from_outside():
    text = """
        from scipy import special

        def scale(a):
            return 2 * a

        def stretched(a, scale=1.0, math=0.0):
            return a * scale + math

        def spread(a, gamma):
            return special.gamma(a) * gamma

        def f(x):
            def erf(a):
                return 1 - special.erf(a)

            gamma = lambda a: 2 * a
            return (scale(x), stretched(x, scale=3.0, math=1.0), erf(x), spread(x, gamma=0.5),
                    gamma(x) + special.gamma(x))
    """
    assert_as_plain(op(defined(text)), *given("x"))


def test_a_function_that_was_written_for_numba():
    text = """
        @numba.njit
        def twice(a):
            return 2 * a

        @numba.njit
        def f(x):
            total = 0.0
            for i in numba.prange(len(x)):
                total += twice(x[i])
            return total
    """
    assert_as_plain(op(defined(text, numba=pytest.importorskip("numba")).py_func), *given("x"))


def test_max_and_min_keep_the_first_of_two_zeros():
    text = """
        def f(a, b):
            found = np.empty((4, len(a)))
            for i in range(len(a)):
                found[0, i], found[1, i] = max(a[i], b[i]), min(a[i], b[i])
                found[2, i] = max(a[i], 0.0)
            last = 1.0
            for i in range(len(a)):
                found[3, i] = last = min(a[i], b[i], abs(last))
            return np.copysign(1.0, found)
    """
    a, b = RANDOM.choice([0.0, -0.0], (2, 40))
    assert_as_plain(op(defined(text)), a, b)
