"""Gradients that are RowTensors. The reference is torch, or the dense `np.take`."""

import functools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen
from opgen import RowTensor, grad, jvp, value_and_grad, vjp, vmap
from opgen_ops import Gather, SparseGatherV2

sparse = SparseGatherV2()
RANDOM = np.random.default_rng(0)
TABLE = RANDOM.standard_normal((5, 3))
IDS = np.array([[4, 0, -1], [2, 2, 0]])


def by_hand(shape, ids, rows):
    dense = np.zeros(shape, rows.dtype)
    np.add.at(dense, ids, rows)
    return dense


@pytest.mark.parametrize("ids", [IDS, IDS[0], np.int32(3), np.zeros((0, 2), int)], ids=np.shape)
@pytest.mark.parametrize("shape", [(5,), (5, 3), (5, 2, 3), (5, 0)])
@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64"])
def test_the_gradient_has_the_rows_that_were_picked(ids, shape, dtype):
    table = RANDOM.standard_normal(shape).astype(dtype)
    rows, pullback = vjp(lambda t: sparse(t, ids, -len(shape)), table)
    assert_array_equal(rows, table[ids], strict=True)
    seed = RANDOM.integers(-9, 9, rows.shape).astype(dtype)
    (found,) = pullback(seed)
    assert type(found) is RowTensor
    assert_array_equal(found.indices, np.ravel(ids) % 5)
    assert_array_equal(np.asarray(found), by_hand(shape, ids, seed), strict=True)


@pytest.mark.parametrize("axis", [1, -1])
def test_another_axis_gives_a_dense_gradient(axis):
    table = RANDOM.standard_normal((2, 5, 5))
    rows, pullback = vjp(lambda t: sparse(t, IDS, axis), table)
    assert_array_equal(rows, np.take(table, IDS, axis), strict=True)
    expected = np.zeros_like(table)
    np.add.at(expected, (*[slice(None)] * (axis % 3), IDS), rows)
    (found,) = pullback(rows)
    assert type(found) is np.ndarray
    assert_allclose(found, expected)


def test_an_index_out_of_range_raises():
    with pytest.raises(IndexError):
        grad(lambda t: sparse(t, [5], 0).sum())(TABLE)


def energy(take, table, ids=IDS):
    return np.sin(take(table, ids, 0)).sum() ** 2


def over_steps(take, table):
    return opgen.scan(lambda c, ids: (np.cos(c + energy(take, table, ids)), None), 0.0, IDS)[0]


def in_a_branch(take, table):
    def item(ids):
        return opgen.cond(ids[0] > 2, lambda: energy(take, table, ids), lambda: 1.0)

    return vmap(item)(IDS).sum()


SPARSE = {
    "twice": lambda take, t: energy(take, t) * energy(take, t, IDS[1]),
    "vmap": lambda take, t: vmap(lambda ids: energy(take, t, ids))(IDS).sum(),
    "two vmaps": lambda take, t: vmap(vmap(lambda i: energy(take, t, i)))(IDS).sum(),
    "as an argument": lambda take, t: vmap(energy, (None, None, 0))(take, t, IDS).sum(),
    "scan": over_steps,
    "mapped cond": in_a_branch,
    "no cotangent": lambda take, t: opgen.stop_gradient(energy(take, t)),
}
DENSE = {
    "a dense use after": lambda take, t: energy(take, t) + (t * t).sum(),
    "a dense use before": lambda take, t: t.sum() * energy(take, t),
    "indexing too": lambda take, t: energy(take, t) + t[1, 2] + energy(take, t, IDS[0]),
    "a computed table": lambda take, t: energy(take, 2 * t) + energy(take, t.T.T),
    "a cast table": lambda take, t: energy(take, t.astype("float32")),
    "gathered twice": lambda take, t: energy(take, take(t, [4, 3, 2, 1, 1], 0)) + t[0, 0],
    "a batch of tables": lambda take, t: vmap(lambda u: energy(take, u))(t.T).sum(),
    "tables and ids": lambda take, t: vmap(energy, (None, 1, 1))(take, t, IDS).sum(),
}
OUTER = {
    "jvp": lambda f: jvp(f, [TABLE], [TABLE**2])[1],
    "jvp of grad": lambda f: jvp(grad(f), [TABLE], [TABLE**2]),
    "grad of grad": lambda f: np.asarray(grad(lambda t: (grad(f)(t) ** 2).sum())(TABLE)),
    "grad of jvp": lambda f: np.asarray(grad(lambda t: jvp(f, [t], [TABLE])[1])(TABLE)),
    "vmap of grad": lambda f: vmap(grad(f))(np.stack([TABLE, -2 * TABLE])),
    "a shared table": lambda f: vmap(lambda s: grad(lambda t: s * f(t))(TABLE))(TABLE[0]),
    "jacrev": lambda f: opgen.jacrev(f)(TABLE),
    "hessian": lambda f: opgen.hessian(f)(TABLE),
}


@pytest.mark.parametrize("name", SPARSE | DENSE)
def test_it_is_sparse_unless_the_table_has_another_use(name):
    f = (SPARSE | DENSE)[name]
    found = grad(functools.partial(f, sparse))(TABLE)
    assert type(found) is (RowTensor if name in SPARSE else np.ndarray)
    assert_allclose(found, grad(functools.partial(f, np.take))(TABLE), atol=1e-6, strict=True)


@pytest.mark.parametrize("outer", OUTER)
@pytest.mark.parametrize("name", SPARSE | DENSE)
def test_other_transforms_give_the_dense_answer(name, outer):
    f = (SPARSE | DENSE)[name]
    found, expected = (OUTER[outer](functools.partial(f, take)) for take in (sparse, Gather()))
    assert isinstance(found, np.ndarray | np.generic | tuple)
    assert_allclose(found, expected, 1e-5, 1e-9)


def test_per_example_gradients():
    found = vmap(grad(lambda t, ids: sparse(t, ids, 0).sum()), (None, 0))(TABLE, IDS)
    assert_array_equal(found, [by_hand((5, 3), ids, np.ones((3, 3))) for ids in IDS])


@pytest.mark.parametrize("shape", [(10**9, 3), ("rows", 3)])
def test_infer(shape):
    table, ids = opgen.TensorSpec(shape, "float32"), opgen.TensorSpec(("n", 2), "int32")
    assert opgen.infer(sparse, table, ids, 0) == opgen.TensorSpec(("n", 2, 3), "float32")
    for each in ids, IDS:
        assert opgen.infer(grad(lambda t, i: energy(sparse, t, i)), table, each) == table


@pytest.mark.slow
def test_torch_gets_the_gradient():
    torch = pytest.importorskip("torch")
    table, ids, op = torch.tensor(TABLE), torch.tensor(IDS), opgen.to_torch(sparse)
    found, expected = [], []
    for into, take in (found, lambda t: op(t, ids, 0)), (expected, lambda t: t[ids]):
        leaf = table.clone().requires_grad_()
        into += torch.autograd.grad(take(leaf).sin().sum(), leaf)
        into.append(torch.autograd.functional.hessian(lambda t, f=take: f(t).sin().sum(), table))
    torch.testing.assert_close(found, expected)


@pytest.mark.slow
def test_jax_gets_the_gradient():
    jax = pytest.importorskip("jax")
    table, op = TABLE.astype("float32"), opgen.to_jax(sparse)
    gradient = jax.grad(lambda t: jax.numpy.sin(op(t, IDS.astype("int32"), 0)).sum())
    for f in gradient, jax.jit(gradient):
        assert_allclose(f(table), by_hand((5, 3), IDS, np.cos(table[IDS])), 1e-5)


def test_a_gradient_shares_memory_with_nothing():
    ids, seed = IDS[1].copy(), np.ones((3, 3))
    pullback = vjp(lambda t: sparse(t, ids, 0), TABLE)[1]
    ids[:] = 1
    (first,) = pullback(seed)
    first.values[:], first.indices[:] = 7, 3
    assert_array_equal(pullback(seed)[0], by_hand((5, 3), IDS[1], np.ones((3, 3))))


class Model:
    """A function that reverse mode cannot search, and that can reach the table."""

    def __init__(self, table):
        self.weights = {"table": table, "w": np.ones(8, "float32")}
        self.ids = np.random.default_rng(1).integers(0, 10_000, (10, 100))

    def loss(self, weights):
        rows = vmap(lambda ids: sparse(weights["table"], ids, 0))(self.ids)
        return np.tanh(rows @ weights["w"]).sum() + sparse(weights["table"], 0, 0).sum()


def plain_loss(weights, ids):
    return np.tanh(sparse(weights["table"], ids, 0) @ weights["w"]).sum()


def by_vjp(f, weights):
    return vjp(f, weights)[1](1.0)[0]


STEPS = {
    "function": lambda m: grad(plain_loss)(m.weights, m.ids),
    "method": lambda m: value_and_grad(m.loss)(m.weights)[1],
    "closure": lambda m: grad(lambda weights: m.loss(m.weights | weights))(m.weights),
    "vjp of a method": lambda m: by_vjp(m.loss, m.weights),
    "vjp of a function": lambda m: by_vjp(functools.partial(plain_loss, ids=m.ids), m.weights),
}
TABLES = {
    "whole": lambda rows: np.zeros((rows, 8), "float32"),
    "strided": lambda rows: np.zeros((rows, 9), "float32")[:, 1:],
}


@pytest.mark.parametrize("layout", TABLES)
@pytest.mark.parametrize("step", STEPS)
def test_memory_does_not_grow_with_the_table(step, layout):
    def peak(rows):
        model = Model(TABLES[layout](rows))  # its pages are never touched
        STEPS[step](model)  # makes the plans
        tracemalloc.start()
        try:
            model.weights["table"] -= 0.1 * STEPS[step](model)["table"]
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small, large = peak(10_000), peak(10_000_000)
    assert abs(large - small) < 20_000
    assert small < 10_000 * 8 * 4


@pytest.mark.parametrize("layout", TABLES)
@pytest.mark.parametrize("step", STEPS)
def test_the_first_step_copies_no_large_table(monkeypatch, step, layout):
    monkeypatch.setattr("opgen._engine.known_tables", set())
    model = Model(TABLES[layout](10**6))
    tracemalloc.start()
    try:
        STEPS[step](model)
        assert tracemalloc.get_traced_memory()[1] < model.weights["table"].nbytes / 4
    finally:
        tracemalloc.stop()


def test_a_table_that_no_pass_could_get_through():
    """It has 2**50 rows, so any copy, scan or array of zeros would fail or never end."""
    model = Model(np.broadcast_to(np.float32(0), (2**50, 8)))
    for step in STEPS.values():
        assert step(model)["table"].dense_shape == (2**50, 8)


def test_writes_to_a_table_change_no_gradient():
    start = RANDOM.standard_normal((5000, 2))
    table = start.copy()

    def f(t):
        rows = sparse(t, IDS, 0)
        square = t * t
        table[:] = 0
        return (rows * sparse(t, IDS, 0)).sum() + square.sum()

    assert_allclose(grad(f)(table), 2 * start + by_hand(start.shape, IDS, 2 * start[IDS]))
    table[:] = start
    pullback = vjp(lambda t: sparse(t, IDS, 0) ** 2, table)[1]
    table[:] = 0
    assert_allclose(pullback(np.ones((2, 3, 2)))[0], by_hand(start.shape, IDS, 2 * start[IDS]))


SPECS = """
bag: &bag
  args: {table: tensor, ids: tensor, weights: tensor}
  returns: {y: tensor}
  imports: [opgen]
  labels: {sparse_grad: table}
  numpy: y = weights @ table[ids]
  grad: |
    table.grad = opgen.RowTensor(ids, np.outer(weights, y.grad), table.shape)
    weights.grad = table[ids] @ y.grad
unlabelled_bag:
  <<: *bag
  labels: {}
peeking_bag:
  <<: *bag
  grad: table.grad = opgen.RowTensor(ids, table[ids], table.shape)
misfit_bag:
  <<: *bag
  grad: table.grad = opgen.RowTensor(ids, np.ones((3, 3)), (7, 3))
first_row:
  args: {table: tensor}
  returns: {y: tensor}
  imports: [opgen]
  labels: {sparse_grad: table}
  numpy: y = table[0]
  grad: table.grad = opgen.RowTensor([0], y.grad[None], table.shape)
"""


@pytest.fixture(scope="module")
def own(builder):
    return builder(SPECS, native=False, shared_as="sparse_ops")


@pytest.mark.parametrize("name", ["bag", "unlabelled_bag"])
def test_any_spec_may_give_a_row_tensor(own, name):
    table, ids, weights = TABLE.astype("float32"), IDS[1], np.array([1.0, 2, 4])

    def f(table, weights):
        return getattr(own, name)(table, ids, weights).sum()

    expected = by_hand((5, 3), ids, np.outer(weights, [1, 1, 1])).astype("float32")
    both = grad(f, (0, 1))(table, weights)
    for found in both[0], grad(f)(table, weights):
        assert type(found) is RowTensor
        assert_array_equal(np.asarray(found), expected, strict=True)
    assert_allclose(both[1], table[ids].sum(1), 1e-6)
    assert_allclose(jvp(lambda t: f(t, weights), [table], [table])[1], f(table, weights))


def test_the_label_spares_the_copy_for_any_spec(own):
    table = np.zeros((10**6, 3))
    tracemalloc.start()
    try:
        rows, pullback = vjp(lambda t: own.first_row(t) ** 2, table)
        assert tracemalloc.get_traced_memory()[1] < table.nbytes / 4
    finally:
        tracemalloc.stop()
    table[0] = 1  # the op's result is a view of this row
    assert not rows.any() and not pullback(np.ones(3))[0].values.any()


def test_mistakes_in_a_spec_are_explained(own):
    for op, message in (own.peeking_bag, "only the shape and dtype"), (own.misfit_bag, "not fit"):
        with pytest.raises(ValueError, match=message):
            grad(lambda t, op=op: op(t, IDS[0], np.ones(3)).sum())(TABLE)


def test_a_morph_may_give_a_row_tensor():
    def backward(table, out, dout):
        return (RowTensor(IDS[0], dout, table.shape),)

    pick = opgen.Morph(lambda table: table[IDS[0]], lambda _: (3, 3), lambda dtype: dtype, backward)
    found = grad(lambda t: pick(t).sum())(TABLE)
    assert type(found) is RowTensor
    assert_array_equal(found, by_hand((5, 3), IDS[0], np.ones((3, 3))))
