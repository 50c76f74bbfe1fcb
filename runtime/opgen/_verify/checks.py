"""The checks of values, shapes and batching. Each takes a valid case and its results."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._calls.call import Call
from .._calls.op import Op
from .._core.dims import TraceError
from .._core.info import is_tensor
from .._core.labels import draws_random
from .._core.op_parts import Computes
from .._core.tensor_spec import TensorSpec
from .._core.trace import each_tensor
from .._core.trees import leaves, replaced
from .._kernels.native import Formula
from .._kernels.python import Kernel
from .._transforms.batching import vmap
from .._transforms.inference import infer
from .._transforms.vmap_rules import LoopVmap, NoVmap
from .cases import Case
from .compare import agree
from .report import CannotCheckError, CheckFailedError, NotApplicableError

Errors = dict[str, float]
REFUSALS = (ValueError, IndexError, ArithmeticError)  # the errors that mean an invalid input
_MOST_COMBINATIONS = 64


@dataclass(frozen=True)
class Trial:
    op: Op
    case: Case
    results: Sequence[Any]
    rng: np.random.Generator
    thorough: bool  # whether to try every combination, as for a few cases of each op

    @property
    def repeatable(self) -> bool:
        return not draws_random(self.op.info)


class _Reference(Kernel):
    def __init__(self, kernel: Computes[Any]) -> None:
        self.kernel = kernel

    def evaluate(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        return self.kernel.evaluate(call, args)


def check_kernel(trial: Trial) -> Errors:
    op, kernel = trial.op, trial.op.kernel
    if not kernel.is_native or (isinstance(kernel, Formula) and not kernel.variants[0].native):
        raise NotApplicableError("it has only a NumPy kernel")
    if not (kernel.is_traceable or isinstance(kernel, Formula)):
        raise NotApplicableError(
            "bounds-checked, but with no numpy body to compare its values with"
        )
    reference = Op(op.info, op.infer, _Reference(kernel), op.vmap, op.grad)
    expected = reference.bind(*trial.case.copied())
    return agree(trial.results, expected, "the native kernel", "the NumPy kernel", trial.repeatable)


def _agrees_with_inference(op: Op, case: Case, results: Sequence[Any], named: bool) -> None:
    def described(array: Any) -> TensorSpec:
        return TensorSpec([f"d{n}" if named and n > 1 else n for n in array.shape], array.dtype)

    specs = infer(op.bind, *case.with_tensors(described))
    for ret, inferred, real in zip(op.info.returns, specs, results, strict=True):
        inferred, real = list(leaves(inferred)), list(leaves(real))
        if is_tensor(ret) and not (len(inferred) == len(real) and all(map(_fits, inferred, real))):
            came = [TensorSpec(array.shape, array.dtype) for array in real]
            sizes = " (where dN is a dimension of size N)" * named
            raise CheckFailedError(f"'{ret.name}' is inferred as {inferred}{sizes}, but is {came}")


def _fits(spec: TensorSpec, array: Any) -> bool:
    if spec.dtype != array.dtype or spec.shape is None:
        return bool(spec.dtype == array.dtype)
    pairs = zip(spec.shape, array.shape, strict=False)
    return len(spec.shape) == array.ndim and all(size in (None, n, f"d{n}") for size, n in pairs)


def check_inference(trial: Trial) -> Errors:
    try:
        _agrees_with_inference(trial.op, trial.case, trial.results, named=False)
    except TraceError as error:
        raise CannotCheckError(str(error)) from None
    with suppress(TraceError, *REFUSALS):  # a rule may need real sizes
        _agrees_with_inference(trial.op, trial.case, trial.results, named=True)
    return {}


def check_strided(trial: Trial) -> Errors:
    def scattered(array: Any) -> Any:
        room: Any = np.zeros([2 * size + 1 for size in array.shape], array.dtype, order="F")
        view = room[(*[slice(-2, None, -2)] * array.ndim, ...)]
        view[...] = array
        return view

    if not trial.op.info._tensors:
        raise NotApplicableError("it takes no tensor")
    results = trial.op.bind(*trial.case.with_tensors(scattered))
    agree(results, trial.results, "a strided input", "a contiguous one", trial.repeatable)
    return {}


def check_empty(trial: Trial) -> Errors:
    op, case = trial.op, trial.case
    if not op.info._tensors:
        raise NotApplicableError("it takes no tensor")
    for axis in 0, -1:
        args = case.with_tensors(functools.partial(_emptied, axis=axis))
        try:
            results = op.bind(*args)
        except REFUSALS as error:
            if is_out_of_bounds(error):
                raise CheckFailedError(
                    f"on empty arrays, with axis {axis} cut to 0: {error}"
                ) from None
            continue
        try:
            _agrees_with_inference(op, replace(case, args=args), results, named=False)
        except TraceError:
            return {}
        except CheckFailedError as error:
            raise CheckFailedError(f"with axis {axis} of each array cut to 0, {error}") from None
    return {}


def _emptied(array: Any, axis: int) -> Any:
    return array.take(np.zeros(0, int), axis) if array.ndim else array.copy()


def is_out_of_bounds(error: BaseException) -> bool:
    """Whether `error` is a cython body's failed bounds check.

    The second wording is Cython's own, which packages built by opgen 0.1.0 raise.
    """
    return isinstance(error, IndexError) and any(
        words in str(error) for words in ("is out of bounds: the index", "Out of bounds on buffer")
    )


def check_inputs_kept(trial: Trial) -> Errors:
    args = trial.case.copied()
    trial.op.bind(*args)
    for index in set(trial.op.info._tensors) - set(trial.op.info._written):
        pairs = zip(leaves(args[index]), leaves(trial.case.args[index]), strict=True)
        if any(after.tobytes() != before.tobytes() for after, before in pairs):
            name = trial.op.info.args[index].name
            raise CheckFailedError(f"the call changes '{name}', which is not under rw_write")
    return {}


def check_vmap(trial: Trial) -> Errors:
    op, case = trial.op, trial.case
    present = [index for index in op.info._tensors if list(leaves(case.args[index]))]
    if isinstance(op.vmap, NoVmap) or not present:
        raise NotApplicableError("its spec says `unsupported`" if present else "it takes no tensor")
    written = [index for index in present if index in op.info._written]
    free = [index for index in present if index not in written]
    counts = range(len(free), -1 if written else 0, -1)
    subsets = itertools.chain(*(itertools.combinations(free, count) for count in counts))
    combinations = [(*written, *subset) for subset in itertools.islice(subsets, _MOST_COMBINATIONS)]
    # Use batches as long as another dimension, where shapes alone cannot reveal mixed-up axes.
    lengths = sorted(
        {n for array in leaves([case.args[i] for i in present]) for n in array.shape if 1 < n < 8}
        or {2}
    )
    if not trial.thorough:
        combinations = [combinations[trial.rng.integers(len(combinations))]]
    with _noticing_loops(op):
        for number, mapped in enumerate(combinations):
            for size in lengths if trial.thorough and len(combinations) < 8 else lengths[:1]:
                _compare_with_loop(trial, mapped, size, -(number % 2))
        # Try an empty batch, unless the rule loops and so would have no item to run.
        if trial.thorough and not (op.vmap.loop and op.vmap.loop.runs):
            _compare_with_loop(trial, combinations[0], 0, 0)
    return {}


@contextmanager
def _noticing_loops(op: Op) -> Iterator[None]:
    """Raises CannotCheckError if vmap fell back on a loop for want of a rule.

    It also keeps the loop's one warning for the user's own first vmap.
    """
    loop = op.vmap.loop or LoopVmap()
    runs, must_warn = loop.runs, loop.must_warn
    try:
        yield
    finally:
        loop.must_warn = must_warn
    if loop.stub and loop.runs > runs:
        raise CannotCheckError(f"it has no rule and loops, since {loop.reason}")


def _compare_with_loop(trial: Trial, mapped: Sequence[int], size: int, axis: int) -> None:
    op, case = trial.op, trial.case

    def item(other: Case) -> Case:
        return replace(
            case, args=tuple(other.args[i] if i in mapped else a for i, a in enumerate(case.args))
        )

    items, looped = [], []
    for _ in range(max(1, size)):
        for candidate in case.drawn(trial.rng, vary_literals=True), case.drawn(trial.rng), case:
            try:
                results = op.bind(*item(candidate).copied())
            except REFUSALS as error:
                if is_out_of_bounds(error):
                    raise
                continue
            if [*map(np.shape, leaves(results))] == [*map(np.shape, leaves(trial.results))]:
                items.append(item(candidate))
                looped.append(results)
                break

    def stacked(*arrays: Any, axis: int = 0) -> Any:
        return np.stack(arrays, axis).take(np.arange(size), axis)

    args = list(case.copied())
    for index in mapped:
        column = (each.args[index] for each in items)
        args[index] = each_tensor(lambda *arrays: stacked(*arrays, axis=axis), *column)
    kept = [index for index, ret in enumerate(op.info.returns) if is_tensor(ret)]
    in_axes = [axis if index in mapped else None for index in op.info._tensors]

    def of_tensors(*tensors: Any) -> list[Any]:
        results = op.bind(*replaced(args, op.info._tensors, tensors))
        return [results[index] for index in kept]

    expected = [each_tensor(stacked, *(results[index] for results in looped)) for index in kept]
    names = ", ".join(op.info.args[index].name for index in mapped)
    what = f"vmap over axis {axis} of {names}, with a batch of {size} like this input,"
    try:
        batched = vmap(of_tensors, in_axes)(*(args[index] for index in op.info._tensors))
    except Exception as error:
        raise CheckFailedError(f"{what} raises {type(error).__name__}: {error}") from error
    agree(batched, expected, what, "a loop", trial.repeatable)
