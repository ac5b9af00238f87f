"""Read the groups, times and checksums of rows, for a fit and for the rows that are added later."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import ForPrograms, InputError, Message, Option
from farmetric._core.wording import quote
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.kinds import USED_KINDS
from farmetric.data.row_numbers import are_row_numbers
from farmetric.data.tables import Table
from farmetric.data.tables.cells import canonical_text, holds_floats, native_kind, read_numbers
from farmetric.data.tables.hashing import hash_rows
from farmetric.data.tables.notation import apply_notations
from farmetric.data.tables.stored_rows import StoredColumn, join_columns
from farmetric.predictor.columns.record import Columns


def _as_column(values: Any, n_rows: int, argument: str) -> pd.Series:
    """Return an argument that has one value a row as a series, or raise an InputError."""
    values = values.to_pandas() if hasattr(values, "to_pandas") else values
    if np.shape(values) != (n_rows,):
        raise InputError(f"X has {n_rows} rows but {argument} has the shape {np.shape(values)}.")
    column = pd.Series(values).reset_index(drop=True).infer_objects()
    if column.isna().any():
        raise InputError(f"{argument} has a missing value, first in row {column.isna().argmax()}.")
    return column


def with_groups(arguments: FitArguments, groups: Any, table: Table, ids: pd.Index) -> FitArguments:
    """Record a fit's groups, and the column that holds them."""
    labels = _as_column(groups, table.n_rows, "groups")
    name = _source_column(labels, table, ids, [ids.name])
    return replace(arguments, groups=StoredColumn.of(labels), group_column=name)


def with_times(
    arguments: FitArguments, time: Any, table: Table, ids: pd.Index, time_column: str | None
) -> FitArguments:
    """Record a fit's times, and the column that holds them, which may be the kept ``time_column``.

    The table's text must have been read as values already.
    """
    if isinstance(time, str):
        time = table.column(table.names.index(time))
    cells = _as_column(time, table.n_rows, "time")
    name = _source_column(cells, table, ids, [ids.name, time_column])
    times, kind = _read_any_times(cells)
    return replace(arguments, times=times, time_kind=kind, time_column=name)


def with_checksum_columns(
    arguments: FitArguments, columns: Columns, table: Table | None, id_name: Any
) -> FitArguments:
    """Choose the left-out columns whose cells are hashed, to distinguish otherwise equal rows.

    Without the training ``table``, a column of unknown kind is read as categories.
    """
    schema = columns.schema
    kinds = {}
    for position in np.setdiff1d(np.arange(len(schema.names)), columns.encoding.sources).tolist():
        kind = schema.kinds[position]
        if kind == "id":
            if table is None:
                column = pd.Series([0], name=schema.names[position])
            else:
                column = table.column(position)
            if column.name == id_name or are_row_numbers(column):
                continue
        elif kind not in USED_KINDS:
            kind = "category" if table is None else _kind_by_dtype(table, position)
        kinds[position] = kind
    return replace(
        arguments,
        checksum_columns=np.array(list(kinds), np.intp),
        checksum_kinds=tuple(kinds.values()),
    )


def _kind_by_dtype(table: Table, position: int) -> str:
    values = table.column(position) if table.is_frame else table.values
    return native_kind(values.dtype) or "category"


def row_checksums(arguments: FitArguments, columns: Columns, table: Table) -> Array | None:
    """Return each row's checksum: 0 if the table lacks a column, and None if none is needed."""
    sources = arguments.checksum_columns.tolist()
    if not sources:
        return None
    schema = columns.schema
    by_name = {name: position for position, name in enumerate(table.names)}
    is_named = table.named and columns.encoding.named
    if not is_named and len(table.names) == len(schema.names):
        positions = sources
    elif all(schema.names[source] in by_name for source in sources):
        positions = [by_name[schema.names[source]] for source in sources]
    else:
        return np.zeros(table.n_rows, np.int32)
    notations = {notation.source: notation for notation in schema.notations}
    notation_by_position = {
        position: notations[source]
        for position, source in enumerate(sources)
        if source in notations
    }
    parsed = apply_notations(table.select(positions), notation_by_position)
    hashes = hash_rows(parsed, arguments.checksum_kinds)
    # A checksum is a hash's top 31 bits, made odd so that it is never 0.
    return np.asarray(hashes >> np.uint64(33), np.int32) | np.int32(1)


def new_groups(
    stored: FitArguments, groups: Any, table: Table, ids: pd.Index
) -> StoredColumn | None:
    """Return the groups of new rows: those given, or else those in the fit's column."""
    if groups is None:
        groups = _find_column(stored.group_column, table, ids)
    if groups is None and stored.groups is not None and not stored.is_recovered:
        raise InputError(_ask_for("groups", stored.group_column, "group", "groups"))
    if groups is None:
        return None
    if stored.groups is None and not stored.is_recovered:
        raise InputError("The model was fitted without groups. To use them, fit it again.")
    return StoredColumn.of(_as_column(groups, table.n_rows, "groups"))


def new_times(stored: FitArguments, time: Any, table: Table, ids: pd.Index) -> Array | None:
    """Return the times of new rows, or None if they simply follow the stored rows in order."""
    if stored.times is None:
        if time is not None:
            raise InputError("The model was fitted without a time. To use one, fit it again.")
        return None
    if isinstance(time, str) or time is None:
        name = stored.time_column if time is None else time
        time = _find_column(name, table, ids)
        if time is None and (name is not None or not _times_are_row_order(stored)):
            raise InputError(_ask_for("times", name, "time", "time"))
    if time is None:
        return None
    cells = _as_column(time, table.n_rows, "time")
    if stored.time_kind == "rank":
        sortable, _ = _read_any_times(cells)
        ranks, _ = pd.factorize(sortable, sort=True)
        return np.asarray(stored.times.max() + 1 + ranks)
    times, _ = read_numbers(cells, stored.time_kind)
    is_unread = ~np.isfinite(times)
    if is_unread.any():
        raise InputError(
            f"The model's times are {stored.time_kind}s, and {quote(cells[is_unread.argmax()])} "
            "is not one. Write it as the training rows had it."
        )
    return times


def append_arguments(
    stored: FitArguments, n_stored: int, new: FitArguments, n_new: int
) -> FitArguments:
    """Return the arguments of the stored rows and then those of the new rows."""
    weights = None
    if stored.weights is not None or new.weights is not None:
        old_weights = np.ones(n_stored) if stored.weights is None else stored.weights
        median = np.full(n_new, np.median(old_weights[old_weights > 0]))
        weights = np.append(old_weights, median if new.weights is None else new.weights)
    times = None
    if stored.times is not None:
        following = stored.times.max() + 1 + np.arange(n_new)
        times = np.append(stored.times, following if new.times is None else new.times)
    checksums = None
    if stored.checksums is not None and new.checksums is not None:
        checksums = np.append(stored.checksums, new.checksums)
    groups = _append_groups(stored, n_stored, new, n_new)
    return replace(stored, weights=weights, groups=groups, times=times, checksums=checksums)


def _append_groups(
    stored: FitArguments, n_stored: int, new: FitArguments, n_new: int
) -> StoredColumn | None:
    """Return the stored rows' group labels and then the new rows', or None if neither has any."""
    if stored.groups is None and new.groups is None:
        return None
    # Where the groups are unknown, as they can be for an older file, each row is its own.
    old_labels = unknown_groups(np.arange(n_stored))
    if stored.groups is not None:
        old_labels = stored.groups.take(slice(None))
    if new.groups is not None:
        new_labels = new.groups.take(slice(None))
    else:
        candidates = unknown_groups(np.arange(n_stored + n_new))
        new_labels = candidates[~candidates.isin(old_labels)].iloc[:n_new]
    labels = join_columns(old_labels, new_labels)
    # A file gives the group 7 as text, and text does not sort among numbers.
    is_mixed = pd.api.types.infer_dtype(labels).startswith("mixed")
    return StoredColumn.of(labels.map(canonical_text) if is_mixed else labels)


def unknown_groups(codes: Array) -> pd.Series:
    """Return labels for groups that are known only by these codes."""
    return pd.Series([f"unknown group {code}" for code in codes.tolist()], dtype=object)


def _read_any_times(cells: pd.Series) -> tuple[Array, Literal["number", "date", "rank"]]:
    """Return times as numbers, and their kind. Of values that only sort, the ranks are kept."""
    is_number = native_kind(cells.dtype) in ("number", "boolean") or holds_floats(cells)
    kind: Literal["number", "date"] = "number" if is_number else "date"
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        times, _ = read_numbers(cells, kind)
        if np.isfinite(times).all():
            return np.array(times), kind
    return pd.factorize(cells, sort=True)[0].astype(float), "rank"


def _times_are_row_order(stored: FitArguments) -> bool:
    """Tell whether the times only give the order of the rows, as ``--time row`` does."""
    assert stored.times is not None
    steps = np.diff(stored.times)
    is_counter = stored.time_kind == "number" and steps.min() > 0 and np.median(steps) == 1
    return bool(stored.time_kind == "rank" or is_counter)


def _source_column(
    values: pd.Series, table: Table, ids: pd.Index, candidates: list[Any]
) -> str | None:
    """Return the name of the column that these values were taken from, if it is known."""
    names = [str(name) for name in (values.name, *candidates) if name is not None]
    for name in names:
        column = _find_column(name, table, ids)
        # A series that the table lacks was set aside by the caller, and new rows may still have it.
        if column is None and name == values.name:
            return name
        if column is not None and column.tolist() == values.tolist():
            return name
    return None


def _find_column(name: str | None, table: Table, ids: pd.Index) -> pd.Series | None:
    """Return the table's column of this name, or the ids if they have it, or None."""
    if name is None:
        return None
    if name in table.names:
        return table.column(table.names.index(name))
    return ids.to_series() if name == ids.name else None


def _ask_for(what: str, column: str | None, option: str, parameter: str) -> Message:
    """Return the message that asks for the new rows' groups or times."""
    remedy = "Give" if column is None else f"Add the column {quote(column)}, or give"
    return Message(
        f"The model was fitted with {what}, so the new rows need theirs. {remedy} them with ",
        Option(option, "COLUMN"),
        ForPrograms(f" (in Python, {parameter}=)"),
        ".",
    )
