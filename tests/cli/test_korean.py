"""The command's help and errors follow --lang, or else the locale."""

import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
from rich.cells import cell_len

from eigenaxis.cli.commands import eigenaxis
from eigenaxis.cli.help import help_name
from eigenaxis.wording import phrases

HANGUL = re.compile("[가-힣]")


def test_every_command_and_flag_has_its_help_in_the_phrase_file():
    needed = set()
    for command in (eigenaxis, *eigenaxis.commands.values()):
        options = [option for option in command.params if isinstance(option, click.Option)]
        needed |= {command.name, "--help", *(help_name(command, option) for option in options)}
        assert not [option.name for option in options if option.help and option.name != "version"]
    assert needed == set(phrases("help"))


@pytest.mark.parametrize("name", ["", *eigenaxis.commands])
def test_help_is_korean_and_fits_the_terminal(command, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "80")
    english, korean = command(f"{name} --help").out, command(f"{name} --help --lang ko").out
    assert not HANGUL.search(english)
    assert korean.startswith("사용법: eigenaxis")
    assert not re.search(r"\b(the|Options|Commands|Examples|Show|required)\b|\0", korean)
    assert max(map(cell_len, korean.partition("예시:")[0].splitlines())) <= 80
    assert command(f"--lang=KO {name} -h").out == korean
    monkeypatch.setenv("LANGUAGE", "ko_KR.UTF-8")
    assert command(f"{name} --help").out == korean
    assert command(f"{name} --lang en --help").out == english


@pytest.mark.parametrize(
    ("line", "english", "korean"),
    [
        ("fot", "Did you mean 'fit'?", "혹시 'fit' 명령인가요?"),
        ("fit", "Missing argument FILE.", "FILE 자리에"),
        ("report four.csv", "Missing option -o / --output.", "-o / --output 옵션을"),
        ("fit four.csv --standardized", "Did you mean --standardize", "비슷한 옵션: --standardize"),
        ("fit four.csv --save", "--save needs a value", "--save 옵션 뒤에 값을"),
        ("fit four.csv --json=1", "--json takes no value", "--json 옵션은 값 없이"),
        ("fit four.csv --rotate x", "'x' is not one of varimax", "oblimin 중 하나여야"),
        (
            "fit four.csv --ddof 2",
            "2 is not a whole number from 0 to 1",
            "정수여야 합니다. 받은 값: 2.",
        ),
        ("fit four.csv --skip-rows x", "'x' is not a whole number", "0 이상의 정수"),
        ("fit four.csv --row-total x", "'x' is not a number", "숫자여야 합니다. 받은 값: 'x'."),
        ("fit four.csv -k x", "'x' is not a number of components", "2 같은 주성분 수"),
        ("explore four.csv x -o x.html", "too many arguments: x", "필요 없는 인수가 있습니다: x"),
        ("fit four.csv -k 3", "leave -k out", "-k를 빼세요"),
        ("fit bad.csv", "line 3 of bad.csv", "bad.csv 3번째 줄"),
        ("fit gaps.csv", "--missing impute    keeps", "--missing impute    결측값을"),
    ],
)
def test_errors_follow_the_language(command, monkeypatch, line, english, korean):
    Path("bad.csv").write_text("a,b\n1,2\n3,inf\n5,1\n")
    Path("gaps.csv").write_text("a,b\n1,\n3,\n,1\n4,4\n2,5\n")
    in_english, in_korean = command(line, status=2).err, command(f"--lang ko {line}", status=2).err
    assert english in in_english
    assert korean in in_korean
    assert in_korean.startswith("오류: ")
    assert all(map(HANGUL.search, in_korean.splitlines()))
    monkeypatch.setenv("LANGUAGE", "ko")
    assert command(line, status=2).err == in_korean
    assert command(f"--lang en {line}", status=2).err == in_english


def test_korean_help_survives_a_terminal_without_hangul(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    arguments = [sys.executable, "-m", "eigenaxis", "--lang", "ko"]
    assert b"eigenaxis fit" in subprocess.run(arguments, capture_output=True, check=True).stdout
