"""What a project may ask of the compiler."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

_BREAKS_NAN = "it breaks NaN handling, and can flush subnormals for the whole process"
_NOT_PORTABLE = "the package would crash on other processors"
# Harmful flags, in their usual spellings. arithmetic.py catches the others by their effects.
REFUSED_FLAGS = {
    "-ffast-math": _BREAKS_NAN,
    "-Ofast": _BREAKS_NAN,
    "-funsafe-math-optimizations": _BREAKS_NAN,
    "-ffp-model=fast": _BREAKS_NAN,
    "-ffinite-math-only": "it breaks NaN handling",
    "-march=native": _NOT_PORTABLE,
    "-mcpu=native": _NOT_PORTABLE,
}


@dataclass(frozen=True)
class CSettings:
    sources: tuple[Path, ...] = ()
    include_dirs: tuple[Path, ...] = ()
    libraries: tuple[str, ...] = ()
    library_dirs: tuple[Path, ...] = ()
    flags: tuple[str, ...] = ()

    @property
    def compile_flags(self) -> list[str]:
        folders = (*self.include_dirs, *(source.parent for source in self.sources))
        return [*(f"-I{folder}" for folder in dict.fromkeys(folders)), *self.flags]

    @property
    def link_flags(self) -> list[str]:
        flags = []
        for folder in map(Path.resolve, self.library_dirs):
            flags += [f"-L{folder}", "-Xlinker", "-rpath", "-Xlinker", str(folder)]
        return [*flags, *(f"-l{library}" for library in self.libraries), *self.flags]
