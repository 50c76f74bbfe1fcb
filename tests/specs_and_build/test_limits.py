"""Past each limit that docs/specs.md states comes a quick, located refusal."""

import os
import re
import subprocess

import pytest

from specs_and_build.faults import formula, marked_places, requires
from specs_and_build.project import SPEC, errors, op, run
from support import command_after

pytestmark = pytest.mark.slow

DEEP = "the expression is nested too deeply"
TOO_MUCH_CODE = "the file has more than 1,000,000 characters of code to compile"
WIDE_TABLE = {
    "args": "a: tensor; b: tensor; c: tensor",
    "dtype_formats": "any, real, numeric -> bool",  # 2,520 formats
}
LONG_BODY = "|\n" + "y = x  # a line that is forty characters\n" * 2000


def numbered(count, make, marked=None):
    """Ops f0, f1 and so on, with » before one of them."""
    return "".join(make(f"{'»' * (i == marked)}f{i}", i) for i in range(count))


def chain(name, i, call="y = {}(x)"):
    return op(name, formula=call.format(f"ops.f{i - 1}") if i else "y = x")


def names(count, template):
    return "; ".join(template.format(i) for i in range(count))


# fmt: off
LIMITS = {
    "size": ("»" + "#" * (8 * 2**20 + 1), "the file is larger than 8 MiB"),
    "nesting": ("f: " + "[" * 32 + "»[" + "[" * 500, "values are nested more than 32 deep"),
    "nesting_by_alias": (
        op(labels=f"a: &a {'[' * 20}{']' * 20}\nb: {'[' * 20}»*a{']' * 20}"),
        "values are nested more than 32 deep"),
    "values": ("[" + "0," * 499_999 + "»" + "0," * 10**6, "the file has more than 500,000 values"),
    "aliases": (
        op(labels="k0: &k0 [0, 0, 0]\n" + "".join(
            f"k{i}: &k{i} [{f'*k{i - 1}, ' * 10}]\n" for i in range(1, 5)
        ) + "z: [*k4, *k4, *k4, »*k4]"), "aliases expand to more than 200,000 values"),
    "merges": (
        "a: &a {" + "".join(f"k{i}: 0, " for i in range(1000)) + "}\n"
        + "b: {<<: [" + "*a, " * 99 + "»*a, " + "*a, " * 10**4 + "]}",
        "aliases expand to more than 200,000 values"),
    "aliases_of_text": (
        f"a: &a {'x' * 10**6}\nb: [*a, *a, *a, »*a]", "aliases expand to more than 200,000 values"),
    "python": (op(numpy="»y = " + "1" * 200_000), "the code is longer than 200,000 characters"),
    "cython": (op(cython="»y = " + "1" * 200_000), "the code is longer than 200,000 characters"),
    "calls_that_double": (
        numbered(40, lambda *n: chain(*n, "|\nt = {0}(x)\ny = {0}(t)"), 10), TOO_MUCH_CODE),
    "callers_of_a_long_op": (
        op("g", formula=LONG_BODY)
        + numbered(200, lambda name, i: op(name, formula="y = ops.g(x)"), 2), TOO_MUCH_CODE),
    "aliases_of_a_long_op": (
        "g: &g\n" + op(formula=LONG_BODY)[3:] + numbered(30, lambda name, i: f"{name}: *g\n", 2),
        TOO_MUCH_CODE),
    "rows_of_a_long_op": (op("»f", **WIDE_TABLE, formula="y = a" + " + b" * 200), TOO_MUCH_CODE),
    "dtype_attributes": (
        op("»f", f"x: tensor; {names(60, 't{}: TypeId')}", names(60, "y{}: tensor"), cython="pass",
           dtype_formats=f"int8 -> {names(60, 't{}').replace(';', ',')}"), TOO_MUCH_CODE),
    "chain_of_calls": (
        numbered(200, chain).replace("ops.f50(", "»ops.f50("),
        "formulas call each other more than 50 deep"),
    "cycles_of_calls": (
        numbered(30, lambda name, i: op(name, formula="|\n" + "".join(
            f"y = ops.f{j}(x)\n" for j in range(30) if j != i
        ))).replace("y = ops.f0(", "y = »ops.f0(", 1),
        "formulas call each other without end: f0 -> f1 -> f0"),
    "deep_for_the_parser": (formula("»y = " + "-" * 9000 + "x"), DEEP),
    "deep_formula": (formula("»y = " + "-" * 2500 + "x"), DEEP),
    "deep_condition": (requires("»" + "n + " * 100 + "n"), DEEP),
    "deep_shape": (op(returns="y:;   dtype: tensor;   shape: »" + "(1, " * 199 + ")" * 199), DEEP),
    "deep_python": (op(numpy="»y = " + "x + " * 300 + "x"), DEEP),
    "deep_cython": (op(cython="y = " + "(" * 300 + "»" + "(" * 10**5), DEEP),
    "power": (formula("y = x + »2 ** 5000"), "the constant has more than 4096 bits"),
    "shift": (formula("y = x + (»1 << 10 ** 12)"), "the constant has more than 4096 bits"),
    "literal": (requires("n < »" + "9" * 1300), "the number is too large"),
    "tower": (requires("n < »2 ** 9 ** 9"), "the number is too large"),
    "powers": (requires("n < (»(9 ** 64) ** 64) ** 64"), "the number is too large"),
    "product_as_exponent": (
        op(returns="y: tensor[»2 ** (60 * 60 * 60 * 60)]"), "the number is too large"),
    "core_dimensions": (
        op(args="x: tensor[a, b, c, d, e, f, g, h, »i]"), "a tensor has at most 8 core dimensions"),
    "arguments": (
        op(args=names(300, "a{}: int").replace("a256:", "»a256:")),
        "`args` has more than 256 entries"),
    "name": (op(args=f"? »{'k' * 10**6}; : int"), "cannot name an argument"),
    "type": (op(args=f"x: »tensor{' ' * 1000}[n]"), "the type is longer than 1,000 characters"),
    "list": (op(imports="»" + "a," * 2001), "imports is longer than 4,000 characters"),
    "row": (op(dtype_formats="»" + "real," * 1000), "the format is longer than 4,000 characters"),
    "rows": (
        op(args="a: tensor; b: tensor; c: tensor; d: tensor",
           dtype_formats="»any, real, numeric, integer -> bool"),
        "the dtype table has more than 4,096 formats"),
    "repeated_rows": (
        op(args=WIDE_TABLE["args"], dtype_formats="".join(
            f"- {'»' * (i == 1)}{WIDE_TABLE['dtype_formats']}\n" for i in range(1000)
        )), "the dtype table has more than 4,096 formats"),
    "tables": (
        numbered(1000, lambda name, i: op(name, **WIDE_TABLE), 19),
        "the file's dtype tables have more than 200,000 cells"),
}
# fmt: on


def capped(*specs, cwd):
    """One process has 1 GiB and 40 s of CPU for all that it is given."""
    memory = "resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))"
    time = "resource.setrlimit(resource.RLIMIT_CPU, (40, 40))"
    command = [*command_after(f"{memory}; {time}"), "check", *specs]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr[-2000:]
    return done


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    """The ops of each file get its name as a prefix, which keeps them apart."""
    folder, texts = tmp_path_factory.mktemp("limits"), {}
    for name, (text, _) in LIMITS.items():
        texts[name] = re.sub(r"(?m)(^»?|ops\.)([fg]\d*)(?=[:(])", rf"\1{name}_\2", text)
        (folder / f"{name}.yaml").write_text(texts[name].replace("»", ""))
    done = capped(".", cwd=folder)
    assert max(map(len, done.stderr.split("\n"))) < 1100
    return texts, errors(done)


@pytest.mark.parametrize("name", LIMITS)
def test_limit(refusals, name):
    texts, found = refusals
    (error,) = (error for error in found if error.path == f"{name}.yaml")
    assert error.message.replace(f"{name}_", "").endswith(LIMITS[name][1])
    assert [(error.line, error.column)] == marked_places(texts[name])


def test_a_formula_that_grows_through_its_calls(project):
    steps = "".join(f"y = sin(y) + {i}\n" for i in range(200))
    caller = op(formula="|\ny = x\n" + "y = ops.g(y)\n" * 60, dtype_formats="float64")
    project.write(SPEC, caller + op("g", formula=f"|\ny = x\n{steps}", dtype_formats="float64"))
    (error,) = errors(capped(cwd=project.root))
    assert error.message == "the formula has more than 20,000 operations"


def test_an_endless_device(project):
    project.write(SPEC, op(vmap="large.rule"))
    project.write("op_specs/large.py", "#" * (8 * 2**20 + 1))
    found = errors(capped("/dev/zero", "op_specs", cwd=project.root))
    assert [error.path for error in found] == ["/dev/zero", "op_specs/large.py"]
    assert {error.message for error in found} == {"the file is larger than 8 MiB"}


def test_pipes_and_loops_of_links_in_a_folder(project):
    project.write(SPEC, op())
    folder = project.root / "op_specs"
    os.mkfifo(folder / "pipe.yaml")
    for name, target in {"up": "..", "here": ".", "same.yaml": "ops.yaml"}.items():
        (folder / name).symlink_to(target)
    assert run("check").stdout == "Checked 1 op: no errors\n"
    (folder / "loop.yaml").symlink_to("loop.yaml")
    (error,) = errors(run("check"))
    assert error[:3] == ("op_specs/loop.yaml", 1, 1)
