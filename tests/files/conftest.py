import pytest

from eigenaxis.files import delimited, survey


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of a few hundred rows outgrow the head and span many blocks."""
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2048)
    monkeypatch.setattr(survey, "_HEAD_BYTES", 512)
    monkeypatch.setattr(survey, "_ENOUGH_LINES", 40)
