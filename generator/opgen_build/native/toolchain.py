"""The C compiler, and the flags that opgen gives it."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..diagnostics import BuildError
from ..files import content_hash
from . import glibc
from .settings import REFUSED_FLAGS

INCLUDE = Path(__file__).parent / "include"
EXTENSION_SUFFIX: str = sysconfig.get_config_var("EXT_SUFFIX")
PYTHON_INCLUDES = tuple({f"-I{sysconfig.get_path(k)}": 0 for k in ("include", "platinclude")})

# Last on every command line. Contraction is off because a fused a * a - b * b is not 0 at a == b.
_SEMANTICS = (
    "-fPIC", "-fvisibility=hidden", "-fwrapv", "-fno-strict-aliasing", "-fno-fast-math",
    "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off", "-Wno-psabi",
    "-Werror=implicit-function-declaration",
)  # fmt: skip
# Work of GCC that slows a build, and gains generated kernels next to nothing.
_GCC_SHORTCUTS = (
    "-ftrack-macro-expansion=0", "--param=ggc-min-heapsize=500000", "-fno-schedule-insns2",
    "-fno-ipa-icf", "-fno-tree-pta", "-fno-crossjumping", "-fno-tree-tail-merge",
    "-fno-store-merging",
)  # fmt: skip
_AVX2 = ("-mavx2", "-mfma")
_X86_ISAS = {
    "baseline": ("-O1",),  # few processors run it, and this nearly halves its time to build
    "avx2": _AVX2,
    "avx512": (*_AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"),
}
# Environment variables that steer GCC, Clang or the linker as flags do.
_VARIABLES = (
    "CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX",
    "CCC_OVERRIDE_OPTIONS", "SDKROOT", "MACOSX_DEPLOYMENT_TARGET",
)  # fmt: skip
# In bytes. A larger file counts by its size: some builds of Clang would take longer to hash than to
# run.
_HUGE = 2**25


@dataclass(frozen=True)
class Toolchain:
    command: tuple[str, ...]
    identity: str  # changes when the compiler, its target or its environment does
    target: str
    compile_flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    oldest_glibc: int | None

    @classmethod
    def find(cls) -> Toolchain:
        """Finds the C compiler. Honours CC, CFLAGS, LDFLAGS and OPGEN_GLIBC."""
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
        programs = named_files([shutil.which(word) or word for word in command])
        identity = repr((version, target, programs, [os.environ.get(name) for name in _VARIABLES]))
        flags, floor = _words("CFLAGS"), glibc.wanted()
        if floor is not None:
            identity = f"{identity} {floor}"
        return cls(command, identity, target, flags, _words("LDFLAGS"), floor)

    @property
    def isas(self) -> dict[str, tuple[str, ...]]:
        """The instruction sets that formulas are compiled for. The engine picks one at run time."""
        return _X86_ISAS if self.target.startswith(("x86_64", "amd64")) else {"baseline": ()}

    def for_formulas(self, isa: str) -> list[str]:
        """The flags of a formula's kernels."""
        shortcuts = _GCC_SHORTCUTS if "Free Software Foundation" in self.identity else ()
        return ["-O2", "-pipe", *shortcuts, f"-DOG_ISA={isa}", *self.isas.get(isa, ())]

    def compiler(self, flags: Sequence[str]) -> list[str]:
        own = [f"-I{INCLUDE}", f"-ffile-prefix-map={INCLUDE}=."]
        return [*self.command, *own, *flags, *self.compile_flags, *_SEMANTICS]

    def key(self, flags: Sequence[str]) -> object:
        """The cache key of `compiler(flags)`, which is the same wherever opgen is installed."""
        words = [*self.command, *flags, *self.compile_flags, *_SEMANTICS]
        return self.identity, words, named_files([*flags, *self.compile_flags])

    def link(self, objects: Sequence[Path], flags: Sequence[str], output: Path) -> None:
        self._link(objects, flags, output)
        if (floor := self.oldest_glibc) is None or not self._too_new(output, floor):
            return
        with tempfile.TemporaryDirectory() as folder:
            self._link(self._for_older_glibc(objects, floor, Path(folder)), flags, output)
        if names := self._too_new(output, floor):
            raise BuildError(
                f"OPGEN_GLIBC is 2.{floor}, but the binary needs {', '.join(names)}. Raise it, "
                "or build on a system with that glibc"
            )

    def _too_new(self, binary: Path, floor: int) -> list[str]:
        needs = glibc.needs(described(binary)).items()
        return [f"{name} of glibc 2.{release}" for name, release in needs if release > floor]

    def _for_older_glibc(self, objects: Sequence[Path], floor: int, folder: Path) -> list[Path]:
        """Copies of the objects that call older versions of glibc's functions, which it keeps."""
        older: dict[str, str] = {}
        for library in "libc.so.6", "libm.so.6":
            path = run([*self.command, f"-print-file-name={library}"], "looking for glibc").strip()
            older |= glibc.older_versions(described(Path(path)), floor)
        copies = [folder / f"{index}.o" for index in range(len(objects))]
        for source, copy in zip(objects, copies, strict=True):
            called = run(["nm", "--undefined-only", "-P", str(source)], "listing an object's calls")
            names = {line.split()[0] for line in called.splitlines()} & older.keys()
            renames = [f"--redefine-sym={name}={older[name]}" for name in sorted(names)]
            run(["objcopy", *renames, str(source), str(copy)], "choosing older glibc functions")
        return copies

    def _link(self, objects: Sequence[Path], flags: Sequence[str], output: Path) -> None:
        kind = (
            ["-bundle", "-undefined", "dynamic_lookup"] if sys.platform == "darwin" else ["-shared"]
        )
        inputs = [*map(str, objects), *flags, *self.link_flags, "-lm", "-pthread"]
        run([*self.command, *kind, *inputs, "-o", str(output)], "linking")


def described(binary: Path) -> str:
    """An ELF file's dynamic symbols, their versions, and the libraries that it needs."""
    command = ["readelf", "--wide", "--dyn-syms", "--version-info", "--dynamic", str(binary)]
    return run(command, f"reading {binary.name} with readelf")


def _words(variable: str) -> tuple[str, ...]:
    try:
        words = shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise BuildError(f"cannot read {variable}: {error}") from None
    return tuple(word for word in words if word not in REFUSED_FLAGS)


def named_files(words: Sequence[str]) -> list[str | int | None]:
    """Hashes of the files that a command names, as in `libm.a`, `@flags` or `-Wl,-T,script`."""
    names = (name for word in words for name in dict.fromkeys([word, *re.split("[,=@]", word)]))
    sizes = ((name, os.path.getsize(name)) for name in names if os.path.isfile(name))
    return [size if size > _HUGE else content_hash(Path(name)) for name, size in sizes]


def run(command: Sequence[str], doing: str) -> str:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="backslashreplace", check=False
        )
    except OSError as error:
        raise BuildError(f"{doing} failed: {error}") from None
    if done.returncode:
        raise failure(doing, done)
    return done.stdout


def failure(doing: str, done: subprocess.CompletedProcess[str]) -> BuildError:
    status, said = done.returncode, (done.stderr or done.stdout).strip().splitlines()[:40]
    if status < 0:
        said.append(f"{done.args[0]} was stopped by signal {-status}: {signal.strsignal(-status)}")
    lines = said or [f"{done.args[0]} said nothing, and ended with status {status}"]
    return BuildError("\n".join([f"{doing} failed:", *lines]))
