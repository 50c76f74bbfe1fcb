"""What is pickled today names only places that are kept for good."""

import copy
import pickle
import sys
import types

import cloudpickle
import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgen
import opgen.testing
import opgen_build
import opgen_ops
from compatibility.frozen import Unpickler

KEPT = {"opgen", "opgen.testing", "opgen_build", "opgen_ops.functions", "opgen_ops.primitives"}
X = np.array([[0.5, -1.0], [2.0, 0.25]])


def reopened(data):
    unpickler = Unpickler(data)
    found = unpickler.load()
    assert {module for module in unpickler.modules if module.startswith("opgen")} <= KEPT
    return found


@pytest.mark.parametrize("dumps", [pickle.dumps, cloudpickle.dumps])
def test_names(dumps):
    named = [
        getattr(m, n) for m in (opgen, opgen.testing, opgen_build, opgen_ops) for n in m.__all__
    ]
    named.append(opgen_ops.Softmax.op_info)
    assert reopened(dumps(named)) == named
    assert copy.deepcopy(named) == named


@pytest.mark.parametrize("dumps", [pickle.dumps, cloudpickle.dumps])
def test_using_an_object_does_not_change_its_pickle(dumps):
    instance = opgen_ops.Softmax(axis=0).set_label("layer", 3)
    morph = opgen.Morph(opgen_ops.gelu, tuple, np.dtype)
    before = dumps([instance, morph])
    for each in instance, morph:
        opgen.vmap(opgen.grad(lambda x, each=each: each(x).sum()))(X)
        spec = opgen.infer(each, opgen.TensorSpec(("batch", 2), "float64"))
        assert reopened(dumps(spec)).shape == ("batch", 2)
    assert dumps([instance, morph]) == before
    assert vars(reopened(before)[0]) == {"axis": (0,), "_labels": {"layer": 3}}


def test_an_attribute_that_a_pickle_lacks_has_its_default():
    earlier = opgen_ops.Softmax(axis=0)
    del earlier.axis
    assert_allclose(reopened(pickle.dumps(earlier))(X), np.exp(X) / np.exp(X).sum(1)[:, None])


def test_op_info_hands_out_copies():
    opgen_ops.Softmax.op_info.dtype_formats.clear()
    assert opgen_ops.Softmax.op_info.dtype_formats


def test_cloudpickle_stores_a_transform_as_its_call():
    nested = opgen.vmap(opgen.grad(lambda x, k: (k * x**2).sum(), argnums=0), (1, None), 1)
    assert_allclose(reopened(cloudpickle.dumps(nested))(X, 3), 6 * X)
    both = opgen.value_and_grad(lambda k, x: (k * x * x, k), 1, has_aux=True)
    assert reopened(cloudpickle.dumps(both))(3, 2.0) == ((12, 3), 12)
    assert reopened(cloudpickle.dumps(opgen.shard(opgen_ops.gelu))).__wrapped__ is opgen_ops.gelu


def test_a_decorated_function_pickles_by_its_own_name(monkeypatch):
    module = types.ModuleType("decorated")
    monkeypatch.setitem(sys.modules, "decorated", module)
    exec("import opgen\n@opgen.grad\ndef slope(x): return x * x", vars(module))
    assert reopened(pickle.dumps(module.slope)) is module.slope
