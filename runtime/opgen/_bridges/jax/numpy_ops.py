"""jax.numpy versions of the ops behind NumPy's functions.

An op's rules are made of these ops and of native ones.

Gathering and scattering are left out, since XLA does not check indices.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..._calls.call import Call
from ..._core.dtypes import DType
from ..._core.numpy_ops import UFUNCS, ops_named
from ..._core.trace import tensors_in

# The ufuncs on which NumPy and JAX agree, for operands of any real type.
_EXACT_UFUNCS = (
    np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal, np.isnan,
    np.isinf, np.isfinite, np.signbit, np.logical_and, np.logical_or, np.logical_xor,
    np.logical_not, np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.add, np.subtract,
    np.multiply, np.negative, np.positive, np.absolute, np.sign, np.square, np.maximum, np.minimum,
)  # fmt: skip


def _ufunc(inputs: tuple[Any, ...], ufunc: np.ufunc, output: int, dtype: DType) -> Any:
    return getattr(jnp, ufunc.__name__)(*inputs)


def _sum(x: Any, axes: tuple[int, ...], keepdims: bool, dtype: DType) -> Any:
    """Sums as the `_sum` op does.

    Floats accumulate in float64, unless they have 32 bits or more and the sum is over the last
    axes.
    """
    exact = dtype.kind in "biu" or (dtype.itemsize > 2 and axes == tuple(range(-len(axes), 0)))
    return jnp.sum(x, axes, dtype if exact else np.float64, keepdims=keepdims)


def _unslice(parts: tuple[Any, ...], keys: tuple[Any, ...], shape: tuple[int, ...]) -> Any:
    whole = jnp.zeros(shape, parts[0].dtype).at[(*keys[0], ...)].set(parts[0])
    for part, key in zip(parts[1:], keys[1:], strict=True):
        whole = whole.at[(*key, ...)].add(part)
    return whole


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(jnp, name) for name in UFUNCS if hasattr(jnp, name)},
    "ufunc": _ufunc,
    "where": jnp.where,
    "astype": jnp.astype,
    "copy": lambda x: x,
    "stop_gradient": lambda x: x,
    "full_like": lambda x, fill: jnp.broadcast_arrays(x, fill)[1],
    "reshape": jnp.reshape,
    "transpose": jnp.transpose,
    "broadcast_to": jnp.broadcast_to,
    "concatenate": jnp.concatenate,
    "stack": jnp.stack,
    "unstack": lambda x, axis: jnp.unstack(x, axis=axis),
    "slice": lambda x, key: x[(*key, ...)],
    "unslice": _unslice,
    "sum": _sum,
    "prod": lambda x, axes, keepdims: jnp.prod(x, axes, x.dtype, keepdims=keepdims),
    "max": lambda x, axes, keepdims: jnp.max(x, axes, keepdims=keepdims),
    "min": lambda x, axes, keepdims: jnp.min(x, axes, keepdims=keepdims),
    "argmax": lambda x: jnp.argmax(x, -1),
    "argmin": lambda x: jnp.argmin(x, -1),
    "cumsum": lambda x: jnp.cumsum(x, -1, x.dtype),
    "cumprod": lambda x: jnp.cumprod(x, -1, x.dtype),
    "matmul": jnp.matmul,
}


def _has_the_kernel_of(call: Call, name: str) -> bool:
    """Whether the call runs the kernel of the private op `name`.

    Names cannot tell: a user's op may have the same one, and a rule may wrap ours in an op of its
    own.
    """
    return any(call.op.kernel is op.kernel for op in ops_named(name))


def equivalent(call: Call) -> Callable[..., Any] | None:
    """The jax.numpy function for a call, or None if there is none.

    It takes the op's prepared arguments, and its result may still need a cast.
    """
    name = call.info.name
    if name[1:] not in _FUNCTIONS or not _has_the_kernel_of(call, name[1:]):
        return None
    if name == "_ufunc" and call.values["ufunc"] not in _EXACT_UFUNCS:
        return None
    operands = tensors_in(call.operands[index] for index in call.info._tensors)
    return None if any(each.dtype.kind == "c" for each in operands) else _FUNCTIONS[name[1:]]
