"""A forked process reads a table or refuses at once. It never waits on Polars' lost threads."""

import json
import subprocess
import sys

import pytest

PROGRAM = """
import json, multiprocessing, sys
import numpy as np, polars as pl, pyarrow as pa, pyarrow.parquet as pq
import eigenaxis as ea
from eigenaxis.files import write_table

rows = np.array([[5.0, 3], [4, 4], [1, 1], [2, 0]])
np.save("a.npy", rows)
np.savetxt("a.csv", rows, delimiter=",")
pq.write_table(pa.table({"a": rows[:, 0], "b": rows[:, 1]}), "a.parquet")
pq.write_table(pa.table({"e": rows.tolist()}), "lists.parquet")
table = ea.read("a.csv") if sys.argv[1] == "used" else "a.csv"

def attempt(name):
    try:
        if name == "write":
            write_table([pl.DataFrame({"a": [1.0]})], "out.csv")
            return "written"
        return round(ea.fit(table if name == "table" else name).variances[0], 9)
    except ea.EigenaxisError as error:
        return "spawn" if 'get_context("spawn")' in str(error) else str(error)

names = ["a.csv", "table", "lists.parquet", "write", "a.parquet", "a.npy"]
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(json.dumps(pool.map_async(attempt, names).get(60)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and the names of threads")
@pytest.mark.parametrize(
    ("polars", "expected"),
    [
        ("used", ["spawn", "spawn", 4.5, "spawn", 4.5, 4.5]),
        ("imported", [4.5, 4.5, 4.5, "written", 4.5, 4.5]),
    ],
)
def test_a_forked_worker_fits_or_says_to_use_spawn(tmp_path, polars, expected):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "program.py", polars]
    run = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True)
    assert json.loads(run.stdout) == expected
