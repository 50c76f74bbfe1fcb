"""The base of every generated class."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Self

from .._core.info import REQUIRED
from .arguments import canonical, readable
from .axis_names import is_named, with_names
from .op import Op, as_written


class PublicInfo:
    """What users see of an op's declaration. They get copies, since calls rely on the original."""

    __slots__ = ("_owner",)

    def __init__(self, owner: type[Primitive]) -> None:
        self._owner = owner

    @property
    def name(self) -> str:
        """The op's name in its spec."""
        return self._owner._op.info.name

    @property
    def dtype_formats(self) -> list[tuple[str, ...]]:
        """Each format has a column for every argument, and then for every return."""
        return list(self._owner._op.info.dtype_formats)

    @property
    def metadata(self) -> dict[str, Any]:
        """The spec's keys for MindSpore's back ends."""
        return copy.deepcopy(self._owner._op.info.metadata)

    def __repr__(self) -> str:
        return repr(self._owner._op.info)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._owner, "op_info")


class Primitive:
    """An op, with values for its `prim_init` attributes. Calling it runs the op."""

    name: ClassVar[str]
    op_info: ClassVar[PublicInfo]
    _op: ClassVar[Op]

    def __init_subclass__(cls, op: Op | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if op is not None:
            cls.name, cls.op_info, cls._op = cls.__name__, PublicInfo(cls), op
            cls.__doc__ = as_written(cls.__doc__)
            # Class-level defaults serve instances pickled before the op had the attribute.
            for arg in op.info.args:
                if arg.prim_init and arg.default is not REQUIRED:
                    setattr(cls, arg.name, arg.default)

    def _configure(self, *values: Any) -> None:
        info = self._op.info
        for arg, value in zip((arg for arg in info.args if arg.prim_init), values, strict=True):
            if is_named(info, arg, value):
                setattr(self, arg.name, with_names(arg, value))
            else:
                setattr(self, arg.name, canonical(info.name, arg, readable(info.name, arg, value)))

    def clone(self) -> Self:
        """A copy with attributes and labels of its own."""
        return copy.deepcopy(self)

    def set_label(self, name: str, value: Any) -> Self:
        """Attaches a value to this instance. Labels do not change what the op computes."""
        vars(self)["_labels"] = {**vars(self).get("_labels", {}), name: value}
        return self

    def get_label(self, name: str) -> Any:
        """The label set on this instance or in the spec, or None."""
        return vars(self).get("_labels", {}).get(name, self._op.info.labels.get(name))

    def has_label(self, name: str) -> bool:
        return name in vars(self).get("_labels", ()) or name in self._op.info.labels

    def __repr__(self) -> str:
        held = (arg.name for arg in self._op.info.args if arg.prim_init)
        return f"{type(self).__name__}({', '.join(f'{n}={getattr(self, n)!r}' for n in held)})"
