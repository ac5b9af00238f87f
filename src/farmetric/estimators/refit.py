"""Record the arguments of a fit, and prepare the same fit for the rows that an edit leaves.

A model stores only its kept columns, but must go on reading tables of the training table's width.
So the refit gets a table of that width in which the other columns are blank, and they get back
their descriptions afterwards.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import PredefinedSplit

from farmetric._core.arrays import Array
from farmetric._core.notes import warn, with_notes
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.kinds import USED_KINDS
from farmetric.data.row_numbers import DEFAULT_ID_NAME, are_row_numbers, first_unused_row_number
from farmetric.data.tables import Schema, Table
from farmetric.data.tables.cells import category_label, distinct_cells, read_labels, read_numbers
from farmetric.data.tables.column_note import kind_note
from farmetric.data.tables.encoders import RankEncoder
from farmetric.estimators.checks import draw_seed, read_weights
from farmetric.predictor.columns.record import Columns
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Classes, Target
from farmetric.questions.editing.arguments import (
    row_checksums,
    with_checksum_columns,
    with_groups,
    with_times,
)
from farmetric.questions.editing.labelled_rows import LabelledRows, ids_to_store
from farmetric.questions.editing.plan import Edit
from farmetric.table_metric.model import TableMetric

# The kinds that a kept column can turn into once rows are removed.
_WITHOUT_VARIATION = ("constant", "empty")


def record_arguments(
    model: Model, table: Table, ids: pd.Index, fit_arguments: dict[str, Any], seed: int
) -> FitArguments:
    """Return what `fit` was given for each row of the parsed table, in the form that is stored."""
    arguments = with_checksum_columns(FitArguments(seed), model.columns, table, ids.name)
    arguments = replace(arguments, checksums=row_checksums(arguments, model.columns, table))
    if fit_arguments["sample_weight"] is not None:
        weights = read_weights(fit_arguments["sample_weight"], table.n_rows)
        arguments = replace(arguments, weights=weights.copy())
    if fit_arguments["groups"] is not None:
        arguments = with_groups(arguments, fit_arguments["groups"], table, ids)
    if fit_arguments["time"] is not None:
        arguments = with_times(arguments, fit_arguments["time"], table, ids, model.time_column)
    return arguments


def arguments_for_sample(
    arguments: FitArguments, stored: Array, ids: pd.Index, n_rows: int
) -> FitArguments:
    """Return the arguments of a model that stores a sample of its ``n_rows``, and has no refit.

    ``ids`` are those of the rows in memory, and ``stored`` are the sample's positions among them.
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


@dataclass(frozen=True, eq=False)
class Refit:
    """It supplies a fit with the rows of an ``edit``, on the columns that ``earlier`` kept."""

    earlier: Model | TableMetric
    edit: Edit

    @property
    def rows(self) -> LabelledRows:
        """Return the rows to fit."""
        return self.edit.rows

    @property
    def ids(self) -> pd.Index:
        """Return the ids as a fit takes them, which is without a name if they had none."""
        ids = self.rows.ids
        return ids.rename(None) if ids.name == DEFAULT_ID_NAME or are_row_numbers(ids) else ids

    @property
    def stored_ids(self) -> pd.Index:
        """Return the ids as the refitted model stores them."""
        return ids_to_store(self.earlier, self.rows)

    @cached_property
    def table(self) -> Table:
        """Return the rows, with each kept column in its place among blank ones."""
        kept_table = self.rows.cells.table()
        encoding = self.earlier.columns.encoding
        names = self.earlier.columns.schema.names
        shape = (kept_table.n_rows, len(names))
        if kept_table.is_sparse:
            matrix = kept_table.values
            values = sparse.csr_array(
                (matrix.data, encoding.sources[matrix.indices], matrix.indptr), shape
            )
        elif not kept_table.is_frame:
            values = np.zeros(shape, kept_table.values.dtype)
            values[:, encoding.sources] = kept_table.values
        else:
            values = self._with_ordered_categories(kept_table.values).reindex(columns=list(names))
        return Table(values, names, encoding.named)

    def fit_arguments(self) -> dict[str, Any]:
        """Return the arguments of `fit` after X."""
        arguments = self.rows.arguments
        groups = None if arguments.groups is None else arguments.groups.take(slice(None))
        return {
            "y": self.rows.labels,
            "sample_weight": arguments.weights,
            "groups": groups,
            "time": self._time(),
        }

    def seed(self, random_state: Any) -> int:
        """Return the seed of the first fit."""
        seed = self.rows.arguments.seed
        return draw_seed(random_state) if seed is None else seed

    def schema(self, estimator: Any, target: Target, time: Any = None) -> Schema:
        """Infer the schema from the rows, with each kept column of the kind that it had."""
        old = self.earlier.columns.schema
        sources = self.earlier.columns.encoding.sources.tolist()
        old_kinds = {position: old.kinds[position] for position in sources}
        declared = {str(column) for column in estimator.column_kinds or ()}
        fixed_kinds = {}
        for position, kind in old_kinds.items():
            is_declared = old.names[position] in declared or str(position) in declared
            # Sentinel values are sought only among numbers whose kind is not given.
            if (kind != "number" or is_declared) and self.table.column(position).notna().any():
                fixed_kinds[old.names[position]] = kind
        schema = self._infer_quietly(estimator, fixed_kinds, target, time)
        changed_kinds = {
            old.names[position]: kind
            for position, kind in old_kinds.items()
            if schema.kinds[position] not in (kind, *_WITHOUT_VARIATION)
        }
        if changed_kinds:
            schema = self._infer_quietly(estimator, fixed_kinds | changed_kinds, target, time)
        # The stored cells are parsed values, and no longer show how new rows will write them.
        notations = {notation.source: notation for notation in (*schema.notations, *old.notations)}
        used = [source for source in sorted(notations) if schema.kinds[source] in USED_KINDS]
        return replace(schema, notations=tuple(notations[source] for source in used))

    def _infer_quietly(
        self, estimator: Any, column_kinds: dict[str, str], target: Target, time: Any
    ) -> Schema:
        """Infer the schema as the estimator would with these kinds, and drop its warnings."""
        estimator = copy(estimator)
        estimator.column_kinds = column_kinds
        schema: Schema = with_notes(estimator._infer_schema)(self.table, target, time).data
        return schema

    def restore_dropped_columns(self, columns: Columns) -> Columns:
        """Return the refit's columns, with those that were blank described as they were before.

        Counts and quoted cells in their notes cannot be brought up to date, so they are dropped.
        """
        old = self.earlier.columns
        is_blank = ~np.isin(np.arange(len(old.schema.names)), old.encoding.sources)
        kinds = list(columns.schema.kinds)
        notes = list(columns.schema.notes)
        for position in np.flatnonzero(is_blank).tolist():
            kind = old.schema.kinds[position]
            kinds[position] = kind
            notes[position] = kind_note(kind) if kind in USED_KINDS else old.schema.notes[position]
        notations = [notation for notation in old.schema.notations if is_blank[notation.source]]
        schema = replace(
            columns.schema,
            kinds=tuple(kinds),
            notes=tuple(notes),
            notations=(*columns.schema.notations, *notations),
        )
        has_substitute = is_blank & np.isin(old.proxies, columns.encoding.sources)
        # A blank column can look constant too, so only the columns that had cells count.
        constants = {
            name: value
            for name, value in (columns.constants or {}).items()
            if name in old.encoding.names
        }
        return replace(
            columns,
            schema=schema,
            proxies=np.where(has_substitute, old.proxies, columns.proxies),
            constants=(old.constants or {}) | constants,
        )

    def with_positive_class(self, target: Target) -> Target:
        """Keep the positive class, which by default depends on the sizes of the classes."""
        old = self.earlier.target
        if not isinstance(old, Classes) or not isinstance(target, Classes):
            return target
        is_binary = len(target.labels) == 2
        old_position = (
            old.with_pinned_positive().named_positive if is_binary else old.named_positive
        )
        if old_position is None:
            return target
        positive = old.labels.tolist()[old_position]
        labels = target.labels.tolist()
        if positive not in labels or (is_binary and labels[target.positive] == positive):
            return target
        return replace(target, named_positive=labels.index(positive))

    def _time(self) -> Any:
        """Return the name of the kept column that holds the times, or else the times."""
        arguments = self.rows.arguments
        if arguments.times is None:
            return None
        name = arguments.time_column
        if name in self.rows.cells.names:
            column = self.table.column(self.table.names.index(name))
            if np.array_equal(read_numbers(column, arguments.time_kind)[0], arguments.times):
                return name
        if arguments.time_kind == "date":
            return np.round(arguments.times * 1e6).astype("datetime64[us]")
        return arguments.times

    def _with_ordered_categories(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Give ordered categories back their order, without the levels that only removed rows had.

        A level that the order lacks has no rank, so its column becomes unordered.
        """
        columns = self.earlier.columns
        frame = frame.copy(deep=False)
        for encoder in columns.encoding.encoders:
            if not isinstance(encoder, RankEncoder):
                continue
            for source, order in zip(encoder.sources.tolist(), encoder.orders, strict=True):
                name = columns.schema.names[source]
                cells = {category_label(cell): cell for cell in distinct_cells(frame[name])[1]}
                cells.pop("", None)
                if not set(cells) <= set(order):
                    warn(f"Column {name!r} has new categories, so its order is no longer used.")
                    continue
                old_column = self.earlier.rows.table().column(frame.columns.get_loc(name))
                old_labels = read_labels(old_column)[1]
                levels = [level for level in order if level in cells or level not in old_labels]
                labels = frame[name].map(category_label, na_action="ignore")
                categories = pd.Categorical(labels, levels, ordered=True)
                frame[name] = categories.rename_categories(
                    [cells.get(level, level) for level in levels]
                )
        return frame


def folds_for_refit(cv: Any) -> Any:
    """Return the ``cv`` of a refit. Folds that list row positions do not fit other rows."""
    is_splitter = hasattr(cv, "split") and not isinstance(cv, PredefinedSplit)
    if cv is None or isinstance(cv, Integral) or is_splitter:
        return cv
    warn("cv lists the rows of the first fit, so the refit uses the default folds.")
    return None
