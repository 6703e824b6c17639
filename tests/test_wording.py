"""Every phrase and error is whole in both languages, and uses one name for each thing."""

import pickle
import re
from pathlib import Path
from string import Formatter

import numpy as np
import pandas as pd
import pytest

import eigenaxis as ea
from eigenaxis import wording
from eigenaxis.sources import progress

FOLDER = Path(wording.__file__).parent
AREAS = sorted(p.relative_to(FOLDER).with_suffix("").as_posix() for p in FOLDER.rglob("*.toml"))
# Each retired term, and the one to use.
RETIRED = {
    "주축|주성분 ?축|주방향|주성분 벡터": "주성분 방향",
    "고유값|고유치": "고윳값",
    "고유 벡터": "고유벡터",
    "(공분산|상관|희소) 행렬": "공분산행렬, 상관행렬, 희소행렬",
    "투영 분산|총 분산|전체 분산": "투영분산, 총분산",
    "[첫둘]째 주성분": "제1주성분, 제2주성분",
    "주성분분석": "주성분 분석",
    "주성분 개수": "주성분 수",
    "데이터(?!프레임)(?<!메타데이터)": "자료",
    "모델": "모형",
    "적재값|부하량": "적재량",
    "이상값|이상점": "이상치",
    "결측치": "결측값",
    "통합 문서": "엑셀 파일",
    r"(?i)\b(principal|first|second|leading|kept) ax[ei]s\b": "component",
    r"(?i)\bodd rows?\b": "outlier",
    r"(?i)\broutes?\b": "solver",
}
# These change with the last sound of the word before, which a placeholder leaves open.
PARTICLE_AFTER_FIELD = re.compile(r"(?<!%)\}['\"”`]?([은는이가을를과와로나]|으로|이나)(?![가-힣])")
PARTICLE_IN_BRACKETS = re.compile(r"\((이|가|을|를|은|는|과|와|으)\)")


def forms_of(area):
    for name, forms in wording.phrases(area).items():
        for form, text in forms.items():
            yield f"{name}.{form}", text


def fields(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name is not None}


@pytest.mark.parametrize("area", AREAS)
def test_both_languages_have_the_same_forms_and_facts(area):
    for name, forms in wording.phrases(area).items():
        assert {"en", "ko"} <= set(forms), name
        assert ("en_command" in forms) == ("ko_command" in forms), name
        for suffix in ("", "_command") if "en_command" in forms else ("",):
            assert fields(forms[f"en{suffix}"]) == fields(forms[f"ko{suffix}"]), name
        if "ko_one" in forms:
            assert fields(forms["ko_one"]) == fields(forms["en_one"]), name
        is_sentence = len(re.findall("(?<![{])\\b[a-z]{2,} ", forms["en"])) > 1
        assert re.search("[가-힣]", forms["ko"]) or not is_sentence, name


@pytest.mark.parametrize("area", AREAS)
def test_retired_terms_do_not_return(area):
    found = [
        f"{name}: {match[0]} should be {term}"
        for name, text in forms_of(area)
        for retired, term in RETIRED.items()
        if (match := re.search(retired, text))
    ]
    assert not found


@pytest.mark.parametrize("area", AREAS)
def test_korean_particles_suit_any_name(area):
    patterns = (PARTICLE_AFTER_FIELD, PARTICLE_IN_BRACKETS)
    assert not [name for name, text in forms_of(area) if any(p.search(text) for p in patterns)]


def error_of(call):
    with pytest.raises(ea.EigenaxisError) as caught:
        call()
    return caught.value


def latin_words(text):
    return set(re.findall("[A-Za-z_]{2,}", text))


GAP = [[1.0, 2.0], [2.0, np.inf], [4.0, 1.0]]
WIDE = pd.DataFrame(np.eye(12), columns=[f"문항{at}" for at in range(12)])


@pytest.mark.parametrize(
    ("call", "english", "korean", "names"),
    [
        (lambda: ea.fit(GAP), "at row 1.", "1번 열의 값이 inf입니다(1번 행)", {"inf"}),
        (
            lambda: ea.fit(pd.DataFrame(GAP, index=[*"가나다"])),
            "row 1 (index '나')",
            "인덱스가 '나'인 1번 행",
            {"inf"},
        ),
        (lambda: ea.fit(WIDE, columns=["키"]), "and 4 more", "외 4개", set()),
        (lambda: ea.Moments.from_covariance([[np.nan]]), "The covariance", "공분산행렬에", set()),
        (lambda: ea.load("없음"), "No such file", "그런 파일이나 폴더가 없음", set()),
        (
            lambda: ea.fit(ea.moments(WIDE), solver="gram"),
            "For a Moments",
            "받은 값: 'gram'",
            {"Moments", "solver", "auto", "covariance", "gram"},
        ),
    ],
)
def test_an_error_follows_the_locale_in_all_its_parts(monkeypatch, call, english, korean, names):
    in_english = error_of(call)
    monkeypatch.setenv("LANGUAGE", "ko_KR")
    in_korean = error_of(call)
    assert english in str(in_english)
    assert korean in str(in_korean)
    assert latin_words(str(in_korean)) == names
    assert in_english.text("ko") == str(in_korean) == str(pickle.loads(pickle.dumps(in_english)))
    assert in_korean.text("en") == str(in_english)


def test_results_print_in_the_locales_language(monkeypatch, tmp_path):
    monkeypatch.setenv("LANGUAGE", "ko_KR")
    WIDE.to_csv(tmp_path / "t.csv", index=False)
    (note,) = ea.fit([[5, 3], [4, None], [1, 1], [2, 0]], missing="drop").notes
    assert str(note) == note.text() == "결측값이 있는 행 1개를 제외했습니다."
    for result in (ea.moments(WIDE), ea.read(tmp_path / "t.csv")):
        assert "외 4개" in repr(result)
        assert not latin_words(repr(result))


def test_a_korean_progress_line_is_erased_whole(monkeypatch, capsys):
    monkeypatch.setenv("LANGUAGE", "ko")
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_is_watched", lambda: True)
    with progress.Progress() as line:
        line.start_pass(None)
        line.advance(7)
    assert capsys.readouterr().err == f"\r1번째 읽기  7행\r\r{' ' * 15}\r"
