"""The method: warm up, alternate, pause between turns, and check every answer."""

import gc
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

# Idle BLAS and OpenMP threads spin for a while, and would take a core from the next contestant.
PAUSE_SECONDS = 0.15
# Waking after the pause takes a few milliseconds, which a short sample would count.
_SHORTEST_SAMPLE_SECONDS = 0.05
_CONTENDER_MARGIN = 1.5


@dataclass
class Contest:
    """One job done by us and by the peers. Each callable returns an answer for `error_of`."""

    label: str
    ours: Callable
    peers: dict[str, Callable]
    error_of: Callable
    tolerance: float
    others: dict[str, Callable] = field(default_factory=dict)
    """Our other interfaces to the same job."""
    has_right_vectors: Callable = lambda _answer: True


@dataclass
class Timing:
    seconds: float
    error: float
    is_right: bool


@dataclass
class Result:
    label: str
    ours: Timing
    peers: dict[str, Timing]
    others: dict[str, Timing]

    def fastest(self, right_only=False):
        """The name of the fastest peer; None if no peer qualifies."""
        names = [n for n, t in self.peers.items() if not right_only or t.is_right]
        return min(names, key=lambda name: self.peers[name].seconds, default=None)

    def ratio(self, right_only=False):
        name = self.fastest(right_only)
        return None if name is None else self.peers[name].seconds / self.ours.seconds


def seconds_for(job, repeats=1, pause=PAUSE_SECONDS):
    """The time of one call, and its answer."""
    time.sleep(pause)
    gc.disable()
    try:
        start = time.perf_counter()
        for _ in range(repeats):
            answer = job()
        return (time.perf_counter() - start) / repeats, answer
    finally:
        gc.enable()


def run(contest, rounds=5, pause=PAUSE_SECONDS):
    """Median times. Peers far behind in the warm-up keep its best time, and run no more."""
    jobs = {"ours": contest.ours, **contest.others, **contest.peers}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        timings = {name: _warm_up(job, contest, pause) for name, job in jobs.items()}
        # The first call also paid for imports and fresh memory.
        worth_repeating = max(1.0, 3 * min(timings[name].seconds for name in contest.peers))
        for name, timing in timings.items():
            if timing.seconds < worth_repeating:
                timing.seconds = min(timing.seconds, seconds_for(jobs[name], pause=0)[0])
        result = Result(
            contest.label,
            timings["ours"],
            {name: timings[name] for name in contest.peers},
            {name: timings[name] for name in contest.others},
        )
        samples = {name: [] for name in ["ours", *contest.others, *_contenders(result)]}
        for _ in range(rounds):
            for name, taken in samples.items():
                repeats = max(1, int(_SHORTEST_SAMPLE_SECONDS / timings[name].seconds))
                taken.append(seconds_for(jobs[name], repeats, pause)[0])
    for name, taken in samples.items():
        timings[name].seconds = statistics.median(taken)
    for name in ["ours", *contest.others]:
        if not (timing := timings[name]).is_right:
            fault = f"{timing.error:.1e}" if timing.error > contest.tolerance else "its components"
            raise AssertionError(f"{contest.label}: {name} is off by {fault}")
    return result


def _warm_up(job, contest, pause):
    seconds, answer = seconds_for(job, pause=pause)
    error = float(contest.error_of(answer))
    return Timing(seconds, error, error <= contest.tolerance and contest.has_right_vectors(answer))


def _contenders(result):
    names = set()
    for right_only in (False, True):
        if (leader := result.fastest(right_only)) is not None:
            limit = _CONTENDER_MARGIN * result.peers[leader].seconds
            names |= {
                name
                for name, timing in result.peers.items()
                if timing.seconds <= limit and (not right_only or timing.is_right)
            }
    return sorted(names)
