"""Compares an op with the plain function that it was made from."""

import copy
import itertools
import linecache
import math
import textwrap

import numpy as np
import scipy.special

from opgen_build import op

_cells = itertools.count()


def defined(text, **names):
    """The last function of some text, which is registered as a notebook's cell is."""
    text, file = textwrap.dedent(text).lstrip("\n") + "\n", f"<cell {next(_cells)}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    names = {"np": np, "math": math, "special": scipy.special, "op": op, **names}
    exec(compile(text, file, "exec"), names)
    return names["f"]


def assert_alike(actual, expected, note=""):
    if isinstance(expected, tuple | list):
        assert (type(actual), len(actual)) == (type(expected), len(expected)), note
        for pair in zip(actual, expected, strict=True):
            assert_alike(*pair, note)
    elif expected is None or isinstance(expected, str | type):
        assert actual == expected
    else:
        actual, expected = np.asarray(actual), np.asarray(expected)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), note
        tolerance = 64 * np.finfo(actual.dtype).eps if actual.dtype.kind in "fc" else 0
        if tolerance:
            np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=note)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=note)


def assert_as_plain(function, *args, **kwargs):
    """In its results, and in what it leaves in its arguments."""
    own, theirs = copy.deepcopy(args), copy.deepcopy(args)
    with np.errstate(all="ignore"):
        expected = function.__wrapped__(*theirs, **kwargs)
    assert_alike((function(*own, **kwargs), own), (expected, theirs))
