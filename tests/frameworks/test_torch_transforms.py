"""The standard library under torch's transforms, against torch's own ops. It builds nothing."""

import functools

import pytest
import torch
from torch.autograd import forward_ad
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from torch.testing import assert_close

import opgen_ops
from frameworks.torch_kit import check_derivatives, compiled, draw, own_rms_norm
from opgen import to_torch

# Forward mode makes torch import a module of its own that uses torch.jit.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script")

rms_norm = to_torch(opgen_ops.rms_norm)


@pytest.fixture(autouse=True)
def fresh_torch():
    torch.manual_seed(0)
    yield
    torch.compiler.reset()


@pytest.mark.parametrize(
    ("name", "call", "own"),
    [
        ("concat", lambda f, x: f([x, x * x], 1), lambda x: torch.cat([x, x * x], 1)),
        ("split", lambda f, x: f(x, 1, 2), lambda x: x.chunk(2, 1)),
        ("matmul", lambda f, x: f(x, x, transpose_b=True), lambda x: x @ x.t()),
        ("gather", lambda f, x: f(x, torch.tensor([1, 1]), 1), lambda x: x[:, [1, 1]]),
        ("argmax_with_value", lambda f, x: f(x, 1)[1], lambda x: x.amax(1)),
        ("select", lambda f, x: f(x > 0, x, 0.5), lambda x: torch.where(x > 0, x, 0.5)),
        ("transpose", lambda f, x: f(x, (1, 0)), torch.t),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_traced_bodies(name, call, own):
    function, x = functools.partial(call, to_torch(getattr(opgen_ops, name))), draw(2, 3, 4)
    assert_close(vmap(function)(x), vmap(own)(x))
    check_derivatives(function, draw(3, 4, grad=True))


def test_gradients_have_the_dtypes_of_their_inputs():
    x, w = draw(2, 3).float(), draw(3)
    ours, own = (grad(lambda x, f=f: f(x, w).sum())(x) for f in (rms_norm, own_rms_norm))
    assert_close(ours, own)


def test_a_result_may_be_changed_before_backward():
    x, w = draw(2, 3, grad=True), draw(3)
    ours, own = (torch.autograd.grad(f(x, w).relu_().sum(), x) for f in (rms_norm, own_rms_norm))
    assert_close(ours, own)


TRANSFORMS = {
    "jvp": lambda f: lambda x, w: jvp(f, (x, w), (x.cos(), w.cos())),
    "vmap": lambda f: vmap(f, (1, None), 1),
    "vmap of weights": lambda f: lambda x, w: vmap(f, (None, 1))(x, x[0].t()),
    "vmap of unequal ranks": lambda f: lambda x, w: vmap(f, (1, 0))(x, x[0]),
    "nested vmap": lambda f: lambda x, w: vmap(vmap(f, (None, 0)), (0, None))(x, x[0]),
    "vmap(grad)": lambda f: vmap(grad(f, (0, 1)), (0, None)),
    "grad(vmap)": lambda f: grad(lambda x, w: vmap(f, (0, None))(x, w).prod(), (0, 1)),
    "hessian": lambda f: hessian(f, (0, 1)),
    "jacfwd(jacfwd)": lambda f: jacfwd(jacfwd(f), 1),
    "jacrev(jacfwd)": lambda f: jacrev(jacfwd(f), 1),
    "jacrev(jacrev)": lambda f: jacrev(jacrev(f), 1),
    "third order": lambda f: jacfwd(jacrev(jacfwd(f, 1), 1)),
    "functionalize": torch.func.functionalize,
}


def transformed(name, norm):
    summed = name != "vmap"
    return TRANSFORMS[name](lambda x, w: norm(x, w).sin().sum() if summed else norm(x, w))


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name):
    x, w = draw(2, 2, 3), draw(3)
    assert_close(transformed(name, rms_norm)(x, w), transformed(name, own_rms_norm)(x, w))


@pytest.mark.parametrize("name", ["jvp", "vmap(grad)", "nested vmap"])
@pytest.mark.slow
def test_compiled_transforms(name):
    x, w = draw(2, 2, 3), draw(3)
    assert_close(compiled(transformed(name, rms_norm))(x, w), transformed(name, own_rms_norm)(x, w))


def test_dual_tensors():
    def tangent(norm, x, w):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(norm(forward_ad.make_dual(x, x.cos()), w)).tangent

    x, w = draw(2, 3), draw(3)
    assert_close(tangent(rms_norm, x, w), tangent(own_rms_norm, x, w))
    assert_close(compiled(tangent)(rms_norm, x, w), tangent(own_rms_norm, x, w))


def test_inference_mode_and_checkpoints():
    x, w = draw(2, 3, grad=True), draw(3)
    with torch.inference_mode():
        y = rms_norm(x, w)
    assert_close(rms_norm(y, w), own_rms_norm(y, w))
    y = torch.utils.checkpoint.checkpoint(rms_norm, x, w, use_reentrant=False)
    assert_close(torch.autograd.grad(y.sum(), x), torch.autograd.grad(own_rms_norm(x, w).sum(), x))


def test_sizes_that_depend_on_the_data():
    unique = compiled(lambda x: to_unique(x)[0] * 2)
    to_unique = to_torch(opgen_ops.unique)
    for x in (torch.tensor([1, 1, 2]), torch.tensor([1, 2, 3])):
        assert_close(unique(x), torch.unique(x) * 2)
    torch.compiler.reset()
    with_a_break = torch.compile(lambda x: to_unique(x)[0] + 1, backend="aot_eager")
    assert_close(with_a_break(x), x + 1)


def test_export():
    class Norm(torch.nn.Module):
        def forward(self, x):
            return rms_norm(x, x[0])

    shapes = [{0: torch.export.Dim("rows")}]
    program, x = torch.export.export(Norm(), (draw(2, 3),), dynamic_shapes=shapes), draw(5, 3)
    assert_close(program.module()(x), own_rms_norm(x, x[0]))


def test_random_ops_under_vmap():
    normal, x = to_torch(opgen_ops.standard_normal), torch.zeros(2, 3)

    def noisy(x):
        return x + normal(())

    def distinct(outer, inner):
        return len(vmap(vmap(noisy, randomness=inner), randomness=outer)(x).unique())

    assert [distinct("same", "same"), distinct("different", "same")] == [1, 2]
    assert [distinct("same", "different"), distinct("different", "different")] == [3, 6]
    with pytest.raises(RuntimeError, match="standard_normal: it draws random numbers"):
        vmap(noisy)(x)
