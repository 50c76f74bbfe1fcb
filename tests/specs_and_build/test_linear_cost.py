"""Below the limits, four times the spec is at most four times the work and the output."""

import gc
import itertools
import json
import sys

import pytest

from opgen_build import diagnostics
from specs_and_build.project import SPEC, contents, op, run

pytestmark = pytest.mark.slow


def each(count, template, between=""):
    return between.join(template.replace("@", str(i)) for i in range(count))


def rows(count):
    dtypes = itertools.product(["int8", "int16", "int32", "int64"], repeat=4)
    return "".join(f"- {', '.join(row)} -> bool\n" for row in itertools.islice(dtypes, count))


ROW = {"args": "x: tensor[..., n]", "returns": "y: tensor[..., n]"}
SMALL = {"formula": "y = x * x", "dtype_formats": "float64"}
CALLER = op("f@", numpy="y = ops.f0(x)")
# By name: the spec of a size, and the smaller size to try.
SHAPES = {
    "ops": (lambda n: each(n, op("f@", **SMALL)), 5),
    "callers": (lambda n: each(n, CALLER), 20),
    "aliases": (lambda n: "f: &f\n" + op(**ROW)[3:] + each(n, "f@: {<<: *f, doc: a}\n"), 20),
    "arguments": (
        lambda n: op(
            args=each(n, "a@: tensor[n@]; k@: {dtype: int, default: None}", "; "),
            requires=each(n, "- n@ > k@\n"),
            numpy=f"|\ny = 0\n{each(n, 'y = y + a@ * n@; ')}",
            grad="|\n" + each(n, "a@.grad = y.grad\n"),
        ),
        30,
    ),
    "rows": (lambda n: op(args=each(4, "a@: tensor", "; "), dtype_formats=rows(n)), 60),
    "comments in a string": (lambda n: op(numpy='|\ny = """\n' + each(n, "# @\n") + '"""'), 200),
    "faults in a body": (lambda n: op(numpy="|\ny = x\n" + each(n, "v@ = w@\n")), 50),
    "faults in a formula": (lambda n: op(formula="|\n" + each(n, "y = w@\n")), 50),
    "faults in calls": (lambda n: each(n, "f@: {numpy: ops.g@()}\n"), 50),
    "faults on one line": (
        lambda n: json.dumps({f"f{i}": {"returns": {"y": "tensor[m]"}} for i in range(n)}),
        50,
    ),
}


def cost(*command):
    """Calls of Python and C functions, and characters printed."""
    counter = itertools.count()
    gc.disable()  # or the finalizers of other tests' objects would count
    sys.setprofile(lambda *event: next(counter))
    try:
        result = run(*command)
    finally:
        sys.setprofile(None)
        gc.enable()
    return next(counter), len(result.output)


@pytest.mark.parametrize("name", SHAPES)
def test_cost_is_linear(project, monkeypatch, name):
    monkeypatch.setattr(diagnostics, "_COMPARED_CHOICES", 0)  # as in a spec too large to profile
    make, size = SHAPES[name]

    def measure(count):
        project.write(SPEC, make(count))
        folder = project.root / f"out{count}"
        calls, printed = cost("build", "--no-native", "-o", folder)
        assert (folder / "myops").exists() != name.startswith("faults")
        if name == "callers":
            calls += cost("docs")[0]
        return calls, printed + sum(map(len, contents(folder / "myops").values()))

    measure(2)  # fills the caches
    for fixed, small, large in zip(measure(1), measure(size), measure(4 * size), strict=True):
        assert (large - fixed) / (4 * size - 1) < 1.2 * (small - fixed) / (size - 1)


def test_a_slip_is_found_among_many_names(project):
    result = project.check(each(600, "name@_op: {numpy: pass}\n") + "g: {numpy: ops.nmae77_op()}")
    assert "did you mean 'name77_op'?" in result.stderr
