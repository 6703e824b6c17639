"""The command tells which rows it left out, and a saved model reads new files alike."""

from pathlib import Path

import numpy as np

ITEMS = np.random.default_rng(0).integers(1, 6, (30, 3))


def save(name, items):
    rows = [[f"r{at}", *row] for at, row in enumerate(items)] + [["Total", *items.sum(axis=0)]]
    Path(name).write_text("n,a,b,c\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))


def test_a_model_leaves_out_the_rows_that_its_fit_did(command):
    save("a.csv", ITEMS)
    save("b.csv", ITEMS[:9])
    words = command("fit a.csv --exclude-rows r1,r20 --save m.eax").words
    assert "as asked: r1, r20 (--exclude-rows)" in words
    assert "set aside (--keep-totals)" in words
    assert "제외했습니다 (--keep-totals)" in command("inspect a.csv --lang ko").words
    assert [row["n"] for row in command("transform m.eax b.csv -o -").rows] == [
        f"r{at}" for at in range(9) if at != 1
    ]
    command("fit a.csv --keep-totals --save m.eax")
    assert len(command("transform m.eax b.csv -o -").rows) == 10
    assert len(command("transform m.eax b.csv -o - --no-keep-totals").rows) == 9


def test_codes_stop_a_fit_but_no_scoring(command):
    save("a.csv", ITEMS)
    save("b.csv", np.where(np.arange(90).reshape(30, 3) % 31 == 0, 99, ITEMS))
    assert "--missing-markers 99" in command("fit b.csv", status=2).err
    assert "99 looks like a code" in command("inspect b.csv").words
    assert command("fit b.csv --missing-markers a=99,b=99 --keep-codes --json").json["n_rows"] == 28
    command("fit a.csv -k 2 --save m.eax")
    assert len(command("transform m.eax b.csv -o -").rows) == 30
    assert command("outliers b.csv --model m.eax").status == 0
