import itertools
import runpy
from types import SimpleNamespace

import numpy as np
import pytest

import opgen
from support import ROOT


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        return SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / "lennard_jones.py")))


def test_energy_and_forces_are_the_textbook_ones(example):
    positions = example.start()[0][:9] + np.random.default_rng(1).normal(0, 0.05, (9, 3))
    energy, forces = 0.0, np.zeros((9, 3))
    for i, j in itertools.combinations(range(9), 2):
        r = np.linalg.norm(offset := positions[i] - positions[j])
        energy += 4 * (r**-12 - r**-6)
        forces[[i, j]] += np.outer([1, -1], 24 * (2 * r**-14 - r**-8) * offset)
    found, slope = opgen.value_and_grad(example.potential)(positions)
    np.testing.assert_allclose(found, energy, rtol=1e-12)
    np.testing.assert_allclose(-slope, forces, rtol=1e-10, atol=1e-12)


def test_energy_changes_form_and_is_conserved(example):
    energies = np.array(list(itertools.islice(example.simulate(*example.start(), 0.002), 1500)))
    assert np.ptp(energies.sum(1)) < 1e-3 * np.ptp(energies[:, 1])
