"""Functions from a list of arrays to a list of arrays: an op's call, and transforms of it.

A transform of such a function is another, which gives derivatives of every order and any nesting of
vmap. A recipe is JSON that describes one: a template (see arguments.py), and then the transforms to
apply.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from ..._calls.op import Op
from ..._core.dims import UnknownSizeError, has_unknown
from ..._core.info import OpInfo, is_several, is_tensor
from ..._core.labels import has_effects
from ..._core.lazy import cached_property
from ..._core.tensor_spec import Shaped
from ..._core.trace import each_tensor, tensors_in
from ..._transforms.batching import vmap
from ..derivatives import Function, pulled_back, pushed_forward
from .arguments import TENSOR, carrying_order, joiner
from .backward import Backward, Backwards, Place
from .shapes import inferred, unknown_number

# Only tensors come back through the dispatcher. A caller that needs the rest of the returns puts
# a list here, and finds them in it with True in place of each tensor.
outline: ContextVar[list[Any] | None] = ContextVar("opgen_torch_outline", default=None)


@functools.cache
def follows_layout(op: Op) -> bool:
    """Whether the op's results take the memory order of its inputs.

    Not for an op that mutates or has effects, around which Inductor cannot keep the inputs'
    strides.
    """
    keeps_order = op.kernel.is_native or op.is_elementwise
    return keeps_order and not op.info._written and not has_effects(op.info)


def gives_one_tensor(info: OpInfo) -> bool:
    """Whether the op's only return is a new tensor. Its calls need no `outline`."""
    return [(ret.type, ret.inplace) for ret in info.returns] == [("tensor", "")]


class ArrayFunction:
    op: Op
    repeatable = True  # False if a second run may give other results

    def __call__(self, arrays: Sequence[Any], numbers: Sequence[Any]) -> list[Any]:
        raise NotImplementedError

    def shapes(self, inputs: Sequence[Shaped], numbers: Sequence[Any]) -> list[Shaped]:
        raise NotImplementedError

    def laid_out_like(self, result: int) -> int | None:
        """The input whose order in memory a result is likely to have."""
        return None

    def results_to_keep(self, count: int) -> tuple[int, ...]:
        """The positions of the results that `pull_back` reads, out of `count`."""
        return ()

    def pull_back(
        self,
        arrays: Sequence[Any],
        numbers: Sequence[Any],
        count: int,
        seeded: Sequence[int],
        wanted: Sequence[int],
    ) -> list[Any]:
        """The gradients of the `wanted` inputs.

        `arrays` are the inputs, the kept results, and the cotangents of the `seeded` results.
        """
        seeds = dict(zip(seeded, arrays[-len(seeded) :], strict=True))
        inputs, every = arrays[: -len(seeded) - len(self.results_to_keep(count))], range(count)
        return pulled_back(self.again(numbers), inputs, wanted, every, [*map(seeds.get, every)])

    def again(self, numbers: Sequence[Any]) -> Function:
        """This as a function of its arrays alone, for a derivative that runs it again."""
        if not self.repeatable:
            raise TypeError(
                f"{self.op.info.name}: this derivative would run the op again, and so repeat its "
                "side effects or draw other numbers. Only a backward pass through a `grad` in "
                "its spec can be done, and not from outside a vmap"
            )
        return lambda *arrays: self(arrays, numbers)


class OpCall(ArrayFunction):
    """One call of the op. It gives the returns that are tensors, except written arguments."""

    def __init__(self, op: Op, template: Sequence[Any]) -> None:
        self.op, self.repeatable = op, not has_effects(op.info)
        self.parts = [*zip(carrying_order(op.info), template, strict=True)]
        self.given = [i for i in op.info._tensor_returns if not op.info.returns[i].inplace]
        self.join = joiner(template, carrying_order(op.info))
        self.is_only_tensor = gives_one_tensor(op.info)
        self.first_model = 0 if self._places and follows_layout(op) else None
        self.backwards = Backwards()

    def arguments(self, arrays: Sequence[Any], numbers: Sequence[Any]) -> list[Any]:
        return self.join(arrays, numbers, map(_number, arrays[len(self._places) :]))

    def __call__(self, arrays: Sequence[Any], numbers: Sequence[Any]) -> list[Any]:
        if self.is_only_tensor:
            result: Any = self.op(*self.arguments(arrays, numbers), None)
            return [] if result is None else [result]
        results = self.op.bind(*self.arguments(arrays, numbers))
        if (wanted := outline.get()) is not None:
            wanted[:] = map(self._outlined, self.op.info.returns, results)
        return [r for r in tensors_in([results[index] for index in self.given]) if r is not None]

    def _outlined(self, ret: Any, result: Any) -> Any:
        if is_tensor(ret):
            return each_tensor(lambda tensor: None if tensor is None else True, result)
        if has_unknown(result) or any(isinstance(each, Shaped) for each in tensors_in([result])):
            raise UnknownSizeError(
                f"{self.op.info.name}: '{ret.name}' is not a tensor, and depends on traced values"
            )
        return result

    def shapes(self, inputs: Sequence[Shaped], numbers: Sequence[Any]) -> list[Shaped]:
        return inferred(self, inputs, numbers)

    def laid_out_like(self, result: int) -> int | None:
        return self.first_model

    @cached_property
    def _has_a_rule(self) -> bool:
        plain = all(is_tensor(ret) and not is_several(ret) for ret in self.op.info.returns)
        return plain and not self.op.grad.traces_body

    def results_to_keep(self, count: int) -> tuple[int, ...]:
        return self._read_results if count == len(self.op.info.returns) else ()

    @cached_property
    def _read_results(self) -> tuple[int, ...]:
        return tuple(self.op.grad.results_read(self.op.info)) if self._has_a_rule else ()

    def pull_back(
        self,
        arrays: Sequence[Any],
        numbers: Sequence[Any],
        count: int,
        seeded: Sequence[int],
        wanted: Sequence[int],
    ) -> list[Any]:
        """Uses the op's rule if it can, which copies no input and needs no second forward pass."""
        if not self._has_a_rule or count != len(self.op.info.returns):
            return super().pull_back(arrays, numbers, count, seeded, wanted)
        kept = self._read_results
        inputs = arrays[: -len(seeded) - len(kept)]
        args = self.arguments(inputs, numbers)
        varying = [each.tobytes() for each in inputs[len(self._places) :]]
        outlines = [(type(array), array.shape, array.dtype) for array in inputs]
        key = *wanted, *outlines, *numbers, *varying
        if (backward := self.backwards.get(key)) is None:
            backward = Backward(self.op, args, [self._places[index] for index in wanted])
            self.backwards.keep(key, backward)
        return backward(args, arrays[len(inputs) :], kept, seeded)

    @cached_property
    def _places(self) -> list[Place]:
        places: list[Place] = []
        for index, part in self.parts:
            if part == TENSOR:
                places.append((index, None))
            elif part and index in self.op.info._tensors and is_several(self.op.info.args[index]):
                places += [(index, at) for at, item in enumerate(part[1:]) if item == TENSOR]
        return places


def _number(varying: Any) -> Any:
    return unknown_number(varying.dtype) if isinstance(varying, Shaped) else varying.item()


class Pullback(ArrayFunction):
    """The vjp of `inner`. It takes the inputs, the kept results and the `seeded` cotangents."""

    def __init__(
        self, inner: ArrayFunction, count: int, seeded: Sequence[int], wanted: Sequence[int]
    ) -> None:
        self.op, self.inner, self.count = inner.op, inner, count
        self.seeded, self.wanted = seeded, wanted

    def __call__(self, arrays: Sequence[Any], numbers: Sequence[Any]) -> list[Any]:
        return self.inner.pull_back(arrays, numbers, self.count, self.seeded, self.wanted)

    def shapes(self, inputs: Sequence[Shaped], numbers: Sequence[Any]) -> list[Shaped]:
        return [inputs[index] for index in self.wanted]

    def laid_out_like(self, result: int) -> int | None:
        return None if self.inner.laid_out_like(0) is None else self.wanted[result]


class Pushforward(ArrayFunction):
    """The jvp of `inner`.

    It takes the inputs and the tangents of the `moving` ones, and gives those of the `wanted`
    results.
    """

    def __init__(self, inner: ArrayFunction, moving: Sequence[int], wanted: Sequence[int]) -> None:
        self.op, self.inner, self.moving, self.wanted = inner.op, inner, moving, wanted

    def __call__(self, arrays: Sequence[Any], numbers: Sequence[Any]) -> list[Any]:
        inputs, tangents = arrays[: -len(self.moving)], arrays[-len(self.moving) :]
        return pushed_forward(self.inner.again(numbers), inputs, self.moving, self.wanted, tangents)

    def shapes(self, inputs: Sequence[Shaped], numbers: Sequence[Any]) -> list[Shaped]:
        results = self.inner.shapes(inputs[: -len(self.moving)], numbers)
        return [results[index] for index in self.wanted]


class Mapped(ArrayFunction):
    """The vmap of `inner`. Every result has the batch first."""

    def __init__(self, inner: ArrayFunction, axes: Sequence[int | None]) -> None:
        self.op, self.inner, self.axes = inner.op, inner, tuple(axes)
        self.repeatable = inner.repeatable

    def __call__(self, arrays: Sequence[Any], numbers: Sequence[Any]) -> list[Any]:
        return [*vmap(lambda *items: self.inner(items, numbers), self.axes)(*arrays)]

    def shapes(self, inputs: Sequence[Shaped], numbers: Sequence[Any]) -> list[Shaped]:
        items = []
        for each, axis in zip(inputs, self.axes, strict=True):
            sizes = list(each.shape)
            if axis is not None:
                batch = sizes.pop(axis)
            items.append(Shaped(tuple(sizes), each.dtype))
        return [Shaped((batch, *r.shape), r.dtype) for r in self.inner.shapes(items, numbers)]


_STEPS: dict[str, Any] = {"vjp": Pullback, "jvp": Pushforward, "vmap": Mapped}


@functools.lru_cache(maxsize=4096)
def recipe_of(template: tuple[Any, ...]) -> str:
    return json.dumps([template])


@functools.lru_cache(maxsize=4096)
def with_step(recipe: str, *step: Any) -> str:
    return json.dumps([*json.loads(recipe), step])


@functools.lru_cache(maxsize=4096)
def function_for(op: Op, recipe: str) -> ArrayFunction:
    template, *steps = json.loads(recipe)
    function: ArrayFunction = OpCall(op, template)
    for kind, *settings in steps:
        function = _STEPS[kind](function, *settings)
    return function
