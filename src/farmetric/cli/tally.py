"""What there is to say of a whole table of new rows, which are answered a chunk at a time."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from farmetric.answers.predictions import unfamiliar_notes
from farmetric.cli.messages import note
from farmetric.model.drift import Comparison
from farmetric.notes import warn

_EXAMPLES = 5


@dataclass
class Tally:
    comparison: Comparison | None
    notes: list[str] = field(default_factory=list)
    n_rows: int = 0
    n_blank: int = 0
    n_unfamiliar: int = 0
    unfamiliar: list[Any] = field(default_factory=list)

    def add_unfamiliar(self, ids: pd.Index) -> None:
        self.n_unfamiliar += len(ids)
        self.unfamiliar = [*self.unfamiliar, *ids[:_EXAMPLES]][:_EXAMPLES]

    def counts(self) -> tuple[Any, ...]:
        """For another to `absorb`. It leaves out the model, to which the comparison refers."""
        seen = self.comparison and self.comparison.counts()
        return seen, self.notes, self.n_rows, self.n_blank, self.n_unfamiliar, self.unfamiliar

    def absorb(self, counts: tuple[Any, ...]) -> None:
        seen, notes, n_rows, n_blank, n_unfamiliar, unfamiliar = counts
        if self.comparison is not None:
            self.comparison.absorb(seen)
        self.notes[:] = dict.fromkeys([*self.notes, *notes])
        self.n_rows += n_rows
        self.n_blank += n_blank
        self.n_unfamiliar += n_unfamiliar
        self.unfamiliar = [*self.unfamiliar, *unfamiliar][:_EXAMPLES]

    def tell(self, is_marked: bool) -> None:
        """``is_marked`` says whether the output has a column for the unfamiliar rows."""
        if self.n_blank:
            self.notes.append(
                f"Rows with no value in any column that the model uses: {self.n_blank:,}."
            )
        if self.comparison and (finding := self.comparison.finding()):
            warn(finding)
        note(*self.notes)
        for sentence in unfamiliar_notes(self.n_unfamiliar, self.n_rows, self.unfamiliar):
            note(sentence if is_marked else f"{sentence} --novelty marks them.")
