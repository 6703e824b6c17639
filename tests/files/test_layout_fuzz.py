"""Random tables in random dress give the right answer; damaged ones that, or a clear error."""

import random
from contextlib import suppress

import numpy as np
import pytest
from reading import values, whole

from eigenaxis import EigenaxisError
from eigenaxis.files import read

pytestmark = pytest.mark.usefixtures("small_blocks")
WORDS = ["Seoul", "New York", "Lee, Ann", 'a "b"', "Sample 7", "2024-01-31", "x;y", "two\nlines"]
SEEDS = range(200)


def dressed(rng):
    """A table's lines, where its data starts, its separator, and its right reading."""
    separator = rng.choice([",", ";", "\t", "|", " ", "   "])
    height, width = rng.choice([4, 9, 30, 250]), rng.randint(2, 7)
    numbers = np.array(
        [[rng.gauss(5, 10 ** (at % 5)) for at in range(width)] for _ in range(height)]
    )
    numbers = numbers.round(2)
    style = rng.choice(["{:.2f}", "{:.2f}", "{:,.2f}", "{:.2f}%", "${:,.2f}"])
    marks = str.maketrans(".,", rng.choice([".,", ",."]))
    rows = [[style.format(number).translate(marks) for number in row] for row in numbers]
    marker = rng.choice(["NA", "?", "-", "#N/A"] + [""] * (separator != "   "))
    for row in rng.sample(range(height), rng.choice([0, height // 3])):
        column = rng.randrange(width)
        rows[row][column], numbers[row, column] = marker, np.nan
    names = [f"v{at}" for at in range(width)]
    labels = [rng.choice(WORDS) for _ in rows] if rng.random() < 0.6 else None
    heading = [names, ["kg"] * width][: rng.choice([0, 1, 1, 2])]
    if labels:
        rows = [[label, *row] for label, row in zip(labels, rows, strict=True)]
        heading = [[corner, *row] for corner, row in zip(["name", "unit"], heading, strict=False)]

    def line(cells):
        special = {separator[0], '"', "\n"}
        quoted = ['"' + c.replace('"', '""') + '"' if special & set(c) else c for c in cells]
        return separator.join(quoted)

    above = rng.choice([[], [], ["Results", ""], ["# made in 2020", "# by a program", ""]])
    above += map(line, heading)
    return above + list(map(line, rows)), len(above), separator, numbers, labels, heading and names


def save(path, lines, rng):
    text = rng.choice(["\n", "\n", "\r\n", "\r", "\n\n"]).join(lines) + rng.choice(["", "\n"])
    path.write_bytes(text.encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"])))
    return path


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sound_table_is_read_right(tmp_path, seed):
    rng = random.Random(seed)
    lines, _, _, numbers, labels, names = dressed(rng)
    table = read(save(tmp_path / "t.csv", lines, rng))
    np.testing.assert_array_equal(values(table), numbers)
    assert table.named == bool(names)
    assert not names or list(table.columns) == names
    assert not labels or whole(table).to_series().to_list() == labels


@pytest.mark.parametrize("seed", SEEDS)
def test_a_broken_row_is_an_error(tmp_path, seed):
    rng = random.Random(seed)
    lines, first, separator, *_ = dressed(rng)
    row = rng.randrange(first + 1, len(lines))
    start = lines[row].rpartition(separator)[0]
    lines[row] = rng.choice([f"{start}{separator}oops", f"{lines[row]}{separator}7{separator}8"])
    with pytest.raises(EigenaxisError, match="line"):
        values(read(save(tmp_path / "t.csv", lines, rng)))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_damage_never_crashes(tmp_path, seed):
    rng = random.Random(seed)
    path = save(tmp_path / "t.csv", dressed(rng)[0][: rng.choice([1, 2, 3, 999])], rng)
    data = bytearray(path.read_bytes())
    for _ in range(rng.randint(1, 6)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 30])] = rng.choices(b'",;\t \n\r\0\xff#a1.', k=2)
    path.write_bytes(data)
    with suppress(EigenaxisError):
        table = read(path)
        assert sum(len(batch) for batch in table.batches(labels=table.labels)) == table.n_rows
        assert not table.n_rows or "line" in table.locate(table.n_rows - 1)
