"""Recovers the wave speed of a medium from recorded waves, by gradient descent.

The simulation is one formula with a loop over time, and opgen derives its gradient.

python examples/wave_speed.py [PLOT]    # needs Matplotlib; the first run compiles the op
"""

import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import opgen
import opgen_build

Array = NDArray[Any]

SPEC = """
record:
  doc: What microphones at some cells hear of a wave on a string, which starts from rest.
  args:
    start: tensor[..., n]
    speed: tensor[..., n]
    cells: tensor[m]
    steps: int
  returns:
    heard: tensor[..., steps, m]
  dtype_formats: float64, float64, int64 -> float64
  formula: |
    u, before = start.copy(), start.copy()
    for t in range(steps):
        after = zeros(n)
        after[1:-1] = 2 * u[1:-1] - before[1:-1] + speed[1:-1] ** 2 * diff(u, 2)
        u, before = after, u
        heard[t] = u[cells]
"""
record = opgen_build.load(SPEC).record

PLACES = np.linspace(0, 1, 200)
PULSES = np.exp(-(((PLACES - np.array([[0.1], [0.5], [0.9]])) / 0.04) ** 2))
MICROPHONES, STEPS = np.arange(10, 200, 30), 500
BLUR = np.hanning(13) / 6


def bump(centre: float, width: float) -> Array:
    return np.exp(-(((PLACES - centre) / width) ** 2))


def descend(heard: Array, speed: Array) -> Iterator[tuple[float, Array]]:
    """The misfit and the speeds at each step of gradient descent with momentum."""

    def misfit(speed: Array) -> Any:
        return np.mean((record(PULSES, speed, MICROPHONES, STEPS) - heard) ** 2)

    misfit_and_slope, change = opgen.value_and_grad(misfit), np.zeros_like(speed)
    while True:
        value, slope = misfit_and_slope(speed)
        yield float(value), speed
        slope = np.convolve(slope, BLUR, "same")  # the waves are too long to show finer detail
        change = 0.9 * change - 3 * slope
        speed = speed + change


def plot(truth: Array, steps: list[tuple[float, Array]], path: str) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(PLACES, truth, color="0.75", linewidth=5, label="true")
    left.plot(PLACES, steps[0][1], ":", color="0.3", label="first guess")
    left.plot(PLACES, steps[-1][1], label="recovered")
    left.set(xlabel="place", ylabel="speed, in cells per step")
    left.legend()
    right.semilogy([value for value, _ in steps])
    right.set(xlabel="step of the descent", ylabel="mean squared misfit")
    figure.savefig(path)


def main(path: str = "wave_speed.png") -> None:
    truth, guess = 0.5 + 0.08 * bump(0.3, 0.08) - 0.06 * bump(0.7, 0.06), np.full(200, 0.5)
    steps = [*islice(descend(record(PULSES, truth, MICROPHONES, STEPS), guess), 300)]
    plot(truth, steps, path)
    before, after = (abs(speed - truth).max() for speed in (guess, steps[-1][1]))
    print(f"The largest error in the speed fell from {before:.4f} to {after:.4f}. See {path}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
