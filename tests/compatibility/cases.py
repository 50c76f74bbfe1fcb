"""Compares one of a program's `CASES` with its reference, under the transforms."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose

import opgen


def slopes(function, x, step=1e-5):
    """By central differences, with the result's axes last."""
    steps = step * np.eye(len(x))
    return np.stack([function(x + h) - function(x - h) for h in steps]) / (2 * step)


def check_values(program, name, ops):
    case, x, w = program.CASES[name], program.X, program.W
    call, expected = partial(case.call, ops), case.reference(x)
    assert_allclose(call(x), expected, strict=True)
    inferred = opgen.infer(call, opgen.TensorSpec(x.shape, x.dtype))
    assert (inferred.shape, inferred.dtype) == (expected.shape, expected.dtype)
    batch = np.stack([x, w, x * w], axis=1)
    assert_allclose(opgen.vmap(call, 1)(batch), [*map(case.reference, batch.T)], strict=True)


def check_derivatives(program, name, ops):
    case, x, w = program.CASES[name], program.X, program.W
    call, smooth = partial(case.call, ops), case.same_slopes or case.reference
    weights = np.resize(w, smooth(x).shape)

    def weighted(function):
        return lambda x: (function(x) * weights).sum()

    gradient = opgen.grad(weighted(call))
    assert_allclose(gradient(x), slopes(weighted(smooth), x), atol=1e-7)
    tangent = opgen.jvp(call, (x,), (w,))[1]
    assert_allclose(tangent, np.tensordot(w, slopes(smooth, x), 1), atol=1e-7)
    smooth = program.SECOND_SLOPES.get(name, smooth)
    curvature = slopes(partial(slopes, weighted(smooth), step=1e-4), x, 1e-4) @ w
    assert_allclose(opgen.grad(lambda x: gradient(x) @ w)(x), curvature, atol=1e-5)
    assert_allclose(opgen.jvp(gradient, (x,), (w,))[1], curvature, atol=1e-5)
