"""Read the rows that are to be added to a model, in the form of those that it stores."""

from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError, message_of
from farmetric._core.notes import UnparsedCellWarning, warn, with_notes
from farmetric._core.wording import quote_list
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.row_numbers import are_row_numbers
from farmetric.data.row_store import carried_for_new_rows, store_carried
from farmetric.data.tables import Table, store_rows
from farmetric.data.tables.cells import read_numbers
from farmetric.data.tables.notation import apply_notations
from farmetric.embeddings.model import Adapter, raw_directions
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.capabilities import StoresRows, StoresTable
from farmetric.predictor.columns.drift import DriftWarning
from farmetric.predictor.model import Model
from farmetric.questions.editing.arguments import new_groups, new_times, row_checksums
from farmetric.questions.editing.labelled_rows import LabelledRows, as_cells
from farmetric.table_metric.model import TableMetric


@dataclass(frozen=True, eq=False)
class Addition:
    """An addition holds new rows as the caller gave them, with the arguments of `add_rows`.

    Attributes
    ----------
    table : Table
    ids : Index
    y : array-like or None
        The targets. For a regressor they have been read as finite numbers.
    weights : ndarray or None
    carry, groups, time
        They are as `add_rows` takes them.
    unread_columns : tuple of str
        The columns of the rows' file that are not in the table.
    """

    table: Table
    ids: pd.Index
    y: Any
    weights: Array | None = None
    carry: Any = None
    groups: Any = None
    time: Any = None
    unread_columns: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class NewRows:
    """These are the rows of an addition, ready to be compared with the stored ones.

    Attributes
    ----------
    rows : LabelledRows
    kinds : list of str
        The kind of each of their columns.
    has_unknown_columns : bool
        Whether they came with columns of which the record holds neither cells nor a checksum.
    """

    rows: LabelledRows
    kinds: list[str]
    has_unknown_columns: bool


@singledispatch
def read_addition(record: StoresRows, addition: Addition, pool: ThreadPool) -> NewRows:
    """Read new rows as a record stores them. Each kind of record registers its own function."""
    raise NotImplementedError(f"Rows cannot be added to a {type(record).__name__}.")


@read_addition.register
def _read_for_model(model: Model, addition: Addition, pool: ThreadPool) -> NewRows:
    labels = model.target.read_added(addition.y, addition.table.n_rows)
    arguments = _read_arguments(model, addition)
    table = model.with_default_time(addition.table, quiet=False)
    return _as_table_rows(model, replace(addition, table=table), labels, arguments, pool)


@read_addition.register
def _read_for_metric(metric: TableMetric, addition: Addition, pool: ThreadPool) -> NewRows:
    table = addition.table
    labels = None if addition.y is None else _read_optional_labels(addition.y, table.n_rows)
    if labels is None or pd.isna(labels).all():
        # No fit uses these rows, so they need no groups.
        return _as_table_rows(metric, addition, None, FitArguments(), pool)
    if metric.target is None:
        raise InputError("This metric learned from comparisons, so its rows have no target.")
    if metric.target.has_classes:
        is_known = pd.notna(labels)
        known = pd.Series(labels[is_known]).infer_objects()
        labels = labels.astype(object)
        labels[is_known] = metric.target.read_added(known, len(known))
    else:
        labels, unparsed = read_numbers(pd.Series(labels, name="y"), "number")
        if unparsed or np.isinf(labels).any():
            raise InputError(f"y must hold finite numbers, not {quote_list(unparsed or ['inf'])}.")
    groups = new_groups(metric.arguments, addition.groups, table, addition.ids)
    return _as_table_rows(metric, addition, labels, FitArguments(groups=groups), pool)


def _as_table_rows(
    record: StoresTable,
    addition: Addition,
    labels: Array | None,
    arguments: FitArguments,
    pool: ThreadPool,
) -> NewRows:
    """Return the addition's kept and carried columns, with the targets that were read."""
    names = record.columns.encoding.names
    kept = _kept_columns(record, addition.table, pool)
    cells = replace(store_rows(kept, np.arange(len(names))), names=names)
    carried = carried_for_new_rows(record.carried, addition.table, addition.carry)
    rows = LabelledRows(cells, addition.ids, labels, carried, arguments)
    return NewRows(rows, record.kept_kinds(), _has_unknown_columns(record, addition))


@read_addition.register
def _read_for_adapter(adapter: Adapter, addition: Addition, pool: ThreadPool) -> NewRows:
    table = addition.table
    vectors = adapter.vectors(table)
    points = adapter.adaptation.transform(vectors, pool)
    labels = None if addition.y is None else _read_optional_labels(addition.y, table.n_rows)
    if adapter.row_store is None:
        carried = store_carried(table, addition.carry)
    else:
        carried = carried_for_new_rows(adapter.row_store.carried, table, addition.carry)
    raw_rows = raw_directions(vectors)
    rows = LabelledRows(as_cells(points), addition.ids, labels, carried, FitArguments(), raw_rows)
    return NewRows(rows, ["number"] * points.shape[1], has_unknown_columns=False)


def _read_optional_labels(y: Any, n_rows: int) -> Array:
    """Return a copy of the labels, with None for each that is missing."""
    labels = np.asarray(y, object if isinstance(y, list | tuple) else None)
    if labels.shape != (n_rows,):
        raise InputError(f"X has {n_rows} rows but y has the shape {labels.shape}.")
    is_missing = pd.isna(labels)
    if not is_missing.any():
        return labels.copy()
    labels = labels.astype(object)
    labels[is_missing] = None
    return labels


def _read_arguments(model: Model, addition: Addition) -> FitArguments:
    """Return the new rows' weights and checksums, and for a refit their groups and times."""
    stored = model.fit_arguments
    table = addition.table
    checksums = row_checksums(stored, model.columns, table)
    if not stored.has_all_rows:
        return FitArguments(weights=addition.weights, checksums=checksums)
    times = new_times(stored, addition.time, _with_values(model, table), addition.ids)
    groups = new_groups(stored, addition.groups, table, addition.ids)
    # This refuses a missing time column, which a refit must not fill in with the latest time.
    model.columns.encoding.locate(table)
    return FitArguments(weights=addition.weights, checksums=checksums, groups=groups, times=times)


def _has_unknown_columns(model: StoresTable, addition: Addition) -> bool:
    """Tell whether the new rows have a column that the model neither stores nor has hashed."""
    if addition.unread_columns:
        return True
    table = addition.table
    if not (table.named and model.columns.encoding.named):
        return False
    stored = model.fit_arguments
    covered = {*model.row_store.columns, addition.ids.name, stored.group_column, stored.time_column}
    covered.update(model.columns.schema.names[source] for source in stored.checksum_columns)
    return any(
        name not in covered and not are_row_numbers(table.column(position))
        for position, name in enumerate(table.names)
    )


def _with_values(model: Model, table: Table) -> Table:
    """Return the table with its numbers and dates read as the training table's were."""
    schema = model.columns.schema
    notations = {
        table.names.index(schema.names[notation.source]): notation
        for notation in schema.notations
        if notation.kind != "category" and schema.names[notation.source] in table.names
    }
    return apply_notations(table, notations)


def _kept_columns(model: StoresTable, table: Table, pool: ThreadPool) -> Table:
    """Return the kept columns as values, and warn of drift and of unparsed cells."""
    encoding = model.columns.encoding
    positions = encoding.locate(table)
    parsed = encoding.read(table, positions, quiet=False)

    for note in with_notes(model.embed)(parsed, pool).notes:
        if isinstance(note, DriftWarning | UnparsedCellWarning):
            warn(message_of(note), type(note))
    return parsed.select(positions)
