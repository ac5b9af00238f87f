"""Run folds and resamples as joblib tasks, so that the caller's backend can distribute them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from farmetric.numerics.threads import threads

Result = TypeVar("Result")


def in_parallel(
    tasks: Sequence[Callable[..., Result]], n_jobs: int | None, on_result: Callable[[], None]
) -> list[Result]:
    """Call ``task(pool)`` for each of one or more tasks, and return the results in order.

    The tasks run on threads, unless the caller has chosen a joblib backend. Each gets a pool with
    its share of the ``n_jobs`` threads. ``on_result`` is called once per result, to show progress.
    """
    n_jobs = -1 if n_jobs is None else n_jobs
    threads_per_task = max(1, effective_n_jobs(n_jobs) // len(tasks))
    backend = get_active_backend(prefer="threads")[0]
    return_as = "generator" if backend.supports_return_generator else "list"
    parallel = Parallel(n_jobs, prefer="threads", return_as=return_as, batch_size=1)

    results = []
    for result in parallel(delayed(_run_task)(task, threads_per_task) for task in tasks):
        results.append(result)
        on_result()
    return results


def _run_task(task: Callable[..., Any], n_threads: int) -> Any:
    """Call the task with a pool of its own, which is created in the process where it runs."""
    with threads(n_threads) as pool:
        return task(pool)
