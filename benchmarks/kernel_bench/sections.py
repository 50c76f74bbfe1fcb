"""The sections of the benchmark, and where their parts are.

A section's package has `cases.py`, with `all_cases` and `make_inputs`; `reference.py`; and a module
for each contestant. A contestant gives a list of runs, of which the fastest counts, and with none
sits the case out. All are imported on demand: the peers are optional, and take seconds to import.
"""

import importlib
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from .case import Case, Inputs, Run

_CONTESTANTS = {
    "opgen": ("with_opgen", "runs"),
    "numpy": ("with_numpy", "runs"),
    "numexpr": ("with_numexpr", "runs"),
    "numba": ("with_numba", "runs"),
    "numbagg": ("with_numbagg", "runs"),
    "scipy": ("with_scipy", "runs"),
    "torch": ("with_torch", "eager_runs"),
    "compile": ("with_torch", "compiled_runs"),
    "jax": ("with_jax", "runs"),
    "copy": ("with_copy", "runs"),
}
PEERS = [name for name in _CONTESTANTS if name != "opgen"]


@dataclass(frozen=True)
class Section:
    title: str
    package: str
    peers: tuple[str, ...]
    floor: float  # the ratio that no case should be below


_EVERYWHERE = ("numpy", "numba", "torch", "compile", "jax")
SECTIONS = {
    "rows": Section("Elementwise and row formulas", "rows", (*_EVERYWHERE, "numexpr"), 0.9),
    "gallery": Section("The gallery", "gallery", (*_EVERYWHERE, "numbagg", "scipy"), 0.8),
    "matmul": Section("Matrix products", "products", ("numpy",), 0.7),
    "batched": Section("Batches of small products", "products", ("numpy",), 3),
    "attention": Section("Plain causal attention", "products", ("torch",), 0.8),
    "memory": Section("Memory-bound formulas", "rows", ("copy",), 1 / 1.15),
}


def all_cases() -> list[Case]:
    return [
        case
        for section in SECTIONS
        for case in _part(section, "cases").all_cases()
        if case.section == section
    ]


def make_inputs(case: Case) -> Inputs:
    return _part(case.section, "cases").make_inputs(case)


def reference(case: Case, inputs: Inputs) -> tuple[np.ndarray, ...]:
    """What a run should return, computed in float64."""
    return _part(case.section, "reference").reference(case, inputs)


def runs(contestant: str, case: Case, inputs: Inputs) -> list[Run]:
    module, function = _CONTESTANTS[contestant]
    return getattr(_part(case.section, module), function)(case, inputs)


def _part(section: str, module: str) -> ModuleType:
    return importlib.import_module(f".{SECTIONS[section].package}.{module}", __package__)
