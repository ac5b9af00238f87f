"""A saved model scored on a labelled file, for `evaluate` and `report`."""

import warnings
from argparse import Namespace

import pandas as pd

from farmetric.apps.cli.labels import labelled_rows
from farmetric.apps.cli.messages import note
from farmetric.apps.cli.new_rows import NewRows
from farmetric.apps.cli.saved import as_predictor, estimator
from farmetric.data.files.limits import check_size
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import native_kind
from farmetric.data.tables.notation import apply_notations, find_notations
from farmetric.predictor.model import Model
from farmetric.questions.training_rows import seen_share
from farmetric.scoring.evaluation import evaluate
from farmetric.scoring.scored import Evaluation
from farmetric.storage.saved import Saved


def read_labelled_file(saved: Saved, options: Namespace) -> tuple[pd.DataFrame, pd.Series, NewRows]:
    rows, frames, notes = NewRows(saved, options, labelled=True), [], list[str]()
    for frame in rows.chunks():
        frames.append(frame)
        check_size(frame.shape[1], sum(map(len, frames)))
    X, y = labelled_rows(pd.concat(frames), str(rows.target), notes)
    note(*notes)
    rows.notes += notes
    return X, y, rows


def evaluate_file(saved: Saved, options: Namespace) -> tuple[Evaluation, NewRows]:
    saved, record = as_predictor(saved)
    model, (X, y, rows) = estimator(saved), read_labelled_file(saved, options)
    weights = rows.take_weights(X, "weighs the scores")
    by = None if rows.by is None else _subgroups(X, y, weights, rows)
    evaluation = evaluate(model, X, y, positive=options.positive, sample_weight=weights, by=by)
    if isinstance(record, Model) and (
        share := seen_share(record, as_table(X), evaluation.predictions["label"])
    ):
        warnings.warn(
            f"About {share:.0%} of these look like the training rows, each of which votes for "
            "itself, so the scores are too good. Use other rows, or the held-out score that "
            "`farmetric fit` gives.",
            stacklevel=1,
        )
    return evaluation, rows


def _subgroups(
    X: pd.DataFrame, y: pd.Series, weights: pd.Series | None, rows: NewRows
) -> pd.Series:
    """A column that the model does not know was read as text, and may be numbers or dates."""
    if rows.by == rows.target:
        return y
    if weights is not None and rows.by == weights.name:
        return weights
    column = X[rows.by]
    if native_kind(column.dtype):
        return column
    table = as_table(column.to_frame().reset_index(drop=True))
    return apply_notations(table, dict(enumerate(find_notations(table, [0], {}).notations))).column(
        0
    )
