"""What a compact model's trees split on: numbers made of one column each, and cut into bins.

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

# Of each text or vector, by its column's place among the kept ones, rows by its coordinates.
Coordinates = dict[int, Array]


@dataclass(frozen=True, eq=False)
class Feature:
    """``column`` is a place among the kept columns. By its ``form``, the feature's amount is:

    - "value": the cell, or ``fill`` if that is missing or one of the ``codes``
    - "state": 0 for any other cell, 1 for a missing one, and from 2 on for the ``codes``
    - "phase": a date's whole seconds since its cycle of ``size`` seconds began, with ``fill`` too
    - "level": the ``codes`` are the rank of each level, of an unseen one and of a missing value
    - "coordinate": that of a text or a vector whose number is ``size``

    An amount's bin is the number of ``edges`` below it.
    """

    column: int
    form: str
    codes: Floats = field(default_factory=lambda: np.empty(0))
    fill: float = 0.0
    size: int = 0
    edges: Floats = field(default_factory=lambda: np.empty(0))

    def amounts(self, cells: Floats, coordinates: Coordinates) -> Array:
        if self.form == "coordinate":
            return coordinates[self.column][:, self.size]
        own = cells[:, self.column]
        is_missing = np.isnan(own)
        if self.form == "level":
            count = len(self.codes)
            return self.codes[np.where(is_missing, count - 1, own).astype(np.intp) - (own < 0)]
        if self.form == "phase":
            return np.where(is_missing, self.fill, np.floor(own) % self.size)
        states = is_missing
        if len(self.codes):
            places = special_value_indices(own, self.codes)
            states = np.where(places < 0, is_missing, places + 2)
        return np.asarray(states if self.form == "state" else np.where(states, self.fill, own))

    def check(self, encoding: Encoding) -> None:
        require(0 <= self.column < len(encoding.names), "the features")
        column, source = encoding.reader.columns[self.column], encoding.sources[self.column]
        is_number = column.one_hot is None and column.kind not in ("text", "vector")
        fits = {
            "value": is_number,
            "state": is_number,
            "phase": column.kind == "date" and self.size > 0,
            "level": column.one_hot is not None and len(self.codes) == len(column.levels) + 2,
            "coordinate": column.kind in ("text", "vector")
            and 0 <= self.size < np.sum(encoding.groups == source),
        }
        numbers = np.r_[self.codes, self.fill, self.edges]
        require(
            fits.get(self.form)
            and is_finite(numbers, len(numbers))
            and (np.diff(self.edges) > 0).all(),
            "the features",
        )


def coordinates_of(cells: Cells, encoding: Encoding) -> Coordinates:
    vectors = (each for each in encoding.encoders if isinstance(each, VectorEncoder))
    places = ((each, encoding.sources.searchsorted(each.columns)) for each in vectors)
    return {int(own[0]): each.encode(cells, own) for each, own in places}


def bins_of(features: Sequence[Feature], cells: Floats, coordinates: Coordinates) -> Array:
    """Rows by features."""
    bins = np.empty((len(cells), len(features)), np.float32, order="F")
    for i, feature in enumerate(features):
        bins[:, i] = feature.edges.searchsorted(feature.amounts(cells, coordinates))
    return bins
