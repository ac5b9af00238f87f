"""A thread pool over blocks of rows, with BLAS held to one thread.

Callers cut their work into blocks by the data's shape alone and combine the results in order, so
the number of threads never changes a result.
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

_FALSE_WARNINGS = "(divide by zero|overflow|invalid value) encountered in matmul"


class Threads:
    """Maps a function over items, the calling thread taking its share."""

    def __init__(self, executor: ThreadPoolExecutor | None = None, count: int = 1) -> None:
        self._executor = executor
        self.count = count

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if self._executor is None or len(items) < 2:
            return [function(item) for item in items]
        results: list[Any] = [None] * len(items)
        queue = iter(range(len(items)))

        def work() -> None:
            try:
                for index in queue:
                    results[index] = function(items[index])
            finally:
                # After an error or Ctrl-C, leave nothing for the other threads to start.
                for _ in queue:
                    pass

        others = [self._executor.submit(work) for _ in range(min(self.count, len(items)) - 1)]
        work()
        for other in others:
            if not other.cancel():
                other.result()
        return results


SERIAL = Threads()


# Given in place of threads, it asks for the work to be done without compiled kernels.
UNCOMPILED = Threads()


class _SingleThreadedBlas:
    """BLAS's thread count belongs to the process, so the last of overlapping fits restores it."""

    def __init__(self) -> None:
        self._users = 0
        self.renew_lock()

    def renew_lock(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limit = _libraries().limit(limits=1)
                self._give_up_control()
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limit.restore_original_limits()
                self._give_up_control()

    @staticmethod
    def _give_up_control() -> None:
        # From 3.8, threadpoolctl ignores all other threads until the one that set a limit has left
        # a `with` block. The fit that ends last may be on another thread than the first.
        with _libraries().limit(limits=None):
            pass


_single_threaded_blas = _SingleThreadedBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_single_threaded_blas.renew_lock)

# This and counting the cores look through the file system, which takes longer than a small fit.
_libraries = cache(lambda: ThreadpoolController().select(user_api="blas"))


@cache
def _cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def _hide_false_matmul_warnings() -> None:
    """Apple's Accelerate raises floating-point flags in correct products, and NumPy reports them.

    The filter covers this package's lines only. It is renewed for each job, since a caller's
    `catch_warnings` discards it and a later filter takes precedence.
    """
    first = warnings.filters[0][1] if warnings.filters else None
    if sys.platform == "darwin" and getattr(first, "pattern", None) != _FALSE_WARNINGS:
        warnings.filterwarnings("ignore", _FALSE_WARNINGS, RuntimeWarning, r"farmetric\.")


_hide_false_matmul_warnings()


@contextmanager
def threads(n_jobs: int | None, n_rows: int | None = None) -> Iterator[Threads]:
    """Threads for one job: ``None`` or -1 is every core, -2 all but one, and so on."""
    if n_jobs == 0:
        raise InputError("n_jobs=0 means nothing: pass None for all cores, or a number of threads.")
    if n_rows == 1:
        # Setting them up would take as long as answering the row, whose products BLAS never splits.
        _hide_false_matmul_warnings()
        yield SERIAL
        return
    wanted = -1 if n_jobs is None else n_jobs
    count = wanted if wanted > 0 else max(1, _cores() + 1 + wanted)
    _hide_false_matmul_warnings()
    with _single_threaded_blas:
        if count == 1:
            yield SERIAL
        else:
            with ThreadPoolExecutor(count - 1, thread_name_prefix="farmetric") as executor:
                yield Threads(executor, count)


def openmp_threads(count: int) -> AbstractContextManager[object]:
    """For a call to scikit-learn, whose threads spin, and crawl when other work takes a core."""
    limit: AbstractContextManager[object] = (
        ThreadpoolController().select(user_api="openmp").limit(limits=count)
    )
    return limit


def blocks(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into equal slices of at most ``size``."""
    if length <= size:
        return [slice(0, length)]
    count = max(1, -(-length // max(1, size)))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
