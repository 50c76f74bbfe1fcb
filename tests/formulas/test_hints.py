"""A hint works if it is followed, and changes no mathematics."""

import builtins
import math
import re

import numpy as np
import pytest
import scipy.linalg
import scipy.special
import torch
import yaml

from formulas.kit import assert_close, constant, op
from opgen_build.analysis.package import analyse
from opgen_build.diagnostics import Report
from opgen_build.formula.front_end import hints
from opgen_build.formula.front_end.vocabulary import BUILT_INS
from opgen_build.spec.library import read_library

LIBRARIES = [np, np.linalg, scipy.special, scipy.linalg, math, builtins]
TORCH = [torch.nn.functional, torch.special, torch]
OTHER_OPS = {
    "double": op("y = 2 * x"),
    "centred": op("y = x - mean(x)", "x:", "y:"),
    "cumsum": {"args": {"x": "tensor"}, "returns": {"y": "tensor"}, "numpy": "y = np.cumsum(x)"},
    "opaque": {"args": {"x": "tensor"}, "returns": {"y": "tensor"}, "numpy": "y = x"},
    "triple": op("p = q = r = x", returns="p q r"),
    "above": op("y = ops.f(x)"),
}


@pytest.fixture
def faults(tmp_path):
    def run(text):
        (tmp_path / "ops.yaml").write_text(yaml.safe_dump({"f": op(f"y = {text}"), **OTHER_OPS}))
        report = Report()
        analyse(read_library([tmp_path / "ops.yaml"], report), "ops", False, report)
        return [found.hint for found in report.diagnostics()]

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "hint", "followed"),
    [
        ("swish(x)", "`silu(a)`", "silu(x)"),
        ("ops.swish(x)", "`silu(a)`", "silu(x)"),
        ("F.relu6(x)", "`clip(a, 0, 6)`", "clip(x, 0, 6)"),
        ("double(x)", "ops.double(...)", "ops.double(x)"),
        ("ops.duoble(x)", "'double'?", "ops.double(x)"),
        ("ops.exp(x)", "write exp(...)", "exp(x)"),
        ("torch.special.erf(x)", "write erf(...)", "erf(x)"),
        ("det(x * eye(2))", "write np.linalg.det(...)", "np.linalg.det(x * eye(2))"),
        ("np.inv(x * eye(2))[0, 0]", "np.linalg.inv(...)", "np.linalg.inv(x * eye(2))[0, 0]"),
        ("tile(x * ones(2), 2)[3]", "write np.tile(...)", "np.tile(x * ones(2), 2)[3]"),
        ("np.tahn(x)", "'tanh'?", "tanh(x)"),
        ("recipricol(x)", "'reciprocal'?", "reciprocal(x)"),
        ("x * e", "`exp(1)`", "x * exp(1)"),
        ("log(x, 2)", "log(a) / log(b)", "log(x) / log(2)"),
        ("round(x, decimals=2)", "round(a * 100) / 100", "round(x * 100) / 100"),
        ("1 + ops.triple(x)", "p, q, r = ops.triple(...)", "x\np, q, r = ops.triple(x)"),
    ],
)
def test_a_hint_that_works(faults, text, hint, followed):
    [found] = faults(text)
    assert hint in found
    assert not faults(followed)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("scan(x)", "formulas have no scan()"),
        ("np.insert(x, 0, 1)", "formulas have no insert()"),
        ("np.foo(x)", "docs/formulas.md lists them"),
        ("log3(x)", "docs/formulas.md lists them"),
        ("x * np.euler_gamma", "write its value"),
        ("opaque(x)", "has no formula"),
        ("ops.opaqe(x)", "the same package"),
        ("centred(x)", "needs a core dimension"),
        ("double(x, x)", "too many arguments"),
        ("f(x)", "without end"),
        ("above(x)", "without end"),
    ],
)
def test_no_hint_where_none_would_work(faults, text, hint):
    [found] = faults(text)
    assert hint in found
    assert not re.search(r"did you mean|call the op as", found)


@pytest.mark.parametrize("library", LIBRARIES + TORCH, ids=lambda library: library.__name__)
def test_no_function_of_a_library_is_taken_for_a_typo(library):
    names = [n for n in dir(library) if re.fullmatch("[a-z][a-z0-9_]*[a-z0-9]", n)]
    names = [n for n in names if n not in BUILT_INS and callable(getattr(library, n))]
    names = [n for n in names if n != "expm1x"]  # importing numexpr adds it to NumPy
    assert names
    assert [name for name in names if "did you mean" in hints.instead_of(name)] == []


def test_each_equivalent_gives_what_its_library_does(builder):
    texts, rows = hints.EQUIVALENTS, np.array([[0.3, 0.6, 0.25], [0.7, 0.1, 2], [0.9, 3, 4]])
    # A value of any length goes to the start of a longer row.
    formulas = {name: f"t = reshape({text}, -1)\ny[:len(t)] = t" for name, text in texts.items()}
    specs = {
        f"f{index}": constant(formula, "a: b: c:") | {"returns": {"y": "tensor[..., 2 * n]"}}
        for index, formula in enumerate(formulas.values())
    }
    package, compared = builder(yaml.safe_dump(specs, sort_keys=False), native=False), 0
    for index, (name, text) in enumerate(texts.items()):
        args = rows[: max(1, len({*re.findall(r"\b[abc]\b", text)}))]
        if library := next((each for each in LIBRARIES[:3] if hasattr(each, name)), None):
            expected = getattr(library, name)(*args)
        elif name not in ("logsoftmax", "cat", "prelu") and (
            library := next((t for t in TORCH if hasattr(t, name)), None)
        ):
            if not callable(function := getattr(library, name)):
                continue
            expected = function(*torch.tensor(args)).numpy()
        else:
            continue
        expected = np.ravel(expected)
        actual = getattr(package, f"f{index}")(*rows)
        assert_close(actual, np.pad(expected, (0, 6 - len(expected))), note=name)
        compared += 1
    assert compared > 25
