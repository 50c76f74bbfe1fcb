"""Builds that are killed, run out of space or meet each other: a whole package always imports."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from opgen_build import files, output
from specs_and_build.project import SPEC, contents, edit_unnoticed, import_package, op, run
from support import ROOT, command_after

pytestmark = pytest.mark.slow

OBJECTS = Path("generated/.opgen-cache/myops/native")
VALUE = "print(myops.f(1.0))"
LAST_ARGUMENT = "for out; do :; done"


def triple(project):
    edit_unnoticed(project.root / SPEC, "2 * x", "3 * x")


def wait_for(path):
    deadline = time.monotonic() + 600
    while not os.path.exists(path):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def when(word, commands):
    """Shell text for a compiler that is given `word`. `$out` is the file that it should write."""
    return f'case " $* " in *" {word} "*) {LAST_ARGUMENT}; {commands};; esac'


def start(*flags, before_cc="", first="pass", **options):
    environment = os.environ | {"BEFORE_CC": before_cc}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*command_after(first), "build", *flags]
    return subprocess.Popen(command, env=environment, **pipes, **options)


@pytest.mark.parametrize(
    ("scenario", "fault", "stride"),
    [
        ("rebuild", "kill", 5),
        ("rebuild", "full", 7),
        ("foreign", "kill", 7),
        ("foreign", "full", 9),
        ("unswappable", "interrupt", 19),
        ("first-native", "kill", 13),
        ("load", "kill", 19),
        ("init", "kill", 3),
        ("init", "full", 3),
    ],
)
def test_a_command_that_is_cut_short(tmp_path, scenario, fault, stride):
    """A stride of 1 tries every point; see interruptions.py."""
    path = os.pathsep.join([str(ROOT / "tests"), *sys.path])
    command = [sys.executable, "-m", "specs_and_build.interruptions", scenario, fault, str(stride)]
    environment = os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert int(done.stdout) >= 3


def test_compilers_and_linkers_that_fail(compiled, monkeypatch):
    triple(compiled)
    before = contents(compiled.package)
    for word, commands, message in [
        ("-c", 'echo half > "$out"; kill -9 $$', "./cc was stopped by signal 9"),
        ("-c", 'echo half > "$out"; exit 3', "./cc said nothing, and ended with status 3"),
        ("-c", ': > "$out"; exit 0', "reported no error, but did not write"),
        ("-lm", 'echo half > "$out"; echo no room >&2; exit 1', "linking failed:\nno room"),
    ]:
        monkeypatch.setenv("BEFORE_CC", when(word, commands))
        result = run("build")
        assert message in result.stderr
        assert (result.exit_code, contents(compiled.package)) == (1, before)
    monkeypatch.delenv("BEFORE_CC")
    compiled.build()
    assert compiled.python(VALUE) == "3.0"


def test_a_compiler_that_outlives_its_build(compiled):
    """It spoils its output just as the next build's compiler has written the same object."""
    triple(compiled)
    orphan = (
        'mkdir first || exit 1; echo half > "$out"; kill -9 $PPID; '
        'while [ ! -e go ]; do sleep 0.02; done; echo rest > "$out"; touch gone; exit'
    )
    release = 'cc "$@"; touch go; while [ ! -e gone ]; do sleep 0.02; done; exit'
    try:
        with start(before_cc=when("-DOG_ISA=baseline", orphan)) as killed:
            assert killed.wait() == -signal.SIGKILL
        with start(before_cc=when("-DOG_ISA=baseline", release)) as second:
            assert second.communicate()[1] == ""
    finally:
        Path("go").touch()
    assert compiled.python(VALUE) == "3.0"
    assert not list(OBJECTS.glob(".*"))


def test_control_c_while_compiling(compiled):
    triple(compiled)
    before = contents(compiled.package)
    slow = when("-DOG_ISA=baseline", 'echo half > "$out"; touch started; exec sleep 600')
    as_on_a_terminal = "signal.signal(signal.SIGINT, signal.default_int_handler)"
    with start(before_cc=slow, first=as_on_a_terminal, start_new_session=True) as build:
        wait_for("started")
        os.killpg(build.pid, signal.SIGINT)
        assert build.communicate()[1].strip() == "Aborted!"
    assert (build.returncode, contents(compiled.package)) == (1, before)


def test_files_that_cannot_grow(compiled):
    triple(compiled)
    before = contents(compiled.package)
    for size in 0, 20_000:
        with start(first=f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))") as build:
            said = build.communicate()[1]
        assert f"File too large: '{compiled.root}" in said or "File size limit exceeded" in said
        assert said.startswith("opgen: error: ") and "Traceback" not in said
        assert (build.returncode, contents(compiled.package)) == (1, before)
    compiled.build()
    assert compiled.python(VALUE) == "3.0"


def test_a_cache_that_a_power_cut_has_damaged(compiled):
    before = contents(compiled.package)
    next(compiled.package.glob("*.so")).write_bytes(b"")
    (table,), (binary,) = OBJECTS.glob("table-*.o"), OBJECTS.glob("native-*.so")
    table.write_bytes(b"")  # which a linker accepts
    binary.write_bytes(bytes(binary.stat().st_size))
    next(OBJECTS.glob("table-*.c")).write_text("")
    next(OBJECTS.glob("probe-*.so.sha256")).write_text("")
    compiled.build()
    assert contents(compiled.package) == before


def test_a_package_is_on_the_disk_before_it_is_in_place(project, monkeypatch):
    flushed, unflushed = set(), []
    project.load(op(formula="y = 2 * x"))

    def exchange(stage, folder):
        unflushed.append({path.stat().st_ino for path in (stage, *stage.iterdir())} - flushed)
        return files.exchange(stage, folder)

    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.add(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(output, "exchange", exchange)
    project.load(op(formula="y = 3 * x"))
    assert unflushed == [set()]


def test_a_file_that_is_saved_just_before_the_swap_is_kept(project, monkeypatch):
    def exchange(stage, folder):
        project.write(folder / "notes/todo.txt", "mine")
        return files.exchange(stage, folder)

    project.load(op(formula="y = 2 * x"))
    monkeypatch.setattr(output, "exchange", exchange)
    assert project.load(op(formula="y = 3 * x")).f(1.0) == 3
    assert (project.package / "notes/todo.txt").read_text() == "mine"


def test_a_build_that_waits_says_so_and_reads_the_newest_specs(project):
    project.load(op(formula="y = 2 * x"))
    with output.Destination(Path("generated"), "myops").locked(pytest.fail):
        builds = [start("--no-native") for _ in range(2)]
        for build in builds:
            assert "waiting for another build" in build.stderr.readline()
        triple(project)
    said = sorted(build.communicate()[0].split(", ")[1] for build in builds)
    assert said[0] == "1 file changed" and said[1].startswith("up to date")
    assert import_package(project.package).f(1.0) == 3


def test_two_compiled_builds_of_different_specs(compiled):
    for factor in 3, 4:
        compiled.write(
            f"{factor}/ops.yaml", op(formula=f"y = {factor} * x", dtype_formats="float64")
        )
    builds = [start("3"), start("4")]
    assert [(build.communicate(), build.returncode)[1] for build in builds] == [0, 0]
    factor = round(float(compiled.python(VALUE)))
    assert "up to date" in compiled.build(factor)


def test_a_child_that_inherits_the_lock_does_not_keep_it(tmp_path):
    code = (
        "import os, pathlib, sys; from opgen_build.files import locked\n"
        "reader, writer = os.pipe()\n"
        "with locked(pathlib.Path('lock'), print):\n"
        "    if not os.fork(): os.close(writer); os.read(reader, 1); os._exit(0)\n"
        "with locked(pathlib.Path('lock'), lambda: sys.exit('held')): pass"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
