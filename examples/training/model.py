"""The network, as layers that can run apart, and its loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgen_ops import Gather, HistogramSummary, SparseGatherV2, gelu, log_softmax

from .data import BATCH_SIZE, SIDE, VOCABULARY, Array

Weights = dict[str, Array]

TABLE, TOKEN_WIDTH = "table", 8


@dataclass(frozen=True)
class Embedding:
    """Takes the pixels and tokens of images, and gives the pixels beside a row for each token."""

    is_sparse: bool

    def initial_weights(self) -> Weights:
        rows = np.random.default_rng(0).standard_normal((VOCABULARY, TOKEN_WIDTH), "float32")
        return {TABLE: 0.02 * rows}

    def __call__(self, weights: Weights, inputs: tuple[Array, Array]) -> Array:
        (images, tokens), gather = inputs, SparseGatherV2() if self.is_sparse else Gather()
        # Casting the table, and not its rows, would make its gradient dense.
        rows = gather(weights[TABLE], tokens, 0).astype(images.dtype)
        return np.concatenate([images, rows.reshape(len(rows), SIDE * TOKEN_WIDTH)], 1)


@dataclass(frozen=True)
class Dense:
    number: int
    inputs: int
    outputs: int
    is_hidden: bool = True

    def initial_weights(self) -> Weights:
        w = np.random.default_rng(self.number).standard_normal((self.inputs, self.outputs), "f4")
        b = np.zeros(self.outputs, "float32")
        return {f"w{self.number}": w / self.inputs**0.5, f"b{self.number}": b}

    def __call__(self, weights: Weights, x: Array) -> Array:
        w, b = (weights[f"{name}{self.number}"].astype(x.dtype, copy=False) for name in "wb")
        return gelu(x @ w + b) if self.is_hidden else x @ w + b


Layers = Sequence[Embedding | Dense]


def network(is_sparse: bool) -> Layers:
    features = SIDE * (SIDE + TOKEN_WIDTH)
    return Embedding(is_sparse), Dense(1, features, 128), Dense(2, 128, 64), Dense(3, 64, 10, False)


def initial_weights(layers: Layers) -> Weights:
    return {name: w for layer in layers for name, w in layer.initial_weights().items()}


def forward(weights: Weights, x: Any, layers: Layers) -> Any:
    """The weights are float32, and each layer computes in the dtype of its input."""
    for layer in layers:
        x = layer(weights, x)
    return x


def scaled_loss(weights: Weights, x: Any, layers: Layers, labels: Array, scale: float) -> Array:
    """It divides by the size of the whole batch, so that the parts of one add up to its mean."""
    logits = forward(weights, x, layers).astype("float32")
    HistogramSummary()("logits", logits)
    return -log_softmax(logits)[np.arange(len(labels)), labels].sum() * (scale / BATCH_SIZE)
