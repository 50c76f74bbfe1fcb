"""An earlier commit's wheel and pickles on this checkout. scripts/test-upgrade runs this file."""

import os
import pickle
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import dask.array as da
import jax
import numpy as np
import program
import pytest
import sample
import torch
from numpy.testing import assert_allclose

import opgen
import opgen_ops
from compatibility.cases import check_derivatives, check_values, slopes

STORED = pickle.loads(Path(os.environ["STORED"]).read_bytes())
X, W, gate = program.X, program.W, program.gate
each_case = pytest.mark.parametrize("name", program.CASES)


@each_case
def test_the_transforms_that_it_had(name):
    check_values(program, name, sample)
    check_derivatives(program, name, sample)


@pytest.mark.parametrize("name", [name for name in vars(program) if name.startswith("check_")])
def test_the_program_runs(name):
    getattr(program, name)(sample)


@each_case
def test_jacobians_and_series(name):
    case = program.CASES[name]
    call, smooth = partial(case.call, sample), case.same_slopes or case.reference
    first = slopes(smooth, X)
    second = slopes(partial(slopes, program.SECOND_SLOPES.get(name, smooth), step=1e-4), X, 1e-4)
    for jacobian in opgen.jacrev, opgen.jacfwd:
        assert_allclose(jacobian(call)(X), np.moveaxis(first, 0, -1), atol=1e-7)
    assert_allclose(opgen.hessian(call)(X), np.moveaxis(second, (0, 1), (-2, -1)), atol=1e-5)
    value, terms = opgen.jet(call, (X,), ((W, 0 * W),))
    assert_allclose(value, case.reference(X))
    assert_allclose(terms[0], np.tensordot(W, first, 1), atol=1e-7)
    assert_allclose(terms[1], np.tensordot(np.outer(W, W), second), atol=1e-4)


# An op of each kind of kernel and rule, on one vector.
BRIDGED = {
    "stored slopes": (sample.Gate(2), partial(gate, scale=2)),
    "along": (sample.shares, program.shares),
    "grad that reads a return": (sample.grow, np.exp),
    "cython": (sample.MovingSum(2), lambda x: x[1:] + x[:-1]),
    "extern": (sample.gudermannian, lambda x: np.arctan(np.sinh(x))),
    "written rules": (sample.running_square, lambda x: np.cumsum(x**2)),
}
CPU_ONLY = {"extern", "written rules"}  # they have no body that can be traced
each_bridged = pytest.mark.parametrize(
    ("name", "native"),
    [(name, True) for name in BRIDGED] + [(name, False) for name in BRIDGED.keys() - CPU_ONLY],
)


@each_bridged
def test_to_torch(name, native):
    op, reference = BRIDGED[name]
    call, x = opgen.to_torch(op, native), torch.tensor(X)
    assert_allclose(call(x), reference(X))
    assert_allclose(torch.vmap(call)(torch.stack([x, -x])), [reference(X), reference(-X)])
    for jacobian in torch.autograd.functional.jacobian(call, x), torch.func.jacrev(call)(x):
        assert_allclose(jacobian, slopes(reference, X).T, atol=1e-7)


@each_bridged
def test_to_jax(name, native):
    op, reference = BRIDGED[name]
    call = opgen.to_jax(op, native)
    with jax.enable_x64(True):
        assert_allclose(call(X), reference(X))
        assert_allclose(jax.jit(jax.vmap(call))(np.stack([X, -X])), [reference(X), reference(-X)])
        for jacobian in jax.jacrev, jax.jacfwd:
            assert_allclose(jax.jit(jacobian(call))(X), slopes(reference, X).T, atol=1e-7)


@pytest.fixture(params=["pickle", "cloudpickle"])
def opened(request):
    return SimpleNamespace(**pickle.loads(STORED[request.param]))


def test_pickles_of_packages(opened, monkeypatch):
    monkeypatch.delenv("CC")  # each release builds the ops of functions anew
    program.verify_stored(sample, opened.program)
    assert all(value is getattr(opgen_ops, name) for name, value in opened.library.items())


def test_pickles_of_loaded_ops(opened):
    function, kind, instance, info = opened.text
    assert (info.name, info.dtype_formats) == ("cube", [("float64",) * 3])
    references = [lambda x, k=k: k * x**3 for k in (1, 3, 2)]
    references += [BRIDGED[name][1] for name in ("stored slopes", "written rules", "cython")]
    for op, reference in zip(
        [function, kind(3), instance, *opened.folder], references, strict=True
    ):
        assert_allclose(op(X), reference(X))
        assert_allclose(opgen.to_torch(op)(torch.tensor(X)), reference(X))
        assert_allclose(pickle.loads(pickle.dumps(op))(X), reference(X))
        for jacobian in opgen.jacrev, opgen.jacfwd:
            assert_allclose(jacobian(op)(X), slopes(reference, X).T, atol=1e-7)


def test_pickles_of_transforms():
    found, batch = pickle.loads(STORED["transforms"]), np.stack([X, W])
    assert_allclose(found["vmap"](batch), gate(batch, 2))
    assert_allclose(found["grad"](2.0, X), 6 * X**2)
    (value, aux), gradient = found["value_and_grad"](X)
    assert_allclose([value, *aux, *gradient], [X @ X, *gate(X, 2), *(2 * X)])
    assert_allclose(found["shard"](da.from_array(X, 2)).compute(), gate(X, 2))
    for name in found.keys() & {"jacfwd", "jacrev", "hessian"}:
        assert_allclose(found[name](2.0), 12)  # both the first and the second slope of a cube
