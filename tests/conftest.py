import gc
import os

import pytest

from opgen._engine import ISAS
from support import Builder, is_for_best_isa


def pytest_collection_modifyitems(items):
    """Leaves out the instruction sets that a module does not build."""

    def is_built(item):
        isa = item.callspec.params.get("ops") if hasattr(item, "callspec") else None
        return not (isa in ISAS[:-1] and is_for_best_isa(item.module))

    items[:] = filter(is_built, items)


@pytest.fixture(scope="module", autouse=True)
def old_objects_frozen():
    """Spares the garbage collector the millions of objects that earlier modules leave alive."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(100_000)  # as the command does, since the compiler makes many objects


@pytest.fixture(scope="session")
def builder(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has a folder inside that of the run
        folder = folder.parent
    (folder / "packages").mkdir(exist_ok=True)
    return Builder(folder / "packages")
