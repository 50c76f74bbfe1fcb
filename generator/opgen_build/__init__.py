"""The generator behind the `opgen` command. `load` is public; its modules are private."""

from __future__ import annotations

from os import PathLike
from types import ModuleType

__all__ = ["load"]
__version__ = "0.1.0"


def load(path_or_yaml_text: str | PathLike[str]) -> ModuleType:
    """Builds a spec file, a folder of specs or YAML text in the user's cache, and imports it.

    An edited spec gives a new module, and the earlier one keeps working. Faults in the specs
    raise one ValueError that shows them all.
    """
    # Imported here, since unpickling a loaded op must not import the build tools.
    from .loading import load

    return load(path_or_yaml_text)
