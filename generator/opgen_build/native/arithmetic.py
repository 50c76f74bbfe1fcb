"""Tests that a binary keeps IEEE floating-point arithmetic, and refuses it otherwise.

Checking the flags would not do: they have many spellings, and hide in wrappers and libraries.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ..diagnostics import BuildError
from .cache import Cache, digest
from .toolchain import Toolchain, run

_PROBE = r"""
__attribute__((visibility("default"))) const char *opgen_fault(void);

static volatile double zero = 0, one = 1, three = 3, tiny = 1e-308, huge = 1e17, seen;
static volatile long double long_one = 1, long_step = __LDBL_EPSILON__;

const char *opgen_fault(void) {
    double nan = zero / zero, big = huge;
    seen = tiny / 100;
    if (sizeof 0.1 != sizeof(double)) return "round constants to float32";
    if (!__builtin_isnan(nan) || !__builtin_isinf(one / zero)) return "ignore NaN and infinity";
    if (seen == 0) return "flush subnormals to zero, for the whole process";
    if (long_one + long_step == long_one) return "shorten long doubles, for the whole process";
    if ((one + big) - big != 0) return "reorder arithmetic, or keep excess precision";
    seen = -zero + 0.0;
    if (one / seen < 0) return "ignore the sign of zero";
    if (three / 10 != 0.3) return "divide inexactly";
    return "";
}
"""
# A script that prints the probe's verdict and why the binary does not load. NULs separate them from
# anything else that is printed.
_TRIAL = """
import ctypes, os, sys
try:
    reason = ctypes.CDLL(sys.argv[1], os.RTLD_NOW) and ""
except OSError as error:
    reason = str(error).removeprefix(sys.argv[1] + ": ")
probe = ctypes.CDLL(sys.argv[2]).opgen_fault
probe.restype = ctypes.c_char_p
print("", probe().decode(), reason, "", sep="\\0", flush=True)
"""


def build_probe(toolchain: Toolchain, flags: Sequence[str], cache: Cache) -> Path:
    """A small library that is compiled as the kernels are, and tests their arithmetic."""
    source, flags = cache.text("probe", ".c", _PROBE), ["-O2", *flags, "-w"]

    def write(output: Path) -> None:
        # Not linked with `flags`, which may name the project's libraries or hide the probe's name.
        compiled, doing = str(output.with_suffix(".o")), "trying the C compiler"
        run([*toolchain.compiler(flags), "-c", str(source), "-o", compiled], doing)
        run([*toolchain.compiler(["-w"]), "-shared", compiled, "-o", str(output)], doing)

    return cache.make(f"probe-{digest(toolchain.key(flags), _PROBE)}.so", write)


def try_loading(binary: Path, probe: Path) -> str:
    """Loads the binary in a new process, and returns why that fails, or "".

    Raises if the probe finds its arithmetic broken.
    """
    command = [sys.executable, "-I", "-S", "-c", _TRIAL, *map(os.path.abspath, (binary, probe))]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        return done.stderr.strip().rpartition("\n")[2] or f"it ends with status {done.returncode}"
    *_, fault, reason, _ = f"\0\0{done.stdout}".split("\0")
    if fault:
        raise BuildError(
            f"the compiled code would {fault}. Look for a flag such as -ffast-math in CC, CFLAGS, "
            "LDFLAGS and [tool.opgen.c], and for a library that was linked with one"
        )
    return reason
