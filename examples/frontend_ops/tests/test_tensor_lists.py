import frontend_ops as ops
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen

X = np.array([[0.5, -1.0], [2.0, 0.25], [-0.75, 1.5]])
put = ops.TensorListSetItem()


def reserved(x):
    return ops.TensorListReserve(x.dtype)(x.shape[1:], x.shape[0])


def by_scan(x):
    def step(carry, row):
        items, i, product = carry
        return (put(items, i, product * row), i + 1, product * row), None

    (items, _, _), _ = opgen.scan(step, (reserved(x), 0, np.ones(2)), x)
    return ops.TensorListStack()(items)


def by_fori_loop(x):
    def body(i, items):
        return put(items, i, items[i - 1] * x[i])

    return ops.tensor_list_stack(opgen.fori_loop(1, x.shape[0], body, put(reserved(x), 0, x[0])))


def by_while_loop(x):
    def body(carry):
        i, items = carry
        return i + 1, put(items, i, items[i - 1] * items[i])

    start = np.int32(1), ops.TensorListFromTensor()(x, (2,))
    _, items = opgen.while_loop(lambda carry: carry[0] < x.shape[0], body, start)
    return ops.tensor_list_stack(items, (-1,))


@pytest.mark.parametrize("products", [by_scan, by_fori_loop, by_while_loop])
def test_a_list_as_the_carry_of_a_loop(products):
    expected = X.cumprod(0)
    assert_allclose(products(X), expected)
    assert_allclose(opgen.vmap(products)(np.stack([X, -X]))[1], (-X).cumprod(0))
    jacobian = np.einsum("ia,jb,ij,ab->iajb", expected, 1 / X, np.tri(3), np.eye(2))
    for transform in opgen.jacrev, opgen.jacfwd:
        assert_allclose(transform(products)(X), jacobian)
    last = opgen.hessian(lambda x: products(x)[-1, 0])(X)[:, 0, :, 0]
    assert_allclose(last, expected[-1, 0] / np.outer(X[:, 0], X[:, 0]) * (1 - np.eye(3)))
    spec = opgen.TensorSpec(("steps", 2), "float64")
    assert opgen.infer(products, spec) == spec
    assert opgen.infer(opgen.grad(lambda x: products(x).sum()), spec) == spec


def test_each_item_of_a_vmap_fills_its_own_number_of_places():
    def powers(base, count):
        start = ops.tensor_list_reserve((), 3, "float64")
        return opgen.fori_loop(0, count, lambda i, items: put(items, i, base ** (i + 1)), start)

    bases, counts = np.array([2.0, 3.0, 4.0]), np.array([3, 0, 2])
    assert opgen.vmap(powers)(bases, counts).tolist() == [[2, 4, 8], [0, 0, 0], [4, 16, 0]]
    slopes = opgen.vmap(opgen.grad(lambda *args: powers(*args).sum()))(bases, counts)
    assert slopes.tolist() == [1 + 4 + 12, 0, 1 + 8]


def test_a_mapped_index_into_a_plain_list():
    def square(value, index):
        return (put(np.arange(3.0), index, value) ** 2 * np.arange(3)).sum()

    slopes = opgen.vmap(opgen.grad(square), (None, 0))(5.0, np.array([0, -1, 1]))
    assert slopes.tolist() == [0, 20, 10]


def test_a_replaced_item_gets_no_gradient_even_if_it_is_nan():
    slope = opgen.grad(lambda x: (put(x, 1, 3.0) ** 2).sum())(np.array([1.0, np.nan]))
    assert slope.tolist() == [2, 0]


def test_no_op_changes_or_shares_its_input():
    x = X.copy()
    for result in ops.tensor_list_from_tensor(x), put(x, 0, x[1]), ops.tensor_list_stack(x):
        result[...] = 0
    assert_array_equal(x, X)


@pytest.mark.parametrize(
    ("op", "args", "error"),
    [
        (ops.tensor_list_from_tensor, (np.ones(()),), ValueError),
        (ops.tensor_list_from_tensor, (X, (3,)), ValueError),
        (ops.tensor_list_from_tensor, (X, (2, -1)), ValueError),
        (ops.tensor_list_from_tensor, (X, None, "float32"), ValueError),
        (ops.tensor_list_reserve, ((-1,), 2), ValueError),
        (ops.tensor_list_reserve, ((2,), -1), ValueError),
        (ops.tensor_list_set_item, (X, 0, np.ones(1)), ValueError),
        (ops.tensor_list_set_item, (X, [0], X[0]), ValueError),
        (ops.tensor_list_set_item, (X, 0.0, X[0]), TypeError),
        (ops.tensor_list_stack, (X, None, 2), ValueError),
    ],
)
def test_errors_name_the_op(op, args, error):
    for call in op, lambda *given: opgen.infer(op, *given):
        with pytest.raises(error, match=f"^{op.__name__}: "):
            call(*args)


@pytest.mark.parametrize("index", [3, -4])
def test_an_index_out_of_range(index):
    with pytest.raises(IndexError, match=f"^tensor_list_set_item: index {index} is out of range"):
        put(X, index, X[0])
