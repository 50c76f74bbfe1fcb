"""What the tests of opgen.to_torch share."""

import torch
from torch.autograd import gradcheck, gradgradcheck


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
