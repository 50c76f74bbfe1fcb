"""What the checks of one op found."""

from __future__ import annotations

from dataclasses import dataclass, field

CHECKS = (
    "call", "kernel", "inference", "vmap", "gradient", "forward mode", "strided", "empty",
    "inputs kept",
)  # fmt: skip


class CheckFailedError(Exception):
    pass


class CannotCheckError(Exception):
    """The op lacks the rule that a check needs, though it could have one."""


class NotApplicableError(Exception):
    """There is nothing to check."""


class InconclusiveError(Exception):
    """A check can tell nothing from these inputs, though it may from others."""


@dataclass
class Tally:
    cases: int = 0
    errors: dict[str, float] = field(default_factory=dict)  # the worst, by dtype
    failure: str = ""
    gap: str = ""
    remark: str = ""
    inconclusive: str = ""

    def __str__(self) -> str:
        if self.failure:
            return "FAILED"
        if self.gap:
            return f"not checked: {self.gap}"
        if not self.cases:
            return f"-    {self.remark}".rstrip()
        worst = ", ".join(f"{dtype} {error:.1e}" for dtype, error in self.errors.items())
        parts = [
            f"{self.cases} case{'s' * (self.cases > 1)}",
            worst and f"worst error {worst}",
            self.remark,
        ]
        return "ok   " + "; ".join(filter(None, parts))


class Report:
    def __init__(self, name: str) -> None:
        self.name = name
        self.checks = {check: Tally() for check in CHECKS}
        self.advice = ""  # shown after the failures

    @property
    def failed(self) -> bool:
        return any(tally.failure for tally in self.checks.values())

    @property
    def gaps(self) -> list[str]:
        return [f"{check}: {tally.gap}" for check, tally in self.checks.items() if tally.gap]

    def __str__(self) -> str:
        table = (f"  {check:<12} {tally}" for check, tally in self.checks.items())
        failures = (f"\n  {c} failed: {t.failure}" for c, t in self.checks.items() if t.failure)
        advice = [f"\n  {self.advice}"] if self.advice else []
        return "\n".join([self.name, *table, *failures, *advice])
