import os

import pytest


@pytest.fixture(autouse=True)
def quick_builds(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "a cache"))
    if not os.environ.get("OPGEN_FULL_BUILDS"):
        monkeypatch.setenv("CFLAGS", f"{os.environ.get('CFLAGS', '')} -O0")
