"""Analyses every op of a package."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..diagnostics import AlreadyReportedError, Report
from ..formula.front_end.ops.results import row_dimension
from ..spec.library import Library
from ..spec.model import OpSpec, Return
from . import conditions, python_code
from .cython_body import CythonKernel, prepare_cython
from .formula_kernels import CompiledFormula, compile_formula
from .formula_variants import FormulaVariant
from .helpers import Helpers
from .loop_grad import LoopGrad
from .python_code import PythonCode, Scope, WrittenGrad
from .row_grad import DerivedOp, RowGrad
from .structure import check_structure
from .table_grad import table_grad
from .workers import compiled_by_workers
from .workload import affordable


@dataclass(frozen=True)
class ResultRule:
    """Python expressions for what a return's type and the dtype table leave open."""

    core: tuple[str, ...] = ()
    shape: PythonCode | None = None
    dtype: PythonCode | None = None


@dataclass(frozen=True)
class Op:
    spec: OpSpec
    results: tuple[ResultRule, ...] = ()
    requires: tuple[tuple[str, str], ...] = ()  # a Python expression, and how to state it
    formula: tuple[FormulaVariant, ...] = ()
    cython: CythonKernel | None = None
    scratch: tuple[tuple[str, ...], ...] = ()
    numpy: PythonCode | None = None
    numpy_results: tuple[str, ...] = ()
    vmap: str = "broadcast"  # or elementwise, trace, stub, loop, unsupported, written
    vmap_import: str = ""
    row_grad: RowGrad | None = None
    loop_grad: LoopGrad | None = None
    written_grad: WrittenGrad | None = None
    is_grad_deferred: bool = False  # whether another package has it, which is built on first use
    derived: bool = False  # whether it is a private op for another op's gradient

    @property
    def has_loops(self) -> bool:
        """Whether it has a formula, and that has no row form."""
        return any(variant.dtypes for variant in self.formula)

    def authored(self) -> Iterator[PythonCode]:
        grad = self.written_grad.code if self.written_grad else None
        rules = (part for result in self.results for part in (result.shape, result.dtype))
        return (part for part in (self.numpy, grad, *rules) if part)


@dataclass(frozen=True)
class Package:
    name: str
    native: bool
    ops: tuple[Op, ...]
    helpers: Mapping[str, str] = field(default_factory=dict)
    is_on_demand: bool = False  # whether its kernels are compiled on first use


def analyse(
    library: Library,
    name: str,
    native: bool,
    report: Report,
    defers: bool = False,
    only: str = "",
    cores: int = 1,
) -> Package:
    """Analyses the library's ops, or `only` one. Those with faults are reported and left out.

    If it `defers`, derivatives are left for later where they can be.
    """
    sound = []
    for spec in library.ops:
        failures = report.failures
        check_structure(spec, report)
        if report.failures == failures:
            sound.append(spec)
    sound = affordable(sound, library.callees, report)
    usable = {spec.name for spec in sound}
    callees: dict[str, OpSpec | None] = dict.fromkeys(library.unreadable)
    callees |= {key: op if op.name in usable else None for key, op in library.callees.items()}
    helpers = Helpers(library.folders)
    ops: list[Op] = []
    wanted = [spec for spec in sound if only in ("", spec.name)]
    ready = {} if defers else compiled_by_workers(wanted, callees, cores)
    for spec in wanted:
        with report.attempt():
            scope = Scope(spec, callees, helpers, report)
            ops.append(_analyse_op(scope, callees, defers, ready.get(spec.name)))
            ops += map(_derived_op, grad.ops if (grad := ops[-1].row_grad) else ())
    return Package(name, native, tuple(ops), helpers.files)


def _derived_op(op: DerivedOp) -> Op:
    cores = (ret.type.core for ret in op.spec.returns)
    rules = (
        ResultRule(tuple(conditions.dimension(op.spec, dim) for dim in core)) for core in cores
    )
    return Op(op.spec, tuple(rules), formula=op.variants, row_grad=op.grad, derived=True)


def _analyse_op(
    scope: Scope, callees: Mapping[str, OpSpec | None], defers: bool, ready: CompiledFormula | None
) -> Op:
    spec, report = scope.op, scope.report
    failures = report.failures
    has_rules = any(ret.shape or ret.result_type for ret in spec.returns)
    if spec.numpy or has_rules or (spec.grad and not spec.formula):
        python_code.check_python_names(spec)
    fields: dict[str, Any] = {}
    requires, results = [], []
    for text in spec.requires:
        with report.attempt():
            requires.append((conditions.condition(spec, text), " ".join(text.value.split())))
    for ret in spec.returns:
        with report.attempt():
            results.append(_result_rule(scope, ret))
    with report.attempt():
        if spec.formula and len(results) == len(spec.returns):
            compiled = ready or compile_formula(spec, callees, report, defers)
            kind = "loop_grad" if isinstance(compiled.grad, LoopGrad) else "row_grad"
            fields |= {"formula": compiled.variants, kind: compiled.grad}
            fields["is_grad_deferred"] = compiled.is_grad_deferred
            requires += compiled.requires
            # Where every tensor is a row, an empty one leaves nothing to compute.
            only_rows = all(entry.type.core for entry in (*spec.tensors, *spec.returns))
            if compiled.needs_elements and not only_rows and (size := row_dimension(spec)):
                why = f"{size.value} > 0, since an empty row has no {compiled.needs_elements}"
                requires.append((conditions.is_positive(spec, size), why))
    with report.attempt():
        if spec.cython:
            fields["cython"] = prepare_cython(spec, spec.cython)
            fields["scratch"] = tuple(
                tuple(conditions.dimension(spec, dim) for dim in work.type.core)
                for work in spec.scratch
            )
    with report.attempt():
        if spec.numpy:
            fields["numpy"], fields["numpy_results"] = python_code.numpy_body(scope, spec.numpy)
    with report.attempt():
        if spec.grad and not spec.formula:
            fields["written_grad"] = python_code.written_grad(scope, spec.grad)
        elif "numpy" in fields:
            fields["written_grad"] = table_grad(spec, callees)
    fields["vmap"] = _vmap_kind(spec)
    if spec.vmap and fields["vmap"] == "written":
        module = replace(spec.vmap, value=spec.vmap.value.rpartition(".")[0])
        fields["vmap_import"] = scope.helpers.statement(module)
    if report.failures > failures:
        raise AlreadyReportedError
    return Op(spec, tuple(results), tuple(requires), **fields)


def _result_rule(scope: Scope, ret: Return) -> ResultRule:
    core = tuple(conditions.dimension(scope.op, dim) for dim in ret.type.core)
    shape, dtype = (
        python_code.rule_expression(scope, text) if text else None
        for text in (ret.shape, ret.result_type)
    )
    return ResultRule(core, shape, dtype)


def _vmap_kind(spec: OpSpec) -> str:
    if spec.vmap:
        return "written" if "." in spec.vmap.value else spec.vmap.value
    if spec.is_native or all(entry.type.loops for entry in (*spec.tensors, *spec.returns)):
        return "broadcast"
    # Tracing sees only what a body assigns, and would miss a write that no return reports.
    returned = {ret.inplace for ret in spec.returns}
    hidden_writes = any(arg.written and arg.name not in returned for arg in spec.args)
    return "trace" if spec.numpy and not hidden_writes else "stub"
