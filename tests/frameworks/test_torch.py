"""opgen.to_torch on a package with every kind of body, against torch's own ops."""

import copy
import functools
import importlib
import inspect
import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from torch.testing import assert_close

import opgen
import opgen_ops
from opgen import to_torch

# Forward mode makes torch import a module of its own that uses torch.jit.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script.*deprecated")

SPECS = """
shifted:
  args:
    x: tensor[..., n]
    bias: {dtype: "tensor[..., n]", default: None}
    axis: {dtype: int, default: -1, prim_init: true}
  returns:
    y: tensor[..., n]
    total: tensor[...]
  along: axis
  dtype_formats: [float32, float64]
  formula: |
    y = sin(x + bias if bias is not None else x) * mean(x)
    total = sum(x * x)
running_sum:
  args:
    x: tensor[..., n]
    axis: {dtype: int, default: -1}
  returns:
    y: tensor[..., n]
  along: axis
  dtype_formats: [float64]
  cython: |
    cdef T total = 0
    for i in range(n):
        total += x[i]
        y[i] = total
  grad: x.grad = np.cumsum(y.grad[..., ::-1], axis=-1)[..., ::-1]
pooled:
  args:
    x: tensor[..., n]
    width: int
  returns:
    y: tensor[..., n // width]
  requires: [1 <= width <= n]
  dtype_formats: [float64]
  cython: |
    for i in range(n // width * width):
        y[i // width] += x[i]
counted_exp:
  args:
    x: tensor
  returns:
    y: {dtype: tensor, shape: x.shape}
  dtype_formats: [float64]
  imports: [notes]
  numpy: |
    notes.seen.append(x)
    y = np.exp(x)
    notes.addresses.append(y.ctypes.data)
  vmap: elementwise
  grad: |
    notes.seen.append(x)
    x.grad = y.grad * y
product:
  args:
    factors: tuple[tensor]
    scale: tensor
  returns:
    y: tensor
  numpy: y = factors[0] * factors[1] * scale
  grad: factors.grad = (y.grad * factors[1] * scale, y.grad * factors[0] * scale)
table:
  args:
    n: int
  returns:
    y: tensor
    twin: tensor
    missing: tensor
    count: int
  imports: [notes]
  numpy: y, twin, missing, count = notes.TABLE[:n], notes.TABLE, None, n
remember:
  args:
    x: tensor
    value: any
  returns:
    y: tensor
  imports: [notes]
  numpy: |
    notes.seen.append(value)
    y = x
accumulate:
  args:
    total: tensor
    x: tensor
  args_signature: {rw_write: total}
  returns:
    total: tensor
    square: tensor
  dtype_formats: [float64]
  formula: |
    square = x * x
    total = total + x * x
dropout: &dropout
  args:
    x: tensor
  returns:
    y: {dtype: tensor, shape: x.shape}
    mask: {dtype: tensor, shape: x.shape}
  dtype_formats: [float64]
  labels: {side_effect_hidden: true}
  numpy: |
    mask = np.random.default_rng().random(x.shape) < 0.5
    y = x * mask
  vmap: elementwise
dropout_with_grad:
  <<: *dropout
  grad: x.grad = y.grad * mask
log_call:
  args:
    x: tensor
  returns:
    y: {dtype: tensor, shape: x.shape}
  dtype_formats: [float64]
  labels: {side_effect_io: true}
  non-differentiable: true
  imports: [notes]
  numpy: |
    notes.seen.append(float(x))
    y = x
"""
NOTES = "import numpy as np\nseen, addresses, TABLE = [], [], np.arange(4.0)\n"

rms_norm = to_torch(opgen_ops.rms_norm)


@pytest.fixture(scope="module")
def package(builder):
    return builder(SPECS, files={"op_specs/notes.py": NOTES})


@pytest.fixture
def notes(package):
    module = importlib.import_module(f"{package.__name__}._helpers.notes")
    module.seen.clear()
    return module


@pytest.fixture(autouse=True)
def fresh_torch():
    torch.manual_seed(0)
    yield
    torch.compiler.reset()


def draw(*shape, grad=False):
    return torch.randn(shape, dtype=torch.float64, requires_grad=grad)


def compiled(function, **options):
    return torch.compile(function, fullgraph=True, backend="aot_eager", **options)


def own_rms_norm(x, weight, eps=1e-6):
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + eps) * weight


def check_derivatives(function, *inputs):
    assert gradcheck(
        function,
        inputs,
        check_forward_ad=True,
        check_batched_grad=True,
        check_batched_forward_grad=True,
    )
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True, check_batched_grad=True)


def test_it_has_the_signature_and_the_doc():
    assert str(inspect.signature(rms_norm)) == "(x, weight, eps=1e-06)"
    assert rms_norm.__doc__ == opgen_ops.rms_norm.__doc__
    assert to_torch(opgen_ops.rms_norm) is rms_norm
    x, w = draw(2, 3), draw(3)
    assert_close(rms_norm(weight=w, eps=0.5, x=x), F.rms_norm(x, (3,), w, 0.5))


def test_an_instance_keeps_its_attributes_through_copies():
    instance = opgen_ops.RmsNorm(eps=0.5)
    norm, x, w = to_torch(instance), draw(2, 3), draw(3)
    instance.eps = 2.0
    assert str(inspect.signature(norm)) == "(x, weight)"
    for each in (norm, copy.deepcopy(norm), pickle.loads(pickle.dumps(norm)), compiled(norm)):
        assert_close(each(x, w), own_rms_norm(x, w, 0.5))
    assert_close(to_torch(instance)(x, w), own_rms_norm(x, w, 2.0))


def test_ops_of_one_name_stay_apart(builder):
    spec = "rms_norm: {args: {x: tensor}, returns: {y: tensor}, numpy: y = -x}"
    other, x = to_torch(builder(spec, native=False).rms_norm), draw(3)
    assert_close(compiled(lambda x: other(rms_norm(x, x)))(x), -own_rms_norm(x, x))


@pytest.mark.parametrize("source", [opgen_ops.RmsNorm, np.add, opgen.vmap(opgen_ops.gelu)])
def test_it_takes_only_ops(source):
    with pytest.raises(TypeError, match="to_torch takes a generated function"):
        to_torch(source)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_narrow_strided_tensors(dtype):
    x = draw(6, 8).to(dtype).t()[::2].requires_grad_()
    wide = x.detach().double().requires_grad_()
    y, expected = to_torch(opgen_ops.silu)(x), F.silu(wide)
    assert y.t().is_contiguous()
    assert_close(y, expected.to(dtype))
    y.mul_(2).sum().backward()
    expected.mul(2).sum().backward()
    assert_close(x.grad, wide.grad.to(dtype))


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_nothing_is_copied_and_nothing_runs_twice(package, notes, order):
    x = draw(4, 6, 2, grad=True)[:, ::2].permute(order)
    y = to_torch(package.counted_exp)(x)
    assert y.data_ptr() == notes.addresses[-1]
    assert_close(torch.autograd.grad(y.sum(), x)[0], x.exp())
    assert [array.ctypes.data for array in notes.seen] == [x.data_ptr()] * 2
    assert x.untyped_storage().resizable()


def test_results_alias_nothing(package, notes):
    x = draw(2, 3)
    assert to_torch(opgen_ops.reshape)(x, (3, 2)).data_ptr() != x.data_ptr()
    y, twin, missing, count = to_torch(package.table)(2)
    y.zero_(), twin.zero_()
    assert (notes.TABLE.tolist(), missing, count) == ([0, 1, 2, 3], None, 2)


def test_lazy_negation_empty_tensors_scalars_and_meta():
    x, add = torch.tensor([1 + 2j]), to_torch(opgen_ops.add)
    assert_close(add(x.conj(), 1), x.conj() + 1)
    assert_close(add(x.conj().imag, 0.5), torch.tensor([-1.5]))
    assert_close(add(2, 3), torch.tensor(5))
    check_derivatives(lambda x: to_torch(opgen_ops.mul)(2.5, x), draw(grad=True))
    w = draw(3, grad=True)
    rms_norm(draw(0, 3), w).sum().backward()
    assert_close(w.grad, torch.zeros_like(w))
    y = rms_norm(torch.empty(5, 3, device="meta"), torch.empty(3, device="meta"))
    assert (y.shape, y.is_meta) == ((5, 3), True)


@pytest.mark.parametrize(
    "value",
    [None, True, 2**70, -0.0, 1j, "tensor", (1, [2.5, "x"]), {"a": slice(1, None)}, np.add, ...],
    ids=repr,
)
def test_any_attribute_arrives_as_it_was(package, notes, value):
    to_torch(package.remember)(draw(), value)
    assert repr(notes.seen) == repr([value])


@pytest.mark.parametrize("dtype", [torch.float16, np.float16, np.dtype("float16"), "float16"])
def test_dtypes(dtype):
    x = draw(3)
    assert_close(to_torch(opgen_ops.cast)(x, dtype), x.half())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: rms_norm(x.to_sparse(), x), TypeError, "'x' must be a dense tensor"),
        (lambda x: rms_norm(x, x.numpy()), TypeError, "'weight' must be a torch tensor"),
        (lambda x: rms_norm(x.to(torch.float8_e5m2), x), TypeError, "'x' is torch.float8_e5m2"),
        (lambda x: rms_norm(x, x[:2]), ValueError, "'weight' must have the shape"),
        (lambda x: rms_norm(x, x, "a"), TypeError, "'eps' must be a float"),
        (lambda x: rms_norm(x, x, draw(grad=True)), TypeError, "'eps' is an attribute"),
        (lambda x: vmap(rms_norm, (None, None, 0))(x, x, x), TypeError, "'eps' is an attribute"),
        (lambda x: rms_norm(x), TypeError, "missing a required argument: 'weight'"),
        (lambda x: rms_norm(x, x, x=x), TypeError, "multiple values for argument 'x'"),
        (lambda x: rms_norm(x, x, out=x), TypeError, "got an unexpected keyword argument 'out'"),
    ],
)
def test_mistakes_name_the_op_and_the_argument(call, error, message):
    with pytest.raises(error, match=f"rms_norm: {message}"):
        call(draw(3))


def test_other_devices_are_refused():
    with torch._subclasses.FakeTensorMode(), pytest.raises(ValueError, match="must be on the CPU"):
        rms_norm(torch.empty(3, device="cuda"), torch.empty(3))


def test_derivatives_of_a_formula(package):
    shifted = to_torch(package.shifted)
    x, bias = draw(3, 2, grad=True), draw(3, grad=True)
    assert_close(shifted(x, bias, 0), ((x + bias[:, None]).sin() * x.mean(0), (x * x).sum(0)))
    check_derivatives(lambda x, bias: shifted(x, bias, 0), x, bias)
    check_derivatives(lambda x: shifted(x)[1], x)
    check_derivatives(rms_norm, draw(2, 1, 3, grad=True), draw(2, 3, grad=True))
    check_derivatives(to_torch(opgen_ops.gelu), x)
    check_derivatives(lambda x: to_torch(opgen_ops.softmax)(x, 0), x)


def test_derivatives_of_written_rules(package):
    x, y = draw(3, 2, grad=True), draw(2, grad=True)
    check_derivatives(lambda x: to_torch(package.running_sum)(x * x, 0), x)
    check_derivatives(to_torch(package.counted_exp), x)
    check_derivatives(lambda y: to_torch(package.product)((2.0, y), x.detach()), y)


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


def test_a_derivative_that_cannot_be_done_raises(package):
    x = draw(4, grad=True)
    with pytest.raises(TypeError, match="pooled: cannot be differentiated"):
        to_torch(package.pooled)(x, 2).sum().backward()
    with pytest.raises(TypeError, match="product: cannot be differentiated in 'scale'"):
        to_torch(package.product)((x, x), x).sum().backward()
    with pytest.raises(TypeError, match="add: complex values cannot be differentiated"):
        to_torch(opgen_ops.add)(x, 1j)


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


def test_one_graph_serves_every_size(package):
    pooled, reshape = to_torch(package.pooled), to_torch(opgen_ops.reshape)

    @lambda function: compiled(function, dynamic=True)
    def model(x, w):
        y = rms_norm(x, w)
        return y, reshape(pooled(y.detach(), 2), (x.shape[0] * (x.shape[1] // 2),)) * 2

    for attempt, (rows, columns) in enumerate([(3, 8), (5, 7), (9, 12)]):
        x, w = draw(rows, columns, grad=True), draw(columns)
        with torch.compiler.set_stance("fail_on_recompile" if attempt else "default"):
            y, flat = model(x, w)
        own = own_rms_norm(x, w)
        assert_close(flat, 2 * own.unfold(1, 2, 2).sum(-1).flatten())
        assert_close(torch.autograd.grad(y.sum(), x), torch.autograd.grad(own.sum(), x))


def test_sizes_that_depend_on_the_data():
    unique = compiled(lambda x: to_unique(x)[0] * 2)
    to_unique = to_torch(opgen_ops.unique)
    for x in (torch.tensor([1, 1, 2]), torch.tensor([1, 2, 3])):
        assert_close(unique(x), torch.unique(x) * 2)
    torch.compiler.reset()
    with_a_break = torch.compile(lambda x: to_unique(x)[0] + 1, backend="aot_eager")
    assert_close(with_a_break(x), x + 1)


def test_opcheck(package):
    torch.library.opcheck(rms_norm, (draw(3, 2).t().requires_grad_(), draw(3, grad=True)))
    torch.library.opcheck(to_torch(package.Shifted(0)), (draw(3, 2, grad=True),))
    torch.library.opcheck(to_torch(package.accumulate), (draw(3), draw(3)))
    torch.library.opcheck(to_torch(opgen_ops.transpose), (draw(3, 2, grad=True), (1, 0)))
    torch.library.opcheck(to_torch(opgen_ops.cast), (draw(3), torch.bfloat16))


def test_export():
    class Norm(torch.nn.Module):
        def forward(self, x):
            return rms_norm(x, x[0])

    shapes = [{0: torch.export.Dim("rows")}]
    program, x = torch.export.export(Norm(), (draw(2, 3),), dynamic_shapes=shapes), draw(5, 3)
    assert_close(program.module()(x), own_rms_norm(x, x[0]))


@pytest.mark.parametrize("wrap", [lambda f: f, compiled, vmap], ids=["eager", "compile", "vmap"])
def test_in_place(package, wrap):
    accumulate, total, x = to_torch(package.accumulate), draw(3, 4), draw(3, 2)
    expected = total.clone()
    expected[:, ::2] += x * x
    assert_close(wrap(lambda total, x: accumulate(total[..., ::2], x)[1])(total, x), x * x)
    assert_close(total, expected)


def test_in_place_and_autograd(package):
    accumulate, total, x = to_torch(package.accumulate), draw(3), draw(3, grad=True)
    for differentiate in (
        lambda: accumulate(total, x),
        lambda: jvp(lambda x: accumulate(total, x), (x.detach(),), (total,)),
    ):
        with pytest.raises(TypeError, match="in place cannot be differentiated"):
            differentiate()
    loss = (x * total).sum()
    with torch.no_grad():
        assert accumulate(total, x)[0] is total
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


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


def test_a_gradient_never_draws_again(package):
    dropout, x = to_torch(package.dropout_with_grad), draw(2, 50, grad=True)
    for function in (dropout, compiled(dropout)):
        y, mask = function(x)
        assert_close(torch.autograd.grad(y.sum(), x)[0], mask)
    per_row = grad(lambda x: (lambda y, mask: (y.sum(), mask))(*dropout(x)), has_aux=True)
    assert_close(*vmap(per_row, randomness="different")(x))
    with pytest.raises(TypeError, match="would run the op again"):
        to_torch(package.dropout)(x)[0].sum().backward()


def test_effects_are_kept_in_order(package, notes):
    log_call = to_torch(package.log_call)

    def function(x):
        log_call(x), log_call(x), log_call(x + 1)
        return x * 2

    compiled(function)(torch.ones((), dtype=torch.float64, requires_grad=True))
    assert notes.seen == [1, 1, 2]
