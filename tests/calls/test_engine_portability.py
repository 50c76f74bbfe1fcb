import shutil
import subprocess

import pytest

from support import ROOT


@pytest.mark.parametrize("compiler", ["gcc", "clang", "aarch64-linux-gnu-gcc"])
def test_the_engine_compiles_without_warnings(compiler):
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    include = ROOT / "generator" / "opgen_build" / "native" / "include"
    command = [compiler, "-Wall", "-fsyntax-only", f"-I{include}"]
    sources = sorted((ROOT / "runtime" / "engine").glob("*.c"))
    done = subprocess.run([*command, *sources], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
