"""Choose, adjust and weigh the comparables of some subjects."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import with_notes
from farmetric._core.wording import quote
from farmetric.data.tables import Table, as_table
from farmetric.data.tables.matrix import sample_rows
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.capabilities import StoresRows
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Numbers
from farmetric.questions.comparables.adjustments import column_effects, effect_differences
from farmetric.questions.comparables.subjects import (
    warn_of_far_cells,
    with_valuation_times,
)
from farmetric.questions.imputation import with_blank_columns
from farmetric.questions.similar.lookup import Lookup, Nearest, given_columns, query_table
from farmetric.search.index import Index

# A comparable is poor if it is farther, or more heavily adjusted, than this share of the stored
# rows' own comparables.
USUAL_SHARE = 0.95
# Appraisers accept a gross adjustment up to this share of the price, whatever is usual.
_ACCEPTED_GROSS_SHARE = 0.25
# This many stored rows are valued to find what is usual, and the shrinkage.
CALIBRATION_ROWS = 500


@dataclass(frozen=True, eq=False)
class Valuations:
    """These are the comparables of some subjects. An array's first axis is the subjects.

    Attributes
    ----------
    valuer : Valuer
    subjects : Table
        The subjects' cells. They may lack some of the kept columns.
    nearest : Nearest
        The comparables. Where a subject has too few, the rest have the index -1 and no weight.
    adjustments : ndarray of shape (n_subjects, n_comparables, n_kept_columns)
    stored_rows : ndarray of int or None
        The subjects' own positions, if they are stored rows.
    """

    valuer: "Valuer"
    subjects: Table
    nearest: Nearest
    adjustments: Array
    stored_rows: Array | None = None

    @cached_property
    def labels(self) -> Array:
        """Return the comparables' targets."""
        return np.asarray(self.valuer.model.target.values[self.nearest.indices])

    @cached_property
    def adjusted(self) -> Array:
        """Return the comparables' targets plus their adjustments."""
        return np.asarray(self.labels + self.adjustments.sum(axis=2))

    @cached_property
    def weights(self) -> Array:
        """Return the comparables' weights, which add up to 1 for each subject."""
        return _inverse_distance_weights(self.nearest.distances)

    @cached_property
    def gross(self) -> Array:
        """Return the sum of each comparable's adjustments, without their signs."""
        return np.asarray(np.abs(self.adjustments).sum(axis=2))

    @cached_property
    def is_distant(self) -> Array:
        """Mark the comparables that are unusually far from their subjects."""
        return self.nearest.distances > self.valuer.usual_distance

    @cached_property
    def is_heavily_adjusted(self) -> Array:
        """Mark the comparables whose gross adjustment is too large a share of their target."""
        limit = self.valuer.max_gross_share
        return (
            np.zeros(self.gross.shape, bool) if limit is None else self.gross > limit * self.labels
        )

    def frame(self) -> pd.DataFrame:
        """Return the result of `similar`, with a line for each comparable."""
        figures = {
            "weight": self.weights,
            "adjusted": self.adjusted,
            "poor": self.is_distant | self.is_heavily_adjusted,
        }
        for position, name in enumerate(self.valuer.model.columns.encoding.names):
            figures[f"adjustment_{name}"] = self.adjustments[..., position]
        return self.valuer.lookup.frame(self.nearest, figures)


@dataclass(frozen=True, eq=False)
class Valuer:
    """A valuer values subjects from ``count`` of the stored rows that its ``lookup`` searches.

    Attributes
    ----------
    model : Model
        A regressor's record.
    lookup : Lookup
    count : int
    shrinkage : float
        The share of the column effects' differences that is applied, except for the time.
    usual_distance : float
        The distance beyond which a comparable is poor.
    max_gross_share : float or None
        The gross adjustment, as a share of its target, beyond which a comparable is poor. It is
        None if some targets are not positive, so that such a share means nothing.
    """

    model: Model
    lookup: Lookup
    count: int
    shrinkage: float = 1.0
    usual_distance: float = np.inf
    max_gross_share: float | None = None

    @classmethod
    def of(cls, lookup: Lookup, count: int, pool: ThreadPool) -> Self:
        """Calibrate a valuer on stored rows, or refuse a model that is no regressor."""
        model = _regressor(lookup.record)
        is_valid = _has_valid_target(model)
        lookup = replace(lookup, index=lookup.index.restricted_to(is_valid))
        if not len(lookup.index.eligible):
            raise InputError("No stored row that passes the filter has a target to value from.")

        valuer = cls(model, lookup, count)
        valuer = replace(valuer, shrinkage=valuer._fit_shrinkage(is_valid, pool))
        return valuer._with_limits(np.flatnonzero(is_valid), pool)

    def of_stored(self, rows: Array, pool: ThreadPool) -> Valuations:
        """Value the stored rows at these positions. No row is its own comparable."""
        nearest = self.lookup.nearest_to_stored(rows, self.count, pool)
        return replace(self._adjust(self.model.rows.table(rows), nearest), stored_rows=rows)

    @with_notes
    def of_new(self, X: Any, pool: ThreadPool) -> Valuations:
        """Value new rows. One without a time is valued at the latest training time."""
        table = query_table(X)
        ids = self.model.query_ids(X, table)
        table = with_valuation_times(self.model, table)
        if not given_columns(self.model, table).all():
            warn_of_far_cells(self.model, table, ids)
        return self._adjust(table, self.lookup.nearest_to_new(table, ids, self.count, pool))

    def of_variant(self, row: pd.DataFrame, exclude: Array | None, pool: ThreadPool) -> Valuations:
        """Value one row with all the kept columns. ``exclude`` has a stored row not to use."""
        table = as_table(row)
        points = self.model.embed(table, pool, quiet=True)
        nearest = self.lookup.nearest_to_points(row.index, points, self.count, pool, exclude)
        return self._adjust(table, nearest)

    @cached_property
    def _is_time(self) -> Array:
        """Mark the kept column that holds the time, if there is one."""
        return np.array([name == self.model.time_column for name in self.model.rows.names])

    def _adjust(self, subjects: Table, nearest: Nearest) -> Valuations:
        is_given = given_columns(self.model, subjects)
        has_none = (nearest.indices < 0).all(axis=1)
        if has_none.any():
            alone = quote(nearest.ids[has_none.argmax()])
            raise InputError(f"No stored row passes the filter except {alone} itself.")
        complete = with_blank_columns(self.model, subjects)
        differences = effect_differences(self.model, complete, nearest.indices.clip(0), is_given)
        shares = np.where(self._is_time, 1, self.shrinkage)
        return Valuations(self, subjects, nearest, differences * shares)

    def _with_limits(self, valid_rows: Array, pool: ThreadPool) -> Self:
        """Return the valuer with the limits of a good comparable, which no filter changes."""
        sample = valid_rows[sample_rows(len(valid_rows), CALIBRATION_ROWS)]
        unfiltered = replace(self.lookup, index=Index(self.model.points, valid_rows))
        usual = replace(self, lookup=unfiltered).of_stored(sample, pool)
        is_found = usual.nearest.indices >= 0
        distance = float(np.quantile(usual.nearest.distances[is_found], USUAL_SHARE))
        if self.model.target.values[valid_rows].min() <= 0:
            return replace(self, usual_distance=distance)
        gross_share = float(
            np.quantile(usual.gross[is_found] / usual.labels[is_found], USUAL_SHARE)
        )
        gross_share = max(round(gross_share, 2), _ACCEPTED_GROSS_SHARE)
        return replace(self, usual_distance=distance, max_gross_share=gross_share)

    def _fit_shrinkage(self, is_valid: Array, pool: ThreadPool) -> float:
        """Return the share of the adjustments that brings stored rows nearest to their estimates.

        Between similar rows, differences in the effects are mostly estimation noise. Out-of-fold
        estimates show how much. The rows' targets would not, since the effects were fitted to them.
        """
        out_of_fold = self.model.out_of_fold
        eligible = self.lookup.index.eligible
        if out_of_fold is None:
            return 1.0
        # The only eligible row would have no comparable.
        has_comparable = (len(eligible) > 1) | (out_of_fold.rows != eligible[0])
        usable = np.flatnonzero(is_valid[out_of_fold.rows] & has_comparable)
        sampled = usable[sample_rows(len(usable), CALIBRATION_ROWS)]
        if not len(sampled):
            return 1.0
        valuations = self.of_stored(out_of_fold.rows[sampled], pool)
        unshrunk = np.vecdot(valuations.weights, valuations.adjusted)
        shrinkable = valuations.adjustments[..., ~self._is_time].sum(axis=2)
        adjustments = np.vecdot(valuations.weights, shrinkable)
        residuals = out_of_fold.predictions[sampled, 0] - (unshrunk - adjustments)
        adjustments -= adjustments.mean()
        if not adjustments.any():
            return 1.0
        return float(np.clip(adjustments @ residuals / (adjustments @ adjustments), 0, 1))


def _regressor(record: StoresRows) -> Model:
    """Return the record if its comparables can be adjusted, or raise an InputError."""
    if not (isinstance(record, Model) and isinstance(record.target, Numbers)):
        raise InputError(
            "Only a regressor's neighbours can be adjusted. Fit one to a numeric target, such as "
            "a price."
        )
    if column_effects(record) is None:
        raise InputError("This model is of an early release, and has no adjustments. Fit it again.")
    return record


def _has_valid_target(model: Model) -> Array:
    """Mark the stored rows whose target is no outlier or sentinel, and that were given weight."""
    target = model.target
    assert isinstance(target, Numbers)
    is_valid = (target.values >= target.low) & (target.values <= target.high)
    is_valid &= ~np.isin(target.values, target.sentinels)
    # The target's own weights would not do, since a fit moves a duplicate's weight to its original.
    given_weights = model.fit_arguments.weights
    return np.asarray(is_valid if given_weights is None else is_valid & (given_weights > 0))


def _inverse_distance_weights(distances: Array, min_distance: float = 1e-6) -> Array:
    """Weigh by the inverse distance. Duplicates of the subject share nearly all the weight."""
    weights = 1 / np.maximum(distances, min_distance)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
