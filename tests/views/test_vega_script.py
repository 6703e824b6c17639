"""Bundling Vega does not start V8, which ends a process whose address space is limited."""

import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_vega_is_bundled_in_a_small_address_space():
    program = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (5 << 30, 5 << 30))\n"
        "from eigenaxis.views.pages import vega_script\n"
        "assert 'window.vegaEmbed' in vega_script()"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
