"""Where Numba keeps compiled kernels: in one place for every checkout."""

import hashlib
from pathlib import Path

from numba.core.caching import UserProvidedCacheLocator

_HERE = Path(__file__).parent
# Numba notices edits to a kernel's own file, but not to those that it inlines from.
_INLINED = [
    _HERE / "with_numba.py",
    _HERE.parent / "gallery" / "numba_vectors.py",
    *sorted(_HERE.parent.glob("*/constants.py")),
]


class SharedLocator(UserProvidedCacheLocator):
    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in _INLINED))
        return f"{Path(py_file).parent.name}-{digest.hexdigest()[:16]}"
