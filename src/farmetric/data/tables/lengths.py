"""How long a model's embeddings are, so that those of another length can be brought to it.

One program scales an embedding model's vectors to unit length and another does not. What they mean
lies in their direction.
"""

from dataclasses import dataclass

import numpy as np

from farmetric._core.array_checks import require
from farmetric._core.arrays import Array
from farmetric._core.notes import warn
from farmetric._core.wording import amount

# A shorter vector, such as a place or a colour, is learned from as ordinary numbers are.
SHORTEST_EMBEDDING = 16
# The share of the training vectors at either end that do not set the bounds, and the least margin.
_TRIMMED, _MARGIN = 0.02, 1.25


@dataclass(frozen=True)
class Lengths:
    """A vector that is shorter than ``low`` or longer than ``high`` gets the ``usual`` length."""

    low: float
    usual: float
    high: float

    def __post_init__(self) -> None:
        require(0 < self.usual < np.inf and 0 <= self.low <= self.usual <= self.high, "the lengths")

    @classmethod
    def of(cls, rows: Array) -> "Lengths | None":
        """A row of one number throughout, such as -999, stands for a missing one."""
        lengths = np.sort(_norms(rows[np.ptp(rows, axis=1) > 0]))
        if rows.shape[1] < SHORTEST_EMBEDDING or len(lengths) < 3 or lengths[-1] == np.inf:
            return None
        skipped = int(np.ceil(_TRIMMED * len(lengths)))
        low, high = lengths[skipped], lengths[-1 - skipped]
        margin = max(_MARGIN, (high / low) ** 0.5)
        return cls(float(low / margin), float(np.median(lengths)), float(high * margin))

    def applied(self, rows: Array) -> tuple[Array, Array]:
        """The rows, and the lengths that those had which were scaled."""
        lengths = _norms(rows)
        is_odd = (lengths > self.high) | ((lengths < self.low) & (lengths > 0))
        if is_odd.any():
            rows = rows * np.divide(self.usual, lengths, np.ones(len(rows)), where=is_odd)[:, None]
        return rows, lengths[is_odd]

    def tell(self, odd: Array, subject: str) -> None:
        if len(odd):
            warn(
                f"{subject} has vectors of length {amount(float(np.median(odd)))}, where "
                f"{amount(self.usual)} is usual in training. They were scaled to that: check "
                "how they were made."
            )


def _norms(rows: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.linalg.norm(np.asarray(rows, np.float64), axis=1))
