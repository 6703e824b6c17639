"""Run the named parts of the benchmark, or all of them, and rewrite their figures in the docs."""

import os
import platform
import sys
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from benchmarks import contests, page, processes, real, scale, solvers, sweep, timing
from benchmarks.containers import containers
from benchmarks.page import RESULT_HEADER, milliseconds, publish, result_cells, table, times
from benchmarks.workloads import FITS, LARGE_FITS, OTHER_JOBS, QUICK

SWEEP_SIZE = 120


def timed(contest, rounds=5):
    result = timing.run(contest, rounds)
    lead, duration = times(result.ratio(right_only=True)), milliseconds(result.ours.seconds)
    print(f"{lead:>16}  {duration:>8} ms  {result.label}", flush=True)
    return result


def machine(_rng):
    blas = next(lib for lib in threadpool_info() if "numpy" in lib["filepath"])
    info = Path("/proc/cpuinfo")
    names = (
        [line for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    processor = names[0].partition(": ")[2] if names else platform.processor()
    packages = ["numpy", "scipy", "polars", "pandas", "scikit-learn", "faiss-cpu", "dask-ml"]
    packages += ["scikit-learn-intelex", "scanpy", "xeofs", "llvmlite"]
    publish(
        "machine",
        f"{os.cpu_count()} cores of an {processor}; {blas['internal_api']} {blas['version']} with "
        f"its {blas.get('architecture')} kernel; Python {platform.python_version()}; "
        + ", ".join(f"{name} {version(name)}" for name in packages)
        + ".",
    )


def quick(rng):
    """It prints its figures, and leaves the page alone."""
    for make in QUICK:
        timed(make(rng), rounds=3)


def headline(rng):
    results, rows = [timed(make(rng)) for make in FITS], []
    for make in LARGE_FITS:
        data, count = make(rng)
        results.append(result := timed(contests.fit(data, count), rounds=3))
        ours, peer = processes.cold_fits(data, count, ["ours", result.fastest()])
        rows.append([result.label, milliseconds(ours), milliseconds(peer), times(peer / ours)])
    text = _with_estimator(results)
    mean = page.geometric_mean(result.ratio() for result in results)
    publish("headline", f"{text}\n\nGeometric mean: **{mean}**.")
    publish("cold", table(["workload", "ours, ms", "the same peer, ms", "lead"], rows))
    page.draw_leads(results)


def other_jobs(rng):
    publish("other_jobs", _with_estimator([timed(make(rng), rounds=3) for make in OTHER_JOBS]))


def _with_estimator(results):
    def cells(result):
        estimator = result.others.get("estimator")
        return [*result_cells(result), milliseconds(estimator.seconds) if estimator else ""]

    return table([*RESULT_HEADER, "our estimator, ms"], map(cells, results))


def real_data(_rng):
    sets = [("patches", real.image_patches, 32), ("terms", real.term_counts, 50)]
    rows = []
    for name, load, count in [*sets, ("MiniLM", real.embeddings, 64)]:
        values = load()
        for contest in (contests.fit(values, count), contests.transform(values, count)):
            contest.label += f" ({name})"
            rows.append(result_cells(timed(contest)))
    publish("real_data", table(RESULT_HEADER, rows))


def random_workloads(_rng):
    results, faults = [], []
    for seed in range(SWEEP_SIZE):
        try:
            results.append(timed(sweep.make(seed), rounds=3))
        except Exception as error:  # One fault should not hide the next.
            faults.append(f"seed {seed}: {error!r}")
            print(faults[-1], flush=True)
    groups = defaultdict(list)
    for result in results:
        lead = result.ratio(right_only=True)
        duration = result.peers[result.fastest(lead is not None)].seconds
        size = (
            "under 1 ms" if duration < 1e-3 else "1 to 30 ms" if duration < 0.03 else "over 30 ms"
        )
        for group in ("all", result.label.split()[0], f"peer takes {size}"):
            groups[group].append(lead)
        if lead is not None and "estimator" in result.others:
            groups["through the estimator"].append(duration / result.others["estimator"].seconds)
    rows = []
    for name, leads in sorted(
        groups.items(), key=lambda group: (group[0] != "all", " " in group[0], group[0])
    ):
        known = [lead for lead in leads if lead is not None]
        slower = sum(lead < 1 for lead in known)
        rows.append([name, len(leads), page.geometric_mean(known), times(min(known)), slower])
    text = table(["group", "workloads", "geometric mean", "worst", "slower on"], rows)
    behind = [result for result in results if (result.ratio(True) or 1) < 1]
    rows = [result_cells(result, True) for result in sorted(behind, key=lambda r: r.ratio(True))]
    publish("random_workloads", f"{text}\n\nWhere we are slower:\n\n{table(RESULT_HEADER, rows)}")
    if faults:
        sys.exit("\n".join(faults))


def choice_of_solver(rng):
    rows, ratios = [], []
    for label, spectrum, data in solvers.tables(rng):
        cells = []
        for count in solvers.COUNTS:
            infos, seconds = solvers.compare(data, count)
            ratios.append(seconds.pop("auto") / min(seconds.values()))
            cells.append(f"{ratios[-1]:.2f} ({infos['auto'].solver})")
        rows.append([label, spectrum, *cells])
        print(*rows[-1], flush=True)
    within = sum(ratio <= 1.3 for ratio in ratios)
    text = table(["shape", "spectrum", *(f"k={count}" for count in solvers.COUNTS)], rows)
    summary = f"Within 1.3× in {within} of {len(ratios)} cases; the worst is {max(ratios):.2f}×."
    publish("choice_of_solver", f"{summary}\n\n{text}")


def growth(rng):
    def cells(usage):
        return ["", ""] if usage is None else [milliseconds(usage[0]), f"{usage[1]:.0f}"]

    for name, memory, runs in [
        ("growth", "added", scale.growth()),
        ("files", "peak", scale.files(rng)),
    ]:
        header = ["job", "ms", f"MB {memory}", "×10: ms", f"×10: MB {memory}"]
        publish(name, table(header, [[label, *cells(a), *cells(b)] for label, a, b in runs]))
    rows = [[label, *cells(usage)] for label, usage in scale.refusals()]
    publish("refusals", table(["request", "refused after, ms", "MB added"], rows))


def start_up(rng):
    rows = [[label, milliseconds(seconds)] for label, seconds in scale.start_up(rng)]
    publish("start_up", table(["what", "ms"], rows))


PARTS = [
    headline,
    other_jobs,
    real_data,
    containers,
    start_up,
    growth,
    choice_of_solver,
    random_workloads,
]


def main(names):
    parts = {part.__name__: part for part in [*PARTS, quick]}
    if unknown := set(names) - set(parts):
        sys.exit(f"No such part: {', '.join(unknown)}. The parts are {', '.join(parts)}.")
    chosen = [parts[name] for name in names] or PARTS
    for part in chosen if chosen == [quick] else [machine, *chosen]:
        part(np.random.default_rng())


if __name__ == "__main__":
    main(sys.argv[1:])
