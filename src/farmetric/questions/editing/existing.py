"""Decide which new rows are stored already, as when one file is added twice.

Rows are compared by their ids, targets and stored cells, and by a checksum of the columns that the
model left out. What equality means depends on the ids:

- A unique id names a record. An equal row is skipped, and a changed one is a conflict.
- A repeating id names a subject. An equal row is skipped, and any other is a new row.
- Without ids, an equal row can be a natural duplicate. It is skipped only within a copied run.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import ForPrograms, InputError, Message, Option
from farmetric._core.notes import warn
from farmetric._core.wording import format_count, quote_list
from farmetric.data.row_numbers import are_row_numbers
from farmetric.data.tables import StoredRows
from farmetric.data.tables.cells import native_kind
from farmetric.data.tables.hashing import combine_hashes, hash_column, hash_rows
from farmetric.data.tables.identifiers import MIN_ID_DISTINCT_SHARE
from farmetric.questions.editing.labelled_rows import LabelledRows

# The values of the option that says what to do with a row that is stored already.
CHOICES = ("skip", "replace", "keep")
_OPTION = Message(Option("existing"), ForPrograms(" (in Python, existing=)"))


@dataclass(frozen=True, eq=False)
class _Matches:
    """These masks mark the new rows that are stored already.

    A row is ``equal`` if all its columns match a stored row's. It is ``unverified`` if those match
    that can be compared, and it has others.
    """

    equal: Array
    unverified: Array


def resolve_existing(
    stored: LabelledRows,
    new: LabelledRows,
    kinds: list[str],
    has_unknown_columns: bool,
    existing: str | None,
) -> tuple[Array, Array]:
    """Return a mask of the new rows to skip, and the positions of the stored rows to replace.

    Parameters
    ----------
    stored, new : LabelledRows
    kinds : list of str
        The kind of each stored column.
    has_unknown_columns : bool
        Whether the new rows have columns that cannot be compared.
    existing : {"skip", "replace", "keep"} or None
        None raises an InputError wherever the choice matters.
    """
    no_rows = np.empty(0, np.intp)
    if existing == "keep":
        return np.zeros(len(new), bool), no_rows
    if are_row_numbers(new.ids):
        if existing == "replace":
            warn("The new rows have row numbers and no ids, so they replace no stored row.")
        matches = _match(stored, new, kinds, has_unknown_columns, has_ids=False, are_unique=False)
        return _skipped(matches, new, existing), no_rows

    stored_ids = hash_column(stored.ids.to_series(), "id")
    new_ids = hash_column(new.ids.to_series(), "id")
    has_stored_id = np.isin(new_ids, stored_ids) & np.asarray(new.ids.notna())
    if not has_stored_id.any():
        return has_stored_id, no_rows
    are_unique = _has_unique_ids(stored)
    if existing == "replace":
        replaced = np.flatnonzero(np.isin(stored_ids, new_ids[has_stored_id]))
        if not are_unique:
            raise InputError(
                "The stored ids repeat, so replacing would delete all "
                f"{format_count(len(replaced), 'row')} of "
                f"{quote_list(new.ids[has_stored_id].unique())}. To add new rows, leave out ",
                _OPTION,
                ". To correct old ones, remove their ids first.",
            )
        return np.zeros(len(new), bool), replaced

    matches = _match(stored, new, kinds, has_unknown_columns, has_ids=True, are_unique=are_unique)
    if not are_unique:
        return _skipped(matches, new, existing) & has_stored_id, no_rows
    _report_conflicts(matches, new, has_stored_id, existing)
    return has_stored_id, no_rows


def _report_conflicts(
    matches: _Matches, new: LabelledRows, has_stored_id: Array, existing: str | None
) -> None:
    """Refuse new rows that differ from the stored row of their unique id, or warn of the skip."""
    is_changed = has_stored_id & ~matches.equal & ~matches.unverified
    if is_changed.any() and existing is None:
        raise InputError(
            "Nothing was added, since the model stores different values or a different target "
            f"under the id of {format_count(is_changed.sum(), 'new row')}: "
            f"{quote_list(new.ids[is_changed])}. Set ",
            _OPTION,
            " to replace the stored rows, to skip the new ones, or to keep both.",
        )
    may_differ = has_stored_id & ~matches.equal
    if may_differ.any():
        warn(
            Message(
                f"Skipped {format_count(may_differ.sum(), 'row')} whose id is stored already: "
                f"{quote_list(new.ids[may_differ])}. To store such rows, set ",
                _OPTION,
                " to replace or keep.",
            )
        )


def _has_unique_ids(stored: LabelledRows) -> bool:
    """Tell whether the ids name records and not subjects. A few repeats are allowed."""
    ids = stored.ids.dropna()
    are_groups = ids.name == stored.arguments.group_column
    return not are_groups and bool(ids.nunique() >= MIN_ID_DISTINCT_SHARE * len(ids))


def _skipped(matches: _Matches, new: LabelledRows, existing: str | None) -> Array:
    """Return the rows to skip where no id settles it. Unverified ones need the caller's choice."""
    if matches.unverified.any() and existing is None:
        which = "" if are_row_numbers(new.ids) else f": {quote_list(new.ids[matches.unverified])}"
        raise InputError(
            f"Nothing was added, since {format_count(matches.unverified.sum(), 'new row')} may be "
            f"stored already{which}. The stored columns are equal, but the others cannot be "
            "compared. Set ",
            _OPTION,
            " to skip or to keep them.",
        )
    return np.asarray(matches.equal | matches.unverified)


def _match(
    stored: LabelledRows,
    new: LabelledRows,
    kinds: list[str],
    has_unknown_columns: bool,
    has_ids: bool,
    are_unique: bool,
) -> _Matches:
    """Compare the new rows with the stored ones, by hashes of their cells and their checksums."""
    stored_keys, new_keys = _visible_keys(stored, new, kinds, has_ids)
    stored_checksums = _checksums(stored)
    new_checksums = _checksums(new)
    stored_full_keys = combine_hashes([stored_keys, stored_checksums])
    new_full_keys = combine_hashes([new_keys, new_checksums])

    # A checksum of 0 is unknown, and may equal any other.
    may_be_equal = np.isin(new_full_keys, stored_full_keys)
    is_equal = may_be_equal & (new_checksums > 0) & (not has_unknown_columns)
    may_be_equal |= np.isin(new_keys, stored_keys[stored_checksums == 0])
    may_be_equal |= np.isin(new_keys, stored_keys) & (new_checksums == 0)
    is_unverified = may_be_equal & ~is_equal
    if not has_ids and is_equal.any():
        is_equal &= _in_copied_runs(stored_full_keys, new_full_keys)
    if not are_unique and is_unverified.any():
        is_unverified &= _in_copied_runs(stored_keys, new_keys)
    n_duplicates = int(np.count_nonzero(may_be_equal & ~is_equal & ~is_unverified))
    if 2 * n_duplicates > len(new):
        warn(
            f"The new rows include {format_count(n_duplicates, 'duplicate')} of stored rows. They "
            "are added as further observations, since no unique id says that they are the same "
            "records."
        )
    return _Matches(is_equal, is_unverified)


def _checksums(rows: LabelledRows) -> Array:
    """Return each row's checksum, which is 1 for all if no column was left out."""
    checksums = rows.arguments.checksums
    return np.ones(len(rows), np.uint64) if checksums is None else checksums.astype(np.uint64)


def _visible_keys(
    stored: LabelledRows, new: LabelledRows, kinds: list[str], has_ids: bool
) -> tuple[Array, Array]:
    """Hash the stored rows and the new rows by all that is known of both."""
    carried = {}
    if stored.carried is not None and new.carried is not None:
        dtypes = stored.carried.frame([0]).dtypes
        carried = {name: native_kind(dtypes[name]) or "category" for name in new.carried.names}
    has_labels = stored.labels is not None and new.labels is not None
    # The stored arguments of a sample, or of an older file, are not as the caller gave them.
    are_as_given = stored.arguments.has_all_rows and not stored.arguments.is_recovered

    def keys(rows: LabelledRows) -> Array:
        arguments = rows.arguments
        hashes = [hash_rows(rows.cells.table(), kinds)]
        hashes += [hash_column(_column(rows.carried, name), kind) for name, kind in carried.items()]
        if has_ids:
            hashes.append(hash_column(rows.ids.to_series(), "id"))
        if has_labels:
            hashes.append(hash_column(pd.Series(rows.labels).infer_objects()))
        if are_as_given and new.arguments.times is not None:
            hashes.append(hash_column(pd.Series(arguments.times)))
        if are_as_given and new.arguments.weights is not None:
            weights = np.ones(len(rows)) if arguments.weights is None else arguments.weights
            hashes.append(hash_column(pd.Series(weights)))
        if are_as_given and arguments.groups is not None and new.arguments.groups is not None:
            hashes.append(hash_column(arguments.groups.take(slice(None))))
        return combine_hashes(hashes)

    return keys(stored), keys(new)


def _column(rows: StoredRows | None, name: str) -> pd.Series:
    assert rows is not None
    return rows.table().column(rows.names.index(name))


def _in_copied_runs(stored: Array, new: Array) -> Array:
    """Return a mask of the new rows that repeat stored rows for longer than chance would.

    The tables are their own control. Windows of consecutive rows are doubled in length until none
    occurs twice within either table. A copied run is then two adjacent windows that are stored.
    """
    n_rows = len(new)
    length = 1
    while not (pd.Index(stored).is_unique and pd.Index(new).is_unique):
        stored = combine_hashes([stored[:-length], stored[length:]])
        new = combine_hashes([new[:-length], new[length:]])
        length *= 2
    is_stored = np.isin(new, stored)
    starts = np.flatnonzero(is_stored[:-length] & is_stored[length:])
    n_starting = np.bincount(starts, minlength=n_rows + 1)
    n_ending = np.bincount(starts + 2 * length, minlength=n_rows + 1)
    return np.asarray(np.cumsum(n_starting - n_ending)[:n_rows] > 0)
