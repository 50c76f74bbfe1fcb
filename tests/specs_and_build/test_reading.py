"""Specs mean what their authors would expect, however they are named, worded and saved."""

import inspect
import json
import math

import numpy as np
import pytest

from specs_and_build.project import SPEC, contents, errors, op, run
from support import DESIGN_SPECS

X = np.array([1.0, 2.0, 4.0])


def defaults(function):
    return {name: p.default for name, p in inspect.signature(function).parameters.items()}


DEFAULTS = [
    ("float", "1e-5", 1e-5), ("float", "1", 1.0), ("float", "-.inf", -math.inf),
    ("float", "inf", math.inf), ("float", "1_000.5", 1000.5), ("number", "1e3", 1000.0),
    ("int", "010", 10), ("int", "0x10", 16), ("int", "'-1'", -1), ("int", "None", None),
    ("int", "null", None), ("bool", "False", False), ("str", "no", "no"), ("str", "1.10", "1.10"),
    ("str", "12:30", "12:30"), ("str", "2001-01-01", "2001-01-01"), ("str", "''", ""),
    ("str", "\"'mean'\"", "mean"), ("str", "'None'", "None"), ("str", "none", "none"),
    ("tuple[int]", "()", ()), ("tuple[int]", "(1, 1)", (1, 1)), ("tuple[int]", "[2, 3]", (2, 3)),
    ("tuple[int]", "3", (3,)), ("tuple[str]", "('a, b', 'c)')", ("a, b", "c)")),
    ("TypeId", "mstype.int32", np.int32), ("TypeId", "bool", np.bool_),
    ("any", "(1, 'a', None)", (1, "a", None)), ("any", "off", "off"),
]  # fmt: skip


def test_defaults_are_read_as_their_type(project):
    args = "; ".join(
        f"a{i}:;   dtype: {kind};   default: {text}" for i, (kind, text, _) in enumerate(DEFAULTS)
    )
    found = list(defaults(project.load(op(args=args)).f).values())[:-1]
    assert list(map(repr, found)) == [repr(value) for *_, value in DEFAULTS]


def test_yaml_truth_words_are_ordinary_names(project):
    args = "on: tensor; no: float; y: float; n: float; null: float"
    package = project.load(op("yes", args, "off: tensor", formula="off = on + no * y - n + null"))
    np.testing.assert_array_equal(package.yes(on=X, no=2, y=3, n=4, null=1), X + 3)


NAMES = [
    "I", "double", "errno", "np", "gamma", "min", "T", "lambda", "self", "\u03b1", "float", "int",
    "real", "ops", "out", "tuple", "len", "pi", "t0", "Any", "_", "match", "name", "type", "f",
    "rt", "y_grad", "linux", "NAN", "sum",
]  # fmt: skip
BODIES = {
    "formula": {"formula": "y = x * {0} + sqrt(2 * k) + min(x)"},
    "numpy": {"numpy": "y = x * {0} + np.sqrt(2 * k) + x.min()"},
    "cython": {"cython": "|\nfor i in range(n):\n    y[i] = x[i] * {0} + sqrt(2 * k) + x[0]"},
}


@pytest.mark.parametrize(
    ("body", "native"), [("formula", False), ("formula", True), ("numpy", False), ("cython", True)]
)
def test_an_argument_name_works_or_is_refused_with_a_free_one(project, body, native):
    def spec(index, name):
        kinds = ["tensor", "{dtype: float, prim_init: true}"]
        args = f"x: tensor[..., n]; {name}: {kinds[index % 2]}; k: {{dtype: float, default: 2}}"
        keys = {key: text.format(name) for key, text in BODIES[body].items()}
        keys |= {"requires": "min(n, len(x.shape)) > 0", "dtype_formats": "float64"}
        keys["non-differentiable"] = str(native)  # halves what is compiled
        return op(f"f{index}", args, "y: tensor[..., n]", **keys)

    cases = [name for name in NAMES for _ in range(2)]
    if native:  # each op costs a run of the compiler
        cases = ["I", "double", "errno", "gamma", "linux", "\u03b1", "NAN", "min", "T", "np"]
    text = "".join(map(spec, range(len(cases)), cases))
    for error in errors(project.check(text)):
        before = "\n".join(text.split("\n")[: error.line])
        index = before.count("\nf")
        if error.message.startswith("syntax error"):  # the body, which spells the keyword too
            continue
        assert (error.column, f"'{cases[index]}_'" in error.hint) == (5, True), error
        assert before.split("\n")[-1].startswith(f"    {cases[index]}:")
        cases[index] += "_"
    package = project.load("".join(map(spec, range(len(cases)), cases)), native=native)
    for index, name in enumerate(cases):
        result = getattr(package, f"f{index}")(X, **{name: 3.0})
        np.testing.assert_array_equal(result, X * 3 + 3, name)
        if index % 2:
            np.testing.assert_array_equal(getattr(package, f"F{index}")(3.0)(X), X * 3 + 3, name)


def test_ops_named_like_built_ins(project):
    names = ["range", "tuple", "int", "any", "sum", "float", "list", "bool", "str", "len", "type"]
    args = "x: tensor; k: {dtype: 'tuple[int]', default: [2]}; e: {dtype: float, default: 1}"
    keys = {"numpy": "y = z = x * float(sum(range(len(k) + 2))) * e", "requires": "any(k)"}
    text = "".join(op(name, args, "y: tensor; z: tensor", **keys) for name in names)
    package = project.load(text + op("total", numpy="y = sum(ops.sum(x))"))
    for name in names:
        np.testing.assert_array_equal(getattr(package, name)(X), [X * 3] * 2)
        np.testing.assert_array_equal(getattr(package, name.title())()(X), [X * 3] * 2)
        assert getattr(package, name).__annotations__["e"] is float
    np.testing.assert_array_equal(package.total(X), X * 6)


def test_an_op_may_be_named_like_a_derived_one(project):
    package = project.load(op(formula="y = x * x") + op("f_backward", formula="y = -x"))
    np.testing.assert_array_equal([package.f(X), package.f_backward(X)], [X * X, -X])


def test_private_and_renamed_ops(project):
    package = project.load(
        op("_half", formula="y = x / 2")
        + op("twice", formula="y = 2 * x", function="{name: double}", class_="{disable: true}")
        + op("same", numpy="y = ops._half(ops.twice(x))", function="{disable: true}")
    )
    assert package.__all__ == ["Same", "double"]
    np.testing.assert_array_equal(package.Same()(X), X)


@pytest.mark.parametrize(
    "text",
    [
        'a """ b', "a \\", "\\N{x} \\u12", "{{ 1 }} {% raw %}", "*/ /*", "one\ntwo \n\n  three",
        'ends with "', '""""', "'''", "#: imports\nnp.x", "\0 \r \x1b \u2028 é",
    ],
)  # fmt: skip
def test_text_stays_text(project, text):
    quoted = json.dumps(text)
    args = f"x: tensor; s: {{dtype: str, default: {quoted}}}"
    package = project.load(op(args=args, doc=quoted, labels=f"{{{quoted}: {quoted}}}"))
    assert defaults(package.f)["s"] == package.F().get_label(text) == text
    for definition in package.f, package.F:
        assert definition.__doc__.startswith(f"{text}\n\nArgs:")


def test_a_string_in_a_body_keeps_its_lines(project):
    package = project.load(op(numpy='|\ntext = """a\n b"""\ny = x * len(text)'))
    np.testing.assert_array_equal(package.f(X), X * len("a\n b"))


def test_no_code_of_the_author_runs_in_a_build(project):
    trap = "open('ran', 'w')"
    project.write("op_specs/rules.py", trap)
    returns = f'y: {{dtype: tensor, shape: "{trap}"}}'
    project.load(op("f", "x: tensor", returns, numpy=f"y = {trap}", vmap="rules.batch"))
    assert not (project.root / "ran").exists()


# Checking a cython body takes seconds, and has no part in reading a file.
DESIGN = DESIGN_SPECS.read_text().replace("cython: |\n    cdef T total", "numpy: |\n    y = total")
MERGED = DESIGN.replace("x: tensor[..., n]", "x: &row tensor[..., n]", 1).replace(
    "weight: tensor[..., n]", "weight: *row"
)
MERGED = MERGED.replace("window: {", "window: &held {").replace(
    "axis: {dtype: int, default: -1, prim_init: true}", "axis: {<<: *held, default: -1}"
)
SAVED = {
    "crlf": (SPEC, DESIGN.replace("\n", "\r\n")),
    "bom": (SPEC, "\ufeff" + DESIGN),
    "yml": ("op_specs/ops.yml", DESIGN),
    "markers": (SPEC, "---\n" + DESIGN.replace("\n\n", "\n---\n") + "...\n"),
    "anchors": (SPEC, MERGED),
    "no last newline": (SPEC, DESIGN.rstrip()),
    "trailing spaces": (SPEC, DESIGN.replace("\n", "  \n")),
    "accents and spaces": ("op_specs/mes opérations/été.YAML", "# é\n" + DESIGN),
}


@pytest.mark.parametrize(("path", "text"), SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(project, path, text):
    project.write("plain/ops.yaml", DESIGN)
    project.build("plain", "--no-native", "-o", "expected")
    project.write(path, text)
    project.write("op_specs/.#ops.yaml", "an editor's lock")
    project.build("--no-native")
    label = path.removeprefix("op_specs/").encode()
    found = {n: data.replace(label, b"ops.yaml") for n, data in contents(project.package).items()}
    assert found == contents(project.root / "expected/myops")


def test_helper_modules_travel_with_the_package(project):
    project.write(
        "op_specs/nn/near.py", "from . import far, ops\n\nf = lambda x: ops.g(x) + far.ONE"
    )
    project.write("op_specs/far.py", "ONE = 1")
    project.write("op_specs/unused.py", "not Python")
    project.write("op_specs/kit/__init__.py", "")
    project.write("op_specs/kit/deep.py", "TEN = 10")
    keys = {"imports": "[near, kit.deep]", "numpy": "y = near.f(x) * kit.deep.TEN"}
    project.write("op_specs/nn/f.yaml", op(**keys))
    package = project.load(op("g", formula="y = 2 * x"))
    (project.root / "op_specs").rename("elsewhere")
    np.testing.assert_array_equal(package.f(X), (2 * X + 1) * 10)
    assert not (project.package / "_helpers/unused.py").exists()


@pytest.mark.parametrize(
    ("files", "place", "message"),
    [
        ({"a.py": "x = 1\ny = (\n"}, "a.py:2:5", "cannot read this module: '(' was never closed"),
        ({"a.py": "x = 1\nimport b", "b.py": ""}, "a.py:2:1", "'b' lies beside this module"),
        (
            {"a.py": "", "z/a.py": "", "z/g.yaml": op("g", vmap="a.rule")},
            "z/g.yaml:6:9",
            "two helper modules are called 'a'",
        ),
        (
            {"ops.py": "", "g.yaml": op("g", vmap="ops.rule")},
            "g.yaml:6:9",
            "a helper module cannot be called 'ops'",
        ),
    ],
)
def test_faults_in_helper_modules(project, files, place, message):
    for path, text in {"ops.yaml": op(vmap="a.rule"), **files}.items():
        project.write(f"op_specs/{path}", text)
    result = run("check")
    assert result.stderr.startswith(f"op_specs/{place}: error: {message}")
    assert result.exit_code == 1
