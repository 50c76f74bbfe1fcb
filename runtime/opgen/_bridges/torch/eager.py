"""Runs an ordinary eager call of a native op, and its backward pass, past torch's dispatcher.

Splitting the arguments for the dispatcher and going through it cost many times what a small kernel
does. Whatever is not ordinary, at either time, still takes that way.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ..._core.info import is_tensor
from ..._engine import packed
from .arguments import PLAIN_TENSORS, Split, any_tangent
from .arrays import as_arrays, as_tensor
from .autograd import Applied, is_differentiated, recorded_plainly
from .backward import Backward, Backwards
from .dispatch import AUTOGRAD, key_finder
from .functions import follows_layout, recipe_of
from .operator import Operator

Tensors = Sequence[torch.Tensor]

# Values of these types never change, and reach the op as they are.
_NUMBERS = type(None), bool, int, float
_ATTRIBUTES = (*_NUMBERS, str)


def eager_plan(operator: Operator, kinds: Sequence[type]) -> EagerPlan | None:
    """The plan for calls whose arguments have these types, if they can be ordinary."""
    op = operator.op
    if not op.kernel.is_native or op.info._written or not op.info.returns:
        return None
    if any(ret.type != "tensor" for ret in op.info.returns):
        return None
    if any(is_tensor(arg) and arg.type != "tensor" for arg in op.info.args):
        return None
    for arg, kind in zip(op.info.args, kinds, strict=True):
        if kind not in ((*PLAIN_TENSORS, *_NUMBERS) if arg.type == "tensor" else _ATTRIBUTES):
            return None
    return EagerPlan(operator, [at for at, kind in enumerate(kinds) if kind in PLAIN_TENSORS])


class EagerPlan:
    def __init__(self, operator: Operator, places: Sequence[int]) -> None:
        """`places` are the positions of the arguments that are tensors."""
        op = operator.op
        self.operator, self.op, self.name, self.places = operator, op, op.info.name, places
        self.follows_layout = follows_layout(op)
        self.has_a_rule = not op.grad.traces_body and not op.grad.is_constant
        self.kept = tuple(op.grad.results_read(op.info)) if self.has_a_rule else ()
        self.backwards = Backwards()

    def run(self, values: Sequence[Any]) -> Any:
        """What the call returns, or None if it is not an ordinary one."""
        tensors = [*map(values.__getitem__, self.places)]
        if not (keys := key_finder()(tensors)):
            return None
        found = [*self.op.bind(*self.with_tensors(values, as_arrays(tensors)))]
        model = tensors[0] if self.follows_layout else None
        results = [as_tensor(self.name, found, index, model) for index in range(len(found))]
        if keys & AUTOGRAD and not self.op.grad.is_constant and is_differentiated(tensors):
            # Keep no tensor here: autograd frees those that it saves, and its hooks may move them.
            call = _EagerCall(self, self.with_tensors(values, self.places))
            return packed(recorded_plainly(call, tensors, results))
        return packed(results)

    def with_tensors(self, values: Sequence[Any], tensors: Sequence[Any]) -> list[Any]:
        args = [*values]
        for index, place in enumerate(self.places):
            args[place] = tensors[index]
        return args

    def gradients(
        self, values: Sequence[Any], tensors: Tensors, seeded: Sequence[int], wanted: Sequence[int]
    ) -> list[torch.Tensor]:
        """`tensors` are the inputs, the kept results and the `seeded` cotangents."""
        arrays = as_arrays(tensors)
        args = self.with_tensors(values, arrays)
        if (backward := self.backwards.get(key := (self.op.key_of(args), wanted))) is None:
            backward = Backward(self.op, args, [(self.places[index], None) for index in wanted])
            if key[0]:
                self.backwards.keep(key, backward)
        found = backward(args, arrays[len(self.places) :], self.kept, seeded)
        return [
            as_tensor(self.name, found, at, tensors[index] if self.follows_layout else None)
            for at, index in enumerate(wanted)
        ]


class _EagerCall:
    """Stands in for `Applied`, which is made only for a derivative that is not ordinary."""

    __slots__ = "has_tangents", "operator", "plan", "values"

    def __init__(self, plan: EagerPlan, values: Sequence[Any]) -> None:
        self.plan, self.operator, self.values = plan, plan.operator, values
        self.has_tangents = False  # of the inputs; torch asks for the jvp at once if there are any

    def results_to_keep(self, count: int) -> tuple[int, ...]:
        return self.plan.kept

    def derivative(self, tensors: Tensors, *step: Any) -> list[torch.Tensor]:
        plan, info = self.plan, self.plan.op.info
        if step[0] == "jvp":
            self.has_tangents = True
        elif plan.has_a_rule and not self.has_tangents and not torch.is_grad_enabled():
            _, _, seeded, wanted = step
            if key_finder()(tensors) and not any_tangent(tensors[-len(seeded) :]):
                return plan.gradients(self.values, tensors, seeded, wanted)
        split = Split(info, range(len(info.args)), plan.with_tensors(self.values, tensors))
        applied = Applied(self.operator, split.numbers, recipe_of(split.template))
        return applied.derivative(tensors, *step)
