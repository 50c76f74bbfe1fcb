"""The custom op that runs one op's array functions, and its kernel for each dispatch key."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from ..._calls.op import Op
from ..._core.info import is_several
from ..._core.labels import draws_random, has_effects
from ..._core.tensor_spec import Shaped
from .arrays import as_arrays, as_tensor, memory_order, numpy_dtype, torch_dtype
from .autograd import Applied, is_differentiated, recorded, refuse_differentiation
from .dispatch import is_plain
from .functions import follows_layout, function_for, with_step
from .legacy_vmap import legacy_vmap
from .versions import private

Tensors = Sequence[torch.Tensor]

_Key = torch.DispatchKey

library: Any = torch.library.Library("opgen", "FRAGMENT")  # type: ignore[no-untyped-call]

operators: dict[str, Operator] = {}  # by name


def unused_name(stem: str) -> str:
    stem = re.sub(r"\W", "_", stem, flags=re.ASCII)
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    return next(name for name in names if not hasattr(torch.ops.opgen, name))


def _stable_name(op: Op) -> str:
    """The op's name in torch, with a hash of its package.

    torch caches compiled graphs on disk by op name, so the name must change when the package does.
    """
    module = op.infer.__globals__
    digest = hashlib.sha256(module["__name__"].encode())
    for path in sorted(Path(module["__file__"]).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return f"{op.info.name}_{digest.hexdigest()[:10]}"


class Operator:
    """The torch custom op for one opgen op.

    It is called with tensors, numbers and a recipe. The first `written` tensors are updated.
    """

    _effects_are_declared = False

    def __init__(self, op: Op) -> None:
        info = op.info
        self.op, self.name = op, unused_name(_stable_name(op))
        operators[self.name] = self
        written, returns = "", "Tensor[]"
        fresh = [info.returns[i] for i in info._tensor_returns if not info.returns[i].inplace]
        # The compiler cannot take a list from an op that mutates.
        self.has_fixed_returns = bool(info._written) and not any(map(is_several, fresh))
        if info._written:
            written = "Tensor(a!)[] written, "
        if self.has_fixed_returns:
            returns = f"({', '.join(['Tensor'] * len(fresh))})"
        layout = torch.Tag.needs_exact_strides if follows_layout(op) else torch.Tag.flexible_layout
        tags = [torch.Tag.pt2_compliant_tag, layout]
        if has_effects(info):  # so that no call is folded into a constant
            tags.append(torch.Tag.nondeterministic_seeded)
        library.define(
            f"{self.name}({written}Tensor[] tensors, Scalar[] numbers, str recipe) -> {returns}",
            tags=tags,
        )
        self.overload = getattr(torch.ops.opgen, self.name).default
        library.impl(self.name, self._flat(self._run), "CompositeExplicitAutograd")
        torch.library.register_fake(self.overload, self._flat(self._fake), lib=library)
        torch.library.register_vmap(self.overload, self._vmap, lib=library)
        library.impl(self.name, self._flat(functools.partial(legacy_vmap, self)), "Batched")
        if draws_random(info):  # this dispatch key is reached even if no tensor is mapped
            library.impl(self.name, self._flat(self._random_vmap), "FuncTorchVmapMode")
        if info._written:
            library.impl(self.name, self._refuse_autograd, "Autograd", with_keyset=True)
            library.impl(self.name, self._count_writes, "ADInplaceOrView", with_keyset=True)
        else:
            library.impl(self.name, self._autograd, "Autograd", with_keyset=True)
            if has_effects(info):
                with contextlib.suppress(ImportError):  # only the compiler needs it: see _fake
                    self._declare_effects()

    def _declare_effects(self) -> None:
        if not self._effects_are_declared:
            ordered = private("torch._library.effects:EffectType.ORDERED")
            register = private("torch.library:Library._register_effectful_op")
            register(library, f"opgen::{self.name}", ordered)
            self._effects_are_declared = True

    def __call__(
        self, tensors: Tensors, numbers: Sequence[Any], recipe: str, written: int = 0
    ) -> list[torch.Tensor]:
        if not self.op.info._written:
            results: list[torch.Tensor] = self.overload(tensors, numbers, recipe)
            return results
        found = self.overload(tensors[:written], tensors[written:], numbers, recipe)
        return [found] if isinstance(found, torch.Tensor) else [*(found or ())]

    def _flat(self, kernel: Callable[..., list[torch.Tensor]]) -> Callable[..., Any]:
        """Fits a kernel with the signature of `__call__` to the schema."""
        if not self.op.info._written:
            return kernel

        def in_place(written: Tensors, tensors: Tensors, numbers: Any, recipe: str) -> Any:
            results = kernel([*written, *tensors], numbers, recipe, len(written))
            if not self.has_fixed_returns:
                return results
            return results[0] if len(results) == 1 else tuple(results) or None

        return in_place

    def _run(
        self, tensors: Tensors, numbers: Any, recipe: str, written: int = 0
    ) -> list[torch.Tensor]:
        function, results = function_for(self.op, recipe), []
        found = function(as_arrays(tensors, written), numbers)
        for index in range(len(found)):
            place = function.laid_out_like(index)
            model = None if place is None else tensors[place]
            results.append(as_tensor(self.op.info.name, found, index, model))
        return results

    def inferred(self, tensors: Tensors, numbers: Any, recipe: str) -> list[Shaped]:
        inputs = [Shaped(tuple(t.shape), numpy_dtype(t.dtype)) for t in tensors]
        return function_for(self.op, recipe).shapes(inputs, numbers)

    def _fake(self, tensors: Tensors, numbers: Any, recipe: str, written: int = 0) -> Any:
        if written and has_effects(self.op.info):
            raise TypeError(
                f"{self.op.info.name}: it works in place and has side effects, so torch could "
                "merge or drop its calls; call it outside torch.compile"
            )
        if has_effects(self.op.info):
            self._declare_effects()
        device = "meta" if any(tensor.device.type == "meta" for tensor in tensors) else "cpu"
        function, results = function_for(self.op, recipe), []
        for index, result in enumerate(self.inferred(tensors, numbers, recipe)):
            shape = [_new_size() if size is None else size for size in result.shape]
            model = function.laid_out_like(index)
            order = None if model is None else memory_order(tensors[model], shape)
            dtype = torch_dtype(self.op.info.name, result.dtype)
            results.append(
                torch.empty_permuted(
                    shape, order or [*range(len(shape))], dtype=dtype, device=device
                )
            )
        return results

    def _below_autograd(self, keys: Any, *args: Any) -> Any:
        if is_plain(keys):
            return self.overload.redispatch(keys.remove(_Key.AutogradCPU), *args)
        below = keys & private("torch._C:_after_autograd_keyset")
        with private("torch._C:_AutoDispatchBelowAutograd")():
            return self.overload.redispatch(below, *args)

    def _autograd(self, keys: Any, tensors: Tensors, numbers: Any, recipe: str) -> Any:
        if is_plain(keys):
            results = self._run(tensors, numbers, recipe)  # skip the slow dispatcher
        else:
            results = self._below_autograd(keys, tensors, numbers, recipe)
        if self.op.grad.is_constant or not is_differentiated(tensors):
            return results
        in_func = keys.has(_Key.FuncTorchDynamicLayerBackMode)
        return recorded(Applied(self, numbers, recipe), tensors, results, in_func)

    def _refuse_autograd(self, keys: Any, written: Tensors, tensors: Tensors, *rest: Any) -> Any:
        if is_differentiated([*written, *tensors]):
            raise refuse_differentiation(self.op)
        return self._below_autograd(keys, written, tensors, *rest)

    def _count_writes(self, keys: Any, written: Tensors, *rest: Any) -> Any:
        """Bumps the written tensors' versions, so a backward pass notices if it saved one."""
        torch.autograd.graph.increment_version(written)
        if is_plain(keys):
            return self._flat(self._run)(written, *rest)
        below = keys & private("torch._C:_after_ADInplaceOrView_keyset")
        return self.overload.redispatch(below, written, *rest)

    def _vmap(self, _batch: Any, in_dims: Sequence[Any], *args: Any) -> Any:
        *tensor_lists, numbers, recipe = args
        axes = tuple(itertools.chain(*in_dims[: len(tensor_lists)]))
        return self.overload(*tensor_lists, numbers, with_step(recipe, "vmap", axes)), 0

    def _random_vmap(self, tensors: Tensors, numbers: Any, recipe: str, written: int = 0) -> Any:
        interpreter = private(
            "torch._functorch.pyfunctorch:retrieve_current_functorch_interpreter"
        )()
        level, randomness = interpreter.level(), interpreter.randomness()
        unwrapped = private("torch._C._functorch:_unwrap_batched")
        is_mapped = any(unwrapped(t, level)[1] is not None for t in tensors)
        draws = not function_for(self.op, recipe).repeatable  # False for the op's gradient
        if draws and (randomness == "error" or (randomness == "same" and is_mapped)):
            raise RuntimeError(
                f"{self.op.info.name}: it draws random numbers, so vmap needs "
                "randomness='different', or 'same' if it maps none of the op's arguments"
            )
        if not draws or is_mapped or randomness == "same":
            with _past_this_vmap():
                return self(tensors, numbers, recipe, written)
        if written:
            raise ValueError(
                f"{self.op.info.name}: for different draws, vmap must map what is updated in place"
            )
        size = interpreter.batch_size()
        with _past_this_vmap():
            items = [self(tensors, numbers, recipe) for _ in range(max(size, 1))]
            results = [torch.stack(column)[:size] for column in zip(*items, strict=True)]
        return [
            private("torch._C._functorch:_add_batch_dim")(result, 0, level) for result in results
        ]


def _new_size() -> torch.SymInt:
    return torch.library.get_ctx().new_dynamic_size()


def _past_this_vmap() -> Any:
    """Calls made in this context go on to the transforms further out."""
    keys = torch.DispatchKeySet(_Key.FuncTorchVmapMode)
    return private("torch._C:_ExcludeDispatchKeyGuard")(keys)


operator_for = functools.cache(Operator)
