"""Ops as torch's and JAX's own operations, with their transforms in opgen's spelling."""

import functools

import jax
import numpy as np
import torch

import opgen


def tensor(value):
    return torch.tensor(value) if isinstance(value, np.ndarray | np.generic) else value


class InTorch:
    @staticmethod
    def op(function):
        converted = opgen.to_torch(function, native=False)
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
