"""Inputs for an op: from its `examples`, or else drawn from its signature."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._calls.arguments import passed_type, type_parts
from .._calls.op import Op
from .._core.dtypes import DType, as_dtype, is_float
from .._core.info import REQUIRED, Arg, OpInfo, core_of, is_several, is_tensor, loops, size_of
from .._core.trace import with_tensors
from .ranges import Range

# Ranges to draw values from. Functions such as log and arccosh are finite on only some.
DOMAINS = ((-2.0, 2.0), (0.1, 0.9), (1.1, 3.0), (-9.0, 9.0), (-3.0, -0.1))
_LONG_ROWS = (19, 67)  # row lengths of several vectors and a partial one, on any processor
_BAD_INDEX = r"index -?\d+ is out of range for size (\d+)"  # as a formula words it


@dataclass(frozen=True)
class RandomTensor:
    """Stands for `tensor[2, 3]` in an example."""

    shape: tuple[int, ...] = ()
    bounds: Range | None = None
    dtype: DType | None = None  # overrides the dtype format's
    indices: int = 0  # if set, its values are indices into an axis of this size

    def __getitem__(self, shape: Any) -> RandomTensor:
        return replace(self, shape=shape if isinstance(shape, tuple) else (shape,))

    def in_range(self, low: float, high: float, dtype: Any = None) -> RandomTensor:
        """A copy whose values go from `low` up to, but without, `high`."""
        if not low < high:
            raise ValueError(f"in_range needs low < high, not {low} and {high}")
        own = None if dtype is None else as_dtype(dtype)
        return replace(self, bounds=Range(low, high), dtype=own)


@dataclass(frozen=True)
class Case:
    info: OpInfo
    template: tuple[Any, ...]  # the arguments, with RandomTensor where values are free
    dtypes: tuple[DType | None, ...]
    domain: int
    args: tuple[Any, ...] = ()

    def drawn(self, rng: np.random.Generator, vary_literals: bool = False) -> Case:
        """A copy of this case with newly drawn values of the same shapes."""

        def tensor(value: Any, dtype: DType) -> Any:
            if isinstance(value, RandomTensor) and value.bounds:
                return value.bounds.drawn(rng, value.shape, value.dtype or dtype)
            if isinstance(value, RandomTensor) and value.indices:
                return Range(0, value.indices).drawn(rng, value.shape, dtype)
            if isinstance(value, RandomTensor):
                return _values(rng, value.shape, dtype, self.domain)
            array = np.array(value)
            if self.info.dtype_formats or array.dtype.kind == "f":
                array = array.astype(dtype)
            return rng.permutation(array.ravel()).reshape(array.shape) if vary_literals else array

        args = list(self.template)
        for index, (arg, dtype) in enumerate(zip(self.info.args, self.dtypes, strict=True)):
            if dtype is not None and args[index] is not None:
                items = [
                    tensor(v, dtype) for v in (args[index] if is_several(arg) else [args[index]])
                ]
                args[index] = tuple(items) if is_several(arg) else items[0]
        return replace(self, args=tuple(args))

    def with_indices_in_range(self, error: Exception) -> Case | None:
        """A copy with smaller random integers, if the error may have come from one of them."""
        if not isinstance(error, IndexError) or not (found := re.search(_BAD_INDEX, str(error))):
            return None

        def narrowed(value: Any, dtype: DType | None) -> Any:
            if not (isinstance(value, RandomTensor) and dtype and dtype.kind in "iu"):
                return value
            high = min(int(found[1]), value.indices - 1 if value.indices else math.inf)
            return value if value.bounds or high < 1 else replace(value, indices=int(high))

        template = tuple(map(narrowed, self.template, self.dtypes))
        is_new = any(a is not b for a, b in zip(template, self.template, strict=True))
        return replace(self, template=template) if is_new else None

    def ranges(self, index: int) -> list[Range | None]:
        """The range of values, if any, for each array of a tensor argument."""
        given = self.template[index]
        items = given or () if is_several(self.info.args[index]) else [given]
        return [item.bounds if isinstance(item, RandomTensor) else None for item in items]

    def with_tensors(self, change: Callable[[Any], Any]) -> tuple[Any, ...]:
        return tuple(with_tensors(self.info, change, self.args))

    def copied(self) -> tuple[Any, ...]:
        return self.with_tensors(np.copy)


def _values(rng: np.random.Generator, shape: tuple[int, ...], dtype: DType, domain: int) -> Any:
    low, high = DOMAINS[domain % len(DOMAINS)]
    if dtype.kind == "b":
        values: Any = rng.random(shape) < 0.5
    elif dtype.kind == "c":
        values = rng.uniform(low, high, shape) + 1j * rng.uniform(low, high, shape)
    elif is_float(dtype):
        values = rng.uniform(low, high, shape)
    else:
        values = rng.integers(
            -5 if low < 0 and dtype.kind == "i" else int(low > 1), max(int(2 * high), 2) + 1, shape
        )
    return np.array(values).astype(dtype)


def guessed_core(arg: Arg, values: Mapping[str, Any]) -> list[int]:
    """An argument's core shape. Where the values give none, a call will say what is wrong."""
    try:
        return [max(0, size_of(dim, values)) for dim in core_of(arg.dims)]
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return [0] * len(core_of(arg.dims))


def generator_for(info: OpInfo) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(info.name.encode()))


def argument_dtypes(info: OpInfo) -> list[tuple[DType | None, ...]]:
    """The arguments' dtypes in each dtype format. An op without a table is tried on floats."""
    formats = info.dtype_formats or [(name,) * len(info.args) for name in ("float64", "float32")]
    found = (
        tuple(
            as_dtype(name) if is_tensor(arg) else None
            for arg, name in zip(info.args, each, strict=False)
        )
        for each in formats
    )
    return list(dict.fromkeys(found))


def example_templates(info: OpInfo) -> Iterator[tuple[Any, ...]]:
    for text in info.examples:
        names = {"np": np, "tensor": RandomTensor(), "__keywords": dict}
        given = eval(f"__keywords({text}\n)", names)  # the author's code, like a numpy body
        yield tuple(given.get(arg.name, arg.default) for arg in info.args)


class Drawer:
    """Guesses arguments. The op's own checks then say which guesses are valid."""

    def __init__(self, op: Op, rng: np.random.Generator) -> None:
        self.info, self.rng = op.info, rng
        inferred = op.infer(*[None] * (len(op.info.args) + len(op.info._dimensions)))
        hints = " ".join(text for _, text in inferred.requires)  # its literals are good guesses
        self.words = re.findall(r"""["']([^"']*)["']""", hints)
        self.numbers = [int(text) for text in re.findall(r"(?<![\w.])\d{1,3}\b(?![.*])", hints)]

    def pick(self, options: Sequence[Any]) -> Any:
        return options[int(self.rng.integers(len(options)))]

    def template(self, style: int, attempt: int) -> tuple[Any, ...]:
        """Guesses a template of arguments.

        Style 0 has equal sizes and default attributes, 1 varies everything, and 2 has long rows.
        """
        info = self.info
        reach = [*range(1 if style == 1 else 2, 6), *(self.numbers if attempt > 8 else ())]

        def size(core: bool = False) -> int:
            if style == 0 and attempt < 4:
                return 3
            return int(self.pick(_LONG_ROWS if core and style == 2 and attempt < 8 else reach))

        values = {
            arg.name: self.attribute(arg, keep_default=style != 1 and attempt < 12)
            for arg in info.args
            if not is_tensor(arg)
        }
        sizes = {name: size(core=True) for name in info._dimensions}
        rank = 2 if attempt < 2 and style != 1 else int(self.rng.integers(0, 4))
        loop = tuple(size() for _ in range(rank))
        if style == 2 and loop and not sizes and attempt < 8:
            loop = (*loop[:-1], self.pick(_LONG_ROWS))
        axis = values.get(info.along, -1)
        axis = axis[0] if isinstance(axis, tuple) and axis else axis

        def may_broadcast(arg: Arg, first: bool) -> bool:
            looping = loops(arg.dims) or (arg.dims is None and attempt < 4)
            return (
                looping and not (arg.written or (first and info.along)) and self.pick((False, True))
            )

        def tensor(arg: Arg, first: bool) -> RandomTensor:
            core = guessed_core(arg, sizes | values)
            own = list(loop if arg.dims is None or loops(arg.dims) else ())
            if style == 1 and may_broadcast(arg, first):
                own = [self.pick((each, 1)) for each in own]
                own = own if info.along else own[self.rng.integers(len(own) + 1) :]
            if info.along and core and own and isinstance(axis, int):
                own.insert(axis % (len(own) + 1), core.pop())
            return RandomTensor((*own, *core))

        for position, arg in enumerate(arg for arg in info.args if is_tensor(arg)):
            drawn = tuple(tensor(arg, position == 0) for _ in range(2))
            absent = arg.default is None and (style == 2 or (style == 1 and self.pick((0, 1))))
            values[arg.name] = None if absent else drawn if is_several(arg) else drawn[0]
        return tuple(values[arg.name] for arg in info.args)

    def attribute(self, arg: Arg, keep_default: bool) -> Any:
        if arg.default is not REQUIRED and (keep_default or self.rng.random() < 0.15):
            return arg.default
        container, base = type_parts(passed_type(arg))
        default = [] if arg.default is REQUIRED or container else [arg.default]
        choices: dict[str, Sequence[Any]] = {
            "int": [-2, -1, 0, 1, 1, 2, 2, 3, *self.numbers],
            "float": [0.25, 0.5, 1.5, *default],
            "number": [2, 0.5, 3],
            "bool": [False, True],
            "str": [*self.words, *default] or ["text"],
            "TypeId": ["float64", "float32", "int32", "int64"],
            "any": default or [2, (1, 2)],
        }
        if not container:
            return self.pick(choices[base])
        return tuple(self.pick(choices[base]) for _ in range(self.pick((1, 1, 2, 3))))
