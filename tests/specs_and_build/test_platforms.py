"""A wheel's tag names the systems on which its binary loads, and OPGEN_GLIBC makes those more."""

import math
import os
import platform
import re
import subprocess
import sys

import pytest
from hatchling.builders.macos import process_macos_plat_tag
from hatchling.builders.wheel import WheelBuilder

from opgen_build.diagnostics import BuildError
from opgen_build.native.toolchain import Toolchain
from opgen_build.project.tags import wheel_tag
from specs_and_build.project import SPEC, op, run

pytestmark = pytest.mark.slow

LIBC, VERSION = platform.libc_ver()
INSTALLED = int(VERSION.split(".")[1]) if LIBC == "glibc" else 0
with_new_glibc = pytest.mark.skipif(INSTALLED < 34, reason="needs functions of glibc 2.34")

PROJECT = """
[project]
name = "myops"
version = "1"
[tool.hatch.build.hooks.opgen]
"""
THREADS = """
#include <pthread.h>
static void *work(void *data) { return data; }
int start(pthread_t *thread) { return pthread_create(thread, 0, work, 0); }
"""


def needed_glibc(binary):
    """From the table of versions, which is what the loader checks."""
    headers = subprocess.check_output(["objdump", "-p", binary], text=True)
    return max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers)))


def linked(project, source, *flags):
    project.write("a.c", source)
    toolchain = Toolchain.find()
    subprocess.run([*toolchain.compiler([]), "-c", "a.c", "-o", "a.o"], check=True)
    toolchain.link([project.root / "a.o"], flags, binary := project.root / "a.so")
    return binary


@with_new_glibc
def test_the_tag_follows_the_setting_and_so_does_the_binary(project, monkeypatch):
    project.write("pyproject.toml", PROJECT)
    project.write(SPEC, op(formula="y = erf(x) + x ** x", dtype_formats="float64"))
    for setting, floor in ("", 28), ("2.31", 31), ("2.17", 17):
        monkeypatch.setenv("OPGEN_GLIBC", setting)
        (wheel,) = WheelBuilder(str(project.root)).build(versions=["standard"])
        assert wheel.endswith(f"-manylinux_2_{floor}_{platform.machine()}.whl")
        assert needed_glibc(*project.package.glob("*.so")) <= floor
        found = float(project.python("print(myops.f(0.5))"))
        assert found == pytest.approx(math.erf(0.5) + 0.5**0.5, rel=1e-15)


@with_new_glibc
def test_threads_need_no_new_glibc(project, monkeypatch):
    assert needed_glibc(linked(project, THREADS)) == 34
    monkeypatch.setenv("OPGEN_GLIBC", "2.17")
    assert needed_glibc(linked(project, THREADS)) <= 17


@with_new_glibc
def test_a_function_with_no_older_version_is_named(project, monkeypatch):
    source = "int gettid(void); int f(void) { return gettid(); }"
    binary = linked(project, source)
    monkeypatch.setenv("OPGEN_GLIBC", "2.28")
    with pytest.raises(BuildError, match=r"is 2\.28, but the binary needs gettid of glibc 2\.30"):
        linked(project, source)
    tag = wheel_tag(lambda: f"py3-none-linux_{platform.machine()}", [binary], pytest.fail)
    assert tag == f"py3-none-manylinux_2_30_{platform.machine()}"


@with_new_glibc
def test_a_wheel_that_needs_another_library_is_not_manylinux(project):
    linked(project, '__attribute__((visibility("default"))) int kept;').rename("libkept.so")
    binary = linked(project, "extern int kept; int f(void) { return kept; }", "-L.", "-lkept")
    own, warnings = f"py3-none-linux_{platform.machine()}", []
    assert wheel_tag(lambda: own, [binary], warnings.append) == own
    assert warnings == ["the wheel needs glibc 2.28 and libkept.so, which its tag cannot say"]


@pytest.mark.parametrize("setting", ["28", "2.5", "2.28.1", "old"])
def test_a_setting_that_is_no_version_is_refused(project, monkeypatch, setting):
    project.write(SPEC, op(formula="y = x"))
    monkeypatch.setenv("OPGEN_GLIBC", setting)
    assert "OPGEN_GLIBC must be a version of glibc from 2.17 on" in run("build").stderr


@pytest.mark.parametrize("flags", ["-arch x86_64", "-arch arm64 -arch x86_64"])
def test_archflags_reaches_neither_the_compiler_nor_the_tag(monkeypatch, flags):
    def hatchlings_tag():
        return "cp311-cp311-" + process_macos_plat_tag("macosx_14_0_arm64", compat=False)

    monkeypatch.setenv("ARCHFLAGS", flags)
    monkeypatch.delenv("MACOSX_DEPLOYMENT_TARGET", raising=False)
    assert "-arch" not in Toolchain.find().compiler([])
    warnings = []
    with monkeypatch.context() as mac:
        mac.setattr(sys, "platform", "darwin")
        mac.setattr(platform, "machine", lambda: "arm64")
        own, ours = hatchlings_tag(), wheel_tag(hatchlings_tag, [], warnings.append)
    assert own != ours == "cp311-cp311-macosx_14_0_arm64"
    assert warnings == [f"ARCHFLAGS is ignored, and the wheel is for {ours}"]
    assert os.environ["ARCHFLAGS"] == flags
