"""The model of a spec: frozen dataclasses that hold what it says."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ..diagnostics import Location
from .document import Text, as_flag

LOOP = "..."


@dataclass(frozen=True)
class ValueType:
    base: str
    container: str = ""  # "tuple", "list", or empty
    dims: tuple[Text, ...] | None = None  # may start with LOOP; None stands for any shape

    def __str__(self) -> str:
        return f"{self.container}[{self.base}]" if self.container else self.base

    @property
    def is_tensor(self) -> bool:
        return self.base == "tensor"

    @property
    def loops(self) -> bool:
        return any(dim.value == LOOP for dim in self.dims or ())

    @property
    def core(self) -> tuple[Text, ...]:
        return tuple(dim for dim in self.dims or () if dim.value != LOOP)


@dataclass(frozen=True)
class Default:
    value: object  # a literal; a dtype is given by its name
    location: Location


@dataclass(frozen=True)
class Declared:
    name: str
    location: Location
    type: ValueType


@dataclass(frozen=True)
class Argument(Declared):
    default: Default | None = None
    prim_init: bool = False
    type_cast: tuple[str, ...] = ()
    handler: str = ""
    written: bool = False

    @property
    def passed_type(self) -> ValueType:
        """The type that a caller passes, which a handler may then convert to `type`."""
        base = {"str_to_enum": "str", "dtype_to_type_id": "TypeId"}.get(self.handler)
        return ValueType(base) if base else self.type

    @property
    def optional(self) -> bool:
        return self.default is not None and self.default.value is None


@dataclass(frozen=True)
class Return(Declared):
    inplace: str = ""
    shape: Text | None = None
    result_type: Text | None = None


@dataclass(frozen=True)
class DtypeFormat:
    """A dtype for each tensor argument and tensor return. A return's may name an attribute."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    location: Location

    @property
    def dtypes(self) -> tuple[str, ...]:
        return self.inputs + self.outputs


@dataclass(frozen=True)
class Export:
    name: str
    location: Location
    public: bool


@dataclass(frozen=True)
class Extern:
    header: Text
    declarations: Text


@dataclass(frozen=True)
class OpSpec:
    name: str
    location: Location
    function: Export
    primitive: Export
    args: tuple[Argument, ...]
    returns: tuple[Return, ...]
    doc: str = ""
    formats: tuple[DtypeFormat, ...] = ()
    dtype_groups: tuple[tuple[str, ...], ...] = ()
    along: Text | None = None
    requires: tuple[Text, ...] = ()
    formula: Text | None = None
    cython: Text | None = None
    numpy: Text | None = None
    imports: tuple[Text, ...] = ()
    scratch: tuple[Declared, ...] = ()
    externs: tuple[Extern, ...] = ()
    boundscheck: Text | None = None
    grad: Text | None = None
    vmap: Text | None = None
    differentiable: bool = True
    derivatives: Text | None = None
    as_python: bool = False
    view: bool = False
    examples: tuple[Text, ...] = ()
    labels: tuple[tuple[str, object], ...] = ()
    metadata: tuple[tuple[str, object], ...] = ()

    @cached_property
    def tensors(self) -> tuple[Argument, ...]:
        return tuple(arg for arg in self.args if arg.type.is_tensor)

    @cached_property
    def attributes(self) -> tuple[Argument, ...]:
        return tuple(arg for arg in self.args if not arg.type.is_tensor)

    @cached_property
    def dimensions(self) -> tuple[str, ...]:
        """The names that the arguments' shapes bind, in order of appearance."""
        taken = {arg.name for arg in self.args}
        names = (dim.value for arg in self.tensors for dim in arg.type.core)
        return tuple(dict.fromkeys(n for n in names if n.isidentifier() and n not in taken))

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """What every rule and kernel receives."""
        return (*(arg.name for arg in self.args), *self.dimensions)

    @property
    def checks_bounds(self) -> bool:
        return as_flag(self.boundscheck, "boundscheck") or not self.boundscheck

    @property
    def compiled_orders(self) -> int:
        """How many orders of derivatives get native kernels."""
        return int(self.derivatives.value) if self.derivatives else 1

    @property
    def is_native(self) -> bool:
        return self.formula is not None or self.cython is not None

    @property
    def in_place(self) -> bool:
        return any(arg.written for arg in self.args)

    @cached_property
    def _args_by_name(self) -> dict[str, Argument]:
        return {arg.name: arg for arg in self.args}

    def argument(self, name: str) -> Argument | None:
        return self._args_by_name.get(name)
