"""The base of every generated class."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Self

from ._arguments import canonical, readable
from ._info import OpInfo
from ._op import Op, as_written


class Primitive:
    """An op, with values for its `prim_init` attributes. Calling it runs the op."""

    name: ClassVar[str]
    op_info: ClassVar[OpInfo]
    _op: ClassVar[Op]

    def __init_subclass__(cls, op: Op | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if op is not None:
            cls.name, cls.op_info, cls._op = cls.__name__, op.info, op
            cls.__doc__ = as_written(cls.__doc__)

    def _configure(self, *values: Any) -> None:
        name, held = self.op_info.name, (arg for arg in self.op_info.args if arg.prim_init)
        for arg, value in zip(held, values, strict=True):
            setattr(self, arg.name, canonical(name, arg, readable(name, arg, value)))

    def clone(self) -> Self:
        """A copy with attributes and labels of its own."""
        return copy.deepcopy(self)

    def set_label(self, name: str, value: Any) -> Self:
        """Attaches a value to this instance. Labels do not change what the op computes."""
        vars(self)["_labels"] = {**vars(self).get("_labels", {}), name: value}
        return self

    def get_label(self, name: str) -> Any:
        """The label set on this instance or in the spec, or None."""
        return vars(self).get("_labels", {}).get(name, self.op_info.labels.get(name))

    def has_label(self, name: str) -> bool:
        return name in vars(self).get("_labels", ()) or name in self.op_info.labels

    def __repr__(self) -> str:
        held = (arg.name for arg in self.op_info.args if arg.prim_init)
        return f"{type(self).__name__}({', '.join(f'{n}={getattr(self, n)!r}' for n in held)})"
