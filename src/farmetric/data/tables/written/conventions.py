"""Decide what 1,234 and 01/02/2024 mean.

A convention is a decimal mark ("." or ",") or a date order ("dmy" or "mdy").
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.errors import InputError, Message, Option
from farmetric._core.wording import quote
from farmetric.data.tables.notes import NoteRank, Notes

_MEANINGS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}


class AmbiguityError(InputError):
    """A cell can mean two things, and nothing in the table shows which."""


class Remark(NamedTuple):
    """Hold a note about a column, made by a parser that does not know the column's name.

    Attributes
    ----------
    template : str
        The sentence, with ``{columns}`` in place of the name.
    rank : Rank
        How important the note is.
    detail : str
        Text to show in brackets after the name.
    explains_failure : bool
        Whether the remark says why cells did not parse, and so holds even if the column stays text.
    """

    template: str
    rank: NoteRank
    detail: str = ""
    explains_failure: bool = False

    def add_to(self, notes: Notes, column: str) -> None:
        """Record the remark as a note about this column."""
        notes.add_column(self.template, column, self.detail, self.rank)


@dataclass
class Reading:
    """Hold a column's parsed values under each convention that could have written it.

    Attributes
    ----------
    values : dict
        The values under each convention. A cell that only one convention can parse has the same
        value under both. If the convention makes no difference, there may be just one entry.
    support : dict
        For each convention, evidence in its favour: positive if some cells parse only under it.
    unit : str or None
        The unit that was dropped from the numbers, or None if they were bare. For dates, it is
        their time zone, or "" if they have none.
    remarks : list of Remark
        Notes about how the column was parsed.
    """

    values: dict[str, pa.Array]
    support: dict[str, int] = field(default_factory=dict)
    unit: str | None = None
    remarks: list[Remark] = field(default_factory=list)

    @classmethod
    def from_strict(cls, strict: dict[str, pa.Array]) -> "Reading":
        """Combine the values under two conventions, each null where its convention fails."""
        (first, first_values), (second, second_values) = strict.items()
        values = {
            first: pc.coalesce(first_values, second_values),
            second: pc.coalesce(second_values, first_values),
        }
        n_unparsed = values[first].null_count
        support = {
            first: second_values.null_count - n_unparsed,
            second: first_values.null_count - n_unparsed,
        }
        return cls(values, support)

    @property
    def first(self) -> pa.Array:
        """Return the values under the first convention. All conventions have the same nulls."""
        return next(iter(self.values.values()))

    def take(self, indices: pa.Array) -> "Reading":
        """Expand a reading of distinct cells to all the rows, given their dictionary indices."""
        expanded = {convention: values.take(indices) for convention, values in self.values.items()}
        return replace(self, values=expanded)

    def is_ambiguous(self) -> pa.Array:
        """Return a mask of the cells whose value depends on the convention."""
        first = self.first
        last = list(self.values.values())[-1]
        if first.type != last.type:
            first = first.cast(pa.float64(), safe=False)
            last = last.cast(pa.float64(), safe=False)
        return pc.not_equal(first, last).fill_null(False)


@dataclass
class Convention:
    """Gather the evidence on a table's decimal mark or date order, and choose one for each column.

    The user's option decides. Failing that, the column's own unambiguous cells do, then the other
    columns, and then the ``fallback``.

    Attributes
    ----------
    option : {"decimal", "date_order"}
        The option of `read_table` that this stands for.
    notes : Notes
        Collects the remarks for the user.
    given : str or None
        The user's value of the option.
    fallback : str or None
        The convention for a table that shows none, usually the one seen in training.
    has_semicolons : bool
        Whether semicolons delimit the file, as in the countries where 1.234 is over a thousand.
    observed_by_column : dict
        The convention that each column's own cells show, or None if they show neither or both.
    guessed_by_column : dict
        The convention that was guessed for each column that showed none.
    observed : set
        The conventions that any column has shown.
    """

    option: str
    notes: Notes
    given: str | None = None
    fallback: str | None = None
    has_semicolons: bool = False
    observed_by_column: dict[str, str | None] = field(default_factory=dict)
    guessed_by_column: dict[str, str] = field(default_factory=dict)
    observed: set[str] = field(default_factory=set)

    def observe(self, name: str, reading: Reading) -> None:
        """Record what a column's unambiguous cells show, and raise if they refute a guess."""
        supported = [convention for convention, count in reading.support.items() if count]
        self.observed.update(supported)
        guessed = self.guessed_by_column.get(name)
        if guessed is not None and supported and guessed not in supported:
            raise InputError(
                f"Column {quote(name)} was read with {_MEANINGS[guessed]}, but later "
                f"rows have {_MEANINGS[supported[0]]}. Set ",
                Option(self.option),
                f" to {supported[0]!r}.",
            )
        if self.observed_by_column.get(name) is None:
            self.observed_by_column[name] = supported[0] if len(supported) == 1 else None
        if len(supported) > 1:
            first, second = (_MEANINGS[convention] for convention in supported)
            template = f"Some cells of {{columns}} have {first}, and others {second}."
            self.notes.add_column(template, name, rank=NoteRank.DOUBT)

    def of_table(self) -> str | None:
        """Return the convention of the whole table, or None unless it has exactly one."""
        if self.given:
            return self.given
        return next(iter(self.observed)) if len(self.observed) == 1 else None

    def of_column(self, name: str) -> str | None:
        """Return the convention that was given, observed or guessed for a column, if any."""
        return self.given or self.observed_by_column.get(name) or self.guessed_by_column.get(name)

    def choose(self, name: str, reading: Reading, cells: pa.Array) -> pa.Array:
        """Return a column's values under its convention, or raise an `AmbiguityError`."""
        if len(reading.values) == 1:
            return reading.first
        ambiguous_row = pc.index(reading.is_ambiguous(), True).as_py()
        if ambiguous_row < 0:
            return reading.first
        choice = self.of_column(name) or self._guess(name, reading, cells[ambiguous_row].as_py())
        return reading.values[choice]

    def _guess(self, name: str, reading: Reading, ambiguous_cell: str) -> str:
        """Choose the convention of a column that shows none itself, and remember the choice."""
        choice = self.of_table() if self.observed else self.fallback
        if choice is None and self.option == "decimal":
            # 1.234 has a decimal point, unless something hints at decimal commas.
            hints_at_commas = self.has_semicolons or "," in self.observed
            if "." in ambiguous_cell and not hints_at_commas:
                choice = "."
        if choice not in reading.values:
            first, second = reading.values
            raise AmbiguityError(
                f"{quote(ambiguous_cell)} in column {quote(name)} could have {_MEANINGS[first]} or "
                f"{_MEANINGS[second]}. Set ",
                Option(self.option),
                f" to {first!r} or {second!r}.",
            )
        self.guessed_by_column[name] = choice
        if choice != "." or "," in ambiguous_cell:
            template = Message(
                f"Ambiguous alone, and read with {_MEANINGS[choice]} (see ",
                Option(self.option),
                "): {columns}.",
            )
            self.notes.add_column(template, name)
        return choice
