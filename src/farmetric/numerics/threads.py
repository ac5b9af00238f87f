"""Map work over blocks of rows on a thread pool, with BLAS held to one thread.

Callers split their work into `blocks` by the data's shape alone and combine the results in order,
so the number of threads never changes a result.
"""

import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from farmetric._core.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MATMUL_WARNINGS = "(divide by zero|overflow|invalid value) encountered in matmul"


class ThreadPool:
    """A pool maps a function over items on ``count`` threads, of which the caller's is one.

    Get one from `threads`. Without an executor, all the work is done on the calling thread. A
    pool that ``is_one_off`` serves a process's only job, for which no index is worth building.
    """

    def __init__(
        self, executor: ThreadPoolExecutor | None = None, count: int = 1, is_one_off: bool = False
    ) -> None:
        self._executor = executor
        self.count = count
        self.is_one_off = is_one_off

    def one_off(self) -> "ThreadPool":
        """Return the same threads as a pool that ``is_one_off``."""
        return ThreadPool(self._executor, self.count, is_one_off=True)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return ``function(item)`` for each item, in order. The function may use the pool too."""
        if self._executor is None or len(items) < 2:
            return [function(item) for item in items]
        results: list[Any] = [None] * len(items)
        pending = iter(range(len(items)))

        def work() -> None:
            try:
                for index in pending:
                    results[index] = function(items[index])
            finally:
                # After an error or Ctrl-C, leave nothing for the other threads to start.
                for _ in pending:
                    pass

        n_other_threads = min(self.count, len(items)) - 1
        futures = [self._executor.submit(work) for _ in range(n_other_threads)]
        work()
        for future in futures:
            # Waiting for a future that has not started could deadlock a nested call.
            if not future.cancel():
                future.result()
        return results


# This pool does all the work on the calling thread.
SERIAL = ThreadPool()

# This pool is serial too, and asks for plain NumPy instead of compiled kernels. For a few rows,
# that is quicker than loading Numba.
UNCOMPILED = ThreadPool(is_one_off=True)


class _SingleThreadedBlas:
    """This context manager holds BLAS to one thread for as long as any job is inside it.

    BLAS's thread count belongs to the process, so the last of overlapping jobs restores it.
    """

    def __init__(self) -> None:
        self._n_active_jobs = 0
        self.renew_lock()

    def renew_lock(self) -> None:
        """Create a new lock. After a fork, the old one may be held by a thread that is gone."""
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if self._n_active_jobs == 0:
                self._limit = _blas_libraries().limit(limits=1)
                self._give_up_control()
            self._n_active_jobs += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_active_jobs -= 1
            if self._n_active_jobs == 0:
                self._limit.restore_original_limits()
                self._give_up_control()

    @staticmethod
    def _give_up_control() -> None:
        """Let other threads change the limit.

        From 3.8, threadpoolctl ignores all other threads until the one that set a limit has left
        a `with` block. The job that ends last may be on another thread than the first.
        """
        with _blas_libraries().limit(limits=None):
            pass


_single_threaded_blas = _SingleThreadedBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_single_threaded_blas.renew_lock)


# These two are cached since they search the file system, which takes longer than a small fit.
@cache
def _blas_libraries() -> Any:
    """Return a controller of the BLAS libraries that are loaded."""
    return ThreadpoolController().select(user_api="blas")


@cache
def _count_cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def _hide_false_matmul_warnings() -> None:
    """Ignore NumPy's spurious warnings about matrix products on a Mac.

    Apple's Accelerate raises floating-point flags in correct products, and NumPy reports them.
    The filter covers this package's lines only. It is renewed for each job, since a caller's
    `catch_warnings` discards it and a later filter takes precedence.
    """
    first_filter_regex = warnings.filters[0][1] if warnings.filters else None
    is_in_force = getattr(first_filter_regex, "pattern", None) == _MATMUL_WARNINGS
    if sys.platform == "darwin" and not is_in_force:
        warnings.filterwarnings("ignore", _MATMUL_WARNINGS, RuntimeWarning, r"farmetric\.")


_hide_false_matmul_warnings()


@contextmanager
def threads(n_jobs: int | None, n_rows: int | None = None) -> Iterator[ThreadPool]:
    """Yield a thread pool for one job, and hold BLAS to one thread meanwhile.

    ``n_jobs`` is the number of threads: ``None`` or -1 is every core, -2 all but one, and so on.
    A job that says that its ``n_rows`` is 1 gets `SERIAL`, and BLAS is left alone.
    """
    if n_jobs == 0:
        raise InputError("n_jobs=0 is not valid: pass None for all cores, or a number of threads.")
    if n_rows == 1:
        # The set-up would take as long as answering the row, whose products BLAS never splits.
        _hide_false_matmul_warnings()
        yield SERIAL
        return
    n_jobs = -1 if n_jobs is None else n_jobs
    count = n_jobs if n_jobs > 0 else max(1, _count_cores() + 1 + n_jobs)
    _hide_false_matmul_warnings()
    with _single_threaded_blas:
        if count == 1:
            yield SERIAL
        else:
            with ThreadPoolExecutor(count - 1, thread_name_prefix="farmetric") as executor:
                yield ThreadPool(executor, count)


def openmp_threads(count: int) -> AbstractContextManager[object]:
    """Limit OpenMP to ``count`` threads, for a ``with`` block around a call to scikit-learn.

    Its threads busy-wait, which makes them very slow when other work takes one of their cores.
    """
    limit: AbstractContextManager[object] = (
        ThreadpoolController().select(user_api="openmp").limit(limits=count)
    )
    return limit


def blocks(length: int, size: int) -> list[slice]:
    """Split ``range(length)`` into nearly equal slices of at most ``size``, and at least one."""
    if length <= size:
        return [slice(0, length)]
    n_blocks = max(1, ceil_divide(length, max(1, size)))
    return [slice(length * i // n_blocks, length * (i + 1) // n_blocks) for i in range(n_blocks)]


def ceil_divide(numerator: int, denominator: int) -> int:
    """Divide two integers, rounding up."""
    return -(-numerator // denominator)
