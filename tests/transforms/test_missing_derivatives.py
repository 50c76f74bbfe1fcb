"""However deep a function without a derivative lies, one message names it."""

import numpy as np
import pytest

from opgen import grad, jvp, vmap

SPECS = """
calls_a_ufunc: &op
  args: {x: tensor}
  returns: {y: {dtype: tensor, shape: x.shape}}
  dtype_formats: float64
  imports: [scipy.special]
  vmap: elementwise
  numpy: y = scipy.special.y0(x)
  grad: x.grad = -y.grad * scipy.special.y1(x)
calls_a_function: {<<: *op, grad: x.grad = y.grad * np.i0(x)}
calls_an_op: {<<: *op, grad: x.grad = y.grad * ops.traced(x)}
traced:
  args: {x: tensor}
  returns: {y: tensor}
  imports: [scipy.special]
  numpy: y = scipy.special.y0(x)
"""
LACKING = {"calls_a_ufunc": "y1", "calls_a_function": "i0", "calls_an_op": "y0"}


def forward(f):
    return lambda x: jvp(f, (x,), (1.0,))[1]


@pytest.fixture(scope="module")
def ops(builder):
    return builder(SPECS, native=False)


@pytest.mark.parametrize("name", LACKING)
@pytest.mark.parametrize("outer", [grad, forward])
@pytest.mark.parametrize("inner", [grad, forward])
def test_a_second_derivative(ops, name, outer, inner):
    second = outer(inner(getattr(ops, name)))
    for call in lambda: second(1.5), lambda: vmap(second)(np.ones(2)), lambda: grad(second)(1.5):
        with pytest.raises(TypeError) as failure:
            call()
        message = str(failure.value)
        assert message.count(LACKING[name]) == 1
        assert not any(words in message for words in ("_ufunc.", "_ufunc:", "Add ", "operand", "("))
