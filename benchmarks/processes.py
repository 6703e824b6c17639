"""Whole processes: the command beside pandas and scikit-learn, and peak memory."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.contests import describe
from benchmarks.data import relative_error, true_variances
from benchmarks.timing import Contest

COMMAND = str(Path(sys.executable).with_name("eigenaxis"))
_PEER = """
import json, sys, pandas
from sklearn.decomposition import PCA
fitted = PCA(int(sys.argv[2])).fit(pandas.read_csv(sys.argv[1]))
print(json.dumps({"variances": fitted.explained_variance_.tolist()}))
"""
# A child's peak includes that of the process it was forked from, so a small one launches it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
seconds = time.perf_counter() - start
print(f"\\n{seconds} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}")
sys.exit(status)
"""
_COLD = """
import pickle, sys, time, warnings
from benchmarks import peers
warnings.simplefilter("ignore")
with open(sys.argv[1], "rb") as file:
    data, count = pickle.load(file)
start = time.perf_counter()
if sys.argv[2] == "ours":
    import eigenaxis
    eigenaxis.fit(data, count)
else:
    peers.fits(data, count)[sys.argv[2]]()
print(time.perf_counter() - start)
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    output: str
    status: int


def measured(*command):
    """Run a command, for its time and peak resident memory."""
    time.sleep(0.1)
    arguments = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False)
    output, _, usage = done.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, usage.split())
    megabytes = peak / 1e6 * (1 if sys.platform == "darwin" else 1024)
    return Usage(seconds, megabytes, output + done.stderr, done.returncode)


def cold_fits(data, count, names):
    """For each contestant, the seconds for its import and first fit, in a fresh process."""
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "data")).open("wb") as file:
            pickle.dump((data, count), file, protocol=5)
            file.flush()
            os.fsync(file)  # Or the writing would go on beside the first fit.
        usages = [measured(sys.executable, "-c", _COLD, path, name) for name in names]
    return [float(usage.output.split()[0]) for usage in usages]


def write_csv(path, values):
    """Returns the values as the file holds them."""
    frame = pl.from_numpy(values.astype(float), orient="row")
    frame.write_csv(path, float_precision=6)
    return pl.read_csv(path).to_numpy()


def fit_commands(path, count):
    """Ours and the peer's."""
    ours = [COMMAND, "fit", path, "-k", str(count), "--ddof", "1", "--json"]
    return ours, [sys.executable, "-c", _PEER, path, str(count)]


def csv_fit(values, count):
    folder = tempfile.TemporaryDirectory()
    path = Path(folder.name, "table.csv")
    truth = true_variances(write_csv(path, values), count)
    ours, peer = fit_commands(path, count)

    def variances(command, _keeps_the_file=folder):
        done = subprocess.run(command, capture_output=True, check=True)
        return json.loads(done.stdout)["variances"]

    size = path.stat().st_size / 1e6
    return Contest(
        f"command on a {size:.3g} MB CSV, {describe(values, count)}",
        lambda: variances(ours),
        {"pandas + scikit-learn": lambda: variances(peer)},
        relative_error(truth),
        1e-8,
    )
