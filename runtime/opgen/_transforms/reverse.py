"""The public functions of reverse mode. Its trace is in `tape/`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._core.dtypes import is_inexact
from .._core.foreign import refuse_gradients
from .._core.numpy_ops import ops
from .._core.tensor_spec import shaped, sizes_of
from .._core.trace import Traced, ambient
from .._core.trees import filled, leaves, matched, tree_map
from .._numpy.scalars import as_argument, as_python_would
from .differentiation import (
    as_tensor,
    check_holomorphic,
    handed_over,
    like,
    zeros_like,
)
from .tape.loans import Loans
from .tape.snapshots import snapshot
from .tape.trace import linearized
from .transformed import result_of

_TREES = tuple, list, dict, type(None)
_WORTH_A_SEARCH = 2**16  # bytes; a smaller result is copied sooner than the tape is searched


def _out_of_reach(backward: Any, outputs: Sequence[Any]) -> Iterator[Any]:
    """The outputs, for a caller who may write to them: copies, where the tape could read them."""
    if not any(type(each) is np.ndarray and each.nbytes >= _WORTH_A_SEARCH for each in outputs):
        return map(snapshot, outputs)
    (tape, _, links), unread = backward.args, set[int]()
    for _, call, _, _, _, sources, result_links in tape:
        unread.difference_update(leaves([*sources]))
        if call.op.kernel.is_native:  # its results are new arrays
            read = call.op.grad.results_read(call.info)
            unread.update(link for at, link in enumerate(result_links) if at not in read)
    is_free = (link is not None and link in unread and links.count(link) == 1 for link in links)
    pairs = zip(outputs, is_free, strict=True)
    return (each if free and type(each) is np.ndarray else snapshot(each) for each, free in pairs)


def split_aux(result: Any, has_aux: bool, name: str) -> tuple[Any, Any]:
    if not has_aux:
        return result, None
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError(f"{name}: with has_aux, the function must return a pair (result, aux)")
    return result[0], result[1]


def _no_gradient(primal: Any, is_table: bool) -> Any:
    """The gradient in a primal that no cotangent has reached."""
    if type(primal) is not np.ndarray or ambient.get():
        return zeros_like(primal)
    if not is_table or not primal.ndim:
        return np.zeros(primal.shape, primal.dtype)
    from .._core.row_tensor import RowTensor  # here, since few programs need it

    return RowTensor((), primal[:0], primal.shape)


def _vjp(
    f: Callable[..., Any], primals: Any, has_aux: bool, caller: Sequence[Any] | None = None
) -> tuple[Any, Callable[[Any], Any], Any]:
    """The result, the pullback and the auxiliary result.

    For `grad`, `f` stands for a `caller`'s function and then its other arguments. Its pullback is
    played before the caller can write to anything.
    """
    name, given = "grad" if caller else "vjp", leaves(primals)
    tensors = [*map(as_tensor, given, itertools.repeat(f"{name}: the arguments"))]
    loans = Loans(tensors, caller or [f])
    values = [*map(loans.taken, tensors)]
    returned: list[Any] = []

    def flat(*inputs: Any) -> list[Any]:
        arguments = filled(primals, map(as_argument, inputs, given))
        returned.extend(split_aux(f(*arguments), has_aux, name))
        return leaves(returned)

    if caller:
        outputs, backward = linearized(flat, values, [*given, *caller[1:]], loans)
    else:
        outputs, backward = linearized(flat, values, given, loans, lasts=True)
    outputs = [*map(loans.settled, outputs)] if loans.deferred else outputs
    outputs = [*map(loans.borrowed.returned, outputs)] if loans.borrowed else outputs
    result, aux = filled(returned, outputs if caller else _out_of_reach(backward, outputs))
    # Copy the nesting too, since the caller may change the lists and dicts that hold the arrays.
    primals_form, result_form = filled((primals, result), itertools.repeat(...))
    # Take shapes from the originals, since the caller may reshape its copies in place.
    models, floats = outputs[: len(leaves(result))], []
    for index, output in enumerate(models):
        model = as_tensor(output, f"{name}: the function's result")
        models[index] = model.view() if type(model) is np.ndarray else model
        floats += [index] * is_inexact(model.dtype)
    what, in_use = f"{name}: the cotangent", [*values, *loans.deferred.values(), *outputs]

    def pullback(cotangent: Any) -> Any:
        parts, seeds = matched(result_form, cotangent, what), [None] * len(models)
        for index in floats:
            seeds[index] = like(parts[index], models[index], what)
        gradients = backward(seeds, True)
        for index, gradient in enumerate(gradients):
            if gradient is None:
                gradients[index] = _no_gradient(values[index], id(values[index]) in loans.tables)
        return filled(primals_form, handed_over(gradients, seeds + in_use))

    return result, pullback, aux


def vjp(fun: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Returns `fun(*primals)` and its pullback, then the auxiliary result if `has_aux`.

    The pullback takes a cotangent like the result, and returns one for each primal.
    """
    return _vjp(fun, primals, has_aux)[: 3 if has_aux else 2]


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

    @result_of(value_and_grad, fun, argnums, has_aux, holomorphic)
    def evaluate(*args: Any, **kwargs: Any) -> Any:
        try:
            places = [range(len(args))[position] for position in positions]
        except IndexError:
            raise TypeError(
                f"grad: argnums is {argnums}, but the call has {len(args)} positional arguments"
            ) from None
        others = dict(enumerate(args))
        chosen = dict.fromkeys(places)
        primals = tuple(map(others.pop, chosen))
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

        caller = [fun, *others.values(), *kwargs.values()]
        result, pullback, aux = _vjp(of_chosen, primals, has_aux, caller)
        scalar = None if isinstance(result, _TREES) else as_tensor(result, "")
        if scalar is None or sizes_of(scalar) or not is_inexact(scalar.dtype):
            came = type(result).__name__ if scalar is None else shaped(scalar)
            raise TypeError(
                f"grad: the function must return one float scalar, not {came}; sum it, or use vjp"
            )
        if holomorphic or scalar.dtype.kind == "c":
            check_holomorphic("grad", holomorphic, [*leaves(primals), scalar], "result")
        found = dict(zip(chosen, pullback(np.array(1, scalar.dtype)), strict=True))
        gradients = tuple(map(found.__getitem__, places))
        value = (result, aux) if has_aux else result
        return value, gradients if several else gradients[0]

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
