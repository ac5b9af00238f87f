"""Hold the pairs that the user has labelled, and refuse labels that cannot all be true."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError, Option
from farmetric._core.wording import quote, quote_list
from farmetric.data.files.names import fold_name
from farmetric.data.tables.cells import as_text, canonical_text, read_numbers
from farmetric.data.tables.written.text import without_missing
from farmetric.linkage.candidates import pair_keys
from farmetric.search.duplicates import group_connected_rows


@dataclass(frozen=True, eq=False)
class PairLabels:
    """These are distinct labelled pairs, by the numbers of their records among ``n_records``."""

    first: Array
    second: Array
    is_match: Array
    n_records: int

    @classmethod
    def none(cls, n_records: int) -> Self:
        """Return no labels."""
        return cls(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, bool), n_records)

    def __len__(self) -> int:
        return len(self.first)

    def take(self, mask: Array) -> Self:
        """Keep only the pairs in this mask."""
        return replace(
            self, first=self.first[mask], second=self.second[mask], is_match=self.is_match[mask]
        )

    @cached_property
    def groups(self) -> Array:
        """Return for each record the first of those that labelled matches connect it with."""
        matches = self.take(self.is_match)
        return group_connected_rows(self.n_records, matches.first, matches.second)

    @cached_property
    def has_match(self) -> Array:
        """Return a mask of the records that are in a labelled match."""
        return np.asarray(np.bincount(self.groups)[self.groups] > 1)


def labelled_rows(pairs: pd.DataFrame) -> pd.DataFrame:
    """Reduce a table of pairs to "left", "right" and a boolean "match", for the filled-in rows.

    The ids come first, unless columns are named left and right. The labels are in the column named
    match, or else in the third of three. Two columns alone are all matches.
    """
    by_name = {fold_name(name): name for name in reversed(pairs.columns)}
    if pairs.shape[1] < 2 or (pairs.shape[1] > 3 and "match" not in by_name):
        raise InputError(
            f"The pairs have the columns {quote_list(pairs.columns)}. Give two columns of ids, "
            "and optionally one named 'match' that holds 0 or 1."
        )
    others = [name for name in pairs.columns if name != by_name.get("match")]
    has_named_ids = {"left", "right"} <= by_name.keys()
    id_names = [by_name["left"], by_name["right"]] if has_named_ids else others[:2]
    if len(id_names) < 2:
        raise InputError("The pairs have only one column of ids besides 'match'. Give two.")
    rows = pairs[id_names].set_axis(["left", "right"], axis=1).reset_index(drop=True)
    if pairs.shape[1] == 2:
        return rows.assign(match=True)

    label_name = by_name.get("match", pairs.columns.difference(id_names, sort=False)[0])
    cells = pairs[label_name]
    is_filled = without_missing(as_text(cells)).is_valid().to_numpy(zero_copy_only=False)
    values, _ = read_numbers(cells, "boolean")
    is_unclear = is_filled & ~np.isin(values, (0, 1))
    if is_unclear.any():
        raise InputError(
            f"Column {quote(label_name)} of the pairs holds "
            f"{quote_list(cells[is_unclear].unique())}. Write 1 for a match and 0 for none, or "
            "leave the cell empty."
        )
    return rows.assign(match=values == 1)[is_filled]


def resolve_labels(
    rows: pd.DataFrame, left_ids: pd.Index, right_ids: pd.Index | None, one_to_one: bool
) -> PairLabels:
    """Look up the ids of `labelled_rows`, and check the labels against each other."""
    if right_ids is None:
        ids = left_ids
        first = find_records(rows["left"], left_ids, "the table")
        second = find_records(rows["right"], left_ids, "the table")
    else:
        ids = left_ids.astype(object).append(right_ids.astype(object))
        first = find_records(rows["left"], left_ids, "the left table")
        second = find_records(rows["right"], right_ids, "the right table") + len(left_ids)
    labels = PairLabels(first, second, rows["match"].to_numpy(bool), len(ids))
    keys = pair_keys(first, second, len(ids))

    is_denied = np.isin(keys, keys[labels.is_match]) & ~labels.is_match
    _refuse(labels, is_denied, ids, "are labelled both as a match and as a non-match")
    if right_ids is None:
        is_denied = (labels.groups[first] == labels.groups[second]) & ~labels.is_match
        _refuse(labels, is_denied, ids, "are labelled as no match, but matches connect them")
    labels = labels.take(~pd.Index(keys).duplicated() & (first != second))
    if one_to_one:
        _refuse_several_matches(labels, ids)
    return labels


def find_records(wanted: pd.Series, ids: pd.Index, table: str) -> Array:
    """Return the positions of these ids, or raise an error that names those that are unknown."""
    texts = ["" if pd.isna(cell) else canonical_text(cell) for cell in wanted]
    positions = pd.Index(map(canonical_text, ids)).get_indexer(pd.Index(texts, object))
    if (positions < 0).any():
        named_by = f"by {quote(ids.name)}" if ids.name else "by their number"
        unknown = pd.unique(np.array(texts, object)[positions < 0])
        raise InputError(
            f"There is no record {quote_list(unknown)} in {table}, whose records go {named_by}, "
            f"such as {quote(ids[0])}. Check the ids, or name their column with ",
            Option("id"),
            ".",
        )
    return np.asarray(positions)


def _refuse(labels: PairLabels, is_wrong: Array, ids: pd.Index, problem: str) -> None:
    if is_wrong.any():
        pair = is_wrong.argmax()
        names = f"{quote(ids[labels.first[pair]])} and {quote(ids[labels.second[pair]])}"
        raise InputError(f"The records {names} {problem}. Correct the pairs.")


def _refuse_several_matches(labels: PairLabels, ids: pd.Index) -> None:
    matches = labels.take(labels.is_match)
    counts = np.bincount(np.r_[matches.first, matches.second], minlength=len(ids))
    if (counts > 1).any():
        raise InputError(
            f"The pairs give several matches to {quote_list(ids[counts > 1])}. Correct them, or "
            "leave out ",
            Option("one_to_one"),
            ".",
        )
