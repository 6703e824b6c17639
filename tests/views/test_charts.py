"""What the charts draw, read back from the scene that Vega lays out."""

import io
import json
import re
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import vl_convert
from numpy.testing import assert_allclose
from scipy.stats import chi2, f
from shared_data import unavailable

import eigenaxis as ea
from eigenaxis.analysis.report.groups import Group
from eigenaxis.sources.arrays import ArraySource
from eigenaxis.stats.scatter import measure
from eigenaxis.views.charts.labels import Label, place
from eigenaxis.wording import phrases

HOSTILE = [
    "a.b",
    "c[0]",
    'it\'s "d"',
    "e\\",
    "</script><img src=x onerror=alert(1)>",
    "datum.x",
    "__proto__",
    "{0}",
]


def table(n_rows=60, names=tuple("abcdef"), seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, 2)) @ rng.normal(size=(2, len(names))) * 2
    frame = pd.DataFrame(values + rng.normal(size=values.shape), columns=list(names))
    return frame.assign(group=rng.choice(["p", "q", "r"], n_rows))


def every_chart(frame, lang="en", color="group"):
    model, plot = ea.fit(frame, 3, standardize=True), ea.plot
    return {
        "scree": plot.scree(model, lang=lang),
        "eigenvalues": plot.scree(model, kind="eigenvalues", data=frame, lang=lang),
        "pairs": plot.pairs(model, frame, color=color, lang=lang),
        "control": plot.control_chart(model, frame, lang=lang),
        "error": plot.reconstruction_error(model, lang=lang),
        "scores": plot.scores(model, frame, color=color, lang=lang),
        "biplot": plot.biplot(model, frame, color=color, lang=lang),
        "circle": plot.correlation_circle(model, lang=lang),
        **{
            kind: plot.loadings(model, kind=kind, lang=lang)
            for kind in ("bars", "heatmap", "lines")
        },
        "matrix": plot.correlation_matrix(model, frame, lang=lang),
        "units": plot.standardizing(model, frame, lang=lang),
        "outliers": plot.outliers(model, frame, color=color, lang=lang),
        "blame": plot.contributions(model, frame, lang=lang),
    }


def marks(chart, kind, name=""):
    """The items of each mark of a kind, in pixels."""
    scene = vl_convert.vegalite_to_scenegraph(chart.to_dict(validate=False))["scenegraph"]

    def walk(node):
        if node.get("marktype") == kind and node["role"] == "mark" and name in node["name"]:
            yield node["items"]
        for child in node.get("items", ()):
            yield from walk(child)

    return list(walk(scene))


def positions(items):
    return np.array([[item["x"], item["y"]] for item in items])


def layer_values(chart, kind, field):
    spec = chart.to_dict(validate=False)
    found = (
        spec["datasets"][layer["data"]["name"]]
        for layer in spec["layer"]
        if layer["mark"]["type"] == kind and "data" in layer
    )
    return next(values for values in found if values and field in values[0])


def subtitle(chart):
    return "".join(chart.to_dict(validate=False)["title"]["subtitle"])


def saved(chart, kind):
    file = io.BytesIO()
    chart.save(file, kind)
    return file.getvalue()


def texts(chart):
    nodes = ElementTree.fromstring(saved(chart, "svg")).iter("{http://www.w3.org/2000/svg}text")
    return ["".join(node.itertext()) for node in nodes]


def pixels_per_unit(drawn, values):
    return [np.polyfit(values[:, at], drawn[:, at], 1)[0] for at in (0, 1)]


@pytest.mark.parametrize("lang", ["en", "ko"])
def test_every_chart_is_valid_vega_lite_and_is_worded(lang):
    for name, chart in every_chart(table(20), lang).items():
        title = chart.to_dict(validate=lang == "en")["title"]["text"]
        assert title in texts(chart), name
        assert bool(re.search("[가-힣]", title)) == (lang == "ko")


def test_phrases_take_the_same_parameters_in_both_languages():
    for area in ("charts", "report"):
        for name, forms in phrases(area).items():
            english, korean = (set(re.findall(r"{(\w+)", forms[lang])) for lang in ("en", "ko"))
            assert english == korean, name


def test_scree_shows_shares_of_the_total_and_the_chosen_axes():
    model = ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]], 1)
    (bars,) = marks(chart := ea.plot.scree(model, lang="en"), "rect")
    assert bars[0]["height"] / bars[1]["height"] == pytest.approx(9)
    assert bars[0]["fill"] != bars[1]["fill"]
    assert {"90.0%", "10.0%", "1 component keeps 90.0%"} <= set(texts(chart))


@pytest.mark.parametrize(
    "options", [{}, {"ddof": 1}, {"standardize": True, "ddof": 1}, {"solver": "krylov"}]
)
def test_reconstruction_error_is_the_mean_over_the_rows(options):
    data = np.random.default_rng(0).normal(size=(90, 60)) / np.arange(1, 61)
    model = ea.fit(data, 3, **options)
    drawn = [
        point["error"]
        for point in layer_values(ea.plot.reconstruction_error(model), "line", "error")
    ]
    assert_allclose(
        drawn[1:4], [model.truncate(k).reconstruction_error(data).mean() for k in (1, 2, 3)], 1e-5
    )


@pytest.mark.parametrize("axes", [(1, 2), (3, 1)])
def test_scores_are_drawn_on_equal_scales(axes):
    model = ea.fit(frame := table(), standardize=True)
    scores = model.transform(frame)[[f"PC{axis}" for axis in axes]].to_numpy()
    chart = ea.plot.scores(model, frame, axes)
    across, up = pixels_per_unit(positions(marks(chart, "symbol", "rows")[0]), scores)
    assert across == pytest.approx(-up, 1e-4)
    assert f"PC{axes[0]} ({model.variance_ratio[axes[0] - 1]:.1%})" in texts(chart)


def test_scores_say_when_their_scales_differ():
    frame = table().assign(a=lambda frame: frame.a * 1000)
    assert "different scales" in subtitle(ea.plot.scores(ea.fit(frame), frame, lang="en"))


@pytest.mark.parametrize("scaling", ["distance", "correlation"])
def test_biplot_points_times_arrows_give_back_the_rows(scaling):
    frame = table(names="abc").assign(a=lambda frame: frame.a * 3)
    model = ea.fit(frame, 2)
    chart = ea.plot.biplot(model, frame, scaling=scaling, lang="en")
    shafts = marks(chart, "rule")[2]
    origin = np.array([shafts[0]["x2"], shafts[0]["y2"]])
    arrows = layer_values(chart, "rule", "tip")
    tips = np.array([[arrow["x"], arrow["y"]] for arrow in arrows])
    scales = (positions(shafts) - origin) / tips
    assert_allclose(scales * [1, -1], scales[0, 0], 1e-6)
    points = (positions(marks(chart, "symbol", "rows")[0]) - origin) / scales[0]
    factor = float(re.search(r"× ([\d.]+)\.", subtitle(chart))[1])
    expected = (model.reconstruct(frame)[list("abc")] - model.mean)[
        [arrow["tip"][0] for arrow in arrows]
    ]
    assert_allclose(points @ tips.T / factor, expected, atol=1e-3)


def test_circle_is_round_and_its_arrows_are_correlations():
    model = ea.fit(frame := table())
    chart, scores = ea.plot.correlation_circle(model), model.transform(frame)
    width, height = np.ptp(positions(marks(chart, "line")[0]), axis=0)
    assert width == pytest.approx(height, 1e-6)
    for arrow in layer_values(chart, "rule", "tip"):
        column = frame[arrow["tip"][0]]
        assert_allclose(
            [arrow["x"], arrow["y"]], [column.corr(scores.PC1), column.corr(scores.PC2)], 1e-5
        )


@pytest.mark.parametrize("kind", ["data", "mean"])
def test_ellipses_come_from_every_row_though_a_sample_is_drawn(kind):
    model = ea.fit(frame := table(900), 2)
    chart = ea.plot.scores(
        model, frame, color="group", ellipse=kind, level=0.9, max_rows=20, lang="en"
    )
    groups = model.transform(frame).groupby("group")[["PC1", "PC2"]]
    for outline, (_, scores) in zip(layer_values(chart, "line", "x"), groups, strict=True):
        rim = np.array([outline["x"], outline["y"]]).T
        squared = ea.moments(scores.to_numpy(), ddof=1).mahalanobis(rim, squared=True)
        n = len(scores)
        for_mean = 2 * (n - 1) / (n * (n - 2)) * f.ppf(0.9, 2, n - 2)
        assert_allclose(squared, for_mean if kind == "mean" else chi2.ppf(0.9, 2), 1e-3)
    assert "a random 20 of the 900 rows" in subtitle(chart)


@pytest.mark.parametrize("n_rows", [3, 10])
def test_a_confidence_region_covers_the_true_mean(n_rows):
    samples = np.random.default_rng(0).normal(size=(1500, n_rows, 2)) @ [[2, 1], [0, 1]]
    covered = []
    for rows in samples:
        x, y = Group("", measure(ArraySource(rows, None, None))).ellipse((0, 1), "mean", 0.95).T
        covered.append((x[:-1] * y[1:] > x[1:] * y[:-1]).all())  # It winds round the origin.
    assert np.mean(covered) == pytest.approx(0.95, abs=0.017)


def test_a_missing_ellipse_is_said():
    frame = table()
    frame.loc[:1, "group"] = "pair"
    frame.loc[2:5] = [[*frame.iloc[2, :6], "same"]] * 4
    chart = ea.plot.scores(ea.fit(frame), frame, color="group", lang="en")
    assert "lie on one line: pair, same." in subtitle(chart)
    assert {"pair", "same"} <= set(texts(chart))


@pytest.mark.parametrize(
    ("color", "said"),
    [
        (np.arange(150) % 30 + 0.5, ""),
        ([f"g{at % 30}" for at in range(150)], "10 largest of 30"),
        ([f"day {at}" for at in range(150)], "from day 0 (dark) to day 149"),
        ([None, *np.linspace(0, 1, 148), np.inf], "Grey points"),
        (pd.Series([None, "a", "b"] * 50, dtype="category"), ""),
        (pd.Series(pd.date_range("2020-01-01", periods=150)), "2020-01-01"),
        (np.arange(150) > 20, ""),
        ([None] * 150, ""),
    ],
)
def test_any_column_can_colour_and_no_row_is_lost(color, said):
    chart = ea.plot.scores(ea.fit(frame := table(150)), frame, color=color, lang="en")
    (points,) = marks(chart, "symbol", "rows")
    assert len(points) == 150
    assert all(point["fill"] for point in points)
    assert said in subtitle(chart)


def test_correlation_matrix_is_right_from_rows_a_full_model_or_data_alone():
    frame = table()
    expected = frame.corr(numeric_only=True)
    for given in ((ea.fit(frame, 1), frame), (ea.fit(frame),), (frame,), (ea.moments(frame),)):
        cells = layer_values(ea.plot.correlation_matrix(*given), "rect", "value")
        assert len(cells) == 36
        assert_allclose(
            [c["value"] for c in cells],
            [expected.loc[c["tip"][0], c["tip"][3]] for c in cells],
            1e-5,
        )


def test_outlier_limits_are_those_that_flag_fitted_or_new_rows():
    frame = table()
    model = ea.fit(frame, 2)
    for rows, training in ((frame, True), (frame[:30], False), (table(seed=1), False)):
        verdicts = ea.outliers(model, rows, training=training)
        spec = ea.plot.outliers(model, rows).to_dict(validate=False)
        (upright,), (level,) = (spec["datasets"][it["data"]["name"]] for it in spec["layer"][2:4])
        assert (upright["x"], level["y"]) == (verdicts.t2_flag_limit, verdicts.spe_flag_limit)
        drawn = spec["datasets"][spec["data"]["name"]]
        assert_allclose([row["spe"] for row in drawn], verdicts.spe, 1e-5)


def test_contributions_find_a_row_by_oddness_name_or_number():
    frame = table(200).set_axis([f"unit {at}" for at in range(200)])
    frame.loc["unit 17", "d"] += 12
    model = ea.fit(frame, 2)
    for row in (None, "unit 17", 17):
        chart = ea.plot.contributions(model, frame, row, lang="en")
        assert "Variables to blame: unit 17" in texts(chart)
        assert "Look first at d." in subtitle(chart)
    assert "not flagged" in subtitle(ea.plot.contributions(model, frame, 3, lang="en"))


def test_a_spectrum_gets_lines_and_other_wide_data_its_leading_columns():
    rng = np.random.default_rng(0)
    spectra = rng.normal(size=(30, 3)) @ np.sin(np.outer([1, 2, 3], np.linspace(0, 6, 5000)))
    assert len(marks(ea.plot.loadings(ea.fit(spectra, 2)), "line")) == 2
    chart = ea.plot.loadings(ea.fit(rng.normal(size=(30, 500)), 2), lang="en")
    assert "leading 24 of 500 columns" in subtitle(chart)


@pytest.mark.parametrize("seed", range(5))
def test_placed_labels_never_overlap_or_leave_the_plot(seed):
    rng = np.random.default_rng(seed)
    anchors = np.clip(rng.normal([200, 150], 10 ** rng.uniform(0, 2.3), (80, 2)), 0, [400, 300])
    labels = [Label("W가i" * rng.integers(1, 9), anchor, "black") for anchor in anchors]
    placed = place(labels, anchors, anchors[:0], 400, 300)
    assert len(placed) >= 10
    for spot in placed:
        assert (spot.centre >= spot.half).all()
        assert (spot.centre + spot.half <= [400, 300]).all()
    for first, second in combinations(placed, 2):
        assert (np.abs(first.centre - second.centre) >= first.half + second.half).any()


def test_hostile_names_stay_text():
    frame = table(names=HOSTILE).rename(columns={"group": 'g"\\.[x]'})
    frame['g"\\.[x]'] = np.resize(["<b>", "__proto__", "tab\tand\x00nul"], len(frame))
    charts = every_chart(frame, color='g"\\.[x]')
    drawn = {name: set(texts(chart)) for name, chart in charts.items()}
    for name in ("circle", "bars", "heatmap", "matrix", "units", "blame"):
        assert {name for name in HOSTILE if len(name) < 20} <= drawn[name], name
        assert any(text.startswith("</script>") for text in drawn[name]), name
    assert {'g"\\.[x]', "<b>", "__proto__", "tab and\\x00nul"} <= drawn["scores"]
    assert len(marks(charts["biplot"], "symbol", "rows")[0]) == len(frame)


@pytest.mark.parametrize("name", ["if", "constructor", "toString", "__proto__", "null", "datum"])
def test_names_that_javascript_knows_are_only_names(name):
    frame = table(20, names=[name, "b"]).assign(group=[name, "other"] * 10)
    model = ea.fit(frame)
    for color in (name, "group"):
        chart = ea.plot.scores(model, frame, color=color, label=[name] * 20)
        assert name in texts(chart)
        assert all(point["fill"] for point in marks(chart, "symbol", "rows")[0])


def test_saving_writes_each_format(tmp_path):
    chart = ea.plot.loadings(ea.fit(table(names=["면적", "인구", "소득"])), lang="en")
    for name, start in {
        "c.PNG": b"\x89PNG",
        "c.svg": b"<svg",
        "c.pdf": b"%PDF",
        "c.json": b"{",
    }.items():
        chart.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    assert "면적" in texts(chart)
    assert type(chart.properties(title="Mine").configure_axis(grid=False)) is type(chart)


def test_hangul_is_drawn_as_letters_and_not_as_empty_boxes():
    if not subprocess.getoutput("fc-list :lang=ko").startswith("/"):
        unavailable("no Korean font is installed")
    charts = (
        ea.plot.loadings(ea.fit(table(names=[name, "b"])), lang="en") for name in ("면적", "인구")
    )
    assert len({saved(chart, "png") for chart in charts}) == 2


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    chart, path = ea.plot.scree(ea.fit(table())), tmp_path / "scree.png"
    path.write_bytes(b"earlier")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(ea.EigenaxisError, match="No space"):
        chart.save(path)
    with pytest.raises(ea.EigenaxisError, match="'png', 'svg', 'pdf'"):
        chart.save(tmp_path / "scree.gif")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


def test_a_notebook_gets_a_picture_and_a_specification_that_it_can_draw():
    frame = table()
    bundle = ea.plot.scores(ea.fit(frame), frame, color="group")._repr_mimebundle_()
    assert bundle["image/svg+xml"].startswith("<svg")
    spec = json.dumps(bundle["application/vnd.vegalite.v5+json"])
    assert "rows_marks" in vl_convert.vegalite_to_svg(spec, vl_version="5.20")


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda m, f: ea.plot.scree(f), "takes a fitted model"),
        (lambda m, f: ea.plot.scree(m, 99), "from 0 to 6"),
        (lambda m, f: ea.plot.scores(m, f, (0, 1)), "numbered from 1"),
        (lambda m, f: ea.plot.scores(m, f, (1, 1)), "repeats a component"),
        (lambda m, f: ea.plot.scores(m, f, 1), "two numbers"),
        (lambda m, f: ea.plot.scores(m, f, color="grop"), "Did you mean 'group'"),
        (lambda m, f: ea.plot.scores(m, f, color=[1, 2]), "color has 2 values"),
        (lambda m, f: ea.plot.scores(m, f, label=range(61)), "label has 61 values"),
        (lambda m, f: ea.plot.scores(m, f, level=95), "between 0 and 1"),
        (lambda m, f: ea.plot.scores(m, f, max_rows=0), "max_rows"),
        (lambda m, f: ea.plot.scores(m, f[:0]), "no rows"),
        (lambda m, f: ea.plot.scores(m, f.drop(columns="c")), "no column 'c'"),
        (lambda m, f: ea.plot.biplot(m.truncate(1), f), "fit with more components"),
        (lambda m, f: ea.plot.loadings(m, kind="pie"), "kind must be"),
        (lambda m, f: ea.plot.standardizing(m, f[:30]), "not the rows"),
        (lambda m, f: ea.plot.correlation_matrix(m), "Pass the data"),
        (lambda m, f: ea.plot.contributions(m, f, "nobody"), "numbered 0 to 59"),
        (lambda m, f: ea.plot.outliers(m, f, alpha=5), "alpha"),
    ],
)
def test_bad_requests_name_the_cause(draw, message):
    frame = table()
    with pytest.raises(ea.EigenaxisError, match=message):
        draw(ea.fit(frame, 2), frame)


def test_a_missing_extra_is_named():
    script = (
        "import sys; sys.modules['altair'] = sys.modules['vl_convert'] = None\n"
        "import eigenaxis as ea; rows = [[5, 3], [4, 4], [1, 1], [2, 0]]; model = ea.fit(rows)\n"
        "for call in (lambda: ea.plot.scree(model), lambda: ea.report(model, rows)):\n"
        "    try: call()\n"
        "    except ea.EigenaxisError as error: print(error)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.count('pip install "altair>=5.5" "vl-convert-python>=1.7"') == 2


def test_a_biplot_of_a_spectrum_has_the_largest_weight_of_each_axis():
    scores = np.random.default_rng(0).normal(size=(60, 2)) * [5, 1]
    peaks = np.exp(-np.square((np.arange(400) - np.array([[384], [396]])) / 3)) + 1e-3
    names = [f"{900 + 2 * at}nm" for at in range(400)]
    table = pd.DataFrame(scores @ peaks, columns=names)
    chart = ea.plot.biplot(ea.fit(table, 2), table).to_json()
    assert "1668nm" in chart
    assert "1692nm" in chart
