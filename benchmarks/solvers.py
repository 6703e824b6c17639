"""How close the automatic choice of solver comes to the best one."""

import numpy as np

import eigenaxis as ea
from benchmarks.data import dense, term_counts
from benchmarks.timing import seconds_for

SHAPES = [
    (100_000, 200, np.float64),
    (40_000, 800, np.float64),
    (40_000, 800, np.float32),
    (10_000, 2_000, np.float32),
    (2_000, 2_000, np.float64),
    (1_500, 10_000, np.float32),
    (400, 30_000, np.float64),
]
SPARSE_SHAPES = [(100_000, 400, 2e6), (30_000, 2_000, 2e6), (1_500, 20_000, 1e6)]
COUNTS = (2, 10, 50)
SPECTRA = ("steep", "decaying", "flat")
# A direct solver whose matrix is this many times larger than the other's cannot be the best.
_HOPELESS_RATIO = 3


def tables(rng):
    for rows, columns, dtype in SHAPES:
        for spectrum in SPECTRA:
            label = f"{rows:,} × {columns:,} {np.dtype(dtype)}"
            yield label, spectrum, dense(rng, rows, columns, dtype, spectrum)
    for rows, columns, entries in SPARSE_SHAPES:
        yield f"{rows:,} × {columns:,} sparse", "topics", term_counts(rng, rows, columns, entries)


def compare(data, count):
    """The automatic fit's `info`, and the seconds that it and each solver take."""
    rows, columns = data.shape
    solvers = ["auto", "krylov"]
    solvers += ["covariance"] if columns <= _HOPELESS_RATIO * rows else []
    solvers += ["gram"] if rows <= _HOPELESS_RATIO * columns else []
    seconds, infos = {}, {}
    for solver in solvers:
        taken = []
        while len(taken) < 3 and sum(taken) < 0.5:
            time, model = seconds_for(lambda s=solver: ea.fit(data, count, solver=s), pause=0.02)
            taken.append(time)
        seconds[solver], infos[solver] = min(taken), model.info
    return infos, seconds
