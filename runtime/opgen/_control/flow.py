"""cond, while_loop, fori_loop and scan, with the signatures of jax.lax."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._calls.arguments import is_weak, shown
from .._core.dims import Dim, TraceError, UnknownNumber, differ
from .._core.dtypes import is_numeric
from .._core.foreign import is_masked
from .._core.memory import Memory, release, writes_held_back
from .._core.numpy_ops import ops
from .._core.tensor_spec import Shaped, shaped, sizes_of
from .._core.trace import Traced, ambient, innermost, is_mapped, of_all_items, unchecked
from .._core.trees import filled, leaves, tree_map
from .._numpy.registry import lacks_rank
from .._numpy.scalars import weak_like
from .._transforms.aliases import may_be_one_of
from .._transforms.bodies import is_untraceable
from .._transforms.differentiation import zeros_like
from .._transforms.inference import abstractly, unknown
from . import carried
from .branches import Branch, chosen

_Step = Callable[[Any], Any]


def _scalar(value: Any, kinds: str, what: str, expected: str) -> Any:
    if isinstance(value, UnknownNumber):
        return ops.astype(value, type(value.stand_in))
    array = value if isinstance(value, Traced) else np.asarray(value)
    fits = is_numeric(array.dtype) and array.dtype.kind in kinds
    if sizes_of(array) or not fits or is_masked(value):
        raise TypeError(f"{what} must be {expected}, not {shown(value)}")
    return array


def _truth(value: Any, what: str, kinds: str = "b") -> Any:
    """A condition's truth: a Python bool if it is known and all items agree; else traced."""
    if type(value) is bool:
        return value
    # `!= 0` is an op, which also lets an enclosing branch replace the items outside it.
    truth = _scalar(value, kinds, what, "one bool") != 0
    try:
        items = np.asarray(of_all_items(truth))
    except TraceError:
        if not ambient.get():
            raise
        return truth
    return bool(items.any()) if items.all() or not items.any() else truth


def _undecided(function: Callable[..., Any], *args: Any) -> Any:
    """Under infer: calls a function that may run any number of times.

    An array that it assigns to then has no known values.
    """
    trace = ambient.get()
    assert trace is not None
    before, trace.taken = trace.taken, unknown(np.True_)
    try:
        return function(*args)
    finally:
        trace.taken = before


def _infer_on_copies(function: Callable[..., Any], *args: Any) -> Any:
    """Infers what `function` would return. It gets copies, so that it may assign to their items."""
    return abstractly(lambda *given: function(*tree_map(carried.own, given)), *args)[1]


def _dry_run(function: Callable[..., Any], *args: Any) -> Any:
    """Infers what `function` would return, without running kernels. None if that fails."""
    try:
        with np.errstate(all="ignore"):
            return _infer_on_copies(function, *args)
    except Exception:  # noqa: BLE001  (it may well fail on values that it was never meant to get)
        return None


def cond(
    pred: Any, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: Any
) -> Any:
    """`true_fun(*operands)` if `pred` holds, else `false_fun(*operands)`.

    Under vmap each item takes its own branch. Both must give the same shapes and dtypes.
    """
    for name, function in ("true_fun", true_fun), ("false_fun", false_fun):
        if not callable(function):
            raise TypeError(
                f"cond: {name} must be a function, not {shown(function)}; "
                "np.where chooses between values"
            )
    truth = _truth(pred, "cond: pred", "biuf")
    if type(truth) is bool and not is_mapped(pred):
        return (true_fun if truth else false_fun)(*operands)

    def result(taken: Any, function: Callable[..., Any]) -> Any:
        # All items share a plain array, so no branch may change it.
        given = tree_map(lambda x: x if isinstance(x, Traced) else carried.own(x), operands)
        if taken is True:
            found = function(*given)
        else:
            found = (_undecided if ambient.get() else Branch(taken).run)(function, *given)
        return tree_map(lambda leaf: carried.tensor(leaf, "cond: a result"), found)

    if type(truth) is bool:  # the dtypes must not depend on whether the items happen to agree
        found = result(True, true_fun if truth else false_fun)
        if not any(carried.weakness(found)):
            return found
        if (other := _dry_run(false_fun if truth else true_fun, *operands)) is None:
            return found
        other = tree_map(lambda leaf: carried.tensor(leaf, "cond: a result"), other)
        return carried.like(other, found, "cond: the result of one branch", "the other's is")
    writes: list[tuple[Memory, Any]] = []

    def side(taken: Any, function: Callable[..., Any]) -> Any:
        with writes_held_back(writes):
            found = result(taken, function)
            innermost(leaves(found))  # raises if a result is out of date
        return found

    yes = side(truth, true_fun)
    no = carried.like(yes, side(~truth, false_fun), "cond: false_fun's result", "true_fun's is")
    # The second side may have assigned to what the first one returned, but only for its own items.
    first = tree_map(lambda x: unchecked(x) if isinstance(x, Traced) else x, yes)
    either = _either(truth, first, no)
    release(writes)
    for leaf, *sides in zip(leaves(either), leaves(yes), leaves(no), strict=True):
        may_be_one_of(leaf, sides)
    return either


def _either(condition: Any, yes: Any, no: Any) -> Any:
    return filled(yes, [chosen(condition, *p) for p in zip(leaves(yes), leaves(no), strict=True)])


def _stepper(body: _Step, name: str) -> _Step:
    what = f"{name}: the carry that the body returns"
    return lambda carry: carried.like(carry, body(carry), what, "it went in as")


def _inferred(step: _Step, carry: Any) -> Any:
    """Infers a loop's final carry from one step, repeated while Python numbers gain dtypes."""
    while True:
        before, carry = carry, _undecided(step, carry)
        if carried.weakness(before) == carried.weakness(carry):
            return tree_map(unknown, carry)


def _typed(carry: Any, model: Any) -> Any:
    """The result of a loop that made no step. Its Python numbers take the dtypes of `model`."""
    if model is not None:
        carry = filled(carry, carried.retyped(leaves(carry), leaves(model)))
    return carried.leaving(carry)


def _repeat(test: _Step, step: _Step, init: Any, name: str) -> Any:
    carry, what = carried.entering(init, f"{name}: init_val"), f"{name}: the condition"
    going = _truth(first := test(carry), what)
    if going is False:
        # A Python number stays one, unless the steps of other items would have given it a dtype.
        if is_mapped(first) and any(carried.weakness(carry)):
            return _typed(carry, _dry_run(_inferred, step, carry))
        return carry
    if ambient.get():
        return _inferred(step, carry)
    while going is True:
        carry = step(carry)
        going = _truth(test(carry), what)
    if going is not False:
        carry = _repeat_for_some(test, step, carry, going, what)
    return carried.leaving(carry)


def _repeat_for_some(test: _Step, step: _Step, carry: Any, active: Any, what: str) -> Any:
    """Continues a loop that only the `active` items of a vmap still run.

    Finished items are kept apart, so a counter that all share stays a plain number.
    """
    finished, last_carries = tree_map(carried.own, carry), [leaves(carry)]
    while True:
        running, count = Branch(active), np.count_nonzero(of_all_items(active))
        going = active
        while np.count_nonzero(of_all_items(going)) == count * _repeats(going, active):
            carry = running.run(step, carry)
            going = active & running.run(lambda carry: _truth(test(carry), what), carry)
        finished = _either(active, carry, finished)
        last_carries.append(leaves(carry))
        if not of_all_items(going).any():
            # A body may return an array from outside the loop.
            for leaf, *sources in zip(leaves(finished), *last_carries, strict=True):
                may_be_one_of(leaf, sources)
            return finished
        active = going


def _repeats(going: Any, active: Any) -> int:
    """How many items of `going` there are for each of `active`.

    It is more than 1 once the condition also differs along another vmap.
    """
    return int(of_all_items(going).size // of_all_items(active).size)


def while_loop(cond_fun: _Step, body_fun: _Step, init_val: Any) -> Any:
    """Applies `body_fun` to the value for as long as `cond_fun` holds for it.

    Under vmap each item makes its own number of trips. Unlike JAX's, it has a gradient.
    """
    return _repeat(cond_fun, _stepper(body_fun, "while_loop"), init_val, "while_loop")


def _bound(value: Any, name: str) -> Any:
    """A loop bound as a Python int, which can index a plain array, or else as a traced one."""
    bound = _scalar(value, "iu", f"fori_loop: {name}", "one integer")
    try:
        return int(bound)
    except TraceError:
        return weak_like(bound.astype(int), 0)


def fori_loop(
    lower: Any,
    upper: Any,
    body_fun: Callable[[Any, Any], Any],
    init_val: Any,
    *,
    unroll: int | bool | None = None,
) -> Any:
    """`value = body_fun(i, value)` for each i from `lower` up to `upper`. `unroll` does nothing."""
    lower, upper = _bound(lower, "lower"), _bound(upper, "upper")
    trips = 0

    def body(value: Any) -> Any:
        nonlocal trips
        index = lower + trips
        trips += not ambient.get()  # under infer, a second step must stay within the bounds
        return body_fun(index, value)

    step = _stepper(body, "fori_loop")
    return _repeat(lambda _: lower + trips < upper, step, init_val, "fori_loop")


def _given_length(length: Any) -> Any:
    if isinstance(length, Dim):
        return length
    if is_mapped(length):
        raise TraceError("scan: length differs between the items of a vmap; use fori_loop")
    count = operator.index(_scalar(length, "iu", "scan: length", "one integer"))
    if count < 0:
        raise ValueError(f"scan: length is {count}, and cannot be negative")
    return count


def _length(xs: Sequence[Any], length: Any) -> Any:
    if any(is_weak(x) or sizes_of(x) == () for x in xs):
        raise ValueError(
            "scan: every array in xs needs an axis to scan over, and one is a scalar; "
            "a list counts as several arrays"
        )
    given = [] if length is None else [_given_length(length)]
    lengths = [Dim.named() if lacks_rank(x) else x.shape[0] for x in xs] + given
    if not lengths:
        raise ValueError("scan: give xs, or a length")
    if any(differ(lengths[0], other) for other in lengths):
        named = f", and length is {length}" * bool(given)
        raise ValueError(f"scan: needs one length, but xs has {lengths[: len(xs)]}{named}")
    return min(lengths, key=lambda size: isinstance(size, Dim))


def _scan_step(f: Callable[[Any, Any], Any], carry: Any, x: Any) -> tuple[Any, Any]:
    pair = f(carry, x)
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError(f"scan: f must return a pair (carry, y), not {shown(pair)}")
    what = "scan: the carry that f returns"
    return carried.like(carry, pair[0], what, "it went in as"), pair[1]


def _scan_without_values(
    f: Callable[[Any, Any], Any], carry: Any, x: Any, length: Any
) -> tuple[Any, Any]:
    ys = []

    def step(carry: Any) -> Any:
        carry, y = _scan_step(f, carry, x)
        ys.append(y)
        return carry

    def repeated(y: Any) -> Any:
        y = unknown(carried.tensor(y, "scan: y"))
        return y if y.sizes is None else ops.copy(ops.broadcast_to(y, (length, *y.shape)))

    return _inferred(step, carry), tree_map(repeated, ys[-1])


def _one_item(xs: Any) -> Any:
    return tree_map(lambda x: Shaped(x.sizes and x.sizes[1:], x.dtype), tree_map(shaped, xs))


def _empty_like(y: Any) -> Any:
    return ops.copy(zeros_like(y)) if ambient.get() else np.empty(y.shape, y.dtype)


def _empty_scan(f: Callable[[Any, Any], Any], carry: Any, xs: Any) -> tuple[Any, Any]:
    """A scan of length 0. Inference gives the results' types; failing that, a step on zeros."""
    try:
        last, ys = _infer_on_copies(_scan_without_values, f, carry, _one_item(xs), 0)
    except Exception as error:
        if ambient.get() or not is_untraceable(error):
            raise
        with np.errstate(all="ignore"):
            last, ys = scan(
                f, carry, tree_map(lambda x: np.zeros((1, *x.shape[1:]), x.dtype), xs), 1
            )
        ys = tree_map(lambda y: y[:0], ys)
    return _typed(carry, last), tree_map(_empty_like, ys)


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[Any, Any]:
    """`carry, y = f(carry, x)` for each x along the first axis of `xs`.

    Returns the last carry, and the ys stacked. `unroll` does nothing.
    """
    arrays = [carried.tensor(x, "scan: xs") for x in leaves(xs)]
    carry, count = carried.entering(init, "scan: init"), _length(arrays, length)
    xs = filled(xs, arrays)
    if count == 0:
        return _empty_scan(f, carry, xs)
    if ambient.get():
        return _scan_without_values(
            f, carry, filled(xs, [carried.own(x[0]) for x in arrays]), count
        )
    columns: list[Any] = [np.unstack(x) if isinstance(x, Traced) else x for x in arrays]
    collected, y, weak = list[list[Any]](), None, list[Any]()
    for index in reversed(range(count)) if reverse else range(count):
        weak_before, weak = weak, carried.weakness(carry)
        x = filled(xs, [carried.own(column[index]) for column in columns])
        carry, new = _scan_step(f, carry, x)
        # When a Python number in the carry gets a dtype, that of y may change too.
        if not collected or weak != weak_before:
            y = y if collected else new
            found = carried.paired(y, new, "scan: y")
            y = filled(y, carried.retyped(collected[-1], found) if collected else found)
        y = carried.like(y, new, "scan: y", "in the step before it was")
        collected.append([*map(carried.own, leaves(y))])
    # The last step may have given the carry a dtype, too late to affect y.
    changed = collected[-1] and weak != carried.weakness(carry)
    if changed and (model := _dry_run(_scan_without_values, f, carry, _one_item(xs), 0)):
        collected[-1] = carried.retyped(collected[-1], carried.paired(y, model[1], "scan: y"))
    ys = [carried.stacked(column, reverse) for column in zip(*collected, strict=True)]
    return carried.leaving(carry), filled(y, ys)
