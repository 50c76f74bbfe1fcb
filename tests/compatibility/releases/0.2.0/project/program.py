"""A program that uses the sample, and what it must get. Each release keeps its own copy."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen
import opgen.testing
import opgen_build
import opgen_ops

X = np.array([0.3, -1.2, 0.7, 1.9])
W = np.array([1.5, 0.2, -0.4, 0.9])
erf, lgamma = np.vectorize(math.erf), np.vectorize(math.lgamma)


class Case(NamedTuple):
    """Two functions of a vector of floats. `call` takes the package first."""

    call: Callable[..., Any]
    reference: Callable[..., Any]
    same_slopes: Callable[..., Any] | None = None  # where a rule makes them not the reference's


def gate(x, scale=0.5):
    return erf(x) / (1 + np.exp(-x)) + 1 - erf(scale * x)


def shares(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def recur(x):
    return np.array([*itertools.accumulate(x, lambda h, item: item * (1 + h))])


def turned(x):
    z = x + 1j * x**2
    return z * z[::-1].conj() + 1j


@opgen_build.op("(n)->()")
def ramp(x, slope=2.0):
    total = 0.0
    for i in range(len(x)):
        total += slope * i * x[i]
    return total


def closed_over(table):
    @opgen_build.op
    def weighted(x):
        return np.sum(x * table)

    return weighted


CASES = {
    "stored slopes": Case(lambda ops, x: ops.gate(x), gate),
    "class": Case(lambda ops, x: ops.Gate(scale=2)(x), lambda x: gate(x, 2)),
    "along": Case(
        lambda ops, x: ops.shares(x.reshape(2, 2), axis=0), lambda x: shares(x.reshape(2, 2), 0)
    ),
    "two returns": Case(
        lambda ops, x: np.stack(ops.summary(x)),
        lambda x: np.array([x**2 @ np.arange(4), x.min() + x.prod()]),
    ),
    "broadcast": Case(
        lambda ops, x: ops.summary(np.outer(W, X), weight=x * x)[0],
        lambda x: np.outer(W, X) ** 2 @ x**2,
    ),
    "constant row": Case(lambda ops, x: ops.level(x), lambda x: np.full(4, x.mean() ** 2)),
    "formula grad": Case(lambda ops, x: ops.quantize(x), np.rint, np.sin),
    "grad that reads a return": Case(lambda ops, x: ops.grow(x), np.exp),
    "constant callee": Case(lambda ops, x: ops.damp(x, 2), lambda x: x**3 / 2, lambda x: x**3 / 3),
    "cython": Case(lambda ops, x: ops.MovingSum(2)(x) ** 2, lambda x: (x[1:] + x[:-1]) ** 2),
    "extern": Case(lambda ops, x: ops.gudermannian(x), lambda x: np.arctan(np.sinh(x))),
    "elementwise": Case(lambda ops, x: ops.hypot(x, 2), lambda x: np.hypot(x, 2)),
    "traced": Case(lambda ops, x: ops.chain((x, W))[0], lambda x: gate(np.r_[x, W])),
    "written rules": Case(lambda ops, x: ops.running_square(x), lambda x: np.cumsum(x**2)),
    "loop": Case(lambda ops, x: ops.halves(x)[1] ** 3, lambda x: x[2:] ** 3),
    "slices": Case(lambda ops, x: ops.smooth(x), lambda x: x[2:] * x[1:-1] - x[:-2] ** 3),
    "recurrence": Case(lambda ops, x: ops.recur(x), recur),
    "while": Case(
        lambda ops, x: ops.halved(x), lambda x: x * x / 2 ** np.maximum(np.frexp(x * x)[1], 0)
    ),
    "matrix product": Case(
        lambda ops, x: ops.gram(x.reshape(2, 2)), lambda x: x.reshape(2, 2) @ x.reshape(2, 2).T
    ),
    "scatter": Case(
        lambda ops, x: ops.weighted_bins(x, [2, 0], (10, 100)),
        lambda x: np.array([100 * x[:2] @ abs(x[:2]), 0, 10 * x[0] * abs(x[0])]),
    ),
    "complex": Case(lambda ops, x: ops.turn(x + 1j * x**2).imag, lambda x: turned(x).imag),
    "special": Case(lambda ops, x: ops.log_factorial(x + 2), lambda x: lgamma(x + 3)),
}
# The second derivative of this one has the callee's result as a constant too.
SECOND_SLOPES = {"constant callee": lambda x: x**3 / 6}


def check_large_arrays(ops):
    """Threads, split rows, columns, sums of gradients and streamed results."""
    x = np.sin(np.arange(3 * 70_001.0)).reshape(3, -1)
    assert_allclose(ops.shares(x), shares(x))
    assert_allclose(ops.shares(x, 0), shares(x, 0))
    assert_allclose(ops.summary(x, x)[0], (x**3).sum(-1), atol=1e-9)
    assert_allclose(ops.summary(x)[1], x.min(-1))
    rows = x[:, :70_000].reshape(-1, 100)
    found = opgen.grad(lambda w: ops.summary(rows, w)[0].sum())(rows[0])
    assert_allclose(found, (rows**2).sum(0))
    x = np.resize(x, 2**22)
    assert_array_equal(ops.quantize(x), np.rint(x))


def check_dtypes(ops):
    x = X.astype("float32")
    head, rest = ops.split_half(x)
    assert_array_equal(head, x.astype("float16"), strict=True)
    assert_array_equal(rest, x - x.astype("float16"), strict=True)
    assert ops.hypot(x, np.ones(1, "float16")).dtype == "float32"
    assert_array_equal(ops.convert(np.int8([1, 2])), np.float32([1, 2]), strict=True)
    assert ops.Convert().op_info.dtype_formats == [
        ("int32", "TypeId", "to"),
        ("int64", "TypeId", "to"),
    ]
    with pytest.raises(TypeError):
        ops.convert(x)


def check_writes(ops):
    total, out = np.int32([1, 2]), np.zeros(4)
    assert ops.accumulate(total, np.int32([10, 20]), 3) is total
    assert total.tolist() == [31, 62]
    assert ops.gate(X, out=out) is out
    assert_allclose(out, gate(X))
    assert np.shares_memory(ops.halves(out)[0], out)


def check_attributes(ops):
    assert ops.polynomial([2, 3], (1, 0, 5)).tolist() == [9, 14]
    assert ops.polynomial([2, 3], (1, 0, 5), shift=10, mode="shifted").tolist() == [19, 24]
    assert ops.echo(flag=True) == ((3, 3), True, None, [0.5])
    assert ops.Echo(size=(1, 2))(False, "text", (1, 2)) == ((1, 2), False, "text", [1.0, 2.0])
    assert ops.chain(X)[1] == 1


def check_loops(ops):
    assert ops.weighted_bins([1.0, 2, 4, 8], [2, 0], (10, 100)).tolist() == [500, 0, 10]
    with pytest.raises(IndexError):
        ops.weighted_bins([1.0, 2], [3], (1,))
    assert ops.wrapped_total(np.array([9, 100, 100], np.uint8)) == 300 % 256 // 2
    assert not opgen.testing.verify(ops.weighted_bins)  # its NumPy form and its derivatives agree


def check_other_orders_and_errors_of_loops(ops):
    assert_allclose(opgen.hessian(lambda x: ops.smooth(x)[0])(X)[0], [-6 * X[0], 0, 0, 0])
    terms = opgen.jet(ops.smooth, (X,), ((W, 0 * W, 0 * W),))[1]
    assert_allclose(terms[2], -6 * W[:-2] ** 3)
    with pytest.raises(ValueError):
        ops.halved(np.inf)


def check_array_forms(ops):
    torch = pytest.importorskip("torch")
    for op, x, others in [
        (ops.smooth, X, ()),
        (ops.recur, X, ()),
        (ops.halved, X, ()),
        (ops.gram, X.reshape(2, 2), ()),
        (ops.turn, X + 1j * W, ()),
        (ops.weighted_bins, X, (torch.tensor([2, 0]), (10, 100))),
    ]:
        tensor, call = torch.tensor(x, requires_grad=True), opgen.to_torch(op, native=False)
        assert_allclose(call(tensor, *others).detach(), op(x, *others))
        assert torch.autograd.gradcheck(call, (tensor, *others), fast_mode=True)


def check_sparse_gradients(ops):
    found = opgen.grad(lambda table: ops.bag(table, [2, 0, 2]) @ W)(np.ones((3, 4)))
    assert isinstance(found, opgen.RowTensor)
    assert_allclose(np.asarray(found), np.outer([1, 0, 2], W))


def check_declarations(ops):
    assert not {"hypotenuse", "Hypotenuse", "_constant"} & set(ops.__all__)
    assert ops.declared.__doc__.startswith("An op without a body.")
    assert ops.Declared.op_info.metadata["dispatch"] == {"enable": True}
    assert (ops.Gate().name, ops.Gate.op_info.name) == ("Gate", "gate")
    assert ops.Gate().clone().get_label("family") == "gates"
    inferred = opgen.infer(ops.shares, opgen.TensorSpec(("batch", None), "float32"))
    assert (inferred.shape, inferred.dtype) == (("batch", None), "float64")


def check_refusals(ops):
    for error, call in [
        (NotImplementedError, lambda: ops.declared(X)),
        (ValueError, lambda: ops.moving_sum(X, 5)),
        (ValueError, lambda: ops.moving_sum([np.nan], 1)),
        (ValueError, lambda: ops.damp(X, np.inf)),
        (ValueError, lambda: ops.halves(X[:0])),
        (ValueError, lambda: ops.accumulate(np.int32([1]), np.int32([1]), 2**40)),
        (TypeError, lambda: ops.echo()),
        (TypeError, lambda: opgen.vmap(ops.distinct)(np.eye(2))),
    ]:
        with pytest.raises(error):
            call()


def check_untraceable_bodies(ops):
    with pytest.warns(Warning, match="median"):
        assert_allclose(opgen.vmap(ops.median)(np.stack([X, W])), np.median([X, W], 1))
    assert_allclose(opgen.grad(lambda x: x @ ops.distinct(x))(X), np.sort(X))


def check_with_verify(ops):
    """Which also compares the package's NumPy kernels with its native ones."""
    for op in ops.Gate, ops.shares, ops.level, ops.split_half, ops.accumulate, ops.moving_sum:
        opgen.testing.verify(op)


def stored(ops):
    """What the release pickles."""
    return {
        "function": ops.hypot,
        "class": ops.Gate,
        "instance": ops.Gate(2).set_label("layer", 3),
        "dtype attribute": ops.Convert("int16"),
        "op_info": ops.Gate.op_info,
        "specs": [opgen.TensorSpec(("n", None, 3), "bfloat16"), opgen.TensorSpec((4,), "f8", X)],
        "morph": opgen.Morph(ops.gate, tuple, np.dtype),
        "rows": opgen.RowTensor([2, 0], X.reshape(2, 2), (3, 2)),
        "op by name": ramp,
        "op with its formula": closed_over(W),
        "library": [opgen_ops.gelu, opgen_ops.Softmax(axis=0)],
        "opgen": {name: getattr(opgen, name) for name in opgen.__all__},
    }


def verify_stored(ops, found):
    assert found["function"] is ops.hypot
    assert found["class"] is ops.Gate
    instance = found["instance"]
    assert (instance.get_label("layer"), instance.get_label("family")) == (3, "gates")
    assert_allclose(instance(X), gate(X, 2))
    assert_array_equal(found["dtype attribute"]([7]), np.int16([7]), strict=True)
    assert found["op_info"].dtype_formats == [("float64", "float64", "float64")]
    named, known = found["specs"]
    assert (named.shape, named.dtype.name, named.value) == (("n", None, 3), "bfloat16", None)
    assert_array_equal(known.value, X, strict=True)
    assert_allclose(found["morph"](X), gate(X))
    assert_array_equal(np.asarray(found["rows"]), [X[2:], [0, 0], X[:2]])
    assert found["op by name"] is ramp
    assert_allclose(ramp(np.stack([X, W])), 2 * np.stack([X, W]) @ np.arange(4))
    assert_allclose(found["op with its formula"](X), X @ W)
    assert found["library"][0] is opgen_ops.gelu
    assert_allclose(found["library"][1](np.outer(X, W)), shares(np.outer(X, W), 0))
    assert all(value is getattr(opgen, name) for name, value in found["opgen"].items())
