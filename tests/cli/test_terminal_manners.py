"""Files are never lost, text never acts, and the process ends quietly."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from rich.cells import cell_len

from eigenaxis.cli.commands import eigenaxis

PROGRAM = [sys.executable, "-m", "eigenaxis"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and devices")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit four.csv --scores four.csv", "one of the inputs"),
        ("fit four.csv --save ./four.csv", "one of the inputs"),
        ("fit four.csv --scores s.csv --save ./s.csv", "would both write"),
        ("fit four.csv --scores - --json", "standard output"),
        ("transform model.csv four.csv -o model.csv", "one of the inputs"),
        ("outliers four.csv --model model.csv -o model.csv", "one of the inputs"),
        ("fit absent.csv --scores s.doc", "which format"),
        ("fit absent.csv --save nowhere/m.eax", "does not exist"),
    ],
)
def test_outputs_are_checked_before_any_work(command, refused, line, cause):
    command("fit four.csv --save model.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in refused(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_run_that_fails_late_leaves_every_earlier_file(refused):
    Path("t.csv").write_text(f"name,a,b\n{'x' * 40_000},5,3\nq,4,4\nr,1,1\n")
    Path("m.eax").write_text("earlier")
    Path("s.xlsx").write_text("earlier")
    before = sorted(Path().iterdir())
    assert "characters in a cell" in refused("fit t.csv --save m.eax --scores s.xlsx")
    assert Path("m.eax").read_text() == Path("s.xlsx").read_text() == "earlier"
    assert sorted(Path().iterdir()) == before


def test_users_text_is_shown_and_never_obeyed(command, data):
    header = "id,[red]a[/red],\x1b[2Jb,c\x9b\u202e,:smile:,[/]"
    lines = Path("data.csv").read_text().splitlines()[1:]
    text = "\n".join([header, *lines, "\x1b]0;x\x07,20,29,20,20,20"])
    Path("t.csv").write_text(text, "utf-8")
    results = [
        *map(command, ("fit t.csv", "inspect t.csv", "outliers t.csv", "fit t.csv --json")),
        command("fit t.csv --scores -"),
        command("fit t.csv --columns nope", status=2),
        command("fit 'no\x1b[2J.csv'", status=2),
        command("fit t.csv '--\x1b[2J'", status=2),
    ]
    for result in results:
        assert not re.search("[\x07\x1b\x9b\u202e]", result.out + result.err)
    assert r"[red]a[/red], \x1b[2Jb, c\x9b\u202e, :smile:, [/]" in results[0].words


@pytest.mark.parametrize("lang", ["en", "ko"])
def test_hangul_is_aligned(command, lang):
    Path("t.csv").write_text("인구 밀도,area\n5,3\n4,4\n1,1\n2,0\n", "utf-8")
    leading = command(f"fit t.csv --lang {lang}").out.split("\n\n")[-1].splitlines()
    assert len(leading) == 5
    assert len(set(map(cell_len, leading))) == 1


def test_the_language_follows_the_locale(command, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "ko_KR.UTF-8")
    assert "고윳값" in command("fit four.csv").out
    assert "Variance" in command("fit four.csv --lang EN").out


def test_many_long_names_fit_on_a_page(command):
    names = ",".join(f"{'a_long_name_' * 9}{at}" for at in range(3000))
    values = np.random.default_rng(0).normal(size=(14, 3000))
    np.savetxt("wide.csv", values, "%.2f", ",", header=names, comments="")
    for line in ("fit wide.csv", "inspect wide.csv"):
        lines = command(line).out.splitlines()
        assert max(map(cell_len, lines)) <= 80
        assert len(lines) < 150
        assert not any(text.endswith(" ") for text in lines)


def test_every_command_has_examples_that_parse(command):
    assert "Commands:" in command("").out
    for name, subcommand in eigenaxis.commands.items():
        examples = command(f"{name} --help").out.partition("Examples:\n")[2].splitlines()
        assert examples
        for example in examples:
            assert subcommand.make_context(name, example.partition("|")[0].split()[2:]).params


def test_help_imports_nothing_heavy():
    run = subprocess.run([sys.executable, "-X", "importtime", *PROGRAM[1:], "fit", "-h"], **PIPES)
    assert run.returncode == 0
    assert not re.search(rb"\| +(polars|scipy|rich|narwhals|pyarrow)\b", run.stderr)


def test_a_terminal_without_unicode_gets_plain_signs():
    text = "a,면적\n5,3\n4,4\n1,1\n2,0\n".encode()
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    run = subprocess.run([*PROGRAM, "fit", "-", "--ddof=1"], input=text, env=environment, **PIPES)
    shown = run.stdout.decode("ascii")
    assert all(part in shown for part in ("4 rows x 2", "n - 1", "####", r"\uba74\uc801"))


@posix_only
@pytest.mark.parametrize("options", ["", "--json", "--scores -"])
def test_a_closed_pipe_is_quiet(options):
    with subprocess.Popen([*PROGRAM, "fit", "four.csv", *options.split()], **PIPES) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_is_quiet_and_leaves_nothing_behind(number):
    Path("temporary").mkdir()
    with subprocess.Popen(
        [*PROGRAM, "fit", "-"],
        stdin=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(Path("temporary").resolve())},
        # A test run started in the background would pass on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **PIPES,
    ) as process:
        process.stdin.write(b"1,2\n" * 100_000)  # Returns only once the command is reading.
        process.stdin.flush()
        while process.poll() is None and not list(Path("temporary").glob("eigenaxis-*")):
            time.sleep(0.01)
        process.send_signal(number)
        assert process.communicate() == (b"", b"")
    assert process.returncode == 128 + number
    assert not list(Path("temporary").glob("eigenaxis-*"))
