"""Describe a column to the user, in a note whose clauses code can tell apart by their topics."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, Self

from farmetric.data.tables.notes import SET_KIND_ADVICE

Topic = Literal[
    "kind",  # restates the column's kind, perhaps with a count
    "encoding",  # says how the column is used, beyond its kind
    "left_out",  # says why the column is left out
    "missing",  # counts the missing values
    "special_values",  # lists the special values
    "leakage",  # warns that the column may leak the target
    "cells",  # remarks on the column's cells, and may quote some
]


@dataclass(frozen=True)
class Clause:
    """A clause is one statement of a column's note.

    Attributes
    ----------
    topic : str
    text : str
    advice_opening : str
        If the clause reports a guess, the words that open the advice on overruling it, such as
        "to keep it,".
    """

    topic: Topic
    text: str
    advice_opening: str = ""

    def __str__(self) -> str:
        text = f"left out: {self.text}" if self.topic == "left_out" else self.text
        if self.advice_opening:
            text += f" ({self.advice_opening} {SET_KIND_ADVICE})"
        return text


@dataclass(frozen=True)
class ColumnNote:
    """A column's note is a description of how it was read, and any remarks on what it holds.

    Its text is like "12 categories; 3 missing; may leak the target".
    """

    description: Clause
    remarks: tuple[Clause, ...] = ()

    def __str__(self) -> str:
        return "; ".join(map(str, (self.description, *self.remarks)))

    @property
    def restates_kind(self) -> bool:
        """Tell whether the note says no more than the column's kind."""
        description = self.description
        return description.topic == "kind" and not description.advice_opening and not self.remarks

    def has_remark_on(self, topic: Topic) -> bool:
        """Tell whether one of the remarks has this topic."""
        return any(remark.topic == topic for remark in self.remarks)

    def with_remarks(self, *remarks: Clause) -> Self:
        """Return the note with these remarks at its end."""
        return replace(self, remarks=(*self.remarks, *remarks)) if remarks else self

    def with_remark_replaced(self, new: Clause) -> Self:
        """Return the note with this clause in place of any remark on the same topic."""
        if not self.has_remark_on(new.topic):
            return self
        remarks = tuple(new if remark.topic == new.topic else remark for remark in self.remarks)
        return replace(self, remarks=remarks)

    def without_advice(self) -> Self:
        """Return the note without its advice on flags and parameters."""
        description, *remarks = (
            replace(clause, advice_opening="") for clause in (self.description, *self.remarks)
        )
        return replace(self, description=description, remarks=tuple(remarks))

    def redacted(self) -> Self:
        """Return the note without the remarks that may quote a cell."""
        if not self.has_remark_on("cells"):
            return self
        remarks = tuple(remark for remark in self.remarks if remark.topic != "cells")
        return replace(self, remarks=remarks)


# The cache lets the columns of a wide table share one note, in memory and in a model file.
@lru_cache
def kind_note(kind: str) -> ColumnNote:
    """Return the note that only names a column's kind."""
    return ColumnNote(Clause("kind", kind))


def left_out_note(reason: str, advice_opening: str = "") -> ColumnNote:
    """Return the note of a column that is left out for this reason."""
    return ColumnNote(Clause("left_out", reason, advice_opening))


def category_count(n_categories: int) -> Clause:
    """Return the clause that counts a column's categories."""
    return Clause("kind", f"{n_categories:,} categories" if n_categories > 1 else "1 category")


def missing_count(n_missing: int) -> Clause:
    """Return the clause that counts a column's missing values."""
    return Clause("missing", f"{n_missing:,} missing")
