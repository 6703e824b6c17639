"""The kernels as compiled for AVX2, beside the plain products on OpenBLAS's Haswell kernel.

Run ``OPENBLAS_CORETYPE=Haswell python -m benchmarks.avx2``, on any x86-64 processor with AVX2.
"""

from dataclasses import replace
from unittest.mock import patch

import numpy as np

import eigenaxis as ea
from benchmarks.contests import describe
from benchmarks.data import dense, term_counts
from benchmarks.page import milliseconds, publish, table, times
from benchmarks.timing import seconds_for
from eigenaxis.storage.kernels import compiler


def jobs(rng):
    yield dense(rng, 1_000_000, 50), 10
    yield dense(rng, 100_000, 300), 50
    yield dense(rng, 200_000, 384, np.float32), 64
    yield dense(rng, 60_000, 1_000), 4
    yield dense(rng, 500, 40_000), 10
    yield term_counts(rng, 40_000, 6_000, 8e6).astype(np.float32), 40


def best_seconds(processor, data, count):
    with patch.object(compiler, "host_processor", lambda: processor):
        return min(seconds_for(lambda: ea.fit(data, count))[0] for _ in range(4))


def main():
    host = compiler.host_processor()
    haswell = replace(host, name="haswell", features="", vector_bytes=32, registers=16)
    rows = []
    for data, count in jobs(np.random.default_rng()):
        ours, plain = (best_seconds(processor, data, count) for processor in (haswell, None))
        cells = milliseconds(ours), milliseconds(plain), times(plain / ours)
        rows.append([f"fit {describe(data, count)}", *cells])
    publish("avx2", table(["workload", "kernels, ms", "without, ms", "gain"], rows))


if __name__ == "__main__":
    main()
