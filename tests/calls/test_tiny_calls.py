"""The engine runs a call of a few elements with no layout. It must give what a large call does."""

import numpy as np
import pytest
from scipy.special import softmax

import opgen_ops

CASES = {
    "softmax": (opgen_ops.softmax, lambda x: softmax(x, -1)),
    "silu": (opgen_ops.silu, lambda x: x / (1 + np.exp(-x))),
    "rms_norm": (
        lambda x: opgen_ops.rms_norm(x, x[(0,) * (x.ndim - 1)] * 0 + 2),
        lambda x: 2 * x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-6),
    ),
}


@pytest.mark.parametrize("dtype", ["float32", "float64", ">f4"])
@pytest.mark.parametrize("name", CASES)
def test_a_few_rows_have_the_bits_that_they_have_among_many(name, dtype):
    op, reference = CASES[name]
    for length in 1, 3, 8, 17, 256, 257:
        whole = np.random.default_rng(length).standard_normal((600, 2 * length)).astype(dtype)
        for x in whole[:, :length], whole[:, ::2], whole[::-1, :length]:
            expected = op(x)
            np.testing.assert_allclose(expected, reference(x.astype(float)), rtol=1e-5)
            for rows in 0, slice(1), slice(3), slice(15), slice(16), slice(256):
                np.testing.assert_array_equal(op(x[rows]), expected[rows])
