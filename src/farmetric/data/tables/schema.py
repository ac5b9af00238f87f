"""Record the kind of each column of a table, and the reason for it."""

from dataclasses import dataclass, replace

import numpy as np

from farmetric._core.arrays import Indices
from farmetric._core.errors import Message
from farmetric._core.wording import quote_list
from farmetric.data.kinds import USED_KINDS
from farmetric.data.tables.column_note import ColumnNote
from farmetric.data.tables.notation import Notation, apply_notations
from farmetric.data.tables.notes import SET_KIND_ADVICE
from farmetric.data.tables.special_values import Special
from farmetric.data.tables.table import Table


@dataclass(frozen=True)
class Schema:
    """A schema says how each column of a table is used. Build one with `infer_schema`.

    Attributes
    ----------
    names : tuple of str
        The name of each column.
    kinds : tuple of str
        The kind of each column. A used column is a "number", "category", "boolean", "date", "text"
        or "vector". One that is left out is an "id", "constant", "empty" or "leak", which is a copy
        of the target.
    notes : tuple of ColumnNote
        A description of each column for the user.
    leaks : tuple of int
        The positions of the used columns that may leak the target.
    notations : tuple of Notation
        How the used columns were written, for those that came as text or with a unit or zone.
    special : tuple of (int, tuple of float)
        For each column of numbers with special values such as -9, its position and those values.
    """

    names: tuple[str, ...]
    kinds: tuple[str, ...]
    notes: tuple[ColumnNote, ...]
    leaks: tuple[int, ...]
    notations: tuple[Notation, ...] = ()
    special: Special = ()

    @property
    def used(self) -> Indices:
        """Return the positions of the columns that are not left out."""
        return np.flatnonzero([kind in USED_KINDS for kind in self.kinds])

    def is_left_out(self, position: int) -> bool:
        """Tell whether a column is left out: an id, constant, empty or a copy of the target."""
        return self.kinds[position] not in USED_KINDS

    def leak_warnings(self, positions: Indices) -> list[str]:
        """Return the warning that belongs beside a score of these columns, if they need one."""
        names = [self.names[position] for position in self.leaks if position in positions]
        if not names:
            return []
        return [
            f"The target is almost determined by {quote_list(names)}, which may be leakage. If "
            "that will not be known at prediction time, drop it: the scores are optimistic."
        ]

    def fit_warnings(self) -> list[str]:
        """Return a fit's warnings about the columns that copy the target, or may leak it."""
        copies = [name for name, kind in zip(self.names, self.kinds, strict=True) if kind == "leak"]
        warnings = self.leak_warnings(self.used)
        if copies:
            warnings.append(
                Message(
                    f"Left out {quote_list(copies)} as leakage: a copy or a one-to-one recoding "
                    "of the target. To use it as a feature, ",
                    SET_KIND_ADVICE,
                    ".",
                )
            )
        return warnings

    def redacted(self) -> "Schema":
        """Return the schema without those clauses of its notes that may quote a cell."""
        return replace(self, notes=tuple(note.redacted() for note in self.notes))

    def read(self, table: Table) -> Table:
        """Return the training table with numbers and dates in place of their text."""
        return apply_notations(table, {notation.source: notation for notation in self.notations})
