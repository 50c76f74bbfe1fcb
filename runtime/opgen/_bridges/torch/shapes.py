"""Runs opgen's inference on torch's symbolic sizes."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_or_false, guard_or_true

from ..._core.dims import Dim, UnknownNumber
from ..._core.dtypes import DType
from ..._core.tensor_spec import Shaped
from ..._transforms.inference import abstractly


class _UnknownFloat(UnknownNumber):
    """An unknown float on which even `==` raises, as the answer may differ between calls."""

    __eq__ = UnknownNumber._refuse
    __hash__ = UnknownNumber.__hash__


def unknown_number(dtype: DType) -> UnknownNumber:
    """What inference gets for a number that varies between the calls of a graph."""
    return Dim.named() if dtype.kind in "iu" else _UnknownFloat()


def _arithmetic(apply: Callable[[Any, Any], Any], reflected: bool = False) -> Any:
    inherited = getattr(Dim, f"__{'r' * reflected}{apply.__name__}__")

    def method(self: _Symbolic, other: Any) -> Any:
        if (size := _exact(other)) is None:
            return inherited(self, other)
        return _as_dim(apply(size, self.size) if reflected else apply(self.size, size))

    return method


def _ordering(apply: Callable[[Any, Any], Any]) -> Any:
    def method(self: _Symbolic, other: Any) -> bool:
        if (size := _exact(other)) is not None:
            condition = apply(self.size, size)
            if (holds := guard_or_false(condition)) == guard_or_true(condition):
                return holds
        return self._refuse()

    return method


class _Symbolic(Dim):
    """A Dim that wraps a SymInt. Arithmetic stays exact, and each comparison becomes a guard."""

    def __init__(self, size: torch.SymInt) -> None:
        super().__init__({(str(size),): 1})
        self.size = size

    def __eq__(self, other: object) -> bool:
        if (size := _exact(other)) is not None:
            condition = self.size == size
            if (holds := guard_or_false(condition)) == guard_or_true(condition):
                return holds
        return super().__eq__(other)

    def __hash__(self) -> int:
        hint = self.size.node.hint
        return super().__hash__() if hint is None else hash(hint)

    def __index__(self) -> int:  # type: ignore[override]
        return self._refuse() if self.size.node.hint is None else int(self.size)

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(self > 0 or self < 0)

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, reflected=True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, reflected=True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, reflected=True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, reflected=True)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(operator.floordiv, reflected=True)
    __lt__, __le__ = _ordering(operator.lt), _ordering(operator.le)
    __gt__, __ge__ = _ordering(operator.gt), _ordering(operator.ge)


def _exact(size: Any) -> Any:
    """`size` as an int or a SymInt; None if it is neither."""
    if isinstance(size, Dim):
        return size.size if isinstance(size, _Symbolic) else None
    try:
        return operator.index(size)
    except TypeError:
        return None


def _as_dim(size: Any) -> Any:
    if not isinstance(size, torch.SymInt):
        return size
    return int(size) if size.node.expr.is_number else _Symbolic(size)


def _open_sizes(results: Sequence[Shaped]) -> int:
    return sum(_exact(size) is None for result in results for size in result.shape)


def inferred(
    function: Callable[..., Sequence[Any]], inputs: Sequence[Shaped], numbers: Sequence[Any]
) -> list[Shaped]:
    """Infers the results. Their sizes are ints or SymInts, and None if they depend on data."""
    given = [*(size for each in inputs for size in each.shape), *numbers]
    known = [s for s in given if isinstance(s, torch.SymInt) and s.node.hint is not None]
    names = {id(size): str(size) for size in known}  # read first, since a guard can rename a symbol
    symbols = {names[id(size)]: size for size in known}

    def attempt(fixed: Collection[str]) -> list[Shaped]:
        """Infers with the `fixed` symbols at their values in the call being compiled."""

        def convert(size: Any) -> Any:
            return size.node.hint if names.get(id(size)) in fixed else _as_dim(size)

        arrays = [Shaped(tuple(map(convert, each.shape)), each.dtype) for each in inputs]
        converted = [*map(convert, numbers)]
        results = abstractly(lambda *traced: function(traced, converted), *arrays)[1]
        return [Shaped(result.shape, result.dtype) for result in results]

    best = attempt(symbols)
    # Inference may need a number for a size. Fix as few sizes as possible, so the rest stay
    # dynamic.
    for fixed in [[], *([name] for name in reversed(symbols)), [*symbols]] if symbols else ():
        with contextlib.suppress(Exception):  # a real error has already been raised above
            results = attempt(fixed)
            # np.prod makes a NumPy integer of a real size, but leaves a symbolic one weak.
            same_dtypes = [each.dtype for each in results] == [each.dtype for each in best]
            if same_dtypes and _open_sizes(results) <= _open_sizes(best):
                best = results
                for name in fixed:
                    int(symbols[name])  # adds the guard
                break
    return [Shaped(tuple(map(_exact, result.shape)), result.dtype) for result in best]
