"""Describe how a metric combines two columns: by their sum, their difference, or not at all."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array
from farmetric.data.tables import Encoding
from farmetric.metric.distance import Metric


@dataclass(frozen=True, eq=False)
class Relations:
    """This splits the metric's matrix over some columns, as a covariance splits into correlations.

    For plain numbers the metric's entry, in standardised units, is a pair's strength times both
    their sizes.

    Attributes
    ----------
    columns : ndarray of shape (n_columns,)
        The columns' positions in the training table.
    sizes : ndarray of shape (n_columns,)
        How far each column moves a row in the learned space. A dropped one has 0, and no relations.
    strengths : ndarray of shape (n_columns, n_columns)
        The cosine between the directions in which two columns move a row.
    ordered : ndarray of shape (n_columns,)
        Whether each column's values have an order. Those of a category, a text or a vector have
        none, so its strengths have no sign.
    """

    columns: Array
    sizes: Array
    strengths: Array
    ordered: Array

    @classmethod
    def of(
        cls,
        metric: Metric,
        columns: Array,
        encoding: Encoding | None,
        variant: str = "combined",
        min_strength: float = 1e-3,
    ) -> "Relations":
        """Compute the relations among these columns. Without an encoding, each input is a column.

        A strength below ``min_strength`` is set to 0, since the solver leaves that much of an entry
        which the l1 penalty has removed.
        """
        if encoding is None:
            input_columns = metric.inputs
            is_rising = np.ones(len(metric.inputs), bool)
        else:
            input_columns = encoding.groups[metric.inputs]
            is_rising = encoding.rising[metric.inputs]
        is_shown = np.isin(input_columns, columns)
        is_rising = is_rising[is_shown]
        projection = metric.projection(variant)[is_shown]
        if projection.ndim == 1:
            projection = np.diag(projection)
        projection = projection * (metric.scale * metric.spreads)[is_shown, None]

        # A column can be several inputs, so a pair of columns has a block of the metric's matrix.
        indicators = sparse.csr_array(input_columns[is_shown] == columns[:, None], dtype=np.float64)
        block_norms = np.sqrt(indicators @ (indicators @ (projection @ projection.T) ** 2).T)
        # Two ordered columns are compared by the directions in which rising values move a row.
        directions = indicators @ (projection * is_rising[:, None])
        is_ordered = indicators @ is_rising > 0
        strengths = np.where(
            np.outer(is_ordered, is_ordered),
            _cosines(directions @ directions.T),
            _cosines(block_norms),
        )
        strengths[np.abs(strengths) < min_strength] = 0
        return cls(columns, np.sqrt(np.diag(block_norms)), strengths, is_ordered)

    @property
    def entries(self) -> Array:
        """Return the metric's matrix over the columns, in standardised units."""
        return np.asarray(self.strengths * np.outer(self.sizes, self.sizes))

    def ranked(self) -> tuple[Array, Array]:
        """Return the two indices into ``columns`` of every pair, by falling absolute entry."""
        first, second = np.triu_indices(len(self.columns), 1)
        order = np.argsort(-np.abs(self.entries[first, second]), kind="stable")
        return first[order], second[order]


def _cosines(gram: Array) -> Array:
    """Normalise a Gram matrix to cosines. A vector of length 0 has cosines of 0."""
    lengths = np.sqrt(np.diag(gram))
    lengths = np.where(lengths > 0, lengths, 1)
    return np.asarray((gram / np.outer(lengths, lengths)).clip(-1, 1))
