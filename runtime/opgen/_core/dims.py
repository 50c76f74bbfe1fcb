"""Symbolic sizes, for the dimensions that shape inference does not know."""

from __future__ import annotations

import itertools
import operator
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

Shape = tuple[Any, ...]  # of ints and Dims
_Terms = Mapping[tuple[str, ...], int]  # maps each product of symbols to its coefficient

_ANONYMOUS = "\0"
_serial = itertools.count()


class TraceError(TypeError):
    """A transform met something that it cannot follow."""


class UnknownSizeError(TraceError):
    """Code asked for a size or rank that inference does not know."""


class UnknownNumber:
    """A Python float that depends on an unknown size. Beside an array it takes that dtype."""

    stand_in: float = 1.0

    def _float(self, other: object = 0, /) -> Any:
        is_weak = type(other) in (bool, int, float) or isinstance(other, UnknownNumber)
        return UnknownNumber() if is_weak else NotImplemented  # NumPy's scalars use __array_ufunc__

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = __abs__ = _float
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __pow__ = __rpow__ = _float

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise UnknownSizeError(
            f"this needs the value of {self!r}, which inference does not know; give a size there, "
            "or write np.zeros_like(x), x.shape[0] and n ** 0.5 for np.zeros, len and math.sqrt"
        )

    __index__ = __float__ = __bool__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = _refuse

    def __repr__(self) -> str:
        return "?"

    # Applies a NumPy ufunc to unknown numbers. _numpy/tracer.py sets it.
    apply_ufunc: Callable[..., Any]

    def __array_ufunc__(self, *args: Any, **options: Any) -> Any:
        return UnknownNumber.apply_ufunc(*args, **options)


class _Guesses(threading.local):
    """Counts, per thread, how often == on an unknown size said False without proof.

    The count only grows.
    """

    count = 0

    def __get__(self, *_: object) -> int:
        return self.count


_guesses = _Guesses()


class Dim(UnknownNumber):
    """An unknown size, as a polynomial in named sizes.

    As in JAX, == is true only if it holds for all sizes.
    """

    stand_in = 1
    guesses = _guesses

    def __init__(self, terms: _Terms) -> None:
        self.terms = terms

    @classmethod
    def named(cls, name: str | None = None) -> Dim:
        return cls({(f"{_ANONYMOUS}{next(_serial)}" if name is None else name,): 1})

    @property
    def name(self) -> str | None:
        match list(self.terms.items()):
            case [((name,), 1)] if not name.startswith(_ANONYMOUS):
                return name
        return None

    def __repr__(self) -> str:
        return self.name or "?"

    def __hash__(self) -> int:
        _guesses.count += 1  # also a guess: a set tells sizes apart without calling ==
        return hash(frozenset(self.terms.items()))

    def __eq__(self, other: object) -> bool:
        same = isinstance(other, Dim) and self.terms == other.terms
        _guesses.count += not same
        return same

    def __add__(self, other: Any) -> Any:  # type: ignore[override]
        if (terms := _terms(other)) is None:
            return self._float(other)
        total = Counter(self.terms)
        total.update(terms)
        return _size(total)

    def __mul__(self, other: Any) -> Any:  # type: ignore[override]
        if (terms := _terms(other)) is None:
            return self._float(other)
        total: Counter[tuple[str, ...]] = Counter()
        for (left, a), (right, b) in itertools.product(self.terms.items(), terms.items()):
            total[tuple(sorted(left + right))] += a * b
        return _size(total)

    __radd__, __rmul__ = __add__, __mul__  # type: ignore[assignment]

    def __neg__(self) -> Any:  # type: ignore[override]
        return self * -1

    def __sub__(self, other: Any) -> Any:  # type: ignore[override]
        return self + -other

    def __rsub__(self, other: Any) -> Any:  # type: ignore[override]
        return -self + other

    def __floordiv__(self, other: Any) -> Any:  # type: ignore[override]
        if (terms := _terms(other)) is None:
            return self._float(other)
        exact = _quotient(self.terms, terms)
        return Dim.named() if exact is None else exact

    def __mod__(self, other: Any) -> Any:
        return Dim.named() if _quotient(self.terms, _terms(other) or {}) is None else 0

    def _any_size(self, other: object = 0, /) -> Any:
        return self._float(other) if _terms(other) is None else Dim.named()

    __rfloordiv__ = __rmod__ = __rpow__ = __abs__ = _any_size

    def __pow__(self, other: Any) -> Any:  # type: ignore[override]
        return UnknownNumber() if isinstance(other, int) and other < 0 else self._any_size(other)

    def __ge__(self, other: Any) -> bool:  # type: ignore[override]
        """Decides by the signs of the coefficients, as no size is negative, or else raises."""
        terms = _terms(self - other) if _terms(other) is not None else None
        if terms is not None and all(factor >= 0 for factor in terms.values()):
            return True
        if terms and terms.get((), 0) < 0 and all(factor <= 0 for factor in terms.values()):
            return False
        return self._refuse()

    def __lt__(self, other: Any) -> bool:  # type: ignore[override]
        return not self >= other

    def __gt__(self, other: Any) -> bool:  # type: ignore[override]
        return bool(self >= other + 1)

    def __le__(self, other: Any) -> bool:  # type: ignore[override]
        return not self > other


def _terms(size: Any) -> _Terms | None:
    if isinstance(size, Dim):
        return size.terms
    try:
        return {(): operator.index(size)}
    except TypeError:
        return None


def _size(terms: _Terms) -> Any:
    terms = {symbols: factor for symbols, factor in terms.items() if factor}
    return Dim(terms) if any(terms) else terms.get((), 0)


def _quotient(dividend: _Terms, divisor: _Terms) -> Any:
    if dividend == divisor:
        return 1
    if len(divisor) != 1:
        return None
    ((symbols, factor),) = divisor.items()
    if any(own % factor or Counter(symbols) - Counter(key) for key, own in dividend.items()):
        return None
    remaining = (tuple(sorted((Counter(key) - Counter(symbols)).elements())) for key in dividend)
    return _size(
        {key: own // factor for key, own in zip(remaining, dividend.values(), strict=True)}
    )


def has_unknown(value: object) -> bool:
    if isinstance(value, tuple | list):
        return any(map(has_unknown, value))
    if isinstance(value, slice):
        return has_unknown((value.start, value.stop, value.step))
    return isinstance(value, UnknownNumber)


def differ(a: Any, b: Any) -> bool:
    """True only if the sizes cannot be equal."""
    gap = a - b
    return not isinstance(gap, Dim) and gap != 0


def broadcast_shapes(*shapes: Sequence[Any] | int) -> Shape:
    """NumPy's function, for unknown sizes too."""
    given = [tuple(shape) if isinstance(shape, Sequence) else (shape,) for shape in shapes]
    result = []
    for sizes in itertools.zip_longest(*map(reversed, given), fillvalue=1):
        distinct = set(sizes) - {1}
        known = [size for size in distinct if not isinstance(size, Dim)]
        if len(known) > 1:
            raise ValueError(f"the shapes {' and '.join(map(str, given))} do not broadcast")
        # Either of two unknown sizes may be the one that is 1.
        result.append(
            known[0] if known else Dim.named() if len(distinct) > 1 else [*distinct, 1][0]
        )
    return tuple(reversed(result))
