"""One call of an op, worked out from shapes, dtypes and attributes alone.

Running a kernel and every transform start from this, so they check and infer alike. Calls with the
same key share one Call, across transforms and threads, so nothing may change it once it is made.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ._arguments import canonical, is_weak
from ._dims import Dim, Shape, TraceError, UnknownSizeError, broadcast_shapes, differ, has_unknown
from ._dtypes import DType, Entry, as_dtype, casts_within_kind, choose_row, fits, name_of, promote
from ._info import Arg, core_of, is_tensor, loops
from ._tensor_spec import Shaped, sizes_of
from ._trace import each_tensor, tensors_in

if TYPE_CHECKING:
    from ._op import Op

_ROWS_SHOWN = 24


class Result(NamedTuple):
    """What a return's type and the dtype table leave open."""

    core: Callable[[], Shape] = tuple
    shape: Callable[[], Any] | None = None
    dtype: Callable[[], Any] | None = None


class Inferred:
    def __init__(
        self, *results: Result, requires: Sequence[tuple[Callable[[], Any], str]] = ()
    ) -> None:
        self.results = results
        self.requires = requires


def require(condition: Callable[[], Any], text: str) -> None:
    if not condition():
        raise ValueError(f"requires {text}")


def _given(value: Any) -> Any:
    """A dtype, or the Python scalar that counts weakly."""
    if is_weak(value):
        return getattr(value, "stand_in", value)
    return as_dtype(value.dtype)


def _sizes(value: Any) -> Shape | None:
    return () if is_weak(value) else sizes_of(value)


class Call:
    def __init__(self, op: Op, args: Sequence[Any]) -> None:
        """`args` are canonical. None of their data is kept."""
        self.op, self.info = op, op.info
        self.row: int | None = None
        self.axis = -1  # where `along` puts the core dimension, counted from the end
        self.moved: set[int] = set()  # the arguments that have it there
        self.loop: Shape | None = ()
        self.operands = list(args)  # attributes; tensors as the kernel sees them, without data
        self._given_axis = args[self.info._positions[self.info.along]] if self.info.along else None
        self._choose_dtypes(args)
        if self.info.along:
            self._place_axis()
        sizes = self._bind_dimensions()
        self.dims = tuple(sizes.get(name, 0) for name in self.info._dimensions)
        self._infer()

    def with_numbers(self, args: Sequence[Any]) -> Call:
        """The call that has the free numbers of `args`, and is otherwise this one."""
        call = Call.__new__(Call)
        call.op, call.info, call.row, call.loop = self.op, self.info, self.row, self.loop
        call.axis, call.moved, call._given_axis = self.axis, self.moved, self._given_axis
        call.operands, call.dims = self.operands.copy(), self.dims
        for index in self.info._free_numbers:
            call.operands[index] = canonical(self.info.name, self.info.args[index], args[index])
        call._infer()
        return call

    def _infer(self) -> None:
        self.inferred: Inferred = self.op.infer(*self.operands, *self.dims)
        for condition, text in self.inferred.requires:
            self._require(condition, text)

    def error(self, message: str, kind: type[Exception] = ValueError) -> Exception:
        return kind(f"{self.info.name}: {message}")

    @property
    def values(self) -> dict[str, Any]:
        """The operands and the dimensions, by name."""
        names = (*self.info._positions, *self.info._dimensions)
        return dict(zip(names, (*self.operands, *self.dims), strict=True))

    def _as_passed(self) -> dict[str, Any]:
        """The arguments for a message: with the axis that `along` names where the caller has it."""
        passed = dict(zip(self.info._positions, self.operands, strict=True))
        for index in self.moved:
            operand = self.operands[index]
            passed[self.info.args[index].name] = Shaped(self.placed(operand.shape), operand.dtype)
        return passed | ({self.info.along: self._given_axis} if self.info.along else {})

    def _choose_dtypes(self, args: Sequence[Any]) -> None:
        info = self.info
        given = {i: each_tensor(_given, args[i]) for i in info._tensors if args[i] is not None}
        for group in info.dtype_groups:
            self._promote_group(
                [i for name in group if (i := info._positions[name]) in given], given
            )
        if info.dtype_formats:
            self.row = self._choose_row(given)
        arrays = [dtype for dtype in tensors_in([*given.values()]) if isinstance(dtype, np.dtype)]

        def describe(index: int, value: Any, dtype: Any) -> Shaped:
            if self.row is not None:
                dtype = as_dtype(info.dtype_formats[self.row][index])
            elif type(dtype) is bool:  # it widens nothing, and may be meant as a mask
                dtype = as_dtype(bool)
            elif not isinstance(dtype, np.dtype):
                dtype = promote([*(arrays or tensors_in([*given.values()])), dtype])
            if type(value) is int and not fits(value, dtype):
                came = value if value.bit_length() < 200 else f"an int of {value.bit_length()} bits"
                raise self.error(f"'{info.args[index].name}' must fit in {dtype}, not {came}")
            return Shaped(_sizes(value), dtype)

        for index, dtypes in given.items():
            self.operands[index] = each_tensor(
                lambda value, dtype, index=index: describe(index, value, dtype), args[index], dtypes
            )

    def _promote_group(self, members: list[int], given: dict[int, Any]) -> None:
        dtypes = list(tensors_in([given[index] for index in members]))
        if self.info.dtype_formats and not any(isinstance(dtype, np.dtype) for dtype in dtypes):
            return  # scalars stay weak, and take the dtype of their column
        if not dtypes:
            return
        common, args = promote(dtypes), self.info.args
        written = [
            (args[i].name, d) for i in members if args[i].written for d in tensors_in([given[i]])
        ]
        if written:  # never cast, so the others take their dtype
            name, own = written[0]
            for other, dtype in written:
                if dtype != own:
                    message = (
                        f"'{other}' must be {own} like '{name}', not {dtype}: both are written"
                    )
                    raise self.error(message, TypeError)
            if not casts_within_kind(common, own):
                message = f"'{name}' is {own} and is never cast, so it cannot hold {common}"
                raise self.error(message, TypeError)
            common = own
        for index in members:
            given[index] = each_tensor(lambda _: common, given[index])

    def _choose_row(self, given: dict[int, Any]) -> int:
        info = self.info
        entries: list[Entry] = [
            (
                i,
                name_of(dtype) if isinstance(dtype, np.dtype) else type(dtype),
                info.args[i].written,
            )
            for i, dtypes in given.items()
            for dtype in tensors_in([dtypes])
        ]
        key = tuple(entries)
        if key not in self.op.rows:
            if (row := choose_row(info.dtype_formats, entries)) is None:
                names = ", ".join(info.args[index].name for index in info._tensors)
                came = ", ".join(
                    f"'{info.args[i].name}' is {getattr(dtype, '__name__', dtype)}"
                    + " (written, so never cast)" * exact
                    for i, dtype, exact in entries
                )
                rows = [f"({', '.join(r[i] for i in info._tensors)})" for r in info.dtype_formats]
                listed = ", ".join(rows[:_ROWS_SHOWN]) + (", ..." if rows[_ROWS_SHOWN:] else "")
                raise self.error(
                    f"no dtype row fits: {came}; ({names}) must be one of {listed}", TypeError
                )
            self.op.rows[key] = row
        return self.op.rows[key]

    def _place_axis(self) -> None:
        info = self.info
        position = info._positions[info.along]
        axis = self.operands[position]
        self.operands[position] = (-1,) if isinstance(axis, tuple) else -1
        if isinstance(axis, tuple) and len(axis) != 1:
            raise self.error(f"'{info.along}' must name exactly one axis, not {axis}")
        axis = operator.index(axis[0] if isinstance(axis, tuple) else axis)
        having = [
            i for i in info._tensors if core_of(info.args[i].dims) and self.operands[i] is not None
        ]
        if any(self.operands[index].sizes is None for index in having):
            for index in having:
                self.operands[index].sizes = None
            return
        for index in having:
            operand, name = self.operands[index], info.args[index].name
            rank = self.operands[having[0]].ndim
            if not -rank <= axis < rank:
                raise self.error(
                    f"'{info.along}' is {axis}, which '{name}', {operand}, does not have"
                )
            if operand.ndim not in (1, rank):
                first = info.args[having[0]].name
                raise self.error(
                    f"'{name}' must have rank 1 or {rank}, like '{first}', but is {operand}"
                )
            self.axis = axis % rank - rank
            if operand.ndim > 1 and self.axis != -1:
                sizes = list(operand.shape)
                size = sizes.pop(self.axis)
                operand.sizes = (*sizes, size)
                self.moved.add(index)

    def _bind_dimensions(self) -> dict[str, Any]:
        info, sizes = self.info, dict[str, Any]()
        origins: dict[str, str] = {}
        looping: list[tuple[Arg, Shape]] = []
        for index in info._tensors:
            arg, core = info.args[index], core_of(info.args[index].dims)
            for operand in tensors_in([self.operands[index]]) if arg.dims is not None else ():
                if operand is None:
                    continue
                if operand.sizes is None:
                    self.loop = None if loops(arg.dims) else self.loop
                    sizes |= {name: Dim.named() for name in core if name not in sizes}
                    continue
                split = operand.ndim - len(core)
                if split < 0 or (split and not loops(arg.dims)):
                    raise self.error(
                        f"'{arg.name}' must have the shape {_pattern(arg)}, not {operand.shape}"
                    )
                looping += [(arg, operand.shape[:split])] if loops(arg.dims) else []
                for name, size in zip(core, operand.shape[split:], strict=True):
                    if name in info._positions or name.isdigit():
                        sizes[name] = (
                            int(name) if name.isdigit() else self.operands[info._positions[name]]
                        )
                    if differ(sizes.setdefault(name, size), size):
                        why = "" if name.isdigit() else f" with {name} = {sizes[name]}"
                        why += f", as in '{origins[name]}'" if name in origins else ""
                        came = self.placed(operand.shape) if index in self.moved else operand.shape
                        raise self.error(
                            f"'{arg.name}' must have the shape {_pattern(arg)}{why}, not {came}"
                        )
                    if isinstance(sizes[name], Dim) and not isinstance(size, Dim):
                        sizes[name] = size
                    if name in info._dimensions:
                        origins.setdefault(name, arg.name)
        self._broadcast(looping)
        return sizes

    def placed(self, shape: Shape) -> Shape:
        """Moves a last, core dimension to where `along` says."""
        at = len(shape) + self.axis
        return (*shape[:at], shape[-1], *shape[at:-1])

    def _broadcast(self, looping: list[tuple[Arg, Shape]]) -> None:
        try:
            loop = broadcast_shapes(*(shape for _, shape in looping))
        except ValueError:
            shapes = ", ".join(f"'{arg.name}' has {shape}" for arg, shape in looping if shape)
            raise self.error(f"the loop dimensions must broadcast, but {shapes}") from None
        for arg, shape in looping:
            if arg.written and (len(shape) != len(loop) or any(map(differ, shape, loop))):
                raise self.error(
                    f"'{arg.name}' is updated in place and never broadcast, so its loop "
                    f"dimensions must be {loop}, not {shape}"
                )
        self.loop = None if self.loop is None else loop

    def _require(self, condition: Callable[[], Any], text: str) -> None:
        guesses = Dim.guesses
        try:
            if condition():
                return
            reason = ""
        except UnknownSizeError:
            return
        except (ArithmeticError, LookupError, TypeError, ValueError, AttributeError) as error:
            reason = f" ({error})"
        known = self.values | self._as_passed()
        used = {name: known[name] for name in re.findall(r"(?<![.\w])\w+", text) if name in known}
        flat = tensors_in([*used.values()])
        # With an unknown size, == means "known to be equal", so False proves nothing.
        unknown = any(has_unknown(v.sizes if isinstance(v, Shaped) else v) for v in flat)
        if not unknown or guesses == Dim.guesses:
            facts = ", ".join(f"{name} is {value!r}" for name, value in used.items())
            raise self.error(f"requires {text}{', but ' * bool(facts)}{facts}{reason}")

    @cached_property
    def result_dtypes(self) -> tuple[DType | None, ...]:
        """As far as the dtype table or an in-place argument decides them."""
        info, found = self.info, list[DType | None]()
        for column, ret in enumerate(info.returns, len(info.args)):
            if ret.inplace or self.row is None or not is_tensor(ret):
                target = self.operands[info._positions[ret.inplace]] if ret.inplace else None
                found.append(getattr(target, "dtype", None))
            elif (name := info.dtype_formats[self.row][column]) in self._type_ids:
                chosen = self.operands[info._positions[name]]
                given = [self.operands[i] for i in info._tensors if self.operands[i] is not None]
                first = next((operand.dtype for operand in tensors_in(given)), as_dtype(float))
                found.append(first if chosen is None else chosen)
            else:
                found.append(as_dtype(name))
        return tuple(found)

    @cached_property
    def may_give_floats(self) -> bool:
        """False if every result is known to be made of integers or bools."""
        return any(
            dtype is None or dtype.kind not in "biu"
            for dtype, ret in zip(self.result_dtypes, self.info.returns, strict=True)
            if is_tensor(ret) or ret.type in ("float", "number", "any")
        )

    @cached_property
    def missing_loop_ranks(self) -> dict[int, Any] | None:
        """By argument, the loop dimensions that broadcasting adds. None if a rank is unknown."""
        given = {i: self.operands[i] for i in self.info._tensors if self.operands[i] is not None}
        if any(operand.sizes is None for operand in tensors_in(given.values())):
            return None
        ranks = {
            index: each_tensor(
                lambda t, i=index: t.ndim - len(core_of(self.info.args[i].dims)), each
            )
            for index, each in given.items()
        }
        depth = max(tensors_in(ranks.values()))
        return {index: each_tensor(lambda own: depth - own, rank) for index, rank in ranks.items()}

    @property
    def _type_ids(self) -> list[str]:
        return [arg.name for arg in self.info.args if arg.type == "TypeId"]

    @cached_property
    def result_cores(self) -> tuple[Shape, ...]:
        cores = []
        for ret, result in zip(self.info.returns, self.inferred.results, strict=True):
            if ret.inplace:
                shape = (
                    getattr(self.operands[self.info._positions[ret.inplace]], "sizes", None) or ()
                )
                cores.append(shape[len(shape) - len(core_of(ret.dims)) :])
            else:
                cores.append(self.sizes_from(result.core, f"'{ret.name}'", len(core_of(ret.dims))))
        return tuple(cores)

    def sizes_from(self, rule: Callable[[], Sequence[Any]], what: str, count: int = 0) -> Shape:
        try:
            with self.naming_errors():
                sizes = tuple(s if isinstance(s, Dim) else operator.index(s) for s in rule())
        except UnknownSizeError:
            return tuple(Dim.named() for _ in range(count))
        if any(not isinstance(size, Dim) and not 0 <= size < 2**63 for size in sizes):
            raise self.error(f"{what} cannot have the dimensions {sizes}; got {self}")
        return sizes

    def result_shape(self, index: int) -> Shape | None:
        """For a return whose type has dimensions. Its core dimensions come last."""
        loop = self.loop if loops(self.info.returns[index].dims) else ()
        return None if loop is None else loop + self.result_cores[index]

    def is_placed(self, index: int) -> bool:
        """True if a return's core dimension moves to the axis that `along` names."""
        dims = self.info.returns[index].dims
        return self.axis != -1 and loops(dims) and bool(core_of(dims))

    def naming_errors(self) -> _NamingErrors:
        return _NamingErrors(self)

    def named(self, error: Exception) -> Exception:
        """Adds the op and its arguments to an error from the author's code, and returns it."""
        if isinstance(error, TraceError) or str(error).startswith(f"{self.info.name}: "):
            return error
        # The user did not call the private op that raised, so this call takes its place.
        cause = re.sub(r"(?s)^_\w+: (.*?)(; got .*)?$", r"\1", str(error))
        text = f"{self.info.name}: {cause}; got {self}"
        if type(error) in (ValueError, TypeError, IndexError):
            error.args = (text,)
        elif isinstance(error, np.exceptions.AxisError):
            np.exceptions.AxisError.__init__(error, text)
        else:
            error.add_note(f"in the op {self.info.name}, which got {self}")
        return error

    def __str__(self) -> str:
        return ", ".join(f"{name}={repr(value)[:200]}" for name, value in self._as_passed().items())


class _NamingErrors:
    """A class, since `contextmanager` costs several times as much to enter."""

    def __init__(self, call: Call) -> None:
        self.call = call

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            self.call.named(error)


def _pattern(arg: Arg) -> str:
    return f"[{', '.join(arg.dims or ())}]"
