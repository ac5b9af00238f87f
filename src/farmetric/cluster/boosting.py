"""Train boosted trees on every row on a cluster, through LightGBM's own Dask support.

LightGBM's workers talk to each other directly. If one dies, the others wait for it for hours, and
Dask cannot make them stop. So the workers are monitored, and after a failure they are restarted and
the training begins again.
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
from farmetric.cluster.scheduling import POLL_SECONDS, prefer_worker, wait_for_result
from farmetric.numerics.trees.boosting import read_trees
from farmetric.numerics.trees.long_boosting import BinnedChunk, BoostingJob


class _WorkerFailedError(Exception):
    """A worker did not finish its part of the training."""


class _MonitoredClient:
    """This proxy for a Dask client gives up on tasks that are pinned to a worker that is gone.

    It records the ``futures`` that LightGBM submits, and the ``workers`` that it pins them to.
    """

    def __init__(self, client: Any) -> None:
        self._client = client
        self.workers: set[str] = set()
        self.futures: list[Any] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def submit(self, *arguments: Any, **options: Any) -> Any:
        """Submit a task, and record it and its workers."""
        self.workers.update(options.get("workers", ()))
        future = self._client.submit(*arguments, **options)
        self.futures.append(future)
        return future

    def compute(self, parts: list[Any]) -> list[Any]:
        """Compute the training data, and wait here, where a lost cluster is noticed."""
        futures: list[Any] = self._client.compute(parts)
        for future in futures:
            # Waiting for its length leaves the data itself on the worker.
            wait_for_result(self._client, self._client.submit(len, future, pure=False))
        return futures

    def who_has(self, futures: list[Any]) -> dict[str, list[str]]:
        """Return the workers that hold each future's result, in the order of the futures.

        LightGBM ranks the workers in this order, and the trees depend on it. Dask's own is random.
        """
        workers_by_key = self._client.who_has(futures)
        return {future.key: workers_by_key[future.key] for future in futures}

    def gather(self, futures: Any) -> Any:
        """Return the results of a list or a dict of futures, in the same kind of container."""
        if isinstance(futures, dict):
            results = self._gather_list(list(futures.values()))
            return dict(zip(futures, results, strict=True))
        return self._gather_list(futures)

    def _gather_list(self, futures: list[Any]) -> list[Any]:
        """Poll until all the futures have finished, or raise once a worker is lost or fails."""
        while True:
            with suppress(TimeoutError):
                wait(futures, POLL_SECONDS)
                if all(future.status == "finished" for future in futures):
                    return [future.result(20 * POLL_SECONDS) for future in futures]
            if not self.workers <= self._client.nthreads().keys():
                raise _WorkerFailedError("a worker was lost")
            for future in futures:
                if future.status == "error":
                    raise _WorkerFailedError(f"a worker failed ({future.exception()!r})")

    def abort(self, *, timeout_seconds: int = 120) -> bool:
        """Cancel the tasks and restart their surviving workers. Tell whether that was possible."""
        try:
            self._client.cancel(self.futures)
            survivors = self.workers & self._client.nthreads().keys()
            if survivors:
                self._client.restart_workers(
                    list(survivors), timeout=timeout_seconds, raise_for_error=False
                )
        except (OSError, ValueError):
            return False
        return True


def boost_on_workers(
    client: Any,
    submit_partitions: Callable[[], list[Any]],
    job: BoostingJob,
    *,
    max_attempts: int = 3,
) -> dict[str, Array]:
    """Train on the workers, and return the arrays of a `Forest`.

    ``submit_partitions`` returns a future for each partition, of a list of `BinnedChunk` chunks. It
    is called anew for each attempt.
    """
    for attempt in range(1, max_attempts + 1):
        monitored: Any = _MonitoredClient(client)
        workers = sorted(client.nthreads())
        # The regressor serves for classes too: the classifier would renumber them on each worker.
        model = DaskLGBMRegressor(
            client=monitored, n_estimators=job.rounds, **job.lightgbm_parameters
        )
        try:
            with warnings.catch_warnings():
                # LightGBM warns of this even for its own default.
                warnings.filterwarnings("ignore", "Parameter n_jobs will be ignored")
                model.fit(*_shuffle_onto_workers(client, workers, submit_partitions(), job))
                booster = model.booster_
        except BaseException as error:
            lost_workers = set(workers) - client.nthreads().keys()
            has_restarted = monitored.abort()
            if not _is_retryable(error, lost_workers):
                raise
            failure = f"the worker at {min(lost_workers)} was lost" if lost_workers else error
            cause = f"While the trees were grown, {failure}"
            if not has_restarted:
                raise InputError(
                    f"{cause}. The others may still be waiting for it, and have no nanny to start "
                    "them again: restart them, and repeat the fit."
                ) from None
            if attempt < max_attempts:
                warn(f"{cause}. The others were restarted, and the trees grown again.", UserWarning)
        else:
            return read_trees(booster.model_to_string(job.best_rounds(booster)))
    raise InputError(
        f"{cause}, on the last of {max_attempts} attempts. Give the workers more memory, and let "
        "them reach each other on any port."
    )


def _is_retryable(error: BaseException, lost_workers: set[str]) -> bool:
    """Tell whether a worker is to blame, rather than the input, Ctrl-C or a fault in the code."""
    if isinstance(error, InputError) or not isinstance(error, Exception):
        return False
    # LightGBM raises errors of several types if a worker is lost while it prepares.
    return bool(lost_workers) or isinstance(error, _WorkerFailedError)


def _shuffle_onto_workers(
    client: Any,
    workers: list[Any],
    partitions: list[Any],
    job: BoostingJob,
    *,
    rows_per_worker: int = 500,
) -> list[Any]:
    """Return the features, labels and weights as Dask arrays, with a random share on each worker.

    LightGBM assumes that all workers' rows have one distribution, which sorted partitions do not.
    One more worker is used for every ``rows_per_worker`` rows, since a worker with no rows would
    fail, and one with none of a class would skew the initial scores.
    """
    workers = workers[: 1 + job.n_rows // rows_per_worker] or [None]
    # For the features, the labels and the weights, this holds one future per worker.
    field_futures: list[list[Any]] = [[], [], []]
    for worker_index, worker in enumerate(workers):
        shares = [
            client.submit(_draw_share, partition, seed, worker_index, len(workers), pure=False)
            for seed, partition in enumerate(partitions)
        ]
        placement = prefer_worker(worker)
        joined = client.submit(_concatenate_shares, *shares, pure=False, **placement)
        for field, futures in enumerate(field_futures):
            futures.append(client.submit(getitem, joined, field, pure=False, **placement))

    features, labels, weights = field_futures
    return [
        _to_dask_array(features, shape=(np.nan, job.sample.shape[1])),
        _to_dask_array(labels, shape=(np.nan,)),
        _to_dask_array(weights, shape=(np.nan,)),
    ]


def _to_dask_array(futures: list[Any], shape: tuple[float, ...]) -> Any:
    """Stack the futures of blocks into one Dask array. NaN in the shape is an unknown length."""
    blocks = [da.from_delayed(delayed(future), shape, np.float32) for future in futures]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)


def _draw_share(
    chunks: list[BinnedChunk], seed: int, worker_index: int, n_workers: int
) -> list[BinnedChunk]:
    """Assign a partition's rows to workers at random, and return the rows of one worker.

    All workers use the same seed for a partition, so every row goes to exactly one of them.
    """
    rng = np.random.default_rng(seed)
    share = []
    for features, labels, weights in chunks:
        assignments = rng.integers(n_workers, size=len(labels))
        rows = np.flatnonzero(assignments == worker_index)
        share.append((features[rows], labels[rows], weights[rows]))
    return share


def _concatenate_shares(*shares: list[BinnedChunk]) -> BinnedChunk:
    """Join one worker's shares of all the partitions into one chunk."""
    chunks = [chunk for share in shares for chunk in share]
    features, labels, weights = zip(*chunks, strict=True)
    if sparse.issparse(features[0]):
        all_features = sparse.csr_matrix(sparse.vstack(features))
    else:
        all_features = np.concatenate(features)
    return all_features, np.concatenate(labels), np.concatenate(weights)
