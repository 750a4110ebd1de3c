"""With FIRESTEEL_NO_SKIPS set, as in CI, a skip fails unless the machine forces it."""

import os
import shutil

import pytest

_FORCED = "forced by the machine: "


def forced(reason):
    """Marks the reason for a skip that no installation could cure, such as a missing AVX-512."""
    return _FORCED + reason


def _is_forced(reason):
    if "needs root" in reason:
        # With both programs there, what is lacking is the right to make namespaces and mounts.
        return bool(shutil.which("ip") and shutil.which("nft"))
    return _FORCED in reason or "emulates an old x86-64" in reason


def _refuse_skip(report):
    # An expected failure is reported as a skip too.
    if report.skipped and os.environ.get("FIRESTEEL_NO_SKIPS"):
        reason = vars(report).pop("wasxfail", None) or str(report.longrepr)
        if not _is_forced(reason):
            report.outcome = "failed"
            report.longrepr = f"FIRESTEEL_NO_SKIPS forbids this skip: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))
