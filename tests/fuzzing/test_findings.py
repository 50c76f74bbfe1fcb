"""Inputs that once gave a traceback, or took for ever."""

import functools

import numpy as np
import pytest
import yaml

from functions.plain import defined
from loops.signatures import spec
from opgen_build import load, op

X = np.arange(3.0)
LOOPED = []
LOOPED.append(LOOPED)
CONSTANTS = {
    "huge": 10**5000,
    "looped": LOOPED,
    "doubled": functools.reduce(lambda inner, _: (inner, inner), range(40), 1),
    "long": [0] * 10**6,
    "wide": np.longdouble(1),
    "words": "a" * 10**6,
}
REFUSED = [
    ("+".join(["x"] * 2000), 1, "nested too deeply"),
    (f"x * 0x{'f' * 5000}", 2, "more than 4096 bits"),
    ("x.astype(np.floating)", 2, "np.floating"),
    ("x * len(words)", 1, "longer than 200,000 characters"),
    ("x * np.finfo(np.int8).eps", 2, "int8"),
    *((f"x * {name}", 2, f"cannot use {name}") for name in CONSTANTS if name != "words"),
]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def returning(expression):
    return op(defined(f"def f(x):\n    return {expression}", **CONSTANTS))


@pytest.mark.parametrize(("expression", "line", "message"), REFUSED, ids=range(len(REFUSED)))
def test_a_function_past_a_limit_is_refused_at_its_place(expression, line, message):
    with pytest.raises(TypeError, match=rf"^<cell \d+>:{line}:\d+: error: .*{message}"):
        returning(expression)(X)


@pytest.mark.slow
def test_a_function_may_have_a_sum_of_many_terms():
    np.testing.assert_array_equal(returning("+".join(["x"] * 290))(X), 290 * X)


@pytest.mark.filterwarnings("ignore::SyntaxWarning:<cell")
def test_reading_a_function_repeats_no_warning_of_python():
    with pytest.raises(TypeError, match="only tests for None"):
        returning("x if len(x) is 3 else -x")(X)


def test_defs_that_nest_too_deeply_are_refused_before_any_is_read():
    defs = "".join(f"{' ' * depth}def f{depth}():\n" for depth in range(90))
    text = yaml.safe_dump(
        {"f": spec("x -> y", f"{defs}{' ' * 90}return 1\ny = x")}, sort_keys=False
    )
    with pytest.raises(ValueError, match="defs are nested more than 40 deep"):
        load(text)


@pytest.mark.slow
def test_closures_as_defaults_and_a_message_that_is_not_unicode():
    chain = "g = lambda: 0\n" + "g = lambda a=g, b=g: 1\n" * 40
    formula = chain + "t = x * 1\nt[0] = g()\nif t[1] < 0: fail('\\ud800')\ny = t"
    function = load(yaml.safe_dump({"f": spec("x[n] -> y[n]", formula)}, sort_keys=False)).f
    assert function(X).tolist() == [1, 1, 2]
    with pytest.raises(ValueError, match=r"f: \\ud800"):
        function(-X)
