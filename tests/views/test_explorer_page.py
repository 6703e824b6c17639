"""The explorer, driven in Chromium."""

import re

import numpy as np
import pytest
from browser import PHONE
from shared_data import shared_path

import eigenaxis as ea

STEPS = ("centre", "turn", "probe", "units")
HOSTILE = '</script><img src=x onerror="window.hacked=1"><!--{{ 7*7 }}'
_PLAIN = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789")


@pytest.fixture
def explorer(open_page, tmp_path):
    def open_(data=None, step="centre", lang="en", columns=None, **options):
        ea.explore(data, tmp_path / "explore.html", columns, lang)
        page = open_page(tmp_path / "explore.html", **options)
        page.click(f"#{step}-tab")
        return page

    return open_


def read(page, *names):
    places = (page.locator(f'[data-out="{name}"]:visible').first for name in names)
    return [" ".join(place.inner_text().split()) for place in places]


def number(page, name):
    return float(read(page, name)[0].replace("×10", "e").translate(_PLAIN))


def rows(page, table):
    return [row.split("\t") for row in page.locator(f"#{table} tr").all_inner_texts()]


def middle(page, selector):
    page.locator(selector).scroll_into_view_if_needed()
    box = page.locator(selector).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def tilted(n_rows=200):
    return np.random.default_rng(0).normal(size=(n_rows, 2)) @ [[1, 0.7], [0, 0.7]]


def test_centring_moves_the_mean_to_the_origin(explorer):
    page = explorer(reduced_motion="no-preference")
    assert read(page, "mean-now", "data-covariance", "correlation") == [
        "(3, 2)",
        "2.50 2.00 2.00 2.50",
        "0.80",
    ]
    assert rows(page, "centre-rows")[::3] == [
        ["(5, 3)", "(2.00, 1.00)"],
        ["(2, 0)", "(−1.00, −2.00)"],
    ]
    page.click("#centre")
    page.get_by_text("Put it back").wait_for()
    assert read(page, "mean-now") == ["(0, 0)"]


@pytest.mark.parametrize("lang", ["en", "ko"])
def test_turning_gives_the_worked_values(explorer, lang):
    page = explorer(step="turn", lang=lang)
    names = "variance", "error", "sum", "share", "w"
    assert read(page, *names) == ["2.50", "2.50", "5.00", "50%", "(1.000, 0.000)"]
    page.fill("#angle", "45")
    assert read(page, *names) == ["4.50", "0.50", "5.00", "90%", "(0.707, 0.707)"]
    assert page.is_visible('[data-if="on-first"]')
    assert rows(page, "turn-rows")[0] == ["(5.00, 3.00)", "2.12", "(4.50, 3.50)", "0.50"]
    page.click("#snap-2")
    assert read(page, *names) == ["0.50", "4.50", "5.00", "10%", "(0.707, −0.707)"]
    assert page.input_value("#angle-field") == "-45"
    assert read(page, "polynomial", "eigenvalue-1", "eigenvalue-2", "eigenvector-2") == [
        "λ² − 5λ + 2.25 = 0",
        "4.50",
        "0.50",
        "(0.707, −0.707)",
    ]
    for angle in (-170, -20, 10, 100):
        page.fill("#angle-field", str(angle))
        expected = 2.5 + 2 * np.sin(np.radians(2 * angle))
        assert number(page, "variance") == pytest.approx(expected, abs=0.005)


def test_mouse_and_keyboard_turn_the_axis(explorer):
    page = explorer()
    page.keyboard.press("ArrowRight")
    x, y = middle(page, "#turn-chart .area")
    page.mouse.move(*middle(page, "#turn-handle"))
    page.mouse.down()
    page.mouse.move(x + 100, y - 100)
    page.mouse.up()
    page.mouse.move(x, y + 50)
    assert read(page, "variance") == ["4.50"]
    page.press("#turn-handle", "Shift+ArrowUp")
    page.press("#angle", "ArrowLeft")
    assert page.input_value("#angle-field") == "49"


def test_a_finger_drags_the_handle_and_taps_the_chart(explorer):
    page = explorer(step="turn", **PHONE)
    x, y = middle(page, "#turn-chart .area")
    start = middle(page, "#turn-handle")
    session = page.context.new_cdp_session(page)
    for kind, points in ("Start", [start]), ("Move", [(x + 80, y - 80)]), ("End", []):
        touches = [{"x": left, "y": top} for left, top in points]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})
    assert read(page, "variance") == ["4.50"]
    page.touchscreen.tap(x + 80, y + 80)
    assert read(page, "variance") == ["0.50"]


def test_the_probe_gives_the_worked_values(explorer):
    page = explorer(step="probe")
    assert read(page, "euclidean", "squared", "density") == ["1.414", "0.444", "0.08496"]
    page.click("#rotate")
    assert read(page, "diagonal", "rotated-density") == ["4.50 0.00 0.00 0.50", "0.08496"]
    page.fill("#probe-field-1", "1")
    assert read(page, "euclidean", "squared", "mahalanobis") == ["1.414", "4.000", "2.000"]
    page.press("#probe-handle", "ArrowUp")
    assert number(page, "squared") > 4


@pytest.mark.parametrize("is_rotated", [False, True])
def test_the_probe_follows_the_mouse(explorer, is_rotated):
    page = explorer(step="probe")
    if is_rotated:
        page.click("#rotate")
    x, y = middle(page, "#probe-chart .area")
    page.mouse.click(x - 60, y - 90)
    assert middle(page, "#probe-handle") == pytest.approx((x - 60, y - 90), abs=3)


def test_units_give_the_worked_values(explorer):
    page = explorer(step="units")
    page.click("#standardise")
    assert read(page, "after-eigenvalues", "after-squared") == ["1.80, 0.20", "0.444"]
    page.select_option("#example", "rectangle")
    page.fill("#power-1", "1")
    assert read(page, "before-angle", "after-angle") == ["0°", "90°"]
    assert read(page, "after-covariance") == ["4.00 0.00 0.00 100.00"]
    assert read(page, "before-squared", "after-squared", "stale") == ["2.000", "2.000", "101.00"]


def test_tied_and_uncorrelated_examples(explorer):
    page = explorer(step="turn")
    assert page.is_hidden('[data-if="tied"]')
    page.select_option("#example", "cross")
    assert read(page, "eigenvalue-1", "eigenvalue-2") == ["0.50", "0.50"]
    assert page.is_visible('[data-if="tied"]')
    page.select_option("#example", "parabola")
    assert read(page, "covariance") == ["0.667 0.00 0.00 0.222"]


HARD_CASES = {
    "offset": lambda: tilted() + 1e9,
    "timestamps": lambda: (tilted() * 50).astype(np.int64) + 1_700_000_000_000_000_000,
    "units": lambda: tilted() * [1e-3, -1e3],
    "far units": lambda: tilted() * [1e20, 1e-20],
    "sampled": lambda: tilted(50_000),
    "collinear": lambda: tilted()[:, :1] * [0.1, -0.3] + 5,
    "constant": lambda: tilted() * [0, 1] + 0.1,
    "two rows": lambda: tilted(2),
    "moments": lambda: ea.moments(tilted()),
}


@pytest.mark.parametrize("case", HARD_CASES)
def test_hard_data_agrees_with_the_library(explorer, case):
    data = HARD_CASES[case]()
    model = ea.fit(data, 2)
    page = explorer(data, step="turn")
    for axis, variance in enumerate(model.variances, 1):
        page.click(f"#snap-{axis}")
        shown = number(page, "variance"), number(page, f"eigenvalue-{axis}")
        assert shown == pytest.approx((variance, variance), rel=0.005, abs=0)
    page.click("#probe-tab")
    page.press("#probe-handle", "ArrowUp")
    squared = read(page, "squared")
    page.check("#probe-step .standardised")
    assert read(page, "squared") == squared
    page.click("#units-tab")
    page.fill("#factor-1", "250")
    assert read(page, "before-squared", "after-squared") == 2 * squared
    assert not re.search("NaN|Infinity|undefined|null", page.inner_html("main"))


def test_distance_and_density_agree_with_the_library(explorer):
    data = tilted() * [3, -400] + [10, 2000]
    page = explorer(data, step="probe")
    page.fill("#probe-field-0", "12.5")
    page.fill("#probe-field-1", "2300")
    moments, probe = ea.moments(data), [12.5, 2300]
    assert number(page, "mahalanobis") == pytest.approx(moments.mahalanobis(probe), abs=5e-4)
    assert number(page, "density") == pytest.approx(np.exp(moments.log_density(probe)), rel=5e-4)


def test_hostile_names_stay_text(explorer):
    page = explorer(tilted(), columns=[HOSTILE, "몸무게 <b>"])
    for step in STEPS:
        page.click(f"#{step}-tab")
    assert read(page, "name-0", "name-1") == [HOSTILE, "몸무게 <b>"]
    assert page.locator("img").count() == 0
    assert page.evaluate("window.hacked") is None


@pytest.mark.parametrize("name", ["examples", "units", "timestamps", "seoul"])
def test_every_step_fits_a_phone_and_labels_its_controls(explorer, name):
    if name == "seoul":
        page = explorer(shared_path("messy", "seoul_districts_cp949.csv"), lang="ko", **PHONE)
    elif name == "examples":
        page = explorer(**PHONE)
    else:
        page = explorer(HARD_CASES[name](), columns=["long_name_" * 9, "y"], **PHONE)
    for step in STEPS:
        page.click(f"#{step}-tab")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
        for role in ("slider", "spinbutton", "button", "checkbox", "img"):
            named = page.get_by_role(role, name=re.compile(r"\w|[가-힣]"))
            assert named.count() == page.get_by_role(role).count()


def test_it_works_inside_a_notebook(open_page, tmp_path):
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f"<meta charset=utf-8>{ea.explore(lang='ko')._repr_html_()}", "utf-8")
    frame = open_page(notebook).frame_locator("iframe")
    frame.get_by_role("tab", name="직선 돌리기").click()
    assert read(frame, "variance") == ["2.50"]
