"""Record what a fit learned about a table's columns, and read new rows accordingly."""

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
from farmetric.predictor.columns.drift import DriftComparison, DriftWarning, name_far_rows
from farmetric.predictor.columns.profile import Profile


@dataclass(frozen=True, eq=False)
class Columns:
    """This describes every column of the training table, whether the model kept it or not.

    Attributes
    ----------
    schema : Schema
        The name and the kind of every column.
    encoding : Encoding
        The encoding of the kept columns as the metric's inputs.
    importances : ndarray of shape (n_columns,)
        In a model of format 1, these are each column's spread in the learned space.
    errors : ndarray of shape (n_columns,) or None
        The margins of error of the importances, if they were measured.
    proxies : ndarray of shape (n_columns,)
        For each column, the position of a kept one that is strongly correlated with it, or -1.
    directions : tuple of Direction
        How the target varies with the most important columns.
    path : dict of ndarray
        The estimator's ``path_``, with one entry in each array for each step.
    constants : dict of str or None
        By name, the one value of each column that was left out for being constant.
    n_sufficient : int or None
        About how many of the most important columns would do, by `ShortList.estimate_count`.
    """

    schema: Schema
    encoding: Encoding
    importances: Floats
    errors: Floats | None
    proxies: Indices
    directions: tuple[Direction, ...]
    path: dict[str, Array]
    constants: dict[str, str] | None = None
    n_sufficient: int | None = None

    def __post_init__(self) -> None:
        schema = self.schema
        encoding = self.encoding
        n_columns = encoding.n_columns
        encoding.check()
        require(
            len(schema.names) == len(schema.kinds) == len(schema.notes) == n_columns
            and all(0 <= leak < n_columns for leak in schema.leaks)
            and all(0 <= direction.column < n_columns for direction in self.directions)
            and is_finite(self.importances, n_columns)
            and (self.errors is None or is_finite(self.errors, n_columns))
            and are_indices(self.proxies + 1, n_columns + 1, n_columns)
            and encoding.names == tuple(schema.names[i] for i in encoding.sources),
            "the columns",
        )
        check_path(self.path, n_columns)

    def check_stored(self, metric: Metric, row_store: RowStore, *other_encodings: Encoding) -> None:
        """Raise a ValueError unless the metric and the stored rows fit these columns.

        Every encoding must also be able to read a stored row.
        """
        require(metric.n_inputs == len(self.encoding.groups), "the metric")
        row_store.check(metric.factor.shape[1])
        rows = row_store.kept
        assert rows is not None
        require(rows.names == self.encoding.names, "the stored columns")
        # Text is left out of this trial, which must not load a sentence model.
        non_text = [
            encoder.columns
            for encoder in self.encoding.encoders
            if not isinstance(encoder, TextEncoder)
        ]
        if non_text:
            for encoding in (self.encoding, *other_encodings):
                encoding.keep(np.concatenate(non_text)).transform(rows.table([0]), quiet=True)

    @property
    def score_warnings(self) -> list[str]:
        """Return the warnings of target leakage, which belong beside every score of the model."""
        return self.schema.leak_warnings(self.encoding.sources)

    def query_ids(self, stored_ids: StoredRows | None, X: Any, table: Table) -> pd.Index:
        """Return the ids of new rows, from the column that identified the training rows if any."""
        name = None if stored_ids is None else stored_ids.names[0]
        # An unnamed index is called "row", as an ordinary column may be too.
        feature_names = (self.schema.names[i] for i in self.schema.used)
        has_id_column = name in table.names and name not in feature_names
        return row_ids(X, table, table.names.index(name) if has_id_column else None)

    def read(
        self,
        table: Table,
        row_blocks: list[slice],
        estimator_name: str,
        quiet: bool,
        profile: Profile | None,
        time_column: str | None,
    ) -> Iterator[tuple[slice, Cells]]:
        """Yield each block of rows with its parsed cells.

        Unless ``quiet``, the rows are compared with the ``profile``, and any drift is reported in
        one warning after the last block.
        """
        comparison = None
        if not quiet and profile is not None:
            comparison = DriftComparison(profile, self, time_column)
        far_columns = np.full(table.n_rows, None, object)
        for block in row_blocks:
            cells = self.encoding.cells(table.take(block), estimator_name, quiet)
            yield block, cells
            if comparison is not None:
                comparison.observe(cells)
                if comparison.has_far_cells:
                    far_columns[block] = self.far_columns(cells, profile, time_column)
        if comparison is not None:
            comparison.observe_constants(table)
            _warn_of_drift(comparison, far_columns)

    def far_columns(self, cells: Cells, profile: Profile | None, time_column: str | None) -> Array:
        """Return for each row the name of a column that is far out of range in it, or None."""
        if profile is None:
            return np.full(cells.matrix.n_rows, None, object)
        return profile.far_columns(cells, self.importances[self.encoding.sources], time_column)


def _warn_of_drift(comparison: DriftComparison, far_columns: Array) -> None:
    """Warn of any columns that have drifted, and name the first rows that are far out of range."""
    findings = comparison.column_findings()
    # scikit-learn's partial dependence changes columns on purpose, a hundred times over.
    if not findings or is_called_from("sklearn.inspection."):
        return
    message = comparison.describe(findings)
    far_rows = np.flatnonzero(pd.notna(far_columns))
    if len(far_rows):
        listed = name_far_rows(far_rows.tolist(), far_columns[far_rows].tolist())
        message += f" The first unfamiliar rows, by position: {listed}."
    warn(DriftWarning(message, columns=[name for name, _ in findings]))


@dataclass(frozen=True, eq=False)
class Selection:
    """This is the fitted record of a `FARMSelector`.

    Attributes
    ----------
    columns : Columns
        Its encoding has the selected columns.
    frequencies : ndarray of shape (n_columns,)
        The share of the resamples in which each column passed.
    metric : Metric or None
        The metric of the model that ranked the selected columns. Formats 1 and 2 lack it.
    """

    columns: Columns
    frequencies: Floats
    metric: Metric | None = None

    def check(self) -> None:
        """Raise a ValueError if, as loaded, the fields do not fit each other."""
        encoding = self.columns.encoding
        require(self.metric is None or self.metric.n_inputs == len(encoding.groups), "the metric")
        require(is_finite(self.frequencies, encoding.n_columns), "the frequencies")


def check_path(path: dict[str, Array], n_columns: int) -> None:
    """Raise a ValueError unless every array of a ``path_`` has one entry for each step."""
    n_steps = len(path["score"])
    vector_keys = {"score", "n_features", "chosen", *path} - {"importances"}
    vector_shapes = {path[key].shape for key in vector_keys}
    has_valid_importances = path["importances"].shape == (n_steps, n_columns)
    require(vector_shapes == {(n_steps,)} and has_valid_importances, "the path's arrays")


def with_time_column(table: Table, name: str, latest: pd.Series, quiet: bool) -> Table:
    """Add the missing time column to a table, filled with the one cell of ``latest``."""
    if not quiet:
        warn(f"There is no column {quote(name)}, so the rows get its latest training value.")
    frame = pd.DataFrame(table.values).set_axis(table.names, axis=1)
    times = latest.repeat(table.n_rows).set_axis(frame.index)
    return replace(table, values=frame.assign(**{name: times}), names=(*table.names, name))


def encoded_blocks(table: Table, encoding: Encoding, metric: Metric) -> list[slice]:
    """Split a table's rows into blocks whose encoding and projection fit in memory."""
    dense_width = metric.factor.shape[1] if encoding.sparse else metric.n_inputs
    return blocks(table.n_rows, rows_per_block(2 * dense_width))
