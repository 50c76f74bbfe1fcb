"""Any text gives a package that imports, or a located error.

OPGEN_FUZZ_SEEDS=100 runs seeds 0 to 99 instead of seed 0, and 100:200 the next hundred.
"""

import os
import sys
from dataclasses import replace

import pytest

from opgen_build.analysis.package import analyse
from opgen_build.diagnostics import Report
from opgen_build.render.native_files import render_cython, render_formulas
from opgen_build.render.python_files import render_package
from opgen_build.render.views import PackageView
from opgen_build.spec.library import read_library
from opgen_build.tools.facts import Facts
from opgen_build.tools.markdown import reference
from opgen_build.tools.terminal import page
from specs_and_build.project import SPEC, import_package
from specs_and_build.random_specs import Grammar

SEEDS = range(*map(int, os.environ.get("OPGEN_FUZZ_SEEDS", "1").split(":")))
CASES = 150


def is_sound(project, text):
    """Does all of a build but running Cython and the compiler, which take seconds."""
    project.write(SPEC, text)
    library = read_library([project.root / SPEC], report := Report())
    package = analyse(library, "myops", True, report)
    for found in report.diagnostics():
        lines, line = found.location.source.lines, found.location.line
        assert 1 <= line <= len(lines) + 1 or not found.location.source.text
        assert 1 <= found.location.column <= len("".join(lines[line - 1 : line])) + 1
        assert found.hint and str(found).count("\n") <= 3
    if report.failures:
        assert any(found.severity == "error" for found in report.diagnostics())
        return False
    view = PackageView(package)
    for name, source in render_package(view).items():
        compile(source, name, "exec")
    render_formulas(view)
    render_cython(view.ops)
    reference(package, library)
    for op in view.written:
        page(Facts(op.op, library))
    for name, source in render_package(PackageView(replace(package, native=False))).items():
        project.write(project.package / name, source)
    import_package(project.package)
    return True


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["spec", "types", "code"])
def test_any_text_gives_a_package_or_a_located_error(project, monkeypatch, kind, seed):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    draw, sound = getattr(Grammar(f"{kind} {seed}"), kind), 0
    for _ in range(CASES):
        text = draw()
        try:
            sound += is_sound(project, text)
        except Exception as error:
            error.add_note(f"The spec: {text!r}")
            raise
    assert 0 < sound < CASES
