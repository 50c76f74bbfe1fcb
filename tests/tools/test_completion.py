"""Click's completion protocol, as a shell drives it."""

import os
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

from opgen_build.cli import main
from specs_and_build.project import SPEC, op
from support import DESIGN_SPECS


def answer(**env):
    result = CliRunner().invoke(main, prog_name="opgen", env=env, catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout


def offered(line):
    position = str(len(line.split(" ")) - 1)
    text = answer(_OPGEN_COMPLETE="bash_complete", COMP_WORDS=line, COMP_CWORD=position)
    return [entry.removeprefix("plain,") for entry in text.split()]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("opgen s", ["schema", "show"]),
        ("opgen show ", ["bessel_j0", "gelu", "moving_sum", "rms_norm"]),
        ("opgen bench r", ["rms_norm"]),
        ("opgen show --kernel R", ["RmsNorm"]),
        ("opgen show _i", ["_inner"]),
        ("opgen show gelu --k", ["--kernel"]),
        ("opgen show gelu op", ["file,op"]),
    ],
)
def test_what_is_offered(project, line, expected):
    project.write(SPEC, DESIGN_SPECS.read_text() + op("_inner"))
    assert offered(line) == expected


def test_faults_are_silent(project):
    assert offered("opgen show ") == []
    project.write(SPEC, op("sound") + op("faulty", formla="y = x") + op("'no name'"))
    project.write("op_specs/unparsed.yaml", "{")
    assert offered("opgen show ") == ["faulty", "sound"]
    project.write("pyproject.toml", "[")
    assert offered("opgen show ") == []


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_a_script(shell):
    assert f"_OPGEN_COMPLETE={shell}_complete" in answer(_OPGEN_COMPLETE=f"{shell}_source")


def test_in_bash(project):
    project.write(SPEC, DESIGN_SPECS.read_text())
    project.write("bin/opgen", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m opgen_build "$@"')
    (project.root / "bin" / "opgen").chmod(0o755)
    script = """
        eval "$(_OPGEN_COMPLETE=bash_source opgen)"
        COMP_WORDS=(opgen show mov) COMP_CWORD=2
        _opgen_completion opgen
        echo "${COMPREPLY[@]}"
    """
    env = os.environ | {"PATH": f"{project.root / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=env, text=True) == "moving_sum\n"
