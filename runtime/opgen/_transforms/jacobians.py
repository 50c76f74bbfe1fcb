"""Whole Jacobians, as a vmap of one mode over all unit vectors."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core.dtypes import is_inexact
from .._core.numpy_ops import ops
from .._core.trees import filled, leaves, replaced
from .._engine import split_aux
from .batching import vmap
from .differentiation import as_tensor, check_holomorphic, handed_over
from .forward import jvp
from .reverse import vjp
from .transformed import result_of

_Function = Callable[..., Any]
_Argnums = int | Sequence[int]
# For each leaf of the result, its block for each leaf of the arguments.
_Blocks = Sequence[Sequence[Any]]
# Takes a name for messages, a function that returns (result, aux), and its argument. Gives the
# result, the blocks and aux.
_Mode = Callable[[str, _Function, Any], tuple[Any, _Blocks, Any]]


def _tensors(tree: Any, what: str, only_floats: bool) -> list[Any]:
    tensors = [as_tensor(leaf, what) for leaf in leaves(tree)]
    for each in tensors:
        if only_floats and not is_inexact(each.dtype):
            raise TypeError(f"{what} must hold floats, not {each.dtype}; convert with astype")
    return tensors


def _starts(models: Sequence[Any]) -> list[Any]:
    """Where each model starts in a vector of all their elements, and then that vector's length."""
    return [*itertools.accumulate((model.size for model in models), initial=0)]


def _over_units(f: _Function, models: Sequence[Any], out_axes: Any) -> Any:
    """Maps `f` over the lists like `models` that hold a single 1 among zeros."""
    *starts, count = _starts(models)

    def of_unit(place: Any) -> Any:
        return f([
            (ops.arange(model.size) + start == place).astype(model.dtype).reshape(model.shape)
            for model, start in zip(models, starts, strict=True)
        ])  # fmt: skip

    return vmap(of_unit, 0, out_axes)(ops.arange(count))


def _split(stacked: Any, axis: int, models: Sequence[Any]) -> list[Any]:
    """Cuts the axis that `_over_units` made into parts with the shapes of `models`."""
    before, after = stacked.shape[:axis], stacked.shape[axis + 1 :]
    return [
        stacked[(*[slice(None)] * axis, slice(*cut))].reshape((*before, *model.shape, *after))
        for model, cut in zip(models, itertools.pairwise(_starts(models)), strict=True)
    ]


def _by_columns(name: str, f: _Function, primals: Any) -> tuple[Any, _Blocks, Any]:
    def column(unit: list[Any]) -> Any:
        return jvp(f, [primals], [filled(primals, unit)], has_aux=True)

    inputs = _tensors(primals, f"{name}: the arguments", False)
    result, columns, aux = _over_units(column, inputs, (None, -1, None))
    return result, [_split(each, each.ndim - 1, inputs) for each in leaves(columns)], aux


def _by_rows(name: str, f: _Function, primals: Any) -> tuple[Any, _Blocks, Any]:
    result, pullback, aux = vjp(f, primals, has_aux=True)
    outputs = _tensors(result, f"{name}: the function's result", True)
    rows = _over_units(lambda unit: pullback(filled(result, unit)), outputs, 0)
    by_input = [_split(each, 0, outputs) for each in leaves(rows)]
    return result, [[blocks[index] for blocks in by_input] for index in range(len(outputs))], aux


def _jacobian(
    name: str,
    mode: _Mode,
    fun: _Function,
    argnums: _Argnums,
    has_aux: bool,
    holomorphic: bool,
    allow_int: bool = False,
) -> _Function:
    positions = [*argnums] if isinstance(argnums, Sequence) else [argnums]
    if not callable(fun):
        raise TypeError(f"{name}: fun must be a function, not {fun!r}")
    if not all(isinstance(position, int | np.integer) for position in positions):
        raise TypeError(f"{name}: argnums is an int or a sequence of them, not {argnums!r}")

    def jacobian(*args: Any, **kwargs: Any) -> Any:
        if not all(-len(args) <= position < len(args) for position in positions):
            raise TypeError(
                f"{name}: argnums is {argnums}, but the call has {len(args)} positional arguments"
            )
        places = [position % len(args) for position in positions]
        primals = {place: args[place] for place in places}
        _tensors(primals, f"{name}: the arguments", not allow_int)

        def of_chosen(chosen: dict[int, Any]) -> tuple[Any, Any]:
            returned = fun(*replaced(args, chosen, chosen.values()), **kwargs)
            return split_aux(returned, has_aux, name)

        def nested(blocks: Sequence[Any]) -> Any:
            by_place = filled(primals, handed_over(blocks, []))
            each = tuple(by_place[place] for place in places)
            return each if isinstance(argnums, Sequence) else each[0]

        result, blocks, aux = mode(name, of_chosen, primals)
        seeded = primals if mode is _by_columns else result
        checked = leaves([primals, result] if holomorphic else seeded)
        check_holomorphic(name, holomorphic, checked, "result" if seeded is result else "arguments")
        found = filled(result, map(nested, blocks))
        return (found, aux) if has_aux else found

    return jacobian


def jacfwd(
    fun: _Function, argnums: _Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> _Function:
    """A function that gives the Jacobian of `fun` in the arguments at `argnums`, by forward mode.

    It nests like the result of `fun`, with the nesting of those arguments at each leaf. A block has
    the axes of the result's leaf and then those of the argument's. With `has_aux`, `fun` returns
    (result, aux), and the new function returns (Jacobian, aux). The arguments are real, unless
    `fun` is `holomorphic`, with complex arguments and results.
    """
    options = argnums, has_aux, holomorphic
    return result_of(jacfwd, fun, *options)(_jacobian("jacfwd", _by_columns, fun, *options))


def jacrev(
    fun: _Function,
    argnums: _Argnums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> _Function:
    """Like `jacfwd`, by reverse mode, which is faster if the result has fewer elements.

    Here it is the result that is real unless `fun` is `holomorphic`.
    With `allow_int`, an argument may hold integers or bools, whose blocks are zero.
    """
    options = argnums, has_aux, holomorphic, allow_int
    return result_of(jacrev, fun, *options)(_jacobian("jacrev", _by_rows, fun, *options))


def hessian(
    fun: _Function, argnums: _Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> _Function:
    """A function that gives the second derivatives of `fun`: `jacfwd` of `jacrev`."""
    options = argnums, has_aux, holomorphic
    first = _jacobian("hessian", _by_rows, fun, *options)
    return result_of(hessian, fun, *options)(_jacobian("hessian", _by_columns, first, *options))
