"""Whether held-out rows do better than they would if the labels were shuffled."""

import numpy as np

from farmetric._core.arrays import Array

# Two rows are often each other's neighbours, and a tuned fit is the best of several, so shuffled
# labels pass the usual two standard errors too often.
_STANDARD_ERRORS = 3.0
N_NEIGHBOURS = 12

NO_BETTER = (
    "On held-out rows the learned metric does no better than chance, so the kept columns and "
    "their relations may all be noise. The columns may say nothing about the target, or the rows "
    "may be too few to tell."
)


def vote_beats_chance(neighbours: Array, truth: Array, clusters: Array) -> bool:
    """Whether rows' nearest neighbours have their class more often than another row's would.

    An error rate cannot tell: with a rare class, a useful vote still errs more than guessing does.
    """
    neighbours, count = neighbours[:, :N_NEIGHBOURS], max(neighbours.max(), truth.max()) + 1
    say = 1 / np.arange(1, neighbours.shape[1] + 1)
    actual = np.bincount(truth, minlength=count) / len(truth)
    voted = np.bincount(neighbours.ravel(), np.tile(say, len(truth)), count) / len(truth)
    leads = ((neighbours == truth[:, None]) - actual[neighbours]) @ say
    return is_clearly_positive(leads - voted[truth] + voted @ actual, clusters)


def is_clearly_positive(values: Array, clusters: Array) -> bool:
    return bool(values.mean() > _STANDARD_ERRORS * standard_error(values, clusters) + 1e-9)


def standard_error(values: Array, clusters: Array) -> float:
    """Of the mean, where the values of one cluster go together."""
    return float(np.linalg.norm(np.bincount(clusters, values - values.mean()))) / len(values)
