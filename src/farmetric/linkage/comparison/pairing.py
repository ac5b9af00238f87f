"""Decide which column of the left table is compared with which of the right."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.errors import InputError, Option
from farmetric._core.wording import quote_list
from farmetric.data.files.names import fold_name
from farmetric.data.tables.cells import as_text
from farmetric.linkage.comparison.columns import ComparedColumn, with_kind
from farmetric.linkage.comparison.text import normalise, words


@dataclass(frozen=True)
class ColumnPairer:
    """A pairer pairs columns as it is told, then by their names, and then by the words they hold.

    A column's *overlap* with another is the share of its words that the other has too.
    """

    # Two columns that overlap most with each other are paired if both overlaps are at least this.
    # One that only overlaps so with another, as a surname does with a full name, joins the whole
    # record. Any other column is left out, since it could only make matches look different.
    min_overlap: float = 0.25
    # Overlaps are measured on at most so many rows of each table.
    max_rows: int = 20_000

    def pair(
        self, left: pd.DataFrame, right: pd.DataFrame | None, given: Mapping[str, str]
    ) -> tuple[ComparedColumn, ...]:
        """Return the columns to compare, the paired ones first. ``given`` maps left to right."""
        if right is None:
            return tuple(with_kind(ComparedColumn(name, name), [left]) for name in left)
        partners = dict(given)
        for spelling in (str, fold_name):
            free = {spelling(name): name for name in right if name not in partners.values()}
            for name in left:
                if name not in partners and spelling(name) in free:
                    partners[name] = free.pop(spelling(name))

        unpaired: list[ComparedColumn] = []
        if len(partners) < max(left.shape[1], right.shape[1]):
            partners, unpaired = self._pair_by_words(left, right, partners)
        paired = [ComparedColumn(name, partners[name]) for name in left if name in partners]
        if not paired and not unpaired:
            raise InputError(
                "The tables have no column in common, by name or by content. The left has "
                f"{quote_list(left)}, and the right {quote_list(right)}. Pair some with ",
                Option("compare", "LEFT=RIGHT"),
                ".",
            )
        return tuple(with_kind(column, [left, right]) for column in paired + unpaired)

    def _pair_by_words(
        self, left: pd.DataFrame, right: pd.DataFrame, partners: dict[str, str]
    ) -> tuple[dict[str, str], list[ComparedColumn]]:
        """Return these ``partners`` of left columns and more, and the columns that only overlap."""
        left_words = [self._words(left[name]) for name in left]
        right_words = [self._words(right[name]) for name in right]
        left_overlaps = np.array([[_overlap(a, b) for b in right_words] for a in left_words])
        right_overlaps = np.array([[_overlap(b, a) for b in right_words] for a in left_words])
        mutual = np.minimum(left_overlaps, right_overlaps)
        mutual[left.columns.isin(list(partners))] = 0
        mutual[:, right.columns.isin(list(partners.values()))] = 0
        partners = dict(partners)
        while mutual.max() >= self.min_overlap:
            row, column = np.unravel_index(mutual.argmax(), mutual.shape)
            partners[left.columns[row]] = right.columns[column]
            mutual[row] = 0
            mutual[:, column] = 0

        overlaps = np.maximum(left_overlaps, right_overlaps) >= self.min_overlap
        left_only = left.columns[overlaps.any(axis=1)].difference(list(partners), sort=False)
        right_only = right.columns[overlaps.any(axis=0)].difference(
            list(partners.values()), sort=False
        )
        unpaired = [ComparedColumn(name, None) for name in left_only]
        return partners, unpaired + [ComparedColumn(None, name) for name in right_only]

    def _words(self, column: pd.Series) -> pa.Array:
        _, tokens = words(normalise(as_text(column.iloc[:: 1 + len(column) // self.max_rows])))
        return tokens


def _overlap(tokens: pa.Array, other_tokens: pa.Array) -> float:
    return float(pc.is_in(tokens, other_tokens).true_count / max(1, len(tokens)))
