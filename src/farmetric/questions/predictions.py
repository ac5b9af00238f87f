"""Predictions for new rows, with their ranges and their novelty."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import with_notes
from farmetric._core.wording import quote_list
from farmetric.data.tables import Table, as_table
from farmetric.distillation.model import Compact
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.columns.drift import name_far_rows
from farmetric.predictor.model import Model
from farmetric.predictor.ranges import ranges
from farmetric.predictor.targets import Target
from farmetric.predictor.targets.numbers.stack import warn_if_unsupported

# A row with more novelty than this is unlike anything seen, as 1% of ordinary rows are too.
UNFAMILIAR = 0.99


@dataclass(frozen=True, eq=False)
class Predictions:
    """``values`` is rows by the probabilities of the sorted classes, or by one estimate."""

    target: Target
    values: Array
    # Rows by the two ends of a number's range. For classes it has no columns.
    ranges: Array
    # None unless it was asked for, and the model has stored rows to measure it by.
    novelty: Array | None = None
    # For each row, a column that is far outside its training range, or None.
    far_columns: Array | None = None

    @property
    def is_unfamiliar(self) -> Array:
        if self.novelty is not None:
            return self.novelty > UNFAMILIAR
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
        return pd.DataFrame(self.columns(positive, threshold))

    def columns(self, positive: int | None, threshold: float | None) -> dict[str, Array]:
        """With a ``threshold``, the ``positive`` class is predicted from that probability up."""
        return self.target.output_columns(self.values, self.ranges, positive, threshold)


@with_notes
def predict(
    model: Model | Compact,
    X: Any,
    pool: ThreadPool,
    coverage: float | None = None,
    novelty: bool = False,
) -> Predictions:
    """Without a ``coverage``, the ranges have no columns."""
    if coverage is not None:
        check_coverage(coverage)
    table = as_table(X)
    if isinstance(model, Compact):
        predictions = _by_trees(model, table, pool, coverage)
        return (
            replace(predictions, far_columns=far_columns(model, table)) if novelty else predictions
        )
    if coverage is not None:
        model.ensemble.stack.warn_if_unsupported(float(coverage))
    found = [
        (
            model.ensemble.predict(query),
            query.points[:, :0] if coverage is None else ranges(model, query, float(coverage)),
            query.mean_distance() if novelty else query.points[:, :0],
        )
        for query in model.queries(table, pool, ranges=coverage is not None)
    ]
    values, ends, distances = map(np.concatenate, zip(*found, strict=True))
    if not novelty:
        return Predictions(model.target, values, ends)
    return Predictions(model.target, values, ends, *novelty_and_causes(model, table, distances))


def novelty_and_causes(model: Model, table: Table, distances: Array) -> tuple[Array, Array]:
    """Return each row's novelty, and the name of a column that is far out of range in it, or None.

    The encoding clips a number, so distances miss a wrong unit. Such a row has a novelty of 1.
    """
    causes = far_columns(model, table)
    return np.where(pd.notna(causes), 1.0, model.novelty(table, distances)), causes


def far_columns(model: Model | Compact, table: Table) -> Array:
    """Return for each row the name of a column that is far outside its training range, or None."""
    causes = np.full(table.n_rows, None, object)
    for rows, cells in model.read_blocks(table, quiet=True):
        causes[rows] = model.columns.far_columns(cells, model.profile, model.time_column)
    return causes


def _by_trees(
    model: Compact, table: Table, pool: ThreadPool, coverage: float | None
) -> Predictions:
    found = [model.answer(cells, coverage, pool) for _, cells in model.read_blocks(table)]
    if model.ranges is not None and coverage is not None:
        warn_if_unsupported(model.ranges.n_rows, coverage)
    values, ends = map(np.concatenate, zip(*found, strict=True))
    return Predictions(model.target, values, ends)


@with_notes
def transform(model: Model, X: Any, pool: ThreadPool) -> Array:
    return model.embed(as_table(X), pool)


@with_notes
def novelty(model: Model, X: Any, pool: ThreadPool) -> Array:
    table = as_table(X)
    distances = model.mean_distances(model.embed(table, pool), pool)
    return novelty_and_causes(model, table, distances)[0]


def check_coverage(coverage: Any) -> None:
    if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
        raise InputError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r}.")


def unfamiliar_notes(count: int, n_rows: int, examples: list[Any]) -> list[str]:
    """None unless such rows are over twice as many as among ordinary ones."""
    if count <= 2 * (1 - UNFAMILIAR) * n_rows:
        return []
    return [
        f"Rows unlike anything seen in training, so doubt their predictions: {count:,} of "
        f"{n_rows:,}, where {1 - UNFAMILIAR:.0%} is usual ({quote_list(examples)}"
        f"{', ...' * (count > len(examples))})."
    ]


def far_row_notes(count: int, rows: list[Any], columns: list[str]) -> list[str]:
    """Return a note that names the first of so many rows with a cell far out of range, if any."""
    if not count:
        return []
    return [
        "Rows with a value far outside its column's training range, so doubt their predictions: "
        f"{count:,}, such as {name_far_rows(rows, columns)}."
    ]
