"""Everyday NumPy under `op`: writes through rows, statistics, signals, and hints that fit."""

import re

import numpy as np
import pytest

import opgen
from functions.plain import assert_as_plain
from functions.test_meaning import as_op, given

pytestmark = pytest.mark.slow

SAME = {
    "rows": ("m, r, x", """
        for row in r:
            row *= 2
        for i, (line, w) in enumerate(zip(reversed(m), x)):
            line -= line.mean()
            line[0], line[i] = line[i], line[0] * w
            if line[1] > 0:
                continue
            line /= 2
        t = np.stack([m, m])
        for plane in t:
            for each in plane:
                each += plane[0, 0]
        return t
    """),
    "items that are no rows": ("x, s, taps, k", """
        total = 0.0
        pair = s * 2, s[:2] * 3
        for _ in range(k):
            for v in x:
                v -= 1
                total += v * v
            for w in taps:
                w *= 2
                s = s * w
        for part in pair:
            part += 1
            total += part[0]
        return total, s
    """),
    "a write that is not reached": ("x, y, absent", """
        if absent is not None:
            x[0] = 1
        y[0] = 3
        return x * 2
    """),
    "characters": ("ids", "return (ids + 70 == ord('G')).sum()"),
    "a name that only an inner def assigns": ("x, k", """
        t = x * 2
        def outer():
            def inner():
                t = 3.0
                return t
            return t * inner()
        for _ in range(k):
            t = t + 1
        return outer()
    """),
    "diagonals": ("m, r, k", """
        np.fill_diagonal(m, m.sum(1))
        np.fill_diagonal(m[1:], k)
        np.fill_diagonal(r, [1, 2])
    """),
    "medians": ("x, r, u, gaps", """
        return (np.median(r, 0), np.median(r[:, 1:], axis=-1, keepdims=True), np.median(u),
                np.median(gaps), np.nanmedian(gaps), np.median(x[x > 0]))
    """),
    "counts and averages": ("x, r, s, u, ids, gaps, k", """
        return (np.bincount(ids, minlength=7), np.bincount(ids, x[:4], 2 * k),
                np.bincount(ids).argmax(), np.average(r, 1, s * s), np.average(u, weights=s * s),
                np.average(s), np.ptp(u), np.ptp(r, 1), np.nanprod(gaps[:3]))
    """),
    "signals": ("x, y, s, u, z, taps", """
        return (np.convolve(x, s[:4]), np.convolve(s[:2], s, "same"), np.convolve(u, u, "valid"),
                np.convolve(x > 0, y > 0), np.convolve(s, taps, mode="same"),
                np.correlate(x, y * z, "full"), np.correlate(x[:2], y, "same"),
                np.correlate(x, y[:4], "same"), np.correlate(x[:3], y))
    """),
    "quantiles": ("x, r, u, gaps, c", """
        return (np.percentile(x, 30), np.percentile(r, [10, 50, 100], axis=1), np.quantile(u, c),
                np.quantile(r, 0.75, 0), np.quantile(gaps, 0.5), np.percentile(u, (0, 62.5)),
                np.quantile(r, c), np.quantile(r, x[0] ** 2 % 1))
    """),
    "calculus": ("x, y, s, r, u, z, taps, c", """
        return (np.trapezoid(y, x), np.trapezoid(r, dx=c, axis=0), np.trapezoid(r, r * r),
                np.trapezoid(u), np.gradient(s), np.gradient(u, c), np.gradient(r, 2, axis=0),
                np.polyval(x, r), np.polyval(s, x * z), np.polyval(taps, s), np.polyval(s, c),
                np.polyval(u, u), np.unwrap(x * 4), np.unwrap(r * 5, axis=0))
    """),
    "running extremes": ("r, u, gaps", """
        return (np.maximum.accumulate(r), np.minimum.accumulate(r, axis=1),
                np.maximum.accumulate(gaps), np.minimum.accumulate(u))
    """),
    "picking": ("x, m, r, ids, k", """
        return (np.fliplr(r), np.flipud(r), np.diagonal(m), np.diagonal(r, 2), np.diagonal(r, -1),
                np.broadcast_to(x, (k, 6)), np.take(r, ids), np.take(r, ids.reshape(2, 2), 1),
                np.take(r, 1, 0), np.unravel_index(r.argmax(), r.shape), np.inner(r, r),
                np.unravel_index(ids, (2, k)), np.inner(x, x), np.divmod(ids, k))
    """),
    "sets": ("x, r, u, ids, gaps, taps", """
        twice = np.append(gaps, gaps)
        return (np.isin(u, ids), np.isin(ids[0], [1, 3]), np.unique(ids)[1], len(np.unique(twice)),
                np.unique(r > 0).sum(), np.flatnonzero(r > 0)[-1], len(np.flatnonzero(ids)),
                np.digitize(r, np.sort(x)), np.digitize(ids, [0, 3, 4], right=True))
    """),
    "joining": ("x, s, r, u", """
        return np.append(s, 1.0), np.append(u, r), np.append(r, r, 1), np.column_stack((x, r.T))
    """),
}  # fmt: skip
REFUSED = {
    "for row in m:\n    m[1, 0] += 1\n    row[1] = row[0]": "would also change 'row'",
    "for row in m:\n    m = m * 2\n    row *= 2\nreturn m": "would also change",
    "np.fill_diagonal(m, m[::-1, 0])": "would also change",
    "def g(a):\n    a[0] = 9\nt = m\ng(m)\nreturn t": "would also change",
    "return np.bincount(m[0], minlength=3)": "a vector of integers",
    "return np.bincount(ids)": "shape of a result is not known",
    "np.add.at(m[0], ids, 1)": "in a loop over i",
    "return np.nonzero(ids)": r"write np\.flatnonzero\(a\)",
    "return np.unique(ids)": "shape of a result is not known",
    "return np.gradient(m)": "one axis",
    "return np.kron(m, m)": "outside the op",
    "return m[0, 0][0]": "a signature omits",
    "return np.arange(0, 3, 0.5, dtype=int)": "a whole start and step",
    "return m << 1": r"\.astype\(int\)",
}
RAISES = {
    "return np.bincount(ids, minlength=5)": "not below `minlength`",
    "return np.average(ids, weights=0 * ids)": "add up to zero",
    "return np.percentile(m, 101)": "outside 0 to 100",
    "return np.digitize(m, ids)": "must not fall",
    "return np.unravel_index(ids, (2, 2))": "out of range",
    "np.fill_diagonal(ids, 0)\nm[0] = 1": "takes a matrix",
}


@pytest.mark.parametrize("name", SAME)
def test_it_gives_what_python_gives(name):
    assert_as_plain(as_op(*SAME[name]), *given(SAME[name][0]))


@pytest.mark.parametrize("body", REFUSED)
def test_a_refusal_names_nothing_of_specs(body):
    with pytest.raises(TypeError, match=REFUSED[body]) as caught:
        as_op("m, ids", body)(*given("m, ids"))
    assert not re.search(r"rw_write|notation| body|dtype_formats|tensor\[", str(caught.value))


@pytest.mark.parametrize("body", RAISES)
def test_where_a_kernel_cannot_follow_it_raises(body):
    with pytest.raises(ValueError, match=RAISES[body]):
        as_op("m, ids", body)(*given("m, ids"))


def test_the_gradient_agrees_with_differences():
    body = """
        t = m.copy()
        np.fill_diagonal(t, np.bincount(ids % 4, m[0], 4))
        for row in t:
            row *= np.median(row)
        t[2] += np.percentile(t, 30, 0) * np.polyval(t[0], np.maximum.accumulate(t[1]))
        t[3] += np.trapezoid(np.gradient(np.unwrap(t * 3), axis=0), t[0])
        return np.average(np.convolve(t[3], t[1, :2], "same"), weights=t[2] ** 2)
    """
    function, (m, ids) = as_op("m, ids", body), given("m, ids")
    steps, plain = 1e-6 * np.eye(m.size).reshape(-1, *m.shape), function.__wrapped__
    expected = [(plain(m + step, ids) - plain(m - step, ids)) / 2e-6 for step in steps]
    np.testing.assert_allclose(opgen.grad(function)(m, ids).ravel(), expected, 1e-6, 1e-8)
