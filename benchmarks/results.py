"""A benchmark's results: one small CSV file, which several runs may add to at once."""

import csv
import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "results"


class Results:
    """The rows of ``folder/NAME.csv``. Each has a ``set`` and a ``method``; cells are text."""

    def __init__(self, name: str, folder: Path = FOLDER):
        self.path = folder / f"{name}.csv"

    def rows(self, **wanted: str) -> list[dict[str, str]]:
        """The rows that have the wanted value in each named column."""
        if not self.path.is_file():
            return []
        with self.path.open(newline="", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]

    def add(self, rows: list[dict]) -> None:
        """Store rows that belong together. A list becomes numbers with spaces between."""
        with self._editing() as stored:
            stored.extend({key: _text(value) for key, value in row.items()} for row in rows)

    def drop(self, sets, methods) -> None:
        with self._editing() as stored:
            stored[:] = [r for r in stored if not (r["set"] in sets and r["method"] in methods)]

    @contextmanager
    def _editing(self) -> Iterator[list[dict]]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+", newline="", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            rows = list(csv.DictReader(file))
            yield rows
            file.truncate(0)
            if rows:
                columns = dict.fromkeys(key for row in rows for key in row)
                writer = csv.DictWriter(file, columns, lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows)


def numbers(cell: str) -> list[float]:
    """Read back a list that `Results.add` stored."""
    return [float(word) for word in cell.split()]


def _text(value) -> str:
    if isinstance(value, list):
        return " ".join(map(_text, value))
    return f"{value:.5g}" if isinstance(value, float) else str(value)
