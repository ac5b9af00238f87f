"""Plan an addition or a removal of rows.

An `Edit` says which rows go and which come. `estimators.refit` applies it by fitting the resulting
rows, and `store_only` by changing only what the model stores.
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
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.capabilities import StoresRows, StoresTable
from farmetric.questions.editing.additions import Addition, read_addition
from farmetric.questions.editing.existing import CHOICES, resolve_existing
from farmetric.questions.editing.labelled_rows import LabelledRows, stored_rows


@dataclass(frozen=True, eq=False)
class Edit:
    """An edit is a planned change to the rows of a model.

    Attributes
    ----------
    rows : LabelledRows
        The resulting rows: the stored ones that stay, and then the added ones.
    removed : ndarray of int
        The positions of the stored rows that go.
    n_added, n_skipped : int
        The number of new rows that come, and of those that were stored already.
    """

    rows: LabelledRows
    removed: Array
    n_added: int = 0
    n_skipped: int = 0

    @property
    def changes_rows(self) -> bool:
        """Tell whether any row is added or removed."""
        return bool(self.n_added or len(self.removed))

    @property
    def added_rows(self) -> LabelledRows:
        """Return the rows that come."""
        return self.rows.take(np.arange(len(self.rows) - self.n_added, len(self.rows)))


def plan_addition(
    record: StoresRows, addition: Addition, existing: str | None, pool: ThreadPool
) -> Edit:
    """Read new rows, and leave out those that are stored already."""
    if existing is not None and existing not in CHOICES:
        raise InputError(
            f"existing must be None or one of {quote_list(CHOICES)}, not {existing!r}."
        )
    stored = stored_rows(record)
    new = read_addition(record, addition, pool)
    if stored is None:
        first_rows = _first_rows(new.rows, record.fit_arguments.next_number)
        return Edit(first_rows, removed=np.empty(0, np.intp), n_added=len(new.rows))
    is_skipped, replaced = resolve_existing(
        stored, new.rows, new.kinds, new.has_unknown_columns, existing
    )
    if is_skipped.all():
        return Edit(stored, replaced, n_skipped=len(new.rows))
    added = new.rows.take(np.flatnonzero(~is_skipped))
    if isinstance(record, StoresTable):
        _refuse_lost_targets(stored.take(replaced), added)
    rows = stored.append(added).without(replaced)
    return Edit(rows, replaced, n_added=len(added), n_skipped=int(is_skipped.sum()))


def plan_removal(record: StoresRows, ids: Any) -> Edit:
    """Find the rows with these ids, which are compared as text since a prompt gives them so."""
    stored = stored_rows(record)
    if stored is None:
        raise InputError("This adapter stores no rows.")
    wanted = list(ids) if pd.api.types.is_list_like(ids) else [ids]
    if not wanted:
        raise InputError("No id was given, so no row was removed.")
    stored_texts = stored.ids.map(canonical_text)
    wanted_texts = pd.Index([canonical_text(row_id) for row_id in wanted])
    unknown = wanted_texts[~wanted_texts.isin(stored_texts)]
    if len(unknown):
        raise InputError(
            f"No stored row has the id {quote_list(unknown)}, so no row was removed. Ids look like "
            f"{quote_list(stored.ids[:3])}."
        )
    removed = np.flatnonzero(stored_texts.isin(wanted_texts))
    if len(stored) - len(removed) < record.min_rows:
        raise InputError("That would leave fewer than two rows. Delete the model instead.")
    return Edit(stored.without(removed), removed)


def why_no_refit(record: StoresRows, edit: Edit) -> str | None:
    """Return why the stored rows are not enough for a refit, or None if they are."""
    if reason := record.why_no_refit():
        return reason
    if not edit.rows.arguments.has_all_rows:
        return "it stores only a sample of its training rows"
    if not record.has_learned_from(edit.removed) and not edit.added_rows.has_label.any():
        return "the changed rows have no target"
    return None


def caveats_without_refit(record: StoresRows, edit: Edit) -> str:
    """Return the sentences that say what an edit of the stored rows alone leaves undone."""
    sentences = []
    if edit.n_added and record.caveat_on_addition:
        sentences.append(record.caveat_on_addition)
    if record.has_learned_from(edit.removed):
        sentences.append(record.caveat_on_removal)
    return " ".join(sentences)


def _refuse_lost_targets(replaced: LabelledRows, added: LabelledRows) -> None:
    """Refuse to replace rows that have a target by rows that have none."""
    labelled_ids = replaced.ids[replaced.has_label].map(canonical_text)
    lost = labelled_ids[labelled_ids.isin(added.ids[~added.has_label].map(canonical_text))]
    if len(lost):
        raise InputError(
            f"Nothing was added, since {quote_list(lost)} would lose the target that is stored. "
            "Give the targets too, or remove those rows first."
        )


def _first_rows(new: LabelledRows, next_number: int | None) -> LabelledRows:
    """Return the first rows of an adapter, whose earlier rows may all have been removed."""
    ids = new.ids
    if next_number is not None and are_row_numbers(ids):
        ids = append_ids(pd.RangeIndex(0, name=DEFAULT_ID_NAME), ids, next_number)
    return replace(new, ids=ids, arguments=FitArguments(next_number=next_number))
