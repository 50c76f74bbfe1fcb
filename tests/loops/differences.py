"""Derivatives of formulas from central differences of Python's results."""

import numpy as np

import opgen
from loops.as_python import run

STEP = 1e-5


def is_float(value):
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f"


def as_list(results):
    return [*results] if isinstance(results, tuple | list) else [results]


def noise(models, seed):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=np.shape(model)).astype(model.dtype) for model in models]


def in_floats(function, args):
    """`function`, from its float arguments to its float results; and those arguments."""
    places = [at for at, arg in enumerate(args) if is_float(arg)]

    def restricted(*floats):
        given = dict(enumerate(args)) | dict(zip(places, floats, strict=True))
        return [each for each in as_list(function(*given.values())) if "float" in str(each.dtype)]

    return restricted, [args[at] for at in places]


def in_one(function, floats, at):
    return lambda value: function(*floats[:at], value, *floats[at + 1 :])


def difference(function, floats, directions, step=STEP):
    ahead, behind = (
        function(*(x + sign * step * d for x, d in zip(floats, directions, strict=True)))
        for sign in (1, -1)
    )
    with np.errstate(invalid="ignore"):
        return [(a - b) / (2 * step) for a, b in zip(ahead, behind, strict=True)]


def inner(first, second):
    return sum(np.sum(np.asarray(a) * np.asarray(b)) for a, b in zip(first, second, strict=True))


def assert_near(actual, expected, note="", tolerance=1e-5):
    for got, wanted in zip(actual, expected, strict=True):
        got, wanted = np.asarray(got), np.asarray(wanted)
        assert got.shape == wanted.shape, note
        scale = np.max(np.abs(wanted), initial=1, where=np.isfinite(wanted))
        np.testing.assert_allclose(got, wanted, tolerance, tolerance * scale, err_msg=note)


def check_first_order(function, signature, python, args, using=opgen):
    """The tangent against Python, and the gradient of each argument along a direction."""
    reference, floats = in_floats(lambda *values: run(signature, python, *values), args)
    function, results = in_floats(function, args)[0], reference(*floats)
    directions, cotangents = noise(floats, 1), noise(results, 2)
    gradients = using.vjp(function, *floats)[1](cotangents)
    expected = difference(reference, floats, directions)
    assert_near(using.jvp(function, floats, directions)[1], expected, "tangent")
    for at, direction in enumerate(directions):
        alone = [each * (other == at) for other, each in enumerate(directions)]
        expected = inner(difference(reference, floats, alone), cotangents)
        assert_near([inner([gradients[at]], [direction])], [expected], f"gradient {at}")
        one = in_one(function, floats, at)
        assert_near(using.vjp(one, floats[at])[1](cotangents), [gradients[at]], f"only {at}")
        found = inner(using.jvp(one, [floats[at]], [direction])[1], cotangents)
        assert_near([found], [expected], f"tangent of {at}")
