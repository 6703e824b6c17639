"""Data that may not be redistributed lives beside the checkout, and tests skip without it."""

from pathlib import Path

import pytest

_ROOT = Path(__file__).resolve().parents[2] / "shared" / "data"
NO_DATA = "the reference data, which may not be redistributed, is not present"


def unavailable(reason):
    """Skip the test. conftest.py makes that a failure where everything should be installed."""
    pytest.skip(reason)


def shared_path(*parts):
    """Call this inside a test or fixture, so that collection works without the data."""
    if not _ROOT.parent.is_dir():
        pytest.skip(NO_DATA)
    return _ROOT.joinpath(*parts)
