"""Sharing the cores: our threads take blocks of rows, while BLAS is held to one thread.

BLAS's own threads gain little on thin products, and spin for a while after each call, which takes
a core from the next pass or from a file's parser.
"""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

T = TypeVar("T")

THREADED_SIZE = 700
"""From this size on, LAPACK gains from BLAS's threads."""
_UNTHREADED_SIZE = 32
# LAPACK takes about half a second here.
_SLOW_SIZE = 2000
_MAX_THREADS = 32
# A bounded wait lets Ctrl-C through on every platform.
_WAIT_SECONDS = 0.1


@cache
def _scan_libraries(scipy_loaded: bool) -> list[Any]:
    """The argument is only a cache key: SciPy brings a BLAS that an earlier scan has missed."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def blas_libraries() -> list[Any]:
    """threadpoolctl's controller for each BLAS that is loaded."""
    return _scan_libraries("scipy.linalg" in sys.modules)


def _set_threads(library: Any, count: int) -> None:
    """threadpoolctl obeys only the first thread to set OpenBLAS's limit; ours may be any."""
    if release := getattr(library, "clear_controlling_thread", None):
        release(force=True)
    library.set_num_threads(count)
    if release:
        release()


def _has_limit_per_thread(library: Any) -> bool:
    return library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"


class _BlasLimit:
    """One thread for BLAS, while anyone holds the limit and no one has lifted it."""

    def __init__(self) -> None:
        # Reentrant, since a finalizer may release the limit at any point.
        self._lock = threading.RLock()
        self._claims: dict[int, bool] = {}
        self._originals: dict[str, tuple[Any, int]] = {}

    def claim(self, key: int, holds: bool) -> int:
        """Hold the limit or lift it. Returns the number of threads that the user allows BLAS."""
        with self._lock:
            self._claims[key] = holds
            for library in blas_libraries():
                if library.filepath not in self._originals:
                    self._originals[library.filepath] = library, library.num_threads
            self._apply()
            counts = [count for _, count in self._originals.values()]
        return min(min(counts) if counts else _threads_from_environment(), _MAX_THREADS)

    def release(self, key: int) -> None:
        """Safe to repeat, as is needed if Ctrl-C cuts it short."""
        with self._lock:
            self._apply(leaving=key)
            self._claims.pop(key, None)
            if not self._claims:
                self._originals = {}

    def limit_this_thread(self) -> None:
        """For a new worker, under libraries whose limit belongs to each thread."""
        for library in filter(_has_limit_per_thread, blas_libraries()):
            _set_threads(library, 1)

    def reset_after_fork(self) -> None:
        """The claims were those of the parent's threads, which will never release them here."""
        self._lock, self._claims = threading.RLock(), {}
        _current.job = None
        self.release(0)

    def _apply(self, leaving: int | None = None) -> None:
        others = [holds for key, holds in list(self._claims.items()) if key != leaving]
        is_held = bool(others) and all(others)
        is_done_here = leaving is not None and getattr(_current, "job", None) is None
        for library, count in self._originals.values():
            is_own = is_done_here and _has_limit_per_thread(library)
            _set_threads(library, 1 if is_held and not is_own else count)


def _threads_from_environment() -> int:
    """For a BLAS that threadpoolctl cannot see, such as Apple's Accelerate."""
    for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"):
        if (count := os.environ.get(name, "").partition(",")[0].strip()).isdecimal() and int(count):
            return int(count)
    return os.cpu_count() or 1


_limit, _current = _BlasLimit(), threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.reset_after_fork)


class ThreadedBlas:
    """A context that gives BLAS its threads back, for a product that threads well by itself."""

    _is_claiming = False

    def __enter__(self) -> Self:
        self._claim(holds=False)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._release()
        finally:
            self._release()  # Again, in case Ctrl-C came during the first.

    def __del__(self) -> None:
        self._release()  # Ctrl-C may also come as `__enter__` returns, or before `__exit__` runs.

    def _claim(self, holds: bool) -> int:
        self._is_claiming = True
        return _limit.claim(id(self), holds)

    def _release(self) -> None:
        if self._is_claiming:
            _limit.release(id(self))
            self._is_claiming = False


class Workers(ThreadedBlas):
    """A context that holds BLAS to one thread, and offers as many threads in its place.

    So ``OMP_NUM_THREADS``, threadpoolctl and joblib govern ours too. Inside another such context
    it gives that one, so that the passes of a fit share their threads.
    """

    count = 1
    _pool: "ThreadPoolExecutor | None" = None

    def __enter__(self) -> Self:
        outer: Self | None = (job := getattr(_current, "job", None)) and job()
        if outer is not None and outer._is_claiming:
            if len(blas_libraries()) > outer._n_libraries:
                outer._hold()
            return outer
        _current.job = weakref.ref(self)
        self._hold()
        return self

    def _hold(self) -> None:
        self._n_libraries = len(blas_libraries())
        self.count = self._claim(holds=True)

    def _release(self) -> None:
        if self._is_claiming and (job := getattr(_current, "job", None)) and job() is self:
            _current.job = None
        if self._pool is not None:
            self._pool.shutdown(wait=False)
        super()._release()

    def run(
        self, tasks: Sequence[Callable[[], T]], cancel: threading.Event | None = None
    ) -> list[T]:
        """Run the first task here, and the others on the pool. Long ones must watch `cancel`.

        Of several errors, the earliest task's is raised.
        """
        from concurrent.futures import ThreadPoolExecutor, wait

        if self._pool is None and len(tasks) > 1:
            self._pool = ThreadPoolExecutor(self.count - 1, "eigenaxis", _limit.limit_this_thread)
        futures: list[Future[T]] = []
        try:
            futures.extend(self._pool.submit(task) for task in tasks[1:] if self._pool)
            return [tasks[0](), *map(_result_of, futures)]
        except BaseException:
            if cancel is not None:
                cancel.set()
            wait(futures)
            raise

    def run_on_shares(self, task: Callable[[slice], T], length: int, most: int) -> list[T]:
        """Run a short task on up to `most` even shares of a length."""
        size = -(-length // min(self.count, most))
        return self.run([partial(task, slice(at, at + size)) for at in range(0, length, size)])


def _result_of(future: "Future[T]") -> T:
    while not future.done():
        with suppress(TimeoutError):
            future.exception(_WAIT_SECONDS)
    return future.result()


def run_small_products(call: Callable[[], T]) -> T:
    """Run many small BLAS calls, for which waking its threads would cost more than it gains."""
    with Workers():
        return call()


def run_lapack(size: int, call: Callable[[], T]) -> T:
    """Run LAPACK on matrices of this size, with as many threads as pay."""
    if size <= _UNTHREADED_SIZE:
        return call()
    with ThreadedBlas() if size >= THREADED_SIZE else Workers():
        return _run_interruptibly(call) if size >= _SLOW_SIZE else call()


def _run_interruptibly(call: Callable[[], T]) -> T:
    """Ctrl-C cannot reach a thread inside LAPACK. A pool's thread would also delay the exit."""
    from concurrent.futures import Future

    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="eigenaxis", daemon=True).start()
    return _result_of(future)
