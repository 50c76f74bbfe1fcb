"""Gradients do not depend on how arguments and cotangents lie in memory."""

import numpy as np

import opgen
from calls.arrays import BFLOAT16, assert_same
from calls.random_cases import LENGTHS


def summed_to(shape, values):
    return values.sum(tuple(d for d, size in enumerate(shape) if size == 1), keepdims=True)


def test_gradients_of_unusual_arrays(native, cases):
    for _ in range(25):
        n, dtype = cases.pick(LENGTHS), cases.pick(["f2", BFLOAT16, "f4", "f4"])
        loop = cases.loop(n)
        axis = int(cases.rng.integers(len(loop) + 1))
        shapes = [loop, cases.thinned(loop)][:: cases.pick([1, -1])]
        x, w, dy = (cases.array((*s[:axis], n, *s[axis:]), dtype) for s in (*shapes, loop))
        s, dtotal = cases.array(cases.thinned(loop), dtype), cases.array(loop, dtype)
        wanted = cases.pick([(0, 1, 2), (0, 1, 2), (0,), (1,), (2,), (1, 2)])

        def weighted(*varied, fixed=(x, w, s), wanted=wanted, axis=axis):
            args = dict(enumerate(fixed)) | dict(zip(wanted, varied, strict=True))
            return native.weighted(*args.values(), axis)

        opgen.set_num_threads(cases.pick([1, 2, 5]))
        found = opgen.vjp(weighted, *((x, w, s)[i] for i in wanted))[1]((dy, dtotal))

        x, w, dy = (each.astype("f8") for each in (x, w, dy))
        scale, dtotal = (np.expand_dims(each.astype("f8"), axis) for each in (s, dtotal))
        ds = (dy + dtotal * x * w).sum(axis, keepdims=True)
        expected = (
            summed_to(x.shape, w * (dy + dtotal * scale)),
            summed_to(w.shape, x * (dy + dtotal * scale)),
            summed_to(s.shape, ds.squeeze(axis)),
        )
        for index, gradient in zip(wanted, found, strict=True):
            with np.errstate(over="ignore"):
                rounded = np.asarray(expected[index]).astype(dtype)
            assert_same(np.asarray(gradient).astype("f8") + 0, rounded.astype("f8") + 0)
