"""List simple conditions on the stored cells, in words, with the rows that meet each.

Each is also a filter, which picks the same rows.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.data.tables.cells import (
    display_kind,
    evident_kind,
    format_cell,
    format_parsed,
    read_labels,
    read_numbers,
)
from farmetric.data.tables.ngrams import count_words
from farmetric.predictor.capabilities import StoresRows
from farmetric.questions.similar.filters import as_phrase, words_of
from farmetric.questions.similar.lookup import stored_values

_SECONDS_PER_DAY = 86_400
# A threshold on times of day or durations is a multiple of one of these numbers of seconds.
_TIME_STEPS = np.array([0.001, 1, 60, 300, 900, 3_600, _SECONDS_PER_DAY])


@dataclass(frozen=True, eq=False)
class Conditions:
    """These conditions on one column differ only in their last word, as "age under 30" and 40 do.

    Attributes
    ----------
    column : str
    prefix : str
        What comes before the item, such as "age under".
    items : list of str
    bits : ndarray of uint64, of shape (len(items), n_words)
        For each item, the `packed` mask of the rows that meet its condition.
    are_alternatives : bool
        Whether several items can be joined by "or".
    are_words : bool
        Whether the items are words of a text, of which one row has many.
    """

    column: str
    prefix: str
    items: list[str]
    bits: Array
    are_alternatives: bool = False
    are_words: bool = False


def packed(mask: Array) -> Array:
    """Pack a mask into a bitset of 64-bit words, in which intersections are counted quickly."""
    return np.packbits(np.pad(mask, (0, -len(mask) % 64))).view(np.uint64)


def readable_columns(record: StoresRows) -> pd.DataFrame:
    """Return the kept columns by importance, without vectors, and then the carried ones."""
    assert record.row_store is not None
    frame = stored_values(record.row_store, np.arange(len(record.row_store.points)))
    kept = [name for name in record.ranked_names() if name in frame]
    return frame[list(dict.fromkeys([*kept, *frame.columns]))]


def conditions_of(record: StoresRows, max_columns: int = 100) -> list[Conditions]:
    """List the conditions on the kept columns, or on the carried ones if none is readable."""
    frame = readable_columns(record)
    names = [name for name in record.ranked_names() if name in frame] or list(frame.columns)
    builder = _ConditionBuilder()
    return [
        conditions
        for name in names[:max_columns]
        for conditions in builder.of_column(frame[name])
        if conditions.items
    ]


@dataclass(frozen=True)
class _ConditionBuilder:
    """This lists one column's conditions. Its limits bound the memory, which is a bit a row each.

    Attributes
    ----------
    max_levels : int
        Only so many categories, the commonest, have conditions.
    max_words : int
        Only so many words of a text, the commonest, have conditions.
    n_thresholds : int
        A number or a date is split at about so many values.
    """

    max_levels: int = 200
    max_words: int = 2000
    n_thresholds: int = 40

    def of_column(self, column: pd.Series) -> Iterator[Conditions]:
        """Yield the conditions that suit the column's type. Of equally good ones the first wins."""
        name = str(column.name)
        kind = evident_kind(column)
        is_missing = column.isna().to_numpy()
        if is_missing.any():
            yield _conditions(name, "is", {"missing": is_missing, "not missing": ~is_missing})
        if kind in ("number", "date"):
            if isinstance(column.dtype, pd.DatetimeTZDtype):
                column = column.dt.tz_localize(None)
            elif column.dtype == np.float32:
                # These are the numbers as they were written, without a float32's noise.
                column = column.astype(str).astype(float)
            values, _ = read_numbers(column, kind)
            yield from self._of_ordered(name, values, np.isnan(values), display_kind(column, kind))
            return
        codes, texts = read_labels(column)
        if self._is_prose(texts, len(column)):
            yield self._of_words(name, codes, texts)
            return
        if kind == "boolean":
            texts = [{"true": "yes", "false": "no"}[text] for text in texts]
        yield from self._of_categories(name, codes, texts, is_missing)

    def _of_ordered(
        self, name: str, values: Array, is_missing: Array, kind: str
    ) -> Iterator[Conditions]:
        distinct = np.unique(values[~is_missing])
        if kind == "number" and len(distinct) <= 2:
            yield _conditions(
                name, "=", {format_cell(value, digits=15): values == value for value in distinct}
            )
            return
        thresholds = _by_text(self._thresholds(values[~is_missing], distinct, kind), kind).items()
        below, above = ("before", "from") if kind in ("date", "time") else ("under", "at least")
        yield _conditions(name, below, {text: values < limit for text, limit in thresholds})
        yield _conditions(name, above, {text: values >= limit for text, limit in thresholds})

    def _thresholds(self, values: Array, distinct: Array, kind: str) -> Array:
        """Return every distinct value but the least, or if those are many, rounded quantiles."""
        if len(distinct) - 1 <= self.n_thresholds:
            return distinct[1:]
        levels = np.arange(self.n_thresholds + 1) / self.n_thresholds
        quantiles = np.quantile(values, levels, method="higher")
        quantiles, n_repeats = np.unique(quantiles, return_counts=True)
        # The rounding is no coarser than the gap to the next quantile.
        steps = 10 ** np.floor(np.log10(np.gradient(quantiles)))
        if kind == "date":
            steps = np.where(steps > _SECONDS_PER_DAY / 10, _SECONDS_PER_DAY, 1)
        elif kind != "number":
            steps = _TIME_STEPS[_TIME_STEPS[1:].searchsorted(np.gradient(quantiles), "right")]
        rounded = np.round(quantiles / steps) * steps
        # A common value, such as 0, can also be split from those just above it.
        common_values = quantiles[:-1][n_repeats[:-1] > 1]
        just_above = distinct[distinct.searchsorted(common_values, "right")]
        return np.union1d(rounded[1:], just_above)

    def _is_prose(self, texts: list[str], n_rows: int) -> bool:
        """Tell whether a column's distinct texts are many, and average over two words each."""
        if len(texts) <= min(self.max_levels, n_rows / 2):
            return False
        sample = texts[:100]
        return sum(map(count_words, sample)) > 2 * len(sample)

    def _of_words(self, name: str, codes: Array, texts: list[str]) -> Conditions:
        word_sets = [words_of(text) for text in texts]
        # Sorting makes the order of equally common words reproducible.
        counts = Counter(word for words in word_sets for word in sorted(words))
        # The last entry is for a missing cell, whose code is -1.
        is_in_text = {
            word: np.zeros(len(texts) + 1, bool) for word, _ in counts.most_common(self.max_words)
        }
        for code, words in enumerate(word_sets):
            for word in words & is_in_text.keys():
                is_in_text[word][code] = True
        masks = {f'"{word}"': by_code[codes] for word, by_code in is_in_text.items()}
        return _conditions(name, "has", masks, are_alternatives=True, are_words=True)

    def _of_categories(
        self, name: str, codes: Array, texts: list[str], is_missing: Array
    ) -> Iterator[Conditions]:
        commonest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[: self.max_levels]
        # This comes first, to win against a list of all the other values.
        if len(texts) > 2:
            masks = {_as_value(texts[code]): (codes != code) & ~is_missing for code in commonest}
            yield _conditions(name, "is not", masks)
        masks = {_as_value(texts[code]): codes == code for code in commonest}
        yield _conditions(name, "=", masks, are_alternatives=True)


def _as_value(text: str) -> str:
    """Quote a category if a filter would take it for something else."""
    return f'"{text}"' if text.lower() in ("missing", "null") else as_phrase(text)


def _conditions(
    column: str,
    relation: str,
    masks: dict[str, Array],
    are_alternatives: bool = False,
    are_words: bool = False,
) -> Conditions:
    """Build conditions from each item's mask of the rows."""
    bits = np.array([packed(mask) for mask in masks.values()])
    prefix = f"{as_phrase(column)} {relation}"
    return Conditions(column, prefix, list(masks), bits, are_alternatives, are_words)


def _by_text(thresholds: Array, kind: str) -> dict[str, float]:
    """Map each threshold's text to its value, so that a rule holds as it is written."""
    if kind != "number":
        return {format_parsed(seconds, kind): float(seconds) for seconds in thresholds}
    # A float32's further digits are noise, so they are written only to keep thresholds distinct.
    n_short_texts = len(np.unique([format_cell(value) for value in thresholds]))
    digits = 15 if n_short_texts < len(np.unique(thresholds)) else 6
    texts = [format_cell(value, digits=digits) for value in thresholds]
    return {text: float(text) for text in texts}
