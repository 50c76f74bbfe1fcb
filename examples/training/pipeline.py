"""Pipeline parallelism: each worker has some layers, and micro-batches pass through them in turn.

A step is one graph of tasks. Each waits only for its own micro-batch, so the stages work at the
same time. Only activations and their cotangents go between the workers.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

import opgen

from .cluster import ClusterError, Workers
from .data import Array, Batch, split
from .loss_scale import Gradients, are_finite, unscaled
from .model import Embedding, Layers, forward, initial_weights, scaled_loss
from .step import Optimizer, Settings, Share, added


class Stage:
    """Some layers, with their weights and the pullbacks of the micro-batches under way."""

    def __init__(self, layers: Layers) -> None:
        self.layers, self.weights = layers, initial_weights(layers)
        self.optimizer = Optimizer(self.weights)
        self.pullbacks: dict[int, Callable[[Any], Any]] = {}
        self.shares: dict[int, Share] = {}
        self.gradients: Gradients = {}

    def apply(self, x: Any) -> Any:
        return forward(self.weights, x, self.layers)

    def _linearized(self, number: int, f: Callable[..., Any], x: Any, *more: Any) -> Any:
        if isinstance(self.layers[0], Embedding):  # the data needs no cotangent
            y, pullback = opgen.vjp(lambda w: f(w, x, self.layers, *more), self.weights)
        else:
            y, pullback = opgen.vjp(lambda w, x: f(w, x, self.layers, *more), self.weights, x)
        self.pullbacks[number] = pullback
        return y

    def forward(self, number: int, x: Any) -> Any:
        return self._linearized(number, forward, x)

    def backward(self, number: int, cotangent: Any, scale: float, loss: float = 0.0) -> Any:
        """Keeps the gradients of the weights, and gives the cotangent for the stage before."""
        found, *earlier = self.pullbacks.pop(number)(cotangent)
        self.shares[number] = loss, unscaled(found, scale)
        return earlier[0] if earlier else None

    def turn(self, number: int, x: Any, labels: Array, scale: float) -> Any:
        """The last stage goes forward to the loss, and straight back."""
        loss = self._linearized(number, scaled_loss, x, labels, scale)
        return self.backward(number, 1.0, scale, float(loss) / scale)

    def reduce(self, *_after: object) -> tuple[float, bool]:
        """Adds in the order of the micro-batches, so that timing changes no bit."""
        loss, self.gradients = added([self.shares.pop(number) for number in sorted(self.shares)])
        return loss, are_finite(self.gradients)

    def update(self, *of_all_stages: tuple[float, bool]) -> tuple[float, bool]:
        """If any stage has overflowed, all skip the step."""
        losses, are_fine = zip(*of_all_stages, strict=True)
        if all(are_fine):
            self.optimizer.update(self.gradients)
        return sum(losses), all(are_fine)


# The stages of this process, by name. Dask may move or spill a task's result, so they are not one.
STAGES: dict[str, Stage] = {}


def _create(name: str, layers: Layers) -> None:
    STAGES[name] = Stage(layers)


def _call(name: str, method: Callable[..., Any], *args: Any) -> Any:
    return method(STAGES[name], *args)


def _remove(name: str) -> None:
    del STAGES[name]


class Pipeline:
    def __init__(self, settings: Settings, workers: Workers, names: list[str]) -> None:
        self.settings, self.workers, self.names = settings, workers, names

    def _submit(self, stage: int, *call: Any, priority: int = 0) -> Any:
        return self.workers.submit(stage, _call, self.names[stage], *call, priority=priority)

    def step(self, batch: Batch, scale: float) -> tuple[float, bool]:
        *earlier, last = stages = range(len(self.names))
        ends = []
        for number, (images, tokens, labels) in enumerate(
            split(batch, self.settings.micro_batches)
        ):
            # Earlier micro-batches go first, which frees their pullbacks soonest.
            x, first = (images.astype(self.settings.dtype), tokens), -number
            for stage in earlier:
                x = self._submit(stage, Stage.forward, number, x, priority=first)
            x = self._submit(last, Stage.turn, number, x, labels, scale, priority=first)
            for stage in reversed(earlier):
                x = self._submit(stage, Stage.backward, number, x, scale, priority=first)
            ends.append(x)
        reduced = [self._submit(stage, Stage.reduce, *ends) for stage in stages]
        updated = [self._submit(stage, Stage.update, *reduced) for stage in stages]
        return self.workers.results(updated)[0]

    def logits(self, images: Array, tokens: Array) -> Array:
        x = images, tokens
        for stage in range(len(self.names)):
            x = self._submit(stage, Stage.apply, x)
        return self.workers.results([x])[0]


@contextmanager
def pipelined(settings: Settings, workers: Workers) -> Iterator[Pipeline]:
    """A pipeline with a stage on each worker, which makes its own weights."""
    names, creating = [uuid.uuid4().hex for _ in range(len(workers))], []
    for stage, part in enumerate(np.array_split(range(len(settings.layers)), len(names))):
        layers = [settings.layers[index] for index in part]
        creating.append(workers.submit(stage, _create, names[stage], layers))
    workers.results(creating)
    try:
        yield Pipeline(settings, workers, names)
    finally:
        with suppress(ClusterError):
            workers.results([workers.submit(at, _remove, name) for at, name in enumerate(names)])
