"""New rows whose ids are stored already, as when one file is added twice."""

import numpy as np
import pandas as pd

from farmetric.answers.lookup import placed
from farmetric.answers.seen import SAME_PLACE
from farmetric.arrays import Array
from farmetric.errors import InputError
from farmetric.model.adapter import Adapter
from farmetric.model.catalogue import are_numbers
from farmetric.model.fitted import Model
from farmetric.notes import warn, with_notes
from farmetric.search.threads import Threads
from farmetric.tables import Table
from farmetric.tables.cells import spell
from farmetric.wording import counted, quoted

CHOICES = "skip", "replace", "keep"


def sort_out(
    record: Model | Adapter, table: Table, ids: pd.Index, existing: str, pool: Threads
) -> tuple[Array, Array]:
    """A mask of the new rows to add, and the positions of the stored rows that they replace."""
    if existing not in CHOICES:
        raise InputError(f"existing must be one of {quoted(CHOICES)}, not {existing!r}.")
    wanted, replaced = np.ones(len(ids), bool), np.empty(0, np.intp)
    if (catalogue := record.catalogue) is None or existing == "keep" or are_numbers(ids):
        return wanted, replaced
    known, new = catalogue.row_ids.map(spell), ids.map(spell)
    if not (is_stored := new.isin(known) & ids.notna()).any():
        return wanted, replaced
    if existing == "replace":
        return wanted, np.flatnonzero(known.isin(new[is_stored]))
    if 2 * known.duplicated(keep=False).sum() > len(known):
        # Ids that mostly repeat name subjects, and a subject can have a new row.
        rows = np.flatnonzero(is_stored)
        points = with_notes(placed)(record, table.take(rows), pool).data
        places = pd.Series(np.arange(len(known))).groupby(np.asarray(known)).indices
        for row, point in zip(rows, points, strict=True):
            offsets = catalogue.points[places[new[row]]] - point
            is_stored[row] = np.linalg.norm(offsets, axis=1).min() < SAME_PLACE
    if is_stored.any():
        warn(
            f"Skipped {counted(is_stored.sum(), 'row')} stored already: {quoted(ids[is_stored])}. "
            "To store such rows, set --existing (in Python, existing=) to replace or keep."
        )
    return ~is_stored, replaced
