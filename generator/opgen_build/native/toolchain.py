"""The C compiler, and the flags that opgen gives it."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..diagnostics import BuildError

INCLUDE = Path(__file__).parent / "include"
EXTENSION_SUFFIX: str = sysconfig.get_config_var("EXT_SUFFIX")
PYTHON_INCLUDES = tuple({f"-I{sysconfig.get_path(k)}": 0 for k in ("include", "platinclude")})

# Last on every command line. Contraction is off because a fused a * a - b * b is not 0 at a == b.
_SEMANTICS = (
    "-fPIC", "-fvisibility=hidden", "-fwrapv", "-fno-strict-aliasing", "-fno-fast-math",
    "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off", "-Wno-psabi",
    "-Werror=implicit-function-declaration",
)  # fmt: skip
_AVX2 = ("-mavx2", "-mfma")
_X86_ISAS = {
    "baseline": (),
    "avx2": _AVX2,
    "avx512": (*_AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"),
}
_BREAKS_NAN = "it breaks NaN handling, and can flush subnormals for the whole process"
REFUSED_FLAGS = {
    "-ffast-math": _BREAKS_NAN,
    "-Ofast": _BREAKS_NAN,
    "-funsafe-math-optimizations": _BREAKS_NAN,
    "-ffinite-math-only": "it breaks NaN handling",
    "-march=native": "the package would crash on other processors",
}


@dataclass(frozen=True)
class Toolchain:
    command: tuple[str, ...]
    identity: str  # changes when the compiler or its target does
    target: str
    compile_flags: tuple[str, ...]
    link_flags: tuple[str, ...]

    @classmethod
    def find(cls) -> Toolchain:
        """Honours CC, CFLAGS and LDFLAGS."""
        built_with = shlex.split(sysconfig.get_config_var("CC") or "cc")[0]
        command = _words("CC") or (built_with if shutil.which(built_with) else "cc",)
        try:
            version = run([*command, "--version"], "asking the C compiler for its version")
            target = run([*command, "-dumpmachine"], "asking the C compiler for its target")
        except BuildError:
            raise BuildError(
                f"there is no working C compiler '{command[0]}'. Install GCC or Clang, set CC, "
                "or use NumPy kernels with `opgen build --no-native`"
            ) from None
        return cls(command, version + target, target, _words("CFLAGS"), _words("LDFLAGS"))

    @property
    def isas(self) -> dict[str, tuple[str, ...]]:
        """The instruction sets that formulas are compiled for. The engine picks one at run time."""
        return _X86_ISAS if self.target.startswith(("x86_64", "amd64")) else {"baseline": ()}

    def compiler(self, flags: Sequence[str]) -> list[str]:
        return [*self.command, f"-I{INCLUDE}", *flags, *self.compile_flags, *_SEMANTICS]

    def link(self, objects: Sequence[Path], flags: Sequence[str], output: Path) -> None:
        kind = (
            ["-bundle", "-undefined", "dynamic_lookup"] if sys.platform == "darwin" else ["-shared"]
        )
        inputs = [*map(str, objects), *flags, *self.link_flags, "-lm", "-pthread"]
        run([*self.command, *kind, *inputs, "-o", str(output)], "linking")


def _words(variable: str) -> tuple[str, ...]:
    try:
        words = shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise BuildError(f"cannot read {variable}: {error}") from None
    return tuple(word for word in words if word not in REFUSED_FLAGS)


def run(command: Sequence[str], doing: str) -> str:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
    except OSError as error:
        raise BuildError(f"{doing} failed: {error}") from None
    if done.returncode:
        lines = (done.stderr or done.stdout).strip().split("\n")
        raise BuildError("\n".join([f"{doing} failed:", *lines[:40]]))
    return done.stdout
