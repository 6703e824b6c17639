"""Threads over rows, with BLAS held to one thread while they run."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

THREADED_SIZE = 700
_UNTHREADED_SIZE = 32
# LAPACK takes about half a second here.
_SLOW_SIZE = 2000
_MOST_THREADS = 32
_SMALL_KERNEL_CORES = frozenset({"SkylakeX", "Cooperlake", "SapphireRapids"})
# A bounded wait lets Ctrl-C through on every platform.
_WAIT_SECONDS = 0.1
# A helper thread outlives its task by this long, since starting one costs as much as a short pass.
_IDLE_SECONDS = 0.25


@cache
def _scan_libraries(scipy_loaded: bool) -> list[Any]:
    """The argument is only a cache key: SciPy brings a BLAS that an earlier scan has missed."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _libraries() -> list[Any]:
    return _scan_libraries("scipy.linalg" in sys.modules)


class _BlasLimit:
    """The limit is process-wide: it applies while any thread holds it and none has lifted it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = self._lifters = 0
        self._saved: dict[str, tuple[Any, int]] = {}

    def change(self, holders: int = 0, lifters: int = 0) -> int:
        """Count holders or lifters in or out. Returns the threads that the user allows BLAS."""
        with self._lock:
            self._holders = max(self._holders + holders, 0)
            self._lifters = max(self._lifters + lifters, 0)
            if self._holders and not self._lifters:
                self._apply()
                counts = [count for _, count in self._saved.values()]
            else:
                self._restore()
                counts = [library.num_threads for library in _libraries()] if holders > 0 else [1]
        return min(counts) if counts else os.cpu_count() or 1

    def reset_after_fork(self) -> None:
        """The holders were threads of the parent, and will never release it here."""
        self._restore()
        self._lock = threading.Lock()
        self._holders = self._lifters = 0

    def _apply(self) -> None:
        for library in _libraries():
            if library.filepath not in self._saved:
                self._saved[library.filepath] = (library, library.num_threads)
                library.set_num_threads(1)

    def _restore(self) -> None:
        for library, count in self._saved.values():
            library.set_num_threads(count)
        self._saved = {}


_limit = _BlasLimit()
_idle_helpers: list[SimpleQueue["_Outcome"]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.reset_after_fork)
    os.register_at_fork(after_in_child=_idle_helpers.clear)


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many threads may be used in its place.

    That number is BLAS's own, so ``OMP_NUM_THREADS``, threadpoolctl and joblib all govern it.
    """
    try:
        yield min(_limit.change(holders=1), _MOST_THREADS)
    finally:
        _limit.change(holders=-1)


@contextmanager
def threaded_blas() -> Iterator[None]:
    """Give BLAS its threads back, for a product so large that it threads well by itself."""
    try:
        _limit.change(lifters=1)
        yield
    finally:
        _limit.change(lifters=-1)


@cache
def has_small_kernel() -> bool:
    """Whether BLAS multiplies small matrices where they lie, without packing them first."""
    return any(getattr(lib, "architecture", None) in _SMALL_KERNEL_CORES for lib in _libraries())


class CancelledError(Exception):
    """Ends a helper thread whose result is no longer wanted."""


def run_together(tasks: Sequence[Callable[[], T]], cancel: threading.Event) -> list[T]:
    """Run the first task here and each other one on a helper thread.

    The tasks must watch ``cancel``. Of several errors, the earliest task's is raised.
    """
    outcomes: list[_Outcome] = []
    try:
        outcomes.extend(map(_Outcome, tasks[1:]))
        return [tasks[0](), *(outcome.result() for outcome in outcomes)]
    except BaseException:
        cancel.set()
        for outcome in outcomes:
            outcome.wait()
        raise


def in_shares(task: Callable[[slice], T], length: int, most: int) -> list[T]:
    """Run a short task on even shares of a length, with a thread for each."""
    with single_threaded_blas() as threads:
        size = -(-length // min(threads, most))
        tasks = [partial(task, slice(start, start + size)) for start in range(0, length, size)]
        return run_together(tasks, threading.Event())


def lapack(size: int, call: Callable[[], T]) -> T:
    """Run LAPACK on one thread unless the matrix is large: idle BLAS threads spin for a while."""
    if size <= _UNTHREADED_SIZE:
        return call()
    if size >= THREADED_SIZE:
        with threaded_blas():
            return _interruptibly(call) if size >= _SLOW_SIZE else call()
    with single_threaded_blas():
        return call()


def _interruptibly(task: Callable[[], T]) -> T:
    """Run one long LAPACK call aside, since Ctrl-C cannot reach a thread that is inside it."""
    result: T = _Outcome(task).result()
    return result


class _Outcome:
    """Of a task, which starts at once on an idle helper thread or on a new one."""

    def __init__(self, task: Callable[[], Any]) -> None:
        self._task = task
        self._value: Any = None
        self._error: BaseException | None = None
        # A bare lock, since an Event makes a pass of a millisecond about a tenth slower.
        self._is_done = False
        self._running = threading.Lock()
        self._running.acquire()
        try:
            inbox = _idle_helpers.pop()
        except IndexError:
            inbox = SimpleQueue()
            threading.Thread(target=_serve, args=(inbox,), name="eigenaxis", daemon=True).start()
        inbox.put(self)

    def run(self, inbox: SimpleQueue["_Outcome"]) -> None:
        try:
            self._value = self._task()
        except BaseException as error:
            self._error = error
        # Idle before done, so that the caller's next pass finds this thread.
        _idle_helpers.append(inbox)
        self._is_done = True
        self._running.release()

    def wait(self) -> None:
        while not self._is_done:
            self._running.acquire(timeout=_WAIT_SECONDS)

    def result(self) -> Any:
        self.wait()
        if self._error is not None:
            raise self._error
        return self._value


def _serve(inbox: SimpleQueue[_Outcome]) -> None:
    while True:
        try:
            inbox.get(timeout=_IDLE_SECONDS).run(inbox)
        except Empty:
            # If it is not among the idle, a caller has just taken it and will hand it a task.
            with suppress(ValueError):
                _idle_helpers.remove(inbox)
                return
