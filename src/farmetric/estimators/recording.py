"""Record the arguments of a fit, so that rows can later be added or removed by a refit."""

from dataclasses import replace
from typing import Any

import pandas as pd

from farmetric._core.arrays import Array
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.row_numbers import are_row_numbers, first_unused_row_number
from farmetric.data.tables import Table
from farmetric.estimators.checks import read_weights
from farmetric.predictor.model import Model
from farmetric.questions.editing.arguments import (
    row_checksums,
    with_checksum_columns,
    with_groups,
    with_times,
)


def record_arguments(
    model: Model, table: Table, ids: pd.Index, given: dict[str, Any], seed: int
) -> FitArguments:
    """Return what `fit` was ``given`` for each row of the table, whose text is read already."""
    arguments = with_checksum_columns(FitArguments(seed), model.columns, table, ids.name)
    arguments = replace(arguments, checksums=row_checksums(arguments, model.columns, table))
    if given["sample_weight"] is not None:
        weights = read_weights(given["sample_weight"], table.n_rows)
        arguments = replace(arguments, weights=weights.copy())
    if given["groups"] is not None:
        arguments = with_groups(arguments, given["groups"], table, ids)
    if given["time"] is not None:
        arguments = with_times(arguments, given["time"], table, ids, model.time_column)
    return arguments


def for_sample(arguments: FitArguments, stored: Array, ids: pd.Index, n_rows: int) -> FitArguments:
    """Return the arguments of a model that stores a sample of its ``n_rows``, and has no refit.

    ``ids`` are those of the rows that the sample was taken from.
    """
    sample = arguments.take(stored)
    weights = sample.weights
    if weights is not None:
        # Rows that were drawn from a longer table carry the weight of all its rows.
        weights = weights * len(ids) / n_rows
    next_number = None
    if are_row_numbers(ids):
        next_number = max(first_unused_row_number(ids, sample.next_number), n_rows + 1)
    return replace(
        sample,
        has_all_rows=False,
        weights=weights,
        groups=None,
        times=None,
        next_number=next_number,
    )
