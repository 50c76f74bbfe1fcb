"""The pages whose examples are files, and the list of public names."""

import inspect
import math
import re
import zlib

import numpy as np
import pytest

import opgen
import opgen.testing
from support import ROOT

pytestmark = pytest.mark.slow


def page(name):
    return (ROOT / "docs" / name).read_text()


def files_in(text):
    """A file is a fenced block, after a line that ends with its path and a colon."""
    return dict(re.findall(r"`([\w/]+\.\w+)`:\n\n```\w+\n(.*?)```", text, re.DOTALL))


def run_python_in(text, package):
    (code,) = re.findall(r"```python\n((?:(?!```|>>>).)*myops.*?)```", text, re.DOTALL)
    exec(code.replace("myops", package.__name__), {})


def test_binding_c(builder):
    files = files_in(text := page("binding-c.md"))
    package = builder(files.pop("op_specs/bound.yaml"), files=files)
    run_python_in(text, package)
    data = np.random.default_rng(0).integers(0, 256, (3, 1000), np.uint8)[:, ::2]
    assert list(package.adler32(data)) == [zlib.adler32(row.tobytes()) for row in data]
    assert package.adler32(data[0, :0]) == zlib.adler32(b"")
    assert package.gudermannian(0.5) == pytest.approx(math.asin(math.tanh(0.5)))
    assert opgen.testing.verify(package) == []


def test_giving_a_mindspore_op_a_kernel(builder):
    declaration, addition = re.findall(r"```yaml\n(.*?)```", page("mindspore.md"), re.DOTALL)
    with pytest.raises(NotImplementedError, match="add formula, cython or numpy"):
        builder(declaration).Shrink()(np.ones(2))
    run_python_in(page("mindspore.md"), builder(declaration + addition, native=False))


def without_annotations(member):
    found = inspect.signature(member)
    parameters = [p.replace(annotation=p.empty) for p in found.parameters.values()]
    return str(found.replace(parameters=parameters, return_annotation=found.empty))


@pytest.mark.parametrize("name", opgen.__all__)
def test_the_api_reference_has_each_name_with_its_signature(name):
    signature = "" if name == "Primitive" else without_annotations(getattr(opgen, name))
    assert f"`{name}{signature}`" in page("api.md")


def test_the_api_reference_has_the_other_modules():
    assert f"`opgen.testing.verify{without_annotations(opgen.testing.verify)}`" in page("api.md")
    assert "`opgen_build.load(path_or_yaml_text)`" in page("api.md")
