"""The op that a function becomes. Each kind of call gets a generated op of its own."""

from __future__ import annotations

import functools
import importlib
import inspect
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..diagnostics import Location, Source
from ..on_demand import packages, store
from ..scipy_names import OF_SCIPY
from . import signature as signatures
from .arguments import Choice, Tensor, are_equal, is_dataset, key_of, kind_of
from .source import reading, source_of
from .spelling import constant_text
from .translation import Table, Translation, translated

if TYPE_CHECKING:
    from .specs import Spec

_Function = Callable[..., Any]
_NUMBERS = bool, int, float, complex


def decorated(given: object) -> Any:
    if isinstance(given, str):
        signatures.parsed(given)
        return functools.partial(FunctionOp, signature=given)
    return FunctionOp(given)


class _Built(NamedTuple):
    """The generated op for one kind of call."""

    function: _Function
    text: str
    layout: Any  # how its returns make up the result: an index, an argument, None, or a list
    written: Sequence[int]  # the arguments that it updates, which are also its last returns
    returns: int


class FunctionOp:
    """An op made from a Python function, which is `__wrapped__`."""

    __wrapped__: _Function
    __name__: str
    __qualname__: str

    def __init__(
        self, function: Any, signature: str | None = None, translation: Translation | None = None
    ) -> None:
        function = function.__wrapped__ if isinstance(function, FunctionOp) else function
        if not isinstance(function, FunctionType):
            raise TypeError(f"op takes a function that is written in Python, not {function!r}")
        functools.update_wrapper(self, function, updated=())
        self._signature_text = signature
        self._signature = None if signature is None else signatures.parsed(signature)
        self._core_ranks = [*map(len, self._signature.inputs)] if self._signature else []
        self._source, self._translation = source_of(function), translation
        self._built: dict[object, _Built | Sequence[Choice]] = {}
        parameters = inspect.signature(function, follow_wrapped=False)
        own = self._parameters = parameters.parameters
        self._binder, self._takes_out = parameters, "out" not in own
        if (extra := len(own) - len(self._core_ranks)) < 0:
            raise TypeError(f"the signature has more arguments than {self.__name__}() has")
        self._ranks: list[int | None] = [*self._core_ranks, *[None] * extra]
        self._defaults = {n: p.default for n, p in own.items() if p.default is not p.empty}
        self._positional = sum(p.kind < p.VAR_POSITIONAL for p in own.values())

    def __repr__(self) -> str:
        return f"<op {self.__name__}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call_through(None, args, kwargs)

    def spec(self, /, *args: Any, **kwargs: Any) -> str:
        """The YAML of the op for such arguments."""
        return self._for(self._values(args, kwargs), in_place=True).text

    def _values(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        values = [*args]
        if kwargs or not len(args) == self._positional == len(self._ranks):
            try:
                given = self._defaults | self._binder.bind(*args, **kwargs).arguments
            except TypeError as error:
                raise TypeError(f"{self.__name__}: {error}") from None
            values = [given.get(name, ()) for name in self._parameters]
        for at, rank in enumerate(self._core_ranks):
            is_number = not rank and isinstance(values[at], _NUMBERS)
            is_array = hasattr(values[at], "dtype") or is_dataset(values[at])
            if not (is_array or is_number or values[at] is None):
                values[at] = np.asarray(values[at])
        return values

    def _call_through(
        self,
        convert: Callable[[_Function], _Function] | None,
        args: Sequence[Any],
        kwargs: dict[str, Any],
    ) -> Any:
        """A call. `convert` makes a generated function one of another framework."""
        out = kwargs.pop("out", None) if self._takes_out else None
        values = self._values(args, kwargs)
        in_place = not any(getattr(value, "requires_grad", False) for value in values)
        built = self._for(values, in_place)
        for at in built.written:
            self._check_apart(values, at)
        function = convert(built.function) if convert else built.function
        given = [*values]
        for at in built.written if convert and not in_place else ():
            given[at] = values[at].clone()  # torch may save it, and checks that it stays the same
        if out is None:
            results = function(*given)
        else:
            several = (*(out if isinstance(out, tuple) else [out]), *[None] * len(built.written))
            results = function(*given, out=several if built.returns > 1 else out)
        results = results if built.returns > 1 else (results,)
        if not in_place:
            for at, new in zip(built.written[::-1], results[::-1], strict=False):
                values[at][...] = new
        return _assembled(built.layout, results, values)

    def _check_apart(self, values: Sequence[Any], written: int) -> None:
        """Python would see a write through the other argument too, and a kernel might not."""
        target = values[written]
        for at, other in enumerate(values):
            are_arrays = isinstance(other, np.ndarray) and isinstance(target, np.ndarray)
            if at != written and (
                other is target or (are_arrays and np.shares_memory(other, target))
            ):
                names = [*self._parameters]
                raise ValueError(
                    f"{self.__name__}: '{names[written]}' is written to, and shares memory with "
                    f"'{names[at]}'; pass a copy"
                )

    def _for(self, values: Sequence[Any], in_place: bool, fixed: Sequence[Choice] = ()) -> _Built:
        details = tuple(self._detail(name, values) for name in fixed)
        try:
            key = in_place, details, *map(key_of, values, self._ranks)
        except (TypeError, ValueError):
            self._kinds(values)  # raises again, with the argument's name
            raise
        if (found := self._built.get(key)) is None:
            found = self._built[key] = self._build(values, in_place, fixed, details)
        return found if isinstance(found, _Built) else self._for(values, in_place, found)

    def _detail(self, name: Choice, values: Sequence[Any]) -> object:
        if not isinstance(name, str):
            return are_equal(values, name)
        if name:
            return constant_text(values[[*self._parameters].index(name)])
        tensors = (
            v
            for v, k in zip(values, self._kinds(values).values(), strict=True)
            if isinstance(k, Tensor) and not is_dataset(v)
        )
        shapes = [[*map(str, np.shape(tensor))] for tensor in tensors]
        sizes = [size for shape in shapes for size in shape]
        return tuple(tuple(map(sizes.index, shape)) for shape in shapes)

    def _kinds(self, values: Sequence[Any]) -> dict[str, Any]:
        pairs = zip(self._parameters, values, self._ranks, strict=True)
        kinds = {n: kind_of(value, rank, f"{self.__name__}: '{n}'") for n, value, rank in pairs}
        for name, kind in [*kinds.items()][len(self._core_ranks) :] if self._signature else ():
            if isinstance(kind, Tensor) and np.ndim(values[[*kinds].index(name)]):
                raise TypeError(f"{self.__name__}: '{name}' is an array; add it to the signature")
        return kinds

    def _translated(self) -> Translation:
        """Made once, so that every build has the same constants."""
        if self._translation is None:
            assert isinstance(self.__wrapped__, FunctionType)
            with reading(self.__wrapped__, self._source):
                self._translation = translated(self.__wrapped__, self._source)
        return self._translation

    def _build(
        self, values: Sequence[Any], in_place: bool, fixed: Sequence[Choice], details: object
    ) -> _Built | Sequence[Choice]:
        """The op, or else what must be fixed to choose one."""
        translation, kinds = self._translated(), self._kinds(values)
        defaults = {name: constant_text(value) for name, value in self._defaults.items()}
        given = _portable(translation), self._signature, kinds, defaults, self.__doc__, in_place
        name = f"function_{store.digest(store.STAMP, given, details)}"
        if (recipe := packages.recipe_of(name)) is None:
            store.require_same_generator()
            from .specs import Request, fitted  # here, since a cached op needs no compiler

            doc = inspect.cleandoc(self.__doc__ or "")
            request = Request(translation, self._signature, kinds, self._defaults, doc, in_place)
            named = dict(zip(self._parameters, values, strict=True))
            spec, needed = fitted(request, named, self._detail("", values), fixed)
            if needed and not fixed:
                recipe = packages.Recipe({}, notes=needed)
            else:
                recipe = _built_recipe(name, spec)
            packages.keep(name, recipe)
        if not recipe.texts:
            return [*recipe.notes]
        op_name, *facts = recipe.notes
        function = getattr(packages.imported(f"{name}.functions"), op_name)
        return _Built(function, recipe.texts["op.yaml"], *facts)

    def _generated_functions(self) -> list[_Function]:
        """Those that calls have built, or else the one for float64, for `verify`."""
        if not self._built and self._signature:
            self._for(self._values([np.zeros([2] * rank) for rank in self._core_ranks], {}), True)
        if not self._built:
            raise TypeError(f"{self.__name__} has no signature, so call it once before verify")
        return [built.function for built in self._built.values() if isinstance(built, _Built)]

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name, like a function. One from a script or a cell takes its formula along."""
        found: Any = sys.modules.get(self.__module__)
        for part in self.__qualname__.split("."):
            found = getattr(found, part, None)
        if found is self and self.__module__ not in ("__main__", "__mp_main__"):
            return str(self.__qualname__)
        parameters = [(p.name, int(p.kind)) for p in self._parameters.values()]
        facts = self.__name__, self.__doc__, self._signature_text, parameters, self._defaults
        return restored, (*facts, *_portable(self._translated()))


def _assembled(layout: Any, results: Sequence[Any], values: Sequence[Any]) -> Any:
    if isinstance(layout, list):
        items = [_assembled(each, results, values) for each in layout[1:]]
        return items if layout[0] == "list" else tuple(items)
    if isinstance(layout, dict):
        return values[layout["argument"]]
    return None if layout is None else results[layout]


def _portable(translation: Translation) -> tuple[Any, ...]:
    """A translation in Python's own types, with no path of this machine."""
    places = [(place.source.label, place.line) for place in translation.places]
    tables = {name: tuple(table) for name, table in translation.tables.items()}
    return translation.name, translation.text, places, tables


def _fail(message: str) -> None:
    raise ValueError(message)


def restored(
    name: str,
    doc: str | None,
    signature: str | None,
    parameters: Sequence[tuple[str, Any]],
    defaults: Mapping[str, Any],
    main: str,
    text: str,
    places: Sequence[tuple[str, int]],
    tables: Mapping[str, Any],
) -> FunctionOp:
    """Opens a pickle, which names this function and its parameters for good."""
    arrays = {key: Table(*table) for key, table in tables.items()}
    lines = tuple(Location(Source(Path(file), file, ""), line, 1) for file, line in places)
    names: dict[str, Any] = {"np": np, "math": math, "fail": _fail, "__name__": "__main__"}
    names |= {k: np.array(t.items).astype(t.dtype).reshape(t.shape) for k, t in arrays.items()}
    names |= {each: functools.partial(_of_scipy, each) for each in OF_SCIPY}
    exec(text, names)
    declared = inspect.Signature([
        inspect.Parameter(key, kind, default=defaults.get(key, inspect.Parameter.empty))
        for key, kind in parameters
    ])  # fmt: skip

    def plain(*args: Any, **kwargs: Any) -> Any:
        bound = declared.bind(*args, **kwargs)
        bound.apply_defaults()
        return names[main](*bound.arguments.values())

    plain.__name__, plain.__qualname__, plain.__doc__ = name, name, doc
    plain.__signature__ = declared  # type: ignore[attr-defined]
    return FunctionOp(plain, signature, Translation(main, text, lines, arrays))


def _of_scipy(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(importlib.import_module("scipy.special"), name)(*args, **kwargs)


def _built_recipe(name: str, spec: Spec) -> packages.Recipe:
    op_name, text, places = spec.written_out()
    written = [[*spec.kinds].index(each) for each in spec.written]
    notes = op_name, spec.layout, written, len(spec.returns) + len(written)
    lines = [(place.source.label, place.line) for place in places]
    recipe = packages.Recipe({"op.yaml": text}, lines, notes)
    try:
        packages.built(name, recipe)
    except store.NotOnDemandError as error:
        if not spec.request.equal:
            raise TypeError(str(error)) from None
        # Sizes that were written in for speed need not suit a branch that the call never takes.
        return _built_recipe(name, spec.with_open_sizes())
    return recipe
