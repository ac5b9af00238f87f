"""Add rows to a model, and teach it again if they are of a kind that it does not know."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from farmetric.answers.additions import with_rows
from farmetric.answers.existing import sort_out
from farmetric.answers.removal import with_only
from farmetric.answers.seen import seen_share
from farmetric.arrays import Array
from farmetric.errors import InputError
from farmetric.model.adapter import Adapter
from farmetric.model.catalogue import are_numbers, store_carried
from farmetric.model.fitted import Model
from farmetric.model.surprise import has_new_kind, is_surprised
from farmetric.notes import warn
from farmetric.search.threads import Threads
from farmetric.tables import Table
from farmetric.tables.partitions import by_row

Record = TypeVar("Record", Model, Adapter)


@dataclass(frozen=True, eq=False)
class Addition:
    """New rows, and what was given with them. A regressor's ``y`` holds finite numbers."""

    table: Table
    ids: pd.Index
    y: Any
    weights: Array | None = None
    carry: Any = None

    def only(self, mask: Array) -> "Addition":
        if mask.all():
            return self
        rows, carried = np.flatnonzero(mask), store_carried(self.table, self.carry)
        if self.y is not None and len(self.y) != len(mask):
            raise InputError(f"X has {len(mask)} rows but y has {len(self.y)}; give one a row.")
        y = None if self.y is None else by_row(self.y).to_numpy()[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Addition(
            self.table.take(rows), self.ids[rows], y, weights, carried and carried.table(rows)
        )


def add_rows(
    record: Record, rows: Addition, existing: str, pool: Threads, trees: bool = True
) -> Record:
    wanted, replaced = sort_out(record, rows.table, rows.ids, existing, pool)
    if not wanted.any():
        return record
    rows = rows.only(wanted)
    if isinstance(record, Adapter):
        return _without(record.with_rows(rows.table, rows.y, rows.ids, rows.carry, pool), replaced)
    return _add_to_model(record, rows, replaced, pool, trees)


def _without(record: Record, replaced: Array) -> Record:
    assert record.catalogue is not None
    kept = np.delete(np.arange(len(record.catalogue.points)), replaced)
    return with_only(record, kept) if len(replaced) else record


def _add_to_model(
    model: Model, rows: Addition, replaced: Array, pool: Threads, trees: bool
) -> Model:
    new = with_rows(model, rows.table, rows.y, rows.weights, rows.ids, rows.carry, pool).warned()
    if are_numbers(rows.ids) and (
        share := seen_share(model, rows.table, pd.Series(np.ravel(rows.y)))
    ):
        warn(
            f"About {share:.0%} of the added rows equal stored ones, and now count twice. With "
            "ids, rows that are stored already would be skipped."
        )
    if model.out_of_fold is None:
        return _without(new, replaced)
    surprised, new = is_surprised(model, new, pool), _without(new, replaced)
    if model.log.n_rows is not None:
        if surprised or has_new_kind(new):
            warn(
                "The added rows are of a kind that the model has not learned. They serve as "
                "neighbours, but its trees need the whole long table: fit again on all the rows."
            )
        return new
    # Text and vectors are told apart by the metric, and reading them again is most of a fit.
    if not model.columns.encoding.embeddings and (surprised or has_new_kind(new)):
        # Only now, since it loads scikit-learn.
        from farmetric.training.update import relearn

        new, surprised = relearn(new, new.n_rows - len(rows.ids), pool, trees)
    if surprised:
        warn(
            "The model misses the added rows by far more than it did its own, and storing them "
            "does not mend that. They may differ in a column that it left out: fit again on all "
            "the rows."
        )
    return new
