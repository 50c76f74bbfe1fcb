"""The Python signatures and docstrings of functions and primitive classes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..python_text import literal
from ..spec.model import Argument, OpSpec, Return, ValueType

_SCALARS = {"int": "int", "float": "float", "number": "float", "bool": "bool", "str": "str"}


@dataclass(frozen=True)
class Signatures:
    """One op's signatures. `hidden` has the built-ins that the module's own definitions shadow."""

    op: OpSpec
    hidden: Collection[str]

    def builtin(self, name: str) -> str:
        return f"rt.builtins.{name}" if name in self.hidden else name

    def accepted(self, spelled: str) -> str:
        container, _, base = spelled.rstrip("]").rpartition("[")
        special = {"tensor": "rt.ArrayLike", "TypeId": "rt.DTypeLike", "any": "rt.Any"}
        item = special.get(base) or self.builtin(_SCALARS[base])
        return f"rt.Sequence[{item}]" if container else item

    def annotation(self, arg: Argument) -> str:
        own = str(arg.passed_type)
        options = [own, *arg.type_cast]
        if arg.handler.startswith("to_"):
            options += ["int", "tuple[int]"]
        if self.op.along and self.op.along.value == arg.name:  # also the name of a dimension
            options += ["str", *["tuple[str]"] * bool(arg.type.container)]
        if own == "tensor":
            options = [own]
        if "float" in options or "number" in options:  # type checkers take an int for a float
            options = [option for option in options if option != "int"]
        spelled = dict.fromkeys(
            "rt.Array"
            if option == "tensor" and (arg.written or own != option)
            else self.accepted(option)
            for option in options
        )
        return " | ".join([*spelled, *(["None"] if arg.optional else [])])

    def returned(self, ret: Return) -> str:
        item = "rt.Array" if ret.type.is_tensor else self.accepted(ret.type.base)
        if not ret.type.container:
            return item
        several = ", ..." if ret.type.container == "tuple" else ""
        return f"{self.builtin(ret.type.container)}[{item}{several}]"

    @property
    def result(self) -> str:
        results = [self.returned(ret) for ret in self.op.returns] or ["None"]
        return results[0] if len(results) == 1 else f"{self.builtin('tuple')}[{', '.join(results)}]"

    @property
    def takes_out(self) -> bool:
        returns = self.op.returns
        plain = all(str(ret.type) == "tensor" for ret in returns)
        return plain and not all(ret.inplace for ret in returns) and not self.op.argument("out")

    @property
    def out(self) -> str:
        return "out" if self.takes_out else "None"

    def parameters(self, args: Sequence[Argument], with_out: bool = True) -> list[str]:
        spelled, optional_seen = [], False
        for arg in args:
            optional_seen |= arg.default is not None
            # Python has no way to write a required parameter after an optional one.
            default = default_text(arg) or ("rt.REQUIRED" if optional_seen else "")
            spelled.append(f"{arg.name}: {self.annotation(arg)}{default and ' = '}{default}")
        if with_out and self.takes_out:
            several = len(self.op.returns) > 1
            target = "rt.Sequence[rt.Array | None]" if several else "rt.Array"
            spelled += ["*", f"out: {target} | None = None"]
        return spelled

    @property
    def doc(self) -> str:
        op = self.op
        lines = [op.doc.strip() or f"The {op.name} operator."]
        if "Args:" not in op.doc:
            lines += ["", "Args:"] if op.args else []
            lines += [f"    {arg.name}: {_described(arg)}" for arg in op.args]
        if "Returns:" not in op.doc and op.returns:
            lines += ["", "Returns:", *(f"    {ret.name}: {_described(ret)}" for ret in op.returns)]
        return "\n".join(lines)


def default_text(arg: Argument) -> str:
    if arg.default is None:
        return ""
    value = arg.default.value
    is_dtype = str(arg.passed_type) == "TypeId"
    if is_dtype and value not in (None, "bfloat16"):  # naming bfloat16 would import ml_dtypes
        return f"np.{value}".replace("bool", "bool_")
    return literal(value)


def type_text(kind: ValueType) -> str:
    dims = "" if kind.dims is None else f"[{', '.join(dim.value for dim in kind.dims)}]"
    return f"{kind}{dims}"


def _described(entry: Argument | Return) -> str:
    text = type_text(entry.type)
    if isinstance(entry, Argument):
        return text + (", updated in place" if entry.written else "")
    return text + (f", the array {entry.inplace}" if entry.inplace else "")
