"""What a fit made of a table's columns, and how new rows are read by it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric._core.memory import rows_per_block
from farmetric._core.notes import is_called_from, warn
from farmetric._core.wording import quote
from farmetric.data.row_store import RowStore, row_ids
from farmetric.data.tables import Encoding, Schema, StoredRows, Table
from farmetric.data.tables.embedding_encoders import TextEncoder
from farmetric.data.tables.reader import Cells
from farmetric.metric.distance import Metric
from farmetric.numerics.threads import blocks
from farmetric.predictor.columns.directions import Direction
from farmetric.predictor.columns.drift import Comparison, DriftWarning, Profile, name_far_rows


@dataclass(frozen=True, eq=False)
class Columns:
    """What was made of a table's columns. The encoding has only the kept ones.

    ``errors`` are the standard errors of the importances. A model of format 1 has none, and its
    importances are each column's spread in the learned space.
    """

    schema: Schema
    encoding: Encoding
    importances: Floats
    errors: Floats | None
    # For each column, a kept one that says much the same, or -1.
    stand_ins: Indices
    directions: tuple[Direction, ...]
    path: dict[str, Array]
    # By name, the one value of columns that were left out for having no other.
    constants: dict[str, str] | None = None

    def __post_init__(self) -> None:
        schema, encoding, width = self.schema, self.encoding, self.encoding.n_columns
        encoding.check()
        require(
            len(schema.names) == len(schema.kinds) == len(schema.notes) == width
            and all(0 <= leak < width for leak in schema.leaks)
            and all(0 <= each.column < width for each in self.directions)
            and is_finite(self.importances, width)
            and (self.errors is None or is_finite(self.errors, width))
            and are_indices(self.stand_ins + 1, width + 1, width)
            and encoding.names == tuple(schema.names[i] for i in encoding.sources),
            "the columns",
        )
        check_path(self.path, width)

    def check_stored(self, metric: Metric, row_store: RowStore, *others: Encoding) -> None:
        """Raise a ValueError unless these belong to it, and its encodings can read a stored row."""
        rows, encoding = row_store.kept, self.encoding
        require(metric.n_inputs == len(encoding.groups), "the metric")
        row_store.check(metric.factor.shape[1])
        assert rows is not None
        require(rows.names == encoding.names, "the stored columns")
        # Text is left out of this trial, which must not load a sentence model.
        if plain := [
            each.columns for each in encoding.encoders if not isinstance(each, TextEncoder)
        ]:
            for each in encoding, *others:
                each.keep(np.concatenate(plain)).transform(rows.table([0]), quiet=True)

    @property
    def score_warnings(self) -> list[str]:
        """The warnings that belong beside every score of the model."""
        return self.schema.leak_warnings(self.encoding.sources)

    def query_ids(self, stored: StoredRows | None, X: Any, table: Table) -> pd.Index:
        """Name new rows as the ``stored`` ids name the training rows."""
        name, schema = None if stored is None else stored.names[0], self.schema
        # An unnamed index is called "row", as an ordinary column may be too.
        is_id = name in table.names and name not in (schema.names[i] for i in schema.used)
        return row_ids(X, table, table.names.index(name) if is_id else None)

    def read(
        self,
        table: Table,
        cuts: list[slice],
        owner: str,
        quiet: bool,
        profile: Profile | None,
        clock: str | None,
    ) -> Iterator[tuple[slice, Cells]]:
        """Unless ``quiet``, with a warning at the end if columns have changed.

        scikit-learn's partial dependence changes them on purpose, a hundred times over.
        """
        comparison = None if quiet or profile is None else Comparison(profile, self, clock)
        causes = np.full(table.n_rows, None, object)
        for cut in cuts:
            cells = self.encoding.cells(table.take(cut), owner, quiet)
            yield cut, cells
            if comparison is not None:
                comparison.observe(cells)
                if comparison.has_far_cells:
                    causes[cut] = self.far_columns(cells, profile, clock)
        if comparison is not None:
            comparison.observe_constants(table)
            if (finding := comparison.finding()) and not is_called_from("sklearn.inspection."):
                if len(rows := np.flatnonzero(pd.notna(causes))):
                    named = name_far_rows(rows.tolist(), causes[rows].tolist())
                    finding += f" The first unfamiliar rows, by position: {named}."
                warn(finding, DriftWarning)

    def far_columns(self, cells: Cells, profile: Profile | None, clock: str | None) -> Array:
        """Return for each row the name of a column that is far out of range in it, or None."""
        if profile is None:
            return np.full(cells.matrix.n_rows, None, object)
        return profile.far_columns(cells, self.importances[self.encoding.sources], clock)


@dataclass(frozen=True, eq=False)
class Selection:
    """A selector's choice, and the share of its resamples that each column passed."""

    columns: Columns
    frequencies: Floats
    # Of the model that ranked the kept columns. Formats 1 and 2 lack it.
    metric: Metric | None = None

    def check(self) -> None:
        encoding = self.columns.encoding
        require(self.metric is None or self.metric.n_inputs == len(encoding.groups), "the metric")
        require(is_finite(self.frequencies, encoding.n_columns), "the frequencies")


def check_path(path: dict[str, Array], width: int) -> None:
    steps = len(path["score"])
    by_step = {"score", "n_features", "chosen", *path} - {"importances"}
    fits = {path[key].shape for key in by_step} == {(steps,)}
    fits &= path["importances"].shape == (steps, width)
    require(fits, "the path's arrays")


def with_time(table: Table, name: str, latest: pd.Series, quiet: bool) -> Table:
    if not quiet:
        warn(f"There is no column {quote(name)}, so the rows get its latest training value.")
    frame = pd.DataFrame(table.values).set_axis(table.names, axis=1)
    values = frame.assign(**{name: latest.repeat(table.n_rows).set_axis(frame.index)})
    return replace(table, values=values, names=(*table.names, name))


def encoded_blocks(table: Table, encoding: Encoding, metric: Metric) -> list[slice]:
    width = metric.factor.shape[1] if encoding.sparse else metric.n_inputs
    return blocks(table.n_rows, rows_per_block(2 * width))
