"""Train boosted trees on a table too long to hold as floats, from chunks of one byte per cell.

The features are binned here, from one sample of all the rows. On a cluster, LightGBM would take
each feature's bins from the rows of a single worker.

The steps are `find_bin_edges` on the sample, `to_bins` on each chunk, `boost_in_chunks`, and
finally `unbin_thresholds`, which makes the trees apply to unbinned values.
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
from farmetric.numerics.trees.boosting import Hyperparameters, Sample, as_labels, read_trees

# A bin's number fits in a byte, and LightGBM's own 255 bins can keep all of these apart.
_MAX_BINS = 250

# A chunk consists of features, LightGBM's labels and weights. Dense features are binned.
BinnedChunk = tuple[Rows, Array, Array]


def find_bin_edges(values: Array) -> Array:
    """Return the edges of quantile bins for one feature.

    An edge lies midway between two distinct values. A value frequent enough to fill several bins
    counts as filling only one.
    """
    distinct, counts = np.unique(values.astype(np.float64), return_counts=True)
    midpoints = (distinct[1:] + distinct[:-1]) / 2
    if len(distinct) <= _MAX_BINS:
        return np.asarray(midpoints)
    cumulative_counts = np.cumsum(np.minimum(counts, len(values) / _MAX_BINS))
    bins = (cumulative_counts - 1e-9) * _MAX_BINS // cumulative_counts[-1]
    return np.asarray(midpoints[np.diff(bins) > 0])


def to_bins(values: Array, edges: list[Array]) -> Array:
    """Replace values of shape (..., n_features) by their bins, given each feature's edges."""
    bins = np.empty(values.shape, np.uint8)
    for feature, feature_edges in enumerate(edges):
        bins[..., feature] = feature_edges.searchsorted(values[..., feature])
    return bins


def unbin_thresholds(arrays: dict[str, Array], edges: list[Array]) -> dict[str, Array]:
    """Convert the arrays of a `Forest` that splits on bins into one that splits on raw values."""
    edge_table = np.zeros((len(edges), _MAX_BINS))
    for feature, feature_edges in enumerate(edges):
        edge_table[feature, : len(feature_edges)] = feature_edges
    threshold_bins = arrays["thresholds"].astype(np.intp)
    return arrays | {"thresholds": edge_table[arrays["features"], threshold_bins]}


@dataclass(frozen=True, eq=False)
class BoostingJob:
    """This specifies one boosting run on a long table, whether on one machine or on a cluster."""

    link: str
    n_outputs: int
    # This counts the training rows in all the chunks.
    n_rows: int
    # Early stopping may end the run before this many rounds.
    rounds: int
    # The L2 penalty applies to the values of the leaves.
    penalty: float
    seed: int
    # LightGBM sets up its own bins from these features of some of the rows.
    sample: Rows
    # Without these rows there is no early stopping.
    held_out: Sample | None
    # The run stops after this many rounds without a gain. It is long, because late rounds gain less
    # than the noise in the held-out loss, and a run would otherwise stop by chance.
    patience: int = 60

    @property
    def lightgbm_parameters(self) -> dict[str, Any]:
        """Return LightGBM's parameters, except for the number of threads."""
        n_features = self.sample.shape[1]
        hyperparameters = Hyperparameters(l2_penalty=self.penalty, max_bins=255)
        parameters = hyperparameters.for_lightgbm(
            self.link, self.n_outputs, self.n_rows, n_features
        )
        del parameters["num_threads"]
        return parameters | {
            "seed": self.seed,
            "min_data_in_bin": 1,
            "deterministic": True,
            "feature_pre_filter": False,
        }

    def best_rounds(self, booster: Any) -> int:
        """Return how many rounds early stopping would have kept, of a booster that ran them all."""
        if self.held_out is None:
            return self.rounds
        features, outputs, weights = self.held_out
        features = _to_lightgbm_matrix(features)
        scores = np.zeros(outputs.shape)
        losses = []
        for iteration in range(booster.current_iteration()):
            increment = booster.predict(
                features, start_iteration=iteration, num_iteration=1, raw_score=True, num_threads=1
            )
            scores += increment.reshape(scores.shape)
            row_losses, _ = LINKS[self.link].deviance(scores, outputs)
            losses.append(row_losses @ weights)
            if iteration - np.argmin(losses) >= self.patience:
                break
        return int(np.argmin(losses)) + 1


def boost_in_chunks(
    read_chunks: Callable[[], Iterator[BinnedChunk]], job: BoostingJob, n_threads: int
) -> dict[str, Array]:
    """Train on this machine, and return the arrays of a `Forest`.

    ``read_chunks`` is called twice, and must yield the same chunks each time. Of dense features,
    only LightGBM's own copy is held whole.
    """
    import lightgbm

    parameters = job.lightgbm_parameters | {"num_threads": n_threads}
    is_cancelled = threading.Event()

    def raise_if_cancelled(*_: Any) -> None:
        """End the training thread once the caller has stopped waiting, as after Ctrl-C."""
        if is_cancelled.is_set():
            raise InterruptedError

    def train() -> str:
        train_set = _build_dataset(read_chunks, job, parameters, raise_if_cancelled)
        valid_sets = None
        callbacks = [raise_if_cancelled]
        if job.held_out is not None:
            features, outputs, weights = job.held_out
            features = _to_lightgbm_matrix(features)
            valid_sets = [train_set.create_valid(features, as_labels(outputs), weights)]
            callbacks.append(lightgbm.early_stopping(job.patience, verbose=False))
        booster = lightgbm.train(
            parameters,
            train_set,
            job.rounds,
            valid_sets,
            callbacks=callbacks,
            keep_training_booster=True,
        )
        return str(booster.model_to_string())

    # OpenMP's threads end with the thread that started them, so training gets a thread of its own.
    # If they lived on, they would hang a forked child.
    with ThreadPoolExecutor(1) as executor:
        try:
            return read_trees(executor.submit(train).result())
        finally:
            is_cancelled.set()


def _build_dataset(
    read_chunks: Callable[[], Iterator[BinnedChunk]],
    job: BoostingJob,
    parameters: dict[str, Any],
    raise_if_cancelled: Callable[[], None],
) -> Any:
    """Build a LightGBM dataset in two passes: one for labels and weights, and one for features."""
    import lightgbm

    label_chunks = []
    weight_chunks = []
    for _, labels, weights in read_chunks():
        label_chunks.append(labels)
        weight_chunks.append(weights)
    feature_chunks = (features for features, labels, _ in read_chunks() if len(labels))

    class LazyChunk(lightgbm.Sequence):
        """A lazy chunk is read only when LightGBM asks for its rows.

        Given a reference dataset, LightGBM asks each sequence for its one batch, in order.
        """

        def __init__(self, n_rows: int) -> None:
            self.batch_size = n_rows

        def __len__(self) -> int:
            return self.batch_size

        def __getitem__(self, _: Any) -> Any:
            raise_if_cancelled()
            return _to_lightgbm_matrix(next(feature_chunks))

    if sparse.issparse(job.sample):
        data = _to_lightgbm_matrix(sparse.vstack(list(feature_chunks)))
        reference = None
    else:
        data = [LazyChunk(len(labels)) for labels in label_chunks if len(labels)]
        reference = lightgbm.Dataset(_to_lightgbm_matrix(job.sample), params=parameters)
    all_weights = np.concatenate(weight_chunks)
    weight = all_weights if np.ptp(all_weights) else None
    return lightgbm.Dataset(data, np.concatenate(label_chunks), reference=reference, weight=weight)


def _to_lightgbm_matrix(features: Rows) -> Any:
    """Convert features to a type that LightGBM accepts: a CSR matrix, or a float32 array."""
    return sparse.csr_matrix(features) if sparse.issparse(features) else features.astype(np.float32)
