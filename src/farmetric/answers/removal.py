"""Fewer stored rows for a fitted model, with nothing learned again."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from farmetric.arrays import Array
from farmetric.errors import InputError
from farmetric.model.adapter import Adapter
from farmetric.model.catalogue import ROW, Catalogue, store_ids
from farmetric.model.directions import find_directions
from farmetric.model.fitted import Model
from farmetric.model.table_metric import TableMetric
from farmetric.model.targets import Classes, Numbers
from farmetric.tables import StoredRows, encoders
from farmetric.tables.categories import FORGOTTEN, OneHot
from farmetric.tables.cells import spell
from farmetric.wording import quoted

Record = TypeVar("Record", Model, Adapter, TableMetric)
Learned = TypeVar("Learned", Model, TableMetric)


def without_rows(record: Record, ids: Any) -> Record:
    if (catalogue := record.catalogue) is None:
        raise InputError("This adapter stores no rows.")
    return with_only(record, np.flatnonzero(~_named(catalogue, ids)))


def with_only(record: Record, kept: Array) -> Record:
    """With the stored rows at these ascending positions."""
    catalogue = record.catalogue
    assert catalogue is not None
    names = catalogue.row_ids[kept]
    stored: dict[str, Any] = {
        "points": catalogue.points[kept],
        "ids": store_ids(names.rename(names.name or ROW)) if len(kept) else None,
        "carried": _taken(catalogue.carried, kept),
    }
    if isinstance(record, Adapter):
        labels = None if catalogue.labels is None else catalogue.labels[kept]
        fewer = replace(catalogue, labels=labels, **stored) if len(kept) else None
        return replace(record, catalogue=fewer)
    if len(kept) < 2:
        raise InputError("That would leave fewer than two rows. Delete the model instead.")
    # Each old row's new position, or -1.
    places = np.full(len(catalogue.points), -1)
    places[kept] = np.arange(len(kept))
    target = record.target and _fewer_targets(record.target, kept)
    stored |= {"rows": _taken(record.rows, kept), "target": target}
    if isinstance(record, TableMetric):
        held_out = _renumbered(record.held_out, "points", places)
        return _forgetting(record, replace(record, held_out=held_out, **stored))
    return _forgetting(
        record,
        replace(
            record,
            eligible=places[record.eligible[places[record.eligible] >= 0]],
            ensemble=record.ensemble.only(kept),
            out_of_fold=_renumbered(record.out_of_fold, "predictions", places),
            dependence=record.dependence and record.dependence.take(kept),
            **stored,
        ).profiled(),
    )


def _named(catalogue: Catalogue, ids: Any) -> Array:
    """A mask of the rows. An id typed at a prompt is text, whatever it was in training."""
    known, wanted = catalogue.row_ids, list(ids) if pd.api.types.is_list_like(ids) else [ids]
    if not wanted:
        raise InputError("No id was given, so no row was removed.")
    spelled, asked = known.map(spell), pd.Index([spell(each) for each in wanted])
    if len(unknown := asked[~asked.isin(spelled)]):
        raise InputError(
            f"No stored row has the id {quoted(unknown)}, so no row was removed. Ids look like "
            f"{quoted(known[:3])}."
        )
    return np.asarray(spelled.isin(asked))


def _taken(rows: StoredRows | None, kept: Array) -> StoredRows | None:
    return None if rows is None else rows.take(kept)


def _renumbered(held_out: Any, field: str, places: Array) -> Any:
    if held_out is None or not (stays := places[held_out.rows] >= 0).any():
        return None
    own = {"rows": places[held_out.rows[stays]], field: getattr(held_out, field)[stays]}
    return replace(held_out, **own)


def _fewer_targets(old: Classes | Numbers, kept: Array) -> Classes | Numbers:
    target = (old.settled() if isinstance(old, Classes) else old).take(kept)
    counted = target.values[target.weights > 0]
    if isinstance(target, Classes) and len(lost := np.setdiff1d(old.values, target.values)):
        raise InputError(
            f"That would leave no row of the class {quoted(target.labels[lost])}, which the model "
            "would still predict. Fit again without those rows."
        )
    if len(np.unique(counted)) < 2:
        raise InputError("That would leave rows of only one target. Fit again without those rows.")
    if isinstance(target, Classes):
        return target
    before = old.values[old.weights > 0]
    low, high = _narrowed(
        [target.low, target.high], [before.min(), before.max()], [counted.min(), counted.max()]
    )
    return replace(target, low=float(low), high=float(high))


def _narrowed(ends: Any, before: Any, after: Any) -> Array:
    """An end stays unless the removed rows moved it, since it can be that of a longer table."""
    return np.asarray(np.where(np.equal(before, after), ends, after))


def _forgetting(old: Learned, record: Learned) -> Learned:
    """Without the names and the extremes that only the removed rows had."""
    columns, table = record.columns, record.rows.table()
    encoding, schema = columns.encoding, columns.schema
    before, matrix = (encoding.cells(each).matrix for each in (old.rows.table(), table))

    def forget(part: Any) -> Any:
        if isinstance(part, OneHot):
            place = encoding.sources.searchsorted([part.source])
            gone = set(
                np.setdiff1d(
                    before.block(slice(None), place), matrix.block(slice(None), place)
                ).tolist()
            )
            levels = (
                f"{FORGOTTEN}{i}" if i in gone and x else x for i, x in enumerate(part.levels)
            )
            return replace(part, levels=tuple(levels))
        if (
            isinstance(part, encoders.NumberEncoder)
            and part in encoding.encoders
            and part.extremes is not None
        ):
            places = encoding.sources.searchsorted(part.sources)
            had, has = (each.select(places).extremes() for each in (before, matrix))
            ends = _narrowed(part.extremes, [had.low, had.high], [has.low, has.high])
            return replace(part, extremes=np.where(has.varies, ends, part.extremes))
        return part

    directions = columns.directions
    if directions and record.target is not None:
        kinds, shares = (
            [schema.kinds[i] for i in encoding.sources],
            columns.importances[encoding.sources],
        )
        directions = find_directions(
            table, encoding.sources, kinds, shares, record.target, dict(schema.special)
        )
    columns = replace(columns, schema=schema.unquoted(), directions=directions)
    forgotten: Learned = _mapped(replace(record, columns=columns), forget, {})
    return forgotten


def _mapped(value: Any, change: Callable[[Any], Any], done: dict[int, Any]) -> Any:
    """With every record in it changed. One that several others hold is still shared."""
    if isinstance(value, tuple) and value and is_dataclass(value[0]):
        return tuple(_mapped(each, change, done) for each in value)
    if not is_dataclass(value) or isinstance(value, type):
        return value
    if id(value) not in done:
        changed = change(value)
        parts = {x.name: _mapped(getattr(changed, x.name), change, done) for x in fields(value)}
        done[id(value)] = replace(changed, **parts)
    return done[id(value)]
