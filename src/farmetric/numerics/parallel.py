"""Folds and resamples as joblib's tasks, so that the caller's backend can spread them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from farmetric.numerics.threads import threads

Result = TypeVar("Result")


def in_parallel(
    tasks: Sequence[Callable[..., Result]], n_jobs: int | None, done: Callable[[], None]
) -> list[Result]:
    """``task(pool)`` for each task, on threads unless the caller has chosen a backend."""
    n_jobs = -1 if n_jobs is None else n_jobs
    each = max(1, effective_n_jobs(n_jobs) // len(tasks))
    streams = get_active_backend(prefer="threads")[0].supports_return_generator
    run = Parallel(
        n_jobs, prefer="threads", return_as="generator" if streams else "list", batch_size=1
    )
    results = []
    for result in run(delayed(_run_task)(task, each) for task in tasks):
        results.append(result)
        done()
    return results


def _run_task(task: Callable[..., Any], n_threads: int) -> Any:
    with threads(n_threads) as pool:
        return task(pool)
