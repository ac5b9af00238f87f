"""A feature is a number that is derived from one column, and binned for the trees to split on.

The bins are found in float64, so that a date keeps its seconds, and SQL and ONNX can put a row on
the same side of every split.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats
from farmetric.data.tables import Encoding
from farmetric.data.tables.embedding_encoders import VectorEncoder
from farmetric.data.tables.reader import Cells
from farmetric.data.tables.special_values import special_value_indices

# The embeddings of texts and vectors, of shape (n_rows, n_coordinates), by their column's position.
Coordinates = dict[int, Array]


@dataclass(frozen=True, eq=False)
class Feature:
    """A feature derives one number from each cell of a column.

    Attributes
    ----------
    column : int
        The column's position among the kept columns.
    form : str
        What the feature's value is:

        - "value": the cell, or ``fill`` if that is missing or a special value.
        - "state": 0 for an ordinary cell, 1 for a missing one, and from 2 up for special values.
        - "phase": the whole seconds since a date's cycle began, or ``fill`` if it is missing.
        - "level": the rank of a category.
        - "coordinate": one coordinate of the embedding of a text or a vector.
    codes : ndarray
        For "value" and "state", the column's special values. For "level", the rank of each level,
        followed by those of an unseen level and of a missing cell.
    fill : float
        The imputed value.
    size : int
        For "phase", the length of the cycle in seconds. For "coordinate", the coordinate's index.
    edges : ndarray
        The ascending edges of the bins. A value's bin is the number of edges below it.
    """

    column: int
    form: str
    codes: Floats = field(default_factory=lambda: np.empty(0))
    fill: float = 0.0
    size: int = 0
    edges: Floats = field(default_factory=lambda: np.empty(0))

    def values(self, numbers: Floats, coordinates: Coordinates) -> Array:
        """Return the feature before binning, given cells of shape (n_rows, n_kept_columns)."""
        if self.form == "coordinate":
            return coordinates[self.column][:, self.size]
        cells = numbers[:, self.column]
        is_missing = np.isnan(cells)
        if self.form == "level":
            indices = np.where(is_missing, len(self.codes) - 1, cells).astype(np.intp)
            # An unseen level is read as -1, and its rank is at -2.
            is_unseen = cells < 0
            return self.codes[indices - is_unseen]
        if self.form == "phase":
            return np.where(is_missing, self.fill, np.floor(cells) % self.size)

        states = is_missing
        if len(self.codes):
            special_indices = special_value_indices(cells, self.codes)
            states = np.where(special_indices < 0, is_missing, special_indices + 2)
        if self.form == "state":
            return np.asarray(states)
        return np.where(states, self.fill, cells)

    def check(self, encoding: Encoding) -> None:
        """Raise a ValueError if, as loaded, the feature does not suit its column."""
        require(0 <= self.column < len(encoding.names), "the features")
        column = encoding.reader.columns[self.column]
        source = encoding.sources[self.column]
        is_category = column.one_hot is not None
        is_embedded = column.kind in ("text", "vector")
        is_number = not is_category and not is_embedded
        suits_column = {
            "value": is_number,
            "state": is_number,
            "phase": column.kind == "date" and self.size > 0,
            "level": is_category and len(self.codes) == len(column.levels) + 2,
            "coordinate": is_embedded and 0 <= self.size < np.sum(encoding.groups == source),
        }
        parameters = np.r_[self.codes, self.fill, self.edges]
        require(
            suits_column.get(self.form)
            and is_finite(parameters, len(parameters))
            and (np.diff(self.edges) > 0).all(),
            "the features",
        )


def coordinates_of(cells: Cells, encoding: Encoding) -> Coordinates:
    """Embed the texts and the vectors among the cells."""
    coordinates = {}
    for encoder in encoding.encoders:
        if isinstance(encoder, VectorEncoder):
            positions = encoding.sources.searchsorted(encoder.columns)
            coordinates[int(positions[0])] = encoder.encode(cells, positions)
    return coordinates


def bins_of(features: Sequence[Feature], numbers: Floats, coordinates: Coordinates) -> Array:
    """Return the bin of each row in each feature, of shape (n_rows, n_features)."""
    bins = np.empty((len(numbers), len(features)), np.float32, order="F")
    for index, feature in enumerate(features):
        bins[:, index] = feature.edges.searchsorted(feature.values(numbers, coordinates))
    return bins
