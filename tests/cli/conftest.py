import csv
import json
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from eigenaxis.cli import run


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def words(self):
        """Standard output, however its lines were wrapped."""
        return " ".join(self.out.split())

    @property
    def rows(self):
        return list(csv.DictReader(self.out.splitlines()))

    def numbers(self, *columns):
        return np.array([[float(row[name] or "nan") for name in columns] for row in self.rows])


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    shutil.copy(Path(__file__).parents[2] / "examples" / "penguins.csv", tmp_path)
    Path("four.csv").write_text("name,a,b\np,5,3\nq,4,4\nr,1,1\ns,2,0\n")


@pytest.fixture
def command(capsys):
    """Runs a command line in this process, and checks its exit status."""

    def call(line, status=0):
        result = Result(run(shlex.split(line)), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return call


@pytest.fixture
def refused(command):
    """The error of a command line that must be refused."""

    def call(line):
        result = command(line, status=2)
        assert result.err.startswith("Error: ")
        assert not result.out
        return result.err

    return call


@pytest.fixture
def data():
    """200 rows near a plane in five dimensions, which are also in data.csv after an id."""
    random = np.random.default_rng(1)
    plane = np.array([[3, 2, 1, -1, 2], [1, -2, 2, 2, 0]])
    values = (random.normal(size=(200, 2)) @ plane + 0.1 * random.normal(size=(200, 5)) + 20).round(
        4
    )
    lines = [f"r{at}," + ",".join(map(str, row)) for at, row in enumerate(values.tolist())]
    Path("data.csv").write_text("\n".join(["id,a,b,c,d,e", *lines, ""]))
    return values
