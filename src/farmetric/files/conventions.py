"""Settling what 1,234 and 01/02/2024 mean."""

import pyarrow as pa

from farmetric.files.job import Job
from farmetric.files.numbers import Reading
from farmetric.wording import quote

_MEANINGS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}


class Convention:
    """A file's decimal mark or date order.

    The option decides; failing that the column's other cells, then the other columns, then the
    training file.
    """

    def __init__(self, option: str, job: Job) -> None:
        self.option = option
        self.flag = "--" + option.replace("_", "-")
        self.job = job
        self.given: str | None = getattr(job, option)
        self.columns: dict[str, str | None] = {}
        self.guessed: dict[str, str] = {}
        self.shown: set[str] = set()

    def observe(self, name: str, reading: Reading) -> None:
        """Take in what a column's unambiguous cells show."""
        backed = [choice for choice, votes in reading.votes.items() if votes]
        self.shown.update(backed)
        if name in self.guessed and backed and self.guessed[name] not in backed:
            raise ValueError(
                f"Column {quote(name)} was read with {_MEANINGS[self.guessed[name]]}, but later "
                f"rows have {_MEANINGS[backed[0]]}. Set {self.flag} to {backed[0]!r}."
            )
        if self.columns.get(name) is None:
            self.columns[name] = backed[0] if len(backed) == 1 else None
        if len(backed) > 1:
            self.job.notes.add(
                f"Column {quote(name)} has cells with {_MEANINGS[backed[0]]} "
                f"and cells with {_MEANINGS[backed[1]]}."
            )

    def of_file(self) -> str | None:
        """Give the convention of the whole file, if it has just one."""
        return self.given or (next(iter(self.shown)) if len(self.shown) == 1 else None)

    def choose(self, name: str, reading: Reading, cells: pa.Array) -> pa.Array:
        """Pick a column's values, or refuse if nothing tells which are meant."""
        position = reading.first_ambiguous()
        if position is None:
            return reading.first
        cell = str(cells[position].as_py())
        choice = self.given or self.columns[name] or self.guessed.get(name)
        if choice is None:
            choice = self.of_file()
            if not self.shown:
                choice = (self.job.fallback or {}).get(self.option)
            # Semicolons are the mark of the countries where 1.234 is over a thousand.
            ordinary = "." in cell and self.job.delimiter != ";" and "," not in self.shown
            if choice is None and self.option == "decimal" and ordinary:
                choice = "."
            if choice not in reading.values:
                one, other = reading.values
                raise ValueError(
                    f"{quote(cell)} in column {quote(name)} could have {_MEANINGS[one]} or "
                    f"{_MEANINGS[other]}. Set {self.flag} to "
                    f"{one!r} or {other!r}."
                )
            self.guessed[name] = choice
            if choice != "." or "," in cell:
                self.job.notes.add(
                    f"Column {quote(name)} is ambiguous alone; read with {_MEANINGS[choice]}."
                )
        return reading.values[choice]
