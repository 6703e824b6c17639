"""Data that may not be redistributed lives beside the checkout, and tests skip without it."""

import os
from pathlib import Path

import pytest

_ROOT = Path(__file__).resolve().parents[2] / "shared" / "data"


def unavailable(reason):
    """Skip the test, or fail it where everything is meant to be installed."""
    if os.environ.get("EIGENAXIS_NO_SKIPS"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared_path(*parts):
    """Call this inside a test or fixture, so that collection works without the data."""
    if not _ROOT.is_dir():
        unavailable("the reference data, which may not be redistributed, is not present")
    return _ROOT.joinpath(*parts)
