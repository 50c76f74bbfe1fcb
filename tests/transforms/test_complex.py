"""Derivatives through complex values in traced NumPy code, against JAX's."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import opgen
import opgen_ops
from formulas.kit import assert_close
from formulas.test_complex_accuracy import IN_NUMPY, drawn
from loops.test_complex import as_python, check_derivatives
from opgen import TensorSpec

FOURIER = [
    f"fft.{name}({operand}{options})"
    for name, operand in (("fft", "a"), ("ifft", "a.real"), ("rfft", "a.imag"), ("irfft", "a"))
    for options in ("", ", 3, 0, 'ortho'", ", n=6, norm='forward'")
]
OTHERS = [
    "sum(a * b).conj()", "prod(a, axis=1)", "cumprod(a, 1)", "var(a, axis=0)", "linalg.norm(a)",
    "vdot(a, a * b)", "where(a.real > 0, a, b.imag)", "angle(a, True)", "nan_to_num(a)",
    "b.real.astype(complex) * a[1:, ::-1]", "einsum('ij,j->i', a, b)", "convolve(a[0], b)",
    "linalg.solve(a, b)", "linalg.inv(a)", "linalg.det(a)", "linalg.slogdet(a)[0]",
    "linalg.slogdet(a)[1]", "linalg.cholesky(a @ a.conj().T + eye(4))", "nanmean(a, 0)",
]  # fmt: skip
A, B = drawn(4, 4), drawn(4, seed=1)


def function_of(text, xp):
    return lambda a, b: as_python(f"y = {text}", xp, a=a, b=b)


@pytest.mark.slow
def test_the_elementwise_functions():
    def every(xp):
        return lambda a, b: [function_of(call, xp)(a, b) for call in IN_NUMPY]

    check_derivatives(every(np), every(jnp), A[0], B)


@pytest.mark.slow
@pytest.mark.parametrize("text", FOURIER + OTHERS)
def test_under_each_transform(text):
    ours = function_of(text, np)
    check_derivatives(ours, jax.jit(function_of(text, jnp)), A, B, orders=1)
    expected = ours(A, B)
    assert opgen.infer(ours, A, B) == TensorSpec(expected.shape, expected.dtype)
    assert_close(
        opgen.vmap(ours, (0, None))(np.stack([A, -A]), B), [expected, ours(-A, B)], 1e-12, 1e-14
    )


def test_the_hessian_of_a_spectrum():
    def loss(xp):
        return lambda x: (abs(xp.fft.irfft(xp.fft.rfft(x) ** 2, 5)) ** 3).sum()

    x = np.linspace(1, 2, 5) ** 2
    with jax.enable_x64(True):
        assert_close(opgen.hessian(loss(np))(x), jax.jit(jax.hessian(loss(jnp)))(x), 1e-11)


@pytest.mark.parametrize("dtype", ["int16", "float16", "float32", "complex64"])
def test_a_transform_has_numpys_dtypes_and_errors(dtype):
    x = np.ones((2, 6), dtype)
    for function in np.fft.fft, np.fft.ifft, np.fft.irfft:
        np.testing.assert_array_equal(opgen.vmap(function)(x), function(x), strict=True)
    for options in {"n": 0}, {"norm": "wide"}:
        with pytest.raises(ValueError):
            opgen.vmap(lambda row, options=options: np.fft.fft(row, **options))(x)
    with pytest.raises(TypeError):
        opgen.vmap(np.fft.rfft)(x * 1j)


def test_a_transform_of_unknown_sizes():
    found = opgen.infer(
        lambda x: np.fft.irfft(np.fft.rfft(x), 8), TensorSpec(("b", "n"), "float32")
    )
    assert found == TensorSpec(("b", 8), "float32")


@pytest.mark.parametrize("name", ["grad", "jacfwd", "jacrev", "hessian"])
def test_holomorphic_is_jaxs(name):
    ours, theirs = getattr(opgen, name), getattr(jax, name)
    with jax.enable_x64(True):
        expected = theirs(lambda z: jnp.sum(jnp.sin(z) * z[0]), holomorphic=True)(B)
    assert_close(ours(lambda z: np.sum(np.sin(z) * z[0]), holomorphic=True)(B), expected)
    with pytest.raises(TypeError, match="must be real, unless you pass holomorphic=True"):
        ours(np.sum)(B)
    with pytest.raises(TypeError, match="arguments and results must be complex"):
        ours(lambda z: abs(z[0]), holomorphic=True)(B)


def test_a_real_loss_falls_against_the_conjugate_of_its_gradient():
    assert_close(opgen.grad(lambda z: (abs(z) ** 2).sum())(B), 2 * B.conj())


def test_a_float_takes_no_complex_tangent():
    with pytest.raises(TypeError, match="a tangent must be real"):
        opgen.jvp(np.sin, [B.real], [B])


@pytest.mark.parametrize("write", ["z.real[0] = 0\ny = abs(z)", "y = z.imag\nz[0] = 0"])
def test_a_write_through_a_part_cannot_go_unseen(write):
    with pytest.raises(TypeError, match="through another name or view"):
        opgen.grad(lambda z: as_python(write, np, z=z.copy()).sum())(B)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_numpy_body_through_the_bridges():
    args = [torch.tensor(each, requires_grad=True) for each in (A, B)]
    assert torch.autograd.gradcheck(opgen.to_torch(opgen_ops.mul), args, check_forward_ad=True)
    with jax.enable_x64(True):
        ours, theirs = (jax.vjp(f, A, B)[1](A) for f in (opgen.to_jax(opgen_ops.mul), jnp.multiply))
    for pair in zip(ours, theirs, strict=True):
        assert_close(*pair)
