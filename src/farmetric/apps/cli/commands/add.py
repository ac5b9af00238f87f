"""Add labelled rows to a model, and refit it

The model is refitted to all its rows, on the kept columns and with the groups,
time, weights and options of its fit. The rows may be of new classes. A row that
equals a stored one in every cell is skipped. The model file is replaced only
when the new one is whole. An adapter only stores rows, and needs no labels.

examples:
  farmetric add tickets.farm solved-today.csv
  farmetric add loans.farm corrections.csv --existing replace
  farmetric add search.farm more.npy --target more-labels.npy -o bigger.farm
"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from farmetric._core.errors import InputError
from farmetric._core.wording import format_count, quote, quote_list
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import note, say

if TYPE_CHECKING:
    import pandas as pd

    from farmetric._core.arrays import Array
    from farmetric.apps.cli.new_rows import NewRows
    from farmetric.questions.editing.additions import Addition
    from farmetric.storage.saved import Saved

USAGE = "MODEL TABLE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to add")
    shared.add_target(parser)
    shared.add_id(parser)
    add = parser.add_argument
    add("--group", metavar="COLUMN", help="the rows' groups, if not in the column of the fit")
    add("--time", metavar="COLUMN", help="the rows' times, if not in the column of the fit")
    add(
        "--existing",
        choices=["skip", "replace", "keep"],
        help="for a stored id that returns with other cells: leave the new row out (skip), put it "
        "in the stored row's place (replace), or store both (keep)",
    )
    add("--store-only", action="store_true", help="only store the rows, for search; do not refit")
    shared.add_edited_output(parser)


def run(options: Namespace) -> None:
    from farmetric.apps.cli.edits import open_to_edit, save_edited
    from farmetric.apps.cli.saved import refuse_metric
    from farmetric.numerics.threads import SERIAL
    from farmetric.questions.editing.plan import plan_addition

    saved = open_to_edit(options.model)
    refuse_metric(saved)
    edit = plan_addition(saved.record, _read(saved, options), options.existing, SERIAL)
    outcome = save_edited(saved, edit, options)

    done = f"Added {format_count(edit.n_added, 'row')}"
    if len(edit.removed):
        done += f" in place of {len(edit.removed):,}"
    if edit.n_skipped:
        done += f", and skipped {edit.n_skipped:,} stored already"
    say(f"{done}. {outcome}")
    classes = getattr(getattr(saved.record, "target", None), "labels", None)
    if classes is not None and edit.rows.labels is not None:
        new_classes = sorted(set(edit.rows.labels.tolist()) - set(classes.tolist()))
        if new_classes:
            note(f"These classes are new, so check their spelling: {quote_list(new_classes, 20)}.")


def _read(saved: "Saved", options: Namespace) -> "Addition":
    """Read the table of new rows, with their targets, weights, groups and times."""
    import numpy as np
    import pandas as pd

    from farmetric.apps.cli.labels import labelled_rows
    from farmetric.apps.cli.new_rows import NewRows
    from farmetric.data.row_numbers import DEFAULT_ID_NAME, are_row_numbers, first_unused_row_number
    from farmetric.data.tables import as_table
    from farmetric.embeddings.model import Adapter
    from farmetric.questions.editing.additions import Addition
    from farmetric.questions.editing.labelled_rows import stored_arguments

    record = saved.record
    arguments = stored_arguments(record)
    rows = NewRows(saved, options, labelled=True, stored=True, arguments=arguments)
    frame = pd.concat(rows.chunks())
    if rows.id is None and record.row_store is not None:
        known = record.row_store.row_ids
        if known.name == DEFAULT_ID_NAME or are_row_numbers(known):
            start = max(first_unused_row_number(known, arguments.next_number), 1)
            frame.index = pd.RangeIndex(start, start + len(frame), name=DEFAULT_ID_NAME)
    if isinstance(record, Adapter):
        shared.refuse_beside("adapter", options, "group", "time")
        labels = frame.pop(rows.target) if rows.target in frame else None
        return Addition(as_table(frame), frame.index, labels)

    notes: list[str] = []
    X, y = labelled_rows(frame, str(rows.target), notes)
    note(*notes)
    if rows.estimates and not np.isfinite(y := y.to_numpy(float)).all():
        raise InputError(f"Column {quote(rows.target)} holds infinity. Correct or empty it.")
    weights = _weights(rows, X)
    roles = {role: X[name] for role, name in rows.roles.items()}
    aside = set(rows.roles.values()) - {*rows.inputs, *record.row_store.columns}
    return Addition(
        as_table(X.drop(columns=list(aside))),
        X.index,
        y,
        weights,
        groups=roles.get("group"),
        time=roles.get("time"),
        unread_columns=tuple(rows.unread),
    )


def _weights(rows: "NewRows", X: "pd.DataFrame") -> "Array | None":
    """Take the column of weights out of X, if it has one."""
    import numpy as np

    if (column := rows.take_weights(X, "weighs the added rows")) is None:
        return None
    weights: Array = column.to_numpy(float, na_value=np.nan)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError(
            f"Column {quote(column.name)} weighs the rows, so it needs a number from 0 up in each, "
            "and not only zeros."
        )
    return weights
