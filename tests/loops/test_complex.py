"""Complex numbers in formulas, against NumPy for values and JAX for derivatives.

formulas/test_complex_accuracy.py has each function by itself.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import yaml

import opgen.testing
import opgen_build
from formulas.kit import assert_close, op, several
from formulas.test_complex_accuracy import DTYPES, drawn, from_parts

pytestmark = pytest.mark.slow
BEST_ISA_ONLY, OPTIMISATION = True, "-O0"

VECTORS = "a: b:"
# Each gives one complex number from the vectors a and b. The text runs on NumPy's and JAX's arrays.
PROGRAMS = {
    "products": "y = a @ b + sum(a * conj(b)) + mean(a[::2])",
    "factors": "y = prod(a) + prod(outer(a, b)[:2, 1:3], axis=0)[1]",
    "spreads": "y = var(a) + 1j * std(b) + norm(a - b) + cumsum(a)[2] * cumprod(b)[-1]",
    "horner": "y = 0\nfor c in a:\n    y = y * b[0] + c",
    "escape": "y = a[0]\nfor c in b:\n    if abs(y) > 3:\n        break\n    y = y * y + c",
    "swaps": "u, v = a, b\nfor _ in range(n):\n    u, v = roll(u, 1) * v.conj() / 2j, u\ny = u[1]",
    "transform": "y = sum(sum(a * exp(-2j * pi * k * arange(n) / n)) * b[k] for k in range(n))",
    "parts": "y = sum(where(a.real > 0, a, b.imag) * (b.real + 1j * a.imag))",
}


def in_formats(returns):
    return [f"complex{2 * bits}, complex{2 * bits} -> {returns.format(bits)}" for bits in (32, 64)]


SPECS = {
    "tests": several(
        ["a == b", "a != b", "isnan(a)", "isinf(a)", "isfinite(a)", "bool(a)"],
        "a b",
        in_formats(", ".join(["bool"] * 6)),
    ),
    **{name: op(text, VECTORS, dtypes="complex128") for name, text in PROGRAMS.items()},
    "scaled": op("y = a * b", "a: b", "y:", ["float32", *DTYPES], derivatives=2),
    "gain": op("y = abs(1 / (1 + 1j * w * tau))", "w tau", dtypes="float32"),
    "turned": op(
        "y = r * exp(complex(0, angle))", "r angle", dtypes="float64, float64 -> complex128"
    ),
    "raised": op("y = a ** k", "a", dtypes="complex128", attributes={"k": "number"}),
    "squared": op("a[i] = a[i] * a[i] + b[i]", VECTORS, "a:", DTYPES),
    "ruled": op("y = a * a", "a", dtypes="complex128", grad="a.grad = 1j * y.grad * a * a"),
    "calls": op("y = sum(ops.scaled(a, 2j)) + ops.ruled(a[0])", "a:", dtypes="complex128"),
}
SPECS["squared"] |= {
    "args_signature": {"rw_write": "a"},
    "returns": {"a": {"dtype": "tensor[..., n]", "inplace": "a"}},
}


def as_python(text, xp, **names):
    names |= {name: getattr(xp, name) for name in dir(xp) if name not in ("bool", "sum")}
    names |= {"norm": xp.linalg.norm, "sum": lambda v: xp.sum(v) if hasattr(v, "shape") else sum(v)}
    if xp is jnp:  # the slope of JAX's own has the wrong sign where the real part is negative
        names["arccosh"] = lambda a: jnp.log(a + jnp.sqrt(a + 1) * jnp.sqrt(a - 1))
    exec(text, names)
    return names["y"]


def test_tests(ops):
    a = from_parts(*[[0, 1, np.inf, np.nan]] * 2, "complex128")
    b = np.roll(a, 1)
    b[:6] = a[:6]
    expected = a == b, a != b, np.isnan(a), np.isinf(a), np.isfinite(a), a.astype(bool)
    np.testing.assert_array_equal(ops.tests(a, b), expected)


def check_derivatives(ours, theirs, *args, orders=2):
    """Both modes, and then both modes of the pullback."""
    with jax.enable_x64(True):
        expected, pullback = jax.vjp(theirs, *args)
        seed = jax.tree.map(lambda y: drawn(*y.shape, seed=5), expected)
        seed = jax.tree.map(lambda s, y: s if y.dtype.kind == "c" else s.real, seed, expected)
        tangents = tuple(drawn(*x.shape, seed=7) if x.dtype.kind == "c" else x[::-1] for x in args)
        wanted = expected, pullback(seed), jax.jvp(theirs, args, tangents)[1]
    value, own = opgen.vjp(ours, *args)
    found = value, own(seed), opgen.jvp(ours, args, tangents)[1]
    for at, pair in enumerate(zip(jax.tree.leaves(found), jax.tree.leaves(wanted), strict=True)):
        assert pair[0].dtype == pair[1].dtype
        assert_close(*pair, 1e-10, 1e-12, f"item {at}")
    if orders > 1:
        check_derivatives(
            lambda *args: opgen.vjp(ours, *args)[1](seed),
            lambda *args: jax.vjp(theirs, *args)[1](seed),
            *args,
            orders=orders - 1,
        )


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_with_their_derivatives(ops, name):
    def theirs(a, b):
        return jnp.stack([as_python(PROGRAMS[name], jnp, a=row, b=b, n=5) for row in a])

    check_derivatives(getattr(ops, name), theirs, drawn(2, 5), drawn(5, seed=1))


def test_floats_on_either_side(ops):
    w, tau = np.float32([0, 0.5, 30]), np.float32(0.1)
    assert_close(ops.gain(w, tau), 1 / np.hypot(1, w * tau), 1e-6)
    slope = opgen.grad(lambda tau: ops.gain(w, tau).sum())(tau)
    assert slope.dtype == "float32"
    assert_close(slope, np.sum(-w * w * tau / np.hypot(1, w * tau) ** 3), 1e-5)
    r = np.array([1.0, -2, 3])
    check_derivatives(ops.turned, lambda r, angle: r * jnp.exp(1j * angle), r, r / 4)


@pytest.mark.parametrize("dtype", DTYPES)
def test_layouts_casts_and_sums_over_many_slices(ops, dtype):
    a, b = drawn(300, 2 * 67, dtype=dtype)[:, ::-2], drawn(dtype=dtype)
    for operands in (a, b), (a.T, a[0]), (a.real, b), (a, 2.5), (a.real.astype("f"), 1j):
        expected = (
            operands[0] * np.expand_dims(operands[1], -1)
            if np.ndim(operands[1])
            else np.multiply(*operands)
        )
        assert ops.scaled(*operands).dtype == expected.dtype
        assert_close(ops.scaled(*operands), expected, 1e-6)
    out = np.zeros((67, 300), "complex128").T
    assert_close(ops.scaled(a, b, out=out), a * b, 1e-6)
    seed = drawn(300, 67, dtype=dtype, seed=2)
    gradients = opgen.vjp(ops.scaled, a[0], a[:, 0])[1](seed)
    assert_close(gradients[0], a[:, 0] @ seed, 1e-4, 1e-4)
    assert_close(gradients[1], seed @ a[0], 1e-4, 1e-4)
    assert_close(opgen.vjp(ops.scaled, a, b)[1](seed)[1], np.sum(a * seed), 1e-4)


@pytest.mark.parametrize("k", [0, 2, 13, -3, 99, 8.0, 0.5, 100])
def test_a_whole_power_of_a_real_number_is_real(ops, k):
    a = np.array([-1, -2, 1 + 1j, 0.3 - 0.7j])
    assert_close(ops.raised(a, k), a**k, 1e-13)
    assert ops.raised(a, k)[:2].imag.any() == (k in (0.5, 100))
    assert_close(opgen.jvp(lambda a: ops.raised(a, k), [a], [a])[1], k * a**k, 1e-13)


def test_a_store_reads_both_old_parts(ops):
    a, b = drawn(2, 3, 19)
    expected = a * a + b
    assert ops.squared(a, b) is a
    assert_close(a, expected)


def test_a_native_second_order(ops):
    check_derivatives(ops.scaled, lambda a, b: a * b[..., None], drawn(3, 4), drawn(3, seed=1))


def test_a_written_grad_holds_in_a_caller_too(ops):
    a = drawn(4)
    gradient = opgen.grad(ops.calls, holomorphic=True)
    assert_close(gradient(a), 2j + 1j * a * a * [1, 0, 0, 0])
    assert_close(opgen.jvp(ops.ruled, [a], [a])[1], 1j * a**3)
    assert_close(opgen.vjp(gradient, a)[1](a)[0], 2j * a * a * [1, 0, 0, 0])


@pytest.fixture
def native(package_of, request):
    return package_of(request.module, True)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_torch_gets_its_own_convention(native):
    args = [torch.tensor(drawn(5, seed=seed), requires_grad=True) for seed in (0, 1)]
    function = opgen.to_torch(native.parts)
    assert torch.autograd.gradcheck(function, args, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, args)
    r = torch.tensor([1.0, 2.0], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        opgen.to_torch(native.turned), (r, (r / 3).detach().requires_grad_())
    )


def test_jax_compiles_it_with_no_callback(native):
    def loss(function):
        return jax.jit(jax.grad(lambda a, b: abs(function(a, b)).sum(), (0, 1)))

    a, b = drawn(3, 4, dtype="complex64"), drawn(dtype="complex64")
    ours = loss(opgen.to_jax(native.scaled))
    assert "callback" not in ours.lower(a, b).as_text()
    for actual, expected in zip(ours(a, b), loss(jnp.multiply)(a, b), strict=True):
        assert_close(actual, expected, 1e-5)


@pytest.mark.parametrize("name", ["horner", "scaled", "turned"])
def test_verify_checks_both_modes(native, name):
    report = str(opgen.testing.verify(getattr(native, name)))
    assert "no floats" not in report


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y = sum(a * 1j)", "a complex number cannot become float64"),
        ("t = zeros(n)\nt[0] = 1j\ny = sum(t)", "a complex number cannot become float64"),
        ("y = int(a[0] * 1j)", "a complex number cannot become int64"),
        ("y = float(a[0] * 1j)", "a complex number cannot become float64"),
        ("y = a[1j]", "must be an integer"),
        ("y = a[0] * 1j > 0", "complex numbers, which have no order"),
        ("y = abs(max(a * 1j))", "complex numbers, which have no order"),
        ("y = abs(relu(a[0] + 0j))", "complex numbers, which have no order"),
        ("y = abs(erf(a[0] + 0j))", "erf takes no complex numbers"),
        ("z = a * 1j\nr = z.real\nr[0] = 1\ny = abs(z[0])", "would also change 'z'"),
    ],
)
def test_what_has_no_complex_meaning_is_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        opgen_build.load(yaml.safe_dump({"f": op(formula, "a:")}))
