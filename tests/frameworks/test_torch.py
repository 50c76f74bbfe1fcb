"""opgen.to_torch on a package with every kind of body, against torch's own ops."""

import copy
import importlib
import inspect
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.func import grad, jvp, vmap
from torch.testing import assert_close

import opgen
import opgen_ops
from frameworks.torch_kit import check_derivatives, compiled, draw, own_rms_norm
from opgen import to_torch

# Forward mode makes torch import a module of its own that uses torch.jit.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script")

SPECS = (Path(__file__).parent / "specs" / "torch.yaml").read_text(encoding="utf-8")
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
@pytest.mark.slow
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


def test_a_derivative_that_cannot_be_done_raises(package):
    x = draw(4, grad=True)
    with pytest.raises(TypeError, match="pooled: cannot be differentiated"):
        to_torch(package.pooled)(x, 2).sum().backward()
    with pytest.raises(TypeError, match="product: cannot be differentiated in 'scale'"):
        to_torch(package.product)((x, x), x).sum().backward()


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


def test_a_dynamic_size_does_not_change_a_dtype(package):
    per_element, x = to_torch(package.per_element), draw(3, 4).float()
    assert compiled(lambda x: per_element(x).new_zeros(1), dynamic=True)(x).dtype == torch.float64


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # opcheck's own, in torch 2.14
def test_opcheck(package):
    torch.library.opcheck(rms_norm, (draw(3, 2).t().requires_grad_(), draw(3, grad=True)))
    torch.library.opcheck(to_torch(package.Shifted(0)), (draw(3, 2, grad=True),))
    torch.library.opcheck(to_torch(package.accumulate), (draw(3), draw(3)))
    torch.library.opcheck(to_torch(opgen_ops.transpose), (draw(3, 2, grad=True), (1, 0)))
    torch.library.opcheck(to_torch(opgen_ops.cast), (draw(3), torch.bfloat16))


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
