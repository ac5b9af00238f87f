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
    def of(
        cls,
        candidates: Candidates,
        distances: Array,
        agreements: Array,
        *,
        min_background: float = 0.6,
    ) -> Self:
        """Return the context of all the candidates.

        A record whose last candidates are nearer than ``min_background`` has more duplicates than
        candidates, so its contrasts are measured from there.
        """
        # The rank is that of the last candidate but one, since the last is the least reliable.
        nearest, second, background = candidates.smallest(
            distances, [0, 1, candidates.per_record - 2]
        )
        ends = candidates.ends
        # The sort that found the nearest may have rounded it.
        is_nearest = distances <= nearest[ends] + 1e-6
        margins = np.where(is_nearest, second[ends], nearest[ends]) - distances
        contrasts = np.maximum(background, min_background)[ends] - distances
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
