"""Scores within the groups that a column makes, each with its 95% interval."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtrit

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.tables.cells import native_kind
from farmetric.predictor.columns.directions import value_groups
from farmetric.scoring.measures import STANDARD_ERRORS, placements

MOST_SUBGROUPS = 1000
# A value, and the ends of its interval.
Estimate = tuple[float, float, float]
_UNKNOWN = np.nan, np.nan, np.nan


def subgroup_scores(predictions: pd.DataFrame, positive: object, by: pd.Series) -> pd.DataFrame:
    """From the ``predictions`` of an `Evaluation`. Numbers and dates are cut into fifths."""
    by = by.infer_objects()
    kind = native_kind(by.dtype) or "category"
    codes, names, is_ordered = value_groups(by, kind, ())
    sizes = np.bincount(codes)
    if (count := np.count_nonzero(sizes)) > MOST_SUBGROUPS:
        raise InputError(
            f"Column {quote(by.name)} has {count:,} different values, and the limit is "
            f"{MOST_SUBGROUPS:,} subgroups. Choose a column that groups the rows."
        )
    order = np.flatnonzero(sizes) if is_ordered else np.argsort(-sizes, kind="stable")[:count]
    lines = []
    for code in order:
        line = {"n_rows": sizes[code]}
        for name, estimate in estimates(predictions[codes == code], positive):
            line |= dict(zip([name, f"{name}_low", f"{name}_high"], estimate, strict=True))
        lines.append(line)
    return pd.DataFrame(lines, pd.Index([names[code] for code in order], name=by.name))


def estimates(rows: pd.DataFrame, positive: object) -> Iterator[tuple[str, Estimate]]:
    weights = np.asarray(rows.get("weight", np.ones(len(rows))))
    if "lower" in rows:
        truth, guess, lower, upper = (
            rows[["label", "prediction", "lower", "upper"]].to_numpy(float).T
        )
        errors = guess - truth
        unit = np.abs(errors).max() or 1.0
        yield "mean", _mean(truth, weights)
        yield "bias", _mean(errors, weights)
        yield "mae", _mean(np.abs(errors), weights, 0)
        square, low, high = unit * np.sqrt(_mean((errors / unit) ** 2, weights, 0))
        yield "rmse", (square, low, high)
        yield "coverage", _rate((lower <= truth) & (truth <= upper), weights)
        return
    if positive is not None:
        hits, flagged = (
            (rows[name] == positive).to_numpy(bool) for name in ("label", "prediction")
        )
        risks = rows["positive_probability"].to_numpy()
        yield "rate", _rate(hits, weights)
        yield "mean_probability", _mean(risks, weights, 0, 1)
        yield "flagged", _rate(flagged, weights)
        yield "auc", _auc(risks, hits, weights)
        yield "precision", _rate(hits[flagged], weights[flagged])
        yield "recall", _rate(flagged[hits], weights[hits])
    yield "accuracy", _rate(rows["correct"].to_numpy(), weights)


def _size(weights: Array) -> float:
    """Uneven weights count as fewer rows."""
    return float(weights.sum() ** 2 / (weights @ weights))


def _rate(hits: Array, weights: Array) -> Estimate:
    return (
        _wilson(float(hits @ weights / weights.sum()), _size(weights))
        if weights.any()
        else _UNKNOWN
    )


def _wilson(rate: float, size: float) -> Estimate:
    pull = STANDARD_ERRORS**2 / size
    centre, reach = rate + pull / 2, np.sqrt(pull * max(rate * (1 - rate), 0) + pull**2 / 4)
    return (
        rate,
        max(min((centre - reach) / (1 + pull), rate), 0),
        min(max((centre + reach) / (1 + pull), rate), 1),
    )


def _mean(values: Array, weights: Array, least: float = -np.inf, most: float = np.inf) -> Estimate:
    """Student's interval."""
    if not weights.any():
        return _UNKNOWN
    mean, size = float(np.average(values, weights=weights)), _size(weights)
    if size < 2:
        return mean, np.nan, np.nan
    error = np.linalg.norm(weights * (values - mean)) / weights.sum() * np.sqrt(size / (size - 1))
    reach = stdtrit(size - 1, 0.975) * error
    return mean, max(mean - reach, least), min(mean + reach, most)


def _auc(risks: Array, hits: Array, weights: Array) -> Estimate:
    """DeLong's interval on the scale of log odds, which cannot pass 0 or 1."""
    if not (weights[hits].any() and weights[~hits].any()):
        return _UNKNOWN
    wins, sizes = placements(risks, hits, weights), [_size(weights[x]) for x in (hits, ~hits)]
    auc = float(np.average(wins[hits], weights=weights[hits]))
    if min(sizes) < 2 or not 1e-9 < auc < 1 - 1e-9:
        # The rows then show no spread, and each of the rarer class counts as one trial.
        return _wilson(auc, min(sizes))
    variances = [np.average((wins[x] - auc) ** 2, weights=weights[x]) for x in (hits, ~hits)]
    error = np.sqrt(np.sum(np.divide(variances, np.subtract(sizes, 1)))) / (auc * (1 - auc))
    low, high = expit(logit(auc) + np.array([-1, 1]) * STANDARD_ERRORS * error)
    return auc, low, high
