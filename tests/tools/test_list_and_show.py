import shutil
import subprocess
import sys

import pytest

from opgen_build.cli import main
from specs_and_build.project import SPEC, op, run
from support import DESIGN_SPECS, ROOT, opgen

RENAMED = op("concat", function="{name: cat}", class_="{name: Join}", numpy="y = x")


def shown(*args):
    result = run("show", *args)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_list_has_a_line_for_each_op(project):
    project.write(SPEC, DESIGN_SPECS.read_text() + op("_inner", doc='"Two\\nlines.\\n\\nMore."'))
    assert [line.split() for line in run("list").stdout.splitlines()] == [
        line.split()
        for line in (
            "bessel_j0(x) numpy",
            "gelu(x) formula Gaussian error linear unit, tanh approximation.",
            "moving_sum(x, window, axis=-1) cython",
            "rms_norm(x, weight, eps=1e-06) formula",
            "_inner(x) declared Two lines.",
        )
    ]


def test_show_gives_both_signatures_and_the_dtypes():
    lines = [" ".join(line.split()) for line in shown("rms_norm", DESIGN_SPECS).splitlines()]
    assert lines[:3] == [
        "rms_norm(x, weight, eps=1e-06) -> y",
        "RmsNorm(eps=1e-06)(x, weight) -> y",
        f"{DESIGN_SPECS}:10:1",
    ]
    assert {"weight tensor[..., n]", "float32 float32 -> float32"} <= set(lines)


@pytest.mark.parametrize("name", ["concat", "cat", "Join"])
def test_any_name_finds_the_op(project, name):
    project.write("elsewhere/ops.yaml", RENAMED)
    project.write("pyproject.toml", '[tool.opgen]\nspecs = ["elsewhere"]')
    assert shown(name).startswith("cat(x) -> y\nJoin()(x) -> y\n")


@pytest.mark.parametrize("command", ["show", "bench"])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rms_nrom", "did you mean 'rms_norm'?"),
        ("gelo", "did you mean 'gelu'?"),
        ("Gelo", "did you mean 'Gelu'?"),
        ("", "see opgen list"),
        ("op_specs", "name the op first"),
    ],
)
def test_an_unknown_op(project, command, name, message):
    project.write(SPEC, DESIGN_SPECS.read_text())
    result = run(command, name)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


@pytest.mark.parametrize("command", [["list"], ["show", "f"], ["bench", "f"], ["docs"]])
def test_faults_are_reported_as_by_a_build(project, command):
    assert "there is no spec file or folder 'op_specs'" in run(*command).stderr
    project.write(SPEC, op(formla="y = x"))
    result = run(*command)
    assert (result.exit_code, result.stdout, result.stderr) == (1, "", run("build").stderr)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"formula": "y = sin(x)"}, "Derived from the formula.\n\n  x.grad = y.grad * cos(x)\n"),
        ({"formula": "y = exp(x)"}, "  x.grad = y.grad * y\n"),
        ({"formula": "y = rint(x)", "grad": "x.grad = y.grad"}, "spec.\n\n  x.grad = y.grad\n"),
        ({"numpy": "y = np.sin(x)"}, "tracing the numpy body when it runs.\n\n  y = np.sin(x)\n"),
        ({"cython": "y = x"}, "Add grad to its spec"),
        ({"formula": "y = x", "non-differentiable": "true"}, "count as constants"),
        ({"formula": "y = x", "dtype_formats": "int32"}, "no floating result"),
        ({"formula": "y = x", "vmap": "unsupported"}, "vmap raises"),
        ({}, "loops over the batch and warns"),
    ],
)
def test_rules(project, keys, expected):
    project.write(SPEC, op(**keys))
    assert expected in shown("f")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rms_norm", ["Kernel, in C", "k_rms_norm_backward_", "og_kernel OG_EXPORT("]),
        ("moving_sum", ["Kernel, in Cython", "_og_float32 total =", "nogil"]),
        ("bessel_j0", ["Kernel, in NumPy", "def numpy_bessel_j0(x):"]),
    ],
)
def test_kernels(name, expected):
    text = shown(name, DESIGN_SPECS, "--kernel")
    assert [part for part in expected if part not in text] == []
    assert "gelu" not in text
    assert "Kernel" not in shown(name, DESIGN_SPECS)


def test_show_runs_no_code_writes_nothing_and_needs_no_compiler(project, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    trap = "open('ran', 'w')"
    project.write("op_specs/rules.py", trap)
    project.write(SPEC, op(imports="rules", numpy=f"y = rules.f({trap})") + op("g", cython="y = x"))
    for name in "fg":
        shown(name, "--kernel")
    shutil.rmtree("op_specs")
    assert list(project.root.iterdir()) == []


def test_a_doc_cannot_drive_the_terminal(project):
    project.write(SPEC, op(doc=r'"red \e[31m bell \a return \r end"'))
    for text in run("list").stdout, shown("f"), run("docs").stdout:
        assert r"\x07" in text.replace("\\\\", "\\")
        assert not {"\x1b", "\a", "\r"} & set(text)


def test_a_terminal_without_unicode(project):
    project.write(SPEC, op(doc="→"))
    done = opgen("list", cwd=project.root, env={"PYTHONIOENCODING": "latin-1"})
    assert done.stdout.split() == ["f(x)", "declared", r"\u2192"]


def test_a_build_loads_none_of_the_tools():
    code = "import sys, opgen_build.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if ".tools." in name] == ["opgen_build.tools.commands"]
    assert "opgen" not in loaded


def test_the_reference_names_every_command_and_flag():
    page = (ROOT / "docs" / "cli.md").read_text()
    for name, command in main.commands.items():
        (line,) = (line for line in page.splitlines() if line.startswith(f"| `opgen {name}"))
        flags = (flag for param in command.params for flag in param.opts if flag.startswith("-"))
        assert [flag for flag in flags if flag not in line] == [], name
