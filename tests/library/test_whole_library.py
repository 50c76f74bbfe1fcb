"""What holds for every op of the standard library."""

import doctest
import inspect
import re
import subprocess
import sys

import numpy as np
import pytest

import opgen_ops
from opgen.testing import verify
from support import ROOT

FUNCTIONS = [name for name in opgen_ops.__all__ if name.islower()]
SIGNATURES = re.findall(
    r"^\| (\w+) \| ops\S* \| (.*?) \| `(.*?)`",
    "".join(path.read_text() for path in sorted((ROOT / "tests" / "data").glob("*.md"))),
    re.MULTILINE,
)


@pytest.mark.slow
def test_verify_checks_every_op_in_full():
    assert verify(opgen_ops) == []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_docstring_has_an_example_that_runs(name):
    names = {"np": np, **{each: getattr(opgen_ops, each) for each in opgen_ops.__all__}}
    text = inspect.getdoc(getattr(opgen_ops, name))
    example = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


def spelled(function):
    """As the table of signatures writes parameters."""
    parameters = [*inspect.signature(function).parameters.values()][1:]
    return ", ".join(
        p.name if p.default is p.empty else f"{p.name}={p.default!r}"
        for p in parameters
        if p.kind is p.POSITIONAL_OR_KEYWORD
    )


@pytest.mark.parametrize(("name", "init", "call"), SIGNATURES)
def test_classes_have_mindspores_signatures(name, init, call):
    def expected(text):
        return re.sub(r"mindspore\.(\w+)", r"<class 'numpy.\1'>", text.strip("`-"))

    primitive = getattr(opgen_ops, name)
    assert (spelled(primitive.__init__), spelled(primitive.__call__)) == (
        expected(init),
        expected(call),
    )


def test_adam_has_two_rows_and_a_column_for_its_attribute():
    half, single = "float16", "float32"
    assert opgen_ops.AdamWeightDecay().op_info.dtype_formats == [
        (*[single] * 9, "bool", *[single] * 3),
        (*[half] * 3, *[single] * 5, half, "bool", *[half] * 3),
    ]


@pytest.mark.slow
def test_the_table_in_the_docs_is_current():
    command = [sys.executable, ROOT / "scripts" / "op_table.py"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed == (ROOT / "docs" / "ops.md").read_text()
