"""The same values in unusual memory, and strict comparisons."""

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = [np.dtype("f2"), BFLOAT16, np.dtype("f4"), np.dtype("f8")]
REALS = [np.dtype(bool), *INTEGERS, *FLOATS]


def _filled(target, x):
    target[...] = x
    return target


def strided(x):
    return _filled(np.ones((*x.shape, 3), x.dtype)[..., 1], x)


def padded(x):
    """No two dimensions form one run."""
    whole = np.ones([size + 1 for size in x.shape], x.dtype)
    return _filled(whole[(*(slice(1, None) for _ in x.shape), ...)], x)


def negative(x):
    return _filled(np.empty_like(x)[(*(slice(None, None, -1) for _ in x.shape), ...)], x)


def fortran(x):
    return x.copy("F")


def rolled(x):
    if x.ndim < 2:
        return x.copy()
    return np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0)


def big_endian(x):
    return x.copy() if x.dtype == BFLOAT16 else x.astype(x.dtype.newbyteorder())


def unaligned(x):
    return _filled(np.ndarray(x.shape, x.dtype, bytearray(x.nbytes + 1), offset=1), x)


def in_records(x):
    """The stride is no multiple of the item size, and the bytes are swapped."""
    return _filled(np.zeros(x.shape, [("tag", "u1"), ("x", big_endian(x).dtype)])["x"], x)


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


WRITABLE = [np.copy, strided, padded, negative, fortran, rolled, big_endian, unaligned, in_records]
LAYOUTS = [*WRITABLE, read_only]


def clean(x):
    return np.array(x, x.dtype.newbyteorder("=") if not x.dtype.isnative else x.dtype, order="C")


def assert_same(actual, expected):
    """In shape, dtype and values, with the sign of zero. All NaNs count as one."""
    actual, expected = clean(np.asarray(actual)), clean(np.asarray(expected))
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.tobytes() == expected.tobytes():
        return
    if actual.dtype in FLOATS:
        with np.errstate(invalid="ignore"):
            actual, expected = actual.astype("f8"), expected.astype("f8")
        np.testing.assert_array_equal(
            np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0])
        )
    np.testing.assert_array_equal(actual, expected)
