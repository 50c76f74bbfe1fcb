"""torch as the namespace of forms.py."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F

from . import constants as c

Step = Callable[..., Any]


def namespace(prepared: Callable[[Step], Step]) -> SimpleNamespace:
    """Its loops run in Python, and call what `prepared` makes of their steps."""

    def repeat(step: Step, count: int, state: Any, *fixed: Any) -> Any:
        step = prepared(step)
        for _ in range(count):
            state = step(xp, state, *fixed)
        return state

    def converge(step: Step, x: torch.Tensor, *fixed: torch.Tensor) -> torch.Tensor:
        for _ in range(c.NEWTON_STEPS):
            x, largest = prepared(_advance)(xp, step, x, *fixed)
            if largest < c.NEWTON_TOLERANCE:
                break
        return x

    xp = SimpleNamespace(**vars(torch) | _ADDED, repeat=repeat, converge=converge)
    return xp


def _advance(xp: Any, step: Step, x: torch.Tensor, *fixed: Any) -> tuple[torch.Tensor, ...]:
    change = step(xp, x, *fixed)
    return x - change, change.abs().max()


def _scan(step: Step, carry: Any, xs: Sequence[torch.Tensor]) -> torch.Tensor:
    outputs = []
    for now in zip(*(x.contiguous().unbind() for x in xs), strict=True):
        carry, output = step(carry, now)
        outputs.append(output)
    return torch.stack(outputs)


_ADDED: dict[str, Callable[..., Any]] = {
    "astype": lambda x, dtype: x.to(dtype),
    "constant": lambda x: x.detach(),
    "halves": lambda x: x.chunk(2, -1),
    "places_of_largest": lambda x, k: x.topk(k).indices,
    "running_max": lambda x: x.cummax(-1).values,
    "scan": _scan,
    "segment_sum": lambda x, ids, k: x.new_zeros(k).scatter_add(0, ids, x),
    "silu": F.silu,
    "take": lambda x, places: x.gather(0, places),
    "unstack": torch.unbind,
}
EAGER = namespace(lambda step: step)
