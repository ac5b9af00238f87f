"""Give the verdict on a single column: its kind, and the reason."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from farmetric._core.arrays import Indices
from farmetric.data.tables import cells
from farmetric.data.tables.categories import HIGH_CARDINALITY, check_category_count
from farmetric.data.tables.column_note import (
    Clause,
    ColumnNote,
    category_count,
    left_out_note,
    missing_count,
)
from farmetric.data.tables.identifiers import MIN_ID_DISTINCT_SHARE, IdDetector
from farmetric.data.tables.matrix import sample_rows
from farmetric.data.tables.ngrams import count_words, words_predict_strata
from farmetric.data.tables.table import Table
from farmetric.data.tables.vectors import read_vectors
from farmetric.numerics import input_formulas as formulas

# Texts with this many words on average are sentences.
MIN_SENTENCE_WORDS = 4


class Verdict(NamedTuple):
    """A verdict gives a column's kind, and the note that explains it to the user."""

    kind: str
    note: ColumnNote


EMPTY = Verdict("empty", left_out_note("it has no values"))
CONSTANT = Verdict("constant", left_out_note("every row has the same value"))
TARGET_COPY = Verdict("leak", left_out_note("it is a copy of the target", "to keep it,"))
COMPACT_DATE = Verdict(
    "date", ColumnNote(Clause("encoding", "date, from numbers such as 20240131", "else"))
)


def id_verdict(reason: str) -> Verdict:
    """Return the verdict that a column is an id, and is left out for this reason."""
    return Verdict("id", left_out_note(reason, "to keep it,"))


def judge_labels(
    table: Table, position: int, given_kind: str, strata: Indices, id_detector: IdDetector
) -> Verdict:
    """Decide whether labels are categories, free text or ids, unless the kind is given.

    `given_kind` is "" if none is given. `strata` holds each row's class, or its target's quintile.
    """
    column = table.column(position)
    codes, labels = cells.read_labels(column)
    n_missing = int(np.count_nonzero(codes < 0))
    if not labels:
        return EMPTY
    if len(labels) == 1 and not n_missing:
        return CONSTANT
    remarks = (missing_count(n_missing),) if n_missing else ()
    if given_kind == "text":
        return Verdict("text", ColumnNote(Clause("kind", "free text"), remarks))
    order = cells.declared_order(column)
    if order:
        description = Clause("encoding", f"{len(order):,} ordered categories, used by rank")
        return Verdict("category", ColumnNote(description, remarks))

    if not given_kind:
        distinct_share = len(labels) / (len(codes) - n_missing)
        if _is_free_text(codes, labels, distinct_share, strata):
            return Verdict("text", ColumnNote(Clause("kind", "free text", "else"), remarks))
        if distinct_share >= MIN_ID_DISTINCT_SHARE and len(labels) >= id_detector.min_distinct:
            return id_verdict("its values hardly ever repeat")
        if id_detector.repeats_only_in_duplicates(table, position):
            return id_verdict("its values repeat only where whole rows do")
    check_category_count(table.names[position], len(labels))
    return Verdict("category", ColumnNote(category_count(len(labels)), remarks))


def judge_vectors(column: pd.Series) -> Verdict:
    """Judge a column of vectors by a sample of its rows."""
    sample = column.iloc[sample_rows(len(column), formulas.SAMPLE_ROWS)]
    vectors, is_missing = read_vectors(sample)
    if not np.ptp(vectors, axis=0).any():
        return EMPTY if is_missing.all() else CONSTANT
    return Verdict("vector", ColumnNote(Clause("kind", f"vectors of {vectors.shape[1]:,} numbers")))


def _is_free_text(
    codes: Indices,
    labels: list[str],
    distinct_share: float,
    strata: Indices,
    min_texts: int = 11,
    max_counted_texts: int = 1000,
) -> bool:
    """Tell whether labels are varied sentences, or short texts whose words predict the target.

    Fewer than `min_texts` distinct labels are categories, however long each is.
    """
    is_mostly_distinct = distinct_share > 0.5
    # A few sentences that recur, such as a form's answers, are categories.
    is_varied = len(labels) > HIGH_CARDINALITY or (is_mostly_distinct and len(labels) >= min_texts)
    if not is_varied:
        return False
    if np.mean([count_words(text) for text in labels[:max_counted_texts]]) >= MIN_SENTENCE_WORDS:
        return True
    return is_mostly_distinct and words_predict_strata(codes, labels, strata)
