"""These tests must run against the real libraries, so one that is skipped fails."""

import pytest


def _never_skipped(report):
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"a test of a framework may not be skipped: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _never_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _never_skipped((yield))
