"""How a metric combines its columns: in their sum, in their difference, or not at all."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array
from farmetric.data.tables import Encoding
from farmetric.metric.distance import Metric

# The solver leaves an entry that the l1 penalty has removed at less than this.
_NONE = 1e-3


@dataclass(frozen=True, eq=False)
class Relations:
    """Among some columns. A dropped one has a size of 0, and no relations.

    For plain numbers the metric's entry, in standardised units, is a pair's strength times both
    their sizes. A category, a text or a vector is not ``ordered``, and its strengths have no sign.
    """

    columns: Array
    sizes: Array
    strengths: Array
    ordered: Array

    @classmethod
    def of(
        cls, metric: Metric, columns: Array, encoding: Encoding | None, variant: str = "combined"
    ) -> "Relations":
        """Without an encoding, each input is a column."""
        owners, rising = metric.inputs, np.ones(len(metric.inputs), bool)
        if encoding is not None:
            owners, rising = encoding.groups[owners], encoding.rising[owners]
        shown = np.isin(owners, columns)
        rows = metric.projection(variant)[shown]
        rows = np.diag(rows) if rows.ndim == 1 else rows
        rows = rows * (metric.scale * metric.spreads)[shown, None]
        members = sparse.csr_array(owners[shown] == columns[:, None], dtype=np.float64)
        # A column can be several inputs. Its entries are then the norms of their blocks, or
        # between two numbers those of the directions in which rising values move a row.
        blocks = np.sqrt(members @ (members @ (rows @ rows.T) ** 2).T)
        directions, ordered = members @ (rows * rising[shown, None]), members @ rising[shown] > 0
        strengths = np.where(
            np.outer(ordered, ordered), _cosines(directions @ directions.T), _cosines(blocks)
        )
        strengths[np.abs(strengths) < _NONE] = 0
        return cls(columns, np.sqrt(np.diag(blocks)), strengths, ordered)

    @property
    def entries(self) -> Array:
        return np.asarray(self.strengths * np.outer(self.sizes, self.sizes))

    def ranked(self) -> tuple[Array, Array]:
        """The places of each pair's two columns, with the largest entry first."""
        first, second = np.triu_indices(len(self.columns), 1)
        order = np.argsort(-np.abs(self.entries[first, second]), kind="stable")
        return first[order], second[order]


def _cosines(products: Array) -> Array:
    lengths = np.sqrt(np.diag(products))
    lengths = np.where(lengths > 0, lengths, 1)
    return np.asarray((products / np.outer(lengths, lengths)).clip(-1, 1))
