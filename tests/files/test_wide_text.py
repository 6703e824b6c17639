"""Wide lines are parsed as one long column, and must give what narrow ones do."""

import numpy as np
import pytest

import eigenaxis as ea
from eigenaxis.files.parsing import block_parser

CELLS = ["", "NA", "nan", " 7 ", '"8"', "1e3", "-inf", "x", "5%", "1,5", '"1,5"', '"a,b"', '"a\nb"']
LINES = ["", ",,,,,", "r,,,,,", "r,1,2", '"r,s",1,2,3,z', "r,1,2,3,4,z,9", " ", "r,1,2,3,4,z\r"]


def outcome(path, columns):
    try:
        table = ea.read(path)
        values = np.vstack([np.asarray(batch) for batch in table.numbers(columns)])
        frames = table.batches(columns, table.labels[:1])
        return str(values.tolist()), [row for frame in frames for row in frame.rows()]
    except ea.EigenaxisError as error:
        return str(error)


@pytest.mark.parametrize("seed", range(120))
def test_the_same_numbers_or_the_same_error(tmp_path, monkeypatch, small_blocks, seed):
    random = np.random.default_rng(seed)
    rows = [[f'"r{at}"', *map(str, random.integers(0, 999, 4) / 4), "z"] for at in range(150)]
    for _ in range(seed % 3):
        rows[random.integers(150)][random.integers(6)] = random.choice(CELLS)
    if seed % 2:
        rows[random.integers(150)] = [random.choice(LINES)]
    (path := tmp_path / "a.csv").write_text("\n".join(["name,a,b,c,d,tag", *map(",".join, rows)]))
    columns = [None, ["d", "b"], ["a"], ["c", "d"], None][seed % 5]
    expected = outcome(path, columns)
    monkeypatch.setattr(block_parser, "MAX_NARROW_COLUMNS", 1)
    assert outcome(path, columns) == expected
