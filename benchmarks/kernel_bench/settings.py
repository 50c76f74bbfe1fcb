"""Settings that the libraries read from the environment as they load."""

import os
from pathlib import Path

# Outside the repository, so that every checkout finds what the peers have compiled.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "opgen-benchmarks")

_DEFAULTS = {
    # Huge pages for torch's large results, which NumPy and opgen ask for by default.
    "THP_MEM_ALLOC_ENABLE": "1",
    "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor"),
    "JAX_COMPILATION_CACHE_DIR": str(CACHE / "jax"),
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "NUMBA_CACHE_DIR": str(CACHE / "numba"),
    "NUMBA_CACHE_LOCATOR_CLASSES": f"{__package__}.libraries.numba_cache.SharedLocator",
}


def apply() -> None:
    # These would hold NumPy's BLAS to older code.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
