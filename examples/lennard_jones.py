"""A cluster of Lennard-Jones atoms. Its energy is a formula, and the forces are its gradient.

python examples/lennard_jones.py    # the first run compiles the op
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import opgen
import opgen_build

Array = NDArray[Any]

SPEC = """
pair_energy:
  doc: The energy of two atoms that lie `offset` apart. An atom has none with itself.
  args:
    offset: tensor[..., 3]
    depth: {dtype: float, default: 1.0}
    size: {dtype: float, default: 1.0}
  returns:
    energy: tensor
  dtype_formats: float64
  formula: |
    squared = sum(offset**2)
    attraction = (size**2 / squared) ** 3
    energy = 4 * depth * (attraction**2 - attraction) if squared > 0 else 0
"""
pair_energy = opgen_build.load(SPEC).pair_energy


def potential(positions: Array) -> Array:
    return pair_energy(positions[:, None] - positions).sum() / 2  # each pair occurs twice


def simulate(positions: Array, velocities: Array, dt: float) -> Iterator[tuple[float, float]]:
    """The potential and kinetic energy at each step of velocity Verlet, for unit masses."""
    energy_and_slope = opgen.value_and_grad(potential)
    energy, slope = energy_and_slope(positions)
    while True:
        yield float(energy), float((velocities**2).sum() / 2)
        velocities = velocities - dt / 2 * slope
        positions = positions + dt * velocities
        energy, slope = energy_and_slope(positions)
        velocities = velocities - dt / 2 * slope


def start() -> tuple[Array, Array]:
    """A warm cube of 64 atoms, each at about the distance where a pair rests."""
    positions = 1.12 * np.array(list(itertools.product(range(4), repeat=3)), float)
    velocities = np.random.default_rng(0).normal(0, 0.3, positions.shape)
    return positions, velocities - velocities.mean(0)


def main() -> None:
    energies = np.array(list(itertools.islice(simulate(*start(), dt=0.002), 2001)))
    total = energies.sum(1)
    print(f"{'step':>5} {'potential':>10} {'kinetic':>10} {'total':>10}")
    for step in range(0, len(total), 250):
        print(f"{step:5} {energies[step, 0]:10.3f} {energies[step, 1]:10.3f} {total[step]:10.3f}")
    print(f"largest relative change of the total: {np.abs(total / total[0] - 1).max():.1e}")


if __name__ == "__main__":
    main()
