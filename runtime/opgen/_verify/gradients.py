"""Checks both modes of differentiation against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core.dims import TraceError
from .._core.dtypes import is_inexact
from .._core.info import is_tensor
from .._core.trees import filled, leaves
from .._transforms.forward import jvp
from .._transforms.reverse import vjp
from .checks import REFUSALS, Errors, Trial
from .compare import TOLERANCES, error_between
from .report import CannotCheckError, CheckFailedError, InconclusiveError, NotApplicableError

# By the bytes of the narrowest float in a call: the step, and the relative error allowed.
_DIFFERENCES = {8: (1e-6, 1e-5), 4: (2e-3, 1e-2), 2: (2**-4, 0.15)}

_MOST_NOISE = {8: 1e-5, 4: 0.05, 2: 0.3}
_EPSILONS = {"float64": 2**-52, "float32": 2**-23, "float16": 2**-10, "bfloat16": 2**-7}

_Function = Callable[..., list[Any]]


def _floats(values: Any) -> list[Any]:
    return [leaf for leaf in leaves(values) if hasattr(leaf, "dtype") and is_inexact(leaf.dtype)]


def _widened(array: Any) -> Any:
    return np.asarray(array, complex if array.dtype.kind == "c" else float)


def _part_type(array: Any) -> Any:
    return np.real(array).dtype


def _random_like(trial: Trial, array: Any) -> Any:
    values = np.array(trial.rng.uniform(-1, 1, array.shape))
    if array.dtype.kind == "c":
        values = np.array(values + 1j * trial.rng.uniform(-1, 1, array.shape))
    return values.astype(array.dtype)


def _in_one_argument(trial: Trial, args: Sequence[Any], index: int) -> _Function:
    def function(*arrays: Any) -> list[Any]:
        given = [*args[:index], filled(args[index], arrays), *args[index + 1 :]]
        pairs = zip(trial.op.info.returns, trial.op.bind(*given), strict=True)
        return _floats([result for ret, result in pairs if is_tensor(ret)])

    return function


def _dot(left: Sequence[Any], right: Sequence[Any]) -> tuple[float, float]:
    """The inner product where `right` is not 0, and the size that its errors scale with."""
    pairs = zip(left, right, strict=True)
    terms = [np.where(b == 0, 0, (_widened(a) * _widened(b)).real) for a, b in pairs]
    return sum(float(t.sum()) for t in terms), sum(float(abs(t).sum()) for t in terms)


def check_gradient(trial: Trial) -> Errors:
    return _check_mode(trial, is_forward=False)


def check_forward_mode(trial: Trial) -> Errors:
    return _check_mode(trial, is_forward=True)


def _check_mode(trial: Trial, is_forward: bool) -> Errors:
    op, args = trial.op, trial.case.args
    if op.grad.is_constant or op.info._written:
        raise NotApplicableError("it works in place" if op.info._written else "non-differentiable")
    results = _floats(trial.results)
    takes_floats = any(_floats(args[index]) for index in op.info._tensors)
    if not (takes_floats and results and trial.repeatable):
        raise NotApplicableError("it has no floats to differentiate")
    errors: list[tuple[str, float]] = []
    gaps = []
    for index in op.info._tensors:
        primals = _floats(args[index])
        if primals and len(primals) == len(list(leaves(args[index]))):
            try:
                error = _check_argument(trial, index, results, is_forward)
            except TraceError as refusal:
                gaps.append(str(refusal))
            else:
                errors += [] if error is None else [(primals[0].dtype.name, error)]
    if gaps:
        raise CannotCheckError(gaps[0])
    if not errors:
        raise InconclusiveError("it was not finite and smooth at any input; add `examples`")
    return dict(sorted(errors))


def _check_argument(trial: Trial, index: int, results: list[Any], is_forward: bool) -> Any:
    """The relative error of the derivative in one argument. None if the op is not smooth there."""
    name, primals = trial.op.info.args[index].name, _floats(trial.case.args[index])
    function = _in_one_argument(trial, trial.case.args, index)
    types = [*map(_part_type, (*primals, *results))]
    narrowest = min(types, key=lambda dtype: dtype.itemsize)
    coarsest = narrowest.itemsize
    step, tolerance = _DIFFERENCES[coarsest]
    seeds, directions = (
        [_random_like(trial, array) for array in group] for group in (results, primals)
    )
    for place, bounds in enumerate(trial.case.ranges(index)):
        if bounds is not None and primals[place].dtype.kind != "c":
            directions[place] = bounds.direction(primals[place], directions[place], step)
    for seed, result in zip(seeds, results, strict=True):
        sizes = abs(_widened(result))
        seed[np.isinf(sizes)] = 0
        if seed.itemsize > 2:  # so that a large result cannot hide a small one
            seed /= sizes[np.isfinite(sizes)].max(initial=0) or 1

    def derivatives(function: _Function, primals: list[Any]) -> Any:
        if is_forward:
            return jvp(function, primals, directions)[1]
        return vjp(function, *primals)[1](seeds)

    found, mode = derivatives(function, primals), "forward mode" if is_forward else "the gradient"
    models = results if is_forward else primals
    if [(d.shape, d.dtype) for d in found] != [(model.shape, model.dtype) for model in models]:
        raise CheckFailedError(f"{mode} in '{name}' gives a wrong shape or dtype")
    if any(np.isnan(_widened(result)).any() for result in results):
        return None
    if coarsest < 8 and (wider := _in_float64(trial, index, derivatives)) is not None:
        error = max(map(error_between, found, wider), default=0)
        # Agreement is enough to pass. Rounding can flip a branch or a tie, so only finite
        # differences can fail the check.
        if error <= 4 * TOLERANCES[narrowest.name]:
            return error

    expected = _difference(function, primals, directions, seeds, step)
    finer = _difference(function, primals, directions, seeds, step / 2)
    if expected is None or finer is None:
        return None
    size = _dot(results, seeds)[1]
    noise = 4 * max(_EPSILONS[dtype.name] for dtype in types) * size / step
    slope, scale = _dot(found, seeds if is_forward else directions)
    scale = max(abs(expected[0]), scale if np.isfinite(scale) else 0, 1e-3 * size, 1e-300)
    allowed = tolerance * scale + noise
    if noise > _MOST_NOISE[coarsest] * scale:
        return None
    if not abs(expected[0] - finer[0]) <= allowed / 2 or abs(finer[1]) > max(
        allowed, 0.7 * abs(expected[1])
    ):
        return None  # a jump or a kink lies within the step
    if not abs(slope - finer[0]) <= allowed:
        raise CheckFailedError(
            f"along a random direction of '{name}', {mode} gives the slope {slope:.6g}, "
            f"and finite differences give {finer[0]:.6g}"
        )
    return abs(slope - finer[0]) / scale


def _difference(
    function: _Function, primals: list[Any], directions: list[Any], seeds: list[Any], step: float
) -> tuple[float, float] | None:
    """The central difference, and the gap between the one-sided ones, which reveals a kink."""

    def at(distance: float) -> float:
        pairs = zip(primals, directions, strict=True)
        moved = (np.array(p + distance * _widened(d)).astype(p.dtype) for p, d in pairs)
        return _dot(function(*moved), seeds)[0]

    try:
        ahead, here, behind = at(step), at(0), at(-step)
    except REFUSALS:
        return None
    return (ahead - behind) / (2 * step), (ahead - 2 * here + behind) / step


def _in_float64(
    trial: Trial, index: int, derivatives: Callable[[_Function, list[Any]], Any]
) -> Any:
    """The derivatives in float64, or None if the op cannot run in it.

    They are the reference for a narrow float, in which finite differences are poor.
    """
    args = trial.case.with_tensors(lambda a: _widened(a).copy() if is_inexact(a.dtype) else a)
    function, primals = _in_one_argument(trial, args, index), leaves(args[index])
    try:
        results = function(*primals)
    except TypeError:  # the op has no such dtype format
        return None
    return (
        derivatives(function, primals) if all(_part_type(r) == "float64" for r in results) else None
    )
