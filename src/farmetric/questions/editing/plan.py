"""Plan an addition or a removal of rows.

An `Edit` says which rows go and which come. `estimators.refit` applies it by fitting the resulting
rows, and `answers.store_only` by changing only what the model stores.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote_list
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.row_numbers import DEFAULT_ID_NAME, append_ids, are_row_numbers
from farmetric.data.tables.cells import canonical_text
from farmetric.embeddings.model import Adapter
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.model import Model
from farmetric.questions.editing.additions import (
    Addition,
    read_for_adapter,
    read_for_model,
    unknown_columns,
)
from farmetric.questions.editing.existing import CHOICES, sort_out
from farmetric.questions.editing.labelled_rows import LabelledRows, Record, stored_rows
from farmetric.table_metric.model import TableMetric


@dataclass(frozen=True, eq=False)
class Edit:
    """A change to the rows of a model.

    Attributes
    ----------
    rows : LabelledRows
        The resulting rows: the stored ones that stay, and then the added ones.
    removed : ndarray of int
        The positions of the stored rows that go.
    n_added, n_skipped : int
    """

    rows: LabelledRows
    removed: Array
    n_added: int = 0
    n_skipped: int = 0

    @property
    def changes_rows(self) -> bool:
        """Tell whether any row is added or removed."""
        return bool(self.n_added or len(self.removed))


def plan_addition(
    record: Model | Adapter, addition: Addition, existing: str | None, pool: ThreadPool
) -> Edit:
    """Read new rows, and leave out those that are stored already."""
    if existing is not None and existing not in CHOICES:
        raise InputError(
            f"existing must be None or one of {quote_list(CHOICES)}, not {existing!r}."
        )
    stored = stored_rows(record)
    if isinstance(record, Adapter):
        new = read_for_adapter(record, addition, pool)
        if stored is None:
            return Edit(_first_rows(new, record.next_number), np.empty(0, np.intp), len(new))
        kinds = ["number"] * len(new.cells.names)
        has_unknown_columns = False
    else:
        assert stored is not None
        new = read_for_model(record, stored.arguments, addition)
        kinds = [record.columns.schema.kinds[source] for source in record.columns.encoding.sources]
        has_unknown_columns = bool(unknown_columns(record, stored.arguments, addition))
    is_skipped, replaced = sort_out(stored, new, kinds, has_unknown_columns, existing)
    if is_skipped.all():
        return Edit(stored, replaced, n_skipped=len(new))
    new = new.take(np.flatnonzero(~is_skipped))
    return Edit(stored.append(new).without(replaced), replaced, len(new), int(is_skipped.sum()))


def plan_removal(record: Record, ids: Any) -> Edit:
    """Find the rows with these ids, which are compared as text since a prompt gives them so."""
    stored = stored_rows(record)
    if stored is None:
        raise InputError("This adapter stores no rows.")
    wanted = list(ids) if pd.api.types.is_list_like(ids) else [ids]
    if not wanted:
        raise InputError("No id was given, so no row was removed.")
    known = stored.ids.map(canonical_text)
    asked = pd.Index([canonical_text(each) for each in wanted])
    if len(unknown := asked[~asked.isin(known)]):
        raise InputError(
            f"No stored row has the id {quote_list(unknown)}, so no row was removed. Ids look like "
            f"{quote_list(stored.ids[:3])}."
        )
    removed = np.flatnonzero(known.isin(asked))
    if len(stored) - len(removed) < 2 and not isinstance(record, Adapter):
        raise InputError("That would leave fewer than two rows. Delete the model instead.")
    return Edit(stored.without(removed), removed)


def why_no_refit(record: Record, edit: Edit) -> str | None:
    """Return why the stored rows are not enough for a refit, or None if they are."""
    if isinstance(record, Adapter):
        return "an adapter does not store its training examples"
    if isinstance(record, TableMetric) and record.target is None:
        return "it does not store the comparisons that it learned from"
    if not edit.rows.arguments.has_all_rows:
        return "it stores only a sample of its training rows"
    return None


def what_remains(record: Record, edit: Edit) -> str:
    """Return the sentences that say what an edit of the stored rows alone leaves undone."""
    sentences = []
    if edit.n_added and isinstance(record, Model):
        sentences.append(
            "The added rows serve as neighbours, but the metric, the column effects, the trees and "
            "the calibration have not learned from them."
        )
    if len(edit.removed) and isinstance(record, Adapter):
        sentences.append("If it was fitted on the removed rows, its map still reflects them.")
    elif len(edit.removed):
        sentences.append(
            "What it learned from the removed rows remains, including the names of categories and "
            "the extreme values that only they had."
        )
    return " ".join(sentences)


def _first_rows(new: LabelledRows, next_number: int | None) -> LabelledRows:
    """Return the first rows of an adapter, whose earlier rows may all have been removed."""
    ids = new.ids
    if next_number is not None and are_row_numbers(ids):
        ids = append_ids(pd.RangeIndex(0, name=DEFAULT_ID_NAME), ids, next_number)
    return replace(new, ids=ids, arguments=FitArguments(next_number=next_number))
