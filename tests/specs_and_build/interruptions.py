"""Cuts a command short at each of its changes to the disk, and looks at what is left.

    python -m specs_and_build.interruptions SCENARIO FAULT [STRIDE]

Run it in an empty folder, with tests/ on PYTHONPATH. It forks for every step, which is far
quicker than starting Python, and safe only in a process without pytest's threads.
"""

import errno
import functools
import importlib
import itertools
import os
import pickle
import shutil
import signal
import sys
import traceback
from pathlib import Path

import opgen._abi1  # noqa: F401  (once, for all the children)
from opgen_build import build, load, loading, output  # noqa: F401
from opgen_build.cli import main
from opgen_build.native import extension, toolchain, translate
from opgen_build.project import scaffold
from opgen_build.render.environment import environment
from specs_and_build.project import SPEC, Project, contents, op

HOME = Path.cwd()
ROOT, START, LOG, STRUCK, MEMO = (HOME / n for n in ("root", "start", "log", "struck", "memo"))
PROJECT = Project(ROOT)
_CREATING = {"open", "os.mkdir", "os.link", "os.fsync"}
_CHANGING = {*_CREATING, "os.rename", "os.remove", "os.rmdir", "ctypes.dlsym"}


def version(factor, name):
    """Both ops, and a helper of the same size, differ. Each has an op and a helper of its own."""
    return {
        SPEC: op(formula=f"y = {factor} * x", dtype_formats="float64")
        + op(name, imports=f"[common, {name}s]", numpy=f"y = x * common.K + {name}s.K"),
        "op_specs/common.py": f"K = {factor}",
        f"op_specs/{name}s/__init__.py": f"K = {factor}0",
    }


OLD, NEW = version(2, "old"), version(3, "new")
OLD_VALUES, NEW_VALUES = {"f": 2, "old": 22}, {"f": 3, "new": 33}


def values_of(package):
    return {name: getattr(package, name)(1.0) for name in package.__all__ if name.islower()}


def in_child(function):
    """Its exit status, what it printed, and what it returned."""
    reader, writer = os.pipe()
    if not (pid := os.fork()):
        status = 0
        for descriptor in 1, 2:
            os.dup2(os.open(LOG, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND), descriptor)
        try:
            os.chdir(ROOT)
            os.write(writer, pickle.dumps(function()))
        except SystemExit as done:
            status = done.code
        except BaseException:  # noqa: BLE001
            status = traceback.print_exc() or 99
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    os.close(writer)
    with open(reader, "rb") as pipe:
        result = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return status, LOG.read_text(), pickle.loads(result) if result else None


def succeeds(function):
    status, printed, result = in_child(function)
    assert status == 0, printed
    return result


def imported():
    sys.dont_write_bytecode = False
    sys.path.insert(0, "generated")
    return values_of(importlib.import_module("myops")) if PROJECT.package.exists() else None


def strike(fault, number):
    """At that change to the disk. A disk that is full stays so, but lets files be removed."""
    counter, struck = itertools.count(), []

    def hook(event, args):
        if event not in _CHANGING or (event == "os.mkdir" and os.path.exists(args[0])):
            return
        if event == "open" and (isinstance(args[0], int) or not args[2] & os.O_CREAT):
            return
        if struck and fault == "full" and event in _CREATING:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(args[0]))
        if struck or (fault == "full" and event not in _CREATING) or next(counter) != number:
            return
        STRUCK.touch()
        if event == "open" and number % 2:  # as if it came just after the file was opened
            os.close(os.open(args[0], args[2], 0o644))
        struck.append(True)
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "interrupt":
            raise KeyboardInterrupt
        hook(event, args)

    sys.addaudithook(hook)
    os.fsync = lambda descriptor: fault == "full" and sys.audit("os.fsync", descriptor)


class Building:
    def __init__(self, *traits):
        self.traits, self.flags = traits, [] if "native" in traits else ["--no-native"]
        self.foreign = {"notes/todo.txt": b"mine"} if "foreign" in traits else {}
        if "unswappable" in traits:
            output.exchange = lambda a, b: False

    def act(self):
        main(["build", *self.flags])

    def prepare(self):
        if "first" not in self.traits:
            write(OLD)
            succeeds(self.act)
            assert succeeds(imported) == OLD_VALUES
        write({f"generated/myops/{name}": data for name, data in self.foreign.items()} | NEW)

    def result(self):
        return contents(PROJECT.package), sorted(os.listdir(PROJECT.package))

    def inspect(self, status):
        before = None if "first" in self.traits else OLD_VALUES
        assert succeeds(imported) in ([before, NEW_VALUES] if status else [NEW_VALUES])
        assert self.foreign.items() <= contents(PROJECT.package).items()
        succeeds(self.act)
        assert succeeds(imported) == NEW_VALUES


class Loading:
    def act(self):
        try:
            return values_of(load(NEW[SPEC].partition("new:")[0]))
        except (OSError, KeyboardInterrupt) as error:  # a function's way to report them
            sys.exit(print(repr(error), "Aborted!", file=sys.stderr) or 1)

    def prepare(self):
        os.environ["XDG_CACHE_HOME"] = str(ROOT / "cache")
        succeeds(lambda: load(OLD[SPEC].partition("old:")[0]) and None)

    def result(self):
        files = contents(ROOT / "cache/opgen/packages")
        return {name: data for name, data in files.items() if "partial" not in name}

    def inspect(self, status):
        assert succeeds(self.act) == {"f": 3}


class Starting:
    def act(self):
        main(["init", "mine"])

    def prepare(self):
        scaffold._require_free = lambda name: None  # slow, and it only reads

    def result(self):
        return contents(ROOT / "mine")

    def inspect(self, status):
        if status and not (ROOT / "mine").exists():
            succeeds(self.act)


def write(files):
    for path, text in files.items():
        PROJECT.write(path, text)


def replayed(tool, output_of):
    """Runs a slow tool once for each output, whose name is a hash of its inputs."""

    def replay(*args):
        path = Path(output_of(*args))
        if not (MEMO / path.name).exists():
            tool(*args)
            shutil.copy(path, MEMO)
        path.write_bytes((MEMO / path.name).read_bytes())

    return replay


def save_time():
    MEMO.mkdir()
    os.fsync = lambda descriptor: None
    for name in environment().list_templates():
        environment().get_template(name)
    found = toolchain.Toolchain.find()
    toolchain.Toolchain.find = lambda: found
    toolchain.Toolchain.isas = {"baseline": ()}
    toolchain.Toolchain.link = replayed(toolchain.Toolchain.link, lambda *args: args[-1])
    extension.run = replayed(extension.run, lambda command, _: command[-1])
    extension.build_probe = lambda *_: MEMO
    extension.try_loading = lambda *_: ""
    extension.worker_count = lambda: 1
    translate._cython = replayed(translate._cython, lambda _, path: path)
    importlib.import_module("opgen_build.fingerprint").distributions = lambda name: ()
    translate.version = functools.cache(translate.version)


def sweep(scenario, fault, stride):
    """Returns the number of points that it tried."""
    save_time()
    ROOT.mkdir()
    scenario.prepare()
    shutil.copytree(ROOT, START)
    succeeds(scenario.act)
    scenario.inspect(0)
    expected = scenario.result()
    for number in itertools.count(0, stride):
        shutil.rmtree(ROOT)
        shutil.copytree(START, ROOT)
        STRUCK.unlink(missing_ok=True)
        status, printed, _ = in_child(lambda n=number: strike(fault, n) or scenario.act())
        if not STRUCK.exists():
            break
        print(f"{fault} at change {number}: status {status}: {printed}", file=sys.stderr)
        said = {"kill": "", "interrupt": "Aborted!", "full": "No space left on device"}[fault]
        assert "Traceback" not in printed and (said in printed or status == 0)
        scenario.inspect(status)
        assert scenario.result() == expected
    return number // stride


if __name__ == "__main__":
    name, fault, stride = [*sys.argv[1:], 1][:3]
    scenario = {"load": Loading, "init": Starting}.get(name, lambda: Building(*name.split("-")))
    print(sweep(scenario(), fault, int(stride)))
