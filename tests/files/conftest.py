import pytest

from eigenaxis.files.formats import delimited
from eigenaxis.files.parsing import csv_layout


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of a few hundred rows outgrow the head and span many blocks."""
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2048)
    monkeypatch.setattr(csv_layout, "_HEAD_BYTES", 512)
    monkeypatch.setattr(csv_layout, "_ENOUGH_LINES", 40)
