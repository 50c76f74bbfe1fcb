"""What mypy makes of a user's calls to a generated package."""

import re
import subprocess
import sys

import pytest

from specs_and_build.project import SPEC, op
from support import DESIGN_SPECS, ROOT

pytestmark = pytest.mark.slow

# A comment names the error that its line must give. The other lines must give none.
USE = """\
from typing import Any, assert_type
import numpy as np
from myops import MovingSum, RmsNorm, Split, moving_sum, rms_norm, split

Array = np.ndarray[Any, np.dtype[Any]]
x = np.ones(3)
assert_type(rms_norm(x, [1.0, 2.0, 3.0], eps=1e-5, out=x), Array)
assert_type(RmsNorm(eps=1)(x, weight=x), Array)
assert_type(RmsNorm().clone().set_label("a", 1), RmsNorm)
assert_type(MovingSum(2).window, int)
assert_type(split(x, sizes=[1, 2], dtype="float32"), tuple[Array, Array])
assert_type(Split()(x, (1, 2), None), tuple[Array, Array])
rms_norm(x, x, epsilon=1e-5)  # call-arg
rms_norm(x)  # call-arg
rms_norm(x, x, eps="small")  # arg-type
moving_sum(x, 2, axis="time")
MovingSum(2, "time")
moving_sum(x, "time")  # arg-type
moving_sum(x, 1.5)  # arg-type
split(x, sizes=["a"])  # list-item
RmsNorm(epsilon=1e-5)  # call-arg
RmsNorm()(x, x, eps=1e-5)  # call-arg
RmsNorm().epsilon  # attr-defined
MovingSum()  # call-arg
Split(sizes=(1, 2))  # call-arg
"""


def test_mypy_sees_each_signature(project):
    args = "x: tensor; sizes: tuple[int]; dtype: {dtype: TypeId, default: None}"
    project.write(SPEC, DESIGN_SPECS.read_text() + op("split", args, "a: tensor; b: tensor"))
    project.build("--no-native")
    project.write("use.py", USE)
    project.write(
        "mypy.ini", f"[mypy]\nmypy_path = {ROOT / 'runtime'}, generated\nfollow_imports = silent\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "use.py"]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    found = re.findall(r"^use.py:(\d+): error: .*\[([\w-]+)\]$", output, re.MULTILINE)
    lines = enumerate(USE.splitlines(), 1)
    assert found == [(str(n), line.split("# ")[1]) for n, line in lines if "#" in line], output
