"""The text of `opgen list` and `opgen show`."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import replace

from ..analysis.formula_kernels import compiling
from ..analysis.package import Op, Package
from ..diagnostics import Report, visible
from ..formula.back_ends.loop_text import loops_text, sweeps_text
from ..formula.front_end.ops.lower import Lowering
from ..formula.scheduling.nests import made_explicit, schedule_loops
from ..render.environment import render
from ..render.native_files import render_cython, render_formulas
from ..render.python_files import render_package
from ..render.views import PackageView
from ..spec.model import OpSpec
from .facts import Facts, body_kind, parameters, summary

_WIDEST_CALL = 48  # one long signature should not push every summary off the screen


def listing(ops: Sequence[OpSpec], width: int | None) -> str:
    """The text of `opgen list`, with private ops last. With a `width`, lines are cut to it."""
    ops = sorted(ops, key=lambda op: (op.name.startswith("_"), op.function.name))
    calls = [f"{op.function.name}({parameters(op.args)})" for op in ops]
    column = max((len(call) for call in calls if len(call) <= _WIDEST_CALL), default=0)
    lines = (
        visible(f"{call:{column}}  {body_kind(op):8}  {summary(op)}".rstrip())
        for op, call in zip(ops, calls, strict=True)
    )
    return "".join(
        f"{line[: width - 3]}...\n" if width and len(line) > width else f"{line}\n"
        for line in lines
    )


def _aligned(entries: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*entries, strict=True)]
    return "\n".join("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in entries)


def page(facts: Facts) -> str:
    return visible(render("show.txt", op=facts, aligned=_aligned))


def loop_section(facts: Facts) -> str:
    """The loops of a formula, in its last dtype format and for its usual attributes."""
    spec = facts.spec
    if not spec.formula:
        return "\nLoops\n  None to show: the op has no formula.\n"
    ranges, callees = facts.op.formula[0].ranges, facts.library.callees
    usual = "".join(
        f", for {name} = {low}" if low == high else f", for {low:,} <= {name} <= {high:,}"
        for name, low, high in ranges
    )
    with compiling(spec):
        lowering = Lowering(spec, spec.formats[-1], False, callees, Report(), ranges=ranges)
        if facts.op.has_loops:
            text = loops_text(schedule_loops(made_explicit(lowering.loops())))
        else:
            rows = {ret.name for ret in spec.returns if ret.type.core}
            text = sweeps_text(lowering.rows().program, rows, spec.parameters)
    return visible(f"\nLoops{usual}\n{textwrap.indent(text, '  ')}\n")


def kernel_code(op: Op, package: Package) -> str:
    """What a build makes of this op, with the backward kernels of a formula."""
    derived = {each.spec.name for each in op.row_grad.ops} if op.row_grad else ()
    own = (each for each in package.ops if each is op or each.spec.name in derived)
    view = PackageView(replace(package, ops=tuple(own), helpers={}))
    if op.formula:
        files = [("C", text) for text in render_formulas(view).values()]
    elif op.cython:
        files = [("Cython", render_cython(view.ops).text)]
    elif op.numpy:
        files = [("NumPy", render_package(view)["kernels.py"])]
    else:
        return "\nKernel\n  None: the op is only declared. Add formula, cython or numpy.\n"
    return visible("".join(f"\nKernel, in {language}\n\n{text}" for language, text in files))
