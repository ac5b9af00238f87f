"""Set each pair's distance beside the distances of its records' other candidates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from farmetric._core.arrays import Array
from farmetric.linkage.candidates import Candidates


@dataclass(frozen=True, eq=False)
class Context:
    """The context of pairs has one row for each pair's first record, and one for its second.

    Attributes
    ----------
    distances, agreements : ndarray of shape (pairs,)
        The second are from `Comparer.agreements`.
    margins : ndarray of shape (2, pairs)
        How much nearer the pair is than the record's best other candidate. It is negative unless
        the pair is that record's best.
    contrasts : ndarray of shape (2, pairs)
        How much nearer it is than one of the record's last candidates, which is rarely a match.
        Unlike the margin, it stays large if the record has several matches.
    """

    distances: Array
    agreements: Array
    margins: Array
    contrasts: Array

    @classmethod
    def of(cls, candidates: Candidates, distances: Array, agreements: Array) -> Self:
        """Return the context of all the candidates."""
        nearest, second, background = candidates.smallest(
            distances, [0, 1, candidates.per_record - 2]
        )
        ends = candidates.ends
        # The sort that found the nearest may have rounded it.
        is_nearest = distances <= nearest[ends] + 1e-6
        margins = np.where(is_nearest, second[ends], nearest[ends]) - distances
        contrasts = _beyond_duplicates(background)[ends] - distances
        return cls(distances, agreements, margins, contrasts)

    @property
    def is_best_smoothed(self) -> Array:
        """Return the sign of the margins, smoothed over differences too small to mean much."""
        return np.asarray(np.tanh(self.margins / 0.03))

    def take(self, pairs: Array | slice) -> "Context":
        """Return the context of some of the pairs."""
        return Context(
            self.distances[pairs],
            self.agreements[pairs],
            self.margins[:, pairs],
            self.contrasts[:, pairs],
        )

    def of_first_records(self) -> "Context":
        """Return the context with each first record's values in place of the second's too."""
        return replace(self, margins=self.margins[[0, 0]], contrasts=self.contrasts[[0, 0]])


def _beyond_duplicates(
    backgrounds: Array, *, duplicates_below: float = 0.2, others_above: float = 0.33
) -> Array:
    """Replace the distance of a record's last candidates, where those too must be duplicates.

    An entity may have more records than a record has candidates. Its contrasts are then measured
    from a distance that is usual for non-matches. In a long table even non-matches come nearer than
    that, so only the very nearest are replaced, with a gradual change in between.
    """
    usual = 0.6
    raised = np.interp(backgrounds, [duplicates_below, others_above], [usual, others_above])
    return np.asarray(np.maximum(backgrounds, raised), np.float32)
