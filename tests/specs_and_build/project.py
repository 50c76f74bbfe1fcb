"""Runs the `opgen` command in this process, which saves starting Python for each case."""

import importlib.util
import itertools
import os
import re
import subprocess
import sys
import textwrap
from typing import NamedTuple

from click.testing import CliRunner

from opgen_build.cli import main
from support import ROOT

SPEC = "op_specs/ops.yaml"
MINDSPORE = ROOT.parent / "shared" / "mindspore" / "op_yaml"
_NUMBERS = itertools.count()
_ERROR = re.compile(r"^(.+?):(\d+):(\d+): error: (.*)\n(?:  .*\n)*?  hint: (.+)$", re.MULTILINE)


class Error(NamedTuple):
    path: str
    line: int
    column: int
    message: str
    hint: str


def run(*args):
    """An exception that escapes the command fails the test."""
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


def errors(result):
    found = _ERROR.findall(result.stderr)
    return [Error(path, int(line), int(column), *rest) for path, line, column, *rest in found]


def op(name="f", args="x: tensor", returns="y: tensor", **keys):
    """The text of a spec. Each value is YAML, and `;` parts the arguments and the returns."""
    blocks = {"args": args.replace("; ", "\n"), "returns": returns.replace("; ", "\n")}
    lines = [f"{name}:"]
    for key, value in ({key: text for key, text in blocks.items() if text} | keys).items():
        key = key.rstrip("_")
        below = key in blocks or ("\n" in value and not value.startswith("|"))
        first, _, rest = (f"\n{value}" if below else value).partition("\n")
        lines += [f"  {key}: {first}".rstrip(), textwrap.indent(rest, "    ")]
    return "".join(f"{line}\n" for line in lines if line)


def import_package(folder):
    """Under a new name each time, so that a rebuilt package is read again."""
    name = f"built_{next(_NUMBERS)}"
    spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def mindspore_files():
    """All but the one that gives a key twice."""
    return [path for path in sorted(MINDSPORE.rglob("*.yaml")) if path.name != "trans_data_op.yaml"]


def contents(folder):
    files = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files if path.is_file()}


def edit_unnoticed(path, old, new):
    """Keeps the file's size and time."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


class Project:
    def __init__(self, root):
        self.root = root
        self.package = root / "generated" / "myops"

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text if isinstance(text, bytes) else text.encode())

    def check(self, specs):
        self.write(SPEC, specs)
        return run("check")

    def build(self, *flags):
        result = run("build", *flags)
        assert result.exit_code == 0, result.output
        return result.stdout

    def load(self, specs, *, native=False):
        self.write(SPEC, specs)
        self.build(*([] if native else ["--no-native"]))
        return import_package(self.package)

    def python(self, code):
        """What the code prints in a new process, with the package imported."""
        command = [sys.executable, "-c", f"import myops\n{code}"]
        done = subprocess.run(command, cwd=self.package.parent, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()
