"""The manual's examples run and print what it shows, and its links lead somewhere.

A page's `python` and `sh` blocks run in order, in a folder that holds a copy of examples/. A `text`
block that follows one directly is its output: spacing aside, each line must be printed, in order.
A line of only "..." stands for lines left out.
"""

import doctest
import importlib
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from shared_data import unavailable

import eigenaxis as ea

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PACKAGE = Path(ea.__file__).parent
WITH_DOCTESTS = [path for path in sorted(PACKAGE.rglob("*.py")) if b">>> " in path.read_bytes()]

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$(?:\n+```text\n(.*?)^```$)?", re.M | re.S)
SETS_UP = re.compile(r"^(pip install|git clone|cd|make)\b", re.M)
LINK = re.compile(r'\]\(([^)\s]+)\)|\b(?:src|href)="([^"]+)"')

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_shell(code):
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", code],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, f"{code}\n{done.stderr}"
    return done.stdout + done.stderr


def check_shown(shown, printed, place):
    # A terminal's width decides where lines break, so only the words are compared.
    rest = f" {' '.join(printed.split())} "
    for line in shown.splitlines():
        if (words := " ".join(line.split())) not in ("", "..."):
            _, found, rest = rest.partition(f" {words} ")
            assert found, f"{place} shows {line!r}, but prints:\n{printed}"
            rest = f" {rest}"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8")
    with np.printoptions():  # Undoes any that a page sets.
        yield


@each_page
def test_the_examples_run(page, scratch, capsys):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    lacks_torch = False
    for block in FENCED.finditer(text):
        language, code, shown = block.groups("")
        line = text.count("\n", 0, block.start(2))
        if language == "python":
            if "import torch" in code and find_spec("torch") is None:
                lacks_torch = True
                continue
            exec(compile("\n" * line + code, page, "exec"), names)
            printed = capsys.readouterr().out
        elif language == "sh" and not SETS_UP.search(code):
            printed = run_shell(code)
        else:
            continue
        check_shown(shown, printed, f"{page.name}:{line}")
    if lacks_torch:
        unavailable("PyTorch is not installed, so one example was not run")


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_no_block_escapes_being_run(page):
    languages = {block[1] for block in FENCED.finditer(page.read_text(encoding="utf-8"))}
    assert languages <= {"python", "sh", "text", "json", "toml"}
    assert "```" not in prose(page)


@each_page
def test_the_links_resolve(page):
    broken = []
    for link in map("".join, LINK.findall(re.sub(r"`[^`\n]*`", "", prose(page)))):
        if ":" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(link)
    assert not broken


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "library.md").read_text(encoding="utf-8")
    assert [name for name in ea.__all__ if not re.search(rf"\bea\.{name}\b", reference)] == []


def test_both_tutorials_show_the_same_examples():
    english, korean = (
        FENCED.findall((ROOT / "docs" / name).read_text(encoding="utf-8"))
        for name in ("tutorial.md", "tutorial.ko.md")
    )
    # The last steps differ in the language that they ask for.
    assert english[:-2] == korean[:-2]


@pytest.mark.parametrize("path", WITH_DOCTESTS, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_the_docstrings_run(path, scratch):
    name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    result = doctest.testmod(importlib.import_module(name.removesuffix(".__init__")))
    assert result.attempted
    assert not result.failed
