"""What each column of a table is."""

import re
from dataclasses import dataclass, replace

import numpy as np

from farmetric.kinds import USED_KINDS
from farmetric.tables.matrix import Indices
from farmetric.tables.notation import Notation, with_values
from farmetric.tables.special import Special
from farmetric.tables.table import Table

CODES_HINT = "some values look like codes: if so, use --special"
_UNQUOTED = re.compile(r"[\d,]+ missing|gives the target away|special values: [-\d., e+]+")


@dataclass(frozen=True)
class Schema:
    """What was made of each column of a table. Build one with `infer_schema`.

    Attributes
    ----------
    names, kinds, notes : tuple of str
        One for each column. A kind is "number", "category", "boolean", "date", "text" or
        "vector", or for a column that is left out "id", "constant" or "empty".
    leaks : tuple of int
        The positions of the columns that give the target away.
    notations : tuple of Notation
        How the used columns were written, for those that came as text or with a unit.
    special : tuple
        For some columns of numbers, the position and the codes that are no amounts.
    """

    names: tuple[str, ...]
    kinds: tuple[str, ...]
    notes: tuple[str, ...]
    leaks: tuple[int, ...]
    notations: tuple[Notation, ...] = ()
    special: Special = ()

    @property
    def used(self) -> Indices:
        """The positions of the columns that are not left out."""
        return np.flatnonzero([kind in USED_KINDS for kind in self.kinds])

    @property
    def coded(self) -> list[int]:
        """The columns that seem to hold negative codes. Nines could as well be a cap."""
        pairs = enumerate(zip(self.names, self.notes, strict=True))
        return [i for i, (name, note) in pairs if f"{CODES_HINT} {name}=-" in note]

    def unquoted(self) -> "Schema":
        """Without those clauses of its notes that quote a cell."""
        clauses = (note.split("; ") for note in self.notes)
        notes = ("; ".join([x[0], *filter(_UNQUOTED.fullmatch, x[1:])]) for x in clauses)
        return replace(self, notes=tuple(notes))

    def read(self, table: Table) -> Table:
        """Return the training table with numbers and dates in place of their text."""
        return with_values(table, {each.source: each for each in self.notations})
