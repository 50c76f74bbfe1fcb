"""Formulas run by Python and NumPy: the reference for every test here."""

import builtins
import functools
import itertools
import math
import textwrap
import types

import numpy as np
import scipy.special

from loops.signatures import parsed


def _over_items(function):
    def reduce(a, *args, **keys):
        if isinstance(a, types.GeneratorType):
            return function(np.array([*a]), axis=0, **keys)
        return function(a, *args, **keys)

    return reduce


def _sum(a, **keys):
    is_pythons = isinstance(a, types.GeneratorType | list | tuple) and not keys
    return builtins.sum(a) if is_pythons else np.sum(a, **keys)


def _extreme(reduce, pair):
    return lambda *a, **keys: functools.reduce(pair, a) if a[1:] else reduce(*a, **keys)


def _in_turn(pythons, numpys):
    def reduce(a, **keys):
        if not isinstance(a, types.GeneratorType):
            return numpys(a, **keys)
        first = next(a)
        items = itertools.chain([first], a)
        return numpys([*items], axis=0) if np.ndim(first) else pythons(items)

    return reduce


def _fail(text):
    raise ValueError(text)


_REDUCTIONS = "prod mean argmax argmin var std nansum nanmean nanvar nanstd nanmax nanmin"
NAMES = {name: getattr(np, name) for name in np.__all__ if name not in ("bool", "round")}
NAMES |= {name: _over_items(getattr(np, name)) for name in _REDUCTIONS.split()}
NAMES |= {name: getattr(scipy.special, name) for name in ("erf", "erfc", "softmax", "log_softmax")}
NAMES |= {
    "np": np, "math": math, "fail": _fail, "sum": _sum, "round": np.round,
    "max": _extreme(_over_items(np.max), np.maximum),
    "min": _extreme(_over_items(np.min), np.minimum),
    "any": _in_turn(builtins.any, np.any), "all": _in_turn(builtins.all, np.all),
    "norm": _over_items(np.linalg.norm), "logsumexp": _over_items(scipy.special.logsumexp),
    "argsort": functools.partial(np.argsort, kind="stable"), "empty": np.zeros,
    "empty_like": np.zeros_like, "sigmoid": scipy.special.expit, "rsqrt": lambda a: 1 / np.sqrt(a),
    "relu": lambda a: np.maximum(a, 0), "silu": lambda a: a * scipy.special.expit(a),
    "softplus": lambda a: np.logaddexp(a, 0),
}  # fmt: skip


def shape_of(tensor, sizes):
    return tuple(int(eval(dim, {}, sizes)) for dim in tensor.core)


def run(signature, text, *values):
    """The op's results, from running `text` for each slice."""
    args, attributes, returns = parsed(signature)
    code, sizes = compile(textwrap.dedent(text), "<formula>", "exec"), {}
    sizes |= zip(attributes, values[len(args) :], strict=True)
    given = [
        (a, np.asarray(v, a.dtype)) for a, v in zip(args, values, strict=False) if v is not None
    ]
    for arg, value in given:
        core = value.shape[value.ndim - len(arg.core) :]
        sizes |= {dim: size for dim, size in zip(arg.core, core, strict=True) if dim.isidentifier()}
    loop = np.broadcast_shapes(*(v.shape[: v.ndim - len(a.core)] for a, v in given))
    results = [np.zeros(loop + shape_of(each, sizes), each.dtype) for each in returns]
    for at in np.ndindex(loop):
        names = NAMES | sizes | dict.fromkeys(arg.name for arg in args)
        names |= {each.name: np.zeros(shape_of(each, sizes), each.dtype)[()] for each in returns}
        for arg, value in given:
            whole = np.broadcast_to(value, loop + value.shape[value.ndim - len(arg.core) :])
            names[arg.name] = whole[at].copy()
        with np.errstate(all="ignore"):
            exec(code, names)
        for each, result in zip(returns, results, strict=True):
            result[at] = names[each.name]
    return results


def draw(signature, sizes, loop=(), seed=0):
    """Arguments: floats around 0, and integers from 0 up to `sizes["top"]`."""
    rng, (args, attributes, _) = np.random.default_rng(seed), parsed(signature)
    values = []
    for arg in args:
        shape = (loop if arg.loops else ()) + shape_of(arg, sizes)
        if arg.dtype.startswith("float"):
            values.append(rng.normal(size=shape).astype(arg.dtype))
        else:
            top = 2 if arg.dtype == "bool" else sizes["top"]
            values.append(rng.integers(0, top, shape).astype(arg.dtype))
    return [*values, *(sizes[name] for name in attributes)]


def assert_agree(actual, expected, note=""):
    actual = actual if isinstance(actual, tuple | list) else [actual]
    for got, wanted in zip(map(np.asarray, actual), expected, strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), note
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(got, wanted, note)
        else:
            tolerance = 2000 * np.finfo(wanted.dtype).eps
            np.testing.assert_allclose(got, wanted, tolerance, tolerance, err_msg=note)
