"""MindSpore's own operator files, against a reading of them by PyYAML alone."""

import ast
import inspect

import numpy as np
import pytest
import yaml

from specs_and_build.project import MINDSPORE, errors, import_package, mindspore_files, run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not MINDSPORE.is_dir(), reason="MindSpore's specs are absent"),
]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mindspore")
    result = run("build", *mindspore_files(), "--no-native", "-o", folder, "--package", "ms")
    assert ": 742 ops, " in result.stdout, result.stderr
    return import_package(folder / "ms")


@pytest.fixture(scope="module")
def entries():
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return [e for path in mindspore_files() for e in yaml.load(path.read_bytes(), loader).items()]


@pytest.fixture(scope="module")
def specs(entries):
    return {name: entry for name, entry in entries if list(entry) != ["description"]}


def exports(name, spec):
    """The function's name and the class's, each None if it is disabled."""
    usual = {"function": name, "class": "".join(w[:1].upper() + w[1:] for w in name.split("_"))}
    return [
        None if spec.get(part, {}).get("disable") else spec.get(part, {}).get("name", usual[part])
        for part in usual
    ]


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return {p.name: p for p in found if p.kind != p.KEYWORD_ONLY and p.name != "self"}


def expected_default(arg):
    value = arg["default"]
    if isinstance(value, str) and value.startswith("mstype."):
        return getattr(np, value.removeprefix("mstype."))
    try:
        value = ast.literal_eval(value) if isinstance(value, str) else value
    except ValueError:
        return float(value) if "inf" in value else value
    if type(value) is int and "[" in arg["dtype"] and not {"arg_handler", "type_cast"} & set(arg):
        return (value,)  # as it stands, the op would refuse its own default
    return tuple(value) if isinstance(value, list) else value


def test_only_the_real_flaws_are_reported(tmp_path):
    result = run("build", MINDSPORE, "--no-native", "-o", tmp_path, "--package", "ms")
    (error,) = errors(result)
    assert error.path.endswith("infer/trans_data_op.yaml")
    assert error[1:4] == (13, 3, "duplicate key 'returns', first given on line 6")
    assert result.stderr.count(": warning: the description of ") == 6
    assert result.stderr.count(": warning: ") == 6
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])


def test_names(package, specs):
    assert len(specs) == 742
    expected = {found for name, spec in specs.items() for found in exports(name, spec)}
    assert set(package.__all__) == expected - {None}


def test_argument_order_and_defaults(package, specs):
    for name, spec in specs.items():
        args, (function, primitive) = spec["args"], exports(name, spec)
        held = [key for key, arg in args.items() if arg.get("prim_init")]
        signatures = [(getattr(package, function), list(args))] if function else []
        if primitive:
            found = getattr(package, primitive)
            signatures += [(found.__call__, [key for key in args if key not in held])]
            signatures += [(found.__init__, held)] if held else []
        for callable_, names in signatures:
            assert list(parameters(callable_)) == names, name
            for key, parameter in parameters(callable_).items():
                if "default" in args[key]:
                    assert parameter.default == expected_default(args[key]), (name, key)
                else:
                    assert parameter.default is parameter.empty or (
                        repr(parameter.default) == "<required>"
                    )


def test_casts_handlers_and_labels(package, specs):
    for name, spec in specs.items():
        info = getattr(package.op_info, name)
        labels = spec.get("labels", {}).items()
        assert info.labels == {k: v.strip("'") if type(v) is str else v for k, v in labels}, name
        assert [ret.name for ret in info.returns] == list(spec["returns"]), name
        for arg, given in zip(info.args, spec["args"].values(), strict=True):
            casts = given.get("type_cast", "").lower().replace(",", " ").split()
            assert [cast.lower() for cast in arg.type_cast] == casts, name
            assert arg.handler == given.get("arg_handler", ""), name
            assert arg.type.lower() == given["dtype"].lower(), name


def test_docstrings(package, specs, entries):
    docs = {name: entry["description"] for name, entry in entries if "description" in entry}
    compared = 0
    for name, spec in specs.items():
        doc = docs.get(name) or docs.get(spec.get("function", {}).get("name"))
        for export in filter(None, exports(name, spec)) if doc else ():
            assert inspect.getdoc(getattr(package, export)).startswith(doc.strip().expandtabs())
            compared += 1
    assert compared > 446


def test_a_declaration_checks_its_arguments_and_asks_for_a_kernel(package):
    with pytest.raises(TypeError, match="axis"):
        package.cat([np.ones(2)], "first")
    with pytest.raises(NotImplementedError, match="concat"):
        package.cat([np.ones(2)], 0)


def test_adding_a_body_makes_an_op_run(tmp_path):
    bodies = {
        "silu": "formula: output = input * sigmoid(input)",
        "concat": "numpy: out = np.concatenate(tensors, axis)",
        "add": "numpy: output = input + other",
        "assign": "numpy: variable[...] = value",
    }
    for name, body in bodies.items():
        text = (MINDSPORE / f"{name}_op.yaml").read_text().rstrip()
        indent = text.partition("args:")[0].rpartition("\n")[2]
        newer = text.replace(
            "dtype: int\n", f"dtype: int\n{3 * indent}disable_tensor_to_scalar: True\n"
        )
        (tmp_path / f"{name}.yaml").write_text(f"{newer}\n{indent}{body}\n")
    result = run("build", *tmp_path.glob("*.yaml"), "-o", tmp_path / "out", "--package", "bodies")
    assert result.exit_code == 0, result.stderr
    ops, x = import_package(tmp_path / "out" / "bodies"), np.array([1.0, -2], "float32")
    np.testing.assert_allclose(ops.SiLU()(x), x / (1 + np.exp(-x)), rtol=1e-6)
    np.testing.assert_array_equal(ops.cat([x, x]), [1, -2, 1, -2])
    np.testing.assert_array_equal(ops.add(np.int8([1, 2]), x), np.float32([2, 0]), strict=True)
    assert ops.assign(x, 7) is x
    np.testing.assert_array_equal(x, [7, 7])
