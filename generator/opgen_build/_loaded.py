"""The parent of every package that `load` makes. Pickles name it, so its name is kept for good.

Its search path is in the user's cache, where any process of that user finds the same packages.
"""

from __future__ import annotations

import os
from pathlib import Path


def cache_folder() -> Path:
    chosen = os.environ.get("XDG_CACHE_HOME", "")
    return Path(chosen if os.path.isabs(chosen) else Path.home() / ".cache", "opgen")


def packages_folder() -> Path:
    return cache_folder() / "packages"


__path__ = [str(packages_folder())]
