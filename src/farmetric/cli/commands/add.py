"""Store more labelled rows in a model, without a whole new fit

The rows become neighbours at once, and may be of new classes. The columns and
the metric stay. The rest is learned again if the rows are of a new kind.
The model file is replaced only when the new one is whole. An adapter takes rows
without labels too.

examples:
  farmetric add tickets.farm solved-today.csv
  farmetric add search.farm more.npy --target more-labels.npy -o bigger.farm
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from farmetric.cli import options as shared
from farmetric.cli.messages import note, say
from farmetric.errors import InputError
from farmetric.wording import counted, quote, quoted

USAGE = "MODEL TABLE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to add")
    shared.add_target(parser)
    shared.add_id(parser)
    parser.add_argument(
        "--existing",
        choices=["skip", "replace", "keep"],
        default="skip",
        help="for a row whose id is stored: leave it out (skip), put it in that row's place "
        "(replace), or store both (keep)",
    )
    shared.add_edited_output(parser)


def run(options: Namespace) -> None:
    from dataclasses import replace

    from farmetric.cli.saved import open_model, refuse_metric, searchable
    from farmetric.storage.saved import write

    output = options.output
    saved = open_model(options.model)
    refuse_metric(saved)
    old = searchable(saved)
    new, n_given = _extended(saved, options)
    write(replace(saved, fitted={"record": new}), output)

    total = len(new.catalogue.points)
    count = total - (0 if old.catalogue is None else len(old.catalogue.points))
    done = f"Added {counted(count, 'row')}"
    if options.existing == "replace" and count < n_given:
        done = f"Added {counted(n_given, 'row')} in place of {n_given - count:,}"
    say(f"{done}. {output} now holds {total:,}.")
    if (before := getattr(getattr(old, "target", None), "labels", None)) is not None:
        known = set(before.tolist())
        if classes := [label for label in new.target.labels.tolist() if label not in known]:
            note(f"These classes are new, so check their spelling: {quoted(classes, 20)}.")


def _extended(saved: Any, options: Namespace) -> tuple[Any, int]:
    """The new record, and the number of rows that it was given."""
    import numpy as np
    import pandas as pd

    from farmetric.cli.labels import labelled_rows
    from farmetric.cli.new_rows import NewRows
    from farmetric.estimators.additions import Addition, add_rows
    from farmetric.model.adapter import Adapter
    from farmetric.model.catalogue import ROW
    from farmetric.search.threads import SERIAL
    from farmetric.tables import as_table

    record, notes = saved.record, list[str]()
    rows = NewRows(saved, options, labelled=True, stored=True)
    frame = pd.concat(rows.chunks())
    if rows.id is None and record.catalogue and (known := record.catalogue.row_ids).name == ROW:
        start = known.max() + 1 if known.dtype.kind == "i" else len(known) + 1
        frame.index = pd.RangeIndex(start, start + len(frame), name=ROW)
    weights = None
    if isinstance(record, Adapter):
        X, y = frame, frame.pop(rows.target) if rows.target in frame else None
    else:
        X, y = labelled_rows(frame, str(rows.target), notes)
        note(*notes)
        if rows.estimates and not np.isfinite(y := y.to_numpy(float)).all():
            raise InputError(f"Column {quote(rows.target)} holds infinity. Correct or empty it.")
        if (column := rows.take_weights(X, "weighs the added rows")) is not None:
            weights = column.to_numpy(float, na_value=np.nan)
            if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
                raise InputError(
                    f"Column {quote(column.name)} weighs the rows, so it needs a number from 0 up "
                    "in each, and not only zeros."
                )
    new, trees = Addition(as_table(X), X.index, y, weights), saved.parameters.get("trees", True)
    return add_rows(record, new, options.existing, SERIAL, trees), len(X)
