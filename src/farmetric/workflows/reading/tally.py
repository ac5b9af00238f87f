"""Gather what there is to say about a whole table of new rows, which is answered in chunks."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from farmetric._core.errors import Message, Option
from farmetric._core.notes import warn
from farmetric.predictor.columns.drift import MAX_NAMED_ROWS, DriftComparison, DriftCounts
from farmetric.questions.predictions import Predictions, far_row_notes, unfamiliar_notes
from farmetric.workflows.job import Listener


@dataclass
class MarkedRows:
    """This counts rows, and keeps the ids of the first few and the column that marked each."""

    count: int = 0
    ids: list[Any] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)

    def add(self, other: "MarkedRows") -> None:
        """Add the marked rows of a later chunk."""
        self.count += other.count
        self.ids = [*self.ids, *other.ids][:MAX_NAMED_ROWS]
        self.columns = [*self.columns, *other.columns][:MAX_NAMED_ROWS]


class Counts(NamedTuple):
    """A worker sends these counts back. Its whole `Tally` would bring the model along."""

    drift: DriftCounts | None
    notes: list[str]
    n_rows: int
    n_blank: int
    unfamiliar: MarkedRows
    far: MarkedRows


@dataclass
class Tally:
    """A tally accumulates counts over the chunks of a table.

    Attributes
    ----------
    comparison : DriftComparison or None
        Detects drift from the training rows.
    notes : list of str
        The remarks on how the table was read.
    n_rows, n_blank : int
        The number of rows, and of those with no value in any column that the model uses.
    unfamiliar, far : MarkedRows
        The rows that are unlike the training rows, and those of them with a cell far out of range.
    is_novelty_shown : bool
        Whether the answers have a column that marks the unfamiliar rows.
    """

    comparison: DriftComparison | None
    notes: list[str] = field(default_factory=list)
    n_rows: int = 0
    n_blank: int = 0
    unfamiliar: MarkedRows = field(default_factory=MarkedRows)
    far: MarkedRows = field(default_factory=MarkedRows)
    is_novelty_shown: bool = False

    def add_unfamiliar(self, ids: pd.Index, predictions: Predictions) -> None:
        """Count the unfamiliar rows of a chunk that was predicted with its novelty."""
        assert predictions.far_columns is not None
        unfamiliar = ids[predictions.is_unfamiliar]
        self.unfamiliar.add(MarkedRows(len(unfamiliar), unfamiliar.tolist()))
        is_far = pd.notna(predictions.far_columns)
        causes = predictions.far_columns[is_far].tolist()
        self.far.add(MarkedRows(len(causes), ids[is_far].tolist(), causes))

    def counts(self) -> Counts:
        """Return the counts, for another tally to `absorb`."""
        drift = None if self.comparison is None else self.comparison.counts()
        return Counts(drift, self.notes, self.n_rows, self.n_blank, self.unfamiliar, self.far)

    def absorb(self, counts: Counts) -> None:
        """Add the counts of a later piece of the table."""
        if self.comparison is not None and counts.drift is not None:
            self.comparison.absorb(counts.drift)
        self.notes[:] = dict.fromkeys([*self.notes, *counts.notes])
        self.n_rows += counts.n_rows
        self.n_blank += counts.n_blank
        self.unfamiliar.add(counts.unfamiliar)
        self.far.add(counts.far)

    def report(self, listener: Listener) -> None:
        """Warn of drift and give the notes, once the whole table has been answered."""
        if self.n_blank:
            self.notes.append(
                f"Rows with no value in any column that the model uses: {self.n_blank:,}."
            )
        drift = None if self.comparison is None else self.comparison.finding()
        if drift:
            warn(drift)
        listener.note(*self.notes)
        listener.note(*far_row_notes(self.far.count, self.far.ids, self.far.columns))
        if self.unfamiliar.count == self.far.count:
            return
        advice = "" if self.is_novelty_shown else Message(" ", Option("novelty"), " marks them.")
        for sentence in unfamiliar_notes(self.unfamiliar.count, self.n_rows, self.unfamiliar.ids):
            listener.note(Message(sentence, advice))
