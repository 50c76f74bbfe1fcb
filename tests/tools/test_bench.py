import re

import pytest

from specs_and_build.project import SPEC, Project
from support import opgen

pytestmark = pytest.mark.slow

SPECS = """
scaled_log:
  args: {x: "tensor[..., n]", axis: {dtype: int, default: 0}}
  returns: {y: "tensor[..., n]"}
  along: axis
  dtype_formats: [float32, int32 -> float32]
  formula: y = log(x) / sum(x)
pick:
  args: {x: "tensor[..., n]", index: tensor}
  returns: {y: tensor}
  dtype_formats: float64, int64 -> float64
  cython: y = x[index]
  numpy: y = np.take_along_axis(x, index[..., None], -1)[..., 0]
  examples: ["x=tensor[2, 4], index=[3, 0]"]
wrong:
  args: {x: tensor}
  returns: {y: tensor}
  dtype_formats: float64
  cython: y = x + 1
  numpy: y = x
increment:
  args: {x: tensor}
  args_signature: {rw_write: x}
  returns: {x: tensor}
  dtype_formats: int64
  cython: x += 1
crash:
  args: {x: tensor}
  returns: {y: tensor}
  imports: os
  numpy: y = os.kill(os.getpid(), 9)
broken:
  args: {x: tensor}
  returns: {y: tensor}
  imports: no_such_module
  numpy: y = no_such_module.f(x)
outer:
  args: {x: "tensor[n]"}
  returns: {y: "tensor[n, n]"}
  dtype_formats: float32
  numpy: y = np.outer(x, x)
ranged:
  args: {e: tensor, k: tensor}
  args_signature: {rw_write: e}
  returns: {e: tensor}
  dtype_formats: float32, int32 -> float32
  numpy: |
    assert ((e >= 100) & (e < 101) & (k >= 50) & (k < 60)).all()
    e += 1
  examples: ["e=tensor[3].in_range(100, 101), k=tensor[3].in_range(50, 60)"]
constant:
  returns: {y: int}
  numpy: y = 1
declared:
  args: {x: tensor}
  returns: {y: tensor}
"""
TIME = r" +([\d.]+) ([um]?s)"
UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("bench"))
    project.write(SPEC, SPECS)

    def run(*args, status=0, env=None):
        done = opgen("bench", *args, cwd=project.root, env=env)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return done.stdout + done.stderr

    return run


def test_a_formula_against_its_numpy_kernel(bench):
    rows = re.findall(rf"^(\S+){TIME}{TIME} +([\d.]+)x  (.*)$", bench("ScaledLog"), re.MULTILINE)
    assert [(row[0], row[-1]) for row in rows] == [
        ("float32", f"x=[256, {count}], axis=0") for count in (4, 128, 4096)
    ]
    for _, ours, our_unit, theirs, their_unit, ratio, _ in rows:
        ours, theirs, rounding = float(ours), float(theirs), 0.051
        scale = UNITS[their_unit] / UNITS[our_unit]
        assert float(ratio) + 0.01 >= scale * (theirs - rounding) / (ours + rounding)
        assert float(ratio) - 0.01 <= scale * (theirs + rounding) / (ours - rounding)


def test_indices_from_an_example_stay_valid_at_every_size(bench):
    assert "x  x=[131072, 2, 4], index=[131072, 2]\n" in bench("pick")


def test_a_range_holds_at_every_size_and_for_every_call(bench):
    assert "e=[4096, 256], k=[4096, 256]\n" in bench("ranged")


def test_forms_that_disagree_are_not_timed(bench):
    output = bench("wrong", status=1)
    assert "the two forms of 'wrong' disagree: on float64 with x=[1024]" in output
    assert not re.search(TIME + "  ", output)


def test_an_op_with_one_form_is_timed_alone(bench):
    output = bench("increment")
    assert "no other form to compare with: it has no numpy body beside its cython one" in output
    assert re.search(rf"^int64{TIME}  x=\[1048576\]$", output, re.MULTILINE)


def test_an_op_without_arguments_is_timed_once(bench):
    assert len(re.findall(rf"^-{TIME}", bench("constant"), re.MULTILINE)) == 1


def test_growth_stops_before_memory_does(bench):
    output = bench("outer")
    assert "it has only a NumPy kernel" in output
    assert output.endswith("x=[1024]\n  A larger input would take too much time or memory.\n")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["declared"], "'declared' has no body to time"),
        (["broken"], "No module named 'no_such_module'"),
        (["crash"], "'crash' crashed with signal 9"),
        (["increment", "--no-native", "-o", "plain"], "it has no kernel in this build"),
    ],
)
def test_what_cannot_be_timed(bench, args, message):
    assert message in bench(*args, status=1)


def test_a_bad_thread_count(bench):
    assert "must be a whole number" in bench("pick", status=1, env={"OPGEN_NUM_THREADS": "many"})
