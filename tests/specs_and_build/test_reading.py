"""Specs mean what their authors would expect, whatever YAML 1.1 says and however they are saved."""

import inspect
import math
import textwrap

import numpy as np
import pytest

from specs_and_build.project import SPEC, contents, op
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
    ("float", "1E+5", 1e5), ("float", ".5", 0.5), ("float", "-0.0", -0.0), ("int", "0o17", 15),
    ("int", "08", 8), ("str", "1e3", "1e3"), ("str", "=", "="), ("str", "<<", "<<"),
    ("str", "true", "true"), ("any", "12:30", "12:30"), ("any", "1e-5", 1e-5),
    ("tuple[str]", "[on, no, 1.10]", ("on", "no", "1.10")), ("tuple[float]", "[1e-5]", (1e-5,)),
    ("tuple[str]", "|;     ('a',;     'b')", ("a", "b")),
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


def test_a_null_doc_is_no_doc(project):
    assert project.load(op(doc="~")).f.__doc__.startswith("The f operator.")


def test_a_folded_formula_is_one_line(project):
    package = project.load(op(formula=">\ny = x\n+ 1  # a comment may end it"))
    np.testing.assert_array_equal(package.f(X), X + 1)


def test_merged_keys_give_way_to_own_and_earlier_ones(project):
    args = "a: &a {dtype: int, default: 1}; b: &b {dtype: float, default: 2}; "
    args += "c: {default: 3, <<: *a}; d: {<<: [*b, *a]}"
    assert repr(list(defaults(project.load(op(args=args)).f).values())) == "[1, 2.0, 3, 2.0, None]"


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
    "cr": (SPEC, DESIGN.replace("\n", "\r")),
    "bom and crlf": (SPEC, "\ufeff---\r\n" + DESIGN.replace("\n", "\r\n")),
    "directive": (SPEC, f"%YAML 1.2\n---\n{DESIGN}"),
    "indented": (SPEC, textwrap.indent(DESIGN, "    ")),
    "tab after a colon": (SPEC, DESIGN.replace("formula: ", "formula:\t")),
    "bom": (SPEC, "\ufeff" + DESIGN),
    "yml": ("op_specs/ops.yml", DESIGN),
    "markers": (SPEC, "---\n" + DESIGN.replace("\n\n", "\n---\n") + "...\n"),
    "anchors": (SPEC, MERGED),
    "no last newline": (SPEC, DESIGN.rstrip()),
    "trailing spaces": (SPEC, DESIGN.replace("\n", "  \n")),
    "accents and spaces": ("op_specs/mes opérations/été.YAML", "# é\n" + DESIGN),
}


@pytest.mark.slow
@pytest.mark.parametrize(("path", "text"), SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(project, path, text):
    project.write("plain/ops.yaml", DESIGN)
    project.build("plain", "--no-native", "-o", "expected")
    project.write(path, text)
    project.write("op_specs/.#ops.yaml", "an editor's lock")
    project.write("op_specs/.ipynb_checkpoints/ops-checkpoint.yaml", text)
    project.build("--no-native")
    label = path.removeprefix("op_specs/").encode()
    found = {n: data.replace(label, b"ops.yaml") for n, data in contents(project.package).items()}
    assert found == contents(project.root / "expected/myops")
