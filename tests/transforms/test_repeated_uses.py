"""The gradient of a value that a loop uses in every step is a long sum, which must not stall."""

import ml_dtypes
import numpy as np
import pytest

from opgen import grad, scan, vmap

USES = {
    "a closure": lambda b, n: scan(lambda _, x: (None, b * x), None, np.ones(n, b.dtype))[1],
    "a stack": lambda b, n: np.stack([b] * n),
    "slices": lambda b, n: np.stack([b[:] for _ in range(n)]),
    "slices and the whole": lambda b, n: np.stack([b[:] if i % 3 else b for i in range(n)]),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(("dtype", "count"), [(np.float16, 2400), (ml_dtypes.bfloat16, 400)])
def test_many_uses_add_up(use, dtype, count):
    slope, b = grad(lambda b: USES[use](b, count).sum()), np.ones((1, 2), dtype)
    for found in slope(b), vmap(slope)(b):
        np.testing.assert_array_equal(found, np.full_like(b, count), strict=True)
