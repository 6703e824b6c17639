"""A report reuses its fit: how often it parses, decomposes and runs parallel analysis."""

import re
from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from eigenaxis.analysis.n_components import noise
from eigenaxis.files.formats import parquet
from eigenaxis.files.formats.delimited import Delimited


@pytest.fixture
def work(monkeypatch):
    counts = Counter()

    def count(owner, name, kind):
        original = getattr(owner, name)

        def counted(*arguments):
            counts[kind] += 1
            return original(*arguments)

        monkeypatch.setattr(owner, name, counted)

    count(Delimited, "batches", "parses")
    count(Delimited, "numbers", "parses")
    count(import_module("eigenaxis.decompose"), "choose_solver", "decompositions")
    count(noise, "shuffled_thresholds", "parallel analyses")
    return counts


@pytest.mark.parametrize("output", ["page.html", "results.xlsx"])
@pytest.mark.parametrize("options", ["", "-k 2 --rotate promax", "-k 5", "-k 80%", "-k kaiser"])
def test_a_report_repeats_no_work(command, work, output, options):
    command(f"report penguins.csv -o {output} {options}")
    # The fit, and the first component with the other choice of standardising.
    assert work == {"parses": 1, "decompositions": 2, "parallel analyses": 1}


def test_the_page_compares_the_rules_alike_whoever_chose(command):
    lines = []
    for options in ("", "-k 1"):
        command(f"report penguins.csv -o page.html {options}")
        lines.append(re.findall(r"&nbsp;<b>\d+</b>", Path("page.html").read_text("utf-8")))
    assert len(lines[0]) > 3
    assert lines[0] == lines[1]


def test_a_bad_cell_in_an_excluded_column_does_not_matter(command):
    rows = [f"{at % 7},{at % 11},{at % 13},{at % 5}" for at in range(400)]
    Path("rows.csv").write_text("\n".join(["a,b,c,d", *rows, "1,2,3,1..5", *rows]))
    command("report rows.csv -o page.html --numeric d", status=2)
    assert "801 rows" in command("report rows.csv -o page.html --numeric d --exclude d").words


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_a_wide_parquet_file_is_decoded_once_and_scored_as_fit_does(command, monkeypatch, dtype):
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(size=(20, 2)) @ rng.normal(size=(2, 1100)) / 3) * 50)
    frame = pd.DataFrame(counts.astype(dtype)).add_prefix("gene")
    frame.assign(sample=[f"S{at}" for at in range(20)]).to_parquet("wide.parquet")
    options = "wide.parquet -k 2 --no-standardize --scores -"
    expected = command(f"fit {options}").numbers("PC1", "PC2")
    widths, decode = [], parquet.batches
    monkeypatch.setattr(parquet, "batches", lambda *a: widths.append(len(a[1])) or decode(*a))
    found = command(f"report {options} -o results.xlsx").numbers("PC1", "PC2")
    assert [width for width in widths if width > 1000] == [1101]
    assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
