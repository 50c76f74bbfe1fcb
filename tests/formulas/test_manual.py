"""docs/formulas.md says what the compiler does."""

import re

import numpy as np

from formulas.kit import assert_close, gradient
from opgen_build.formula.ir.functions import BUILT_INS
from support import ROOT

TEXT = (ROOT / "docs" / "formulas.md").read_text(encoding="utf-8")


def test_it_lists_every_function():
    table = TEXT.partition("| Kind | Names |")[2].partition("\n\n")[0]
    assert sorted(re.findall(r"`(\w+)`", table)) == sorted(BUILT_INS)


def test_its_examples_work(builder):
    ops = builder("\n".join(re.findall(r"```yaml\n(.*?)```", TEXT, re.DOTALL)), native=False)
    x = np.array([0.4, 3, 200])
    assert_close(ops.layer_norm(x, x, eps=0), (x - x.mean()) / x.std() + x)
    assert_close(gradient(ops.quantize, x), [1, 1, 0])
