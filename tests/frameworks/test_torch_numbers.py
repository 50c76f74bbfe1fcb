"""Python numbers in compiled calls: each keeps its value, and a new one needs no new graph."""

import math

import numpy as np
import pytest
import torch
from torch.func import vmap
from torch.testing import assert_close

import opgen_ops
from frameworks.torch_kit import compiled, draw, own_rms_norm
from opgen import to_torch

SPECS = """
signed:
  args: {x: tensor, s: {dtype: float, prim_init: true}}
  returns: {y: tensor}
  formula: y = copysign(x, s)
line:
  args: {x: "tensor[...]", ab: "tuple[number]"}
  returns: {y: "tensor[...]"}
  dtype_formats: float64
  numpy: y = ab[0] * x + ab[1]
spelled:
  args: {x: "tensor[...]", value: any}
  returns: {y: "tensor[...]"}
  dtype_formats: float64
  numpy: y = x * sum(repr(value).encode())
head:
  args: {x: tensor, share: float}
  returns: {y: tensor}
  numpy: y = x if share == 0 else x[:1]
positive:
  args: {x: tensor, s: float}
  returns: {y: tensor}
  requires: [s > 0]
  formula: y = x * s
step:
  args: {x: tensor, rate: float}
  args_signature: {rw_write: x}
  returns: {x: tensor}
  formula: x = x - rate * x
"""
FLOATS = [0.1 * count for count in range(1, 13)]  # more than torch's limit of compilations

rms_norm, mul = to_torch(opgen_ops.rms_norm), to_torch(opgen_ops.mul)


@pytest.fixture(scope="module")
def package(builder):
    return builder(SPECS, native=False)


@pytest.fixture(autouse=True)
def fresh_torch():
    yield
    torch.compiler.reset()


def with_gradient(y, x):
    return y, torch.autograd.grad(y.sum(), x)[0]


def test_calls_that_differ_in_a_sign_are_not_merged(package):
    signed, x = to_torch(package.signed), torch.tensor([2.0], requires_grad=True)
    signs = 0.0, -0.0, math.nan, -math.nan
    held = [to_torch(package.Signed(sign)) for sign in signs]
    for function in (
        lambda x: torch.cat([signed(x, sign) for sign in signs]),
        lambda x: torch.cat([each(x) for each in held]),
    ):
        y, weights = compiled(function)(x), torch.tensor([1.0, 2, 4, 8])
        assert y.tolist() == [2, -2, 2, -2]
        assert torch.autograd.grad(y, x, weights)[0] == 1 - 2 + 4 - 8
    products = compiled(lambda x: torch.cat([mul(x, 0.0), mul(x, -0.0)]))(x)
    assert products.signbit().tolist() == [False, True]


def test_calls_with_equal_values_are_not_merged(package):
    values = 1, 1.0, True, 1 + 0j, (1,), (1.0,), (0.0,), (-0.0,), 0j, complex(0, -0.0)
    spelled, x = to_torch(package.spelled), torch.ones((), dtype=float, requires_grad=True)
    found = compiled(lambda x: torch.stack([spelled(x, value) for value in values]))(x)
    assert found.tolist() == [sum(repr(value).encode()) for value in values]


@pytest.mark.parametrize(
    ("ours", "own"),
    [
        (lambda x, s: rms_norm(x, x, s), lambda x, s: own_rms_norm(x, x, s)),
        (lambda x, s: mul(s, x), lambda x, s: s * x),
        (lambda x, s: vmap(lambda v: mul(v * v, s))(x), lambda x, s: x * x * s),
    ],
    ids=["attribute", "tensor", "transformed"],
)
def test_one_graph_serves_every_float(ours, own):
    function, x = compiled(ours), draw(3, grad=True)
    for count, value in enumerate([*FLOATS, 0.0]):
        with torch.compiler.set_stance("fail_on_recompile" if count > 1 else "default"):
            found = with_gradient(function(x, value), x)
        assert_close(found, with_gradient(own(x, value), x), rtol=1e-14, atol=1e-14)


@pytest.mark.parametrize(
    "make", [int, np.float64, np.int64, torch.tensor], ids=lambda make: make.__name__
)
def test_other_numbers_that_vary(package, make):
    line, x = to_torch(package.line), draw(3, grad=True)
    function = compiled(lambda x, a, b: line(x, (a, b)))
    for a in range(2, 14):
        found = with_gradient(function(x, make(a), a / 7), x)
        assert_close(found, with_gradient(a * x + a / 7, x))


def test_a_float_made_of_a_size():
    function = compiled(lambda x: mul(x, x.shape[0] ** -0.5))
    for x in map(draw, range(2, 14)):
        assert_close(function(x), x / math.sqrt(len(x)))


def test_a_varying_float_keeps_its_sign_and_stays_weak(package):
    signed, x = to_torch(package.signed), torch.tensor([2.0], dtype=torch.bfloat16)
    function = compiled(lambda x, s: mul(signed(x, s), s))
    for value in 1.0, 3.0, 0.0, -0.0:
        found, expected = function(x, value), torch.copysign(x, value) * value
        assert_close((found, found.signbit()), (expected, expected.signbit()))


def test_a_float_that_decides_a_shape_is_compiled_in(package):
    head = to_torch(package.head)
    function = compiled(lambda x, share: torch.zeros(head(x, share).shape))
    assert [len(function(draw(3), share)) for share in (0.5, 0.25, 0.0)] == [1, 1, 3]


def test_a_varying_float_is_still_checked(package):
    positive, x = to_torch(package.positive), draw(3)
    function = compiled(lambda x, s: positive(x, s))
    for value in FLOATS:
        assert_close(function(x, value), x * value)
    with pytest.raises(ValueError, match="positive: requires s > 0"):
        function(x, -1.0)


def test_a_varying_float_in_place(package):
    step, x = to_torch(package.step), torch.ones(2, dtype=float)
    function = compiled(lambda x, rate: step(x, rate))
    for rate in FLOATS:
        function(x, rate / 2)
    assert_close(x.tolist(), [math.prod(1 - rate / 2 for rate in FLOATS)] * 2)
