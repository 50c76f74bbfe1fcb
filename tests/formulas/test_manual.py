"""docs/formulas.md and docs/loops.md say what the compiler does."""

import re

import numpy as np

from formulas.kit import assert_close, gradient
from opgen_build.formula.front_end.vocabulary import BUILT_INS, METHODS
from support import ROOT

TEXT = (ROOT / "docs" / "formulas.md").read_text(encoding="utf-8")
LOOPS = (ROOT / "docs" / "loops.md").read_text(encoding="utf-8")


def test_it_lists_every_function():
    tables = (page.partition("| Kind | Names |")[2].partition("\n\n")[0] for page in (TEXT, LOOPS))
    assert sorted(re.findall(r"`(\w+)`", "".join(tables))) == sorted(BUILT_INS)


def test_it_lists_every_method():
    line = LOOPS.partition("and the methods")[2].partition("\n")[0]
    assert sorted(re.findall(r"`(\w+)`", line)) == sorted(METHODS)


def test_its_examples_work(builder):
    ops = builder("\n".join(re.findall(r"```yaml\n(.*?)```", TEXT, re.DOTALL)), native=False)
    x = np.array([0.4, 3, 200])
    assert_close(ops.layer_norm(x, x, eps=0), (x - x.mean()) / x.std() + x)
    assert_close(gradient(ops.quantize, x), [1, 1, 0])
    assert_close(ops.poisson([0.0, 3], 2.0), np.log([1, 8 / 6]) - 2)
    assert_close(ops.low_pass(x, 0.5), 2 / (2 + 1j * x))


def test_the_examples_of_loops_work(builder):
    ops = builder("\n".join(re.findall(r"```yaml\n(.*?)```", LOOPS, re.DOTALL)), native=False)
    assert ops.convolve([1.0, 2, 4], [1.0, -1]).tolist() == [-1, -2]
    assert ops.smooth([2.0, 4, 7], 0.5).tolist() == [2, 3, 5]
