"""What to_torch and to_jax must both do: with instances, loaded packages and the debugging ops."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pytest
import torch

import opgen
import opgen_build
import opgen_ops

HELD = """
held:
  args:
    value: {dtype: any, prim_init: true}
  returns: {y: tensor}
  numpy: y = value["table"]
"""
X = [[1.0, 2.0], [3.0, 4.0]]


class Framework(NamedTuple):
    bridge: Callable
    tensor: Callable
    grad: Callable
    vmap: Callable
    compiled: Callable


def aot_compiled(function):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend="aot_eager")


FRAMEWORKS = {
    "torch": Framework(opgen.to_torch, torch.tensor, torch.func.grad, torch.vmap, aot_compiled),
    "jax": Framework(opgen.to_jax, jax.numpy.array, jax.grad, jax.vmap, jax.jit),
}


@pytest.fixture(params=FRAMEWORKS)
def framework(request):
    return FRAMEWORKS[request.param]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield opgen_build.load


def test_an_overridden_call_is_not_ignored(framework):
    class Doubled(opgen_ops.RmsNorm):
        def __call__(self, x, weight):
            return 2 * super().__call__(x, weight)

    with pytest.raises(TypeError, match="cannot follow the __call__ of Doubled"):
        framework.bridge(Doubled())


def test_a_hook_is_the_callers_own_object(framework):
    class Recorder:
        def __init__(self):
            self.seen, self.lock = [], threading.Lock()

        def __call__(self, cotangent):
            self.seen.append(cotangent.tolist())
            return np.clip(cotangent, 0, 5)

    hooked = framework.bridge(opgen_ops.InsertGradientOf(recorder := Recorder()))
    per_row = framework.vmap(framework.grad(lambda x: (hooked(x) ** 2).sum()))
    assert framework.compiled(per_row)(framework.tensor(X)).tolist() == [[2, 4], [5, 5]]
    assert recorder.seen == [[2, 4], [6, 8]]


def test_dumps_in_compiled_code(framework, tmp_path):
    dump, dump_gradient = map(framework.bridge, (opgen_ops.tensor_dump, opgen_ops.dump_gradient))
    values, gradients = str(tmp_path / "x.npy"), str(tmp_path / "g.npy")

    def loss(x):
        dump(values, x)
        return (dump_gradient(gradients, x) ** 2).sum()

    framework.compiled(framework.vmap(framework.grad(loss)))(framework.tensor(X)).tolist()
    assert (np.load(values).tolist(), (np.load(gradients) / 2).tolist()) == (X, X)


def test_held_arrays_are_read_once_and_it_pickles(framework, load):
    table = np.ones(3, "f4")
    held = framework.bridge(load(HELD).Held({"table": table}))
    table[:] = 2
    assert held().tolist() == pickle.loads(pickle.dumps(held))().tolist() == [1, 1, 1]


def test_jax_takes_over_no_memory_that_another_holds(load):
    held = opgen.to_jax(load(HELD).held)
    tables = [np.ones(size, "f4") for size in range(1000, 1064)]  # JAX copies unaligned ones
    results = jax.block_until_ready([held({"table": table}) for table in tables])
    for table, result in zip(tables, results, strict=True):
        table[:] = 2
        assert np.all(np.asarray(result) == 1)


def test_an_edited_spec_gives_a_new_op(framework, load):
    spec = "scaled: {args: {x: 'tensor[...]'}, returns: {y: 'tensor[...]'}, numpy: y = 2 * x}"
    old, new = (framework.bridge(load(text).scaled) for text in (spec, spec.replace("2", "3")))
    both = framework.compiled(framework.grad(lambda x: old(x) + 10 * new(x)))
    assert both(framework.tensor(1.0)) == 32


def test_masks_are_not_dropped(framework):
    x, masked = framework.tensor(X), np.ma.array([1, 0], mask=[False, True])
    with pytest.raises(TypeError, match="gelu: 'input'"):
        framework.bridge(opgen_ops.gelu)([x[0], masked])
    with pytest.raises(TypeError, match=r"transpose: .* not a masked array"):
        framework.bridge(opgen_ops.transpose)(x, masked)


def test_jax_drops_no_gradient_of_torch():
    with pytest.raises(TypeError, match=r"gelu: 'input' is a torch tensor.*opgen.to_torch"):
        opgen.to_jax(opgen_ops.gelu)(torch.ones(2, requires_grad=True))


def test_a_skipped_test_of_a_framework_fails(tmp_path):
    files = {
        "conftest.py": Path(__file__).with_name("conftest.py").read_text(),
        "test_module.py": "import pytest; pytest.importorskip('absent_library')",
        "test_call.py": "import pytest\ndef test_it(): pytest.skip()",
        "test_mark.py": "import pytest\n@pytest.mark.skip\ndef test_it(): pass",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1].startswith("1 failed, 2 errors in"), done.stdout
