"""The gradient that `opgen show` prints is pasted in as `grad`, and must match differences."""

import os
import textwrap

import numpy as np
import pytest
import yaml

import opgen
from formulas import random_formulas
from specs_and_build.project import run

pytestmark = pytest.mark.slow

ROWS = [
    "y = exp(x) / sum(exp(x)); z = log(sum(exp(x * b)))",
    "y = x - max(x); z = prod(x) * b",
    "y = x + b; z = b * mean(x)",
    "y = b; z = sum(x)",
    "t1 = x * pair[1]; y = ldexp(t1, k) if mode == 'up' else t1; z = s ** 0.5 * b ** 3",
    "y = x * b if mode in ('up', 'down') and flag else pair[0] * x; z = min(x)",
    "y = ops.frozen(x) * 0 + ops.doubled(x * b); z = sinc(b)",
]
SEEDS = range(*map(int, os.environ.get("OPGEN_RANDOM_FORMULAS", "12:24").split(":")))
FORMULAS = ROWS + [random_formulas.random_formula(seed, has_rows=True) for seed in SEEDS]
ARGS = {
    "x": "tensor[..., n]",
    "b": "tensor",
    "w": {"dtype": "tensor[..., n]", "default": "None"},
    "s": {"dtype": "float", "default": 0.7},
    "k": {"dtype": "int", "default": 3},
    "flag": {"dtype": "bool", "default": True},
    "mode": {"dtype": "str", "default": "up"},
    "pair": {"dtype": "tuple[float]", "default": [0.5, 1.5]},
}
UNARY = {"args": {"x": "tensor"}, "returns": {"y": "tensor"}, "dtype_formats": "float64"}
CALLEES = {
    **random_formulas.CALLEES,
    "frozen": {**UNARY, "formula": "y = x * x", "non-differentiable": True},
    "doubled": {**UNARY, "formula": "y = 2 * x", "grad": "x.grad = y.grad + y.grad"},
}


@pytest.fixture(scope="module")
def pasted(builder, tmp_path_factory):
    path, specs = tmp_path_factory.mktemp("shown") / "op.yaml", dict(CALLEES)
    for number, formula in enumerate(FORMULAS):
        spec = {"args": ARGS, "returns": {"y": "tensor[..., n]", "z": "tensor"}}
        spec |= {"dtype_formats": "float64", "formula": formula}
        path.write_text(yaml.safe_dump({"f": spec, **CALLEES}, sort_keys=False))
        result = run("show", "f", path)
        assert result.exit_code == 0, result.stderr
        _, code = result.stdout.split("Derived from the formula.\n\n")
        specs[f"f{number}"] = spec | {"grad": textwrap.dedent(code)}
    return builder(yaml.safe_dump(specs, sort_keys=False), native=False)


@pytest.mark.parametrize("number", range(len(FORMULAS)))
@pytest.mark.parametrize("tensors", [2, 3])
def test_the_shown_gradient_is_right(pasted, number, tensors):
    random = np.random.default_rng(number)
    shapes = [(2, 5), (2,), (5,)][:tensors]
    args, steps = ([random.normal(size=shape) for shape in shapes] for _ in range(2))
    weights = random.normal(size=(2, 5)), random.normal(size=2)

    def loss(*args):
        y, z = getattr(pasted, f"f{number}")(*args)
        return (y * weights[0]).sum() + (z * weights[1]).sum()

    gradients = opgen.grad(loss, tuple(range(tensors)))(*args)
    for index, (gradient, step) in enumerate(zip(gradients, steps, strict=True)):
        up, down = (
            [*args[:index], args[index] + h * step, *args[index + 1 :]] for h in (1e-6, -1e-6)
        )
        expected = (loss(*up) - loss(*down)) / 2e-6
        assert (gradient * step).sum() == pytest.approx(expected, rel=1e-5, abs=1e-6)
