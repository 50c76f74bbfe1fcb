"""Dtypes that must not depend on the data, code that does not run, and the cost of indexing."""

import tracemalloc

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen
import opgen_ops

TABLE = np.arange(1.0, 5)


@pytest.mark.parametrize("counts", [[2, 0], [0, 0], [1, 1], []])
def test_dtypes_do_not_depend_on_whether_the_items_agree(counts):
    def f(n, x):
        return (
            opgen.cond(n > 0, lambda x: x * x, lambda x: 0.0, x),
            opgen.cond(n > 0, lambda: 0.5, lambda: 0),
            opgen.fori_loop(0, n, lambda i, s: s + x, 0),
        )

    n, x = np.array(counts, int), np.full(len(counts), 3, "float32")
    expected = np.where(n > 0, x * x, 0), np.where(n > 0, 0.5, 0), n.astype("float32") * x
    for ours, theirs in zip(opgen.vmap(f)(n, x), expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("limits", [[1, 2], [2, 2]])
def test_a_count_of_trips_has_the_inferred_dtype(limits):
    f = opgen.vmap(lambda x: x * opgen.while_loop(lambda i: i < x, lambda i: i + 1, 0))
    x = np.array(limits, "float32")
    assert_array_equal(f(x), np.square(x, dtype=float), strict=True)
    assert opgen.infer(f, opgen.TensorSpec((2,), "float32")).dtype == float


def test_a_python_number_may_find_its_dtype_late():
    def step(total, x):
        return opgen.cond(x > 0, lambda: total + x, lambda: total), np.square(total)

    ys = opgen.scan(step, 0.0, np.array([-1, -1, 2, 1], "float32"))[1]
    assert_array_equal(ys, np.array([0, 0, 0, 4], "float32"), strict=True)


def test_a_python_bool_in_the_carry_can_be_inverted():
    ys = opgen.scan(lambda flag, x: (x > 2, np.where(~flag, x, 0)), True, TABLE)[1]
    assert ys.tolist() == [0, 2, 3, 0]


def test_an_outer_map_that_the_condition_ignores_keeps_its_items_apart():
    def f(a, x):
        shifted = x + a
        return opgen.cond(x > 0, lambda: np.sqrt(shifted - a) * a, lambda: x)

    table = opgen.vmap(opgen.vmap(f, (None, 0)), (0, None))
    a, x = np.array([1.0, 10]), np.array([4.0, -1])
    assert table(a, x).tolist() == [[2, -1], [20, -1]]
    assert opgen.grad(lambda a: table(a, x).sum())(a).tolist() == [2, 2]


def test_an_empty_scan_needs_no_traceable_body():
    total, ys = opgen.scan(lambda s, i: (s + TABLE[i], TABLE * TABLE[i]), 0, np.zeros(0, int))
    assert (total, total.dtype, ys.shape) == (0, float, (0, 4))


@pytest.mark.parametrize("shape", [(0, "n"), None])
def test_a_scan_is_inferred_from_little(shape):
    xs = opgen.TensorSpec(shape, "float32")
    assert opgen.infer(lambda xs: opgen.scan(lambda c, x: (c, x), 0, xs)[1], xs) == xs


def test_a_mapped_loop_works_on_a_copy_too():
    x = np.zeros((2, 2))
    looped = opgen.vmap(lambda x: opgen.fori_loop(0, 3, lambda i, v: opgen_ops.assign(v, v + 1), x))
    assert (looped(x).sum(), x.sum()) == (12, 0)


def test_a_loop_in_the_body_of_an_op_may_update_its_carry(builder):
    ops = builder("""
cubed:
  args: {x: tensor}
  returns: {y: tensor}
  imports: [opgen]
  numpy: |
    def step(i, power):
        power *= x
        return power
    y = opgen.fori_loop(0, 2, step, x)
""")
    x = TABLE.reshape(2, 2)
    assert_array_equal(opgen.vmap(opgen.grad(lambda x: ops.cubed(x).sum()))(x), 3 * x**2)


@pytest.mark.slow
def test_gathers_and_slices_of_one_array_add_up():
    def f(x, rows):
        picked = [x[rows[:, None], rows[0]], x[rows[:, None] - 1, rows[1]], x[rows], x[rows[0]]]
        return sum((each**2).sum() for each in [*picked, x[1], x[1:, 2], x[rows[1]]])

    def derivatives(m):
        x, rows = np.arange(120, dtype="float32").reshape(30, 4), np.array([[0, 3], [2, 2]])
        yield m.vmap(m.grad(f), (None, 0))(x, rows)
        yield m.grad(lambda x: m.vmap(f, (None, 0))(x, rows).sum())(x)
        yield m.vmap(lambda rows: m.jvp(lambda x: f(x, rows), (x,), (x + 1,))[1])(rows)

    for ours, theirs in zip(derivatives(opgen), derivatives(jax), strict=True):
        assert_allclose(ours, np.asarray(theirs), rtol=1e-6, strict=True)


def guarded_sum(x):
    def step(i, total):
        return opgen.cond(x[i] > 0, lambda: total + x[i], lambda: total)

    return opgen.fori_loop((x[0] > 0) * 1, 100, step, 0.0)


def test_a_step_that_indexes_in_a_branch_pays_only_for_what_it_reads(monkeypatch):
    x, sizes, zeros = np.random.default_rng(0).normal(size=(16, 20_000)), [], np.zeros
    x[:2, 0] = 1, -1
    monkeypatch.setattr(np, "zeros", lambda *a, **k: sizes.append(np.prod(a[0])) or zeros(*a, **k))
    tracemalloc.start()
    found = opgen.vmap(opgen.grad(guarded_sum))(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pushed = opgen.jvp(opgen.vmap(guarded_sum), (x,), (x,))[1]
    expected = (x > 0) & (np.arange(20_000) < 100) & (np.arange(20_000) > 0)
    assert_array_equal(found, expected)
    assert_allclose(pushed, (x * expected).sum(1))
    assert peak < 10 * x.nbytes and sum(sizes) < 10 * x.size
