import pytest

from eigenaxis.stats import tiles


@pytest.fixture(params=[False, True], ids=["packed", "small kernel"])
def any_kernel(request, monkeypatch):
    """Tiles are used only on some processors, and must be right on all."""
    monkeypatch.setattr(tiles, "has_small_kernel", lambda: request.param)
    monkeypatch.setattr(tiles, "tile_rows", tiles.tile_rows.__wrapped__)
