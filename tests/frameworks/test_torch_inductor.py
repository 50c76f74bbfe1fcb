"""Ops under torch.compile's default backend, which is slow to compile."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import opgen
import opgen_ops

# Inductor imports a module of torch's that uses torch.jit.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:`torch.jit.script")]


class Model(torch.nn.Module):
    def __init__(self, norm):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.last = torch.nn.Linear(8, 16, False), torch.nn.Linear(16, 1, False)
        self.weight, self.norm = torch.nn.Parameter(torch.ones(16)), norm

    def forward(self, x):
        return self.last(self.norm(self.first(x), self.weight, eps=1e-5))


def loss_curve(model):
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.02), []
    generator = torch.Generator().manual_seed(1)
    for step in range(60):
        x = torch.randn(32 + step % 5, 8, generator=generator)
        with torch.compiler.set_stance("fail_on_recompile" if step else "default"):
            loss = F.mse_loss(model(x), x[:, :1] - x[:, 1:2])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def test_a_compiled_module_trains_as_with_torchs_own_rms_norm():
    generated = Model(opgen.to_torch(opgen_ops.rms_norm))
    own = Model(lambda x, weight, eps: F.rms_norm(x, weight.shape, weight, eps))
    losses = loss_curve(torch.compile(generated, fullgraph=True, dynamic=True))
    assert_close(losses, loss_curve(own), rtol=1e-4, atol=0)
    assert losses[-1] < losses[0] / 5
    assert_close(generated.weight, own.weight)


def test_draws_and_writes_survive_optimization():
    normal, assign = opgen.to_torch(opgen_ops.standard_normal), opgen.to_torch(opgen_ops.assign)

    @torch.compile(fullgraph=True)
    def function(state):
        assign(state[::2], normal((4,)))
        return normal((4,)), normal((4,))

    first, second = torch.zeros(8), torch.zeros(8)
    draws = torch.cat([*function(first), *function(second), first[::2], second[::2]])
    assert len(draws.unique()) == 24
    assert not first[1::2].any()


def test_floats_that_vary_and_zeros_that_differ():
    rms_norm, mul = opgen.to_torch(opgen_ops.rms_norm), opgen.to_torch(opgen_ops.mul)

    @torch.compile(fullgraph=True, dynamic=True)
    def function(x, eps):
        return rms_norm(x, x, eps), mul(x, 0.0), mul(x, -0.0)

    x = torch.tensor([2.0, 3.0], dtype=torch.float64, requires_grad=True)
    for count in range(12):
        with torch.compiler.set_stance("fail_on_recompile" if count else "default"):
            y, plus, minus = function(x, eps := 0.1 + count)
        own = F.rms_norm(x, (2,), x, eps)
        assert_close(y, own, rtol=1e-14, atol=0)
        assert_close(torch.autograd.grad(y.sum(), x), torch.autograd.grad(own.sum(), x))
        assert (plus.signbit().any(), minus.signbit().all()) == (False, True)
