"""`segments`: groups of the stored rows in the learned space, each with a rule."""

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
from farmetric.embeddings.model import Adapter
from farmetric.estimators.questions.records import searchable
from farmetric.numerics.threads import openmp_threads, threads
from farmetric.predictor.model import Model
from farmetric.questions.segments.conditions import conditions_of
from farmetric.questions.segments.groups import mean_target, typical_rows
from farmetric.questions.segments.rules import find_rule
from farmetric.questions.similar.lookup import placed
from farmetric.search.index import Index
from farmetric.table_metric.model import TableMetric

MOST_SEGMENTS = 100
# The numbers of segments that are tried, the rows that place the centres, and those that score.
_TRIED, _FITTED_ROWS, _SCORED_ROWS = range(2, 11), 5000, 2000
# Two near groups among far ones can score as well merged as apart, so more segments win a tie.
_TIE = 0.03


@dataclass(frozen=True, eq=False)
class Segments:
    """The result of `segments`.

    Attributes
    ----------
    labels : ndarray of int
        Each training row's segment, from 0, in the order of ``model.row_ids_``.
    summary : DataFrame
        A line a segment, with the highest mean first, or among many classes the largest:
        ``size``, its ``share`` of the rows, the ``mean`` target, the id of a ``typical`` row, and
        a ``rule``. For classes the mean is the share of ``label``, which is the class that the
        model looks for, or else the segment's commonest. Of the rows that meet the rule,
        ``precision`` are in the segment; of the segment's rows, ``recall`` meet it.
    """

    labels: Array = field(repr=False)
    summary: pd.DataFrame
    _centres: Array = field(repr=False)
    _record: Model | TableMetric | Adapter = field(repr=False)

    def assign(self, X: Any) -> Array:
        """Return the segment of each new row: that of the nearest centre, whatever the rules say.

        Parameters
        ----------
        X : frame, array, sparse matrix or dict

        Returns
        -------
        ndarray of int
        """
        with threads(1) as pool:
            return _nearest(placed(self._record, as_table(X), pool), self._centres)


def segments(model: Any, n_segments: int | None = None) -> Segments:
    """Group the training rows by k-means in the learned space, and describe each group.

    Parameters
    ----------
    model : FARMClassifier, FARMRegressor, FARMMetric or FARMAdapter
        Fitted. An adapter's rules are made of its carried columns.
    n_segments : int, optional
        By default the number from 2 to 10 whose groups stand apart best, by their silhouette.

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
    return segments_of(searchable(model, "segments"), n_segments)


def segments_of(record: Model | TableMetric | Adapter, count: int | None) -> Segments:
    if (row_store := record.row_store) is None:
        raise InputError("This adapter stores no rows to group. Add some with add_rows.")
    points = row_store.points
    centres = _centres(points, count)
    labels, conditions, lines = _nearest(points, centres), conditions_of(record), []
    for segment in (used := np.unique(labels)):
        rows, rule = np.flatnonzero(labels == segment), find_rule(conditions, labels == segment)
        lines.append(
            {"size": len(rows), "share": len(rows) / len(points)}
            | mean_target(record, rows)
            | {"typical": row_store.row_ids[typical_rows(points, rows, 1)[0]], "rule": rule.text}
            | (
                {"precision": rule.precision, "recall": rule.recall}
                if rule.text
                else {"precision": np.nan, "recall": np.nan}
            )
        )
    summary = pd.DataFrame(lines)
    is_comparable = "mean" in summary and ("label" not in summary or summary["label"].nunique() < 2)
    summary = summary.sort_values(
        "mean" if is_comparable else "size", ascending=False, kind="stable"
    )
    order = summary.index.to_numpy()
    labels = np.argsort(order)[used.searchsorted(labels)]
    summary.index = pd.RangeIndex(len(summary), name="segment")
    return Segments(labels, summary, centres[used[order]], record)


def _centres(points: Array, count: int | None) -> Array:
    sample = points[np.random.default_rng(0).permutation(len(points))[:_FITTED_ROWS]]
    most = min(len(np.unique(sample.round(3), axis=0)), MOST_SEGMENTS)
    if count is not None and (
        isinstance(count, bool) or not isinstance(count, Integral) or not 1 <= count <= most
    ):
        why = " The rows are too few or too alike for more." * (most < MOST_SEGMENTS)
        raise InputError(f"The number of segments must be from 1 to {most}, not {count!r}.{why}")

    def fitted(k: int) -> Array:
        return np.asarray(KMeans(k, n_init=10, random_state=0).fit(sample).cluster_centers_)

    # A silhouette needs more rows than groups.
    tried = [count] if count else [k for k in _TRIED if k <= min(most, len(sample) - 1)] or [1]
    with threads(1), openmp_threads(1):
        if len(tried) == 1:
            return fitted(tried[0])
        scored = sample[:_SCORED_ROWS]
        distances = pairwise_distances(scored)

        def silhouette(centres: Array) -> float:
            labels = _nearest(scored, centres)
            return (
                silhouette_score(distances, labels, metric="precomputed") if np.ptp(labels) else -1
            )

        found = list(map(fitted, tried))
        scores = np.array(list(map(silhouette, found)))
    return found[int(np.flatnonzero(scores >= scores.max() - _TIE * abs(scores.max()))[-1])]


def _nearest(points: Array, centres: Array) -> Array:
    return Index.of(centres).nearest(points, 1)[1][:, 0]
