"""Boosted trees on more rows than fit in memory as numbers, which come as a byte a cell.

The bins are ours, from one sample of all the rows. On a cluster, LightGBM would take each
feature's bins from the rows of a single worker.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.numerics.links import LINKS
from farmetric.numerics.trees.boosting import Sample, as_labels, read_trees, settings_for

_BINS = 250
# Late rounds gain less than the held-out rows' noise. At 20, a fit that stopped by chance lost 2%.
_PATIENCE = 60

# Features, LightGBM's labels and weights. The features are bins, unless they are sparse.
Binned = tuple[Rows, Array, Array]


def find_edges(values: Array) -> Array:
    """Bins of about equal size, but for a value that fills more than one alone."""
    distinct, counts = np.unique(values.astype(np.float64), return_counts=True)
    middles = (distinct[1:] + distinct[:-1]) / 2
    if len(distinct) <= _BINS:
        return np.asarray(middles)
    running = np.cumsum(np.minimum(counts, len(values) / _BINS))
    return np.asarray(middles[np.diff((running - 1e-9) * _BINS // running[-1]) > 0])


def to_bins(values: Array, edges: list[Array]) -> Array:
    """The last axis holds the features."""
    bins = np.empty(values.shape, np.uint8)
    for feature, own in enumerate(edges):
        bins[..., feature] = own.searchsorted(values[..., feature])
    return bins


def to_thresholds(arrays: dict[str, Array], edges: list[Array]) -> dict[str, Array]:
    """A forest over bins as one over the values that they hold."""
    table = np.zeros((len(edges), _BINS))
    for feature, own in enumerate(edges):
        table[feature, : len(own)] = own
    return arrays | {"thresholds": table[arrays["features"], arrays["thresholds"].astype(np.intp)]}


@dataclass(frozen=True, eq=False)
class Boosting:
    """At most so many ``rounds`` on ``n_rows`` rows, or as many as help the ``held_out`` ones.

    ``sample`` holds the features of some of the rows. The ``penalty`` is on the leaves' squares.
    """

    link: str
    n_outputs: int
    n_rows: int
    rounds: int
    penalty: float
    seed: int
    sample: Rows
    held_out: Sample | None

    @property
    def settings(self) -> dict[str, Any]:
        own = {"seed": self.seed, "max_bin": 255, "min_data_in_bin": 1, "deterministic": True}
        settings = settings_for(self.link, self.n_outputs, self.n_rows, self.sample.shape[1])
        del settings["num_threads"]
        return settings | own | {"lambda_l2": self.penalty, "feature_pre_filter": False}

    def best_rounds(self, booster: Any) -> int:
        """Where a booster that ran all its rounds would have been stopped."""
        if self.held_out is None:
            return self.rounds
        features, outputs, weights = self.held_out
        features, scores, losses = _for_lightgbm(features), np.zeros(outputs.shape), []
        for at in range(booster.current_iteration()):
            scores += booster.predict(features, at, 1, True, num_threads=1).reshape(scores.shape)
            losses.append(LINKS[self.link].deviance(scores, outputs)[0] @ weights)
            if at - np.argmin(losses) >= _PATIENCE:
                break
        return int(np.argmin(losses)) + 1


def boost_in_chunks(
    read: Callable[[], Iterator[Binned]], job: Boosting, n_threads: int
) -> dict[str, Array]:
    """The arrays of a `Forest`. Of the features, only LightGBM's own copy is held whole."""
    import lightgbm

    settings, is_ended = job.settings | {"num_threads": n_threads}, threading.Event()

    def interrupt(*_: Any) -> None:
        if is_ended.is_set():
            raise InterruptedError

    def train() -> str:
        rows, checks, callbacks = _dataset(read, job, settings, interrupt), None, [interrupt]
        if job.held_out is not None:
            features, outputs, weights = job.held_out
            checks = [rows.create_valid(_for_lightgbm(features), as_labels(outputs), weights)]
            callbacks.append(lightgbm.early_stopping(_PATIENCE, verbose=False))
        booster = lightgbm.train(
            settings, rows, job.rounds, checks, callbacks=callbacks, keep_training_booster=True
        )
        return str(booster.model_to_string())

    # OpenMP's threads end with the thread that started them. Left, they would hang a forked child.
    with ThreadPoolExecutor(1) as own:
        try:
            return read_trees(own.submit(train).result())
        finally:
            is_ended.set()


def _dataset(
    read: Callable[[], Iterator[Binned]],
    job: Boosting,
    settings: dict[str, Any],
    interrupt: Callable[[], None],
) -> Any:
    import lightgbm

    labels, weights = zip(*(each[1:] for each in read()), strict=True)
    chunks = (each[0] for each in read() if len(each[1]))

    class Chunk(lightgbm.Sequence):
        """Given a reference, LightGBM asks each sequence for its one batch, in order."""

        def __init__(self, length: int) -> None:
            self.batch_size = length

        def __len__(self) -> int:
            return self.batch_size

        def __getitem__(self, _: Any) -> Any:
            interrupt()
            return _for_lightgbm(next(chunks))

    features: Any = [Chunk(len(each)) for each in labels if len(each)]
    reference = None
    if sparse.issparse(job.sample):
        features = _for_lightgbm(sparse.vstack(list(chunks)))
    else:
        reference = lightgbm.Dataset(_for_lightgbm(job.sample), params=settings)
    weight = np.concatenate(weights)
    return lightgbm.Dataset(
        features, np.concatenate(labels), reference, weight if np.ptp(weight) else None
    )


def _for_lightgbm(features: Rows) -> Any:
    return sparse.csr_matrix(features) if sparse.issparse(features) else features.astype(np.float32)
