"""Tests are in English, whatever the developer's locale.

With EIGENAXIS_NO_SKIPS, only a missing folder of reference data may skip a test.
"""

import os

import pytest
from shared_data import NO_DATA

os.environ["LANGUAGE"] = "en"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped((yield))


def _failed_if_skipped(report):
    is_skip = report.skipped and not hasattr(report, "wasxfail")
    if is_skip and os.environ.get("EIGENAXIS_NO_SKIPS") and NO_DATA not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", report.longrepr[2]
    return report
