"""The gradient rule of a formula with indices or loops, and those of its derivatives."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._calls.call import Call
from .._calls.op import Op
from .._core.dims import TraceError, broadcast_shapes
from .._core.dtypes import DType, is_inexact
from .._core.info import Arg, OpInfo, Return
from .._core.numpy_ops import ops
from .._core.op_parts import Inferred, Result
from .._engine import KernelStep
from .._kernels.launch import core_shape
from .._kernels.native import Variant, variant_for
from .bodies import cannot
from .derived_kernels import DerivedKernel
from .differentiation import fitted
from .forward import ForwardTrace
from .grad_rules import GradRule, fitted_to_arguments, no_rule
from .inference import any_unknown
from .vmap_rules import BroadcastVmap, Outputs, lined_up, with_loops

_RECENT_CALLS = 64


class LoopGrad(GradRule):
    def __init__(
        self,
        *,
        missing: Mapping[str, str] | None = None,
        without: Sequence[str] = (),
        is_written: bool = False,
        calls_written: bool = False,
        unread: Mapping[str, Sequence[str]] | None = None,
        **kernels: Sequence[Variant],
    ) -> None:
        """The `kernels` are `backward`, `tangent`, and either with `_tangent` for the next order.

        `missing` says why one could not be made. The op `is_written` if it has a `grad` or
        `calls_written` ones, and those give none for the arguments `without`.
        """
        self.kernels, self.missing, self.without = kernels, missing or {}, without
        self.is_written, self.calls_written = is_written, calls_written
        self.unread = unread or {}
        self.families: dict[object, _Family] = {}
        self.family = functools.lru_cache(_RECENT_CALLS)(self.family_of)

    def family_of(self, call: Call) -> _Family:
        kernels = {name: variant_for(variants, call) for name, variants in self.kernels.items()}
        key = call.result_dtypes, call.format_index, *map(id, kernels.values())
        return self.families.get(key) or self.families.setdefault(key, _Family(self, call, kernels))

    def results_read(self, info: OpInfo) -> Sequence[int]:
        return _saved_for(variant for variants in self.kernels.values() for variant in variants)

    def results_read_in(self, call: Call) -> Sequence[int]:
        return self.family(call).read

    def step(self, call: Call, wanted: Sequence[int]) -> Callable[..., dict[int, Any]]:
        info = call.info
        if "backward" in self.missing or any(info.args[at].name in self.without for at in wanted):
            return self.gradients
        if any_unknown(call.operands):
            return self.gradients
        read, places = self.results_read_in(call), {index: at for at, index in enumerate(wanted)}
        saved = [at if at in read else None for at in range(len(info.returns))]
        op = self.family(call).backward_op(wanted)
        return KernelStep(op, saved, places, self.gradients, fitted_to_arguments)

    def pull_back(
        self,
        call: Call,
        args: Sequence[Any],
        results: Sequence[Any],
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]:
        for index in wanted:
            if call.info.args[index].name in self.without:
                raise no_rule(call, index)
        return self.family(call).backward(args, results, cotangents, wanted)

    def push_forward(
        self, call: Call, args: Sequence[Any], results: Sequence[Any], tangents: Mapping[int, Any]
    ) -> Sequence[Any]:
        for name in (call.info.args[index].name for index in tangents):
            if name in self.without:
                why = "a `grad` gives no gradient there"
                raise cannot(call, f"run in forward mode in '{name}'", f"`{name}.grad = ...`", why)
        return self.family(call).tangent(args, results, tangents)


def _saved_for(kernels: Iterable[Variant]) -> list[int]:
    return sorted({at for kernel in kernels for at in kernel.saved})


class _Kind(NamedTuple):
    """One derivative: the backward pass or the op itself, with so many tangents taken of it."""

    is_backward: bool
    tangents: int
    outputs: tuple[int, ...]  # among the op's tensors for a backward pass, and else its returns

    def plus(self, tangents: int) -> _Kind:
        return self._replace(tangents=self.tangents + tangents)


class _Family:
    """The derivatives of an op for some dtypes, each as a private op (see derived_kernels.py)."""

    def __init__(self, rule: LoopGrad, call: Call, kernels: Mapping[str, Variant]) -> None:
        self.rule, self.kernels, self.dtypes = rule, kernels, call.result_dtypes
        self.forward, self.read = with_loops(call.op), _saved_for(kernels.values())
        self.info, self.ops = self.forward.info, dict[_Kind, Op]()
        # The tangent kernel writes to each of its results that is a float.
        ports = kernels["tangent"].dtypes[-len(self.dtypes) :] if "tangent" in kernels else ()
        self.floats = tuple(at for at, dtype in enumerate(ports) if dtype != "bool")

    def op(self, kind: _Kind) -> Op:
        return self.ops.get(kind) or self.ops.setdefault(kind, self.new_op(kind))

    def kernel(self, kind: _Kind) -> tuple[Variant, int]:
        """The nearest kernel that there is, and how many more tangents must be traced."""
        base, orders = ("tangent", kind.tangents - 1), ("backward", kind.tangents)
        name, more = orders if kind.is_backward else base
        why = self.rule.missing.get(name)
        if more and (further := f"{name}_tangent") in self.kernels:
            name, more = further, more - 1
        if more and self.rule.calls_written:
            why = why or self.rule.missing.get(f"{name}_tangent")
            why = why or "it calls an op with a written `grad`, which loops follow to second order"
        if why:
            action = "be differentiated" + " again" * (kind.is_backward + kind.tangents > 1)
            action = "run in forward mode" if kind[:2] == (False, 1) else action
            raise TraceError(f"{self.info.name}: cannot {action}, since {why}")
        return self.kernels[name], more

    def new_op(self, kind: _Kind) -> Op:
        info, count = self.info, len(self.info.args)
        own = [info.args[index] for index in info._tensors]
        models: list[Arg | Return] = [*own, *info.returns * (1 + kind.is_backward)]
        models *= 2**kind.tangents
        # No name of a spec has a dot.
        more = [
            Arg(f"{model.name}.{at}", "tensor", model.dims, None)
            for at, model in enumerate(models[len(own) :])
        ]
        targets = info._tensors if kind.is_backward else range(count, count + len(info.returns))
        kernel = DerivedKernel(*self.kernel(kind), targets, kind.outputs, kind.is_backward)

        def infer(*values: Any) -> Inferred:
            if kind.is_backward:
                return Inferred(*(_like(values[targets[at]]) for at in kind.outputs))
            results = self.forward.infer(*values[:count], *values[count + len(more) :]).results
            return Inferred(*(_typed(results[at], self.dtypes[at]) for at in kind.outputs))

        returns = tuple(
            Return(f"{own[at].name}.grad", "tensor") if kind.is_backward else info.returns[at]
            for at in kind.outputs
        )
        declared = OpInfo(info.name, args=(*info.args, *more), returns=returns)
        vmap = DerivedVmap([targets[at] for at in kind.outputs] if kind.is_backward else [])
        return Op(declared, infer, kernel, vmap, DerivedGrad(self, kind))

    def saved(self, args: Sequence[Any], results: Sequence[Any] | None) -> list[Any]:
        """The results that the kernels read, which are computed if they are not given."""
        found = results or (self.forward.bind(*args) if self.read else ())
        return [found[at] if at in self.read else None for at in range(len(self.dtypes))]

    def backward_op(self, wanted: Sequence[int]) -> Op:
        return self.op(_Kind(True, 0, tuple(map(self.info._tensors.index, wanted))))

    def backward(
        self,
        args: Sequence[Any],
        results: Sequence[Any] | None,
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]:
        op = self.backward_op(wanted)
        return dict(
            zip(wanted, op.bind(*args, *self.saved(args, results), *cotangents), strict=True)
        )

    def tangent(
        self, args: Sequence[Any], results: Sequence[Any], tangents: Mapping[int, Any]
    ) -> list[Any]:
        unread = [None] * len(self.dtypes)
        saved = self.saved(args, results) if self.rule.is_written else unread
        given = *args, *saved, *map(tangents.get, self.info._tensors), *unread
        op = self.op(_Kind(False, 1, self.floats))
        found = op.bind(*given) if self.floats else ()
        return [*map(dict(zip(self.floats, found, strict=True)).get, range(len(unread)))]

    def pulled(
        self, kind: _Kind, args: Sequence[Any], cotangents: Sequence[Any], wanted: Sequence[int]
    ) -> dict[int, Any]:
        """The pullback of a derivative, from forward mode: second derivatives are symmetric.

        The results among the arguments only save work, and so get no gradient.
        """
        info, count, seeds = (
            self.info,
            len(self.info.args),
            dict(zip(kind.outputs, cotangents, strict=True)),
        )
        if kind.tangents:
            return self.pulled_through_tangent(kind, args, cotangents, wanted)
        own, places = [index for index in wanted if index < count], range(len(self.dtypes))
        if not kind.is_backward:
            return self.backward(args[:count], None, [*map(seeds.get, places)], own) if own else {}
        found, first = {}, count + len(places)
        along = {info._tensors[at]: seed for at, seed in seeds.items() if seed is not None}
        if max(wanted) >= first:
            found = dict(enumerate(self.tangent(args[:count], (), along), first))
        with ForwardTrace() as trace:
            moved = [trace.paired(arg, along.get(at)) for at, arg in enumerate(args[:count])]
            gradients = self.backward(moved, None, args[first:], own) if own else {}
        return found | {index: trace.link(gradient) for index, gradient in gradients.items()}

    def pulled_through_tangent(
        self, kind: _Kind, args: Sequence[Any], cotangents: Sequence[Any], wanted: Sequence[int]
    ) -> dict[int, Any]:
        info = self.info
        half = (len(info._tensors) + len(self.dtypes) * (1 + kind.is_backward)) << kind.tangents - 1
        primals, places = (
            [*args[:-half]],
            [*info._tensors, *range(len(info.args), len(args) - half)],
        )
        origins = dict(enumerate(places, len(primals)))  # of each tangent
        with ForwardTrace() as trace:
            for index, place in origins.items():
                if (tangent := args[index]) is not None and primals[place] is not None:
                    shape = broadcast_shapes(primals[place].shape, tangent.shape)
                    pair = (_broadcast(each, shape) for each in (primals[place], tangent))
                    primals[place] = trace.paired(*pair)
            needed = sorted({origins.get(index, index) for index in wanted})
            inner = self.pulled(kind.plus(-1), primals, cotangents, needed)
        return {
            index: trace.unwrapped(inner.get(origins[index]))
            if index in origins
            else trace.link(inner.get(index))
            for index in wanted
        }


def _like(operand: Any) -> Result:
    return Result(shape=lambda: operand.sizes, dtype=lambda: operand.dtype)


def _typed(result: Result, dtype: DType | None) -> Result:
    return result._replace(dtype=lambda: dtype if dtype and is_inexact(dtype) else np.dtype(float))


def _broadcast(value: Any, shape: tuple[Any, ...]) -> Any:
    return value if value.shape == shape else ops.broadcast_to(value, shape)


class DerivedVmap(BroadcastVmap):
    """Each item gets gradients of its own, so the `targets` are repeated where they are shared."""

    def __init__(self, targets: Sequence[int]) -> None:
        super().__init__()
        self.targets = targets

    def apply(self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any) -> Outputs:
        if call.missing_loop_ranks is None:
            return super().apply(call, args, mapped, size)
        aligned = list(args)
        for index, missing in call.missing_loop_ranks.items():
            if index in self.targets and not mapped[index]:
                aligned[index] = ops.broadcast_to(args[index], (size, *args[index].shape))
            if index in self.targets or mapped[index]:
                aligned[index] = lined_up(aligned[index], missing)
        results = list(call.op.bind(*aligned))
        for at, index in enumerate(self.targets):
            if missing := call.missing_loop_ranks[index]:
                results[at] = results[at][(slice(None), *[0] * missing)]
        return [(result, True) for result in results]


class DerivedGrad(GradRule):
    def __init__(self, family: _Family, kind: _Kind) -> None:
        self.family, self.kind = family, kind

    def check_covers(self, call: Call, wanted: Iterable[int]) -> None:
        for index in {*wanted} & {*self.family.info._tensors}:
            if call.info.args[index].name in self.family.rule.without:
                raise no_rule(call, index)

    def form_serves(self, call: Call, wanted: Iterable[int]) -> bool:
        """Whether tracing the NumPy form gives the derivatives. It would miss a callee's `grad`."""
        self.check_covers(call, wanted)
        return not self.family.rule.calls_written

    def push_forward(
        self, call: Call, args: Sequence[Any], results: Sequence[Any], tangents: Mapping[int, Any]
    ) -> Sequence[Any]:
        self.check_covers(call, tangents)
        op = self.family.op(self.kind.plus(1))
        return op.bind(*args, *map(tangents.get, call.info._tensors))

    def check_has_rules(
        self, call: Call, args: Sequence[Any], results: Sequence[Any], wanted: Sequence[int]
    ) -> None:
        self.family.op(self.kind.plus(1))

    def pull_back(
        self,
        call: Call,
        args: Sequence[Any],
        results: Sequence[Any],
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]:
        if self.family.rule.is_written:
            return {index: self.by_columns(call, args, cotangents, index) for index in wanted}
        return self.family.pulled(self.kind, args, cotangents, wanted)

    def gradients(
        self,
        call: Call,
        args: Sequence[Any],
        results: Sequence[Any],
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]:
        if any_unknown(args, results, cotangents):
            return super().gradients(call, args, results, cotangents, wanted)
        found = self.pull_back(call, args, results, cotangents, wanted)
        return {i: None if found.get(i) is None else fitted(args[i], found[i]) for i in wanted}

    def by_columns(
        self, call: Call, args: Sequence[Any], cotangents: Sequence[Any], index: int
    ) -> Any:
        """A gradient from a tangent for each element of a slice. A `grad` need have no symmetry."""
        assert call.loop is not None
        loop, core, spread, columns = call.loop, core_shape(call, index), list(args), []
        for at in self.family.info._tensors:
            if self.family.info._tensors.index(at) in self.kind.outputs and self.kind.is_backward:
                spread[at] = _broadcast(args[at], loop + core_shape(call, at))

        def along(place: tuple[int, ...], direction: complex) -> Any:
            unit = np.zeros(core, args[index].dtype)
            unit[place] = direction
            pairs = zip(self.push_forward(call, spread, (), {index: unit}), cotangents, strict=True)
            parts = (pushed * seed for pushed, seed in pairs if seed is not None)
            return sum(np.sum(part.real, tuple(range(len(loop), part.ndim))) for part in parts)

        for place in np.ndindex(core):
            is_complex = args[index].dtype.kind == "c"
            columns.append(
                along(place, 1) - 1j * along(place, 1j) if is_complex else along(place, 1)
            )
        return np.stack(columns, -1).reshape(loop + core) if columns else None
