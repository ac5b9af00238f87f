"""The scores of a method's answers, and whether its lead over another could be chance."""

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from farmetric._core.arrays import Array
from farmetric.predictor.stack import COVERAGE

FARM, PLAIN, LINEAR, MAJORITY, MEAN = "FARM", "plain k-NN", "linear model", "majority class", "mean"
# What a person calls each measure.
NAMES = {
    "auc": "AUC",
    "average_precision": "average precision",
    "lift": "lift in the top tenth",
    "precision": "precision",
    "recall": "recall",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
    "calibration_error": "calibration error",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "coverage": f"inside the {COVERAGE:.0%} range",
}
STANDARD_ERRORS = 1.96
_TENTHS = 10


def class_scores(
    probabilities: Array, truth: Array, positive: int | None, weights: Array
) -> dict[str, float]:
    """A truth past the last column is a label that the method never saw."""
    guesses, sizes = probabilities.argmax(axis=1), np.bincount(truth, weights)
    correct, known = guesses == truth, np.flatnonzero(truth < probabilities.shape[1])
    scores = {
        "accuracy": _mean(correct, weights),
        "balanced_accuracy": _mean(correct, weights / sizes[truth]),
        "log_loss": _mean(-np.log(probabilities[known, truth[known]]), weights[known]),
    }
    if positive is None:
        sure = probabilities.max(axis=1)
        return scores | {"calibration_error": _calibration_error(sure, correct, weights)}
    risks, hits, flagged = probabilities[:, positive], truth == positive, guesses == positive
    both = hits.any() and not hits.all()
    return scores | {
        "calibration_error": _calibration_error(risks, hits, weights),
        "auc": roc_auc_score(hits, risks, sample_weight=weights) if both else np.nan,
        "average_precision": average_precision_score(hits, risks, sample_weight=weights)
        if both
        else np.nan,
        "precision": _mean(hits[flagged], weights[flagged]),
        "recall": _mean(flagged[hits], weights[hits]),
        "lift": np.interp(1 / _TENTHS, *gains(risks, hits, weights)) * _TENTHS if both else np.nan,
    }


def number_scores(estimates: Array, truth: Array, weights: Array) -> dict[str, float]:
    errors = estimates - truth
    # Dividing first keeps the squares of any unit in range.
    unit = np.abs(errors).max() or 1.0
    square, scaled = _mean((errors / unit) ** 2, weights), truth / unit
    variance = _mean((scaled - _mean(scaled, weights)) ** 2, weights)
    r2 = 1 - square / variance if np.ptp(truth) else np.nan
    return {"rmse": float(unit * square**0.5), "mae": _mean(np.abs(errors), weights), "r2": r2}


def _mean(values: Array, weights: Array) -> float:
    return float(np.average(values, weights=weights)) if len(values) else np.nan


def gains(risks: Array, hits: Array, weights: Array) -> tuple[Array, Array]:
    """The share of the rows, riskiest first, and that of the hits among them. Ties go together."""
    places = np.unique(-risks, return_inverse=True)[1]
    rows, found = (
        np.append(0, np.cumsum(np.bincount(places, each))) for each in (weights, weights * hits)
    )
    return rows / rows[-1], found / (found[-1] or 1)


def reliability(risks: Array, hits: Array, weights: Array) -> tuple[Array, Array, Array]:
    """For each tenth of the rows by risk: their weight, their mean risk and their rate of hits."""
    cuts = np.quantile(risks, np.arange(1, _TENTHS) / _TENTHS)
    places = np.unique(np.searchsorted(cuts, risks), return_inverse=True)[1]
    sizes, said, seen = (np.bincount(places, weights * each) for each in (1, risks, hits))
    return sizes, said / sizes, seen / sizes


def _calibration_error(risks: Array, hits: Array, weights: Array) -> float:
    sizes, said, seen = reliability(risks, hits, weights)
    return _mean(np.abs(said - seen), sizes)


def clearly_beats(
    ours: Array, theirs: Array, truth: Array, measure: str, positive: int | None, weights: Array
) -> bool:
    """A paired test at 95%: DeLong's for AUC, and McNemar's for accuracy."""
    if measure == "auc":
        hits = truth == positive
        if hits.all() or not hits.any():
            return False
        wins = placements(ours[:, positive], hits, weights) - placements(
            theirs[:, positive], hits, weights
        )
        lead = _mean(wins[hits], weights[hits])
        variance = sum(
            np.sum((weights[side] * (wins[side] - lead)) ** 2)
            / weights[side].sum() ** 2
            * side.sum()
            / max(1, side.sum() - 1)
            for side in (hits, ~hits)
        )
        return bool(lead > STANDARD_ERRORS * variance**0.5 + 1e-12)
    if measure == "rmse":
        unit = np.abs(theirs - truth).max() or 1.0
        wins = ((theirs - truth) / unit) ** 2 - ((ours - truth) / unit) ** 2
    else:
        wins = (ours.argmax(axis=1) == truth).astype(float) - (theirs.argmax(axis=1) == truth)
        if measure == "balanced_accuracy":
            wins /= np.bincount(truth, weights)[truth]
    return bool(wins @ weights > STANDARD_ERRORS * np.linalg.norm(wins * weights))


def placements(risks: Array, hits: Array, weights: Array) -> Array:
    """For each row, the share of the other class's rows that it is rightly ranked against."""
    places, below = np.unique(risks, return_inverse=True)[1], np.empty(len(risks))
    for side in hits, ~hits:
        others = np.bincount(places, weights * ~side)
        below[side] = ((np.cumsum(others) - others / 2) / others.sum())[places[side]]
    return np.asarray(np.where(hits, below, 1 - below))
