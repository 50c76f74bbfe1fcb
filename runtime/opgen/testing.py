"""The checks of `opgen verify`, for use in a test suite."""

from __future__ import annotations

from typing import Any

from ._verify import runner as _runner

__all__ = ["verify"]


def verify(target: Any) -> list[str]:
    """Checks a generated package, or one op given by its function or class.

    Raises AssertionError with the failing inputs. Returns what could not be checked.
    """
    reports = [_runner.verified(subject) for subject in _runner.subjects_of(target)]
    if failed := [str(report) for report in reports if report.failed]:
        raise AssertionError("\n\n".join(failed))
    return [f"{report.name}: {gap}" for report in reports for gap in report.gaps]
