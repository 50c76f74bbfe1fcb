"""Each op as torch's and JAX's own operations, as on a GPU, against its native kernel.

TORCH_BACKEND=inductor compiles every op with that. Else some are only traced, as a check.
TORCH_DEVICE=cuda runs torch on a GPU. JAX takes a GPU whenever it has one.
"""

import os
import re

import gallery as ops
import jax
import numpy as np
import pytest
import torch
from test_derivatives import CASES, between, in_floats, is_float, normal

import opgen

ARGUMENTS = {name: args for name, (_, args) in CASES.items()} | {
    "histogram": (between(-0.1, 1.1, 3, 100), 7),
    "nearest": (normal(5, 3), normal(12, 3), 4),
    "negative_binomial": (normal(9, 3), normal(3), between(0, 9, 9), between(1, 5, 9)),
    "resonance": tuple(between(0.5, 2, 4, 7)),
    # Short loops, so that the compiler gets their steps.
    "selective_scan": (
        normal(2, 4),
        between(0, 1, 2, 4),
        -between(0, 1, 2, 3),
        *normal(2, 4, 3),
        normal(2),
    ),
    "wave": (normal(2, 9), between(0.3, 0.7, 9), 3),
    "lorenz": (normal(4, 3), 0.01, 2),
    "ewma": (np.array([[np.nan, 1, np.nan, 2], [3, 1, 4, 1]]), 0.3),
    "kalman": (normal(3, 4),),
    "drawdown": (between(1, 2, 3, 5),),
}
DEVICE = os.environ.get("TORCH_DEVICE", "cpu")
BACKEND = os.environ.get("TORCH_BACKEND")
TRACED = {
    "attention",
    "conv2d",
    "cross_entropy",
    "ewma",
    "kepler",
    "nearest",
    "quantize",
    "resonance",
    "segment_sum",
}
each_op = pytest.mark.parametrize("name", ARGUMENTS)
pytestmark = pytest.mark.filterwarnings("ignore:.*(torch.jit.script|complex operators)")


def results_and_gradients(function, name, vjp, convert=lambda array: array):
    """The gradients are those of the float results, with themselves as cotangents."""
    args = [convert(arg) if isinstance(arg, np.ndarray) else arg for arg in ARGUMENTS[name]]
    floats = [convert(arg) for arg in ARGUMENTS[name] if is_float(arg)]
    results = function(*args)
    if name in ("histogram", "nearest"):
        return results
    real = (lambda *args: function(*args).imag) if name == "resonance" else function
    found, pullback = vjp(in_floats(real, ARGUMENTS[name], convert), *floats)
    return results, pullback(found)


def tensor(array):
    return torch.tensor(array, device=DEVICE)


def by_autograd(function, *floats):
    leaves = [each.requires_grad_() for each in floats]
    results = function(*leaves)
    return results, lambda cotangents: torch.autograd.grad(results, leaves, cotangents)


def assert_native(found, name):
    expected = results_and_gradients(getattr(ops, name), name, opgen.vjp)
    for got, wanted in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        if torch.is_tensor(got):
            assert got.device.type == DEVICE
            got = got.cpu()
        np.testing.assert_allclose(np.asarray(got), wanted, 1e-9, 1e-9, strict=True)


@each_op
def test_eager_torch(name):
    function = opgen.to_torch(getattr(ops, name), native=False)
    assert_native(results_and_gradients(function, name, by_autograd, tensor), name)


@pytest.mark.parametrize("name", sorted(ARGUMENTS if BACKEND else TRACED))
def test_compiled_torch(name):
    torch.compiler.reset()
    function = opgen.to_torch(getattr(ops, name), native=False)
    function = torch.compile(function, fullgraph=True, backend=BACKEND or "aot_eager")
    assert_native(results_and_gradients(function, name, by_autograd, tensor), name)


@each_op
def test_jax(name):
    function = opgen.to_jax(getattr(ops, name), native=False)

    def run(*arrays):
        """Takes the arrays as arguments, or XLA would fold the whole program into constants."""
        given = dict(zip(map(id, own), arrays, strict=True))
        return results_and_gradients(function, name, jax.vjp, lambda array: given[id(array)])

    own = [arg for arg in ARGUMENTS[name] if isinstance(arg, np.ndarray)]
    with jax.enable_x64():
        assert_native(jax.jit(run)(*own), name)


@each_op
def test_an_export_for_a_gpu_or_tpu_has_only_xlas_operations(name):
    function, args = opgen.to_jax(getattr(ops, name)), ARGUMENTS[name]
    arrays = [arg for arg in args if isinstance(arg, np.ndarray)]
    program = jax.jit(lambda *arrays: function(*arrays, *args[len(arrays) :]))
    text = jax.export.export(program, platforms=["cuda", "tpu"])(*arrays).mlir_module()
    assert not re.search("opgen_launch|callback", text)


def test_every_op_is_compared():
    assert {name for name in ops.__all__ if name.islower()} == {*ARGUMENTS}
