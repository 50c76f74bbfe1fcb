"""Text from a spec, or from its file's name, stays text wherever it goes."""

import inspect
import json
import os

import numpy as np
import pytest

from specs_and_build.project import import_package, op

X = np.array([1.0, 2.0, 4.0])
TEXTS = [
    'a """ b', "a \\", "\\N{x} \\u12", "{{ 1 }} {% raw %}", "*/ /*", "one\ntwo \n\n  three",
    'ends with "', '""""', "'''", "#: imports\nnp.x", "\0 \r \x1b \u2028 é", "%s {0} ??/",
    "a\n# b\n\tc", "\\\n\\", "\u202e\x85\f.",
]  # fmt: skip


@pytest.mark.parametrize("text", TEXTS)
def test_docs_defaults_and_labels(project, text):
    quoted = json.dumps(text)
    args = f"x: tensor; s: {{dtype: str, default: {quoted}}}"
    package = project.load(op(args=args, doc=quoted, labels=f"{{{quoted}: {quoted}}}"))
    default = inspect.signature(package.f).parameters["s"].default
    assert default == package.F().get_label(text) == text
    for definition in package.f, package.F:
        assert definition.__doc__.startswith(f"{text}\n\nArgs:")


def test_strings_in_code(project):
    """Each op tells its `s` from the others, in a body and in `requires`."""
    literals = [ascii(text) for text in TEXTS]
    choice = " + ".join(f"({i} if s == {text} else 0)" for i, text in enumerate(literals))
    keys = {"requires": json.dumps(f"s in ({', '.join(literals)})"), "dtype_formats": "float64"}
    failing = [text for text in TEXTS if "\0" not in text]  # where a C string would end
    fails = "".join(f"if x == {-1 - i}: fail({text!a})\n" for i, text in enumerate(failing))
    bodies = {"formula": "", "numpy": "", "cython": f"{fails}# */ ??/ \\ .\n"}
    package = project.load(
        "".join(
            op(kind, "x: tensor; s: str", **keys, **{kind: json.dumps(f"{head}y = x + {choice}")})
            for kind, head in bodies.items()
        ),
        native=True,
    )
    for kind in bodies:
        assert [getattr(package, kind)(0.0, text) for text in TEXTS] == list(range(len(TEXTS)))
    for i, text in enumerate(failing):
        with pytest.raises(ValueError) as caught:
            package.cython(-1.0 - i, text)
        assert str(caught.value) == f"cython: {text}"


def test_a_string_in_a_body_keeps_its_lines(project):
    package = project.load(op(numpy='|\ntext = """a\n b"""\ny = x * len(text)'))
    np.testing.assert_array_equal(package.f(X), X * len("a\n b"))


@pytest.mark.parametrize(
    "name",
    [
        "a\nraise SystemExit #", "a\rb", '"""', "a\\", "{{ 1 }}", "encoding=latin-1", "coding: x",
        "#: imports\n", os.fsdecode(b"caf\xe9"),
    ],
    ids=ascii,
)  # fmt: skip
def test_the_name_of_a_file(project, name):
    project.write(f"op_specs/{name}.yaml", op(doc="é", formula="y = 2 * x"))
    project.build("--no-native")
    package = import_package(project.package)
    assert package.f.__doc__.startswith("é\n")
    np.testing.assert_array_equal(package.f(X), 2 * X)
