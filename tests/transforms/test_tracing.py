"""What every transform does with code that it cannot follow."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opgen
import opgen_ops

TRANSFORMS = {
    "infer": lambda f: opgen.infer(f, opgen.TensorSpec((3,), float)),
    "vmap": lambda f: opgen.vmap(f)(np.ones((2, 3))),
    "vjp": lambda f: opgen.vjp(f, np.ones(3)),
    "jvp": lambda f: opgen.jvp(f, (np.ones(3),), (np.ones(3),)),
}


def assign_into(x):
    x[0] = 1


def fill_plain(x):
    np.zeros(3)[:] = x


def add_to_plain(x):
    total = np.zeros(3)
    total += x


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(
    ("f", "words"),
    [
        (np.asarray, "as a plain array"),
        (lambda x: np.array([x[0], x[1]]), "np.stack|NumPy"),
        (lambda x: float(x[0]), "as a Python float"),
        (lambda x: math.sin(x[0]), "as a Python float"),
        (lambda x: x[0].item(), "item"),
        (lambda x: 1 if x[0] else 2, "in `if`"),
        (assign_into, r"write x = x.copy\(\) first"),
        (fill_plain, "as a plain array.*np.zeros_like of a traced value"),
        (add_to_plain, r"write a = a \+ x"),
        (np.fft.fftshift, "cannot trace numpy.fft.fftshift"),
        (lambda x: np.sum(x, where=True), "cannot trace this call of numpy.sum"),
        (lambda x: np.add(x, 1, where=True), "where="),
        (lambda x: np.add.at(x, 0, 1), "cannot be traced"),
        (lambda x: x.ctypes, "no attribute 'ctypes'"),
    ],
)
def test_untraceable_code_raises(transform, f, words):
    with pytest.raises(TypeError, match=words):
        TRANSFORMS[transform](f)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_value_that_escapes_is_refused(transform):
    escaped = []
    TRANSFORMS[transform](lambda x: escaped.append(x) or x)
    with pytest.raises(TypeError, match="after that transform ended"):
        escaped[0] + 1


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_an_exception_leaves_nothing_behind(transform):
    def fails(x):
        raise KeyError(x.shape)

    def outer(s):
        with pytest.raises(KeyError):
            TRANSFORMS[transform](fails)
        return s * s

    assert opgen.grad(outer)(3.0) == 6
    assert type(opgen_ops.gelu(np.ones(2))) is np.ndarray


def test_threads_that_interleave_their_transforms():
    barrier = threading.Barrier(4, timeout=60)

    def cube(x):
        barrier.wait()
        square = x * x
        barrier.wait()
        return square * x

    jobs = [
        lambda: opgen.grad(opgen.grad(cube))(2.0),
        lambda: opgen.vmap(opgen.grad(cube))(np.array([1.0, 2]))[1],
        lambda: opgen.infer(cube, opgen.TensorSpec((12,), float)).shape[0],
        lambda: cube(opgen_ops.silu(np.array(40.0))) / 40**3 * 12,
    ]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda job: job(), jobs)) == [12] * 4


def test_a_body_that_updates_arrays_does_as_in_a_plain_call(mine):
    x = np.ones((2, 2, 3), "float32")
    with pytest.warns(UserWarning, match="another name or view"):
        np.testing.assert_array_equal(opgen.vmap(mine.aliased)(x), 2 * x)
    with pytest.raises(TypeError, match="another name or view"):
        opgen.vjp(mine.aliased, x)
    total = opgen.vmap(mine.accumulated)(x, np.ones(2))
    np.testing.assert_array_equal(total, 2 * x, strict=True)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_mask_is_not_dropped(transform):
    with pytest.raises(TypeError, match="masked"):
        TRANSFORMS[transform](lambda x: x * np.ma.array([1.0, 2, 3], mask=[0, 1, 0]))
