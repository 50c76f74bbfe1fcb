"""Runs every check on one op."""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from .._calls.call import Call
from .._calls.op import Op, is_family
from .._core.trees import leaves
from .._kernels.native import CythonBody, checking_bounds
from . import checks
from .cases import Case, Drawer, RandomTensor, argument_dtypes, example_templates, generator_for
from .checks import REFUSALS, Errors, Trial, is_out_of_bounds
from .failures import call_source, shortened
from .gradients import check_forward_mode, check_gradient
from .ranges import EmptyRangeError
from .report import (
    CannotCheckError,
    CheckFailedError,
    InconclusiveError,
    NotApplicableError,
    Report,
)

_CHECKS: dict[str, Callable[[Trial], Errors]] = {
    "kernel": checks.check_kernel,
    "inference": checks.check_inference,
    "vmap": checks.check_vmap,
    "gradient": check_gradient,
    "forward mode": check_forward_mode,
    "strided": checks.check_strided,
    "empty": checks.check_empty,
    "inputs kept": checks.check_inputs_kept,
}
_STYLES = (0, 1, 2)
_VARIED = (1,) * 12  # more draws of ranks, broadcasts, attributes and absent arguments
_ATTEMPTS = 60


@dataclass(frozen=True)
class Subject:
    op: Op
    function: str  # how a user calls it
    siblings: Sequence[Op]


def subjects_of(target: Any) -> list[Subject]:
    if is_family(target):
        return [found for each in target._generated_functions() for found in subjects_of(each)]
    module = (
        target.__name__ if isinstance(target, ModuleType) else getattr(target, "__module__", "")
    )
    wanted = target._find_op() if hasattr(target, "_find_op") else getattr(target, "_op", None)
    package = module.rpartition(".")[0] if isinstance(wanted, Op) else module
    if not isinstance(wanted, Op) and not (
        isinstance(target, ModuleType) and hasattr(target, "_runtime")
    ):
        raise TypeError(f"verify takes a generated package, function or class, not {target!r}")
    members = vars(importlib.import_module(f"{package}.functions")).values()
    functions = {member._find_op(): member for member in members if hasattr(member, "_find_op")}
    return [
        Subject(op, f"{package}.functions.{function.__name__}", [*functions])
        for op, function in functions.items()
        if wanted in (None, op)
    ]


def bounds_checked(ops: Sequence[Op]) -> AbstractContextManager[None]:
    """A context with bounds checks on. `ops` are all the package's, as one may call another."""
    has_bodies = any(isinstance(op.kernel, CythonBody) for op in ops)
    return checking_bounds() if has_bodies else nullcontext()


def verified(subject: Subject) -> Report:
    report = Report(subject.op.info.name)
    if not subject.op.kernel.can_run:
        report.checks["call"].gap = "it has no kernel in this build"
        return report
    with (
        bounds_checked(subject.siblings),
        np.errstate(all="ignore"),
        warnings.catch_warnings(action="ignore"),
    ):
        _Run(subject, report).all_formats()
    for tally in report.checks.values():
        tally.gap = shortened(tally.gap or ("" if tally.cases else tally.inconclusive))
    forward = report.checks["forward mode"]
    if forward.gap and forward.gap == report.checks["gradient"].gap:
        forward.gap, forward.remark = "", "as for the gradient"
    return report


class _Run:
    def __init__(self, subject: Subject, report: Report) -> None:
        self.subject, self.report = subject, report
        self.op, self.info = subject.op, subject.op.info
        self.rng = generator_for(self.info)
        self.drawer = Drawer(self.op, self.rng)
        self.last_refusal = ""
        self.shown: list[tuple[Case, str]] = []  # failing inputs, each with its check

    def all_formats(self) -> None:
        formats = argument_dtypes(self.info)
        # The widest floats get the slow checks, since only they have good finite differences.
        favourite = max(
            formats, key=lambda each: sum(d.itemsize for d in each if d and d.kind == "f")
        )
        try:
            examples = list(example_templates(self.info))
        except Exception as error:  # noqa: BLE001  (the author's code)
            self.report.checks["call"].failure = shortened(f"an example raises {error!r}")
            return
        for dtypes in formats:
            found = [self.example(e, dtypes) for e in examples] or [
                self.guess(dtypes, style, number)
                for number, style in enumerate(_STYLES + _VARIED * (dtypes is favourite))
            ]
            for case, results in filter(None, found):
                self.run_checks(Trial(self.op, case, results, self.rng, dtypes is favourite))
            if not any(found):
                named = ", ".join(dtype.name for dtype in dtypes if dtype)
                self.report.checks["call"].gap = (
                    f"no valid input was found for ({named}); add `examples`. "
                    f"The last try gave: {self.last_refusal}"
                )

    def example(self, template: tuple[Any, ...], dtypes: tuple[Any, ...]) -> Any:
        attempts = (Case(self.info, template, dtypes, domain) for domain in range(6))
        try:
            found = self.first_valid(attempts)
        except EmptyRangeError as error:  # another example may suit these dtypes
            self.last_refusal = str(error)
            return None
        if found is None and self.last_refusal:
            case = Case(self.info, template, dtypes, 0).drawn(self.rng)
            self.fail("call", f"an example raises {self.last_refusal}", case)
        return found

    def guess(self, dtypes: tuple[Any, ...], style: int, number: int) -> Any:
        return self.first_valid(
            Case(self.info, self.drawer.template(style, attempt), dtypes, number + attempt)
            for attempt in range(_ATTEMPTS)
        )

    def first_valid(self, attempts: Iterator[Case]) -> tuple[Case, Sequence[Any]] | None:
        self.last_refusal = ""
        narrower = None
        while attempt := narrower or next(attempts, None):
            case, accepted = attempt.drawn(self.rng), False
            try:
                Call(self.op, self.op.canonical(case.args))
                accepted = True
                results = self.op.bind(*case.copied())
            except Exception as error:  # noqa: BLE001  (the author's code)
                self.last_refusal = f"{type(error).__name__}: {error}"
                # Without a table, a TypeError may only mean that floats were a wrong guess.
                refuses = isinstance(
                    error, (*REFUSALS, TypeError) if not self.info.dtype_formats else REFUSALS
                )
                if is_out_of_bounds(error) or (accepted and not refuses):
                    self.fail("call", self.last_refusal, case)
                    return None
                narrower = attempt.with_indices_in_range(error)
            else:
                self.report.checks["call"].cases += 1
                return case, results
        return None

    def fail(self, check: str, message: str, case: Case) -> None:
        tally = self.report.checks[check]
        if tally.failure:
            return
        if earlier := [name for other, name in self.shown if other is case]:
            tally.failure = f"{shortened(message)}\n  The input is that of '{earlier[0]}'."
            return
        call = call_source(self.subject.function, self.info, case.args)
        tally.failure = f"{shortened(message)}\n  The input:\n{call}"
        self.shown.append((case, check))
        if any(
            isinstance(leaf, RandomTensor) and not leaf.bounds for leaf in leaves(case.template)
        ):
            self.report.advice = (
                "If the op is not meant for such values, give their range in `examples`, "
                "as in tensor[3].in_range(0, 1)."
            )

    def run_checks(self, trial: Trial) -> None:
        for name, check in _CHECKS.items():
            tally = self.report.checks[name]
            try:
                errors = {} if tally.failure else check(trial)
            except NotApplicableError as reason:
                tally.remark = "" if tally.cases else str(reason)
            except InconclusiveError as reason:
                tally.inconclusive = str(reason)
            except CannotCheckError as reason:
                tally.gap = str(reason)
            except CheckFailedError as failure:
                self.fail(name, str(failure), trial.case)
            except Exception as error:  # noqa: BLE001  (the author's code)
                self.fail(name, f"{type(error).__name__}: {error}", trial.case)
            else:
                tally.cases, tally.remark = tally.cases + 1, ""
                for dtype, error_size in errors.items():
                    tally.errors[dtype] = max(error_size, tally.errors.get(dtype, 0))
