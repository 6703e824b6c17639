"""The report in a real browser."""

import re
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import PHONE, visiting
from shared_data import shared_path

import eigenaxis as ea

PENGUINS = Path(__file__).resolve().parents[2] / "examples" / "penguins.csv"
ATTACK = '</script><img src=x onerror="window.attacked=1"><!--'
ROW_CHARTS = ("scores", "biplot", "outliers")
BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def penguins(tmp_path_factory):
    path, table = tmp_path_factory.mktemp("report") / "penguins.html", ea.read(PENGUINS)
    model = ea.fit(table, standardize=True, columns=table.columns[:4], missing="drop")
    ea.report(model, table, path, lang="en")
    return path


@contextmanager
def opened(browser, path, **options):
    with visiting(browser, path, **options) as visit:
        settle(visit.page)
        yield visit.page
        assert visit.errors == []
        assert visit.requests == []


def settle(page):
    page.wait_for_selector("body[aria-busy=false]", timeout=60_000)


def points(page, chart):
    return page.locator(f"#{chart} .rows_marks path")


def lit(page, chart):
    return points(page, chart).evaluate_all(
        "paths => paths.filter(p => p.getAttribute('opacity') === '1').map(p => p.__data__.datum.n)"
    )


def assert_labels_apart(page):
    count = 0
    for figure in page.locator("figure").all():
        boxes = figure.locator("g.labels_marks text").evaluate_all(BOXES)
        count += len(boxes)
        for a, b in combinations(boxes, 2):
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
            assert min(across, down) < 0.5, figure.get_attribute("id")
    assert count > 10


def test_every_chart_is_drawn_and_hovering_names_a_row(browser, penguins):
    with opened(browser, penguins) as page:
        assert page.locator("figure").count() == page.locator("figure svg").count() == 11
        assert [points(page, chart).count() for chart in ROW_CHARTS] == [342] * 3
        points(page, "scores").nth(168).hover()
        assert page.locator("#tooltip").inner_text().startswith("Row 170\ngroup: Gentoo\nPC1")


def test_a_selection_carries_across_charts_and_controls(browser, penguins):
    with opened(browser, penguins) as page:
        page.locator("#scores").scroll_into_view_if_needed()
        box = page.locator("#scores .rows_marks").bounding_box()
        page.mouse.move(box["x"] + box["width"] * 0.6, box["y"] - 2)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] + 2, box["y"] + box["height"] + 2, steps=3)
        page.mouse.up()
        settle(page)
        chosen = lit(page, "scores")
        assert 80 < len(chosen) < 140
        assert f"Selected: {len(chosen)} " in page.locator("#picked").inner_text()
        page.select_option("#pair", "PC2 × PC3")
        page.select_option("#paint", "island")
        settle(page)
        assert [lit(page, chart) for chart in ROW_CHARTS] == [chosen] * 3
        for chart in ("scores", "biplot", "circle"):
            assert "PC3 (9.1%)" in page.locator(f"#{chart} svg").text_content()
        assert "Torgersen" in page.locator("#outliers svg").text_content()
        page.keyboard.press("Escape")
        settle(page)
        assert lit(page, "biplot") == []


def test_choosing_an_odd_row_shows_what_is_to_blame(browser, penguins):
    with opened(browser, penguins) as page:
        button = page.locator("#outlier-rows button").last
        button.press("Enter")
        settle(page)
        assert (
            page.locator("#blame h3").inner_text() == f"Variables to blame: {button.inner_text()}"
        )
        assert [f"Row {number}" for number in lit(page, "scores")] == [button.inner_text()]


def test_it_fits_a_phone_and_a_tap_picks_a_row(browser, penguins):
    with opened(browser, penguins, **PHONE) as page:
        points(page, "scores").nth(168).tap()
        settle(page)
        assert lit(page, "outliers") == [170]
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]
        ring = page.locator("#circle .mark-line path").evaluate(
            "path => path.getBBox().width / path.getBBox().height"
        )
        assert ring == pytest.approx(1, 1e-3)


def test_it_works_in_a_notebooks_frame(browser, tmp_path):
    rows = np.random.default_rng(0).normal(size=(20, 3))
    path = tmp_path / "notebook.html"
    path.write_text(f"<meta charset=utf-8>{ea.report(ea.fit(rows), rows)._repr_html_()}", "utf-8")
    with visiting(browser, path) as visit:
        frame = visit.page.frame_locator("iframe")
        frame.locator("body[aria-busy=false]").wait_for()
        assert points(frame, "scores").count() == 20
        assert visit.errors == visit.requests == []


def test_it_prints_without_its_controls(browser, penguins):
    with opened(browser, penguins) as page:
        page.emulate_media(media="print")
        assert not page.locator("#controls").is_visible()
        assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 6


def test_users_text_stays_text_under_every_setting(browser, tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(50, 1)) * 3 + rng.normal(size=(50, 5))
    values[7, 0] += 25
    frame = pd.DataFrame(
        values, columns=[ATTACK, "a.b[0]", 'it\'s "q"\\', "{{ 7 * 7 }}", "constructor"]
    )
    frame[f"group {ATTACK}"] = [ATTACK, "__proto__"] * 25
    frame.index = [f"{ATTACK}{at}" for at in range(50)]
    ea.report(ea.fit(frame, 1), frame, path := tmp_path / "report.html", lang="en", title=ATTACK)
    with opened(browser, path) as page:
        points(page, "scores").nth(7).click(force=True)
        assert page.locator("#tooltip").inner_text().startswith(f"{ATTACK}7\ngroup: __proto__")
        for at in range(page.locator("#paint option").count()):
            page.select_option("#paint", index=at)
            settle(page)
            assert points(page, "scores").count() == 50
        for place in ("h1", "#findings", "#outlier-rows", "#paint", "#picked", "#blame h3"):
            assert ATTACK in page.locator(place).text_content()
        assert "{{ 7 * 7 }}" in page.locator("#loadings svg").text_content()
        assert page.locator("img").count() == 0
        assert page.evaluate("window.attacked") is None


def test_crowded_labels_do_not_collide(browser, tmp_path):
    rng = np.random.default_rng(0)
    names = [f"{word} {at}" for at in range(6) for word in ("WWW_MMM", "지역내총생산", "illicit")]
    rows = rng.normal(size=(50, 1)) * 4 + rng.normal(size=(50, 18))
    frame = pd.DataFrame(rows, [f"서울 OMW {at}" for at in range(50)], names)
    ea.report(ea.fit(frame, 3), frame, path := tmp_path / "report.html", lang="ko")
    with opened(browser, path) as page:
        assert_labels_apart(page)


@pytest.mark.parametrize(
    "rows", [[[5, 3], [4, 4], [1, 1], [2, 0]], [[1], [2], [4], [8], [9]], [[1, 2, 3], [2, 1, 5]]]
)
def test_the_smallest_tables_draw_cleanly(browser, tmp_path, rows):
    ea.report(ea.fit(rows), rows, path := tmp_path / "report.html", lang="en")
    with opened(browser, path) as page:
        assert points(page, "scores").count() == len(rows)


@pytest.mark.parametrize(
    ("parts", "columns", "lang"),
    [
        (("reference", "decathlon.csv"), slice(10), "en"),
        (("reference", "gasoline.csv"), slice(1, None), "en"),
        (("messy", "seoul_districts_cp949.csv"), slice(None), "ko"),
    ],
)
def test_real_tables(browser, tmp_path, parts, columns, lang):
    table = ea.read(shared_path(*parts))
    model = ea.fit(table, standardize=True, columns=table.columns[columns])
    ea.report(model, table, path := tmp_path / "report.html", lang=lang)
    with opened(browser, path) as page:
        assert points(page, "scores").count() == model.n_rows
        assert_labels_apart(page)


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """Dated readings with long names, two gross faults, and more alarms than the table lists."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1500, 3)) @ rng.normal(size=(3, 9)) + rng.normal(size=(1500, 9)) / 2
    names = [f"Main bearing sensor {letter} temperature (degC)" for letter in "ABCDEFGHI"]
    frame = pd.DataFrame(values, columns=names)
    model = ea.fit(frame, 3)
    frame.iloc[40, 2], frame.iloc[300, 5] = -999, 1e4
    frame.iloc[1000:1150, 4] += 6
    frame["time"] = pd.date_range("2024-01-01", periods=1500, freq="h").astype(str)
    path = tmp_path_factory.mktemp("report") / "plant.html"
    ea.report(model, frame, path, lang="en", label=[f"unit-{at}" for at in range(1500)])
    return path


def click_row(page, chart, number):
    """With no other row near enough to be taken for it."""
    page.locator(f"#{chart} .plot").scroll_into_view_if_needed()
    point = points(page, chart).nth(number).evaluate("p => p.getBoundingClientRect().toJSON()")
    page.mouse.click(point["x"] + point["width"] / 2, point["y"] + point["height"] / 2)
    settle(page)


def extent(page, chart):
    """How far the middle of the rows spreads across the screen."""
    lefts = [box["left"] for box in points(page, chart).evaluate_all(BOXES)]
    return np.ptp(np.percentile(lefts, [10, 90]))


def test_far_rows_can_be_shown_and_the_bulk_enlarged(browser, plant):
    with opened(browser, plant) as page:
        assert page.locator("#control [class*=rows_spe] path").count() > 100
        for chart in ROW_CHARTS:
            pointers, fit = (
                page.locator(f"#{chart} .pointers_marks path"),
                f"#{chart} [data-action=fit]",
            )
            assert pointers.count() == 2
            assert (first := extent(page, chart)) > 40
            page.click(fit)
            assert (pointers.count(), points(page, chart).count()) == (0, 1500)
            page.click(fit)
            assert extent(page, chart) == pytest.approx(first, abs=1)
        page.click("#scores [data-action=in]")
        assert 100 < points(page, "scores").count() < 1500


def test_the_blame_follows_any_selection(browser, plant):
    with opened(browser, plant) as page:
        listed = page.locator("#outlier-rows button").all_inner_texts()
        click_row(page, "outliers", 1100)
        (name,) = (f"unit-{number}" for number in lit(page, "scores"))
        assert name not in listed
        assert page.locator("#blame h3").inner_text() == f"Variables to blame: {name}"
        assert "sensor E" in page.locator("#blame figcaption").inner_text()
        widths = [box["width"] for box in points(page, "scores").evaluate_all(BOXES)]
        assert max(widths) > 12
        assert page.locator("#scores .rings_marks path[opacity='1']").count() == 0
        click_row(page, "outliers", 5)
        assert page.locator("#blame svg").count() == 0
        assert "No selected row is flagged" in page.locator("#blame").inner_text()
        page.emulate_media(media="print")
        assert points(page, "scores").first.evaluate("p => +getComputedStyle(p).opacity") > 0.5


def test_the_loadings_follow_the_menu_and_clearing_keeps_the_focus(browser, penguins):
    with opened(browser, penguins) as page:
        page.select_option("#pair", "PC3 × PC4")
        (button := page.locator("#outlier-rows button").first).press("Enter")
        settle(page)
        assert "PC4 (2.7%)" in page.locator("#loadings svg").text_content()
        page.locator("#picked button").press("Enter")
        assert button.evaluate("button => button === document.activeElement")


def test_a_chart_is_saved_from_the_page(browser, penguins):
    with opened(browser, penguins) as page:
        for kind, content in {"png": b"\x89PNG", "svg": b"Both axes have the same scale"}.items():
            with page.expect_download() as download:
                page.click(f"#scores [data-action={kind}]")
            assert download.value.suggested_filename == f"scores.{kind}"
            assert content in Path(download.value.path()).read_bytes()


def test_on_a_phone_text_is_legible_and_a_tap_names_a_row(browser, plant):
    sizes = "all => all.map(t => parseFloat(t.getAttribute('font-size')) * Math.hypot(t.getScreenCTM().a, t.getScreenCTM().b))"  # noqa: E501
    with opened(browser, plant, **PHONE) as page:
        assert min(page.locator("figure text").evaluate_all(sizes)) >= 9
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]
        assert (
            max(b["height"] for b in page.locator("#outlier-rows button").evaluate_all(BOXES)) < 30
        )
        points(page, "scores").nth(40).tap(force=True)
        settle(page)
        assert page.locator("#tooltip").is_visible()
        assert page.locator("#tooltip").inner_text().startswith("unit-40")
