import frontend_ops as ops
import numpy as np
import pytest

import opgen

push, pop = ops.StackPush(5), ops.StackPop(5, (2,), "float64")


@pytest.fixture(autouse=True)
def stack():
    ops.StackInit(5)()
    yield
    ops.StackDestroy(5)()


def test_the_last_in_is_the_first_out():
    x = np.array([1.0, 2.0])
    push(x)
    x *= 2
    push(x)
    ops.stack_init(6)
    ops.stack_push(np.float32([9]), 6)
    assert [pop().tolist(), pop().tolist(), ops.stack_pop(6).tolist()] == [[2, 4], [1, 2], [9]]
    ops.stack_destroy(6)
    for call in ops.StackPop(6), ops.StackDestroy(6), lambda: ops.stack_push(x, 6):
        with pytest.raises(ValueError, match="there is no stack 6"):
            call()


def test_a_wrong_pop_loses_nothing():
    push(np.ones(2))
    with pytest.raises(ValueError, match=r"^stack_pop: .* the shape \(2,\)"):
        ops.stack_pop(5, (3,), "float64")
    with pytest.raises(TypeError, match=r"^stack_pop: .* the dtype float64"):
        ops.stack_pop(5, (2,), "float32")
    assert pop().tolist() == [1, 1]
    with pytest.raises(IndexError, match="the stack 5 is empty"):
        pop()


def horner(x):
    """With the rows of x as the coefficients, lowest first, at 10."""
    opgen.scan(lambda _, row: (None, push(row * row)), None, x)
    return opgen.fori_loop(0, x.shape[0], lambda _, total: 10 * total + pop(), np.zeros(2)).sum()


def test_derivatives_pass_through_a_stack():
    x, weights = np.arange(6.0).reshape(3, 2), np.array([[1], [10], [100]])
    assert horner(x) == (weights * x * x).sum()
    assert (opgen.grad(horner)(x) == 2 * weights * x).all()
    assert opgen.jvp(horner, (x,), (np.ones((3, 2)),))[1] == (2 * weights * x).sum()
    bend = opgen.jvp(opgen.grad(horner), (x,), (np.ones((3, 2)),))[1]
    assert (bend == 2 * weights).all()


def test_infer_leaves_a_stack_as_it_is():
    push(np.ones(2))
    spec = opgen.TensorSpec(("rows", 2), "float64")
    assert opgen.infer(horner, spec) == opgen.TensorSpec((), "float64")
    assert opgen.infer(opgen.grad(horner), spec) == spec
    assert opgen.infer(opgen.grad(horner), np.ones((3, 2))).shape == (3, 2)
    opgen.infer(push, np.zeros(2))
    opgen.infer(ops.StackDestroy(5))
    assert opgen.infer(pop).value is None
    assert pop().tolist() == [1, 1]
    with pytest.raises(IndexError):
        pop()


def test_the_items_of_a_vmap_cannot_share_a_stack():
    with pytest.raises(TypeError, match="stack_push: vmap is not supported"):
        opgen.vmap(push)(np.ones((3, 2)))
