import pickle

import numpy as np
import pytest
import scipy.special

import opgen

X = np.linspace(0.2, 2, 6).reshape(2, 3)
W = np.array([1.0, -2.0, 0.5])


def first(*given):
    return given[0]


def scaled_sine(x, w, scale=2.0):
    return np.sin(x) * w * scale


def opaque(x, w):
    return scipy.special.j0(np.asarray(x)) * np.asarray(w)


def opaque_bprop(x, w, out, dout):
    x = np.asarray(x)
    return -dout * scipy.special.j1(x) * w, dout * scipy.special.j0(x)


def total(f):
    return lambda *args, **kwargs: f(*args, **kwargs).sum()


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-12, strict=True)


def test_without_a_bprop_the_function_is_traced():
    op = pickle.loads(pickle.dumps(opgen.Morph(scaled_sine, first, first)))
    close(op(X, w=W, scale=3), 3 * np.sin(X) * W)
    close(opgen.vmap(op, (0, None))(X, W), 2 * np.sin(X) * W)
    close(opgen.vmap(opgen.grad(total(op)), (0, None))(X, W), 2 * np.cos(X) * W)
    close(opgen.jvp(op, (X, W), (X, 0 * W))[1], 2 * np.cos(X) * W * X)


def test_a_traced_function_may_close_over_traced_values():
    def f(x, w):
        return opgen.Morph(lambda v: v * w * x, first, first)(x).sum()

    close(opgen.vmap(opgen.grad(f, 1), (0, None))(X, W), X**2)


def test_inference_asks_only_the_two_functions():
    seen = []

    def shapes(*given):
        seen.append(given)
        return given[0][:1], given[1]

    op = opgen.Morph(lambda x, w, n, mode: 1 / 0, shapes, lambda *dtypes: (dtypes[0], "int8"))
    found = opgen.infer(op, opgen.TensorSpec(("batch", 3), "float32"), W, 2, "fast")
    assert found == (opgen.TensorSpec(("batch",), "float32"), opgen.TensorSpec((3,), "int8"))
    assert [given[1:] for given in seen] == [((3,), (), None)]


def test_a_bprop_replaces_the_gradient_under_every_transform():
    op = opgen.Morph(scaled_sine, first, first, lambda x, w, scale, y, g: (g * x * scale, g, None))
    mapped = opgen.vmap(op, (0, None))
    close(opgen.grad(total(op))(X, W), 2 * X)
    close(opgen.grad(total(op), 1)(X, W), np.full(3, 2.0))
    close(opgen.grad(lambda x: op(scale=5, w=W, x=x).sum())(X), 5 * X)
    close(opgen.grad(total(mapped))(X, W), 2 * X)
    close(opgen.vmap(opgen.grad(total(op)), (0, None))(X, W), 2 * X)
    close(opgen.grad(total(opgen.grad(total(op))))(X, W), np.full(X.shape, 2.0))
    close(opgen.jvp(lambda x: op(x, W), (X,), (X,))[1], 2 * X * X)
    assert opgen.infer(opgen.grad(total(mapped)), X, W) == opgen.TensorSpec((2, 3), "float64")


def test_several_results_come_to_the_bprop_as_tuples():
    op = opgen.Morph(
        lambda x: (x * 2, x.sum()),
        lambda shape: (shape, ()),
        lambda dtype: (dtype, dtype),
        lambda x, out, dout: (dout[0] + dout[1] * out[1],),
    )
    close(opgen.grad(lambda x: op(x)[1])(W), np.full(3, W.sum()))


def test_an_input_may_nest():
    op = opgen.Morph(
        lambda p: p["w"] * p["rows"][0] * p["rows"][1],
        lambda shapes: shapes["rows"][0],
        lambda dtypes: dtypes["w"],
        lambda p, y, g: ({"rows": (2 * g, None), "w": 3 * g},),
    )
    gradient = opgen.grad(lambda x, w: op({"w": w, "rows": (x, 5.0)}).sum(), (0, 1))
    for found, slope in zip(opgen.vmap(gradient, (0, None))(X, W), (2.0, 3.0), strict=True):
        close(found, np.full(X.shape, slope))


def test_an_input_that_is_passed_by_name_keeps_its_place():
    op = opgen.Morph(lambda x, scale=2.0, bias=0.0: x * scale + bias, lambda x, s, b: b, first)
    close(op(W, bias=X), 2 * W + X)


def test_a_traced_python_number_stays_one():
    op = opgen.Morph(lambda x, i: x * x[i] * i, first, first, lambda x, i, y, g: (g, None))
    looped = opgen.vmap(lambda x, start: opgen.fori_loop(start, 3, lambda i, v: op(v, i), x))
    x = np.array([[1, 2, 3], [1, 2, 3]], "float32")
    close(looped(x, np.array([2, 3])), x * np.array([[6], [1]], "float32"))


def test_a_refusal_that_numpy_wraps_in_its_own_error_is_recognized():
    def swapped(x):
        y = np.zeros(2)
        y[0], y[1] = x[1], x[0]
        return y

    with pytest.warns(UserWarning, match="vmap loops"):
        close(opgen.vmap(opgen.Morph(swapped, first, first))(X.T), X.T[:, ::-1])


def test_what_cannot_be_traced_is_looped_over_and_needs_a_bprop():
    plain, op = opgen.Morph(opaque, first, first), opgen.Morph(opaque, first, first, opaque_bprop)
    with pytest.warns(UserWarning, match=r"Morph\(opaque\): vmap loops"):
        close(opgen.vmap(plain, (0, None))(X, W), scipy.special.j0(X) * W)
    with pytest.raises(TypeError, match="give it a bprop_fn"):
        opgen.grad(total(plain))(X, W)
    close(opgen.grad(total(op))(X, W), -scipy.special.j1(X) * W)
    with pytest.warns(UserWarning, match="vmap loops"):
        close(opgen.vmap(opgen.grad(total(op), 1), (0, None))(X, W), scipy.special.j0(X))


@pytest.mark.parametrize("fn", [lambda *x: 0, lambda x, **k: 0, lambda x, *, k=1: 0])
def test_a_bprop_needs_plain_parameters(fn):
    opgen.Morph(fn, first, first)
    with pytest.raises(ValueError, match="only plain positional parameters"):
        opgen.Morph(fn, first, first, first)


def closing_over(x):
    return opgen.Morph(lambda v: v * x, first, first, lambda v, y, g: (g,))(x).sum()


def with_bprop(bprop):
    return opgen.grad(total(opgen.Morph(lambda x: x, first, first, bprop)))(X)


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: opgen.Morph(first, (3,), first), TypeError, "infer_shape must be a function"),
        (lambda: opgen.Morph(opaque, first, first)(X), TypeError, "missing a required argument"),
        (lambda: opgen.Morph(np.sum, first, first)(X), ValueError, r"gives \(2, 3\), but fn"),
        (lambda: opgen.Morph(np.isnan, first, first)(X), TypeError, "float64, but fn gives bool"),
        (lambda: opgen.Morph(np.modf, first, first)(X), ValueError, "fn gives one array, not"),
        (lambda: opgen.Morph(first, first, lambda x: None)(X), TypeError, "a shape and a dtype"),
        (lambda: opgen.Morph(np.sin, first, first)([1]), TypeError, "None for the list"),
        (lambda: opgen.Morph(lambda x: None, first, first)(X), TypeError, "numbers, not None"),
        (lambda: opgen.Morph(lambda x: 0.5, first, lambda x: int)(1), TypeError, "gives float64"),
        (lambda: with_bprop(lambda x, y, g: g), ValueError, "must return a tuple of 1"),
        (lambda: with_bprop(lambda x, y, g: (g.T,)), ValueError, "does not fit"),
        (lambda: opgen.grad(closing_over)(X), TypeError, "pass that value as an input"),
    ],
)
def test_mistakes_are_explained(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()
