"""The derivatives of `np.linalg.det` in an op, also where the matrix is singular."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgen
from opgen_build import op

pytestmark = pytest.mark.slow


@op
def determinant(a):
    return np.linalg.det(a)


@pytest.mark.parametrize(
    "rows",
    [
        [[0, 1, 2], [0, 3, 1], [0, 1, 5]],
        [[1, 2, 3], [2, 4, 1], [3, 6, 5]],
        [[0.1, 0.3, 3], [0.2, 0.6, 1], [0.7, 2.1, 5]],
        [[1, 1, 1], [1, 1, 1], [1, 1, 1]],
    ],
)
def test_the_gradient_is_the_cofactors(rows):
    a, direction = np.array(rows, float), np.sin(np.arange(9.0)).reshape(3, 3)

    def crossed(p, q):
        return np.cross(np.roll(p, -1, 0), np.roll(q, -2, 0))

    first, second = opgen.jvp(opgen.grad(determinant), [a], [direction])
    assert_allclose(first, crossed(a, a), atol=1e-13)
    assert_allclose(second, crossed(a, direction) + crossed(direction, a), atol=1e-13)
