"""Read the rows that are to be added to a model, in the form of those that it stores."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import UnparsedCellWarning, warn, with_notes
from farmetric._core.wording import quote_list
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.row_numbers import are_row_numbers
from farmetric.data.row_store import carried_for_new_rows, store_carried
from farmetric.data.tables import Table, store_rows
from farmetric.data.tables.cells import canonical_text
from farmetric.data.tables.notation import apply_notations
from farmetric.embeddings.model import Adapter
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.columns.drift import DriftWarning
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Classes
from farmetric.predictor.targets.classes.labels import match_labels
from farmetric.questions.editing.arguments import new_groups, new_times, row_checksums
from farmetric.questions.editing.labelled_rows import LabelledRows, as_cells


@dataclass(frozen=True, eq=False)
class Addition:
    """New rows, and the arguments that came with them. A regressor's ``y`` holds finite numbers.

    ``unread_columns`` are those of the rows' file that are not in the table.
    """

    table: Table
    ids: pd.Index
    y: Any
    weights: Array | None = None
    carry: Any = None
    groups: Any = None
    time: Any = None
    unread_columns: tuple[str, ...] = ()


def read_for_model(model: Model, stored: FitArguments, addition: Addition) -> LabelledRows:
    """Return new rows as a classifier or regressor stores them."""
    table = addition.table
    labels = addition.y
    if isinstance(model.target, Classes):
        classes, codes = extended_classes(model.target, addition.y, table.n_rows)
        labels = classes[codes]
    encoding = model.columns.encoding
    arguments = FitArguments(
        weights=addition.weights, checksums=row_checksums(stored, model.columns, table)
    )
    if stored.has_all_rows:
        times = new_times(stored, addition.time, _with_values(model, table), addition.ids)
        groups = new_groups(stored, addition.groups, table, addition.ids)
        arguments = replace(arguments, groups=groups, times=times)
        # Before a refit, the latest training time must not stand in for a missing column.
        encoding.locate(table)
    table = model.completed(table, quiet=False)
    cells = store_rows(_kept_columns(model, table), np.arange(len(encoding.names)))
    carried = carried_for_new_rows(model.carried, table, addition.carry)
    return LabelledRows(
        replace(cells, names=encoding.names), addition.ids, labels, carried, arguments
    )


def read_for_adapter(adapter: Adapter, addition: Addition, pool: ThreadPool) -> LabelledRows:
    """Return new rows as an adapter stores them. Some or all of them may lack a label."""
    table = addition.table
    points = adapter.adaptation.transform(adapter.vectors(table), pool)
    labels = None
    if addition.y is not None:
        labels = np.asarray(addition.y, object if isinstance(addition.y, list | tuple) else None)
        if labels.shape != (table.n_rows,):
            raise InputError(f"X has {table.n_rows} rows but y has the shape {labels.shape}.")
        is_missing = pd.isna(labels)
        labels = labels.astype(object if is_missing.any() else labels.dtype)
        if is_missing.any():
            labels[is_missing] = None
    if adapter.row_store is None:
        carried = store_carried(table, addition.carry)
    else:
        carried = carried_for_new_rows(adapter.row_store.carried, table, addition.carry)
    return LabelledRows(as_cells(points), addition.ids, labels, carried, FitArguments())


def unknown_columns(model: Model, stored: FitArguments, addition: Addition) -> list[str]:
    """Return the new rows' columns of which the model holds neither the cells nor a checksum."""
    table = addition.table
    if not (table.named and model.columns.encoding.named):
        return list(addition.unread_columns)
    known = {*model.row_store.columns, addition.ids.name, stored.group_column, stored.time_column}
    known.update(model.columns.schema.names[source] for source in stored.checksum_columns)
    names = [
        name
        for position, name in enumerate(table.names)
        if name not in known and not are_row_numbers(table.column(position))
    ]
    return [*names, *addition.unread_columns]


def extended_classes(target: Classes, y: Any, n_rows: int) -> tuple[Array, Array]:
    """Return the classes followed by any new ones, and each row's index into those.

    New labels take the type of the old ones, so that all can be sorted.
    """
    known, codes = match_labels(target.labels, y, n_rows)
    old = target.labels
    new = known[len(old) :].tolist()
    if not new:
        return old, codes
    labels: Array | None
    if isinstance(old[0], str):
        texts = [label if isinstance(label, str) else canonical_text(label) for label in new]
        labels = np.array([*old, *texts], object if old.dtype == object else str)
    elif old.dtype.kind in "iuf":
        numbers = pd.to_numeric(pd.Series(new), errors="coerce").to_numpy()
        labels = np.r_[old, numbers] if np.isfinite(numbers).all() else None
        labels = None if old.dtype.kind != "f" and np.any(numbers % 1) else labels
    else:
        labels = known.to_numpy() if all(type(x) is type(known[0]) for x in new) else None
    if labels is None or len(set(labels.tolist())) < len(labels):
        raise InputError(
            f"The labels {quote_list(new)} are not of the type of the model's classes, such as "
            f"{quote_list(old[:2])}. Correct them, or fit again on all the rows."
        )
    return labels, codes


def _with_values(model: Model, table: Table) -> Table:
    """Return the table with its numbers and dates read as the training table's were."""
    schema = model.columns.schema
    notations = {
        table.names.index(schema.names[notation.source]): notation
        for notation in schema.notations
        if notation.kind != "category" and schema.names[notation.source] in table.names
    }
    return apply_notations(table, notations)


def _kept_columns(model: Model, table: Table) -> Table:
    """Return the kept columns as values, with a prediction's warnings except of new categories."""
    encoding = model.columns.encoding
    positions = encoding.locate(table)
    read = encoding.read(table, positions, quiet=False)
    for note in with_notes(lambda: sum(1 for _ in model.read_blocks(read)))().notes:
        if isinstance(note, DriftWarning | UnparsedCellWarning):
            warn(str(note), type(note))
    return read.select(positions)
