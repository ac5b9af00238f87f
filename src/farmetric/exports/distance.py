"""State each model's `transform` as a formula, so that its distance can leave Python.

Nothing is distilled. Every learned distance is Euclidean after a linear map, and the models differ
only in what comes before and after that map.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.errors import ForPrograms, InputError, Option
from farmetric._core.wording import quote_list
from farmetric.data.files.names import are_numbered
from farmetric.data.tables import Encoding
from farmetric.data.tables.subjects import subject_columns
from farmetric.embeddings.model import Adaptation, Adapter
from farmetric.estimators.base import output_names
from farmetric.exports.encoding import encode
from farmetric.exports.formula import Engine, Formula, Scores, read_column
from farmetric.exports.inputs import (
    ExportInput,
    describe_inputs,
    number_inputs,
    refuse_text_and_vectors,
    vector_input,
)
from farmetric.exports.values import Value, balanced_reduce, sqrt, where
from farmetric.metric.distance import Metric
from farmetric.predictor.capabilities import StoresTable
from farmetric.predictor.model import Model
from farmetric.table_metric.model import TableMetric


@dataclass(frozen=True, eq=False)
class Distance(Formula):
    """A distance multiplies a row of numbers by the ``matrix``, and adds the ``offset``.

    As it stands it is the map of `FARM`, which needs every number. Its subclasses add steps.
    """

    inputs: list[ExportInput]
    matrix: Array
    offset: Array

    @property
    def output_names(self) -> list[str]:
        return list(output_names(len(self.offset)))

    def record(self, engine: Engine) -> Scores:
        row, readable = self._read(engine)
        return Scores(dict(zip(self.output_names, self._map(row, engine), strict=True)), readable)

    def _read(self, engine: Engine) -> tuple[list[Value], dict[str, Value]]:
        """Return the row that is multiplied, and `Scores.readable`."""
        row = []
        readable = {}
        for source in self.inputs:
            if source.kind == "vector":
                coordinates, readable[source.name] = engine.vector(source)
                row += coordinates
            else:
                cells = engine.number(source)
                row.append(cells.value)
                readable[source.name] = cells.is_readable & ~cells.value.is_missing()
        return row, readable

    def _map(self, row: list[Value], engine: Engine) -> list[Value]:
        """Return the row's coordinates in the learned space."""
        products = engine.product(row, self.matrix)
        return [term + shift for term, shift in zip(products, self.offset.tolist(), strict=True)]


def linear_distance(metric: Metric, names: Sequence[str]) -> Distance:
    """Return the distance of a `FARM`, given the names of all its features."""
    matrix = metric.projection()
    kept_names = [names[position] for position in metric.inputs]
    return Distance(number_inputs(kept_names, {}), matrix, -metric.centre @ matrix)


@dataclass(frozen=True, eq=False)
class TableDistance(Distance):
    """This distance first encodes a raw table's cells.

    Attributes
    ----------
    encoding : Encoding
        The encoding of the columns that the metric uses.
    used_inputs : ndarray of int
        The positions of those of its inputs that the matrix multiplies.
    ceilings : ndarray
        The upper bound of each of those, which is finite for the time of a forecast.
    """

    encoding: Encoding
    used_inputs: Array
    ceilings: Array

    @classmethod
    def of(
        cls,
        record: StoresTable,
        conventions: Mapping[str, str],
        included: Collection[str],
        format_name: str,
    ) -> Self:
        """Describe a table model's metric, or refuse one that cannot or should not be written."""
        metric = record.metric
        all_groups = record.columns.encoding.groups
        projection = metric.projection()
        is_used = projection.any(axis=1)
        used = metric.inputs[is_used]
        encoding = record.columns.encoding.keep(np.unique(all_groups[used]))
        refuse_text_and_vectors(encoding, format_name, [], "Write vectors with `transform`")
        _refuse_subject_columns(record, encoding, included)

        inputs = describe_inputs(encoding.reader, record.columns_stored_as_text(), conventions)
        if isinstance(record, TableMetric) and record.unseen_radii is not None:
            # Its position for an unseen category is a hash, which neither format can compute.
            inputs = [replace(source, needs_known_category=True) for source in inputs]
        ceilings = record.neighbourhood.ceilings if isinstance(record, Model) else None
        return cls(
            inputs,
            matrix=projection[is_used],
            offset=-metric.centre @ projection,
            encoding=encoding,
            used_inputs=np.flatnonzero(np.isin(all_groups, encoding.sources)).searchsorted(used),
            ceilings=np.full(len(used), np.inf) if ceilings is None else ceilings[used],
        )

    def _read(self, engine: Engine) -> tuple[list[Value], dict[str, Value]]:
        columns = {source.name: read_column(source, engine) for source in self.inputs}
        inputs = encode(self.encoding, [cells.value for cells in columns.values()])
        row = []
        for position, ceiling in zip(self.used_inputs, self.ceilings.tolist(), strict=True):
            value = inputs[position]
            row.append(value if ceiling == np.inf else where(value > ceiling, ceiling, value))
        return row, {name: cells.is_readable for name, cells in columns.items()}


def _refuse_subject_columns(
    record: StoresTable, encoding: Encoding, included: Collection[str]
) -> None:
    """Refuse to list the categories of a column that identifies subjects, unless it is included."""
    kinds = ["category" if kind == "category" else "other" for kind in record.kept_kinds()]
    identifying = subject_columns(record.rows.table(), kinds)
    undisclosed = [name for name in identifying if name in encoding.names and name not in included]
    if undisclosed:
        raise InputError(
            f"The distance uses {quote_list(undisclosed)}, whose values identify subjects, and the "
            "file would list them. Fit without that column, or to disclose them name it with ",
            Option("include"),
            ForPrograms(", or `include` in Python"),
            ".",
        )


@dataclass(frozen=True, eq=False)
class AdapterDistance(Distance):
    """This distance rescales a vector of an unusual norm, and gives one of unit length."""

    adaptation: Adaptation

    @classmethod
    def of(cls, adapter: Adapter, conventions: Mapping[str, str]) -> Self:
        """Describe an adapter. Embeddings that had no names are one column, "embedding"."""
        adaptation = adapter.adaptation
        width = len(adaptation.matrix)
        names = adapter.names
        if not names or are_numbered(list(names)):
            inputs = [vector_input("embedding", width)]
        elif len(names) == width:
            inputs = number_inputs(names, conventions)
        else:
            inputs = [vector_input(names[0], width)]
        return cls(inputs, adaptation.matrix.astype(float), adaptation.offset, adaptation)

    def _map(self, row: list[Value], engine: Engine) -> list[Value]:
        products = engine.product(row, self.matrix)
        bounds = self.adaptation.norm_bounds
        if bounds is not None:
            norm = _safe_norm(row)
            is_unusual = (norm > bounds.high) | (norm < bounds.low)
            divisor = where(is_unusual, norm / bounds.usual, 1)
            products = [term / divisor for term in products]
        point = [term + shift for term, shift in zip(products, self.offset.tolist(), strict=True)]
        length = _safe_norm(point)
        return [coordinate / length for coordinate in point]


def _safe_norm(row: list[Value]) -> Value:
    """Return the Euclidean norm, with 1 in place of 0."""
    norm = sqrt(balanced_reduce("Add", [value * value for value in row]))
    return where(norm > 0, norm, 1)
