"""Specify the files that jobs read. Each field is named like its option on the command line."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from farmetric.data.files.folders import Piece


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """These options of `read_table` say how a file is written. None means that it is detected."""

    format: str | None = None
    sheet: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    transpose: bool | None = None


@dataclass(frozen=True, kw_only=True)
class TrainingFile:
    """A training file is a table, with the roles of its columns in a fit.

    A column is given by its name, or by its position from 1.

    Attributes
    ----------
    table : str
        The path, or "-" for standard input.
    reading : ReadOptions
    target : str or None
        The column to predict, or a file of labels, as `LabelFile` reads it.
    task : {"classification", "regression"} or None
        None decides by the target's values.
    id, weight, group, time : str or None
        The columns that name, weigh, group and order the rows. A time of "row" is the file's order.
    drop : sequence of str
        The columns not to learn from.
    carry : sequence of str
        The columns to store beside the rows, for search.
    kind : sequence of (str, str)
        Columns, each with the kind that overrules the guess.
    special : sequence of (str, list of float)
        Columns, each with the codes among its numbers.
    """

    table: str
    reading: ReadOptions = ReadOptions()
    target: str | None = None
    task: str | None = None
    id: str | None = None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    drop: Sequence[str] = ()
    carry: Sequence[str] = ()
    kind: Sequence[tuple[str, str]] = ()
    special: Sequence[tuple[str, list[float]]] = ()

    @property
    def roles(self) -> dict[str, str | None]:
        """Return by their role the columns that weigh, group and order the rows."""
        return {"weight": self.weight, "group": self.group, "time": self.time}


@dataclass(frozen=True, kw_only=True)
class NewRowsFile:
    """A file of new rows is a table to ask a fitted model about.

    Attributes
    ----------
    table : str, Piece or None
        The path, "-" for standard input, or on a cluster's worker one piece of a Parquet table.
    reading : ReadOptions
    query : sequence of (str, str)
        In place of a table, the columns and cells of one typed row.
    id, target, group, time : str or None
        The columns with these roles, if not those of the fit. The target may be a file of labels.
    by : str or None
        The column whose subgroups are scored.
    carry : sequence of str
        The columns to copy into the answers.
    row : sequence of str
        The ids of the only rows to answer.
    max_shown : int or None
        Unless ``row`` is given, answer only this many leading rows.
    """

    table: str | Piece | None = None
    reading: ReadOptions = ReadOptions()
    query: Sequence[tuple[str, str]] = ()
    id: str | None = None
    target: str | None = None
    group: str | None = None
    time: str | None = None
    by: str | None = None
    carry: Sequence[str] = ()
    row: Sequence[str] = ()
    max_shown: int | None = None


def source_name(table: str) -> str:
    """Return a table's name without its folder, for a model or a report that may be shared."""
    name = "standard input" if table == "-" else Path(table).absolute().name
    return os.fsencode(name).decode(errors="replace")
