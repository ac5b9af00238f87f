"""Prepare an ordinary fit to the rows that result from an edit.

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

from farmetric._core.notes import warn, with_notes
from farmetric.data.kinds import USED_KINDS
from farmetric.data.row_numbers import DEFAULT_ID_NAME, are_row_numbers
from farmetric.data.tables import Schema, Table
from farmetric.data.tables.cells import category_label, distinct_cells, read_labels, read_numbers
from farmetric.data.tables.encoders import RankEncoder
from farmetric.estimators.checks import draw_seed
from farmetric.predictor.columns.record import Columns
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Classes, Target
from farmetric.questions.editing.labelled_rows import LabelledRows, ids_to_store
from farmetric.questions.editing.plan import Edit
from farmetric.table_metric.model import TableMetric

# The kinds that a kept column can turn into once rows are removed.
_WITHOUT_VARIATION = "constant", "empty"


@dataclass(frozen=True, eq=False)
class Refit:
    """The inputs of a fit to the rows of an ``edit``, on the columns that ``earlier`` kept."""

    earlier: Model | TableMetric
    edit: Edit

    @property
    def rows(self) -> LabelledRows:
        """The rows to fit."""
        return self.edit.rows

    @property
    def ids(self) -> pd.Index:
        """The ids as a fit takes them, which is without a name if they had none."""
        ids = self.rows.ids
        return ids.rename(None) if ids.name == DEFAULT_ID_NAME or are_row_numbers(ids) else ids

    @property
    def stored_ids(self) -> pd.Index:
        """The ids as the refitted model stores them."""
        return ids_to_store(self.earlier, self.rows)

    @cached_property
    def table(self) -> Table:
        """The rows, with each kept column in its place among blank ones."""
        kept = self.rows.cells.table()
        encoding = self.earlier.columns.encoding
        names = self.earlier.columns.schema.names
        shape = kept.n_rows, len(names)
        if kept.is_sparse:
            matrix = kept.values
            values = sparse.csr_array(
                (matrix.data, encoding.sources[matrix.indices], matrix.indptr), shape
            )
        elif not kept.is_frame:
            values = np.zeros(shape, kept.values.dtype)
            values[:, encoding.sources] = kept.values
        else:
            values = self._with_ordered_categories(kept.values).reindex(columns=list(names))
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
        kept = {at: old.kinds[at] for at in self.earlier.columns.encoding.sources.tolist()}
        # Sentinel values are sought only among numbers whose kind is not given.
        declared = {str(column) for column in estimator.column_kinds or ()}
        guesser = copy(estimator)
        guesser.column_kinds = {
            old.names[at]: kind
            for at, kind in kept.items()
            if (kind != "number" or declared & {old.names[at], str(at)})
            and self.table.column(at).notna().any()
        }
        schema: Schema = with_notes(guesser._schema)(self.table, target, time).data
        changed = [at for at in kept if schema.kinds[at] not in (kept[at], *_WITHOUT_VARIATION)]
        if changed:
            guesser.column_kinds |= {old.names[at]: kept[at] for at in changed}
            schema = with_notes(guesser._schema)(self.table, target, time).data
        # The stored cells are values, and no longer show how new rows will write them.
        notations = {each.source: each for each in (*schema.notations, *old.notations)}
        used = [notations[at] for at in sorted(notations) if schema.kinds[at] in USED_KINDS]
        return replace(schema, notations=tuple(used))

    def with_left_out(self, columns: Columns) -> Columns:
        """Return the refit's columns, with those that were blank described as they were before.

        Counts and quoted cells in their notes cannot be brought up to date, so they are dropped.
        """
        old = self.earlier.columns
        is_blank = ~np.isin(np.arange(len(old.schema.names)), old.encoding.sources)
        kinds = list(columns.schema.kinds)
        notes = list(columns.schema.notes)
        for position in np.flatnonzero(is_blank).tolist():
            kinds[position] = kind = old.schema.kinds[position]
            notes[position] = kind if kind in USED_KINDS else old.schema.notes[position]
        notations = [each for each in old.schema.notations if is_blank[each.source]]
        schema = replace(
            columns.schema,
            kinds=tuple(kinds),
            notes=tuple(notes),
            notations=(*columns.schema.notations, *notations),
        )
        has_stand_in = is_blank & np.isin(old.stand_ins, columns.encoding.sources)
        found = (columns.constants or {}).items()
        constants = {name: value for name, value in found if name in old.encoding.names}
        return replace(
            columns,
            schema=schema,
            stand_ins=np.where(has_stand_in, old.stand_ins, columns.stand_ins),
            constants=(old.constants or {}) | constants,
        )

    def with_positive_class(self, target: Target) -> Target:
        """Keep the positive class, which by default depends on the sizes of the classes."""
        old = self.earlier.target
        if not isinstance(old, Classes) or not isinstance(target, Classes):
            return target
        is_binary = len(target.labels) == 2
        position = (old.settled() if is_binary else old).named_positive
        labels = target.labels.tolist()
        if position is None or (positive := old.labels.tolist()[position]) not in labels:
            return target
        if is_binary and labels[target.positive] == positive:
            return target
        return replace(target, named_positive=labels.index(positive))

    def _time(self) -> Any:
        """Return the name of the kept column that holds the times, or else the times."""
        arguments = self.rows.arguments
        if arguments.times is None:
            return None
        if (name := arguments.time_column) in self.rows.cells.names:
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
                before = read_labels(self.earlier.rows.table().column(frame.columns.get_loc(name)))
                levels = [level for level in order if level in cells or level not in before[1]]
                texts = pd.Categorical(
                    frame[name].map(category_label, na_action="ignore"), levels, True
                )
                frame[name] = texts.rename_categories([cells.get(each, each) for each in levels])
        return frame


def folds_for_refit(cv: Any) -> Any:
    """Return the ``cv`` of a refit. Folds that list row positions do not fit other rows."""
    is_splitter = hasattr(cv, "split") and not isinstance(cv, PredefinedSplit)
    if cv is None or isinstance(cv, Integral) or is_splitter:
        return cv
    warn("cv lists the rows of the first fit, so the refit uses the default folds.")
    return None
