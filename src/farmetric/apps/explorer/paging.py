"""A `PagedTable` is any table on the page. It is sorted, filtered and paged over all its rows."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.wording import quote
from farmetric.data.tables.cells import format_cell_in_words

Json = dict[str, Any]


@dataclass(frozen=True, eq=False)
class TableColumn:
    """A column has a heading, its values, and the function that formats one value.

    It sorts by its values, or by any ``sort_keys``.
    """

    name: str
    values: Iterable[Any]
    format_value: Callable[[Any], str] = format_cell_in_words
    sort_keys: Iterable[float] | None = None

    @cached_property
    def series(self) -> pd.Series:
        """Return the values, indexed by their positions."""
        is_array = isinstance(self.values, pd.Series | pd.Index | np.ndarray)
        values = self.values if is_array else pd.Series(list(self.values), dtype=object)
        return pd.Series(values).reset_index(drop=True).infer_objects()

    @property
    def is_numeric(self) -> bool:
        """Tell whether it holds numbers, which are aligned right and first sorted downwards."""
        return self.series.dtype.kind in "iuf"

    def texts(self, positions: Array) -> list[str]:
        """Return the cells at these positions as they are shown."""
        return [truncate(self.format_value(value)) for value in self.series.iloc[positions]]

    def order(self, descending: bool) -> Array:
        """Return the positions in sorted order, with missing values last either way."""
        return np.asarray(self._keys.sort_values(ascending=not descending, kind="stable").index)

    def contains(self, word: str) -> Array:
        """Return a mask of the cells whose text has this word, which is in lower case."""
        return np.asarray(self._folded_texts.str.contains(word, regex=False), bool)

    @cached_property
    def _keys(self) -> pd.Series:
        if self.sort_keys is not None:
            return pd.Series(list(self.sort_keys), dtype=float)
        if self.series.dtype.kind in "biufmM":
            return self.series
        # Padding its numbers puts "C-9" before "C-10".
        padded = self._folded_texts.map(lambda text: re.sub(r"\d+", _zero_padded, text))
        return padded.where(self.series.notna())

    @cached_property
    def _folded_texts(self) -> pd.Series:
        return pd.Series([self.format_value(value).casefold() for value in self.series], dtype=str)


@dataclass(frozen=True, eq=False)
class PagedTable:
    """A table has ``columns`` of equal length, and each line may link to one of the ``rows``."""

    columns: list[TableColumn]
    rows: Any = None
    page_size: int = 50

    def page(
        self, number: int = 0, sort: int | None = None, descending: bool = False, search: str = ""
    ) -> Json:
        """Return the page of this number, or the last, of the lines that have each searched word.

        ``sort`` is a column's position. The result's "lines" are positions in the whole table.
        """
        n_lines = len(self.columns[0].series)
        lines = np.arange(n_lines)
        if sort is not None and sort < len(self.columns):
            lines = self.columns[sort].order(descending)
        for word in search.casefold().split():
            has_word = np.any([column.contains(word) for column in self.columns], axis=0)
            lines = lines[has_word[lines]]
        n_pages = max(-(-len(lines) // self.page_size), 1)
        number = min(number, n_pages - 1)
        shown = lines[number * self.page_size :][: self.page_size]
        return {
            "columns": [
                {"name": column.name, "isNumeric": column.is_numeric, "texts": column.texts(shown)}
                for column in self.columns
            ],
            "lines": shown,
            "rows": None if self.rows is None else np.asarray(self.rows)[shown],
            "page": number,
            "pageCount": n_pages,
            "total": n_lines,
            "caption": self._caption(number, len(shown), len(lines), search),
        }

    def _caption(self, number: int, n_shown: int, n_matching: int, search: str) -> str:
        """Say which of the lines are shown, such as "51 to 100 of 891"."""
        if not n_matching:
            return f"No row contains {quote(search)}." if search else "There are none."
        first = number * self.page_size + 1
        which = " that match" if search else ""
        return f"{first:,} to {first + n_shown - 1:,} of {n_matching:,}{which}"


def truncate(text: str, max_length: int = 300) -> str:
    """Shorten a longer text to ``max_length`` characters, of which the last is an ellipsis."""
    if len(text) <= max_length:
        return text
    return text[: max_length - 1] + "…"


def _zero_padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(20)
