"""Runs Cython on the native module, and traces its errors back to the specs."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

from .. import files
from ..diagnostics import Location, Report, suggest
from ..render.native_files import CythonModule, Origin, render_cython
from ..render.views import OpView
from .cache import Cache, digest
from .toolchain import failure

_ERROR = re.compile(r"^_native\.pyx:(\d+):(\d+): (.*)$", re.MULTILINE)
_NO_GIL_HINT = "the body runs without the GIL, so it can use only C values and C functions"


class _CythonError(Exception):
    def __init__(self, done: subprocess.CompletedProcess[str]) -> None:
        self.done = done


def _cython(text: str, output: Path) -> None:
    files.write(output.with_name("_native.pyx"), text.encode())
    done = subprocess.run(
        [sys.executable, "-P", "-m", "cython", "_native.pyx"],
        cwd=output.parent, capture_output=True, encoding="utf-8", errors="replace", check=False,
    )  # fmt: skip
    if done.returncode:
        raise _CythonError(done)
    output.with_name("_native.c").rename(output)


def translate(ops: Sequence[OpView], cache: Cache, report: Report) -> Path | None:
    """The module as C, or None if a body has faults. All of them are reported."""
    remaining = [view for view in ops if view.op.cython]
    complete = len(remaining)
    while True:
        module = render_cython(remaining)
        name = f"native-{digest(module.text, version('Cython'))}.c"
        try:
            path = cache.make(name, partial(_cython, module.text))
            return path if len(remaining) == complete else None
        except _CythonError as error:
            faulty = _report(error.done.stderr, module, remaining, report)
            if not faulty:
                raise failure("running Cython", error.done) from None
            # Cython stops at a syntax error, so the other bodies need another run.
            remaining = [view for view in remaining if view.name not in faulty]
            if not remaining:
                return None


def _report(output: str, module: CythonModule, ops: Sequence[OpView], report: Report) -> set[str]:
    views = {view.name: view for view in ops}
    first: dict[tuple[str, int], tuple[Origin, Location, str]] = {}  # by op and line
    for line, column, message in _ERROR.findall(output):
        # An error in the generated lines after a body, as from an unclosed bracket, is that body's.
        earlier = [number for number in module.origins if number <= int(line)]
        if earlier:
            origin = module.origins[max(earlier)]
            place = origin.locate(int(column))
            first.setdefault((origin.op, place.line), (origin, place, message))
    for origin, place, message in first.values():
        message = re.sub(r"\b_og_((truth|whole|real)_)?", "", message)
        hint = _NO_GIL_HINT if re.search("gil|Python", message) else "this is Cython's message"
        if unknown := re.search(r"undeclared name not builtin: (\w+)", message):
            spec = views[origin.op].spec
            names = [*spec.parameters, *(entry.name for entry in (*spec.returns, *spec.scratch))]
            message = f"unknown name '{unknown[1]}'"
            hint = suggest(
                unknown[1], names, "declare it with cdef, or under `extern` if it is C's"
            )
        report.error(place, message, hint)
    return {op for op, _ in first}
