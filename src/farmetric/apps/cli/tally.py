"""What there is to say of a whole table of new rows, which are answered a chunk at a time."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from farmetric._core.notes import warn
from farmetric.apps.cli.messages import note
from farmetric.predictor.columns.drift import NAMED_ROWS, Comparison
from farmetric.questions.predictions import Predictions, far_row_notes, unfamiliar_notes


@dataclass
class MarkedRows:
    """A count of rows, with the ids of the first few and the column that marked each."""

    count: int = 0
    ids: list[Any] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)

    def add(self, other: "MarkedRows") -> None:
        self.count += other.count
        self.ids = [*self.ids, *other.ids][:NAMED_ROWS]
        self.columns = [*self.columns, *other.columns][:NAMED_ROWS]


@dataclass
class Tally:
    comparison: Comparison | None
    notes: list[str] = field(default_factory=list)
    n_rows: int = 0
    n_blank: int = 0
    unfamiliar: MarkedRows = field(default_factory=MarkedRows)
    # Those of the unfamiliar rows that have a cell far outside the training range.
    far: MarkedRows = field(default_factory=MarkedRows)

    def add_unfamiliar(self, ids: pd.Index, predictions: Predictions) -> None:
        """Count the unfamiliar rows of a chunk that was predicted with its novelty."""
        assert predictions.far_columns is not None
        unfamiliar = ids[predictions.is_unfamiliar]
        self.unfamiliar.add(MarkedRows(len(unfamiliar), unfamiliar.tolist()))
        is_far = pd.notna(predictions.far_columns)
        causes = predictions.far_columns[is_far].tolist()
        self.far.add(MarkedRows(len(causes), ids[is_far].tolist(), causes))

    def counts(self) -> tuple[Any, ...]:
        """For another to `absorb`. It leaves out the model, to which the comparison refers."""
        seen = self.comparison and self.comparison.counts()
        return seen, self.notes, self.n_rows, self.n_blank, self.unfamiliar, self.far

    def absorb(self, counts: tuple[Any, ...]) -> None:
        seen, notes, n_rows, n_blank, unfamiliar, far = counts
        if self.comparison is not None:
            self.comparison.absorb(seen)
        self.notes[:] = dict.fromkeys([*self.notes, *notes])
        self.n_rows += n_rows
        self.n_blank += n_blank
        self.unfamiliar.add(unfamiliar)
        self.far.add(far)

    def tell(self, is_marked: bool) -> None:
        """``is_marked`` says whether the output has a column for the unfamiliar rows."""
        if self.n_blank:
            self.notes.append(
                f"Rows with no value in any column that the model uses: {self.n_blank:,}."
            )
        if self.comparison and (finding := self.comparison.finding()):
            warn(finding)
        note(*self.notes)
        note(*far_row_notes(self.far.count, self.far.ids, self.far.columns))
        if self.unfamiliar.count == self.far.count:
            return
        for sentence in unfamiliar_notes(self.unfamiliar.count, self.n_rows, self.unfamiliar.ids):
            note(sentence if is_marked else f"{sentence} --novelty marks them.")
