"""A name gives right results, or an error at its line that offers a free one."""

import re

import numpy as np
import pytest

import opgen
from specs_and_build.project import errors, import_package, op, run

pytestmark = pytest.mark.slow

X = np.array([1.0, 2.0, 4.0])
ROLES = {
    "op": "f", "tensor": "x", "attribute": "k", "result": "y", "dimension": "n", "temporary": "u",
}  # fmt: skip
REPORTED = ["I", "double", "errno", "np", "gamma", "min", "T", "lambda", "self", "\u03b1"]
OTHERS = [
    "float", "real", "ops", "out", "len", "pi", "t0", "Any", "name", "rt", "x_grad", "linux",
    "y_cotangent", "slope0", "size", "args", "X", "x\u0304", "_ogre", "\u00b5",
]  # fmt: skip
PYTHON = "|\n{temporary} = {tensor} * {attribute}\n{result} = {temporary} * {tensor} + {dimension}"
GRAD = "|\n{temporary} = 2 * {attribute}\n{tensor}.grad = {temporary} * {tensor} * {result}.grad"
CYTHON = """|
for i in range({dimension}):
    {temporary} = {tensor}[i] * {attribute}
    {result}[i] = {temporary} * {tensor}[i] + {dimension}"""
BODIES = {
    "formula": {"formula": PYTHON},
    "numpy": {"numpy": PYTHON, "grad": GRAD},
    "cython": {"cython": CYTHON, "grad": GRAD},
}


def spec(body, names):
    """k * x * x + n, under these names."""
    parts = BODIES[body] | {
        "args": "{tensor}: tensor[..., {dimension}]; "
        "{attribute}: {{dtype: float, prim_init: true}}",
        "returns": "{result}: tensor[..., {dimension}]",
        "requires": "0 < min({dimension}, len({tensor}.shape)) < inf",
    }
    keys = {key: text.format(**names) for key, text in parts.items()}
    return op(names["op"], dtype_formats="float64", class_=f"{{name: {names['class']}}}", **keys)


def cases(names):
    """Each name once in each role. An op has several at once, since compiling one is slow."""
    for first in range(len(names)):
        chosen = {role: names[(first + step) % len(names)] for step, role in enumerate(ROLES)}
        yield chosen | {"class": f"Op{first}"}


def follow_hints(project, body, ops, flags):
    """Renames what is refused as the hints say, until the specs build."""
    for _ in range(2 * len(ROLES)):
        for index, names in enumerate(ops):
            project.write(f"op_specs/{index}.yaml", spec(body, names))
        renames = {}
        for error in (found := errors(run("build", *flags))):
            line = (project.root / error.path).read_text().split("\n")[error.line - 1]
            if free := re.search(r"(?:rename it to|write) '(.+?)'", error.hint):
                name = re.match(r"\w+", line[error.column - 1 :])[0]
                renames[int(re.search(r"\d+", error.path)[0]), name] = free[1]
            else:  # a use of the keyword, beside the error for its declaration
                assert error.message.startswith("syntax error") and "lambda" in line, error
        if not found:
            return
        assert renames, found
        for index, names in enumerate(ops):
            names |= {role: renames.get((index, name), name) for role, name in names.items()}
    pytest.fail("the hints lead nowhere")


@pytest.mark.parametrize(
    ("body", "native"), [("formula", False), ("numpy", False), ("formula", True), ("cython", True)]
)
def test_every_name_in_every_role(project, body, native):
    ops = list(cases(REPORTED if native else REPORTED + OTHERS))
    follow_hints(project, body, ops, [] if native else ["--no-native"])
    package = import_package(project.package)
    for names in ops:
        function = getattr(package.functions, names["op"])

        def call(x, function=function, names=names):
            return function(**{names["tensor"]: x, names["attribute"]: 3.0})

        results = call(X), opgen.vmap(call)(X[None])[0], opgen.vjp(call, X)[1](X)[0]
        expected = [3 * X * X + 3, 3 * X * X + 3, 6 * X * X]
        np.testing.assert_array_equal(results, expected, str(names))
        if not names["op"].startswith("_"):
            held = getattr(package, names["class"])(**{names["attribute"]: 3.0})
            np.testing.assert_array_equal(held(X), expected[0], str(names))


def test_a_suggested_name_is_not_in_use(project):
    (error,) = errors(project.check(op(args="self: tensor; self_: tensor; self_2: tensor")))
    assert error.hint == "rename it to 'self_3'"


def test_ops_that_differ_only_in_case(project):
    other = op("aB", formula="y = -x", class_="{name: Other}")
    package = project.load(op("ab", formula="y = 2 * x") + other)
    np.testing.assert_array_equal([package.ab(X), package.aB(X)], [2 * X, -X])
    assert re.findall(r"\]\(#(.+?)\)", run("docs").stdout) == ["ab", "ab-1"]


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
