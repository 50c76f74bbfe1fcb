"""The C and Cython sources of a package's native module."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..analysis.cython_body import CythonFunction
from ..cython_body.places import BodyLine, body_lines, copied
from ..diagnostics import Location
from ..formula.back_ends.c_functions import (
    Nest,
    StageEntry,
    functions,
    half_entries,
    half_functions,
    stage_entries,
)
from ..formula.back_ends.c_kernel import CKernel
from ..formula.back_ends.c_loops.c_lanes import transposing_lines
from ..formula.back_ends.c_loops.c_writer import HALF_STAGE, STAGE, CLoopKernel
from ..spec.document import Text
from .environment import render
from .views import OpView, PackageView

_FILE_CHARACTERS = 160_000  # a few seconds of compiling
_ORIGIN_MARK = "\0"  # starts a line that comes from a spec; no code may hold a NUL
_INDENT = "    "


@dataclass(frozen=True)
class Origin:
    """Where a line of the Cython module came from."""

    op: str
    text: Text
    body: BodyLine

    def locate(self, column: int) -> Location:
        return self.text.at(self.body.offset(max(0, column - len(_INDENT))))


@dataclass(frozen=True)
class CythonModule:
    text: str
    origins: dict[int, Origin]  # by line, from 1


def _cython_functions(ops: Sequence[OpView]) -> Iterator[tuple[OpView, str, CythonFunction]]:
    for view in ops:
        for variant in view.op.cython.variants if view.op.cython else ():
            yield view, view.symbol(variant), variant.function


def render_cython(ops: Sequence[OpView]) -> CythonModule:
    """The Cython module. Without cython bodies it is always the same, so it compiles only once."""
    marked: list[Origin] = []

    def authored(view: OpView, text: Text, lines: Sequence[BodyLine] | None = None) -> str:
        lines = lines or body_lines([copied(text.value, 0, len(text.value.rstrip()))])
        marked.extend(Origin(view.name, text, line) for line in lines)
        return "\n".join(_ORIGIN_MARK + _INDENT + line.code for line in lines)

    def start_of(view: OpView, text: Text) -> str:
        """Marks a generated line that opens an op's code, since Cython puts some faults there."""
        marked.append(Origin(view.name, text, body_lines([""])[0]))
        return _ORIGIN_MARK

    externs = {(e.header.value, e.declarations.value): (v, e) for v in ops for e in v.spec.externs}
    text = render(
        "native.pyx",
        functions=list(_cython_functions(ops)),
        externs=list(externs.values()),
        authored=authored,
        start_of=start_of,
    )
    numbers = (n for n, line in enumerate(text.split("\n"), 1) if line.startswith(_ORIGIN_MARK))
    return CythonModule(text.replace(_ORIGIN_MARK, ""), dict(zip(numbers, marked, strict=True)))


def render_cython_stages(ops: Sequence[OpView], translated: str) -> str:
    return render("cython_stages.c", functions=list(_cython_functions(ops)), translated=translated)


def _formula_kernels(view: OpView) -> dict[str, CKernel | CLoopKernel]:
    derived = view.op.loop_grad.kernels.values() if view.op.loop_grad else ()
    variants = (variant for each in (view.op.formula, *derived) for variant in each)
    return {view.symbol(variant): variant.native for variant in variants if variant.native}


class _Part(NamedTuple):
    symbol: str
    kernel: CKernel | CLoopKernel
    functions: Sequence[Nest]
    stages: Sequence[StageEntry]
    half_functions: Sequence[Nest] = ()
    half_stages: Sequence[StageEntry] = ()


def _part(symbol: str, kernel: CKernel | CLoopKernel) -> _Part:
    if isinstance(kernel, CLoopKernel):
        stages, halves = ([StageEntry(name, "sweep")] for name in (STAGE, HALF_STAGE))
        second = kernel.half_functions
        return _Part(symbol, kernel, kernel.functions, stages, second, halves * bool(second))
    return _Part(
        symbol,
        kernel,
        functions(symbol, kernel),
        stage_entries(symbol, kernel),
        half_functions(symbol, kernel),
        half_entries(symbol, kernel),
    )


def _in_batches(parts: Iterable[_Part]) -> list[list[_Part]]:
    """Kernels share a file, since its headers and helpers take as long as a small one."""
    batches, size = list[list[_Part]](), _FILE_CHARACTERS
    for part in parts:
        own = len(repr(part.functions))
        if (size := size + own) > _FILE_CHARACTERS:
            batches.append([])
            size = own
        batches[-1].append(part)
    return batches


def _formula_file(op: OpView, parts: Sequence[_Part]) -> str:
    lines = sorted({line for part in parts for line in part.kernel.math})
    wanted = [line for line in lines if line.startswith("#define OG_WITH_")]
    has_loops = any(isinstance(part.kernel, CLoopKernel) for part in parts)
    return render(
        "formula.c",
        op=op,
        kernels=parts,
        widest=parts[0].kernel.widest,
        wanted=wanted,
        header="opgen_loops.h" if has_loops else "opgen_vector.h",
        math=[line for line in lines if line not in wanted],
    )


def render_formulas(package: PackageView) -> dict[str, str]:
    """The C sources of the formulas: at least one per op, so that an edit recompiles little."""
    files, shared = dict[str, str](), set[tuple[int, str]]()
    # An op's derived ops follow it, with its name before a dot.
    for _, group in itertools.groupby(package.ops, lambda view: view.spec.name.partition(".")[0]):
        views = [*group]
        kernels = [pair for view in views for pair in _formula_kernels(view).items()]
        for widest in 4, 8:
            parts = (_part(symbol, kernel) for symbol, kernel in kernels if kernel.widest == widest)
            files |= {f"{b[0].symbol}.c": _formula_file(views[0], b) for b in _in_batches(parts)}
        loops = (kernel for _, kernel in kernels if isinstance(kernel, CLoopKernel))
        shared.update((kernel.widest, dtype) for kernel in loops for dtype in kernel.transposed)
    for widest, dtype in sorted(shared):
        files[f"transposing_{dtype}_{widest}.c"] = _transposing_file(widest, dtype)
    return files


def render_each_kernel(package: PackageView) -> dict[str, str]:
    """For each kernel of a formula: `SYMBOL.c`, and as `SYMBOL.*.c` the files that it needs."""
    files = {}
    for view in package.ops:
        for symbol, kernel in _formula_kernels(view).items():
            text = _formula_file(view, [_part(symbol, kernel)])
            files[f"{symbol}.c"] = text + render("kernel_entry.c", symbol=symbol)
            for dtype in kernel.transposed if isinstance(kernel, CLoopKernel) else ():
                files[f"{symbol}.{dtype}.c"] = _transposing_file(kernel.widest, dtype)
    return files


def _transposing_file(widest: int, dtype: str) -> str:
    return render("transposing.c", widest=widest, lines=transposing_lines(dtype))


def render_table(package: PackageView, isas: Sequence[str]) -> str:
    return render(
        "kernel_table.c",
        formulas=[symbol for view in package.ops for symbol in _formula_kernels(view)],
        bodies=[
            symbol + suffix
            for _, symbol, function in _cython_functions(package.ops)
            for suffix, _ in function.bodies
        ],
        isas=isas,
    )
