"""Every form gives what Python does: on each kernel, under transforms, and through the bridges."""

import jax
import numpy as np
import pytest
import torch

import opgen
from loops.as_python import assert_agree, draw, run
from loops.differences import check_first_order
from loops.forms import FORMS, SIZES
from loops.frameworks import InTorch
from loops.signatures import parsed, spec

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("name", FORMS)]

OPTIMISATION, BEST_ISA_ONLY = "-O0", True
# Every form's derivatives run in NumPy. To spare the C compiler, only some are also native.
COMPILED = {name for at, name in enumerate(FORMS) if at % 5 == 0}
SPECS = {
    name: spec(signature, formula, derivatives=int(name in COMPILED))
    for name, (signature, formula, _) in FORMS.items()
}
# Differences cannot check these: they round to narrow floats.
UNEVEN = ("arrays14", "along10", "halves0", "halves1")
SMALL = SIZES[0][0]


@pytest.fixture
def function(request, package_of, name):
    return getattr(package_of(request.module, True), name)


def call_of(name, loop=()):
    """Tensors, attributes, and Python's results for them."""
    signature, _, python = FORMS[name]
    args, count = draw(signature, SMALL, loop), len(parsed(signature)[0])
    return args[:count], args[count:], run(signature, python, *args)


def test_values(ops, name):
    signature, _, python = FORMS[name]
    for sizes, loop in SIZES:
        args = draw(signature, sizes, loop)
        assert_agree(getattr(ops, name)(*args), run(signature, python, *args))


def is_smooth(name):
    args, _, returns = parsed(FORMS[name][0])
    dtypes = [{each.dtype for each in side if "float" in each.dtype} for side in (args, returns)]
    return name not in UNEVEN and dtypes == [{"float64"}] * 2


def test_derivatives(function, name):
    signature, _, python = FORMS[name]
    if not is_smooth(name):
        pytest.skip("central differences need smooth float64 values")
    for sizes, loop in SIZES:
        check_first_order(function, signature, python, draw(signature, sizes, loop))


def test_infer(function, name):
    tensors, attributes, expected = call_of(name, (3,))
    specs = [
        opgen.TensorSpec(("batch", *array.shape[1:]) if arg.loops else array.shape, array.dtype)
        for arg, array in zip(parsed(FORMS[name][0])[0], tensors, strict=True)
    ]
    found = opgen.infer(function, *specs, *attributes)
    wanted = tuple(opgen.TensorSpec(("batch", *each.shape[1:]), each.dtype) for each in expected)
    assert found == (wanted if wanted[1:] else wanted[0])


def test_vmap(function, name):
    """Over each argument's last axis, also of one with no loop dimensions."""
    signature, _, python = FORMS[name]
    items = [draw(signature, SMALL, (), seed) for seed in range(5)]
    count = len(parsed(signature)[0])
    tensors = [np.stack(column, -1) for column in [*zip(*items, strict=True)][:count]]
    expected = zip(*(run(signature, python, *item) for item in items), strict=True)
    found = opgen.vmap(lambda *arrays: function(*arrays, *items[0][count:]), -1)(*tensors)
    assert_agree(found, [*map(np.stack, expected)])


def test_torch(function, name):
    tensors, attributes, expected = call_of(name, (3,))
    assert_agree(opgen.to_torch(function)(*map(torch.tensor, tensors), *attributes), expected)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_as_torchs_operations(function, name):
    signature, _, python = FORMS[name]
    args, converted = draw(signature, SMALL, (2,)), InTorch.op(function)
    assert_agree(converted(*args), run(signature, python, *args))
    if is_smooth(name) and (name in COMPILED or "while" in python):
        check_first_order(converted, signature, python, args, InTorch)


def test_jax(function, name):
    tensors, attributes, expected = call_of(name, (3,))
    with jax.enable_x64():
        compiled = jax.jit(lambda *arrays: opgen.to_jax(function)(*arrays, *attributes))
        assert "callback" not in compiled.lower(*tensors).as_text()
        assert_agree(compiled(*tensors), expected)
