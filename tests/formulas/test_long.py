"""Formulas too long for one C function, against the same steps in NumPy."""

import re

import numpy as np
import pytest

from formulas.kit import assert_close, assert_same, constant, gradient, op
from opgen_build.render.native_files import render_formulas
from opgen_build.render.views import PackageView

pytestmark = pytest.mark.slow

STEPS = np.linspace(0.001, 0.003, 420).tolist()
TERMS = 70


def lines(*parts):
    return "\n".join(line for part in parts for line in ([part] if type(part) is str else part))


def euler(steps, make=op):
    return make(lines("t = x", (f"t = t + {h} * (b - t * t)" for h in steps), "y = t"), "x b")


def series(count):
    """Its last sweep needs every power that the first one computed."""
    powers = (f"p{k + 1} = p{k} * x" for k in range(count))
    terms = (f"t = t * s + p{k}" for k in range(count))
    text = lines("p0 = x + arange(n) / n", powers, f"s = mean(p{count}) * b", "t = 0", terms)
    return constant(lines(text, "y = t", "same = x"), "x: b", "y: same:")


def moments(count):
    terms = (f"t = t + sum(x * {k} > 1)" for k in range(count))
    return constant(lines("t = 0", terms, "y = t"), "x:", dtypes=["float64 -> int64"])


NAMES = [f"x{index}" for index in range(TERMS)]
SPECS = {
    "euler": euler(STEPS),
    "series": series(TERMS),
    "moments": moments(TERMS),
    "wide": constant(f"y = {' + '.join(NAMES)} + x0 ** x1", " ".join(NAMES), dtypes="int32"),
}


def test_a_long_chain_and_its_gradient(ops):
    x, b = np.random.default_rng(0).uniform(0.1, 2, (2, 1003))
    t, by_x, by_b = x, 1, 0
    for h in STEPS:
        t, by_x, by_b = t + h * (b - t * t), by_x * (1 - 2 * h * t), by_b * (1 - 2 * h * t) + h
    assert_same(ops.euler(x, b), t)
    assert_close(gradient(ops.euler, x, b, argnums=(0, 1)), [by_x, by_b], rtol=1e-12)
    assert_same(ops.euler(x, b, out=x), t)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 1), (37, 21), (3, 300), (1, 70_001)])
def test_many_values_kept_between_sweeps(ops, shape, order):
    random = np.random.default_rng(1)
    x, b = np.asarray(random.uniform(0.9, 1, shape), order=order), random.uniform(0, 1, shape[0])
    first = x + np.arange(shape[1]) / shape[1]
    s = (np.mean(first * x**TERMS, axis=1) * b)[:, None]
    y, same = ops.series(x, b)
    assert_close(y, sum(first * x**k * s ** (TERMS - 1 - k) for k in range(TERMS)), rtol=1e-12)
    assert_same(same, x)


@pytest.mark.parametrize("length", [0, 21, 70_001])
def test_many_reductions_of_one_row(ops, length):
    x = np.random.default_rng(2).uniform(0, 0.2, (3, length))
    assert_same(ops.moments(x), sum((x * k > 1).sum(axis=1) for k in range(TERMS)))


def test_many_arguments_and_an_error_among_them(ops):
    args = np.random.default_rng(3).integers(0, 9, (TERMS, 45), np.int32)
    assert_same(ops.wide(*args), args.sum(axis=0, dtype=np.int32) + args[0] ** args[1])
    args[1, -1] = -1
    with pytest.raises(ValueError, match="negative"):
        ops.wide(*args)


def chain(count):
    return euler([0.1] * count, constant)


@pytest.mark.parametrize(("family", "count"), [(chain, 550), (series, 150), (moments, 150)])
def test_no_c_function_grows_with_the_formula(analysed, family, count):
    def longest(count):
        text = "".join(render_formulas(PackageView(analysed({"f": family(count)}))).values())
        functions = re.findall(r"^(?:static|OG_OUTLINE) .*?^}", text, re.MULTILINE | re.DOTALL)
        return max(function.count("\n") for function in functions)

    assert longest(3 * count) < 1.5 * longest(count)
