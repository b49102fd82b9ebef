import csv
import os
from fnmatch import fnmatch
from pathlib import Path

import pytest
from harness import SANITIZED, Profkit


@pytest.fixture
def pk(tmp_path):
    return Profkit(tmp_path)


def is_listed(test, reason):
    with open(Path(__file__).with_name("skips.tsv"), encoding="utf-8", newline="") as table:
        return any(
            fnmatch(test, row["test"]) and row["reason"] == reason and (SANITIZED or row["builds"] == "all")
            for row in csv.DictReader(table, delimiter="\t")
        )


def refuse_unlisted_skip(report):
    """In CI a skip is a failure, unless skips.tsv has it. Otherwise a missing tool would switch a test off unseen."""
    if report.skipped and os.environ.get("CI"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not is_listed(report.nodeid.removeprefix("tests/e2e/"), reason):
            report.outcome = "failed"
            report.longrepr = f"skipped ({reason}), and skips.tsv does not list that"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    refuse_unlisted_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    refuse_unlisted_skip((yield).get_result())
