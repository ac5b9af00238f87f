"""What each column of a table is."""

import re
from dataclasses import dataclass, replace

import numpy as np

from farmetric._core.arrays import Indices
from farmetric._core.wording import quoted
from farmetric.data.kinds import USED_KINDS
from farmetric.data.tables.notation import Notation, with_values
from farmetric.data.tables.notes import OVERRULE
from farmetric.data.tables.special import Special
from farmetric.data.tables.table import Table

_UNQUOTED = re.compile(r"[\d,]+ missing|may leak the target|special values: [-\d., e+]+")


@dataclass(frozen=True)
class Schema:
    """What was made of each column of a table. Build one with `infer_schema`.

    Attributes
    ----------
    names, kinds, notes : tuple of str
        One for each column. A kind is "number", "category", "boolean", "date", "text" or
        "vector", or for a column that is left out "id", "constant", "empty" or "leak", which
        is a copy of the target.
    leaks : tuple of int
        The positions of the used columns that may leak the target.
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

    def leak_warnings(self, positions: Indices) -> list[str]:
        """Return the warning that belongs beside a score of these columns, if they need one."""
        names = [self.names[position] for position in self.leaks if position in positions]
        if not names:
            return []
        return [
            f"The target can be read off {quoted(names)}, which may be leakage. If that will not "
            "be known for new rows, drop it: the scores are too good."
        ]

    def fit_warnings(self) -> list[str]:
        """Return what a fit says of the columns that are copies of the target, or may leak it."""
        copies = [name for name, kind in zip(self.names, self.kinds, strict=True) if kind == "leak"]
        sentences = self.leak_warnings(self.used)
        if copies:
            sentences.append(
                f"Left out {quoted(copies)} as leakage: a copy or a one-to-one recoding of the "
                f"target. To learn from it, {OVERRULE}."
            )
        return sentences

    def unquoted(self) -> "Schema":
        """Without those clauses of its notes that quote a cell."""
        clauses = (note.split("; ") for note in self.notes)
        notes = ("; ".join([x[0], *filter(_UNQUOTED.fullmatch, x[1:])]) for x in clauses)
        return replace(self, notes=tuple(notes))

    def read(self, table: Table) -> Table:
        """Return the training table with numbers and dates in place of their text."""
        return with_values(table, {each.source: each for each in self.notations})
