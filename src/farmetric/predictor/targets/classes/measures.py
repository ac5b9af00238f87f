"""These functions measure how well probabilities classify, rank and are calibrated.

Those for one class take three arrays of shape (n_rows,): the predicted ``probabilities`` of the
class, the mask ``is_positive`` of the rows that belong to it, and the rows' ``weights``.
"""

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from farmetric._core.arrays import Array
from farmetric.predictor.targets.scores import Z_95, weighted_mean

_N_DECILES = 10


def class_scores(
    probabilities: Array, truth: Array, positive: int | None, weights: Array
) -> dict[str, float]:
    """Return the scores of probabilities of shape (n_rows, n_classes), by name.

    ``truth`` and ``positive`` are positions among the columns. A true class past the last column
    was not seen in training. It counts as an error, and is left out of the log loss.
    """
    predicted = probabilities.argmax(axis=1)
    is_correct = predicted == truth
    class_totals = np.bincount(truth, weights)
    seen_rows = np.flatnonzero(truth < probabilities.shape[1])
    log_losses = -np.log(probabilities[seen_rows, truth[seen_rows]])
    scores = {
        "accuracy": weighted_mean(is_correct, weights),
        "balanced_accuracy": weighted_mean(is_correct, weights / class_totals[truth]),
        "log_loss": weighted_mean(log_losses, weights[seen_rows]),
    }
    if positive is None:
        confidences = probabilities.max(axis=1)
        return scores | {"calibration_error": _calibration_error(confidences, is_correct, weights)}
    return scores | _positive_class_scores(
        probabilities[:, positive], truth == positive, predicted == positive, weights
    )


def _positive_class_scores(
    probabilities: Array, is_positive: Array, is_flagged: Array, weights: Array
) -> dict[str, float]:
    """Score one class against the rest. ``is_flagged`` marks the rows predicted to be of it."""
    auc = average_precision = lift = np.nan
    if _has_both_classes(is_positive):
        auc = roc_auc_score(is_positive, probabilities, sample_weight=weights)
        average_precision = average_precision_score(
            is_positive, probabilities, sample_weight=weights
        )
        top_decile_recall = np.interp(1 / _N_DECILES, *gains(probabilities, is_positive, weights))
        lift = top_decile_recall * _N_DECILES
    return {
        "calibration_error": _calibration_error(probabilities, is_positive, weights),
        "auc": auc,
        "average_precision": average_precision,
        "precision": weighted_mean(is_positive[is_flagged], weights[is_flagged]),
        "recall": weighted_mean(is_flagged[is_positive], weights[is_positive]),
        "lift": lift,
    }


def _has_both_classes(is_positive: Array) -> bool:
    return bool(is_positive.any() and not is_positive.all())


def gains(probabilities: Array, is_positive: Array, weights: Array) -> tuple[Array, Array]:
    """Return the cumulative gains curve: the shares of all rows and of the positive rows.

    Rows are taken from the most probable down, and tied rows enter together. Both start at 0.
    """
    ranks = np.unique(-probabilities, return_inverse=True)[1]
    row_totals = np.append(0, np.cumsum(np.bincount(ranks, weights)))
    positive_totals = np.append(0, np.cumsum(np.bincount(ranks, weights * is_positive)))
    return row_totals / row_totals[-1], positive_totals / (positive_totals[-1] or 1)


def reliability(
    probabilities: Array, is_positive: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """Return the weight, the mean probability and the observed rate of each decile of the rows.

    Ties can merge deciles.
    """
    edges = np.quantile(probabilities, np.arange(1, _N_DECILES) / _N_DECILES)
    deciles = np.unique(np.searchsorted(edges, probabilities), return_inverse=True)[1]
    totals = np.bincount(deciles, weights)
    mean_probabilities = np.bincount(deciles, weights * probabilities) / totals
    observed_rates = np.bincount(deciles, weights * is_positive) / totals
    return totals, mean_probabilities, observed_rates


def _calibration_error(probabilities: Array, is_positive: Array, weights: Array) -> float:
    """Return the expected calibration error over deciles."""
    totals, mean_probabilities, observed_rates = reliability(probabilities, is_positive, weights)
    return weighted_mean(np.abs(mean_probabilities - observed_rates), totals)


def placements(probabilities: Array, is_positive: Array, weights: Array) -> Array:
    """Return DeLong's placement values, whose weighted mean in either class is the AUC.

    A row's value is the share of the other class that it is correctly ranked against. A tie
    counts a half.
    """
    ranks = np.unique(probabilities, return_inverse=True)[1]
    share_below = np.empty(len(probabilities))
    for in_class in is_positive, ~is_positive:
        other_totals = np.bincount(ranks, weights * ~in_class)
        share_below_rank = (np.cumsum(other_totals) - other_totals / 2) / other_totals.sum()
        share_below[in_class] = share_below_rank[ranks[in_class]]
    return np.asarray(np.where(is_positive, share_below, 1 - share_below))


def has_clearly_higher_auc(ours: Array, theirs: Array, is_positive: Array, weights: Array) -> bool:
    """Tell whether our probabilities rank better than theirs, by DeLong's paired test at 95%."""
    if not _has_both_classes(is_positive):
        return False
    advantages = placements(ours, is_positive, weights) - placements(theirs, is_positive, weights)
    lead = weighted_mean(advantages[is_positive], weights[is_positive])
    variance = 0.0
    for in_class in is_positive, ~is_positive:
        n_rows = in_class.sum()
        squares = np.sum((weights[in_class] * (advantages[in_class] - lead)) ** 2)
        variance += squares / weights[in_class].sum() ** 2 * n_rows / max(1, n_rows - 1)
    # With a variance of 0, rounding alone must not make a lead.
    return bool(lead > Z_95 * variance**0.5 + 1e-12)
