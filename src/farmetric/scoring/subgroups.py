"""Score the rows within each value of a column, with 95% confidence intervals."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtrit

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.tables.cells import evident_kind
from farmetric.predictor.columns.directions import value_groups
from farmetric.predictor.targets.classes.measures import placements
from farmetric.predictor.targets.numbers.scores import error_unit
from farmetric.predictor.targets.scores import Z_95
from farmetric.scoring.decisions import row_weights


class Estimate(NamedTuple):
    """An estimate is a value with the ends of its 95% confidence interval."""

    value: float
    low: float
    high: float


_UNDEFINED = Estimate(np.nan, np.nan, np.nan)


def subgroup_scores(
    predictions: pd.DataFrame, positive: object, by: pd.Series, *, max_subgroups: int = 1000
) -> pd.DataFrame:
    """Return `Evaluation.subgroups`, given `Evaluation.predictions` and a value for each row.

    Numbers and dates are cut into quintiles. Unordered values are listed from the commonest down.
    """
    by = by.infer_objects()
    codes, names, is_ordered = value_groups(by, evident_kind(by), ())
    sizes = np.bincount(codes)
    n_subgroups = np.count_nonzero(sizes)
    if n_subgroups > max_subgroups:
        raise InputError(
            f"Column {quote(by.name)} has {n_subgroups:,} different values, and the limit is "
            f"{max_subgroups:,} subgroups. Choose a column that groups the rows."
        )
    order = np.flatnonzero(sizes) if is_ordered else np.argsort(-sizes, kind="stable")[:n_subgroups]

    lines = []
    for code in order:
        line = {"n_rows": sizes[code]}
        for name, estimate in scores_with_intervals(predictions[codes == code], positive):
            line[name] = estimate.value
            line[f"{name}_low"] = estimate.low
            line[f"{name}_high"] = estimate.high
        lines.append(line)
    return pd.DataFrame(lines, pd.Index([names[code] for code in order], name=by.name))


def scores_with_intervals(rows: pd.DataFrame, positive: object) -> Iterator[tuple[str, Estimate]]:
    """Yield by name the scores that the columns of some `Evaluation.predictions` allow."""
    weights = row_weights(rows)
    if "lower" in rows:
        yield from _range_estimates(rows, weights)
    if positive is not None:
        yield from _positive_class_estimates(rows, positive, weights)
    if "correct" in rows:
        yield "accuracy", _rate(rows["correct"].to_numpy(), weights)


def _range_estimates(rows: pd.DataFrame, weights: Array) -> Iterator[tuple[str, Estimate]]:
    """Yield the scores of predicted numbers and their ranges."""
    columns = rows[["label", "prediction", "lower", "upper"]].to_numpy(float)
    truth, predicted, lower, upper = columns.T
    errors = predicted - truth
    unit = error_unit(errors)
    mean_square = _mean((errors / unit) ** 2, weights, minimum=0)
    yield "mean", _mean(truth, weights)
    yield "bias", _mean(errors, weights)
    yield "mae", _mean(np.abs(errors), weights, minimum=0)
    yield "rmse", Estimate(*(unit * np.sqrt(mean_square)))
    yield "coverage", _rate((lower <= truth) & (truth <= upper), weights)


def _positive_class_estimates(
    rows: pd.DataFrame, positive: object, weights: Array
) -> Iterator[tuple[str, Estimate]]:
    """Yield the scores of the class with the label ``positive``."""
    is_positive = (rows["label"] == positive).to_numpy(bool)
    is_flagged = (rows["prediction"] == positive).to_numpy(bool)
    probabilities = rows["positive_probability"].to_numpy()
    yield "rate", _rate(is_positive, weights)
    yield "mean_probability", _mean(probabilities, weights, minimum=0, maximum=1)
    yield "flagged", _rate(is_flagged, weights)
    yield "auc", _auc(probabilities, is_positive, weights)
    yield "precision", _rate(is_positive[is_flagged], weights[is_flagged])
    yield "recall", _rate(is_flagged[is_positive], weights[is_positive])


def _effective_size(weights: Array) -> float:
    """Return Kish's effective sample size, by which uneven weights count as fewer rows."""
    return float(weights.sum() ** 2 / (weights @ weights))


def _rate(mask: Array, weights: Array) -> Estimate:
    """Estimate the weighted share of the rows in a mask."""
    if not weights.any():
        return _UNDEFINED
    rate = float(mask @ weights / weights.sum())
    return _wilson_interval(rate, _effective_size(weights))


def _wilson_interval(rate: float, size: float) -> Estimate:
    """Return a rate with Wilson's score interval, for a sample of this size."""
    shrinkage = Z_95**2 / size
    centre = rate + shrinkage / 2
    half_width = np.sqrt(shrinkage * max(rate * (1 - rate), 0) + shrinkage**2 / 4)
    low = (centre - half_width) / (1 + shrinkage)
    high = (centre + half_width) / (1 + shrinkage)
    # Despite rounding, the interval must hold the rate and lie between 0 and 1.
    return Estimate(rate, max(min(low, rate), 0), min(max(high, rate), 1))


def _mean(
    values: Array, weights: Array, minimum: float = -np.inf, maximum: float = np.inf
) -> Estimate:
    """Estimate a weighted mean, with Student's t interval clipped to the possible values."""
    if not weights.any():
        return _UNDEFINED
    mean = float(np.average(values, weights=weights))
    size = _effective_size(weights)
    if size < 2:
        return Estimate(mean, np.nan, np.nan)
    bessel_correction = np.sqrt(size / (size - 1))
    standard_error = np.linalg.norm(weights * (values - mean)) / weights.sum() * bessel_correction
    half_width = stdtrit(size - 1, 0.975) * standard_error
    return Estimate(mean, max(mean - half_width, minimum), min(mean + half_width, maximum))


def _auc(probabilities: Array, is_positive: Array, weights: Array) -> Estimate:
    """Estimate the AUC. DeLong's interval is taken on the logit scale, to stay within 0 and 1."""
    class_masks = [is_positive, ~is_positive]
    if not all(weights[mask].any() for mask in class_masks):
        return _UNDEFINED
    row_placements = placements(probabilities, is_positive, weights)
    auc = float(np.average(row_placements[is_positive], weights=weights[is_positive]))
    sizes = [_effective_size(weights[mask]) for mask in class_masks]
    if min(sizes) < 2 or not 1e-9 < auc < 1 - 1e-9:
        # The placements then have no variance, so each row of the rarer class counts as a trial.
        return _wilson_interval(auc, min(sizes))

    variances = [
        np.average((row_placements[mask] - auc) ** 2, weights=weights[mask]) for mask in class_masks
    ]
    standard_error = np.sqrt(np.sum(np.divide(variances, np.subtract(sizes, 1))))
    logit_error = standard_error / (auc * (1 - auc))
    low, high = expit(logit(auc) + np.array([-1, 1]) * Z_95 * logit_error)
    return Estimate(auc, low, high)
