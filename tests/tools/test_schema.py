import json
import re

import pytest
import yaml
from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match

from opgen_build.spec import operator, signature
from opgen_build.tools import schema
from specs_and_build.project import MINDSPORE, errors, mindspore_files, op, run
from support import ROOT

SCHEMA = json.loads(run("schema").stdout)
VALIDATOR = Draft7Validator(SCHEMA)
TABLES = [
    (operator.OP_KEYS, schema.OP),
    (operator.EXPORT_KEYS, schema.EXPORT),
    (signature.ARGUMENT_KEYS, schema.ARGUMENT),
    (signature.RETURN_KEYS, schema.RETURN),
    (signature.SIGNATURE_KEYS, schema.SIGNATURE),
]


def faults(text):
    documents = yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return [error for document in documents for error in VALIDATOR.iter_errors(document)]


def test_it_is_a_schema():
    Draft7Validator.check_schema(SCHEMA)


@pytest.mark.parametrize(("keys", "meanings"), TABLES)
def test_it_describes_exactly_the_readers_keys(keys, meanings):
    assert set(keys) == set(meanings)
    assert all(description.endswith(".") for _, description in meanings.values())


def test_the_manual_has_every_key():
    code = " ".join(re.findall(r"`(.*?)`", (ROOT / "docs" / "specs.md").read_text()))
    keys = {*signature.HANDLERS, *(key for keys, _ in TABLES for key in keys)}
    assert keys - set(re.findall(r"[\w-]+", code)) == set()


@pytest.mark.parametrize("folder", ["op_specs", "examples", "tests", "benchmarks"])
def test_our_specs_are_valid(folder):
    records = {"pickles.yaml", "surface.yaml", "unreleased.yaml"}  # of tests/compatibility
    paths = sorted(path for path in (ROOT / folder).rglob("*.yaml") if path.name not in records)
    assert paths
    assert [(path, error.message) for path in paths for error in faults(path.read_text())] == []


@pytest.mark.skipif(not MINDSPORE.is_dir(), reason="MindSpore's specs are absent")
def test_mindspores_specs_are_valid():
    paths = mindspore_files()
    assert len(paths) > 742
    assert [(path, error.message) for path in paths for error in faults(path.read_bytes())] == []


@pytest.mark.parametrize(
    ("text", "word"),
    [
        (op(formla="y = x"), "formla"),
        (op(args="x: {dtype: tensor, defualt: None}"), "defualt"),
        (op(returns="y: {dtype: tensor, shap: x.shape}"), "shap"),
        (op(args_signature="{rw_writ: x}"), "rw_writ"),
        (op(class_="{nmae: G}"), "nmae"),
        (op(function="{disabled: true}"), "disabled"),
        (op(args="x: tensr"), "tensr"),
        (op(args="x: {default: 1}"), "dtype"),
        (op(args="k: {dtype: int, arg_handler: to_pairs}"), "to_pairs"),
        (op(args="k: {dtype: int, prim_init: maybe}"), "maybe"),
        (op(vmap="elementwize"), "elementwize"),
        (op(dtype_formats="[]"), "[]"),
        (op(formula="[y = x]"), "y = x"),
        ("f: [1]", "[1]"),
    ],
)
def test_both_it_and_the_reader_refuse(project, text, word):
    assert word in best_match(faults(text)).message
    assert errors(project.check(text))


@pytest.mark.parametrize(
    "text",
    [
        op(args="x: Tensor; k: {dtype: 'Tuple [Int]', default: [1], prim_init: 'TRUE'}"),
        op(dtype_formats="[[float32, float32], float64]", doc="12", requires="[]"),
        op(args="", returns="", numpy="pass", labels="", function="", imports="math, os"),
        "f: &f {args: {x: tensor}, returns: {y: tensor}}\ng: {<<: *f, view: true}\n---\n",
    ],
)
def test_both_it_and_the_reader_accept(project, text):
    assert (faults(text), errors(project.check(text))) == ([], [])
