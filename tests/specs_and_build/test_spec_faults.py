"""Every fault in a spec is reported at its place, with a hint and without a traceback."""

import pytest

from specs_and_build.faults import FAULTS, ROW, marked_places
from specs_and_build.project import SPEC, contents, errors, op, run


@pytest.mark.parametrize(("text", "message", "hint"), FAULTS, ids=[f[1][:50] for f in FAULTS])
def test_fault(project, text, message, hint):
    result = project.check(text.replace("»", ""))
    (error,) = errors(result)
    assert error.message == message
    assert [(error.line, error.column)] == marked_places(text)
    assert hint in error.hint
    assert (error.path, result.exit_code) == (SPEC, 1)


def test_a_report_shows_the_line_and_a_hint(project):
    result = project.check(op(formula="y = 2 * tanhh(x)"))
    assert result.stdout == ""
    assert result.stderr == (
        "op_specs/ops.yaml:6:20: error: unknown function 'tanhh'\n"
        "  6 |   formula: y = 2 * tanhh(x)\n"
        "    |                    ^\n"
        "  hint: did you mean 'tanh'?\n"
        "opgen: found 1 error\n"
    )


def test_a_message_stays_on_one_line(project):
    (error,) = errors(project.check(op(vmap='"a\\nb\\e[2J"')))
    assert error.message == r"unknown vmap rule 'a\nb\x1b[2J'"


@pytest.mark.parametrize("command", [["check"], ["build"], ["build", "--check"]], ids=" ".join)
def test_one_run_reports_every_fault_and_writes_nothing(project, command):
    text = (
        op("a", "x: »tenser; k: {dtype: int, default: »a}", vmap="»auto")
        + op("b", formula="|\nt = »xx\nu = t + 1\ny = »expp(x)", requires="»j > 0")
        + op("c", formula="y = ops.a(x) + ops.b(x)")
        + op("d", numpy="|\ny = »p\ny += »q")
        + op("e", ROW, formula="y = »nope")
        + "  »dco: A misspelt key hides nothing else.\n"
    )
    project.write(SPEC, text.replace("»", ""))
    project.write("op_specs/zz.yaml", "g:\n\tdoc: a\n")
    result = run(*command)
    expected = [(SPEC, *place) for place in marked_places(text)] + [("op_specs/zz.yaml", 2, 1)]
    assert [error[:3] for error in errors(result)] == expected
    assert result.stderr.endswith(f"opgen: found {len(expected)} errors\n")
    assert result.exit_code == 1
    assert set(contents(project.root)) == {SPEC, "op_specs/zz.yaml"}


@pytest.mark.slow
@pytest.mark.parametrize("command", ["check", "build"])
def test_cython_errors_point_into_the_spec(project, command):
    keys = {"dtype_formats": "float64"}
    text = (
        op("a", cython="|\ncdef T total = 0\ny = total + »xx", **keys)
        + op("b", cython="|\ny = x\ny = x + »* 2", **keys)
        + op("c", cython="|\ny = x\n»print(x)", **keys)
        + op("d", cython="y = x", extern="math.h: |\n  »dubble cbrt(double)", **keys)
    )
    project.write(SPEC, text.replace("»", ""))
    result = run(command)
    found = errors(result)
    assert [error.line for error in found] == [line for line, _ in marked_places(text)]
    assert [error[1:3] for error in found[:2]] == marked_places(text)[:2]
    assert found[0][3:] == ("unknown name 'xx'", "did you mean 'x'?")
    assert "without the GIL" in found[2].hint
    assert "'dubble' is not a type" in found[3].message
    assert result.exit_code == 1


def test_a_file_that_is_not_utf8(project):
    (error,) = errors(project.check("f:\n  doc: café\n".encode("latin-1")))
    assert error[1:] == (2, 1, "the file is not UTF-8 text", "save it as UTF-8")


def test_a_file_that_cannot_be_read(project):
    project.write(SPEC, op())
    (project.root / "op_specs/gone.yaml").symlink_to("nowhere")
    (error,) = errors(run("check"))
    assert error[:4] == (
        "op_specs/gone.yaml",
        1,
        1,
        "cannot read the file: No such file or directory",
    )


def test_a_description_without_an_op_is_a_warning(project):
    result = project.check(op("gelu") + "gleu: {description: Text.}\n")
    assert result.stderr.startswith(f"{SPEC}:6:1: warning: the description of 'gleu' has no op\n")
    assert (result.stdout, result.exit_code) == ("Checked 1 op: no errors\n", 0)


def test_an_empty_file_is_a_warning(project):
    result = project.check("# nothing yet\n")
    assert result.stderr.startswith(f"{SPEC}:1:1: warning: the file defines no op\n")
    assert result.exit_code == 0
