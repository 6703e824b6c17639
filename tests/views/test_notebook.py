"""Results as they print, and as a real kernel shows them."""

import os
import re
from html import escape

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import eigenaxis as ea

NAME = "<img src=x onerror=alert(1)> & $a$"
SET_UP = f"""
import numpy as np
import eigenaxis as ea

name = {NAME!r}
rng = np.random.default_rng(0)
rows = rng.normal(size=(80, 2)).repeat(3, axis=1) + 0.3 * rng.normal(size=(80, 6))
rows[0, 0] = 9
columns = [name, *"bcdef"]
model = ea.fit(rows, 2, True, columns=columns)
meaning = ea.interpret(model, rows, {{"group": [name, "other"] * 40, name: rows[:, 1]}})
"""
# Each result, with a word of its Korean tables.
WITH_NAMES = {
    "ea.fit(np.where(np.arange(6), rows, 1), columns=columns)": "고윳값",
    "meaning": "주요 변수",
    "meaning.loadings": "PC1",
    "meaning.associations": "연관성",
    "meaning.supplementary_categories": "주성분 점수",
    "meaning.supplementary_numbers": "상관계수",
    "ea.varimax(model)": "공통성",
    "ea.promax(model)": "패턴행렬",
    "ea.adequacy(rows, columns=columns)": "바틀렛",
    "ea.outliers(model, rows, training=True)": "원인 변수",
}
RESULTS = WITH_NAMES | {
    "ea.choose_components(rows)": "평행분석",
    "ea.bootstrap(model, rows, 100)": "고윳값",
    "ea.compare(model, model)": "모형",
}


@pytest.fixture(scope="module")
def shown():
    cells = [nbformat.v4.new_code_cell(code) for code in (SET_UP, *RESULTS)]
    notebook = nbformat.v4.new_notebook(cells=cells)
    NotebookClient(notebook).execute(env={**os.environ, "LANGUAGE": "ko"})
    return {cell.source: cell.outputs for cell in notebook.cells}


@pytest.mark.parametrize("code", RESULTS)
def test_a_kernel_shows_tables_in_the_locales_language_with_names_as_text(shown, code):
    (output,) = shown[code]
    html, text = output.data["text/html"], output.data["text/plain"]
    tags = set(re.findall(r"<(\w+)", html))
    assert "table" in tags <= {"div", "table", "caption", "thead", "tbody", "tr", "th", "td", "p"}
    assert RESULTS[code] in html
    assert code.startswith("ea.outliers") or RESULTS[code] in text
    assert code not in WITH_NAMES or (escape(NAME) in html and NAME in text)


def test_categories_print_as_one_aligned_table():
    rows = [[5, 3], [4, 4], [1, 1], [2, 0]]
    result = ea.interpret(ea.fit(rows, 1), rows, {"시": ["서울", "서울", "b", "b"]})
    assert result.supplementary_categories.text("en").splitlines()[1:5] == [
        "             mean score  v-test",
        "category  n         PC1     PC1",
        "시=b      2      -2.121  -1.732",
        "시=서울   2       2.121   1.732",
    ]


def test_a_notebook_skips_the_middle_of_a_long_table():
    rotation = ea.varimax(ea.fit(np.random.default_rng(0).laplace(size=(20, 3000)), 2))
    assert rotation._repr_html_().count("<tr>") < 220 > len(repr(rotation).splitlines())
