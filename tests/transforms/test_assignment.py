"""`x[key] = v` on traced arrays gives what a plain call gives, or raises."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen
import opgen_ops
from opgen import TensorSpec, grad, infer, jvp, vjp, vmap
from transforms.programs import BATCH, CHECKS, STALE, X, each_plain, program, slope_by_vjp

SPECS = """
running:
  args: {x: tensor}
  returns: {y: tensor}
  numpy: |
    y = x.copy()
    for i in range(1, len(x)):
        y[i] += y[i - 1] * x[i]
    y[[0, 0]] = x[:2] ** 2
cleared:
  args: {x: tensor}
  args_signature: {rw_write: x}
  returns: {x: tensor}
  numpy: x[0] = 0
cleared_aside:
  args: {x: tensor}
  args_signature: {rw_write: x}
  returns: {y: tensor}
  numpy: x[0] = 0; y = x + 1
"""
# `k` is 1, 0 and 1 for the items of BATCH, so that vmap maps it.
K = "k = (x[0, 0] > 0).astype(int)\n"
KEPT = [
    "y[0] = 5", "y[-1, -2] = x[0, 0] ** 2", "y[:, ::-2] = x[:, :2] ** 2",
    "y[None, ..., 1] = x[0, 1:]",
    "y[...] = x[0] * x[1]", "y[()] = 2", "y[1:1] = 7", "y[[]] = x[0]", "y[0] = x[None, 1:] ** 2",
    "y[:, [2, 0, 2]] = x * x", "y[[0, 0, 1], [1, -2, 0]] += x[0] ** 2", "y[[1, 1]] = x[0, 0]",
    "y[0] = [x[1, 1], 2, x[0, 0] * 3]", "y[0, 0], y[1, 1] = y[1, 1], y[0, 0]",
    "y[:, 1:] = y[:, :-1]", "y[::-1] = y", "y[True] = x * x", "y[False] = 1",
    "y[x > 2.5] = 0", "y[x > 2.5] = x[0, 0] ** 2", "y[:, x[0] > 1.5] = x[:, :1] ** 2",
    "y[x[:, 0] > 2.5] = x[0] ** 2", "y[1, x[0] > 1.5] = 9", "y[x[0, 0] > 0] = 1",
    "y[np.eye(2, 3, dtype=bool)] *= x[1, 1:]",
    "y[0] += x[1]", "y[:, 1:] -= y[:, :-1]", "y[0, 0] *= y[1, 1]", "y[1] /= x[0]", "y[:] **= 2",
    "y[0] //= 2.3", "y[1] %= 2.3", "y[:, :2] @= x[:, 1:]", "y[0, 0, ...] += x[1, 1]",
    "n = (x > 2.5) * 5; n[0] |= 2; n[:, 1] <<= 1; n[1, 0] ^= 1; n[1] &= 6; n[0] >>= 1; y *= n",
    "y[0][1] = x[1, 1] ** 2", "y[1][1:] += x[0, :2]", "y[None][0][1][[0, 0]] *= x[0, 1:]",
    "for row in y: row[0] = row[1] * row[2]",
    "v = y[1]; v[0] = 2; y[0] = v * v", "v = y[1]; y[0] = 2; y = y * v",
    "v = y[0]; v *= v; y[0] = v", "v = y[0].copy(); y[0] = y[1]; y[1] = v",
    "same = [y]; y[0] = 1; y = same[0] * x", "before = y * y; y[0] = 1; y = y * before",
    "y += 1; y[0] = x[1]; y *= y; y[1, 1] += 1", "x += 1; x[0] = 0; y = x * y",
    "y = np.zeros_like(x); y[0] = x[1] ** 2", "y = np.empty_like(x, shape=2); y[:] = x[0, 1:] ** 2",
    "y = np.copy(y.sum()); y[()] = y * x[0, 0]; y[...] += 1", "y = y.T; y[0] = x[:, 1]",
    "y = y.ravel(); y[::4] = x[0, 1:] ** 2", "z = np.sqrt(y * y); z[:] = x; y = z * z",
    K + "y[k] = x[0] ** 2", K + "y[k, k - 1] += x[1, 1]", K + "y[k] *= x[0]", K + "y[k][1] = 8",
    K + "y[:, k][1:] += x[0, 0]", K + "y[k, x[0] > 1.5] = 9", K + "y[:, [k, 1, 0]] = x * x",
    K + "y[x[:, 0] > 1.5, k] = x[0, 0]", K + "y[[k, 1]] += x * x",
    K + "v = np.take(y, k, 0); v[0] = 0; y = y * v",
    "y[0, np.argsort(x[1])] = x[0] ** 2", "y = my.running(y)",
    "pull = opgen.vjp(lambda a: a * y, x)[1]; y[0] = 0; y = y + pull(x)[0]",
    "z = (np.ones_like(x) + 1).copy(); z[0] = x[1]; y = z * (-x) ** np.full_like(x, 2)",
]  # fmt: skip
SETS = "def sets(a, i=0):\n    a[i] += a[1] * x[0]; return a\n"
KEPT_IN_CONTROL_FLOW = [
    "y = opgen.fori_loop(0, 2, lambda i, c: sets(c, i), y) * y",
    "y = opgen.fori_loop(0, 2, lambda i, c: sets(c, i), x) * x",
    "y = opgen.fori_loop(0, k + 1, lambda i, c: sets(c, i), y)",
    "y = opgen.fori_loop(k, 2, lambda i, c: sets(c, i), y)",
    "opgen.fori_loop(k, 2, lambda i, c: c + sets(y, i).sum(), 0.0)",
    "opgen.fori_loop(0, 2 * k, lambda i, c: c + sets(y, i).sum(), 0.0)",
    "c, ys = opgen.scan(lambda c, i: (sets(c, i), c), y, np.arange(2)); y = c * ys[0] + ys[1]",
    "y = opgen.scan(lambda c, a: (c, sets(a)), 0, y[:, :, None] * x[1])[1][0] * y[0]",
    "y = opgen.scan(lambda c, a: (sets(c), sets(a)), y, y[None][:0])[0]",
    "y = opgen.cond(k, sets, lambda a: a, y) * y",
    "y = opgen.cond(k, lambda a: a, sets, y) * y",
    "y = sets(opgen.cond(k, sets, lambda a: sets(a, 1) * 2, y))",
    "opgen.cond(k, lambda: sets(sets(y)).sum(), lambda: y.sum())",
    "opgen.cond(k, lambda: opgen.cond(x[0, 0] > 1.5, sets, np.abs, y), lambda: sets(y, 1))",
    "y = opgen.cond(k, my.running, np.abs, y)",
    "y = y * opgen.cond(x[0, 0] > -9, lambda: 2.0, lambda: sets(y).sum())",
]
STALE_READS = [
    "v = y[0]; y[0, 1] = 0; y = v", "v = y.T; y[1] = 0; y = v", "y.T[0] = 0", "y.ravel()[0] = 0",
    "v = y[0]; y[1] = 0; y[0] = 0; y = v", "y[0], y[1] = y[1], y[0]",
    "a, b = y[:, :2], y[:, 1:]; a[0] = 0; b[1] = 0", "v = y[0]; y[[1, 0], 1] = 0; y = v",
    "v = y[0]; y[x < 99] = 0; y = v", "v = y[0]; v += 1; y[0] = 0; y = v",
    "v = y[0]; v += 1; y[1] = v", "old = y; y += 1; old[...] = 0", "v = y[0]; y += 1; v[:] = 0",
    K + "v = y[k]; y[:] = 0; y = v", K + "v = y[k]; v += 1", K + "v = y[k]; v += 1; y[1 - k] = v",
    K + "v = opgen.cond(k, lambda: y[:], lambda: y[::-1]); y[:] = 0; y = v",
]  # fmt: skip


@pytest.fixture(scope="module")
def my(builder):
    return builder(SPECS, native=False)


def returning_y(text, my=None):
    return program(f"my = views\n{text}\nreturn y", my)


@pytest.mark.parametrize("text", KEPT + KEPT_IN_CONTROL_FLOW)
def test_an_assignment_gives_the_result_of_a_plain_call(my, text):
    f = returning_y(text if text in KEPT else K + SETS + text, my)
    for name, check in CHECKS.items():
        found, expected = check(f)
        if name != "infer" or text in KEPT or found is not None:
            assert_allclose(found, expected, 1e-6, 1e-6, err_msg=name)
    assert infer(f, TensorSpec(X.shape, float)) == TensorSpec(f(X.copy()).shape, float)
    assert infer(vmap(f), TensorSpec(("n", *X.shape), float)).shape[1:] == f(X.copy()).shape


@pytest.mark.parametrize("text", STALE_READS)
def test_a_view_that_would_see_the_write_is_refused(text):
    for name, check in CHECKS.items():
        with pytest.raises(TypeError, match=STALE):
            check(returning_y(text))
            pytest.fail(f"{name} did not raise")


@pytest.mark.parametrize(
    "text",
    [
        "x[0] = 1", "x[0] += 1", "x[0][1] = 1", "x.T[0] = 1", "ops.reshape(x, (6,))[0] = 1",
        K + "x[k][0] = 1", K + "opgen.cond(k, lambda: x, lambda: x[::-1])[0] = 1",
        "opgen.vmap(lambda a: y.__setitem__(0, a))(y)",
    ],
)  # fmt: skip
def test_the_callers_array_cannot_be_assigned_to(text):
    for name, check in CHECKS.items():
        with pytest.raises(TypeError, match=r"write x = x.copy\(\) first"):
            check(returning_y(text))
            pytest.fail(f"{name} did not raise")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("y[2] = 0", IndexError), ("y[[0, 2]] = 0", IndexError), ("y[[0, -3]] = x", IndexError),
        ("y[0, 0, 0] = 0", IndexError), ("y[[True]] = 0", IndexError), ("y[0.5] = 0", IndexError),
        ("y[[0, 1], [0, 1, 2]] = 0", IndexError), (K + "y[k + 1] = 0", IndexError),
        ("y[0] = x", ValueError), ("y[[0]] = x", ValueError), ("y[0, 0] = x[0]", ValueError),
        ("y[0] = 1j", TypeError), ("y.sum()[()] = 0", TypeError), ("del y[0]", ValueError),
        ("y.astype(np.int8)[0] = 300", OverflowError), ("y.astype(int)[0] += 0.5", TypeError),
        ("y.astype(np.int8)[0] = np.int64(128)", OverflowError),
        ("y.astype(int)[0] = np.float32('nan')", ValueError),
        ("np.broadcast_to(y, (1, 2, 3))[0] = 0", ValueError), ("y.diagonal()[0] = 0", ValueError),
    ],
)  # fmt: skip
def test_what_numpy_refuses_is_refused(text, kind):
    f = returning_y(text)
    for call in lambda: f(X), lambda: vmap(f)(BATCH), lambda: vjp(f, X):
        with pytest.raises(kind):
            call()


@pytest.mark.parametrize("key", ["0", ":", "[0]"])
@pytest.mark.parametrize("name", ["vmap", "grad", "jvp"])
def test_a_plain_array_cannot_take_a_traced_value(name, key):
    with pytest.raises((TypeError, ValueError)) as caught:
        CHECKS[name](returning_y(f"np.zeros(2)[{key}] = x[0, 0]"))
    assert "np.zeros_like of a traced value" in str(caught.value.__cause__ or caught.value)


@pytest.mark.parametrize("text", ["y[x > 0] = x.ravel()", "y[x > 0] += 1"])
def test_a_mapped_mask_takes_only_one_value(text):
    with pytest.raises(TypeError, match=r"np.where\(mask"):
        vmap(returning_y(text))(BATCH)


@pytest.mark.parametrize("key", [0, (0, 1), [1, 1], np.eye(2, 3, dtype=bool)], ids=str)
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.float16, np.float32, complex])
def test_the_value_takes_the_dtype_of_the_array(dtype, key):
    def f(x):
        y, z = np.zeros_like(x, dtype), np.ones_like(x, dtype)
        y[key], z[key] = abs(x[::-1][key]) * 1.3, 2.7
        return y + z

    assert_array_equal(vmap(f)(BATCH), each_plain(f), strict=True)
    assert_array_equal(infer(f, X).value, f(X), strict=True)


def test_a_mapped_scalar_must_fit_in_signed_integers():
    def f(x):
        y = np.zeros_like(x, np.int8, shape=2)
        y[0] = x
        return y

    assert_array_equal(vmap(f)(np.array([-128.9, 127.9])), [[-128, 0], [127, 0]])
    with pytest.raises(OverflowError):
        vmap(f)(np.array([0.0, 128.0]))


def test_special_values_are_copied_exactly_and_overwritten_ones_have_no_gradient():
    def f(x):
        y = x.copy()
        y[:2], y[[2, 2, 3]] = x[2:], x[[0, 3, 2]]
        return y

    x = np.array([np.nan, 1.0, -0.0, np.inf])
    assert vmap(f)(x[None]).tobytes() == f(x).tobytes()
    assert_array_equal(vjp(f, x)[1](np.array([1, 2, np.inf, 4]))[0], [0, 0, 5, np.inf])


def random_key(rng, shape):
    key, axis = [], 0
    while axis < len(shape) and rng.random() < 0.85:
        size = shape[axis]
        entry = [
            int(rng.integers(-size, size)), slice(None), slice(*rng.integers(-3, 4, 2)), None, ...,
            slice(None, None, -2), rng.integers(-size, size, 2), rng.integers(-size, size, (3, 1)),
            rng.integers(size), rng.random(size) < 0.6, rng.random(shape[axis : axis + 2]) < 0.5,
        ][rng.integers(11)]  # fmt: skip
        key.append(entry)
        is_mask = isinstance(entry, np.ndarray) and entry.dtype == bool
        axis += entry.ndim if is_mask else entry is not None
    return key


def test_random_keys():
    rng, compared = np.random.default_rng(0), 0
    for _ in range(400):
        x = rng.normal(size=(2, 3, 4, 2))
        key = random_key(rng, x.shape[1:])
        # The second item gets other integers, which are traced.
        places = [i for i, e in enumerate(key) if getattr(e, "dtype", None) == np.intp]
        indices = [np.stack([key[i], -1 - key[i]]) for i in places]

        def f(x, value, *indices, key=key, places=places):
            given = dict(enumerate(key)) | dict(zip(places, indices, strict=True))
            y, whole = x.copy(), tuple(given.values())
            y[whole] = value
            y[whole] += value * x[whole]
            return y

        try:
            shape = x[0][tuple(key)].shape
        except IndexError:
            continue
        shape = [size if rng.random() < 0.8 else 1 for size in shape[rng.random() < 0.2 :]]
        args = x, rng.normal(size=(2, *shape)), *indices
        expected = [f(*item) for item in zip(*args, strict=True)]
        assert_array_equal(vmap(f)(*args), expected, err_msg=str(key))
        compared += 1
    assert compared > 300


def random_program(rng):
    picks = ["[::-1]", "[:2]", "[1:]", "[..., ::2]", "[..., 1:]", ".T", "[None]", ".copy()", "[k]"]
    keys = ["...", ":1", "..., -1:", "1::2", "[0, 0][:len(v)]"]
    lines = [K + "v0 = y[:, None] * x[None] * np.ones((2, 1, 1, 1, 1))[:, :, :, None]"]
    for count in range(1, 5):
        lines.append(f"v{count} = v{rng.integers(count)}{rng.choice(picks)}")
        for _ in range(rng.choice([0, 0, 1, 2])):
            name, key = f"v{rng.integers(count + 1)}", rng.choice(keys)
            write = rng.choice([f"[{key}] =", f"[{key}] +=", f"[:][{key}] *=", " +="])
            lines.append(f"v = {name}; {name}{write} {count + 1}")
    return "\n".join([*lines, f"return v{rng.integers(5)}"])


def test_random_programs_with_views_are_right_or_refused():
    rng, right = np.random.default_rng(0), 0
    for text in (random_program(rng) for _ in range(400)):
        try:
            expected = each_plain(f := program(text))
            assert_array_equal(vmap(f)(BATCH), expected, err_msg=text)
            right += 1
        except IndexError:
            with pytest.raises(IndexError):
                each_plain(f)
        except TypeError as error:
            assert STALE in str(error), text
    assert right > 80


def test_an_array_of_an_outer_transform_takes_the_values_of_an_inner_one():
    def f(a, x):
        y = x.copy()
        y[0] = a[1] ** 3
        return (y * x).sum()

    a, x = X
    assert_allclose(vmap(grad(f), (None, 0))(a, X), np.outer(X[:, 0], [0, 3 * a[1] ** 2, 0]))
    slope = grad(lambda x: vmap(f, (0, None))(X, x).sum())(x)
    assert_allclose(slope, [(X[:, 1] ** 3).sum(), *4 * x[1:]])
    assert_allclose(opgen.jacfwd(lambda x: grad(f)(a, x)[1])(x), [3 * a[1] ** 2, 0, 0])


def recurrence(a, x):
    y = np.zeros_like(x * a)
    for i in range(len(x)):
        y[i] = y[i - 1] * a + x[i]
    return (y * y).sum()


def test_a_recurrence_has_two_derivatives_in_every_order_of_the_modes():
    x, a = np.linspace(-1, 2, 7), 0.7
    terms = (np.polynomial.Polynomial(x[: i + 1][::-1]) ** 2 for i in range(len(x)))
    exact = sum(terms)

    def forward(f):
        return lambda a: jvp(f, (a,), (1.0,))[1]

    for inner in grad, forward:
        slope = inner(lambda a: recurrence(a, x))
        assert_allclose(slope(a), exact.deriv()(a))
        assert_allclose([grad(slope)(a), forward(slope)(a)], exact.deriv(2)(a))
    powers = np.tril(a ** np.subtract.outer(*[np.arange(len(x))] * 2))
    assert_allclose(opgen.hessian(recurrence, 1)(a, x), 2 * powers.T @ powers)


@pytest.mark.parametrize("shape", [("n", 3), ("n", "m"), (10**9, 3), None], ids=str)
@pytest.mark.parametrize(
    "text",
    ["y[0] += x[1]", "y[1:] = x[:-1]", "y[[0, 0]] = x[[0, 1]]", "y[x > 0] = 0", "y[x > 0] *= 2"],
)
def test_shapes_are_inferred_at_any_size(text, shape):
    f = returning_y(text)
    assert infer(f, TensorSpec(shape, float)) == TensorSpec(shape, float)
    if shape:
        assert infer(slope_by_vjp(f), TensorSpec(shape, float)) == TensorSpec((), float)


def test_infer_forgets_the_values_that_an_unknown_one_may_have_replaced():
    def f(x, unknown):
        y = x.copy()
        before, row = y * 2, y[1]
        y[0, 0] = unknown
        return before, row, y

    before, row, y = infer(f, X, TensorSpec((), float))
    assert_array_equal(before.value, X * 2)
    assert_array_equal(row.value, X[1])
    assert y.value is None


def test_a_loop_that_some_items_leave_may_return_an_array_from_outside():
    text = K + "v = opgen.fori_loop(0, k + 1, lambda i, c: y, x); v[0] = 0"
    with pytest.raises(TypeError, match=STALE):
        vmap(returning_y(text))(BATCH)


def test_a_view_does_not_miss_an_in_place_op_after_an_assignment():
    def f(x):
        y = x.copy()
        row = y[1]
        y[0] = 0
        opgen_ops.assign(y, x * 2)
        return y, row

    assert_array_equal(vmap(lambda x: f(x)[0])(BATCH), BATCH * 2)
    with pytest.raises(TypeError, match=STALE):
        vmap(f)(BATCH)


def test_a_body_that_assigns_to_its_argument_reaches_the_caller_under_vmap(my):
    first, second = BATCH.copy(), BATCH.copy()
    vmap(my.cleared)(first)
    with pytest.warns(UserWarning, match="vmap loops"):
        vmap(my.cleared_aside)(second)
    assert_array_equal([first, second], [BATCH * [[0], [1]]] * 2)


PLAIN_USES = [np.asarray, np.unwrap, lambda z: float(z[0]), lambda z: np.array(z.tolist())]
TRIPLED = {
    "grad": lambda f, x: opgen.grad(lambda x: f(x).sum())(x) * x,
    "jvp": lambda f, x: opgen.jvp(f, [x], [x])[1],
    "vmap": lambda f, x: opgen.vmap(f)(np.stack([x, x + 1]))[0],
    "grad of vmap": lambda f, x: opgen.grad(lambda x: opgen.vmap(f)(x[None]).sum())(x) * x,
}


@pytest.mark.parametrize("use", PLAIN_USES)
@pytest.mark.parametrize("shape", [None, 3])
@pytest.mark.parametrize("transform", TRIPLED)
def test_a_new_array_is_plain_until_it_takes_a_traced_value(transform, shape, use):
    def tripled(x, is_assigned=False):
        z = np.ones_like(x, shape=shape)
        z[0] = x[0] if is_assigned else 1
        return x * use(z * 3)

    x = np.arange(1.0, 4)
    np.testing.assert_array_equal(TRIPLED[transform](tripled, x), 3 * x)
    with pytest.raises(TypeError):
        TRIPLED[transform](lambda x: tripled(x, True), x)


@pytest.mark.parametrize(
    "text",
    [
        "z.fill(3)", "np.add(z, 2, out=z)", "z = np.multiply([1, 1, 1], 3, z)", "np.copyto(z, 3)",
        "np.add.at(z, [0, 1, 2] * 2, 1)", "np.sum(np.ones((3, 3)), 0, out=z)", "z.put(range(3), 3)",
        "np.putmask(z, z > 0, 3)", "ops.rms_norm(z, z * 3, 0.0, out=z)", "ops.assign(z, z * 3)",
    ],
)  # fmt: skip
@pytest.mark.parametrize("transform", TRIPLED)
def test_numpy_may_write_constants_to_a_new_array(transform, text):
    def tripled(x):
        exec(text, names := {"np": np, "ops": opgen_ops, "z": np.ones_like(x, shape=3)})
        return x * names["z"]

    x = np.arange(1.0, 4)
    np.testing.assert_array_equal(TRIPLED[transform](tripled, x), 3 * x)


@pytest.mark.parametrize(
    "text",
    [
        "z.T[0] = 5", "z.ravel()[::3] = 5", "z.flat[::3] = 5", "z.view()[0] = 5", "w = z; w += 2",
        "np.asarray(z)[0] = 5", "row = z[0]; z[0, 0] = 5; z = z * row", "for row in z: row += 1",
        "z[0, 0] = 5; z[0, 0], z[1, 1] = z[1, 1], z[0, 0]", "z = z + 1; z.reshape(-1)[0] = 5",
        "x = x * z; z.fill(5)", "row = z[0]; row.fill(5); z[1] = x[1]",
        "z = opgen.scan(lambda c, _: (z.fill(c[0, 0] + 1) or z, z), z, length=2)[1][0]",
    ],
)  # fmt: skip
@pytest.mark.parametrize("mode", ["jvp", "grad", "jvp of grad", "grad of grad"])
def test_all_views_of_a_constant_see_a_write_of_constants(mode, text):
    def f(x):
        exec(text, names := {"np": np, "opgen": opgen, "x": x, "z": np.ones_like(x)})
        return (names["x"] ** 2 * names["z"]).sum()

    def along(function):  # exact enough for a cubic
        return lambda x: (function(x + 1e-4 * way) - function(x - 1e-4 * way)) / 2e-4

    x, way = np.array([[1.0, 2], [3, 4]]), np.array([[1.0, -2], [0.5, 3]])
    slopes = {
        "jvp": lambda f: lambda x: jvp(f, [x], [way])[1],
        "grad": lambda f: lambda x: (grad(f)(x) * way).sum(),
    }
    found = expected = f
    for name in mode.split(" of ")[::-1]:
        found, expected = slopes[name](found), along(expected)
    assert_allclose(found(x), expected(x), 1e-5)


def test_a_plain_view_of_a_constant_keeps_it_from_taking_a_traced_item():
    def f(x, view):
        z = np.zeros_like(x)
        kept = view(z)[1:]
        z[0] = x[0]
        return z.sum() + kept.sum()

    with pytest.raises(TypeError, match="while a plain view of it exists"):
        grad(f)(np.ones(3), np.asarray)
    assert_array_equal(grad(f)(np.ones(3), np.array), [1, 0, 0])


def test_a_new_array_that_all_items_share_needs_no_axis():
    found = vmap(lambda x: np.ones_like(x, shape=2), out_axes=None)(np.eye(3))
    assert_array_equal(found, np.ones(2), strict=True)
