"""A line with no end is refused in bounded memory, and for its real cause."""

import gzip
import json
import tracemalloc

import numpy as np
import pytest
from reading import values

from eigenaxis import EigenaxisError, read
from eigenaxis.files.parsing import text_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_an_endless_line_is_not_read_to_its_end(tmp_path, encoding):
    piece = gzip.compress(("1," * 2**20).encode(encoding))
    (tmp_path / "a.csv.gz").write_bytes(piece * 200)
    tracemalloc.start()
    try:
        with pytest.raises(EigenaxisError, match="no line end within 32 MB in line 1 of"):
            read(tmp_path / "a.csv.gz", encoding=encoding)
        assert tracemalloc.get_traced_memory()[1] < 6 * text_file.MAX_LINE_BYTES
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("end", ["\n", "\r"])
def test_a_long_line_far_down_is_located(tmp_path, small_blocks, monkeypatch, end):
    monkeypatch.setattr(text_file, "MAX_LINE_BYTES", 5000)
    rows = ["name,a,b", *(f"r,{at}.5,{at % 7}" for at in range(900))]
    path = tmp_path / "a.csv"
    path.write_bytes(end.join([*rows, "x" * 4995 + ",1,2", *rows[1:]]).encode())
    assert len(values(read(path))) == 1801
    path.write_bytes(end.join([*rows, "x" * 9000 + ",1,2", *rows[1:]]).encode())
    with pytest.raises(EigenaxisError, match=r"no line end within .* line 902 of"):
        values(read(path))


@pytest.mark.parametrize(
    "content", [[{"a": 1, "b": 2}] * 9, {"a": [1.5] * 9000}, [[1, 2]] * 9000, [1.5] * 9000]
)
def test_minified_json_is_named(tmp_path, content):
    (tmp_path / "a.json").write_text(json.dumps(content, separators=(",", ":")))
    with pytest.raises(EigenaxisError, match="is JSON, but not JSON lines"):
        read(tmp_path / "a.json")


def test_wide_rows_that_end_in_returns_are_rows(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(3, 12_000))
    np.savetxt(tmp_path / "a.csv", matrix, delimiter=",", newline="\r")
    np.testing.assert_array_equal(values(read(tmp_path / "a.csv")), matrix)
