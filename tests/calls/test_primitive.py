import pickle

import numpy as np
import pytest

import opgen
from calls.arrays import assert_same


def test_attributes(plain):
    op, x = plain.RmsNorm(eps=np.float32(3)), np.ones(2)
    assert isinstance(op, opgen.Primitive)
    assert (op.name, repr(op)) == ("RmsNorm", "RmsNorm(eps=3.0)")
    assert_same(op(x, x), x / 2)
    op.eps = 15
    assert_same(op(x, x, out=x), np.full(2, 0.25))


def test_attributes_are_checked_when_set_and_when_used(plain):
    with pytest.raises(TypeError, match="rms_norm: 'eps' must be a float, not the str 'small'"):
        plain.RmsNorm("small")
    op = plain.RmsNorm()
    op.eps = None
    with pytest.raises(TypeError, match="rms_norm: 'eps' must be a float, not None"):
        op(np.ones(2), np.ones(2))


def test_a_clone_shares_nothing(plain):
    op = plain.Declared(sizes=[2, 3]).set_label("stage", [1])
    twin = op.clone()
    twin.sizes.append(4)
    twin.get_label("stage").append(2)
    twin.set_label("side_effect_mem", False)
    assert (op.sizes, op.get_label("stage"), op.get_label("side_effect_mem")) == ([2, 3], [1], True)
    assert (type(twin), twin.sizes, twin.mode) == (plain.Declared, [2, 3, 4], "fast")


def test_labels(plain):
    op = plain.Declared().set_label("empty", None)
    assert op.has_label("side_effect_mem")
    assert op.has_label("empty")
    assert not plain.Declared().has_label("empty")
    assert op.get_label("other") is None
    assert pickle.loads(pickle.dumps(op)).has_label("empty")


def test_op_info_has_columns_for_attributes(plain):
    assert plain.RmsNorm().op_info.dtype_formats[0] == ("float32", "float32", "float64", "float32")
    assert plain.Declared.op_info.dtype_formats == [
        (dtype, "str", "list[int]", "bool", "int64", dtype) for dtype in ("float32", "float64")
    ]
