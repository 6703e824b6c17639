"""What the explorer reads and writes, without a browser."""

import json
import re

import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import eigenaxis as ea
from eigenaxis.analysis.report.two_column_sample import MAX_POINTS, sample_two_columns
from eigenaxis.display import resolve_language
from eigenaxis.wording import phrases

KINDS = {
    "array": lambda x: x,
    "lists": lambda x: x.tolist(),
    "masked": np.ma.masked_invalid,
    "pandas": pd.DataFrame,
    "polars": lambda x: pl.DataFrame(x, nan_to_null=True),
    "arrow": lambda x: pl.DataFrame(x).to_arrow(),
    "sparse": scipy.sparse.csr_array,
    "iterator": lambda x: iter(np.array_split(x, 7)),
    "function": lambda x: lambda: iter(np.array_split(x, 7)),
    "dask array": lambda x: dask.array.from_array(x, (900, 2)),
    "dask frame": lambda x: dask.dataframe.from_pandas(pd.DataFrame(x), 3),
}


def table(n_rows=4000):
    """Columns 1 and 3 are the telling pair: 0 is constant, 2 is noise and 4 a copy of it."""
    noise = np.random.default_rng(1).normal(size=(n_rows, 3))
    return noise @ [[0, 1, 0, 0.7, 0], [0, 0, 0, 0.7, 0], [0, 0, 1, 0, 1]] + 100


def codes(cloud):
    return {note.code: note.parameters for note in cloud.notes}


def embedded(page):
    return json.loads(re.search(r'id="page-data">(.*?)</script>', page.html)[1])["clouds"][0]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_data_gives_exact_moments_and_real_rows(kind):
    values = table()
    values[:10, 1] = values[10:50, 2] = np.nan
    cloud = sample_two_columns(KINDS[kind](values))
    complete = values[10:, [1, 3]]
    assert_allclose(cloud.moments.covariance, np.cov(complete.T, ddof=0), rtol=1e-11)
    assert len(np.unique(cloud.points, axis=0)) == MAX_POINTS
    centred = complete - complete.mean(axis=0)
    assert all(np.abs(centred - point).max(axis=1).min() < 1e-10 for point in cloud.points[::50])
    assert codes(cloud) == {
        "explorer.chosen": {"count": 5},
        "fit.rows_dropped": {"count": 10},
        "explorer.sampled": {"shown": MAX_POINTS, "count": 3990},
    }


@pytest.mark.parametrize("kind", ["function", "polars", "parquet"])
def test_a_pair_is_chosen_from_data_too_long_to_keep(kind, tmp_path):
    values = table(900_000)
    if kind == "parquet":
        pl.DataFrame(values).write_parquet(data := tmp_path / "long.parquet")
    else:
        data = KINDS[kind](values)
    expected = np.cov(values[:, [1, 3]].T, ddof=0)
    assert_allclose(sample_two_columns(data).moments.covariance, expected, rtol=1e-11)


def test_a_long_iterator_is_read_once_and_sampled_evenly():
    rows = np.arange(400_000)
    values = np.column_stack([rows, rows % 2, rows % 3])
    cloud = sample_two_columns(iter(np.array_split(values, 9)))
    assert cloud.moments.n_rows == len(rows)
    assert "explorer.first_two" in codes(cloud)
    assert (np.abs(cloud.points.mean(axis=0)) < 0.1 * cloud.moments.std).all()
    assert_allclose(cloud.points, sample_two_columns(values[:, :2]).points)


def test_moments_give_a_pair_with_the_divisor_n():
    values = table()
    for columns, pair in (None, [1, 3]), (["x3", "x2"], [2, 1]), ([-1, 1], [4, 1]):
        cloud = sample_two_columns(ea.moments(values, ddof=1), columns)
        assert_allclose(cloud.moments.covariance, np.cov(values[:, pair].T, ddof=0), atol=1e-12)


def test_large_integers_keep_their_digits():
    rows = np.array([[5, 3], [4, 4], [1, 1], [2, 0]]) + 1_700_000_000_000_000_000
    cloud = embedded(ea.explore(rows))
    assert cloud["meanText"] == ["1700000000000000003", "1700000000000000002"]
    assert cloud["points"] == [[2, 1], [1, 2], [-2, -1], [-1, -2]]


def test_a_file_is_read_by_name_and_never_overwritten(tmp_path):
    path = tmp_path / "rows.csv"
    text = "이름,키,몸무게,나이\n가,170,60,\n나,180,75,31\n다,165,58,45\n"
    path.write_text(text, encoding="utf-8")
    page = ea.explore(path, tmp_path / "page.html", columns=["몸무게", "키"], lang="ko")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == page.html
    assert embedded(page)["rowTexts"] == [["60", "170"], ["75", "180"], ["58", "165"]]
    with pytest.raises(ea.EigenaxisError, match="one of the inputs"):
        ea.explore(path, path)
    with pytest.raises(ea.EigenaxisError, match="one of the inputs"):
        page.save(path)
    assert path.read_text(encoding="utf-8") == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": [1, 2, 3]}, "needs two numeric columns"),
        ({"data": table(9), "columns": [0, 1, 2]}, "shows two columns, but columns gives 3"),
        ({"data": [[1, 2]]}, "Neither of the columns"),
        ({"data": [[1, None], [None, 2]]}, "no rows"),
        ({"data": np.empty((0, 3))}, "no rows"),
        ({"data": [[1, 2], [np.inf, 3]]}, "inf at row 1"),
        ({"data": [[1, 2], [1e80, 3]]}, "'x1' has a standard deviation"),
        ({"columns": ["a", "b"]}, "without data"),
        ({"lang": "fr"}, "lang must be one of 'en', 'ko'"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(tmp_path, arguments, message):
    with pytest.raises(ea.EigenaxisError, match=message):
        ea.explore(path=tmp_path / "page.html", **arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"LANG": "ko_KR.UTF-8"}, "ko"),
        ({"LANG": "ko_KR.UTF-8", "LC_ALL": "C"}, "en"),
        ({"LANG": "de_DE.UTF-8"}, "en"),
        ({"LANG": "kok_IN"}, "en"),
        ({"LANG": "en_US", "LANGUAGE": "fr:ko:en"}, "ko"),
    ],
)
def test_the_language_follows_the_locale(monkeypatch, environment, expected):
    for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.setenv(name, environment.get(name, ""))
    assert f'<html lang="{expected}">' in ea.explore().html
    assert resolve_language("KO-kr") == "ko"


def test_both_languages_have_every_phrase_with_the_same_parameters():
    for forms in phrases("explorer").values():
        assert set(re.findall(r"{\w+", forms["en"])) == set(re.findall(r"{\w+", forms["ko"]))


def people():
    names = [f"Secret{at}" for at in range(30)]
    values = table(30)
    return pd.DataFrame({"surname": names, "height": values[:, 1], "mass": values[:, 3]})


def test_the_page_holds_no_label_or_row_name():
    frame = people()
    for data in frame, frame.set_index("surname"), pl.from_pandas(frame):
        assert "Secret" not in ea.explore(data).html


@pytest.mark.parametrize("columns", [None, ["height", "mass"]])
def test_the_page_quotes_no_skipped_row(tmp_path, columns):
    path = tmp_path / "people.csv"
    path.write_text(f"Patients of Dr Secret\n\n{people().to_csv(index=False)}\nSecret30 withdrew\n")
    page = ea.explore(path, columns=columns, lang="en")
    assert "Secret" not in page.html
    assert "above the table" in " ".join(embedded(page)["readingNotes"])


def test_the_page_names_no_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "people.xlsx") as workbook:
        for sheet in "Secret A", "Secret B":
            people().to_excel(workbook, sheet_name=sheet, index=False)
    assert "Secret" not in ea.explore(path).html
