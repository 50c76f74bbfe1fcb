"""Ordinary eager calls go past torch's dispatcher. All that relies on it must still see them."""

import weakref

import pytest
import torch
from torch.autograd import forward_ad, grad
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import opgen_ops
from frameworks.torch_kit import draw, own_rms_norm
from opgen import to_torch

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit")

rms_norm, mul = to_torch(opgen_ops.rms_norm), to_torch(opgen_ops.mul)


def with_gradients(function, *inputs):
    y = function(*inputs)
    seed = torch.arange(y.numel(), dtype=y.dtype).reshape(y.shape)
    return y, grad(y, [each for each in inputs if getattr(each, "requires_grad", False)], seed)


@pytest.mark.parametrize("make", [lambda x: x, torch.nn.Parameter])
def test_an_ordinary_call_needs_no_dispatcher(monkeypatch, make):
    monkeypatch.setattr(rms_norm._operator, "overload", None)
    x, w = draw(2, 3, grad=True), make(draw(3))
    assert_close(with_gradients(rms_norm, x, w), with_gradients(own_rms_norm, x, w))
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            assert_close(rms_norm(x, w), own_rms_norm(x, w))
            assert not rms_norm(x, w).requires_grad


def test_no_call_gets_the_plan_of_another():
    for shape in (2, 3), (3, 3), (3,):
        for x_wanted, w_wanted in (True, True), (True, False), (False, True):
            for eps in 0, 1.0, 2.0:
                for dtype in torch.float64, torch.float32:
                    x, w = draw(*shape, grad=x_wanted), draw(3, grad=w_wanted).to(dtype)
                    expected = with_gradients(own_rms_norm, x, w, eps)
                    assert_close(with_gradients(rms_norm, x, w, eps), expected)
    x = draw(3, grad=True)
    for factor in 2.0, 3.0, 2, 0.0, -0.0:
        (found,) = grad(mul(x, factor).sum(), x)
        assert repr(found.tolist()) == repr([float(factor)] * 3)


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 0, 1)])
def test_results_and_gradients_are_laid_out_like_the_input(order):
    x = draw(3, 4, 5).permute(order).requires_grad_()
    w = draw(x.shape[-1], grad=True)
    found = with_gradients(rms_norm, x, w)
    assert_close(found, with_gradients(own_rms_norm, x, w))
    assert found[0].stride() == found[1][0].stride() == x.stride()


@pytest.mark.parametrize(
    ("base", "hook"),
    [(TorchDispatchMode, "__torch_dispatch__"), (TorchFunctionMode, "__torch_function__")],
)
def test_a_mode_sees_the_call(base, hook):
    def note(_mode, function, _types, args=(), kwargs=None):
        if "opgen" in str(function):
            calls.append(function)
        return function(*args, **kwargs or {})

    calls, x, w = [], draw(2, 3, grad=True), draw(3)
    y = rms_norm(x, w)
    with type("Noting", (base,), {hook: note})():
        rms_norm(x, w)
        assert len(calls) == 1
        found = grad(y.sum(), x)
    assert len(calls) == 1 + (base is TorchDispatchMode)  # torch turns the other off for `grad`
    assert_close(found, grad(own_rms_norm(x, w).sum(), x))


def test_the_profiler_sees_the_call_and_its_backward_pass():
    x, w = draw(2, 3, grad=True), draw(3)
    with torch.autograd.profiler.profile() as profile:
        with_gradients(rms_norm, x, w)
    assert sum(event.name.startswith("opgen::rms_norm") for event in profile.function_events) == 2


def test_autocast_changes_no_dtype():
    x, w = draw(2, 3).float(), draw(3).float()
    with torch.autocast("cpu"):
        found = rms_norm(x, w)
    assert_close(found, own_rms_norm(x, w))


def test_a_cotangent_may_be_lazy_or_have_a_tangent():
    x, w, seed = draw(2, 3, grad=True), draw(3), draw(2, 3)
    negated = torch.complex(seed, seed).conj().imag
    found = []
    for function in rms_norm, own_rms_norm:
        y = function(x, w)
        with forward_ad.dual_level():
            (dual,) = grad(y, x, forward_ad.make_dual(seed, seed.cos()), retain_graph=True)
            found.append((forward_ad.unpack_dual(dual).tangent, grad(y, x, negated)))
    assert_close(*found)


def test_a_gradient_has_a_tangent_if_an_input_had_one():
    x, w, seed = draw(2, 3, grad=True), draw(3), draw(2, 3)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(w, w.cos())
        found = [grad(function(x, dual), x, seed)[0] for function in (rms_norm, own_rms_norm)]
        assert_close(*(forward_ad.unpack_dual(each).tangent for each in found))


def test_a_write_to_a_saved_tensor_is_noticed():
    x, w = draw(2, 3, grad=True), draw(3)
    y = rms_norm(x, w)
    w.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_only_autograd_keeps_the_inputs():
    x, w = draw(2, 3, grad=True), draw(3)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: t.detach().clone(), lambda t: t):
        y = rms_norm(doubled := x * 2, w)
    memory = weakref.ref(doubled.untyped_storage())
    del doubled
    assert memory() is None
    assert_close(grad(y.sum(), x), grad(own_rms_norm(x * 2, w).sum(), x))


def test_a_tensor_whose_memory_was_freed_is_refused():
    x = draw(2, 3)
    x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="has elements, but no memory"):
        rms_norm(x, draw(3))
