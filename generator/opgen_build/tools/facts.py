"""What there is to tell about an op, in plain text that any layout can use."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..analysis.package import Op
from ..render.signatures import default_text, type_text
from ..spec.dtypes import GROUPS
from ..spec.library import Library
from ..spec.model import Argument, OpSpec, Return
from .gradient_text import derived_gradient


class Rule(NamedTuple):
    label: str  # for a table of many ops
    sentence: str


_BATCHING = {
    "broadcast": Rule("derived (signature)", "The batch is one more loop dimension of one call."),
    "trace": Rule("derived (tracing)", "The numpy body is traced. If that fails, vmap loops."),
    "elementwise": Rule("written", "Elementwise: the batch is one more dimension of one call."),
    "unsupported": Rule("refused", "vmap raises, since the spec says unsupported."),
    "loop": Rule("loop", "vmap loops over the batch, as the spec says."),
    "stub": Rule("loop", "vmap loops over the batch and warns once, since there is no rule."),
}


def one_line(text: str) -> str:
    return " ".join(text.split())


def summary(spec: OpSpec) -> str:
    """The first paragraph of the doc, unless that is an example."""
    return one_line(re.split(r"\n\s*\n|^\s*>>>", spec.doc.strip(), flags=re.MULTILINE)[0])


def body_kind(spec: OpSpec) -> str:
    kinds = [kind for kind in ("formula", "cython", "numpy") if getattr(spec, kind)]
    return kinds[0] if kinds else "declared"


def parameters(args: Iterable[Argument]) -> str:
    return ", ".join(f"{a.name}={default_text(a)}" if a.default else a.name for a in args)


def _remarks(entry: Argument | Return, spec: OpSpec) -> str:
    if isinstance(entry, Return):
        remarks = [
            entry.inplace and f"the array {entry.inplace}",
            f"shape {entry.shape.value}" if entry.shape else "",
            f"dtype {entry.result_type.value}" if entry.result_type else "",
        ]
    else:
        remarks = [
            "updated in place" * entry.written,
            "the axis of the core dimension" * bool(spec.along and spec.along.value == entry.name),
            ", ".join(entry.type_cast) and f"also takes {', '.join(entry.type_cast)}",
            "also takes one int" * entry.handler.startswith("to_"),
        ]
    return one_line("; ".join(filter(None, remarks)))


@dataclass(frozen=True)
class Facts:
    op: Op
    library: Library

    @property
    def spec(self) -> OpSpec:
        return self.op.spec

    @property
    def summary(self) -> str:
        return summary(self.spec)

    @property
    def calls(self) -> list[str]:
        """How the op is called: as a function and as a class, where the package has each."""
        spec, calls = self.spec, []
        results = ", ".join(ret.name for ret in spec.returns) or "None"
        if spec.function.public or not spec.primitive.public:
            calls.append(f"{spec.function.name}({parameters(spec.args)})")
        if spec.primitive.public:
            held = parameters(arg for arg in spec.args if arg.prim_init)
            passed = parameters(arg for arg in spec.args if not arg.prim_init)
            calls.append(f"{spec.primitive.name}({held})({passed})")
        return [f"{call} -> {results}" for call in calls]

    @property
    def arguments(self) -> list[tuple[str, str, str]]:
        """Each argument's name, type and remarks."""
        return [
            (arg.name, one_line(type_text(arg.passed_type)), _remarks(arg, self.spec))
            for arg in self.spec.args
        ]

    @property
    def returns(self) -> list[tuple[str, str, str]]:
        return [
            (ret.name, one_line(type_text(ret.type)), _remarks(ret, self.spec))
            for ret in self.spec.returns
        ]

    @property
    def requires(self) -> list[str]:
        return [text for _, text in self.op.requires]

    @property
    def dtypes(self) -> list[tuple[str, ...]]:
        """The tensors' names and then each dtype format, with an arrow before the returns."""
        spec = self.spec
        returns = (ret.name for ret in spec.returns if ret.type.is_tensor)
        head = (*(arg.name for arg in spec.tensors), "->", *returns)
        return (
            [head, *((*r.inputs, "->", *r.outputs) for r in spec.formats)] if spec.formats else []
        )

    @property
    def without_dtypes(self) -> str:
        if not self.spec.tensors:
            return "There is no table."
        groups = "".join(
            f" These are promoted to one dtype: {', '.join(group)}."
            for group in self.spec.dtype_groups
        )
        return f"There is no table, so any dtype is taken.{groups}"

    @property
    def kernel(self) -> str:
        called = self.op.numpy.ops if self.op.numpy and not self.spec.is_native else ()
        if any(self.library.callees[name].is_native for name in called):
            return "numpy, around a native op"
        return body_kind(self.spec)

    @property
    def inference(self) -> str:
        if any(result.shape for result in self.op.results):
            return "written"
        if all(ret.type.dims is not None or ret.inplace for ret in self.spec.returns):
            return "derived (signature)"
        return "derived (tracing)" if self.spec.numpy else "-"

    @property
    def batching(self) -> Rule:
        if not self.spec.tensors:
            return Rule("-", "There is no tensor to map.")
        if self.op.vmap == "written" and self.spec.vmap:
            return Rule("written", f"By the written rule {self.spec.vmap.value}.")
        return _BATCHING[self.op.vmap]

    @property
    def gradient(self) -> Rule:
        spec = self.spec
        floats = not spec.formats or any(
            not all(map(_is_whole, dtype_format.inputs))
            and not all(map(_is_whole, dtype_format.outputs))
            for dtype_format in spec.formats
        )
        if not spec.differentiable:
            return Rule("-", "The op is non-differentiable, so its results count as constants.")
        if spec.in_place:
            return Rule("-", "None: the op works in place, so differentiating it raises.")
        if not (spec.tensors and floats):
            return Rule("-", "None: no floating result comes from a floating tensor.")
        if spec.grad:
            return Rule("written", "Written in the spec.")
        if self.op.row_grad or self.op.loop_grad:
            return Rule("derived (formula)", "Derived from the formula.")
        if spec.formula:
            return Rule("-", "None: the formula calls an op whose grad leaves it out.")
        if spec.numpy:
            return Rule("derived (tracing)", "Found by tracing the numpy body when it runs.")
        return Rule("-", "None: differentiating the op raises. Add grad to its spec.")

    @property
    def gradient_code(self) -> str:
        source = {"written": self.spec.grad, "derived (tracing)": self.spec.numpy}
        if text := source.get(self.gradient.label):
            return text.value.strip("\n")
        loops = self.op.loop_grad
        is_derived = self.op.row_grad or (loops and "backward" in loops.kernels)
        return derived_gradient(self.spec, self.library, self.op.has_loops) if is_derived else ""


def _is_whole(dtype: str) -> bool:
    return dtype in (*GROUPS["integer"], "bool")
