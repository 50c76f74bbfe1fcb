"""No setting spoils arithmetic, goes unnoticed, or leads a build out of its folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opgen_build
from opgen_build.diagnostics import BuildError
from opgen_build.native import extension
from opgen_build.native.arithmetic import build_probe, try_loading
from opgen_build.native.cache import Cache
from opgen_build.native.toolchain import Toolchain
from specs_and_build.project import SPEC, contents, edit_unnoticed, op, run

pytestmark = pytest.mark.slow

SUBNORMAL = "import numpy as np; print((np.array([1e-308]) / 100).view('i8'), myops.f(np.nan))"
FLUSHER = """
__attribute__((constructor)) static void flush(void) {
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#else
    __asm__ volatile("msr fpcr, %0" : : "r"(1ul << 24));
#endif
}
"""


def cc(*arguments):
    subprocess.run(["./cc", "-fPIC", *arguments], check=True)


def test_fast_math_in_the_environment_is_dropped(compiled, monkeypatch):
    for variable in "CFLAGS", "LDFLAGS":
        monkeypatch.setenv(variable, "-Ofast -ffast-math -funsafe-math-optimizations")
    monkeypatch.setenv("CC", "./cc -ffast-math")
    assert "up to date" in compiled.build()
    assert compiled.python(SUBNORMAL) == "[20240225330731] nan"


def test_code_that_flushes_subnormals_is_never_linked_in(compiled, monkeypatch):
    """As a linker does for any spelling of -ffast-math, before GCC 13."""
    compiled.write("flush.c", FLUSHER)
    cc("-c", "flush.c")
    cc("-shared", "flush.c", "-o", "libflush.so")
    compiled.write("flags", "flush.o")
    before = contents(compiled.package)
    for flags in "@flags", f"-L. -Wl,--no-as-needed,-rpath,{compiled.root} -lflush":
        monkeypatch.setenv("LDFLAGS", flags)
        result = run("build")
        assert "would flush subnormals to zero, for the whole process" in result.stderr
        assert (result.exit_code, contents(compiled.package)) == (1, before)


@pytest.mark.parametrize(
    ("appended", "fault"),
    [
        ("", None),
        ("-ffast-math", "ignore NaN"),
        ("-ffinite-math-only", "ignore NaN"),
        ("-fassociative-math -fno-signed-zeros", "reorder arithmetic"),
        ("-fno-signed-zeros", "ignore the sign of zero"),
        ("-freciprocal-math", "divide inexactly"),
    ],
)
def test_a_wrapper_that_has_the_last_word(project, monkeypatch, appended, fault):
    project.write("wrapper", f'exec {os.environ.get("CC", "cc")} "$@" {appended}')
    monkeypatch.setenv("CC", "sh wrapper")
    # opgen's own flags come after these, and undo them.
    flags = ["-fassociative-math", "-fno-signed-zeros", "-freciprocal-math"]
    probe = build_probe(Toolchain.find(), flags, Cache(project.root / "cache"))
    if fault is None:
        assert try_loading(probe, probe) == ""
    else:
        with pytest.raises(BuildError, match=f"would {fault}"):
            try_loading(probe, probe)


@pytest.mark.parametrize("flags", ["-L. -Wl,-u,kept -lkept", "-Wl,-u,kept libkept.a"])
def test_an_edited_static_library(compiled, monkeypatch, flags):
    monkeypatch.setenv("LDFLAGS", flags)
    for text in "first text", "other text":
        compiled.write("kept.c", f'const char kept[] = "{text}";')
        cc("-c", "kept.c")
        subprocess.run(["ar", "rcs", "libkept.a", "kept.o"], check=True)
        os.utime("libkept.a", (0, 0))
        compiled.build()
        assert text.encode() in next(compiled.package.glob("*.so")).read_bytes()


def test_the_projects_flags_may_name_its_libraries_and_hide_symbols(compiled):
    compiled.write("lib/kept.c", "int kept;")
    cc("-shared", "lib/kept.c", "-o", "lib/libkept.so")
    compiled.write("exports", "{ global: PyInit__native; local: *; };")
    flags = "-lkept -Wl,--version-script=exports"
    compiled.write("pyproject.toml", f"[tool.opgen.c]\nlibrary_dirs = 'lib'\nflags = '{flags}'")
    compiled.build()
    assert compiled.python("print(myops.f(1.0))") == "2.0"


def test_all_that_steers_the_compiler_is_in_an_objects_key(compiled, monkeypatch):
    compiled.write("flags", "-DA=1")
    monkeypatch.setenv("CFLAGS", "@flags")
    keys = [Toolchain.find().key([])]
    for change in (
        lambda: edit_unnoticed(compiled.root / "flags", "1", "2"),
        lambda: edit_unnoticed(compiled.root / "cc", "BEFORE", "before"),
        lambda: monkeypatch.setenv("CPATH", "headers"),
    ):
        change()
        keys.append(Toolchain.find().key([]))
    assert len(set(map(repr, keys))) == 4


def test_a_source_that_is_saved_while_it_is_compiled(compiled, monkeypatch):
    compiled.write("pyproject.toml", '[tool.opgen.c]\nsources = ["a.c"]')
    compiled.write("a.c", '#include "a.h"\nconst char kept[] = TEXT;')
    compiled.write("a.h", '#define TEXT "first text"')

    def save_and_run(command, doing, run=extension.run):
        if "a.c" in command and "-c" in command:
            edit_unnoticed(compiled.root / "a.h", "first", "other")
        return run(command, doing)

    with monkeypatch.context() as patch:
        patch.setattr(extension, "run", save_and_run)
        compiled.build()
    edit_unnoticed(compiled.root / "a.h", "other", "first")
    compiled.build()
    assert b"first text" in next(compiled.package.glob("*.so")).read_bytes()


def test_a_moved_opgen_compiles_nothing_until_a_header_changes(compiled):
    copy = compiled.root / "moved" / "opgen_build"
    shutil.copytree(Path(opgen_build.__file__).parent, copy, ignore=lambda *_: ["__pycache__"])
    compiled.write(SPEC, (compiled.root / SPEC).read_text() + "  doc: New words.\n")
    command = [sys.executable, "-B", "-m", "opgen_build", "build"]
    options = {"env": os.environ | {"PYTHONPATH": str(copy.parent)}, "text": True}
    assert " 0 compiled" in subprocess.check_output(command, **options)
    edit_unnoticed(
        copy / "native/include/opgen_kernel.h", "#include <stddef.h>", "#error it was seen "
    )
    assert "it was seen" in subprocess.run(command, capture_output=True, **options).stderr


@pytest.mark.parametrize(
    "settings",
    [
        *(f"package = '{name}'" for name in ("../up", "/tmp", "a/b", ".", "..", "", "a.b")),
        f"package = '{'a' * 300}'",
        'package = "a\\n"',
        'output = "a\\u0000"',
        'specs = ["a\\u0000"]',
        "output = 'loop'",
    ],
    ids=lambda settings: settings[:20],
)
def test_a_setting_that_names_no_place_writes_nothing(project, settings):
    project.write(SPEC, op())
    project.write("pyproject.toml", f"[tool.opgen]\n{settings}")
    os.symlink("loop", "loop")
    before = contents(project.root)
    result = run("build")
    assert result.exit_code == 1 and result.stderr.startswith("opgen: error: ")
    assert contents(project.root) == before


def test_an_edited_manifest_reaches_no_file_outside_the_package(project):
    project.load(op(numpy="y = x"))
    project.write("generated/beside.txt", "mine")
    (project.package / "link").symlink_to(project.root / "op_specs")
    with (project.package / "opgen-files.txt").open("a") as manifest:
        manifest.write(f"../beside.txt\nlink/ops.yaml\n{project.root / SPEC}\n")
    project.load(op(numpy="y = -x"))
    assert os.path.exists("generated/beside.txt") and os.path.exists(SPEC)
