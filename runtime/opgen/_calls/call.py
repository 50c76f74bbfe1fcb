"""One call of an op, worked out from shapes, dtypes and attributes alone.

Running a kernel and every transform start from this, so they check and infer alike. Calls with the
same key share one Call, across transforms and threads, so nothing may change it once it is made.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core.dims import Dim, Shape, TraceError, UnknownSizeError, has_unknown
from .._core.dtypes import DType, as_dtype
from .._core.info import core_of, is_tensor, loops
from .._core.lazy import cached_property
from .._core.op_parts import Inferred, OpParts
from .._core.tensor_spec import Shaped
from .._core.trace import each_tensor, tensors_in
from .arguments import canonical
from .operand_dtypes import typed_operands
from .operand_shapes import Operands, bind_dimensions, move_axis_last


def require(condition: Callable[[], Any], text: str) -> None:
    if not condition():
        raise ValueError(f"requires {text}")


class Call(Operands):
    def __init__(self, op: OpParts[Call], args: Sequence[Any]) -> None:
        """Checks and infers a call. `args` are canonical, and none of their data is kept."""
        self.op, self.info = op, op.info
        self.format_index, self.operands = typed_operands(op, args)
        self.axis, self.moved = -1, set()
        self._given_axis = args[self.info._positions[self.info.along]] if self.info.along else None
        if self.info.along:
            move_axis_last(self)
        self.loop, self.dims = bind_dimensions(self)
        self._infer()

    def with_numbers(self, args: Sequence[Any]) -> Call:
        """A copy of this call with the free numbers (see `OpInfo._free_numbers`) of `args`."""
        call = Call.__new__(Call)
        call.op, call.info, call.loop = self.op, self.info, self.loop
        call.format_index = self.format_index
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

    @property
    def values(self) -> dict[str, Any]:
        """The operands and the dimensions, by name."""
        names = (*self.info._positions, *self.info._dimensions)
        return dict(zip(names, (*self.operands, *self.dims), strict=True))

    def _as_passed(self) -> dict[str, Any]:
        """The arguments for an error message, with the `along` axis where the caller had it."""
        passed = dict(zip(self.info._positions, self.operands, strict=True))
        for index in self.moved:
            operand = self.operands[index]
            passed[self.info.args[index].name] = Shaped(self.placed(operand.shape), operand.dtype)
        return passed | ({self.info.along: self._given_axis} if self.info.along else {})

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
        """Each result's dtype, if the dtype table or an in-place argument decides it."""
        info, found = self.info, list[DType | None]()
        for column, ret in enumerate(info.returns, len(info.args)):
            if ret.inplace or self.format_index is None or not is_tensor(ret):
                target = self.operands[info._positions[ret.inplace]] if ret.inplace else None
                found.append(getattr(target, "dtype", None))
            elif (name := info.dtype_formats[self.format_index][column]) in self._type_ids:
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
        """For each tensor argument, how many loop dimensions broadcasting adds to it.

        None if a rank is unknown.
        """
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
        """The shape of a return whose type has dimensions, with its core dimensions last."""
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
        # Drop the name of a private op, which the user never called, and name this op instead.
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
    """A context that adds the op's name and arguments to errors raised inside it.

    It is a class, since `contextmanager` costs several times as much to enter.
    """

    def __init__(self, call: Call) -> None:
        self.call = call

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            self.call.named(error)
