"""The digits, and a queue that prepares their batches ahead of the training."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import opgen_build

Array = NDArray[Any]
Batch = tuple[Array, ...]  # images, tokens and labels

BATCH_SIZE, SIDE = 100, 8
VOCABULARY = SIDE * 2**SIDE


def tokens_of(images: Array) -> Array:
    """A number for each line of an image, which tells the line and its pattern of ink."""
    patterns = np.packbits(images.reshape(-1, SIDE, SIDE) > 0.5, -1)[..., 0]
    return (patterns + 2**SIDE * np.arange(SIDE)).astype("int32")


def load_data() -> tuple[Batch, Batch]:
    """The digits to train on, and those that are held out."""
    from sklearn.datasets import load_digits  # here, so that workers need not have it

    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    images, labels = (images[order] / 16).astype("float32"), labels[order].astype("int64")
    whole = images, tokens_of(images), labels
    return tuple(part[:1400] for part in whole), tuple(part[1400:] for part in whole)


def batches(data: Batch, epochs: int) -> Iterator[Batch]:
    random = np.random.default_rng(1)
    for _ in range(epochs):
        for chosen in random.permutation(len(data[0])).reshape(-1, BATCH_SIZE):
            yield tuple(part[chosen] for part in data)


def split(batch: Batch, count: int) -> list[Batch]:
    return list(zip(*(np.array_split(part, count) for part in batch), strict=True))


class PrefetchQueue:
    """The items of `source`, of which a thread makes the next few while the caller works."""

    def __init__(self, source: Iterable[Batch], depth: int = 4) -> None:
        self.source, self.thread = iter(source), ThreadPoolExecutor(1)
        self.ahead = deque(self.thread.submit(next, self.source, None) for _ in range(depth))

    def get(self) -> Batch:
        """The next item. An error in making it is raised here."""
        self.ahead.append(self.thread.submit(next, self.source, None))
        if (batch := self.ahead.popleft().result()) is None:
            raise EOFError("the queue has no more batches")
        return batch

    def close(self) -> None:
        self.thread.shutdown(cancel_futures=True)


def load_ops() -> Any:
    return opgen_build.load(Path(__file__).with_name("get_next.yaml"))


@contextmanager
def feeding(data: Batch, epochs: int) -> Iterator[Callable[[], Batch]]:
    """A GetNext op for the batches of that many epochs."""
    types = "float32", "int32", "int64"
    shapes = (BATCH_SIZE, SIDE * SIDE), (BATCH_SIZE, SIDE), (BATCH_SIZE,)
    with closing(PrefetchQueue(batches(data, epochs))) as queue:
        yield load_ops().GetNext(types, shapes, queue)
