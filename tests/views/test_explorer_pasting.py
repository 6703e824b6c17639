"""Points as students type and paste them into the explorer."""

import numpy as np
import pandas as pd
import pytest
from browser import visiting

import eigenaxis as ea

FOUR = [[5, 3], [4, 4], [1, 1], [2, 0]]
FRAME = pd.DataFrame(FOUR, columns=["height", "mass"])
FOUR_POINTS = [
    "(5,3), (4,4), (1,1), (2,0)",
    "Exercise 3. Find the PCs of the 4 points (5, 3), (4, 4), (1, 1) and (2, 0). [10점]",
    "(1) 자료 {(5,3),(4,4),(1,1),(2,0)}의 공분산행렬(2×2)을 구하시오.",
    "x₁ = (5, 3)ᵀ, x2=(4,4)^T, x_{3} = [1 1]', x^{(4)} = (2; 0)",
    "A(5,3) B(4,4)\nC(1,1) D(2,0)",
    "（５，３）（４，４）（１，１）（２，０）",
    "5,3 4,4 1,1 2,0",
    "5,3; 4,4; 1,1; 2,0",
    "5 3, 4 4, 1 1, 2 0",
    "\ufeff5,3,\r\n4, 4\r\n\r\n 1\u00a01\r\n2\t0\t\r\n",
    "1. 5, 3\n2. 4, 4\n3. 1, 1\n4. 2, 0",
    "1) (5, 3)\n2) (4, 4)\n3) (1, 1)\n4) (2, 0)",
    "- 5, 3\n- 4, 4\n- 1, 1\n- 2, 0",
    "x=5, y=3\nx=4, y=4\nx=1, y=1\nx=2, y=0",
    "P1: 5,3\nP2: 4,4\nP3: 1,1\nP4: 2,0",
    "5 cm, 3 kg\n4cm, 4kg\n1cm, 1kg\n2cm, 0kg",
    "Table 2\n5 3\n4 4\n1 1\n2 0",
    "X = [5 3; 4 4; 1 1; 2 0];",
    "[5,3;4,4;1,1;2,0]",
    "[5 4 1 2; 3 4 1 0]",
    "5 4 1 2\n3 4 1 0",
    r"\begin{bmatrix} 5 & 3 \\ 4 & 4 \\ 1 & 1 \\ 2 & 0 \end{bmatrix}",
    ", ".join(rf"\begin{{pmatrix}}{x}\\{y}\end{{pmatrix}}" for x, y in FOUR),
    r"$\left(5,\,3\right)$, $(4, 4)$, $(1, 1)$, $(\frac{4}{2}, 0)$",
    repr(np.array(FOUR, np.float32)),
    str(np.array(FOUR, float)),
]
NAMED = [
    (FRAME.to_string(), ["height", "mass"]),
    (FRAME.to_csv(), ["height", "mass"]),
    (FRAME.to_csv(index=False, quoting=1), ["height", "mass"]),
    (FRAME.T.to_csv(sep="\t"), ["height", "mass"]),
    (str(FRAME.to_dict("list")), ["height", "mass"]),
    ("| a | b |\n|---|---|\n| 5 | 3 |\n| 4 | 4 |\n| 1 | 1 |\n| 2 | 0 |", ["a", "b"]),
    (
        "이름\t키 (cm)\t몸무게(kg)\n가\t5\t3\n나\t4\t4\n다\t1\t1\n라\t2\t0",
        ["키 (cm)", "몸무게(kg)"],
    ),
    ("1차\t2차\n5\t3\n4\t4\n1\t1\n2\t0", ["1차", "2차"]),
    ("Test 1, Test 2\n5,3\n4,4\n1,1\n2,0", ["Test 1", "Test 2"]),
    ("x <- c(5, 4, 1, 2)\ny <- c(3, 4, 1, 0)", ["x", "y"]),
    ("국어: 5, 4, 1, 2\n수학: 3, 4, 1, 0", ["국어", "수학"]),
]
NUMBERS = [
    ("(−1, +.5), (– 2, 1/4), (1e3, -1.5E-2)", [[-1, 0.5], [-2, 0.25], [1000, -0.015]]),
    ("- 1, 2\n3, 4", [[-1, 2], [3, 4]]),
    ("1,5;2,25\n1.003,5;4", [[1.5, 2.25], [1003.5, 4]]),
    ("(1,5; 2,5) (3; 4,125)", [[1.5, 2.5], [3, 4.125]]),
    ("1,5 2,5\n3,5 4,5", [[1.5, 2.5], [3.5, 4.5]]),
    ("1,200\t$3,400.5\n900\t$12", [[1200, 3400.5], [900, 12]]),
    ('"1,200",3\n"2,500",4', [[1200, 3], [2500, 4]]),
    ("170,165\n180,175", [[170, 165], [180, 175]]),
    ("x: 1 2\ny: 3 5", [[1, 3], [2, 5]]),
    ("1 2\n2 4\n3 7", [[1, 2], [2, 4], [3, 7]]),
]
MISTAKES = [
    ("", "at least two"),
    ("(1, 2)", "at least two"),
    ("(1, 2), (1, 2)", "at least two"),
    ("(5,3), (4.4), (1,1)", "“(4.4)” is not a point"),
    ("(5,3), (4), (1,1)", "“(4)” is not a point"),
    ("(5,3), (4,x), (1,1)", "“(4,x)” is not a point"),
    ("(5,3), (√2, 1), (1,1)", "“(√2, 1)” is not a point"),
    ("(5,3), (4,4), 1,1", "“1,1” lacks a bracket"),
    ("(5,3), (4,4), (1", "“(1” lacks a bracket"),
    ("5\tNA\n4\t4\n1\t1\n2\t0", "“5 NA” is not a point"),
    ("5 3\n4 4\n1 1O\n2 0", "“1 1O” is not a point"),
    ("170cm 3\n180cm 4\n1.6m 1", "“1.6m 1” is not a point"),
    ("5 3 1\n4 4 1\n1 1 2\n2 0 7", "“5 3 1” is not a point"),
    ("1 2 3 4 5 6", "is not a point"),
    ("5 4 1 2\n3 4 1", "“3 4 1” is not as long"),
    ("x: 5 NA 1 2\ny: 3 4 NA 0", "“x: 5 NA 1 2” has a gap"),
    ("1 2\n3 1/0", "“1/0” is not a number"),
    ("1 2\n3 1.2.3", "“1.2.3” is not a number"),
    ("1 2\n3 1700000000000000003", "is not a number"),
    pytest.param("1 2\n" * 1501, "up to 1,500", id="many"),
    pytest.param("1," * 3000 + " x y\n(" + "1" * 3000, "…”", id="long"),
]


@pytest.fixture(scope="module")
def paste(browser, tmp_path_factory):
    """Gives the problem that the page states, and the names and rows of the points on show."""
    ea.explore(path=(path := tmp_path_factory.mktemp("page") / "explore.html"), lang="en")
    with visiting(browser, path) as visit:
        visit.page.click("#use-own")
        yield lambda text: visit.page.evaluate(
            """(text) => {
                const box = document.getElementById("own-text");
                for (box.value of ["7 7\\n8 9", text]) box.dispatchEvent(new Event("input"));
                const { names, points, mean } = state.cloud;
                const problem = document.querySelector(".problem").innerText;
                return [problem, names, points.map((point) => plus(point, mean))];
            }""",
            text,
        )
    assert visit.errors == []


@pytest.mark.parametrize(("text", "names"), [(text, ["x₁", "x₂"]) for text in FOUR_POINTS] + NAMED)
def test_every_layout_gives_the_same_points(paste, text, names):
    assert paste(text) == ["", names, FOUR]


@pytest.mark.parametrize(("text", "expected"), NUMBERS)
def test_numbers_are_read_as_they_are_written(paste, text, expected):
    problem, _, rows = paste(text)
    assert not problem
    np.testing.assert_allclose(rows, expected)


@pytest.mark.parametrize(("text", "message"), MISTAKES)
def test_a_mistake_is_quoted_and_changes_nothing(paste, text, message):
    problem, _, rows = paste(text)
    assert message in problem
    assert rows == [[7, 7], [8, 9]]
