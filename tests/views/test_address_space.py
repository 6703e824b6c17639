"""V8 aborts a process whose address space is limited, so there it must never be started."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")

SAVING = """
import eigenaxis as ea
chart = ea.plot.scree(ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]]))
for kind in "png", "svg", "pdf", "json":
    try:
        chart.save(f"chart.{kind}")
    except ea.EigenaxisError as error:
        print(error.code)
print(len(chart._repr_mimebundle_()))
"""


def printed_within(gibibytes, program, folder):
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_AS, [{gibibytes} << 30] * 2)\n"
    done = subprocess.run(
        [sys.executable, "-c", limit + program], capture_output=True, text=True, cwd=folder
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_vega_is_bundled_without_v8(tmp_path):
    program = "from eigenaxis.views.pages import vega_script; print('vegaEmbed' in vega_script())"
    assert printed_within(5, program, tmp_path) == ["True"]


def test_a_picture_is_refused_and_json_is_still_written(tmp_path):
    assert printed_within(5, SAVING, tmp_path) == ["views.address_space"] * 3 + ["1"]
    assert [path.name for path in tmp_path.iterdir()] == ["chart.json"]


def test_a_limit_with_room_to_start_v8_once_allows_every_picture(tmp_path):
    assert printed_within(90, SAVING, tmp_path) == ["2"]
    assert len(list(tmp_path.iterdir())) == 4
