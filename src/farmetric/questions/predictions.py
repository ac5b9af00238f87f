"""Predict new rows, with their ranges and their novelty."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import with_notes
from farmetric._core.wording import quote_list
from farmetric.data.tables import Table, as_table
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.capabilities import Predicts
from farmetric.predictor.columns.drift import name_far_rows
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Target

# A row with more novelty than this is unlike anything seen, as 1% of ordinary rows are too.
UNFAMILIAR_NOVELTY = 0.99


@dataclass(frozen=True, eq=False)
class Predictions:
    """These are a model's answers for some rows.

    Attributes
    ----------
    target : Target
    values : ndarray of shape (n_rows, n_classes) or (n_rows, 1)
        The probabilities of the sorted classes, or the estimates.
    ranges : ndarray of shape (n_rows, 2) or (n_rows, 0)
        The ends of a number's range. There are no columns for classes, or without a coverage.
    novelty : ndarray of shape (n_rows,) or None
        It is None unless it was asked for, and the model has stored rows to measure it by.
    far_columns : ndarray of shape (n_rows,) or None
        If novelty was asked for, each row's column that is far outside its training range, or None.
    """

    target: Target
    values: Array
    ranges: Array
    novelty: Array | None = None
    far_columns: Array | None = None

    @property
    def is_unfamiliar(self) -> Array:
        """Return a mask of the rows that are unlike the training rows, as far as that is known."""
        if self.novelty is not None:
            return self.novelty > UNFAMILIAR_NOVELTY
        if self.far_columns is not None:
            return np.asarray(pd.notna(self.far_columns))
        return np.zeros(len(self.values), bool)

    def novelty_columns(self) -> dict[str, Array]:
        """Return the output columns that mark unfamiliar rows, if the novelty is known."""
        if self.novelty is None or self.far_columns is None:
            return {}
        return {
            "novelty": self.novelty,
            "unfamiliar": self.is_unfamiliar,
            "unfamiliar_column": self.far_columns,
        }

    def frame(self, positive: int | None = None, threshold: float | None = None) -> pd.DataFrame:
        """Return the `columns` as a frame."""
        return pd.DataFrame(self.columns(positive, threshold))

    def columns(self, positive: int | None, threshold: float | None) -> dict[str, Array]:
        """Return the columns of a table of these predictions.

        With a ``threshold``, the ``positive`` class is predicted from that probability up.
        """
        return self.target.output_columns(self.values, self.ranges, positive, threshold)


@with_notes
def predict(
    model: Predicts,
    X: Any,
    pool: ThreadPool,
    coverage: float | None = None,
    novelty: bool = False,
) -> Predictions:
    """Predict the rows of X, with ranges if there is a ``coverage``, and if asked their novelty."""
    if coverage is not None:
        check_coverage(coverage)
    table = as_table(X)
    values, ranges, novelties = model.predict_table(table, pool, coverage, novelty)
    if not novelty:
        return Predictions(model.target, values, ranges)
    far_columns = model.far_columns(table)
    if novelties is not None:
        novelties = _max_out_far_rows(novelties, far_columns)
    return Predictions(model.target, values, ranges, novelties, far_columns)


@with_notes
def transform(model: Model, X: Any, pool: ThreadPool) -> Array:
    """Return the rows of X in the learned space."""
    return model.embed(as_table(X), pool)


@with_notes
def novelty(model: Model, X: Any, pool: ThreadPool) -> Array:
    """Return the novelty of each row of X, without predicting it."""
    table = as_table(X)
    distances = model.mean_distances(model.embed(table, pool), pool)
    return novelty_and_causes(model, table, distances)[0]


def novelty_and_causes(model: Model, table: Table, distances: Array) -> tuple[Array, Array]:
    """Return each row's novelty, and the name of a column that is far out of range in it, or None.

    ``distances`` are the rows' `Model.mean_distances`.
    """
    far_columns = model.far_columns(table)
    return _max_out_far_rows(model.novelty(table, distances), far_columns), far_columns


def _max_out_far_rows(novelties: Array, far_columns: Array) -> Array:
    """Give a novelty of 1 to each row with a cell far out of range.

    The encoding clips a number, so distances alone would miss a wrong unit.
    """
    return np.where(pd.notna(far_columns), 1.0, novelties)


def check_coverage(coverage: Any) -> None:
    """Raise an InputError unless this is a number strictly between 0 and 1."""
    if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
        raise InputError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r}.")


def unfamiliar_notes(count: int, n_rows: int, examples: list[Any]) -> list[str]:
    """Return a note on ``count`` unfamiliar rows, if they are over twice as many as is usual."""
    if count <= 2 * (1 - UNFAMILIAR_NOVELTY) * n_rows:
        return []
    ellipsis = ", ..." if count > len(examples) else ""
    return [
        f"Rows unlike anything seen in training, so their predictions are unreliable: {count:,} "
        f"of {n_rows:,}, where {1 - UNFAMILIAR_NOVELTY:.0%} is usual "
        f"({quote_list(examples)}{ellipsis})."
    ]


def far_row_notes(count: int, rows: list[Any], columns: list[str]) -> list[str]:
    """Return a note that names the first of so many rows with a cell far out of range, if any."""
    if not count:
        return []
    return [
        "Rows with a value far outside its column's training range, so their predictions are "
        f"unreliable: {count:,}, such as {name_far_rows(rows, columns)}."
    ]
