"""One step of training: gradients over micro-batches, and the update."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

import opgen
from opgen_ops import AdamWeightDecay

from .data import Array, Batch, split
from .loss_scale import Gradients, unscaled
from .model import TABLE, Layers, Weights, scaled_loss

Share = tuple[float, Gradients]  # what some examples add to the mean loss and to its gradient

LEARNING_RATE, BETA1, BETA2, EPSILON, DECAY = 1e-3, 0.9, 0.999, 1e-6, 0.01
TABLE_RATE = 0.1


@dataclass(frozen=True)
class Settings:
    layers: Layers
    dtype: str
    micro_batches: int


class Trainer(Protocol):
    def step(self, batch: Batch, scale: float) -> tuple[float, bool]:
        """The loss, and whether the gradients were finite. Only then have the weights changed."""

    def logits(self, images: Array, tokens: Array) -> Array: ...


def added(shares: Iterable[Share]) -> Share:
    """A sum of RowTensors is one too, so sparse gradients stay sparse."""
    losses, gradients = zip(*shares, strict=True)
    with np.errstate(invalid="ignore"):  # a step that has overflowed is caught later
        return sum(losses), {name: sum(each[name] for each in gradients) for name in gradients[0]}


def share_of(batch: Batch, weights: Weights, scale: float, settings: Settings) -> Share:
    """Computes in the dtype of the settings, and accumulates over the micro-batches in float32."""
    total: list[Share] = []
    for images, tokens, labels in split(batch, settings.micro_batches):
        inputs = images.astype(settings.dtype), tokens
        loss, found = opgen.value_and_grad(scaled_loss)(
            weights, inputs, settings.layers, labels, scale
        )
        total = [added([*total, (float(loss) / scale, unscaled(found, scale))])]
    return total[0]


class Optimizer:
    """AdamW, in place. The table gets plain descent, which leaves the rows that had no use."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.moments = {
            name: (np.zeros_like(w), np.zeros_like(w))
            for name, w in weights.items()
            if name != TABLE
        }

    def update(self, gradients: Gradients) -> None:
        for name, weight in self.weights.items():
            if name == TABLE:
                weight -= TABLE_RATE * gradients[name]
            else:
                settings = LEARNING_RATE, BETA1, BETA2, EPSILON, DECAY
                AdamWeightDecay()(weight, *self.moments[name], *settings, gradients[name])
