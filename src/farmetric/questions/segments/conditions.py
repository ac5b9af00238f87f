"""Simple conditions on stored cells, in the table's own words, with the rows that meet each."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.data.tables.cells import format_cell, native_kind, read_labels, read_numbers
from farmetric.data.tables.ngrams import count_words
from farmetric.embeddings.model import Adapter
from farmetric.predictor.model import Model
from farmetric.questions.similar.lookup import stored_values
from farmetric.table_metric.model import TableMetric

# These bound the memory: a condition takes a bit a row.
_MOST_COLUMNS, _MOST_LEVELS, _MOST_WORDS, _CUTS = 100, 200, 2000, 40
_WORD = re.compile(r"[^\W\d_]{3,}(?:'[^\W\d_]+)?")


@dataclass(frozen=True, eq=False)
class Conditions:
    """Of one column. Each reads ``lead`` and then its item. ``bits`` has a line of rows for each.

    Where they are ``alternatives``, several items can be joined by "or".
    """

    column: str
    lead: str
    items: list[str]
    bits: Array
    alternatives: bool = False


def packed(mask: Array) -> Array:
    """Sixty-four rows a word, so that counting those in two sets is quick."""
    return np.packbits(np.pad(mask, (0, -len(mask) % 64))).view(np.uint64)


def readable_columns(record: Model | TableMetric | Adapter) -> pd.DataFrame:
    """The stored cells: the kept columns by importance but for vectors, then the carried ones."""
    assert record.row_store is not None
    frame = stored_values(record.row_store, np.arange(len(record.row_store.points)))
    kept = [name for name in ranked_names(record) if name in frame]
    return frame[list(dict.fromkeys([*kept, *frame.columns]))]


def ranked_names(record: Model | TableMetric | Adapter) -> list[str]:
    if isinstance(record, Adapter):
        return []
    encoding, importances = record.columns.encoding, record.columns.importances
    return [encoding.names[i] for i in np.argsort(-importances[encoding.sources], kind="stable")]


def conditions_of(record: Model | TableMetric | Adapter) -> list[Conditions]:
    """On the kept columns, or on the carried ones if nobody could read those."""
    frame = readable_columns(record)
    names = [name for name in ranked_names(record) if name in frame] or list(frame.columns)
    return [each for name in names[:_MOST_COLUMNS] for each in _of(frame[name]) if each.items]


def _of(column: pd.Series) -> Iterator[Conditions]:
    name, kind = str(column.name), native_kind(column.dtype)

    def group(lead: str, masks: dict[str, Array], alternatives: bool = False) -> Conditions:
        bits = np.array([packed(mask) for mask in masks.values()])
        return Conditions(name, f"{name} {lead}", list(masks), bits, alternatives)

    if (is_missing := column.isna().to_numpy()).any():
        yield group("is", {"missing": is_missing, "not missing": ~is_missing})
    if kind in ("number", "date"):
        values = read_numbers(column, kind)[0]
        distinct = np.unique(values[~is_missing])
        if kind == "number" and len(distinct) <= 2:
            yield group("=", {format_cell(x): values == x for x in distinct})
            return
        cuts = _cuts(values[~is_missing], distinct, kind)
        below, above = ("before", "from") if kind == "date" else ("under", "at least")
        yield group(below, {text: values < x for text, x in cuts.items()})
        yield group(above, {text: values >= x for text, x in cuts.items()})
        return
    codes, texts = read_labels(column)
    if is_prose(texts, len(column)):
        words = [set(_WORD.findall(text.lower())) for text in texts]
        counts = Counter(word for each in words for word in sorted(each))
        found = {
            word: np.zeros(len(texts) + 1, bool) for word, _ in counts.most_common(_MOST_WORDS)
        }
        for place, each in enumerate(words):
            for word in each & found.keys():
                found[word][place] = True
        yield group("has", {f'"{word}"': has[codes] for word, has in found.items()}, True)
        return
    texts = [{"true": "yes", "false": "no"}[x] for x in texts] if kind == "boolean" else texts
    common = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_MOST_LEVELS]
    # This comes first, to win against a list of all the other values.
    if len(texts) > 2:
        yield group("is not", {texts[i]: (codes != i) & ~is_missing for i in common})
    yield group("=", {texts[i]: codes == i for i in common}, True)


def is_prose(texts: list[str], n_rows: int) -> bool:
    """Whether a column's distinct texts are told by their words, and not by being equal."""
    return len(texts) > min(_MOST_LEVELS, n_rows / 2) and sum(
        map(count_words, texts[:100])
    ) > 2 * len(texts[:100])


def _cuts(values: Array, distinct: Array, kind: str) -> dict[str, float]:
    """Round numbers that part the values evenly, by their text."""
    cuts = distinct[1:]
    if len(cuts) > _CUTS:
        marks = np.quantile(values, np.arange(_CUTS + 1) / _CUTS, method="higher")
        marks, counts = np.unique(marks, return_counts=True)
        # No coarser than the gap to the next cut.
        steps = 10 ** np.floor(np.log10(np.gradient(marks)))
        if kind == "date":
            steps = np.where(steps > 86_400 / 10, 86_400, 1)
        # A common value, such as 0, can also be parted from those just above it.
        above = distinct[distinct.searchsorted(marks[:-1][counts[:-1] > 1], "right")]
        cuts = np.union1d((np.round(marks / steps) * steps)[1:], above)
    if kind == "date":
        return {format_cell(pd.Timestamp(np.datetime64(int(x), "s"))): float(x) for x in cuts}
    # A float32's further digits are noise, and the rule must hold as it is written.
    digits = 15 if len(np.unique([format_cell(x) for x in cuts])) < len(np.unique(cuts)) else 6
    return {text: float(text) for text in (format_cell(x, digits=digits) for x in cuts)}
