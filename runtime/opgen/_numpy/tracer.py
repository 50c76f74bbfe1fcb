"""The operators and methods of a traced value."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from .._core.dims import TraceError, UnknownNumber
from .._core.dtypes import as_dtype
from .._core.numpy_ops import ops
from .._core.trace import Traced, for_any_item, is_scalar
from . import contraction, reductions  # noqa: F401  (they register their functions)
from .arithmetic import apply_ufunc
from .assignment import setitem
from .constants import are_constants, is_written_in_place, lent, on_constants, plain
from .in_place import updated
from .indexing import subscript
from .registry import FUNCTIONS, all_functions, misfit, without_defaults
from .scalars import as_python_would, weak_like

_METHODS = frozenset({
    "all", "any", "argmax", "argmin", "argsort", "copy", "cumprod", "cumsum", "diagonal", "dot",
    "max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "round", "squeeze", "std", "sum",
    "swapaxes", "take", "trace", "var", "searchsorted",
})  # fmt: skip
_BINARY = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide,
    "floordiv": np.floor_divide, "mod": np.remainder, "divmod": np.divmod, "pow": np.power,
    "matmul": np.matmul, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
    "lshift": np.left_shift, "rshift": np.right_shift,
}  # fmt: skip
_ONE_WAY = {
    "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal, "eq": np.equal,
    "ne": np.not_equal, "neg": np.negative, "pos": np.positive, "abs": np.absolute,
    "invert": np.invert,
}  # fmt: skip


class _NoSuchAttributeError(TraceError, AttributeError):
    pass


class Tracer(Traced):
    """A traced value with ndarray's interface.

    `x += 1` gives a new value, and reading the old one raises. `x[i] = v` must change the object
    itself, so whatever keeps one for later keeps `x.detached()`.
    """

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"the traced array {super().__repr__()}"

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        is_write = "out" in options or method == "at"
        if is_write and are_constants((inputs, options)):
            return on_constants(getattr(ufunc, method), inputs, options)
        return apply_ufunc(ufunc, method, *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in FUNCTIONS or function in all_functions():
            try:
                return FUNCTIONS[function](*args, **kwargs)
            except TypeError:
                if not misfit(function, args, kwargs):
                    raise
            args, kwargs = without_defaults(function, args, kwargs)
            if not (reason := misfit(function, args, kwargs)):
                return FUNCTIONS[function](*args, **kwargs)
            refusal = f"this call of {_named(function)}: {reason}"
        else:
            refusal = (
                f"{_named(function)}; write it with the functions in docs/transforms.md, or make "
                "it an op with `shape`, `vmap` and `grad` rules"
            )
        if not are_constants((args, kwargs)):
            raise TraceError(f"{self.owner.name} cannot trace {refusal}")
        return on_constants(function, args, kwargs)

    def written_by(self, function: Callable[..., Any], args: Sequence[Any]) -> Any:
        return on_constants(function, args, {}) if are_constants(args) else NotImplemented

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:  # type: ignore[override]
        use = "as a plain array (by np.asarray, np.array, or indexing or filling a plain array)"
        return np.array(
            lent(self) if is_written_in_place(self) else self._for_plain(use), dtype, copy=copy
        )

    def _for_plain(self, use: str) -> Any:
        """`concrete`, for the conversions that NumPy makes for `plain[i] = self`."""
        try:
            return self.concrete(use)
        except TraceError as error:
            hint = "To assign it to items, make the array with np.zeros_like of a traced value"
            raise TraceError(f"{error}. {hint}") from None

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(self.concrete("in `if`, `while`, `and`, `or` or bool()"))

    def __float__(self) -> float:
        return float(self._for_plain("as a Python float"))

    def __int__(self) -> int:
        return int(self._for_plain("as a Python int"))

    def __complex__(self) -> complex:
        return complex(self._for_plain("as a Python complex"))

    def __index__(self) -> int:  # type: ignore[override]
        return operator.index(self.concrete("as a Python index"))

    def item(self, *index: Any) -> Any:
        return self.concrete("in item()").item(*index)

    def tolist(self) -> Any:
        return self.concrete("in tolist()").tolist()

    def __copy__(self) -> Any:
        return ops.copy(self)

    def __deepcopy__(self, memo: Any) -> Any:
        return ops.copy(self)

    def __format__(self, style: str) -> str:
        return format(self.concrete("in a number format"), style) if style else repr(self)

    def __reduce__(self) -> NoReturn:
        raise TraceError("a traced array cannot be pickled; return it from the transform first")

    def __getitem__(self, key: Any) -> Any:  # type: ignore[override]
        return subscript(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        setitem(self, key, value)

    def __delitem__(self, key: Any) -> NoReturn:
        raise ValueError("cannot delete the elements of an array")

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __round__(self, digits: int | None = None) -> Any:
        if digits is not None or self.sizes:
            return as_python_would(np.round(self, digits or 0), self)
        return as_python_would(np.round(self).astype(int), 0)

    @property
    def T(self) -> Any:
        return np.transpose(self)

    @property
    def mT(self) -> Any:
        return np.swapaxes(self, -1, -2)

    @property
    def real(self) -> Any:
        return FUNCTIONS[np.real](self)

    @property
    def imag(self) -> Any:
        return FUNCTIONS[np.imag](self)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        return self.size * self.itemsize

    def astype(
        self,
        dtype: Any,
        order: str = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Any:
        np.empty(0, self.dtype).astype(as_dtype(dtype), casting=casting)  # raises if not allowed
        return FUNCTIONS[np.astype](self, dtype, copy=copy)

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Any:
        sizes = shape[0] if len(shape) == 1 else shape
        return FUNCTIONS[np.reshape](self, sizes, order, copy=copy)

    def transpose(self, *axes: Any) -> Any:
        given = axes[0] if len(axes) == 1 and not isinstance(axes[0], int) else axes or None
        return np.transpose(self, given)

    def flatten(self, order: str = "C") -> Any:
        return ops.copy(FUNCTIONS[np.ravel](self, order))

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        return np.clip(self, min, max) if out is None else np.clip(self, min, max, out)

    def conj(self) -> Any:
        return np.conjugate(self) if self.dtype.kind == "c" else self

    conjugate = conj


def _named(function: Any) -> str:
    return f"{function.__module__}.{function.__name__}"


def _power_of_ints(base: Any, exponent: Any) -> Any:
    """`**` as for Python ints: a negative exponent gives a float, and overflow raises."""
    with np.errstate(all="ignore"):
        rough = np.float_power(base, exponent)
    if for_any_item(exponent < 0):
        return rough
    if for_any_item(abs(rough) >= 2.0**63):
        raise OverflowError("a power of traced Python ints must fit in int64; write 2.0 ** i")
    return np.power(base, exponent)


def _is_python_int(value: Any) -> bool:
    return type(getattr(value, "stand_in", value)) is int


def _operate(ufunc: np.ufunc, *operands: Any) -> Any:
    if ufunc is np.power and all(map(_is_python_int, operands)):
        return weak_like(_power_of_ints(*operands))
    return as_python_would(apply_ufunc(ufunc, "__call__", *operands), *operands)


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    """A method that calls the traced form directly, skipping NumPy's dispatch."""
    if isinstance(function, np.ufunc):
        return lambda *args, **kwargs: apply_ufunc(function, "__call__", *args, **kwargs)
    return lambda *args, **kwargs: args[0].__array_function__(function, (), args, kwargs)


def _refused(name: str) -> property:
    """A property for an ndarray attribute that only constants have among traced values.

    `__getattr__` would do the same, but would slow down every other attribute.
    """

    def refuse(self: Tracer) -> Any:
        if are_constants(self):
            if callable(own := getattr(np.ndarray, name)):
                return lambda *args, **kwargs: on_constants(own, (self, *args), kwargs)
            return getattr(lent(self) if is_written_in_place(self) else plain(self), name)
        raise _NoSuchAttributeError(
            f"a traced array has no attribute '{name}'; use a NumPy function"
        )

    return property(refuse)


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        if operands[-1] is None or isinstance(operands[-1], str):
            if ufunc not in (np.equal, np.not_equal):
                return NotImplemented
            return np.full_like(operands[0], ufunc is np.not_equal, bool)
        return _operate(ufunc, *(operands[::-1] if reflected else operands))

    return method


def _augmented(ufunc: np.ufunc) -> Callable[..., Any]:
    def method(self: Tracer, other: Any) -> Any:
        if is_written_in_place(self) and are_constants(other):
            return on_constants(ufunc, (self, other), {"out": self})
        result = _operate(ufunc, self, other)
        # `+=` rebinds a NumPy scalar too.
        return result if is_scalar(self) else updated(self, result, ufunc.__name__)

    return method


for _name in _METHODS:
    setattr(Tracer, _name, _method(getattr(np, _name)))
for _name in set(dir(np.ndarray)) - set(dir(Tracer)):
    if not _name.startswith("_"):
        setattr(Tracer, _name, _refused(_name))
for _name, _ufunc in (_BINARY | _ONE_WAY).items():
    setattr(Tracer, f"__{_name}__", _operator(_ufunc))
for _name, _ufunc in _BINARY.items():
    setattr(Tracer, f"__r{_name}__", _operator(_ufunc, reflected=True))
    if _ufunc is not np.divmod:
        setattr(Tracer, f"__i{_name}__", _augmented(_ufunc))
UnknownNumber.apply_ufunc = apply_ufunc
