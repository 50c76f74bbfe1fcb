"""The public functions of reverse mode. Its trace is in `tape/`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._core.dtypes import is_inexact
from .._core.foreign import refuse_gradients
from .._core.labels import sparse_argument
from .._core.numpy_ops import ops
from .._core.tensor_spec import shaped, sizes_of
from .._core.trace import Traced, ambient
from .._core.trees import leaves, tree_map
from .._engine import pulled_back
from .._numpy.scalars import as_argument, as_python_would
from .differentiation import as_tensor, check_holomorphic, like, zeros_like
from .tape.snapshots import snapshot
from .tape.trace import ReverseTrace, backward
from .transformed import result_of

_TREES = tuple, list, dict, type(None)


def _no_gradient(primal: Any, is_table: bool) -> Any:
    """The gradient in a primal that no cotangent has reached."""
    if type(primal) is not np.ndarray or ambient.get():
        return zeros_like(primal)
    if not is_table or not primal.ndim:
        return np.zeros(primal.shape, primal.dtype)
    from .._core.row_tensor import RowTensor  # here, since few programs need it

    return RowTensor((), primal[:0], primal.shape)


# What engine/reversing.pxi calls for all that is not a plain array of floats.
_GENERAL = SimpleNamespace(
    as_argument=as_argument,
    as_tensor=as_tensor,
    backward=backward,
    copy_traced=lambda value: ops.copy(value),
    gathers_rows=lambda op: sparse_argument(op.info) is not None,
    is_inexact=is_inexact,
    like=like,
    no_gradient=_no_gradient,
    snapshot=snapshot,
    trace_type=ReverseTrace,
)


def vjp(fun: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Returns `fun(*primals)` and its pullback, then the auxiliary result if `has_aux`.

    The pullback takes a cotangent like the result, and returns one for each primal.
    """
    return pulled_back(_GENERAL, fun, primals, has_aux)[: 3 if has_aux else 2]


def value_and_grad(
    fun: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Callable[..., Any]:
    """Like `grad`, but the new function returns the pair (result of `fun`, gradient)."""
    several = isinstance(argnums, Sequence)
    positions = list(argnums) if isinstance(argnums, Sequence) else [argnums]
    if not all(isinstance(position, int | np.integer) for position in positions):
        raise TypeError(f"grad: argnums is an int or a sequence of them, not {argnums!r}")

    @functools.lru_cache(16)
    def places_among(count: int) -> tuple[list[int], list[int], list[int]]:
        """The arguments that are differentiated, the others, and each position among the first."""
        try:
            places = [range(count)[position] for position in positions]
        except IndexError:
            raise TypeError(
                f"grad: argnums is {argnums}, but the call has {count} positional arguments"
            ) from None
        chosen = [*dict.fromkeys(places)]
        return chosen, [at for at in range(count) if at not in chosen], [*map(chosen.index, places)]

    @result_of(value_and_grad, fun, argnums, has_aux, holomorphic)
    def evaluate(*args: Any, **kwargs: Any) -> Any:
        chosen, others, order = places_among(len(args))
        primals = tuple(map(args.__getitem__, chosen))
        for leaf in leaves(primals):
            if not is_inexact(dtype := as_tensor(leaf, "grad: the arguments").dtype):
                raise TypeError(
                    f"grad: can only differentiate in floats, not {dtype}; convert with astype"
                )

        def of_chosen(*values: Any) -> Any:
            given = list(args)
            for index, place in enumerate(chosen):
                given[place] = values[index]
            return fun(*given, **kwargs)

        caller = [fun, *map(args.__getitem__, others), *kwargs.values()]
        result, pullback, aux = pulled_back(_GENERAL, of_chosen, primals, has_aux, caller)
        scalar = None if isinstance(result, _TREES) else as_tensor(result, "")
        if scalar is None or sizes_of(scalar) or not is_inexact(scalar.dtype):
            came = type(result).__name__ if scalar is None else shaped(scalar)
            raise TypeError(
                f"grad: the function must return one float scalar, not {came}; sum it, or use vjp"
            )
        if holomorphic or scalar.dtype.kind == "c":
            check_holomorphic("grad", holomorphic, [*leaves(primals), scalar], "result")
        found, value = pullback(np.array(1, scalar.dtype)), (result, aux) if has_aux else result
        return value, tuple(map(found.__getitem__, order)) if several else found[0]

    return evaluate


def grad(
    f: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Callable[..., Any]:
    """A function that gives the gradient of the scalar `f` in the arguments at `argnums`.

    With `has_aux`, `f` returns (scalar, aux), and the new function returns (gradient, aux).
    The scalar is real, unless `f` is `holomorphic`, with complex arguments and a complex result.
    """
    both = value_and_grad(f, argnums, has_aux, holomorphic)

    @result_of(grad, f, argnums, has_aux, holomorphic)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, found = both(*args, **kwargs)
        return (found, value[1]) if has_aux else found

    return gradient


def _stopped(leaf: Any) -> Any:
    if isinstance(leaf, Traced):
        return as_python_would(ops.stop_gradient(leaf), leaf)
    return leaf.copy("K") if isinstance(leaf, np.ndarray) else leaf  # a copy, as under a transform


def stop_gradient(x: Any) -> Any:
    """A copy of the values, which count as constants in every derivative."""
    refuse_gradients(x, "stop_gradient: 'x'")
    return tree_map(_stopped, x)
