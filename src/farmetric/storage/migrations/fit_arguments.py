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
    cells = hash_rows(record.rows.table(), kinds)
    arguments = replace(arguments, weights=_weights(record, cells, mean_weight))
    if record.log.n_rows not in (None, record.n_rows):
        return replace(arguments, has_all_rows=False)
    return _with_times(replace(arguments, groups=_groups(record, cells)), record)


def _weights(model: Model, cells: Array, mean: float) -> Array | None:
    """Undo the merging of duplicates, whose weight the fit gave to the first of them."""
    stored = model.target.weights
    keys = combine_hashes([cells, hash_column(pd.Series(model.target.values))])
    shared = pd.Series(stored).groupby(keys).transform("mean").to_numpy()
    # In a fit without weights, only a row that absorbed a duplicate is heavier than the others.
    is_heavy = stored > 1.001 * stored[stored > 0].min()
    if not np.isclose(mean, 1) or is_heavy.sum() > np.count_nonzero(stored == 0):
        return np.asarray(shared * mean)
    return None if shared.all() else (shared > 0).astype(float)


def _groups(model: Model, cells: Array) -> StoredColumn | None:
    """Return the groups of the folds, unless a fit finds them again from duplicates or ids."""
    families = model.dependence.groups
    if families is None:
        return None
    explained = pd.DataFrame({"cells": cells, "ids": pd.factorize(model.row_ids)[0]})
    n_values = explained.groupby(families).nunique()
    if (n_values.min(axis=1) == 1).all():
        return None
    return StoredColumn.of(unknown_groups(families))


def _with_times(arguments: FitArguments, model: Model) -> FitArguments:
    """Take the times from the kept column that tells them, or else use their ranks."""
    ranks = model.dependence.times
    if ranks is None:
        return arguments
    if (name := model.time_column) is not None:
        schema = model.columns.schema
        is_date = schema.kinds[schema.names.index(name)] == "date"
        column = model.rows.table().column(model.rows.names.index(name))
        times = read_numbers(column, "date" if is_date else "number")[0]
        if np.isfinite(times).all():
            arguments = replace(arguments, time_kind="date" if is_date else "number")
            return replace(arguments, times=times, time_column=name)
    return replace(arguments, times=ranks.astype(float), time_kind="rank")
