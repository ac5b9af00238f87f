"""Trees from every row on a cluster, through LightGBM's own Dask support.

Its workers talk to each other directly. If one dies, the others wait for it for hours, and Dask
cannot make them stop. So they are watched, started again, and given the work anew.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from distributed import wait
from lightgbm import DaskLGBMRegressor
from scipy import sparse

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric.cluster.shards import near
from farmetric.cluster.waiting import POLL_SECONDS, awaited
from farmetric.numerics.trees.boosting import read_trees
from farmetric.numerics.trees.long_boosting import Binned, Boosting

_TRIES = 3
# A worker with no rows, or none of a class, would fail or skew the start.
_FEWEST_ROWS = 500


class _InterruptedError(Exception):
    """Some worker did not finish its part."""


class _Watched:
    """Stands in for a client, and gives up on tasks that are tied to a worker that is gone."""

    def __init__(self, client: Any) -> None:
        self._client, self.workers, self.futures = client, set[str](), list[Any]()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def submit(self, *arguments: Any, **options: Any) -> Any:
        self.workers.update(options.get("workers", ()))
        self.futures.append(self._client.submit(*arguments, **options))
        return self.futures[-1]

    def compute(self, parts: list[Any]) -> list[Any]:
        futures: list[Any] = self._client.compute(parts)
        for each in futures:
            awaited(self._client, self._client.submit(len, each, pure=False))
        return futures

    def gather(self, futures: Any) -> Any:
        listed = list(futures.values()) if isinstance(futures, dict) else futures
        while True:
            with suppress(TimeoutError):
                wait(listed, POLL_SECONDS)
                if all(each.status == "finished" for each in listed):
                    results = [each.result(20 * POLL_SECONDS) for each in listed]
                    return (
                        dict(zip(futures, results, strict=True)) if listed != futures else results
                    )
            if not self.workers <= self._client.nthreads().keys():
                raise _InterruptedError("a worker was lost")
            for each in (each for each in listed if each.status == "error"):
                raise _InterruptedError(f"a worker failed ({each.exception()!r})")


def boost_on_workers(
    client: Any, examples: Callable[[], list[Any]], job: Boosting
) -> dict[str, Array]:
    """``examples`` gives futures of lists of them."""
    for number in range(1, _TRIES + 1):
        watched: Any = _Watched(client)
        workers = sorted(client.nthreads())
        # The classifier would number the classes anew on each worker.
        model = DaskLGBMRegressor(client=watched, n_estimators=job.rounds, **job.settings)
        try:
            with warnings.catch_warnings():
                # It says so of its own default.
                warnings.filterwarnings("ignore", "Parameter n_jobs will be ignored")
                booster = model.fit(*_dealt(client, workers, examples(), job)).booster_
        except BaseException as error:
            lost, could_restart = set(workers) - client.nthreads().keys(), _stop(client, watched)
            # LightGBM stumbles in several ways over a worker that goes while it prepares.
            is_final = isinstance(error, InputError) or not isinstance(error, Exception)
            if is_final or not (lost or isinstance(error, _InterruptedError)):
                raise
            what = f"the worker at {min(lost)} was lost" if lost else error
            cause = f"While the trees were grown, {what}"
            if not could_restart:
                raise InputError(
                    f"{cause}. The others may still be waiting for it, and have no nanny to start "
                    "them again: restart them, and repeat the fit."
                ) from None
            if number < _TRIES:
                warn(f"{cause}. The others were restarted, and the trees grown again.", UserWarning)
        else:
            return read_trees(booster.model_to_string(job.best_rounds(booster)))
    raise InputError(
        f"{cause}, for the last of {_TRIES} times. Give the workers more memory, and let them "
        "reach each other on any port."
    )


def _stop(client: Any, watched: _Watched) -> bool:
    """Whether the workers that had begun are free again."""
    try:
        client.cancel(watched.futures)
        if left := watched.workers & client.nthreads().keys():
            client.restart_workers(list(left), timeout=120, raise_for_error=False)
    except (OSError, ValueError):
        return False
    return True


def _dealt(client: Any, workers: list[Any], examples: list[Any], job: Boosting) -> list[Any]:
    """Features, labels and weights as Dask arrays, with a random share on each worker.

    LightGBM takes each worker's rows to be like the others', which sorted partitions are not.
    """
    workers = workers[: 1 + job.n_rows // _FEWEST_ROWS] or [None]
    columns = []
    for place, worker in enumerate(workers):
        shares = [
            client.submit(_share, each, number, place, len(workers), pure=False)
            for number, each in enumerate(examples)
        ]
        bundle = client.submit(_joined, *shares, pure=False, **near(worker))
        columns.append(
            [client.submit(getitem, bundle, i, pure=False, **near(worker)) for i in range(3)]
        )
    shapes = (np.nan, job.sample.shape[1]), (np.nan,), (np.nan,)
    return [
        da.concatenate(
            [da.from_delayed(delayed(each), shape, np.float32) for each in futures],
            allow_unknown_chunksizes=True,
        )
        for futures, shape in zip(zip(*columns, strict=True), shapes, strict=True)
    ]


def _share(chunks: list[Binned], seed: int, place: int, count: int) -> list[Binned]:
    rng, shares = np.random.default_rng(seed), []
    for features, labels, weights in chunks:
        rows = np.flatnonzero(rng.integers(count, size=len(labels)) == place)
        shares.append((features[rows], labels[rows], weights[rows]))
    return shares


def _joined(*shares: list[Binned]) -> Binned:
    features, labels, weights = zip(*(each for share in shares for each in share), strict=True)
    is_sparse = sparse.issparse(features[0])
    rows = sparse.csr_matrix(sparse.vstack(features)) if is_sparse else np.concatenate(features)
    return rows, np.concatenate(labels), np.concatenate(weights)
