"""Add rows to a model file or remove them, and refit the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError, Message, Option
from farmetric._core.wording import format_count, quote
from farmetric.data.files import read_table
from farmetric.data.row_numbers import DEFAULT_ID_NAME, are_row_numbers, first_unused_row_number
from farmetric.data.tables import as_table
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.capabilities import Predicts, StoresRows
from farmetric.questions.editing.additions import Addition
from farmetric.questions.editing.labelled_rows import known_labels
from farmetric.questions.editing.plan import (
    Edit,
    caveats_without_refit,
    plan_addition,
    plan_removal,
    why_no_refit,
)
from farmetric.questions.editing.store_only import store_only
from farmetric.storage.facts import get_facts
from farmetric.storage.saved import SavedModel, write
from farmetric.workflows.job import Job, Listener, refuse_beside
from farmetric.workflows.models import (
    load_estimator,
    open_with,
    target_of,
    with_record,
)
from farmetric.workflows.reading.files import NewRowsFile
from farmetric.workflows.reading.labels import labelled_rows
from farmetric.workflows.reading.new_rows import NewRows


@dataclass(frozen=True)
class EditResult:
    """This describes what an edit did to a model.

    Attributes
    ----------
    n_added, n_removed : int
        A replaced row counts in both.
    n_skipped : int
        The new rows that were left out because they were stored already.
    n_stored : int
        The rows that the model stores after the edit.
    is_refitted : bool
    new_classes : list
        The labels of the added rows that the model had not seen.
    """

    n_added: int
    n_removed: int
    n_skipped: int
    n_stored: int
    is_refitted: bool
    new_classes: list[Any]

    def outcome(self, path: str) -> str:
        """Say what the model file at this path now holds."""
        refitted = ", and was refitted" if self.is_refitted else ""
        return f"{path} now holds {self.n_stored:,}{refitted}."


@dataclass(frozen=True, kw_only=True)
class EditJob(Job):
    """An edit reads the file ``model`` and writes ``output``, which may be the same file.

    With ``store_only``, only the stored rows change, and the model is not refitted.
    """

    model: str
    output: str
    store_only: bool = False

    def _apply(self, saved: SavedModel, edit: Edit, listener: Listener) -> EditResult:
        """Apply the edit, with a refit if one is wanted and possible, and write the model."""
        record = saved.require(StoresRows)
        is_refitted = edit.changes_rows and not self.store_only and not why_no_refit(record, edit)
        if is_refitted:
            saved = self._refit(saved, edit, listener)
        elif edit.changes_rows:
            edited = store_only(record, edit, SERIAL, was_refit_wanted=not self.store_only)
            caveats = caveats_without_refit(record, edit)
            if self.store_only and caveats:
                listener.note(caveats)
            saved = with_record(saved, edited)
        write(saved, self.output)
        row_store = saved.record.row_store
        return EditResult(
            n_added=edit.n_added,
            n_removed=len(edit.removed),
            n_skipped=edit.n_skipped,
            n_stored=0 if row_store is None else len(row_store.points),
            is_refitted=is_refitted,
            new_classes=[],
        )

    def _refit(self, saved: SavedModel, edit: Edit, listener: Listener) -> SavedModel:
        """Return the model file's contents after a refit to the edited rows."""
        # Only a refit loads scikit-learn.
        from farmetric.estimators.editing import apply_edit

        listener.on_status(f"Refitting to {format_count(len(edit.rows), 'row')}")
        estimator = self.with_effort(load_estimator(saved))
        apply_edit(estimator, edit, relearn=True)
        if saved.facts.get("held_out"):
            listener.note(
                "The stored scores were of the earlier model. To score this one, run `evaluate`."
            )
        return replace(saved, fitted={"record": estimator._record}, facts=get_facts(estimator))


@dataclass(frozen=True, kw_only=True)
class AddJob(EditJob):
    """This job adds a file's rows.

    ``existing`` is "skip", "replace" or "keep", for a stored id that returns with other cells.
    """

    file: NewRowsFile
    existing: str | None = None

    def run(self, listener: Listener) -> EditResult:
        """Add the rows, and write the model."""
        saved, record = open_with(self.model, StoresRows)
        edit = plan_addition(record, self._read(saved, record, listener), self.existing, SERIAL)
        result = self._apply(saved, edit, listener)
        target = target_of(record)
        if target is None or not target.has_classes or edit.rows.labels is None:
            return result
        new_classes = set(known_labels(edit.rows).tolist()) - set(target.class_labels.tolist())
        return replace(result, new_classes=sorted(new_classes))

    def _read(self, saved: SavedModel, record: StoresRows, listener: Listener) -> Addition:
        """Read the new rows, with their targets, weights, groups and times."""
        arguments = record.fit_arguments
        rows = NewRows(
            saved, self.file, listener, labelled=True, with_stored=True, fit_arguments=arguments
        )
        frame = pd.concat(rows.chunks())
        if rows.id is None and record.row_store is not None:
            # Rows without ids continue the numbers of the stored ones.
            stored_ids = record.row_store.row_ids
            if stored_ids.name == DEFAULT_ID_NAME or are_row_numbers(stored_ids):
                start = max(first_unused_row_number(stored_ids, arguments.next_number), 1)
                frame.index = pd.RangeIndex(start, start + len(frame), name=DEFAULT_ID_NAME)
        if record.reads_embeddings:
            refuse_beside("adapter", group=self.file.group, time=self.file.time)
            labels = frame.pop(rows.target) if rows.target in frame else None
            return Addition(as_table(frame), frame.index, labels)

        notes: list[str] = []
        if isinstance(record, Predicts):
            X, y = labelled_rows(frame, str(rows.target), notes)
        else:
            X = frame
            y = X.pop(rows.target) if rows.target in X else None
            n_unlabelled = len(X) if y is None else int(y.isna().sum())
            if n_unlabelled and target_of(record) is not None:
                notes.append(_unlabelled_note(n_unlabelled, rows.target))
        listener.note(*notes)
        if rows.is_regression and y is not None:
            y = y.to_numpy(float, na_value=np.nan)
            if np.isinf(y).any():
                raise InputError(
                    f"Column {quote(rows.target)} holds infinity. Correct or empty it."
                )
        weights = _pop_weights(rows, X)
        roles = {role: X[name] for role, name in rows.roles.items()}
        assert record.row_store is not None
        role_only_columns = set(rows.roles.values()) - {*rows.inputs, *record.row_store.columns}
        return Addition(
            as_table(X.drop(columns=list(role_only_columns))),
            X.index,
            y,
            weights,
            groups=roles.get("group"),
            time=roles.get("time"),
            unread_columns=tuple(rows.unread),
        )


@dataclass(frozen=True, kw_only=True)
class RemoveJob(EditJob):
    """This job removes the rows whose ids are in ``rows``, or in the file ``ids``."""

    rows: Sequence[str] = ()
    ids: str | None = None

    def run(self, listener: Listener) -> EditResult:
        """Remove the rows, and write the model."""
        saved, record = open_with(self.model, StoresRows)
        ids = list(self.rows)
        if self.ids is not None and record.id_column is not None:
            ids += _read_ids(self.ids, record.id_column)
        return self._apply(saved, plan_removal(record, ids), listener)


def _unlabelled_note(count: int, target: str | None) -> Message:
    """Say that some rows which are added to a metric have no target."""
    lacking = "no target" if target is None else f"no {quote(target)}"
    return Message(
        f"Only stored for search, since they have {lacking}: {format_count(count, 'row')}. If "
        "another column holds their labels, name it with ",
        Option("target"),
        ".",
    )


def _pop_weights(rows: NewRows, X: pd.DataFrame) -> Array | None:
    """Remove the column of weights from X, if it has one, and return the checked weights."""
    column = rows.pop_weights(X, "weights the added rows")
    if column is None:
        return None
    weights: Array = column.to_numpy(float, na_value=np.nan)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError(
            f"Column {quote(column.name)} holds sample weights, so it needs a non-negative number "
            "in each row, and not only zeros."
        )
    return weights


def _read_ids(path: str, id_column: str) -> list[str]:
    """Read the ids from a table that has the model's id column, or from a bare list."""
    frame = read_table(path, text=[1])
    if id_column in frame:
        return list(read_table(path, text=[id_column])[id_column].dropna())
    if frame.shape[1] > 1:
        raise InputError(f"{path} has no column {quote(id_column)}. Add it, or give the ids alone.")
    # The first id of a bare list must not be lost as a header.
    return list(read_table(path, header=False, text=[1]).iloc[:, 0].dropna())
