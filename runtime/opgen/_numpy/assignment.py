"""`x[key] = value` on a traced array: which arrays change, and which go out of date."""

from __future__ import annotations

import operator
from typing import Any

from .._core.dims import TraceError
from .._core.memory import Memory, Region, everything
from .._core.numpy_ops import ops
from .._core.trace import Traced, ambient, branch, is_scalar, layers
from .._core.trees import leaves
from .constants import are_constants, is_written_in_place, on_constants
from .in_place import follows_writes_to
from .keys import Key, parsed
from .registry import lacks_rank
from .scattering import assigned


def setitem(x: Traced, given: Any, value: Any) -> None:
    if is_scalar(x):
        raise TypeError(f"{x!r} stands for a scalar, which has no items to assign; use np.copy")
    if is_written_in_place(x) and are_constants((given, value)):
        on_constants(operator.setitem, (x, given, value), {})
        return
    region = x.region()
    if not region.is_writable:
        raise ValueError(f"cannot assign to {x!r}, which is read-only")
    if lacks_rank(x):  # only under infer, where it has no values to change
        _refuse_arguments(region.memory, x)
        return
    key = parsed(given, x.shape)
    if region.overwritten_outside(_put_back(value, x, key)):
        raise x.why_unusable()
    changes = [(x, assigned(x.detached(), key, value))]
    # As in `y[i][j] = v`, the arrays that a view was indexed from change with it.
    view = region
    while view.origin and not view.origin[0].region().overwritten_outside(view):
        array, place = view.origin
        changes.append((array, assigned(array.detached(), place, changes[-1][1])))
        view = array.region()
    changes = [(array, _where_taken(new, array)) for array, new in changes]
    _refuse_arguments(region.memory, changes[-1][1])
    if follows_writes_to(changes[-1][0]) or follows_writes_to(x):
        key.region_in(region).overwrite(lasts=True)  # both sides of a branch may see it
    for array, new in changes:
        _become(array, new)


def _put_back(value: Any, x: Traced, key: Key) -> Region | None:
    """The region of `value`, if that is the view `x[key]`.

    Python runs `x[key] += v` as `view = x[key]; view += v; x[key] = view`. The second step puts
    those elements of `x` out of date, and the third makes up for it.
    """
    region = value.memory if isinstance(value, Traced) else None
    if region and region.origin and region.origin[0] is x and key.is_like(region.origin[1]):
        return region
    return None


def _where_taken(new: Any, old: Traced) -> Any:
    """`new` for the items that take the running branches, and `old` for the others."""
    trace = ambient.get() or branch.get()
    token = branch.set(None)  # a branch would replace the values of the items outside it
    try:
        while trace is not None and trace.taken is not None:
            new, trace = ops.where(trace.taken, new, old.detached()), trace.outer
    finally:
        branch.reset(token)
    return new


def _refuse_arguments(memory: Memory, new: Traced) -> None:
    """Raises if `memory` may be that of an argument of a transform that traces `new`."""
    memories = [memory]
    for each in memories:
        memories += [s for s in each.sources if s.marks is not True and s not in memories]
    for trace in (layer.owner for layer in layers(new) if isinstance(layer, Traced)):
        for given in leaves(trace.arguments):
            if isinstance(given, Traced) and given.memory and given.memory.memory in memories:
                raise TraceError(
                    "`x[i] = v` on an argument, or on a view of one, would change the caller's "
                    f"array, which {trace.name} cannot do; write x = x.copy() first"
                )


def _become(array: Traced, new: Traced) -> None:
    """Turns the object `array` into `new`, which may belong to an inner transform."""
    inference = ambient.get()
    if inference is not None and array.owner.level < inference.level:
        return  # infer changes no array from outside it
    region, new = array.region().renewed(), new.detached()
    array.__class__ = type(new)  # so no class of traced values may add __slots__
    vars(array).update(vars(new), memory=region, safe_in=-1)


def outdate_separate_views(target: Traced) -> None:
    """Marks an in-place op's write, if an assignment may have given `target` data of its own.

    Until then its views share its data, and see such a write.
    """
    if target.memory is not None and target.memory.memory.marks is not None:
        target.memory.view(everything, None).overwrite()
        target.memory = target.memory.renewed()
