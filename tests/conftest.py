import os

import pytest

from support import Builder


@pytest.fixture(scope="session")
def builder(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has a folder inside that of the run
        folder = folder.parent
    (folder / "packages").mkdir(exist_ok=True)
    return Builder(folder / "packages")
