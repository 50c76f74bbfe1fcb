"""`opgen verify` passes sound ops, and finds planted faults."""

import re
import tempfile
import textwrap

import ml_dtypes
import numpy as np
import pytest

from opgen.testing import verify
from support import DESIGN_SPECS, opgen

PLANTED = """
sound: &sound
  args:
    x: tensor
  returns:
    y: {dtype: tensor, shape: x.shape}
  dtype_formats: [float32, float64]
  numpy: y = np.sin(x)
  grad: x.grad = y.grad * np.cos(x)
wrong_gradient:
  <<: *sound
  grad: x.grad = y.grad * np.cos(x) * 1.001
wrong_narrow_gradient:
  <<: *sound
  dtype_formats: float32
  grad: x.grad = -y.grad * np.cos(x)
nan_gradient:
  <<: *sound
  grad: x.grad = y.grad * np.nan
wrong_formula_gradient:
  args: {x: tensor}
  returns: {y: tensor}
  dtype_formats: float64
  formula: y = x * x
  grad: x.grad = y.grad * x
wrong_shape:
  <<: *sound
  returns:
    y:
      dtype: tensor
      shape: x.shape[::-1]
wrong_dtype:
  args: {x: tensor}
  returns:
    y: {dtype: tensor, shape: x.shape, result_type: x.dtype}
  numpy: y = x > 0
wrong_vmap:
  args: {x: tensor}
  returns: {y: tensor}
  numpy: y = np.cumsum(x, 0)
  vmap: rules.forgets_the_batch
not_elementwise:
  <<: *sound
  numpy: y = x - x.mean()
  grad: x.grad = y.grad - y.grad.mean()
  vmap: elementwise
changes_its_input:
  <<: *sound
  numpy: |
    y = np.sin(x)
    x *= 2
assumes_contiguous:
  args: {x: tensor}
  returns: {y: tensor}
  numpy: y = np.asarray(x).ravel("K")
out_of_bounds: &rows
  args:
    x: tensor[..., n]
  returns:
    y: tensor[..., n]
  dtype_formats: float64
  cython: |
    for i in range(n):
        y[i] = x[i + 1]
out_of_bounds_if_empty:
  <<: *rows
  cython: y[0] = x[0]
wrong_kernel:
  <<: *rows
  numpy: y = 2 * x
  cython: |
    for i in range(n):
        y[i] = 2 * x[i] if i < 16 else 0
ignores_a_flag:
  <<: *sound
  args:
    x: tensor
    negate: {dtype: bool, default: false}
  numpy: y = -np.sin(x) if negate else np.sin(x)
tiny:
  <<: *sound
  numpy: y = 1e-9 * np.sin(x)
  grad: x.grad = 0 * y.grad
wrong_when_broadcast:
  <<: *sound
  args: {x: tensor, w: tensor}
  numpy: y = np.sin(x) + 0 * w
wrong_at_other_ranks:
  args: {x: tensor}
  returns:
    y:
      dtype: tensor
      shape: x.shape[:1]
  numpy: y = x.sum(-1)
declared:
  args: {x: tensor}
  returns: {y: tensor}
untraceable:
  args: {x: tensor}
  returns: {y: tensor}
  numpy: y = np.asarray(x) + 1
picky:
  args: {x: tensor}
  returns: {y: tensor}
  requires: x.ndim == 7
  numpy: y = x + 1
picky_with_example:
  args: {x: tensor}
  returns: {y: tensor}
  requires: x.ndim == 7
  numpy: y = x + 1
  examples:
    - x=tensor[1, 2, 1, 2, 1, 2, 1]
native_backward:
  <<: *rows
  cython: |
    for i in range(n):
        y[i] = 2 * x[i]
  grad: x.grad = ops.native_backward_step(y.grad)
native_backward_step:
  <<: *rows
  cython: |
    for i in range(n):
        y[i] = 2 * x[i]
wrong_native_backward:
  <<: *rows
  cython: |
    for i in range(n):
        y[i] = 3 * x[i]
  grad: x.grad = ops.native_backward_step(y.grad)
wrong_forward_mode:
  <<: *sound
  dtype_formats: float64
  grad: x.grad = ops.wrong_identity(y.grad) * np.cos(x)
wrong_identity:
  <<: *sound
  numpy: y = x + 0
  grad: x.grad = 2 * y.grad
large:
  args: {file: tensor, parts: "tuple[tensor]", sizes: "tuple[int]", small: tensor}
  returns: {y: {dtype: tensor, shape: file.shape}}
  dtype_formats: bfloat16
  numpy: |
    y = np.cumsum(np.asarray(file), 0)
    small += 1
  vmap: elementwise
  grad: |
    file.grad = y.grad
    parts.grad = [0, 0]
    small.grad = 0
  examples:
    - file=tensor[30, 30], parts=(tensor[30], tensor[30]), sizes=tuple(range(9000)), small=tensor[1]
"""
RULES = """
import numpy as np

def forgets_the_batch(x):
    return np.cumsum(x[0], 0), x[1]
"""


@pytest.fixture(autouse=True)
def temporary_files(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))


@pytest.fixture(scope="module")
def planted(builder):
    return builder(PLANTED, files={"op_specs/rules.py": RULES})


@pytest.mark.parametrize(
    ("name", "check", "words"),
    [
        ("wrong_gradient", "gradient", "finite differences give"),
        ("wrong_narrow_gradient", "gradient", "finite differences give"),
        ("nan_gradient", "gradient", "the slope nan"),
        ("wrong_formula_gradient", "gradient", "finite differences give"),
        ("wrong_native_backward", "gradient", "finite differences give"),
        ("wrong_forward_mode", "forward mode", "finite differences give"),
        ("ignores_a_flag", "gradient", "finite differences give"),
        ("tiny", "gradient", "finite differences give"),
        ("wrong_when_broadcast", "inference", "'y' is inferred as"),
        ("wrong_at_other_ranks", "inference", "'y' is inferred as"),
        ("wrong_shape", "inference", "'y' is inferred as"),
        ("wrong_dtype", "inference", "bool"),
        ("wrong_vmap", "vmap", "a loop gives"),
        ("not_elementwise", "vmap", "a loop gives"),
        ("changes_its_input", "inputs kept", "changes 'x'"),
        ("assumes_contiguous", "strided", "a contiguous one"),
        ("out_of_bounds", "call", "is out of bounds"),
        ("out_of_bounds_if_empty", "empty", "is out of bounds"),
        ("wrong_kernel", "kernel", "the NumPy kernel gives"),
    ],
)
def test_a_planted_fault_fails_its_check(planted, name, check, words):
    with pytest.raises(AssertionError, match=rf"(?s){check} failed: .*{words}"):
        verify(getattr(planted, name))


def test_the_failing_input_can_be_pasted(planted):
    with pytest.raises(AssertionError) as failure:
        verify(planted.wrong_shape)
    pasted = re.search(r"(?s)inference failed: .*?The input:\n(.*?\n    \))", str(failure.value))[1]
    result = eval(textwrap.dedent(pasted), {"np": np, planted.__name__: planted})
    assert result.shape != result.shape[::-1]


def test_a_failure_on_large_inputs_fits_a_screen(planted):
    with pytest.raises(AssertionError) as failure:
        verify(planted.large)
    text = str(failure.value)
    assert text.count(" failed: ") > 1
    assert len(text) < 2000
    assert text.count("\n") < 40
    pasted = re.search(r"(?s)The input:\n.*?(\(\n.*?\n    \))", text)[1]
    names = {"np": np, "ml_dtypes": ml_dtypes}
    given = eval(f"dict{pasted}", names)
    names["saved"].close()
    assert (given["file"].shape, given["file"].dtype) == ((30, 30), ml_dtypes.bfloat16)
    assert given["sizes"] == tuple(range(9000))
    assert planted.large(**given).shape == (30, 30)


def test_each_mode_is_reported_by_itself(planted):
    (gap,) = verify(planted.native_backward)
    assert re.match("native_backward: forward mode: .*native_backward_step", gap)
    with pytest.raises(AssertionError, match=r"gradient +ok .*\n  forward mode FAILED"):
        verify(planted.wrong_forward_mode)


def test_sound_ops_pass_as_function_class_or_instance(planted):
    for target in planted.sound, planted.Sound, planted.Sound(), planted.picky_with_example:
        assert verify(target) == []


def test_it_says_what_it_could_not_check(planted):
    assert verify(planted.declared) == ["declared: call: it has no kernel in this build"]
    assert "add `examples`" in verify(planted.picky)[0]
    gaps = verify(planted.untraceable)
    assert [gap.split(": ")[1] for gap in gaps] == ["inference", "vmap", "gradient"]


def test_it_takes_only_generated_things():
    with pytest.raises(TypeError, match="generated package"):
        verify(np.sin)


@pytest.mark.slow
def test_the_command_prints_a_table_for_each_op(tmp_path):
    done = opgen("verify", DESIGN_SPECS, "-o", "out", "--package", "examples", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"\nrms_norm\n  call +ok.*\n  kernel +ok .*worst error float32", done.stdout)
    assert done.stdout.endswith("Verified 4 ops: 3 passed, 1 not fully checked (moving_sum)\n")


def test_the_command_exits_with_1_on_a_failure(tmp_path):
    (tmp_path / "ops.yaml").write_text(PLANTED.partition("wrong_narrow_gradient")[0])
    done = opgen("verify", "ops.yaml", "--no-native", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stdout.endswith("1 passed, 1 failed (wrong_gradient)\n")
