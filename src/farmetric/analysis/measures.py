"""The scores of a method's answers, and whether its lead over another could be chance."""

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score, roc_auc_score

from farmetric.arrays import Array
from farmetric.model.stack import COVERAGE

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
_STANDARD_ERRORS = 1.96
_TENTHS = 10


def class_scores(probabilities: Array, truth: Array, positive: int | None) -> dict[str, float]:
    """A truth past the last column is a label that the method never saw."""
    guesses, sizes = probabilities.argmax(axis=1), np.bincount(truth)
    correct, known = guesses == truth, np.flatnonzero(truth < probabilities.shape[1])
    scores = {
        "accuracy": float(correct.mean()),
        "balanced_accuracy": float(np.average(correct, weights=1 / sizes[truth])),
        "log_loss": -np.log(probabilities[known, truth[known]]).mean() if len(known) else np.nan,
    }
    if positive is None:
        return scores | {
            "calibration_error": _calibration_error(probabilities.max(axis=1), correct)
        }
    risks, hits, flagged = probabilities[:, positive], truth == positive, guesses == positive
    both = hits.any() and not hits.all()
    return scores | {
        "calibration_error": _calibration_error(risks, hits),
        "auc": roc_auc_score(hits, risks) if both else np.nan,
        "average_precision": average_precision_score(hits, risks) if both else np.nan,
        "precision": hits[flagged].mean() if flagged.any() else np.nan,
        "recall": flagged[hits].mean() if hits.any() else np.nan,
        "lift": np.interp(1 / _TENTHS, *gains(risks, hits)) * _TENTHS if both else np.nan,
    }


def number_scores(estimates: Array, truth: Array) -> dict[str, float]:
    errors = estimates - truth
    # Dividing first keeps the squares of any unit in range.
    unit = np.abs(errors).max() or 1.0
    rmse, spread = unit * np.sqrt(np.mean((errors / unit) ** 2)), unit * np.std(truth / unit)
    r2 = 1 - (rmse / spread) ** 2 if np.ptp(truth) else np.nan
    return {"rmse": float(rmse), "mae": float(np.abs(errors).mean()), "r2": float(r2)}


def gains(risks: Array, hits: Array) -> tuple[Array, Array]:
    """The share of the rows, riskiest first, and that of the hits among them. Ties go together."""
    places = np.unique(-risks, return_inverse=True)[1]
    rows, found = (np.append(0, np.cumsum(np.bincount(places, each))) for each in (None, hits))
    return rows / rows[-1], found / max(found[-1], 1)


def reliability(risks: Array, hits: Array) -> tuple[Array, Array, Array]:
    """For each tenth of the rows by risk: their number, their mean risk and their rate of hits."""
    cuts = np.quantile(risks, np.arange(1, _TENTHS) / _TENTHS)
    places = np.unique(np.searchsorted(cuts, risks), return_inverse=True)[1]
    sizes = np.bincount(places)
    return sizes, np.bincount(places, risks) / sizes, np.bincount(places, hits) / sizes


def _calibration_error(risks: Array, hits: Array) -> float:
    sizes, said, seen = reliability(risks, hits)
    return float(np.average(np.abs(said - seen), weights=sizes))


def clearly_beats(
    ours: Array, theirs: Array, truth: Array, measure: str, positive: int | None
) -> bool:
    """A paired test at 95%: DeLong's for AUC, and McNemar's for accuracy."""
    if measure == "auc":
        hits = truth == positive
        if hits.all() or not hits.any():
            return False
        wins = _placements(ours[:, positive], hits) - _placements(theirs[:, positive], hits)
        variance = sum(wins[side].var() / max(1, side.sum() - 1) for side in (hits, ~hits))
        return bool(wins[hits].mean() > _STANDARD_ERRORS * variance**0.5 + 1e-12)
    if measure == "rmse":
        unit = np.abs(theirs - truth).max() or 1.0
        wins = ((theirs - truth) / unit) ** 2 - ((ours - truth) / unit) ** 2
    else:
        wins = (ours.argmax(axis=1) == truth).astype(float) - (theirs.argmax(axis=1) == truth)
        if measure == "balanced_accuracy":
            wins /= np.bincount(truth)[truth]
    return bool(wins.sum() > _STANDARD_ERRORS * np.linalg.norm(wins))


def _placements(risks: Array, hits: Array) -> Array:
    """For each row, the share of the other class's rows that it is rightly ranked against."""
    below = rankdata(risks)
    for side in hits, ~hits:
        below[side] = (below[side] - rankdata(risks[side])) / np.sum(~side)
    return np.asarray(np.where(hits, below, 1 - below))
