"""A large primal is copied only if a write could reach it, and the gradient is right either way."""

import functools
import sys
import tracemalloc
import types

import numpy as np
import pytest

import opgen_ops
from opgen import get_num_threads, grad, set_num_threads, value_and_grad, vjp, vmap

SIZE = 2**18
START = np.linspace(1, 2, SIZE)
HOLDER = types.ModuleType("holder")


class Owner:
    def __init__(self, array):
        self.array = array

    def __call__(self):
        self.array[:] = 0


def through_a_global():
    exposed[:] = 0  # noqa: F821


def through_a_module():
    HOLDER.array[:] = 0


def through_an_import():
    import holder

    holder.array[:] = 0


WRITERS = {
    "closure": lambda a: lambda: a.fill(0),
    "default": lambda a: lambda b=a: b.fill(0),
    "method": lambda a: functools.partial(a.fill, 0),
    "partial": lambda a: functools.partial(np.copyto, a, 0),
    "nested item": lambda a: lambda items={"a": [(a,)]}: items["a"][0][0].fill(0),
    "base of an empty view": lambda a: lambda part=a[:0]: part.base.fill(0),
    "instance": Owner,
    "memoryview": lambda a: lambda view=a.data: np.asarray(view).fill(0),
    "global": lambda a: through_a_global,
    "module": lambda a: through_a_module,
    "import": lambda a: through_an_import,
    "by name": lambda a: lambda: globals()["exposed"].fill(0),
}


@pytest.mark.parametrize("way", WRITERS)
@pytest.mark.parametrize("size", [2**12, SIZE])
def test_a_write_by_the_function_changes_nothing(monkeypatch, size, way):
    x = START[:size].copy()
    monkeypatch.setitem(globals(), "exposed", x)
    monkeypatch.setitem(sys.modules, "holder", HOLDER)
    monkeypatch.setattr(HOLDER, "array", x, raising=False)
    write = WRITERS[way](x)

    def f(x):
        write()
        return (2 * x * x).sum()

    np.testing.assert_array_equal(grad(f)(x), 4 * START[:size])
    assert not x.any()


@pytest.mark.parametrize("size", [2**12, SIZE])
@pytest.mark.parametrize("first", [np.square, np.flip, opgen_ops.Softmax(), lambda x: x > 0])
def test_what_may_be_a_table_is_copied_for_its_first_op(monkeypatch, size, first):
    monkeypatch.setattr("opgen._engine.known_tables", {((size,), START.dtype)})
    for _ in range(2):  # the second call has a plan
        x = START[:size].copy()

        def f(traced, x=x):
            first(traced)
            x[:] = 0
            return (traced * traced).sum(), traced

        (_, aux), found = value_and_grad(f, has_aux=True)(x)
        np.testing.assert_array_equal(found, 2 * START[:size])
        np.testing.assert_array_equal(aux, START[:size])


def test_a_primal_that_no_op_takes_is_copied_if_it_is_returned(monkeypatch):
    monkeypatch.setattr("opgen._engine.known_tables", {((2**12,), START.dtype)})
    x = START[: 2**12].copy()
    (y, unused), pullback = vjp(lambda x, z: (x, 0.0), x, x)
    found = pullback((y, unused))
    assert not any(np.shares_memory(each, x) for each in (y, *found))
    np.testing.assert_array_equal(found, [x, 0 * x])


def test_a_write_through_another_argument_changes_nothing():
    def f(x, alias):
        square = x * x
        alias[:] = 0
        return square.sum()

    x = START.copy()
    np.testing.assert_array_equal(grad(f)(x, alias=x[::-1]), 2 * START)


@pytest.mark.parametrize(
    "f, expected",
    [
        (lambda x: x * x, 2 * START),
        (lambda x: x[::-1] ** 3, 3 * START**2),
        (lambda x: np.sin(x.reshape(2, -1).T), np.cos(START)),
        (lambda x: x, np.ones(SIZE)),
        (np.exp, np.exp(START)),
        (vmap(lambda x: x * x), 2 * START),
    ],
)
def test_a_write_before_the_pullback_changes_nothing(f, expected):
    x = START.copy()
    y, pullback = vjp(f, x)
    kept = y.copy()
    x[:] = 0
    x.shape = 2, -1
    np.testing.assert_array_equal(y, kept)
    y[:] = 0
    np.testing.assert_allclose(pullback(np.ones_like(y))[0], expected)


def test_no_result_is_a_view_of_the_primal():
    x = START.copy()
    (_, aux), found = value_and_grad(lambda x: (x @ x, x[1:]), has_aux=True)(x)
    assert not np.shares_memory(aux, x) and not np.shares_memory(found, x)


SQUARES = """
squares:
  args: {x: "tensor[..., m, n]", w: "tensor[..., m, n]"}
  returns: {y: "tensor[..., m, n]"}
  dtype_formats: float32
  formula: y[i, j] = x[i, j] ** 2 * w[i, j]
row_squares:
  args: {x: "tensor[..., n]", w: "tensor[..., n]", axis: {dtype: int, default: -1}}
  returns: {y: "tensor[...]"}
  along: axis
  dtype_formats: float32
  formula: y = sum(x * x * w)
"""


@pytest.fixture(scope="module")
def squares(builder):
    return builder(SQUARES, best_isa_only=True)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "name, shape, other, more",
    [
        ("squares", (700, 9, 31), (700, 9, 31), ()),
        ("squares", (5, 300, 200), (300, 200), ()),
        ("squares", (600, 500), (3, 600, 500), ()),
        ("squares", (40001, 2, 2), (40001, 2, 2), ()),
        ("squares", (200, 300), (0, 200, 300), ()),
        ("row_squares", (333, 517), (333, 517), ()),
        ("row_squares", (333, 517), (333, 517), (0,)),
        ("row_squares", (50001, 3), (3,), ()),
        ("row_squares", (9001, 3, 5), (9001, 1, 5), ()),
        ("row_squares", (3, 70001), (70001,), ()),
    ],
)
def test_a_kernel_copies_all_of_what_its_pullback_reads(squares, name, shape, other, more, threads):
    random, before = np.random.default_rng(0), get_num_threads()
    x, w = (random.integers(-2, 3, each).astype("f4") for each in (shape, other))
    slope, op = 2 * x * w, getattr(squares, name)
    expected = slope.sum(tuple(range(slope.ndim - x.ndim)))
    for _ in range(3):  # the first call only makes a plan
        given = x.copy(), w.copy()
        set_num_threads(threads)
        y, pullback = vjp(lambda x, w: op(x, w, *more), *given)
        set_num_threads(before)
        for each in given:
            each[...] = np.nan
        np.testing.assert_array_equal(pullback(np.ones_like(y))[0], expected)


@pytest.mark.parametrize(
    "transform, f",
    [(vjp, opgen_ops.gelu), (lambda f, x: grad(f)(x), lambda x: opgen_ops.softmax(x)[0])],
)
def test_a_primal_that_is_safe_is_not_copied(transform, f):
    x, peaks = START.copy(), []
    for each in f, f, lambda traced: (x, f(traced))[1]:
        tracemalloc.start()
        transform(each, x)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[2] - 0.9 * x.nbytes


def test_a_write_to_an_integer_primal_stays_in_the_function():
    def f(x, counts):
        counts += 1
        return x.sum()

    counts = np.zeros(SIZE, np.int64)
    vjp(f, np.ones(3), counts)
    assert not counts.any()
