"""`segments` clusters the stored rows in the learned space, and gives each cluster a rule."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, silhouette_score

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric.data.tables import as_table
from farmetric.estimators.questions.records import record_with_rows
from farmetric.numerics.threads import openmp_threads, threads
from farmetric.predictor.capabilities import StoresRows
from farmetric.questions.segments.conditions import Conditions, conditions_of
from farmetric.questions.segments.groups import mean_target, typical_rows
from farmetric.questions.segments.rules import find_rule
from farmetric.search.index import Index


@dataclass(frozen=True, eq=False)
class Segments:
    """The clusters that `segments` found, with a rule that describes each.

    Attributes
    ----------
    labels : ndarray of int
        Each training row's segment, from 0, in the order of ``model.row_ids_``.
    summary : DataFrame
        One row per segment, with the highest mean first, or among many classes the largest:
        ``size``, its ``share`` of the rows, the ``mean`` target, the id of a ``typical`` row, and a
        ``rule``. For classes the mean is the share of ``label``, which is the positive class, or
        else the segment's most frequent. ``precision`` and ``recall`` score the rule as a
        classifier of the segment.
    """

    labels: Array = field(repr=False)
    summary: pd.DataFrame
    _centres: Array = field(repr=False)
    _record: StoresRows = field(repr=False)

    def assign(self, X: Any) -> Array:
        """Return the segment of each new row: that of the nearest centroid, not of the rules.

        Parameters
        ----------
        X : frame, array, sparse matrix or dict

        Returns
        -------
        ndarray of int
        """
        with threads(1) as pool:
            return _nearest_centre(self._record.embed(as_table(X), pool), self._centres)


def segments(model: Any, n_segments: int | None = None) -> Segments:
    """Cluster the training rows by k-means in the learned space, and describe each cluster.

    Parameters
    ----------
    model : FARMClassifier, FARMRegressor, FARMMetric or FARMAdapter
        Fitted. An adapter's rules are made of its carried columns.
    n_segments : int, optional
        By default the number from 2 to 10 with the best silhouette score.

    Returns
    -------
    Segments

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from farmetric import FARMClassifier
    >>> model = FARMClassifier(random_state=0).fit(*load_iris(return_X_y=True, as_frame=True))
    >>> sorted(segments(model, 3).summary["label"].tolist())
    [0, 1, 2]
    """
    return segments_of(record_with_rows(model, "segments"), n_segments)


def segments_of(record: StoresRows, count: int | None) -> Segments:
    """Cluster a record's stored rows into ``count`` segments, or into as many as suit them."""
    if record.row_store is None:
        raise InputError("This adapter stores no rows to group. Add some with add_rows.")
    points = record.row_store.points
    centres = _Clustering().fit_centres(points, count)
    # A centre that no row is nearest to is dropped.
    used_centres, clusters = np.unique(_nearest_centre(points, centres), return_inverse=True)
    conditions = conditions_of(record)
    summary = pd.DataFrame(
        [_describe(record, conditions, clusters == cluster) for cluster in range(len(used_centres))]
    )

    # The shares of different classes cannot be compared.
    has_several_labels = "label" in summary and summary["label"].nunique() > 1
    sort_key = "mean" if "mean" in summary and not has_several_labels else "size"
    summary = summary.sort_values(sort_key, ascending=False, kind="stable")
    order = summary.index.to_numpy()
    summary.index = pd.RangeIndex(len(summary), name="segment")
    return Segments(np.argsort(order)[clusters], summary, centres[used_centres[order]], record)


def _describe(record: StoresRows, conditions: list[Conditions], members: Array) -> dict[str, Any]:
    """Return the line of `Segments.summary` for the rows that this mask marks."""
    assert record.row_store is not None
    rows = np.flatnonzero(members)
    rule = find_rule(conditions, members)
    [typical] = typical_rows(record.row_store.points, rows, 1)
    return {
        "size": len(rows),
        "share": len(rows) / len(members),
        **mean_target(record, rows),
        "typical": record.row_store.row_ids[typical],
        "rule": rule.text,
        "precision": rule.precision if rule.text else np.nan,
        "recall": rule.recall if rule.text else np.nan,
    }


@dataclass(frozen=True)
class _Clustering:
    """This runs k-means on a sample of the rows, and chooses k by the silhouette.

    Attributes
    ----------
    max_segments : int
        The most segments that a user may ask for.
    tried_counts : tuple of int
        The values of k that are tried if the user asks for none.
    n_fitted, n_scored : int
        The number of rows that place the centres, and of those whose silhouette is measured.
    tolerance : float
        The greatest k wins whose silhouette is within this share of the best, because two near
        clusters among far ones can score as well merged as apart.
    """

    max_segments: int = 100
    tried_counts: tuple[int, ...] = (2, 3, 4, 5, 6, 7, 8, 9, 10)
    n_fitted: int = 5000
    n_scored: int = 2000
    tolerance: float = 0.03

    def fit_centres(self, points: Array, count: int | None) -> Array:
        """Return ``count`` centres, or as many as have the best silhouette."""
        sample = points[np.random.default_rng(0).permutation(len(points))[: self.n_fitted]]
        counts = self._counts_to_try(sample, count)
        with threads(1), openmp_threads(1):
            candidates = [_k_means(sample, k) for k in counts]
            if len(candidates) == 1:
                return candidates[0]
            scored = sample[: self.n_scored]
            distances = pairwise_distances(scored)
            scores = np.array([_silhouette(scored, distances, centres) for centres in candidates])
        is_tied = scores >= scores.max() - self.tolerance * abs(scores.max())
        return candidates[int(np.flatnonzero(is_tied)[-1])]

    def _counts_to_try(self, sample: Array, count: int | None) -> list[int]:
        """Return the user's count after checking it, or else those that the sample allows."""
        n_distinct = len(np.unique(sample.round(3), axis=0))
        limit = min(n_distinct, self.max_segments)
        if count is None:
            # A silhouette needs more rows than clusters.
            return [k for k in self.tried_counts if k <= min(limit, len(sample) - 1)] or [1]
        if isinstance(count, bool) or not isinstance(count, Integral) or not 1 <= count <= limit:
            message = f"The number of segments must be from 1 to {limit}, not {count!r}."
            if limit < self.max_segments:
                message += " The rows are too few or too similar for more."
            raise InputError(message)
        return [count]


def _k_means(points: Array, k: int) -> Array:
    return np.asarray(KMeans(k, n_init=10, random_state=0).fit(points).cluster_centers_)


def _silhouette(points: Array, distances: Array, centres: Array) -> Any:
    """Return the silhouette of these centres' clusters, or the worst if only one has points."""
    clusters = _nearest_centre(points, centres)
    if not np.ptp(clusters):
        return -1
    return silhouette_score(distances, clusters, metric="precomputed")


def _nearest_centre(points: Array, centres: Array) -> Array:
    _, indices = Index.of(centres).nearest(points, 1)
    return indices[:, 0]
