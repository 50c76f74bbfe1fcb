"""Data parallelism: each worker finds the gradients for a part of the batch, and they are added."""

from .cluster import Workers
from .data import Array, Batch, split
from .loss_scale import are_finite
from .model import forward, initial_weights
from .step import Optimizer, Settings, Share, added, share_of


class DataParallel:
    """The weights are here. With no `workers`, so is all the work."""

    def __init__(self, settings: Settings, workers: Workers | None = None) -> None:
        self.settings, self.workers = settings, workers
        self.weights = initial_weights(settings.layers)
        self.optimizer = Optimizer(self.weights)

    def reduced(self, batch: Batch, scale: float) -> Share:
        shared = self.weights, scale, self.settings
        if self.workers is None:
            return share_of(batch, *shared)
        parts = enumerate(split(batch, len(self.workers)))
        tasks = [self.workers.submit(index, share_of, part, *shared) for index, part in parts]
        return added(self.workers.results(tasks))

    def step(self, batch: Batch, scale: float) -> tuple[float, bool]:
        loss, gradients = self.reduced(batch, scale)
        if is_finite := are_finite(gradients):
            self.optimizer.update(gradients)
        return loss, is_finite

    def logits(self, images: Array, tokens: Array) -> Array:
        return forward(self.weights, (images, tokens), self.settings.layers)
