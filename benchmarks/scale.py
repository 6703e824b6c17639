"""Time and memory as the input grows tenfold, and how quickly the impossible is refused."""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.data import dense
from benchmarks.processes import COMMAND, fit_commands, measured, write_csv

_CAP_GIGABYTES = 8
_CAP_SECONDS = 300
_CAPPED = f"""
import resource, time, numpy as np, psutil, eigenaxis as ea
from scipy import linalg, sparse, special
resource.setrlimit(resource.RLIMIT_AS, ({_CAP_GIGABYTES} << 30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({_CAP_SECONDS},) * 2)
rng = np.random.default_rng(0)
def table(rows, columns, dtype=float):
    data = rng.standard_normal((rows, columns), dtype)
    data *= (1 / np.arange(1, columns + 1) ** 0.5).astype(dtype)
    return data
def counts(rows, columns):
    width = columns // 100
    positions = (np.arange(100) * width + rng.integers(0, width, (rows, 100), np.int32)).ravel()
    return sparse.csr_array((1 / (1.0 + positions), positions, np.arange(rows + 1) * 100))
SETUP
open("/proc/self/clear_refs", "w").write("5")
def resident(key):
    return int(open("/proc/self/status").read().split(key)[1].split()[0]) * 1024 / 1e6
before, start = resident("VmRSS:"), time.perf_counter()
try:
    JOB
    outcome = "done"
except ea.EigenaxisError:
    outcome = "refused"
print(outcome, time.perf_counter() - start, resident("VmHWM:") - before)
"""
# Each is run at SIZE = 1 and 10.
GROWING = {
    "fit 500,000 × 50 (×10: 2 GB)": ("data = table(500_000 * SIZE, 50)", "ea.fit(data, 10)"),
    "fit 130,000 × 384 float32": ("data = table(130_000 * SIZE, 384, 'f4')", "ea.fit(data, 64)"),
    "fit 10,000 × 3,000 float32, k=10": (
        "data = table(10_000 * SIZE, 3000, 'f4')",
        "ea.fit(data, 10)",
    ),
    "fit 500 × 50,000 (×10 columns), k=10": (
        "data = table(500, 50_000 * SIZE)",
        "ea.fit(data, 10)",
    ),
    "fit sparse 50,000 × 5,000, k=10": ("data = counts(50_000 * SIZE, 5000)", "ea.fit(data, 10)"),
    "fit an iterator, 2,000,000 × 100": (
        "data = table(5000, 100)",
        "ea.fit((data for _ in range(400 * SIZE)), 10)",
    ),
    "outliers 500,000 × 50": (
        "data = table(500_000 * SIZE, 50); model = ea.fit(data, 10); ea.outliers(model, data[:9])",
        "ea.outliers(model, data)",
    ),
}
IMPOSSIBLE = {
    "`moments` of 103 × 207,400": ("data = table(103, 207_400)", "ea.moments(data)"),
    "every component of sparse 200,000 × 100,000": (
        "data = counts(200_000, 100_000)",
        "ea.fit(data)",
    ),
    "a Gram matrix of 1,000,000 rows": ("data = table(10**6, 5)", "ea.fit(data, solver='gram')"),
    "an iterator of 100,000 columns that outgrows memory": (
        "data = table(100, 100_000)",
        "ea.fit((data for _ in range(10**6)), 5)",
    ),
    "a dense reconstruction of sparse 200,000 × 100,000": (
        "data = counts(200_000, 100_000); model = ea.fit(data[:500], 2)",
        "model.reconstruct(data)",
    ),
}


def _capped(setup, job, expected):
    usage = measured(sys.executable, "-c", _CAPPED.replace("SETUP", setup).replace("JOB", job))
    outcome, *figures = usage.output.split()
    if outcome != expected:
        raise AssertionError(f"{job}: {usage.output}")
    return tuple(map(float, figures))


def growth():
    """Label, then (seconds, megabytes added) at the usual size and at ten times that."""
    for label, (setup, job) in GROWING.items():
        yield label, *(_capped(f"SIZE = {size}; {setup}", job, "done") for size in (1, 10))


def refusals():
    for label, (setup, job) in IMPOSSIBLE.items():
        yield label, _capped(setup, job, "refused")


def files(rng):
    """Label, then the whole command's (seconds, peak megabytes) at each size."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, large = folder / "small.csv", folder / "large.csv"
        write_csv(small, dense(rng, 570_000, 50))
        _repeat_rows(small, large, 10)
        label = f"{small.stat().st_size / 1e6:.0f} MB CSV"
        yield label, *(_best(fit_commands(path, 10)[0]) for path in (small, large))
        yield "the same, pandas + scikit-learn", _best(fit_commands(small, 10)[1]), None
        large.unlink()
        parts = [folder / f"part{number}.parquet" for number in range(10)]
        pl.from_numpy(dense(rng, 4_400_000, 50), orient="row").write_parquet(parts[0])
        for part in parts[1:]:
            shutil.copy(parts[0], part)
        label = f"{parts[0].stat().st_size / 1e9:.1f} GB of Parquet"
        yield label, *(_best([COMMAND, "fit", *paths, "-k", 10]) for paths in (parts[:1], parts))


def _repeat_rows(source, target, times):
    header, _, rows = source.read_bytes().partition(b"\n")
    with target.open("wb") as file:
        file.writelines([header, b"\n", *[rows] * times])


def _best(command, runs=2):
    usages = [measured(*command) for _ in range(runs)]
    if usages[0].status:
        raise AssertionError(usages[0].output)
    return min(usage.seconds for usage in usages), max(usage.megabytes for usage in usages)


def start_up(rng):
    """Label and seconds, for what a user waits on before any arithmetic, and for reports."""
    code = "import time; t = time.perf_counter(); import eigenaxis; print(time.perf_counter() - t)"
    imports = [float(measured(sys.executable, "-c", code).output) for _ in range(7)]
    yield "`import eigenaxis`", statistics.median(imports)
    yield "`eigenaxis --help`", _best([COMMAND, "--help"], 5)[0]
    with tempfile.TemporaryDirectory() as name:
        table, page = Path(name, "table.csv"), Path(name, "report.html")
        write_csv(table, dense(rng, 1_000_000, 30))
        for label, path in (("the penguins", "examples/penguins.csv"), ("1,000,000 × 30", table)):
            seconds, _ = _best([COMMAND, "report", path, "-o", page])
            yield f"`eigenaxis report` of {label} ({page.stat().st_size / 1e6:.1f} MB)", seconds
