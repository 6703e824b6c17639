"""Long names, far rows, rotations, shapes, pairs, control charts, and charts put together."""

import json
import struct

import altair as alt
import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pytest
from nbclient import NotebookClient
from numpy.testing import assert_allclose
from test_charts import layer_values, marks, positions, subtitle, table, texts

import eigenaxis as ea
from eigenaxis.analysis.report.bulk import far_rows
from eigenaxis.analysis.report.timeline import TimelineTally
from eigenaxis.sources.dates import as_times
from eigenaxis.views.charts import variance
from eigenaxis.views.charts.files import saving_figures
from eigenaxis.views.charts.text import fitted, text_width

SENSORS = [f"Main bearing sensor {letter} temperature (degC)" for letter in "ABCDEF"]


def rows_of(chart):
    spec = chart.to_dict(validate=False)
    return pd.DataFrame(spec["datasets"][spec["data"]["name"]])


def faulty():
    frame = table(300)
    frame.loc[7, "a"], frame.loc[9, "b"] = -999, 1e7
    return frame


@pytest.mark.parametrize("lines", [1, 2])
@pytest.mark.parametrize(
    ("form", "parts"),
    [
        ("Main bearing sensor {} temperature (degC)", "ABCDEF"),
        ("main_bearing_sensor_{}_temperature_degrees_celsius_mean", ["left", "right"]),
        ("서울특별시주민등록인구중{}가구원수별일반가구비율연평균증감률", ["남성", "여성"]),
        ("Market yield on Treasury securities at {} constant maturity, quoted", ["1-", "10-"]),
        ("A very long name of a group that differs only at its end {}", "123"),
    ],
)
def test_long_names_keep_the_part_that_differs(form, parts, lines):
    for part, text in zip(parts, fitted([*map(form.format, parts)], 150, 11, lines), strict=True):
        assert part.strip("-") in text.replace("\n", "")
        assert text.count("\n") < lines
        assert all(text_width(line, 11) <= 150 for line in text.split("\n"))


def test_different_names_are_never_cut_to_the_same_text():
    rng = np.random.default_rng(0)
    for _ in range(30):
        words = rng.choice(["sensor ", "온도", "_", "1", "WWWWWWWW", "x"], (20, 25))
        names = {"".join([*words[0, :cut], *own[cut:]]) for cut, own in enumerate(words)}
        assert len(set(fitted(sorted(names), rng.uniform(40, 200), 11))) == len(names)


def test_every_chart_of_columns_tells_long_names_apart():
    frame = table(names=SENSORS)
    model = ea.fit(frame, 2)
    for chart in (
        ea.plot.loadings(model),
        ea.plot.correlation_circle(model),
        ea.plot.correlation_matrix(model, frame),
        ea.plot.contributions(model, frame),
        ea.plot.scores(model, frame, color=np.resize(SENSORS, 60), ellipse=None),
    ):
        drawn = texts(chart)
        assert all(any(f"sensor {at}" in text for text in drawn) for at in "ABCDEF")


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("draw", [ea.plot.scores, ea.plot.biplot, ea.plot.outliers])
def test_far_rows_go_to_the_edge_and_leave_the_bulk_its_room(draw, robust):
    frame = faulty()
    model = ea.fit(frame, 2, standardize=robust, robust=robust)
    chart = draw(model, frame, color="group", lang="en")
    places = positions(marks(chart, "symbol", "rows")[0])
    assert len(places) == 300
    assert np.ptp(np.delete(places, [7, 9], axis=0), axis=0).max() > 120
    assert ((places >= 0) & (places <= 360)).all()
    assert len(marks(chart, "symbol", "pointers")[0]) == 2
    assert "2 rows lie beyond" in subtitle(chart)


def test_ordinary_tails_and_a_separate_cluster_are_not_far():
    rng = np.random.default_rng(0)
    cluster = rng.normal(size=(1000, 2)) + 15 * (np.arange(1000) < 50)[:, None]
    for values in (rng.normal(size=(3000, 2)), cluster, np.eye(20)[:, :2]):
        assert not far_rows(values, np.ones(len(values), bool)).any()


def test_an_ellipse_leaves_out_far_rows():
    frame = faulty()
    model = ea.fit(frame.drop(index=[7, 9]), 2)
    charts = (ea.plot.scores(model, f, color="group") for f in (frame, frame.drop(index=[7, 9])))
    assert_allclose(*([e["x"] for e in layer_values(c, "line", "x")] for c in charts), atol=1e-3)


def test_a_group_of_one_row_is_labelled_once_and_has_no_ring():
    frame = table(12).assign(group=[*"abcd", *["rest"] * 8])
    frame.index = [*"abcd", *(f"r{at}" for at in range(8))]
    chart = ea.plot.scores(ea.fit(frame), frame, color="group")
    labels = [item["text"] for item in marks(chart, "text", "labels")[0]]
    assert [labels.count(name) for name in ("a", "b", "c", "d", "rest")] == [1] * 5
    assert len(layer_values(chart, "point", "tip")) == 1


def test_a_row_of_a_small_group_still_tells_its_group():
    groups = [f"g{at % 15}" for at in range(60)]
    chart = ea.plot.scores(ea.fit(frame := table()), frame, color=groups, lang="en")
    (dots,) = (
        layer for layer in chart.to_dict(validate=False)["layer"] if layer.get("name") == "rows"
    )
    assert rows_of(chart)[dots["encoding"]["tooltip"][1]["field"]].tolist() == groups


@pytest.mark.parametrize("color", [None, "group", "a"])
def test_shape_is_a_second_grouping(color):
    frame = table().assign(sex=["f", "m", "m"] * 20)
    chart = ea.plot.scores(ea.fit(frame), frame, color=color, shape="sex")
    items = marks(chart, "symbol", "rows")[0]
    assert [item["shape"] for item in items] == ["circle", "triangle-up", "triangle-up"] * 20
    assert len({item["fill"] for item in items[:20]}) >= {None: 1, "group": 3, "a": 10}[color]
    assert {"sex", "f", "m"} <= set(texts(chart))


@pytest.mark.parametrize("rotate", [ea.varimax, ea.promax])
def test_a_rotation_is_drawn_in_the_models_place(rotate):
    frame = table()
    rotation = rotate(ea.fit(frame, 3, standardize=True))
    drawn = rows_of(ea.plot.scores(rotation, frame, (3, 1)))
    assert_allclose(drawn[["z3", "z4"]], rotation.transform(frame)[["RC3", "RC1"]], 1e-5)
    arrows = layer_values(ea.plot.correlation_circle(rotation), "rule", "tip")
    expected = rotation.correlations.to_frame().RC1
    assert_allclose([a["x"] for a in arrows], [expected[a["tip"][0]] for a in arrows], 1e-6)
    cells = layer_values(ea.plot.loadings(rotation, kind="heatmap"), "rect", "value")
    assert_allclose(sorted(c["value"] for c in cells), np.sort(rotation.loadings, None), 1e-5)
    assert any(text.startswith("RC2 (") for text in texts(ea.plot.biplot(rotation, frame)))


def test_each_panel_of_pairs_shows_its_two_components():
    model = ea.fit(frame := table())
    scores = model.transform(frame)
    panels = marks(ea.plot.pairs(model, frame, (1, 2, 4)), "symbol", "rows")
    for items, pair in zip(panels, [("PC1", "PC2"), ("PC1", "PC4"), ("PC2", "PC4")], strict=True):
        fits = [np.corrcoef(positions(items)[:, at], scores[pair[at]])[0, 1] for at in (0, 1)]
        assert_allclose(fits, [1, -1], 1e-6)


def test_the_scree_of_eigenvalues_has_both_rules_lines():
    model, choice = ea.fit(frame := table(), standardize=True), ea.choose_components(frame, True)
    chart = ea.plot.scree(model, kind="eigenvalues", data=frame, lang="en")
    lines = pd.DataFrame(layer_values(chart, "line", "line")).value.to_numpy().reshape(3, -1)
    assert_allclose(lines, [model.variances, np.ones(6), choice.thresholds], 1e-5)


@pytest.mark.parametrize("kind", ["index", "text", "given", "order"])
def test_a_control_chart_follows_the_dates_or_else_the_rows(kind):
    frame, days = table(), pd.date_range("2024-02-01", periods=60)[::-1]
    model, options = ea.fit(frame, 2), {"time": days} if kind == "given" else {}
    frame = frame.set_axis(days.tz_localize("Asia/Seoul")) if kind == "index" else frame
    frame = frame.assign(day=days.strftime("%d/%m/%Y")) if kind == "text" else frame
    drawn = rows_of(ea.plot.control_chart(model, frame, **options))
    order = slice(None, None, 1 if kind == "order" else -1)
    assert_allclose(drawn.spe, ea.outliers(model, frame, training=True).spe[order], 1e-5)
    times = range(60) if kind == "order" else days[::-1].as_unit("ms").asi8
    assert drawn.t.tolist() == list(times)


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("2020. 1. 2. 오후 3:04", "2020-01-02 15:04"),
        ("1/22/2020 12:30 AM", "2020-01-22 00:30"),
        ("2020-01-02T13:04:05+09:00", "2020-01-02 13:04:05"),
        ("2020 3/4", "2020-07-01"),
        ("Sept 3, 2020", "2020-09-03"),
    ],
)
def test_more_ways_to_write_a_time(text, time):
    assert as_times(pl.Series([text])).to_list() == [pd.Timestamp(time)]


def test_a_million_rows_are_thinned_without_losing_an_alarm():
    rng, limits = np.random.default_rng(0), np.array([12.8, 12.8])
    statistics, times = rng.chisquare(3, (1_000_000, 2)), np.arange(1e6)
    statistics[rng.integers(1e6, size=20), 1] = rng.uniform(13, 500, 20)
    tally = TimelineTally(3000, limits)
    for rows in np.array_split(np.arange(1_000_000), 7):
        tally.add(times[rows], rows, statistics[rows])
    kept = tally.timeline(None, False)
    assert len(kept.times) < 6000
    for values, drawn in zip(statistics.T, (kept.t2, kept.spe), strict=True):
        (alarms,) = np.nonzero(values > 12.8)
        near, ratios = drawn > 12.8, drawn[drawn > 12.8] / values[alarms, None]
        is_close = np.abs(kept.times[near] - alarms[:, None]) <= 1e6 / 350
        assert (is_close & (ratios >= 1) & (ratios <= 1.25)).any(axis=1).all()


def test_an_alarm_without_a_date_is_still_drawn():
    frame = table().assign(day=pd.date_range("2024-02-01", periods=60).astype(str))
    model = ea.fit(frame, 2)
    frame.loc[[0, 30], "day"], frame.loc[30, "c"] = None, 80
    chart = ea.plot.control_chart(model, frame, lang="en")
    alarms = [item for item in marks(chart, "symbol", "rows_spe")[0] if item["shape"] != "circle"]
    assert len(alarms) == 1
    assert rows_of(chart).set_index("n").t[30] == pd.Timestamp("2024-03-01").timestamp() * 1000
    assert "2 rows have no time" in subtitle(chart)


def test_charts_go_side_by_side_and_keep_their_own_rows_and_legends(tmp_path):
    model, other = ea.fit(frame := table(), 3), table(25, seed=1).assign(group="z")
    top = ea.plot.scree(model) | ea.plot.correlation_circle(model) | ea.plot.pairs(model, frame)
    bottom = ea.plot.scores(model, frame, color="group") | ea.plot.pairs(
        model, other, color="group"
    )
    both = (top & bottom).properties(title="Mine").configure_title(color="red")
    assert {"Mine", "p", "z"} <= set(texts(both))
    assert {25, 60} <= {len(items) for items in marks(both, "symbol")}
    assert both.to_dict(validate=False)["config"]["title"]["anchor"] == "start"
    assert len(alt.hconcat(ea.plot.scree(model), ea.plot.loadings(model)).to_dict()["hconcat"]) == 2


def test_charts_show_in_a_real_kernel():
    cells = [
        "import eigenaxis as ea; m = ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]]); ea.plot.scree(m)",
        "(ea.plot.scree(m) | ea.plot.correlation_circle(m)) & ea.plot.loadings(m)",
    ]
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    for cell in NotebookClient(book, timeout=120).execute().cells:
        (output,) = cell.outputs
        assert output.data["image/svg+xml"].startswith("<svg")
        assert "config" in json.dumps(output.data["application/vnd.vegalite.v5+json"])


def test_a_png_is_at_print_resolution(tmp_path):
    ea.plot.scree(ea.fit(table())).save(path := tmp_path / "scree.png")
    png = path.read_bytes()
    (per_metre,) = struct.unpack_from(">I", png, png.index(b"pHYs") + 4)
    assert round(per_metre * 0.0254) == 300
    assert struct.unpack_from(">I", png, 16)[0] > 1500


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda m, f: ea.plot.scores(m, f, shape="a"), "too many values"),
        (lambda m, f: ea.plot.pairs(m, f, [1]), "2 to 8 components"),
        (lambda m, f: ea.plot.control_chart(m, f, time="group"), "dates or numbers"),
        (
            lambda m, f: ea.plot.control_chart(m, f, time=[np.nan] * 60),
            "No complete row has a time",
        ),
        (lambda m, f: ea.plot.scree(m, kind="pie"), "kind must be"),
        (lambda m, f: ea.plot.scree(m, data=f[:9]), "not the rows"),
    ],
)
def test_bad_requests_name_the_cause(draw, message):
    frame = table()
    with pytest.raises(ea.EigenaxisError, match=message):
        draw(ea.fit(frame, 2), frame)


def test_figures_are_written_whole_or_not_at_all(tmp_path):
    figure = variance.scree(ea.fit(table()), 2, "ko")
    figures, folder = {"first": figure, "second": figure}, tmp_path / "new"
    with pytest.raises(KeyboardInterrupt), saving_figures(figures, folder):
        raise KeyboardInterrupt
    assert not folder.exists()
    with saving_figures(figures, folder):
        assert not list(folder.glob("*.png"))
    assert "주성분" in (folder / "second.svg").read_text("utf-8")
    (folder / "first.png").write_bytes(b"earlier")
    (folder / "second.png").unlink()
    (folder / "second.png").mkdir()
    with pytest.raises(ea.EigenaxisError, match="folder"), saving_figures(figures, folder):
        pass
    assert (folder / "first.png").read_bytes() == b"earlier"
    assert len(list(folder.iterdir())) == 4
