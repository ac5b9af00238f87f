"""Record the usual norm of a model's embeddings, and rescale new ones that have another.

One program normalises an embedding model's vectors to unit length and another does not. Their
meaning lies in their direction, so rescaling loses nothing.
"""

from dataclasses import dataclass

import numpy as np

from farmetric._core.array_checks import require
from farmetric._core.arrays import Array
from farmetric._core.notes import warn
from farmetric._core.wording import format_number

# A vector of fewer dimensions, such as a place or a colour, is treated as ordinary numbers.
SHORTEST_EMBEDDING = 16


@dataclass(frozen=True)
class NormBounds:
    """These bounds say which Euclidean norms are usual for an embedding.

    Attributes
    ----------
    low, high : float
        A vector whose norm is outside these bounds is rescaled, unless it is zero.
    usual : float
        The median norm in training, to which such a vector is rescaled.
    """

    low: float
    usual: float
    high: float

    def __post_init__(self) -> None:
        require(0 < self.usual < np.inf and 0 <= self.low <= self.usual <= self.high, "the lengths")

    @classmethod
    def of(
        cls, rows: Array, trimmed_share: float = 0.02, min_margin: float = 1.25
    ) -> "NormBounds | None":
        """Fit the bounds to training vectors, or return None if they are too short or too few.

        The `trimmed_share` of the norms at either end is ignored, and the range of the rest is
        widened by a factor of at least `min_margin`. An infinite norm also gives None.
        """
        # A row of one number throughout, such as -999, stands for a missing vector.
        is_present = np.ptp(rows, axis=1) > 0
        norms = np.sort(_norms(rows[is_present]))
        if rows.shape[1] < SHORTEST_EMBEDDING or len(norms) < 3 or norms[-1] == np.inf:
            return None
        n_trimmed = int(np.ceil(trimmed_share * len(norms)))
        low = norms[n_trimmed]
        high = norms[-1 - n_trimmed]
        margin = max(min_margin, (high / low) ** 0.5)
        return cls(float(low / margin), float(np.median(norms)), float(high * margin))

    def rescale(self, rows: Array) -> tuple[Array, Array]:
        """Rescale the rows of an unusual norm. Return all the rows, and those former norms."""
        norms = _norms(rows)
        is_unusual = (norms > self.high) | ((norms < self.low) & (norms > 0))
        if is_unusual.any():
            factors = np.divide(self.usual, norms, np.ones(len(rows)), where=is_unusual)
            rows = rows * factors[:, None]
        return rows, norms[is_unusual]

    def warn_of_rescaling(self, unusual_norms: Array, subject: str) -> None:
        """Warn if any vectors were rescaled. The warning opens with the `subject`."""
        if len(unusual_norms):
            median_norm = float(np.median(unusual_norms))
            warn(
                f"{subject} has vectors of norm {format_number(median_norm)}, against a typical "
                f"{format_number(self.usual)} in training. They were rescaled to that: check how "
                "they were made."
            )


def _norms(rows: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.linalg.norm(np.asarray(rows, np.float64), axis=1))
