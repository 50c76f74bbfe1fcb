"""Every op of the standard library as torch's and JAX's own operations, against its kernel."""

import jax
import numpy as np
import pytest
import torch

import opgen
import opgen_ops
from frameworks.test_library_vmap import SUBJECTS
from loops.frameworks import on_device
from opgen._verify.cases import argument_dtypes, example_templates
from opgen._verify.report import Report
from opgen._verify.runner import _Run

tree_map, leaves = jax.tree.map, jax.tree.leaves
NOT_COVERED = {"dump_gradient", "insert_gradient_of"}  # their gradients have side effects


def problem(name):
    """A call in the widest floats, as a function of the op and of its tensors; and those."""
    run = _Run(SUBJECTS[name], Report(name))
    info = run.info
    row = max(
        argument_dtypes(info), key=lambda r: sum(d.itemsize for d in r if d and d.kind == "f")
    )
    examples = [*example_templates(info)]
    case, _ = run.example(examples[0], row) if examples else run.guess(row, 0, 0)
    values = dict(zip(info._positions, case.args, strict=True))
    names = [info.args[i].name for i in info._tensors if leaves(case.args[i])]
    return lambda op, tensors: op(**values | tensors), {name: values[name] for name in names}


def is_float(value):
    return "float" in str(leaves(value)[0].dtype)


def with_gradients(name, call, op, tensors, vjp):
    """The results, and the gradients of half the sum of the floats' squares."""
    floats = {key: value for key, value in tensors.items() if is_float(value)}

    def float_results(given):
        return [*filter(is_float, leaves(call(op, tensors | given)))]

    results = call(op, tensors)
    if SUBJECTS[name].op.grad.is_constant or not floats or not any(map(is_float, leaves(results))):
        return results
    found, pullback = vjp(float_results, floats)
    return results, pullback(found)


def in_torch(name, call, op, tensors):
    op, tensors = on_device(op), tree_map(torch.tensor, tensors)
    return with_gradients(name, call, op, tensors, torch.func.vjp)


def in_jax(name, call, op, tensors):
    op = opgen.to_jax(op, native=False)
    with jax.enable_x64():
        return jax.jit(lambda given: with_gradients(name, call, op, given, jax.vjp))(tensors)


@pytest.mark.parametrize("framework", [in_torch, pytest.param(in_jax, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SUBJECTS)
def test_values_and_gradients(name, framework):
    op, (call, tensors) = getattr(opgen_ops, name), problem(name)
    if name in NOT_COVERED:
        with pytest.raises(TypeError, match=f"{name}: cannot run on .* since"):
            framework(name, call, op, tensors)
        return
    found = framework(name, call, op, tensors)
    expected = with_gradients(name, call, op, tensors, opgen.vjp)
    for got, wanted in zip(leaves(found), leaves(expected), strict=True):
        tolerance = 1e-9 if wanted.dtype == np.float64 else 1e-5
        np.testing.assert_allclose(np.asarray(got), wanted, tolerance, tolerance, strict=True)
