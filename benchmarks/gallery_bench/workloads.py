"""A call of a realistic size for each op of the gallery."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

GALLERY = Path(__file__).parents[2] / "examples" / "gallery" / "op_specs"
_RANDOM = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    return _RANDOM.standard_normal(shape, np.float32)


def between(low: float, high: float, *shape: int) -> Any:
    return _RANDOM.uniform(low, high, shape).astype(np.float32)


def whole(top: int, *shape: int) -> Any:
    return _RANDOM.integers(0, top, shape)


# The ops that have a gradient.
CALLS: dict[str, Callable[[], tuple[Any, ...]]] = {
    "rope": lambda: (normal(16, 1024, 128), normal(1024, 64), normal(1024, 64)),
    "cross_entropy": lambda: (normal(256, 16384), whole(16384, 256)),
    "group_norm": lambda: (normal(16, 32, 8, 1024), normal(32, 8), normal(32, 8)),
    "attention": lambda: tuple(normal(8, 512, 64) for _ in range(3)),
    "causal_conv": lambda: (normal(8, 256, 2048), normal(256, 4)),
    "selective_scan": lambda: (
        normal(256, 512),
        between(0, 0.1, 256, 512),
        between(-1, 0, 256, 16),
        normal(512, 16),
        normal(512, 16),
        normal(256),
    ),
    "quantize": lambda: (normal(1024, 4096), 64),
    "swiglu": lambda: (normal(1024, 4096),),
    "laplacian": lambda: (normal(2048, 2048),),
    "wave": lambda: (normal(64, 1024), between(0.3, 0.7, 1024), 100),
    "gravity": lambda: (normal(2048, 3), between(0, 1, 2048)),
    "kernel_sum": lambda: (normal(4096, 3), normal(4096, 3), normal(4096)),
    "distances": lambda: (normal(1024, 32), normal(1024, 32)),
    "quaternion_product": lambda: (normal(500_000, 4), normal(500_000, 4)),
    "inverse3": lambda: (normal(250_000, 3, 3) + 5 * np.eye(3, dtype=np.float32),),
    "lorenz": lambda: (normal(10_000, 3), 0.01, 100),
    "kepler": lambda: (between(-3, 3, 500_000), between(0, 0.8, 500_000)),
    "implied_volatility": lambda: tuple(
        between(*ends, 100_000) for ends in ((12, 20), (95, 105), (95, 105), (0.5, 2))
    ),
    "ewma": lambda: (normal(256, 8192),),
    "rolling": lambda: (normal(64, 8192), 20),
    "segment_sum": lambda: (normal(2_000_000), whole(1000, 2_000_000), 1000),
    "lookup": lambda: (normal(1_000_000), np.sort(normal(256)), normal(256)),
    "kalman": lambda: (normal(1024, 512),),
    "drawdown": lambda: (between(1, 2, 1024, 2048),),
    "conv2d": lambda: (normal(8, 512, 512), normal(5, 5)),
    "max_pool": lambda: (normal(16, 512, 512),),
    "bilinear": lambda: (normal(512, 512), between(0, 511, 10**6), between(0, 511, 10**6)),
    "sobel": lambda: (normal(2048, 2048),),
}
INTEGER_CALLS: dict[str, Callable[[], tuple[Any, ...]]] = {
    "histogram": lambda: (between(-0.1, 1.1, 4_000_000), 256),
    "nearest": lambda: (normal(1024, 8), normal(4096, 8), 8),
}


def repeatable_arguments(name: str) -> tuple[Any, ...]:
    """The same values, whatever was drawn before."""
    _RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state
    return (CALLS | INTEGER_CALLS)[name]()
