"""Price the differences between subjects and their comparables, by a model's column effects.

The effects are additive on the scale of their link, so equal cells get no adjustment. With
differences of Shapley values they would. Under a log link, an adjustment's size also depends on the
other columns.
"""

import numpy as np
from scipy.special import exprel

from farmetric._core.arrays import Array, dense
from farmetric._core.memory import rows_per_block
from farmetric.data.tables import Table
from farmetric.numerics.threads import blocks
from farmetric.predictor.model import Model
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.targets import Numbers

# Encoded values that differ by less than this are equal, apart from rounding.
_TOLERANCE = 1e-6


def column_effects(model: Model) -> Effects | None:
    """Return the effects by which the model adjusts its neighbours. Format 1 has none."""
    neighbours = model.ensemble.neighbours
    return neighbours.effects if isinstance(neighbours, Neighbours) else None


def effect_differences(model: Model, subjects: Table, comparables: Array, is_given: Array) -> Array:
    """Return how much more each subject is worth than each comparable, for each kept column.

    ``comparables`` holds positions among the stored rows, with a line for each subject. A column
    that is not ``is_given`` counts as equal. The result is in the target's unit, and has the shape
    (n_subjects, n_comparables, n_kept_columns).
    """
    n_subjects, n_comparables = comparables.shape
    differences = np.empty((n_subjects, n_comparables, len(is_given)))
    block_rows = rows_per_block(8 * n_comparables * len(model.columns.encoding.groups))
    for block in blocks(n_subjects, block_rows):
        subject_values = dense(model.encode(subjects.take(block)).values)
        stored_values = dense(model.encode(model.rows.table(comparables[block].ravel())).values)
        by_pair = _differences(
            model, subject_values.repeat(n_comparables, axis=0), stored_values, is_given
        )
        differences[block] = by_pair.reshape(-1, n_comparables, len(is_given))
    return differences


def _differences(model: Model, subjects: Array, comparables: Array, is_given: Array) -> Array:
    """Return the differences within each pair of encoded rows, with a column for each kept one."""
    effects = column_effects(model)
    assert effects is not None
    assert isinstance(model.target, Numbers)
    encoding = model.value_encoding
    first_values = encoding.groups.searchsorted(encoding.sources)
    differs = np.logical_or.reduceat(np.abs(subjects - comparables) > _TOLERANCE, first_values, 1)

    comparable_scores = _scores_by_column(model, effects, comparables)
    differences = _scores_by_column(model, effects, subjects) - comparable_scores
    differences[~(differs & is_given)] = 0
    if effects.link == "log":
        # The effects multiply. This one factor makes the columns add up to the change of the mean.
        comparable_means = effects.mean(comparable_scores.sum(axis=1) + effects.intercept)
        differences *= (comparable_means * exprel(differences.sum(axis=1)))[:, None]
    return np.asarray(differences * model.target.unit)


def _scores_by_column(model: Model, effects: Effects, values: Array) -> Array:
    """Return each column's score. That of the time continues past training, as the model does."""
    scores = effects.scores_by_column(values)
    trend = model.ensemble.trend
    if trend is not None:
        encoding = model.value_encoding
        column = encoding.sources.searchsorted(encoding.groups[trend.axis.position])
        slope = trend.slope[0] * (1 - trend.unused_share)
        scores[:, column] += slope * trend.axis.horizons(values)
    return scores
