"""Keeps small gradients from vanishing in float16, and large ones from overflowing."""

from dataclasses import dataclass

from opgen import RowTensor
from opgen_ops import FloatStatus

from .data import Array

Gradients = dict[str, Array | RowTensor]


def unscaled(gradients: Gradients, scale: float) -> Gradients:
    return {name: gradient / scale for name, gradient in gradients.items()}


def are_finite(gradients: Gradients) -> bool:
    stored = (each.values if isinstance(each, RowTensor) else each for each in gradients.values())
    return not any(FloatStatus()(values)[0] for values in stored)


@dataclass
class LossScale:
    value: float = 2.0**20
    patience: int = 50
    good_steps: int = 0

    def adjust(self, was_finite: bool) -> None:
        self.good_steps = self.good_steps + 1 if was_finite else 0
        if not was_finite:
            self.value /= 2
        elif self.good_steps % self.patience == 0:
            self.value *= 2
