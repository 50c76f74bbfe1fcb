"""The reference: NumPy in float64."""

import numpy as np

from ..case import Case, Inputs

Array = np.ndarray


def reference(case: Case, inputs: Inputs) -> tuple[Array, ...]:
    wide = inputs.widened()
    if case.section == "attention":
        return _attention(*wide.arguments, *wide.cotangents)
    return (np.matmul(*wide.arguments),)


def _attention(q: Array, k: Array, v: Array, dy: Array | None = None) -> tuple[Array, ...]:
    scale = q.shape[-1] ** -0.5
    weights = np.tril(np.exp(q @ k.mT * scale))
    weights /= weights.sum(-1, keepdims=True)
    y = weights @ v
    if dy is None:
        return (y,)
    dscores = weights * (dy @ v.mT - np.vecdot(dy, y)[..., None]) * scale
    return y, dscores @ k, dscores.mT @ q, weights.mT @ dy
