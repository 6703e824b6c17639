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


def drag(page, handle, *places):
    """Yields at each place, with the button still down."""
    page.mouse.move(*middle(page, handle))
    page.mouse.down()
    for place in places:
        page.mouse.move(*place)
        yield
    page.mouse.up()


def is_shown(page, condition):
    return page.locator(f'[data-if="{condition}"]:visible').count() > 0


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
    assert rows(page, "turn-rows")[0] == ["(5, 3)", "2.12", "(4.50, 3.50)", "0.50"]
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


def test_the_peak_is_found_within_half_a_degree_either_way(explorer):
    page = explorer(data := tilted() * [1, 3], step="turn")
    model = ea.fit(data)
    peak = np.degrees(np.arctan2(*model.components[0, ::-1]))
    for offset, found in [(0.49, "on-first"), (-180.49, "on-first"), (90.4, "on-second")]:
        page.fill("#angle-field", str(peak + offset))
        assert is_shown(page, found)
        assert is_shown(page, "nearly")
    page.fill("#angle-field", str(peak + 0.51))
    assert is_shown(page, "searching")
    page.fill("#angle", str(round(peak - 180)))
    assert is_shown(page, "opposite")
    assert not is_shown(page, "nearly")
    assert read(page, "error") == read(page, "eigenvalue-2")
    page.press("#turn-handle", "ArrowUp")
    assert is_shown(page, "searching")


@pytest.mark.parametrize("is_rotated", [False, True])
def test_the_probe_moves_only_as_far_as_it_is_dragged(explorer, is_rotated):
    page = explorer(step="probe")
    if is_rotated:
        page.click("#rotate")
    x, y = middle(page, "#probe-handle")
    page.mouse.click(x - 60, y - 90)
    page.mouse.click(x + 12, y + 12)
    assert read(page, "offset") == ["(1.00, 1.00)"]
    list(drag(page, "#probe-handle", (x + 50, y - 30)))
    assert middle(page, "#probe-handle") == pytest.approx((x + 50, y - 30), abs=3)
    page.click("#reset-probe")
    assert read(page, "offset") == ["(1.00, 1.00)"]


def distances_round_the_circle(page):
    """The Euclidean and Mahalanobis distances shown during a drag by a shaky hand."""
    centre = np.array(middle(page, "#probe-chart .area"))
    radius = np.linalg.norm(middle(page, "#probe-handle") - centre)
    angles = np.arange(5)
    places = np.c_[np.cos(angles), np.sin(angles)] * (radius + 7 * np.cos(5 * angles))[:, None]
    shown = [read(page, "euclidean", "mahalanobis")]
    for _ in drag(page, "#probe-handle", *(centre + places)):
        shown.append(read(page, "euclidean", "mahalanobis"))
    return [{float(text) for text in column} for column in zip(*shown, strict=True)]


def test_a_drag_round_the_circle_keeps_the_euclidean_distance(explorer):
    page = explorer(tilted() * [14, 800] + [200, 4200], step="probe")
    euclidean, mahalanobis = distances_round_the_circle(page)
    assert (len(euclidean), max(mahalanobis)) == (1, 4)
    assert page.get_by_text("too thin to go round").is_visible()
    page.check("#probe-step .standardised")
    page.click("#reset-probe")
    euclidean, mahalanobis = distances_round_the_circle(page)
    assert (len(euclidean), len(mahalanobis)) == (1, 6)
    assert max(mahalanobis) < 4


def test_the_probe_stays_near_and_never_sets_the_scale(explorer):
    page = explorer(tilted() * [14, 800] + [200, 4200], step="probe")

    def scales():
        page.check("#probe-step .standardised")
        ticks = page.locator("#probe-chart .tick").all_text_contents()
        page.click("#units-tab")
        ticks += page.locator("#units-chart .tick").all_text_contents()
        page.click("#probe-tab")
        page.uncheck("#probe-step .standardised")
        return ticks

    before = scales()
    x, y = middle(page, "#probe-handle")
    list(drag(page, "#probe-handle", (x + 150, y - 40)))
    assert read(page, "mahalanobis") == ["4.000"]
    assert number(page, "density") > 0
    assert is_shown(page, "stopped")
    page.fill("#probe-field-0", "90000")
    assert number(page, "mahalanobis") > 1000
    assert read(page, "density") == ["<10⁻³⁰⁰"]
    assert is_shown(page, "outside")
    assert scales() == before


def test_a_far_row_is_marked_at_the_edge(explorer):
    page = explorer(np.vstack([tilted(), [-999, 0]]))
    for step in STEPS[1:]:
        page.click(f"#{step}-tab")
        assert page.locator(f"#{step}-chart .beyond").count() == 1
        assert is_shown(page, "far")


@pytest.mark.parametrize(
    ("step", "button", "other", "output", "expected"),
    [
        ("centre", "centre", "#centre-tab", "mean-now", "(0, 0)"),
        ("turn", "snap-1", "#turn-tab", "variance", "4.50"),
        ("probe", "rotate", "#reset-probe", "offset", "(1.00, 1.00)"),
        ("units", "standardise", "#units-tab", "after-eigenvalues", "1.80, 0.20"),
    ],
)
def test_a_click_during_an_animation_ends_it(explorer, step, button, other, output, expected):
    page = explorer(step=step, reduced_motion="no-preference")
    page.evaluate(
        """async (targets) => {
            for (const target of targets) {
                document.querySelector(target).click();
                await new Promise((done) => requestAnimationFrame(() => setTimeout(done, 50)));
            }
        }""",
        [f"#{button}", other],
    )
    assert read(page, output) == [expected]
    assert page.locator(f"#{step}-chart .tick").count() > 4


def test_the_factors_shown_are_those_applied(explorer):
    page = explorer(step="turn")
    page.check("#turn-step .standardised")
    page.click("#units-tab")
    assert float(page.input_value("#factor-0")) == pytest.approx(2.5**-0.5, rel=1e-5)
    assert read(page, "after-covariance") == ["1.00 0.80 0.80 1.00"]
    page.fill("#factor-0", "1")
    page.fill("#factor-1", "-1")
    assert read(page, "after-covariance", "after-squared") == ["2.50 −2.00 −2.00 2.50", "0.444"]
    assert not page.is_checked("#turn-step .standardised")
    for factor in "0", "1e200":
        page.fill("#factor-1", factor)
        assert is_shown(page, "refused")
        assert read(page, "after-angle") == ["−45°"]
    page.click("#standardise")
    assert page.is_checked("#turn-step .standardised")
    assert not is_shown(page, "refused")


def test_rows_keep_their_digits(explorer):
    page = explorer([[15010.69, 9006.47], [15000, 9000], [15020, 9001]], step="turn")
    assert rows(page, "turn-rows")[0][::2] == ["(15010.69, 9006.47)", "(15010.69, 9002.49)"]


@pytest.mark.parametrize(
    ("case", "shares"), [("collinear", ["100%", "0%"]), ("far units", [">99.9%", "<0.1%"])]
)
def test_a_share_reads_the_same_everywhere(explorer, case, shares):
    page = explorer(HARD_CASES[case](), step="turn")
    for axis, share in enumerate(shares, 1):
        page.click(f"#snap-{axis}")
        assert read(page, "share", f"explained-{axis}") == [share, share]
    page.click("#units-tab")
    page.click("#standardise" if case == "collinear" else "#restore")
    assert read(page, "before-share", "after-share") == 2 * shares[:1]


def test_own_points_agree_with_the_library(explorer):
    page = explorer(tilted(), step="turn")
    page.click("#use-own")
    for data in tilted(9) + 1e9, tilted(40) * [1e-6, -1e6], tilted(5)[:, :1] * [0.1, 0.3] + 7:
        page.fill("#own-text", str(data.tolist()))
        shown = number(page, "eigenvalue-1"), number(page, "eigenvalue-2")
        assert shown == pytest.approx(ea.fit(data, 2).variances, rel=0.005, abs=0)
    page.fill("#own-text", "(0.1, 7), (0.2, 7), (0.3, 7)")
    assert "x₂ is constant" in page.inner_text("#notes")
    assert rows(page, "turn-rows")[1] == ["(0.2, 7)", "0.00", "(0.2000, 7)", "0.00"]
    page.select_option("#example", "given")
    assert "200 rows" in read(page, "about")[0]


def test_own_points_are_dragged_and_stay_text(explorer):
    page = explorer()
    page.click("#use-own")
    page.fill("#own-text", f"{HOSTILE}\t<b>\n5\t3\n4\t4\n1\t1\n2\t0")
    handle = "#point-handles .handle >> nth=2"
    target = middle(page, "#point-handles .handle >> nth=1")
    for _ in drag(page, handle, (target[0] - 30, target[1]), target):
        pass
    assert page.input_value("#own-text") == f"{HOSTILE}\t<b>\n5\t3\n4\t4\n4\t4\n2\t0"
    page.press(handle, "ArrowLeft")
    assert read(page, "mean") == ["(3.725, 2.75)"]
    page.fill("#own-text", "1, 2\n<img src=x>, 3\n4, 5")
    assert "“<img src=x>, 3” is not a point" in read(page, "own-problem")[0]
    assert page.is_hidden(handle)
    page.click("#units-tab")
    assert read(page, "name-0", "name-1") == [HOSTILE, "<b>"]
    assert page.locator("img").count() == 0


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


@pytest.mark.parametrize("name", ["examples", "units", "far units", "timestamps", "seoul"])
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
        if step != "turn":  # Only its table of rows may scroll sideways.
            assert page.locator(".scrolls").evaluate_all(
                "boxes => boxes.every(box => box.scrollWidth <= box.clientWidth)"
            )
        for role in ("slider", "spinbutton", "button", "checkbox", "img"):
            named = page.get_by_role(role, name=re.compile(r"\w|[가-힣]"))
            assert named.count() == page.get_by_role(role).count()


def test_it_works_inside_a_notebook(open_page, tmp_path):
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f"<meta charset=utf-8>{ea.explore(lang='ko')._repr_html_()}", "utf-8")
    frame = open_page(notebook).frame_locator("iframe")
    frame.get_by_role("tab", name="직선 돌리기").click()
    assert read(frame, "variance") == ["2.50"]
