"""CTC in NumPy. A state is a position in the target, with blanks around its labels."""

from typing import Any

import numpy as np


def with_blanks(targets: Any, blank: int) -> Any:
    """The label of each state."""
    pairs = np.stack([targets, np.full_like(targets, blank)], -1)
    flat = np.reshape(pairs, (*targets.shape[:-1], 2 * targets.shape[-1]))
    return np.pad(flat, [(0, 0)] * (flat.ndim - 1) + [(1, 0)], constant_values=blank)


def _shifted(x: Any, steps: int, fill: float) -> Any:
    """Along the last axis, toward its end if `steps` is positive."""
    margin = np.full_like(x[..., : abs(steps)], fill)
    parts = [margin, x[..., :-steps]] if steps > 0 else [x[..., -steps:], margin]
    return np.concatenate(parts, -1)


def _predecessors(alpha: Any, labels: Any) -> list[Any]:
    """A path stays, moves on, or skips a blank between two different labels."""
    skips = np.where(labels != _shifted(labels, 2, -1), _shifted(alpha, 2, -np.inf), -np.inf)
    return [alpha, _shifted(alpha, 1, -np.inf), skips]


def _is_final(states: int, target_lengths: Any) -> Any:
    return (np.arange(states) + 1) // 2 == target_lengths[..., None]


def forward(
    log_probs: Any, targets: Any, input_lengths: Any, target_lengths: Any, blank: int
) -> tuple[Any, Any]:
    (t, _, c), s = log_probs.shape[-3:], targets.shape[-1]
    if np.any((input_lengths < 0) | (input_lengths > t)):
        raise ValueError("input_lengths must lie between 0 and the number of frames in log_probs")
    if np.any((target_lengths < 0) | (target_lengths > s)):
        raise ValueError("target_lengths must lie between 0 and the number of columns in targets")
    used = np.arange(s) < target_lengths[..., None]
    if np.any(used & ((targets < 0) | (targets >= c) | (targets == blank))):
        raise ValueError("targets must be classes of log_probs other than the blank")
    labels, states = with_blanks(np.where(used, targets, blank), blank), np.arange(2 * s + 1)
    loop = np.broadcast_shapes((*log_probs.shape[:-3], 1), labels.shape[:-1], input_lengths.shape)
    labels = np.broadcast_to(labels, (*loop, len(states)))
    log_alpha = np.empty((*loop, t, len(states)))
    alpha = np.broadcast_to(np.where(states == 0, 0, -np.inf), labels.shape)
    with np.errstate(invalid="ignore"):
        for frame in range(t):
            scores = np.broadcast_to(log_probs[..., frame, :, :], (*loop, c))
            arrived = np.logaddexp.reduce(_predecessors(alpha, labels))
            live = (frame < input_lengths[..., None]) & (states <= 2 * target_lengths[..., None])
            alpha = np.where(live, arrived + np.take_along_axis(scores, labels, -1), alpha)
            log_alpha[..., frame, :] = np.where(live, alpha, -np.inf)
        ends = np.where(_is_final(len(states), target_lengths), alpha, -np.inf)
        return -np.logaddexp.reduce(ends, -1), log_alpha


def _shares(logs: Any, axis: int) -> Any:
    """Softmax, but 0 where everything is -inf."""
    top = np.max(logs, axis, keepdims=True)
    weights = np.exp(logs - np.where(top == -np.inf, 0, top))
    return weights / np.where(top == -np.inf, 1, np.sum(weights, axis, keepdims=True))


def backward(
    log_alpha: Any, seeds: Any, loss_seeds: Any, labels: Any, lengths: Any, target_lengths: Any
) -> Any:
    """The whole cotangent of `log_alpha`. It can be traced, for forward mode and higher orders."""
    t, states = log_alpha.shape[-2:]
    last = np.arange(t)[:, None] == lengths[..., None, None] - 1
    ends = np.where(last & _is_final(states, target_lengths)[..., None, :], log_alpha, -np.inf)
    seeds = np.where(log_alpha == -np.inf, 0, seeds) - loss_seeds[..., None, None] * _shares(
        ends, -1
    )
    sources = np.broadcast_arrays(*_predecessors(log_alpha, labels[..., None, :]))
    shares = _shares(np.stack(sources), 0)
    if t == 0:
        return seeds
    totals = [seeds[..., -1, :]]
    for frame in reversed(range(t - 1)):
        stay, step, skip = (shares[way, ..., frame, :] * totals[-1] for way in range(3))
        totals.append(seeds[..., frame, :] + stay + _shifted(step, -1, 0) + _shifted(skip, -2, 0))
    return np.stack(np.broadcast_arrays(*totals[::-1]), -2)
