"""We are on no package index, so advice to install "eigenaxis" could fetch a stranger's package."""

import re
import tomllib
from pathlib import Path

from eigenaxis.errors import EXTRAS

ROOT = Path(__file__).parents[1]


def test_nothing_installs_our_name_from_an_index():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("src/**/*.toml")]
    advice = re.compile(r"""\b(install|uv add|uvx) +(-\S+ +)*["']?eigenaxis\b""")
    paths = [*pages, *ROOT.glob("src/**/*.py")]
    assert not [path for path in paths if advice.search(path.read_text("utf-8"))]


def test_errors_name_the_libraries_that_the_extras_hold():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    for extra, libraries in EXTRAS.items():
        assert list(libraries) == project["optional-dependencies"][extra]
