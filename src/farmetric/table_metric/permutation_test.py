"""Test whether held-out rows are predicted better than they would be under shuffled labels.

No labels are actually shuffled. The statistic is centred on its expectation under permutation, and
compared with its cluster-robust standard error.
"""

import numpy as np

from farmetric._core.arrays import Array

# The test looks at so many of each row's nearest neighbours.
N_TESTED_NEIGHBOURS = 12

CHANCE_WARNING = (
    "On held-out rows the learned metric does no better than chance, so the kept columns and "
    "their relations may all be noise. The columns may say nothing about the target, or the rows "
    "may be too few to tell."
)


def vote_beats_chance(neighbours: Array, truth: Array, clusters: Array) -> bool:
    """Tell whether rows share their neighbours' class more often than under shuffled labels.

    ``neighbours`` holds the class codes of each row's neighbours, the nearest first. ``truth`` and
    ``clusters`` hold each row's own class and its group.

    An error rate would not do: with a rare class, a useful vote still errs more than guessing does.
    """
    n_classes = max(neighbours.max(), truth.max()) + 1
    n_rows = len(truth)
    neighbours = neighbours[:, :N_TESTED_NEIGHBOURS]
    rank_weights = 1 / np.arange(1, neighbours.shape[1] + 1)
    class_shares = np.bincount(truth, minlength=n_classes) / n_rows
    mean_votes = np.bincount(neighbours.ravel(), np.tile(rank_weights, n_rows), n_classes) / n_rows
    # The matches are centred twice: on what these neighbours would give a random row, and on what
    # random neighbours would give this row.
    excess_matches = ((neighbours == truth[:, None]) - class_shares[neighbours]) @ rank_weights
    centred = excess_matches - mean_votes[truth] + mean_votes @ class_shares
    return is_significantly_positive(centred, clusters)


def is_significantly_positive(
    values: Array, clusters: Array, *, n_standard_errors: float = 3.0
) -> bool:
    """Tell whether the mean of the values exceeds zero by so many standard errors.

    Shuffled labels pass the usual two standard errors too often, because two rows are often each
    other's neighbours, and a tuned fit is the best of several.
    """
    return bool(values.mean() > n_standard_errors * standard_error(values, clusters) + 1e-9)


def standard_error(values: Array, clusters: Array) -> float:
    """Return the cluster-robust standard error of the mean, given each value's cluster code."""
    cluster_residuals = np.bincount(clusters, values - values.mean())
    return float(np.linalg.norm(cluster_residuals)) / len(values)
