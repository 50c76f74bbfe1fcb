"""The parent of every package that `load` or `op` makes. Pickles name it, so its name is kept.

Its packages are in the user's cache, where any process of that user finds the same ones.
"""

from __future__ import annotations

import sys
from collections.abc import Callable

from .on_demand import packages
from .on_demand.kernels import Kernels as kernels_of  # noqa: F401  (for the packages)

__path__: list[str] = []  # it makes this module a package, whose contents the finder knows
sys.meta_path.append(packages.Finder())


def gradient_rules_of(package: str) -> Callable[[str], object]:
    """The `__getattr__` of a package's `grad_rules`, which builds each rule on first use."""

    def rule(name: str) -> object:
        if not name.startswith("grad_"):
            raise AttributeError(name)
        rules = packages.derivatives_of(package.rpartition(".")[2], name.removeprefix("grad_"))
        return getattr(rules, name)

    return rule
