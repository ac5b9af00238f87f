"""Work out the arguments of a fit from a file of formats 1 to 3, which did not record them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.tables.cells import read_numbers
from farmetric.data.tables.hashing import combine_hashes, hash_column, hash_rows
from farmetric.data.tables.stored_rows import StoredColumn
from farmetric.predictor.model import Model
from farmetric.questions.editing.arguments import unknown_groups, with_checksum_columns


def recover_arguments(record: Model, mean_weight: float) -> FitArguments:
    """Return the arguments under which a refit comes nearest to the fit that made this record."""
    arguments = FitArguments(is_recovered=True)
    arguments = with_checksum_columns(arguments, record.columns, None, record.row_ids.name)
    if len(arguments.checksum_columns):
        arguments = replace(arguments, checksums=np.zeros(record.n_rows, np.int32))
    kinds = [record.columns.schema.kinds[source] for source in record.columns.encoding.sources]
    row_hashes = hash_rows(record.rows.table(), kinds)
    arguments = replace(arguments, weights=_recover_weights(record, row_hashes, mean_weight))
    if record.log.n_rows not in (None, record.n_rows):
        return replace(arguments, has_all_rows=False)
    arguments = replace(arguments, groups=_recover_groups(record, row_hashes))
    return _with_times(arguments, record)


def _recover_weights(model: Model, row_hashes: Array, mean_weight: float) -> Array | None:
    """Return the sample weights of the fit, or None if it seems to have had none.

    The fit gave the weight of all duplicates to the first of them, so it is spread over them again.
    """
    stored = model.target.weights
    duplicate_keys = combine_hashes([row_hashes, hash_column(pd.Series(model.target.values))])
    spread = pd.Series(stored).groupby(duplicate_keys).transform("mean").to_numpy()
    # In a fit without weights, only a row that absorbed a duplicate is heavier than the others.
    is_heavy = stored > 1.001 * stored[stored > 0].min()
    if not np.isclose(mean_weight, 1) or is_heavy.sum() > np.count_nonzero(stored == 0):
        return np.asarray(spread * mean_weight)
    return None if spread.all() else (spread > 0).astype(float)


def _recover_groups(model: Model, row_hashes: Array) -> StoredColumn | None:
    """Return the groups of the folds, unless a fit finds them again from duplicates or ids."""
    groups = model.dependence.groups
    if groups is None:
        return None
    keys = pd.DataFrame({"cells": row_hashes, "ids": pd.factorize(model.row_ids)[0]})
    n_distinct = keys.groupby(groups).nunique()
    shares_cells_or_id = n_distinct.min(axis=1) == 1
    if shares_cells_or_id.all():
        return None
    return StoredColumn.of(unknown_groups(groups))


def _with_times(arguments: FitArguments, model: Model) -> FitArguments:
    """Add the times of the kept time column, or else their ranks, if the fit had times."""
    ranks = model.dependence.times
    if ranks is None:
        return arguments
    name = model.time_column
    if name is not None:
        schema = model.columns.schema
        is_date = schema.kinds[schema.names.index(name)] == "date"
        column = model.rows.table().column(model.rows.names.index(name))
        times = read_numbers(column, "date" if is_date else "number")[0]
        if np.isfinite(times).all():
            arguments = replace(arguments, time_kind="date" if is_date else "number")
            return replace(arguments, times=times, time_column=name)
    return replace(arguments, times=ranks.astype(float), time_kind="rank")
