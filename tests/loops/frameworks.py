"""Ops as torch's and JAX's own operations, with their transforms in opgen's spelling.

TORCH_DEVICE=cuda runs torch's on a GPU. JAX takes a GPU whenever it has one.
"""

import functools
import os

import jax
import numpy as np
import torch

import opgen

DEVICE = os.environ.get("TORCH_DEVICE", "cpu")


def moved(values, device):
    return jax.tree.map(lambda v: v.to(device) if torch.is_tensor(v) else v, values)


def on_device(function):
    """The op as torch's operations on DEVICE. It takes and gives tensors of the CPU."""
    converted = opgen.to_torch(function, native=False)

    def call(*args, **keywords):
        results = converted(*moved(args, DEVICE), **moved(keywords, DEVICE))
        assert all(each.device.type == DEVICE for each in jax.tree.leaves(results))
        return moved(results, "cpu")

    return call


def tensor(value):
    return torch.tensor(value) if isinstance(value, np.ndarray | np.generic) else value


class InTorch:
    @staticmethod
    def op(function):
        converted = on_device(function)
        return lambda *args: converted(*map(tensor, args))

    @staticmethod
    def jvp(function, primals, tangents):
        return torch.func.jvp(function, (*map(tensor, primals),), (*map(tensor, tangents),))

    @staticmethod
    def vjp(function, *primals):
        results, pullback = torch.func.vjp(function, *map(tensor, primals))
        return results, lambda cotangents: pullback([*map(tensor, cotangents)])


class InJax:
    """Each call is compiled whole, in 64 bits."""

    @staticmethod
    def op(function):
        converted = opgen.to_jax(function, native=False)

        def call(*args):
            arrays = [arg for arg in args if hasattr(arg, "shape")]
            return _compiled(lambda *given: converted(*given, *args[len(arrays) :]), *arrays)

        return call

    @staticmethod
    def jvp(function, primals, tangents):
        return _compiled(functools.partial(jax.jvp, function), [*primals], [*tangents])

    @staticmethod
    def vjp(function, *primals):
        def pulled(primals, cotangents):
            return jax.vjp(function, *primals)[1](cotangents)

        return None, lambda cotangents: _compiled(pulled, primals, [*cotangents])


def _compiled(function, *args):
    with jax.enable_x64():
        return jax.jit(function)(*args)
