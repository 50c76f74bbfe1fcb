"""One hash of all that the generator can read: equal hashes give equal text and warnings."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from .config import Config
from .files import content_hash, generator_files
from .native.cache import digest
from .spec.finding import spec_files, spec_folders

_TOOLS = ("Cython", "Jinja2", "PyYAML")


class Fingerprint(NamedTuple):
    content: str
    times: list[int]  # change times, which reveal a file that was changed and changed back


def fingerprint(config: Config) -> Fingerprint | None:
    """Hashes a build's inputs. None if a spec is not a regular file: a pipe reads only once."""
    specs = list(spec_files(config.specs))
    paths = [path for path, _ in specs]
    if not all(map(os.path.isfile, paths)):
        return None
    folders = dict.fromkeys([*spec_folders(config.specs), *(path.parent for path in paths)])
    paths += sorted(_possible_helpers(folders))
    times = [path.stat().st_ctime_ns for path in paths if path.exists()]
    content = digest(
        config,
        config.c.link_flags,  # these hold absolute paths
        [label for _, label in specs],
        [(str(path), content_hash(path)) for path in paths],
        _generator_hashes(),
        [found.version for tool in _TOOLS for found in distributions(name=tool)],
    )
    return Fingerprint(content, times)


def _generator_hashes() -> list[tuple[Path, str | None]]:
    own, paths = Path(__file__).parent, sorted(map(Path, generator_files()))
    return [(path.relative_to(own), content_hash(path)) for path in paths]


def _possible_helpers(folders: Iterable[Path]) -> Iterator[Path]:
    """Every module beside the specs, used or not: a new one can take over an imported name."""
    for folder in folders:
        for entry in folder.iterdir():
            if entry.name.endswith(".py"):
                yield entry
            elif os.path.isfile(entry / "__init__.py"):
                yield from entry.rglob("*.py")
