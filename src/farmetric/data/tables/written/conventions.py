"""Settling what 1,234 and 01/02/2024 mean."""

from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.tables.notes import Notes, Rank

_MEANINGS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}


class AmbiguityError(InputError):
    """A cell can mean two things, and nothing tells which."""


@dataclass
class Reading:
    """A column's values under each convention that could have written it.

    A cell that only one convention explains has the same value under both, and is a vote for it.
    """

    values: dict[str, pa.Array]
    votes: dict[str, int] = field(default_factory=dict)
    # What was dropped from each number, or None if the numbers were bare. Of dates, their zone.
    unit: str | None = None
    # For notes on the column: a template, a detail and a rank.
    remarks: list[tuple[str, str, Rank]] = field(default_factory=list)

    @classmethod
    def either(cls, strict: dict[str, pa.Array]) -> "Reading":
        """Combine two readings that are null where their convention fails."""
        (one, first), (other, second) = strict.items()
        values = {one: pc.coalesce(first, second), other: pc.coalesce(second, first)}
        unread = values[one].null_count
        return cls(values, {one: second.null_count - unread, other: first.null_count - unread})

    @property
    def first(self) -> pa.Array:
        """The values under the first convention."""
        return next(iter(self.values.values()))

    def take(self, indices: pa.Array) -> "Reading":
        """Spread a reading of distinct cells over the rows that hold them."""
        return replace(self, values={key: each.take(indices) for key, each in self.values.items()})

    def ambiguous(self) -> pa.Array:
        """Mark the cells whose value depends on the convention."""
        first, second = self.first, [*self.values.values()][-1]
        if first.type != second.type:
            first, second = (side.cast(pa.float64(), safe=False) for side in (first, second))
        return pc.not_equal(first, second).fill_null(False)


@dataclass
class Convention:
    """A table's decimal mark or date order.

    The option decides; failing that the column's other cells, then the other columns, then the
    ``fallback``, which comes from training.
    """

    option: str
    notes: Notes
    given: str | None = None
    fallback: str | None = None
    # Semicolons are the mark of the countries where 1.234 is over a thousand.
    has_semicolons: bool = False
    # By column, the convention that its own cells show, and that which was guessed for it.
    columns: dict[str, str | None] = field(default_factory=dict)
    guessed: dict[str, str] = field(default_factory=dict)
    shown: set[str] = field(default_factory=set)

    @property
    def flag(self) -> str:
        return "--" + self.option.replace("_", "-")

    def observe(self, name: str, reading: Reading) -> None:
        """Take in what a column's unambiguous cells show."""
        backed = [choice for choice, votes in reading.votes.items() if votes]
        self.shown.update(backed)
        if name in self.guessed and backed and self.guessed[name] not in backed:
            raise InputError(
                f"Column {quote(name)} was read with {_MEANINGS[self.guessed[name]]}, but later "
                f"rows have {_MEANINGS[backed[0]]}. Set {self.flag} to {backed[0]!r}."
            )
        if self.columns.get(name) is None:
            self.columns[name] = backed[0] if len(backed) == 1 else None
        if len(backed) > 1:
            one, other = (_MEANINGS[choice] for choice in backed)
            template = f"Some cells of {{columns}} have {one}, and others {other}."
            self.notes.about(template, name, rank=Rank.DOUBT)

    def of_table(self) -> str | None:
        """Give the convention of the whole table, if it has just one."""
        return self.given or (next(iter(self.shown)) if len(self.shown) == 1 else None)

    def of_column(self, name: str) -> str | None:
        """Give the convention that is known of a column, or was guessed for it."""
        return self.given or self.columns.get(name) or self.guessed.get(name)

    def choose(self, name: str, reading: Reading, cells: pa.Array) -> pa.Array:
        """Pick a column's values, or refuse if nothing tells which are meant."""
        if len(reading.values) == 1 or (row := pc.index(reading.ambiguous(), True).as_py()) < 0:
            return reading.first
        return reading.values[
            self.of_column(name) or self._guess(name, reading, cells[row].as_py())
        ]

    def _guess(self, name: str, reading: Reading, cell: str) -> str:
        choice = self.of_table() if self.shown else self.fallback
        ordinary = "." in cell and not self.has_semicolons and "," not in self.shown
        if choice is None and self.option == "decimal" and ordinary:
            choice = "."
        if choice not in reading.values:
            one, other = reading.values
            raise AmbiguityError(
                f"{quote(cell)} in column {quote(name)} could have {_MEANINGS[one]} or "
                f"{_MEANINGS[other]}. Set {self.flag} to {one!r} or {other!r}."
            )
        self.guessed[name] = choice
        if choice != "." or "," in cell:
            template = f"Ambiguous alone, and read with {_MEANINGS[choice]} (see {self.flag})"
            self.notes.about(template + ": {columns}.", name)
        return choice
