"""Matches a call's tensors against their declared dimensions."""

from __future__ import annotations

import operator
from typing import Any

from .._core.dims import Dim, Shape, UnknownSizeError, broadcast_shapes, differ
from .._core.info import Arg, OpInfo, core_of, is_computed, loops, size_of
from .._core.trace import tensors_in


class Operands:
    """The part of a call that matching its dimensions reads and changes."""

    info: OpInfo
    operands: list[Any]  # the attributes, and the tensors as the kernel sees them, without data
    axis: int  # where `along` puts the core dimension, counted from the end
    moved: set[int]  # the positions of the arguments whose core dimension was moved from there

    def error(self, message: str, kind: type[Exception] = ValueError) -> Exception:
        return kind(f"{self.info.name}: {message}")

    def placed(self, shape: Shape) -> Shape:
        """Moves the last dimension of `shape`, its core dimension, to the axis of `along`."""
        at = len(shape) + self.axis
        return (*shape[:at], shape[-1], *shape[at:-1])


def move_axis_last(call: Operands) -> None:
    """Moves the axis that `along` names to the end of the call's operands.

    Also sets the call's `axis` and `moved`.
    """
    info, operands = call.info, call.operands
    position = info._positions[info.along]
    axis = operands[position]
    operands[position] = (-1,) if isinstance(axis, tuple) else -1
    if isinstance(axis, tuple) and len(axis) != 1:
        raise call.error(f"'{info.along}' must name exactly one axis, not {axis}")
    axis = operator.index(axis[0] if isinstance(axis, tuple) else axis)
    having = [i for i in info._tensors if core_of(info.args[i].dims) and operands[i] is not None]
    if any(operands[index].sizes is None for index in having):
        for index in having:
            operands[index].sizes = None
        return
    for index in having:
        operand, name = operands[index], info.args[index].name
        rank = operands[having[0]].ndim
        if not -rank <= axis < rank:
            raise call.error(f"'{info.along}' is {axis}, which '{name}', {operand}, does not have")
        if operand.ndim not in (1, rank):
            first = info.args[having[0]].name
            raise call.error(
                f"'{name}' must have rank 1 or {rank}, like '{first}', but is {operand}"
            )
        call.axis = axis % rank - rank
        if operand.ndim > 1 and call.axis != -1:
            sizes = list(operand.shape)
            size = sizes.pop(call.axis)
            operand.sizes = (*sizes, size)
            call.moved.add(index)


def bind_dimensions(call: Operands) -> tuple[Shape | None, Shape]:
    """The loop's shape, or None if its rank is unknown, and the size of each named dimension."""
    info, sizes, knows_loop = call.info, dict[str, Any](), True
    origins: dict[str, str] = {}
    looping: list[tuple[Arg, Shape]] = []
    computed: list[tuple[Arg, Shape, str, Any]] = []
    for index in info._tensors:
        arg, core = info.args[index], core_of(info.args[index].dims)
        for operand in tensors_in([call.operands[index]]) if arg.dims is not None else ():
            if operand is None:
                continue
            if operand.sizes is None:
                knows_loop &= not loops(arg.dims)
                sizes |= {name: Dim.named() for name in core if name not in sizes}
                continue
            split = operand.ndim - len(core)
            if split < 0 or (split and not loops(arg.dims)):
                raise _wrong_shape(call, arg, operand.shape)
            looping += [(arg, operand.shape[:split])] if loops(arg.dims) else []
            came = call.placed(operand.shape) if index in call.moved else operand.shape
            for name, size in zip(core, operand.shape[split:], strict=True):
                if is_computed(name):
                    computed.append((arg, came, name, size))
                    continue
                if name.isdigit():
                    sizes[name] = int(name)
                elif name in info._positions:
                    sizes[name] = call.operands[info._positions[name]]
                if differ(sizes.setdefault(name, size), size):
                    why = "" if name.isdigit() else f" with {name} = {sizes[name]}"
                    why += f", as in '{origins[name]}'" if name in origins else ""
                    raise _wrong_shape(call, arg, came, why)
                if isinstance(sizes[name], Dim) and not isinstance(size, Dim):
                    sizes[name] = size
                if name in info._dimensions:
                    origins.setdefault(name, arg.name)
    loop, named = _broadcast(call, looping), {name: sizes.get(name, 0) for name in info._dimensions}
    for each in computed:
        _check_computed(call, named, *each)
    return loop if knows_loop else None, tuple(named.values())


def _check_computed(
    call: Operands, named: dict[str, Any], arg: Arg, came: Shape, dim: str, size: Any
) -> None:
    """Checks a size that is declared as an expression, such as `d // 2`."""
    try:
        wanted = size_of(dim, dict(zip(call.info._positions, call.operands, strict=True)) | named)
    except UnknownSizeError:
        return
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise call.error(f"the size {dim} of '{arg.name}' cannot be computed: {error}") from None
    if differ(wanted, size):
        raise _wrong_shape(call, arg, came, f" with {dim} = {wanted}")


def _wrong_shape(call: Operands, arg: Arg, came: Shape, why: str = "") -> Exception:
    pattern = ", ".join(arg.dims or ())
    return call.error(f"'{arg.name}' must have the shape [{pattern}]{why}, not {came}")


def _broadcast(call: Operands, looping: list[tuple[Arg, Shape]]) -> Shape:
    try:
        loop = broadcast_shapes(*(shape for _, shape in looping))
    except ValueError:
        shapes = ", ".join(f"'{arg.name}' has {shape}" for arg, shape in looping if shape)
        raise call.error(f"the loop dimensions must broadcast, but {shapes}") from None
    for arg, shape in looping:
        if arg.written and (len(shape) != len(loop) or any(map(differ, shape, loop))):
            raise call.error(
                f"'{arg.name}' is updated in place and never broadcast, so its loop "
                f"dimensions must be {loop}, not {shape}"
            )
    return loop
