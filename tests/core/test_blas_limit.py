"""However a fit ends, and on whichever thread, BLAS gets its threads back."""

import contextlib
import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import eigenaxis as ea
from eigenaxis import threads
from eigenaxis.sources.opening import open_dataset

DATA = np.random.default_rng(0).standard_normal((4000, 40))


def blas_threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def _two_threads():
    limits = threadpool_limits(2, "blas")
    yield
    limits.restore_original_limits()


def test_overlapping_fits_in_a_pool():
    """The fit that starts first also ends first, so the other thread must lift the limit."""
    both_running, first_done = threading.Barrier(2), threading.Event()

    def fit(is_first):
        def wait(block):
            both_running.wait(30)
            assert is_first or first_done.wait(30)
            return block

        ea.fit(open_dataset(DATA).with_steps(wait), 2)
        first_done.set()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fit, [True, False]))
        assert blas_threads() == {2}


def test_ctrl_c_at_any_call_that_handles_the_limit():
    def fit_until(stop):
        seen = 0

        def trace(frame, event, _):
            nonlocal seen
            if frame.f_code.co_filename != threads.__file__:
                return None
            seen += event != "line"  # Python looks for signals around calls.
            if seen == stop and event != "line" and frame.f_code.co_name != "__del__":
                raise KeyboardInterrupt
            return trace

        sys.settrace(trace)
        try:
            with contextlib.suppress(KeyboardInterrupt):
                ea.fit(DATA, 2)
        finally:
            sys.settrace(None)
        return seen

    for stop in range(1, fit_until(0) + 1):
        fit_until(stop)
        if threads._limit._claims:
            gc.collect()
        assert {library.num_threads for library in threads.blas_libraries()} == {2}, stop


@pytest.mark.parametrize(("setting", "count"), [("1", 1), ("3,1", 3)])
def test_a_blas_that_cannot_be_seen_leaves_the_count_to_the_environment(
    setting, count, monkeypatch
):
    monkeypatch.setattr(threads, "blas_libraries", list)
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    with threads.Workers() as workers:
        assert workers.count == count
