"""The compiler's work and its output grow linearly with a formula, derivatives included."""

import cProfile

import numpy as np
import pytest
import yaml

import opgen
from formulas.kit import assert_close, op
from opgen_build.formula.back_ends import c_pieces
from opgen_build.render.native_files import render_formulas
from opgen_build.render.python_files import render_package
from opgen_build.render.views import PackageView

pytestmark = pytest.mark.slow

CALLEE = {"g": op("y = x * x", grad="x.grad = y.grad * x + y.grad * y")}
STEPS = [
    "t = t * t + sin(t)",
    "t = sqrt(t) * t if t > b else t + t",
    "t = maximum(t, t * b) - minimum(t * t, b)",
    "t = t * sum(t * t) if t > 0 else t / max(t)",
    "t = ops.g(t) * ops.g(t + t)",
    "t = log(1 + exp(t)) / (1 + exp(-t))",
    "t = t * t / (1 + t * t * t)",
    "t = (t + exp(t)) * b + t / (t + exp(t))",
]


def repeated(step):
    return lambda count: op("\n".join(["t = x", *[step] * count, "y = t"]), "x: b", "y:")


def with_many_arguments(count):
    names = [f"x{index}" for index in range(count)]
    steps = (f"t = sin(t) * {name}" for name in names)
    return op("\n".join(["t = 1", *steps, "y = t"]), " ".join(names))


def with_many_returns(count):
    names = [f"y{index}" for index in range(count)]
    steps = (f"{name} = t = sin(t) * t" for name in names)
    return op("\n".join(["t = x", *steps]), "x", " ".join(names))


@pytest.mark.parametrize(
    "family",
    [*map(repeated, STEPS), with_many_arguments, with_many_returns],
    ids=[*STEPS, "arguments", "returns"],
)
@pytest.mark.parametrize("longest", [np.inf, 0], ids=["whole", "in pieces"])
def test_work_and_code_grow_linearly(analysed, monkeypatch, family, longest):
    # Pieces take more text per step, so both lengths must get the same layout.
    monkeypatch.setattr(c_pieces, "_LONGEST_STAGE", longest)
    monkeypatch.setattr(c_pieces, "_MOST_ARRAYS", longest)

    def cost(count):
        with cProfile.Profile() as profile:
            package = PackageView(analysed({"f": family(count), **CALLEE}))
        calls = sum(entry.callcount for entry in profile.getstats())
        files = render_formulas(package), render_package(package)
        return np.array([calls, *(sum(map(len, each.values())) for each in files)])

    assert (cost(27) < 3.5 * cost(9)).all()


def test_a_long_chain_has_the_right_derivative(builder):
    formula = "\n".join(["t = x", *["t = (t + t * t / t) / 2 * 1.001"] * 300, "y = t"])
    function = builder(yaml.safe_dump({"f": op(formula)}), native=False).f
    assert_close(opgen.value_and_grad(function)(3.0), [3 * 1.001**300, 1.001**300], rtol=1e-12)


@pytest.mark.parametrize("test", ["(0 < {} < 2)", "({} in (1, 2))"])
def test_an_operand_of_two_comparisons_is_read_once(builder, test):
    text = "x"
    for _ in range(40):
        text = test.format(text)
    function = builder(yaml.safe_dump({"f": op(f"y = {text}")}), native=False).f
    assert function([1.0, 3]).tolist() == [1, 0]
