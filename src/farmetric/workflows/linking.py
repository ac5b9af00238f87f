"""Link the records of files, or match a file's records against a saved linker."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING

import pandas as pd

from farmetric._core.errors import InputError, Message, Option, UsageError, message_of
from farmetric._core.wording import quote, quote_list
from farmetric.data.files import match_column, read_as_written
from farmetric.data.tables.cells import canonical_text
from farmetric.linkage.labels import labelled_rows
from farmetric.linkage.model import Linker
from farmetric.workflows.job import Job, Listener, refuse_beside
from farmetric.workflows.models import load_estimator, open_model_file
from farmetric.workflows.reading.files import ReadOptions

if TYPE_CHECKING:
    from farmetric.estimators.linker import FARMLinker


@dataclass(frozen=True, eq=False)
class LinkResult:
    """A job results in a fitted linker, and with new records also in their matches."""

    linker: "FARMLinker"
    new_matches: pd.DataFrame | None = None
    n_new_records: int = 0

    def rows(self) -> pd.DataFrame:
        """Return the matches of new records or of two tables, or else one table's entities."""
        if self.new_matches is not None:
            return self.new_matches
        return self.linker.entities_ if self.linker._record.right is None else self.linker.matches_


@dataclass(frozen=True, kw_only=True)
class LinkJob(Job):
    """This job links ``table`` with ``right``, with itself, or with the records of ``model``.

    ``id`` holds the left table's id column and the right's, ``compare`` pairs of column names, and
    ``pairs`` the files of labels. The other fields are the parameters of `FARMLinker`.
    """

    table: str | None = None
    right: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    right_sheet: str | None = None
    model: str | None = None
    id: tuple[str, str] | None = None
    drop: Sequence[str] = ()
    compare: Sequence[tuple[str, str]] = ()
    pairs: Sequence[str] = ()
    threshold: float | None = None
    one_to_one: bool = False
    seed: int = 0

    def run(self, listener: Listener) -> LinkResult:
        """Fit a linker or open one, and match any new records."""
        if self.model is not None:
            return self._use_saved(self.model, listener)
        if self.table is None:
            raise UsageError("Give one table to find its duplicates, or two to link them.")
        if self.table == self.right == "-":
            raise UsageError("Only one of the tables can come from standard input.")
        if len(dict(self.compare)) < len(self.compare):
            raise UsageError(
                Option("compare"),
                " pairs a left column twice. Pair it once: a further column that holds some of its "
                "words still counts, as a part of the whole record.",
            )
        from farmetric.estimators.linker import FARMLinker

        frames = [_read(self.table, self.reading, listener)]
        if self.right is not None:
            reading = replace(self.reading, sheet=self.right_sheet)
            frames.append(self._read_right(self.right, reading, listener))
        linker = FARMLinker(
            id=self.id,
            drop=tuple(self.drop),
            compare=dict(self.compare) or None,
            one_to_one=self.one_to_one,
            random_state=self.seed,
        )
        if self.threshold is not None:
            linker.threshold = self.threshold
        linker.fit(*frames, pairs=self._read_labels(linker, frames, listener))
        _note_columns(linker, listener)
        return LinkResult(linker)

    @staticmethod
    def _read_right(path: str, reading: ReadOptions, listener: Listener) -> pd.DataFrame:
        """Read the right table, whose errors must name its own option for the sheet."""
        try:
            return _read(path, reading, listener)
        except InputError as error:
            parts = message_of(error).parts
            raise InputError(
                *(Option("right_sheet") if part == Option("sheet") else part for part in parts)
            ) from None

    def _use_saved(self, path: str, listener: Listener) -> LinkResult:
        refuse_beside("model", pairs=self.pairs, drop=self.drop, compare=self.compare)
        if self.right is not None:
            raise UsageError(
                "A saved linker holds the right table. Give one table, of new records."
            )
        if not os.path.exists(path):
            raise InputError(f"{path}: There is no such file. Make one with ", Option("save"), ".")
        saved = open_model_file(path)
        if not isinstance(saved.record, Linker):
            raise InputError(
                f"{path} holds a {saved.name}, and no linker. Make one with ", Option("save"), "."
            )
        linker = load_estimator(saved)
        if self.table is None:
            if self.threshold is not None or self.one_to_one:
                raise UsageError("A saved linker's own matches are fixed. Give it new records.")
            return LinkResult(linker)
        frame = _read(self.table, self.reading, listener)
        if self.id is not None:
            linker.id = match_column(frame.columns, self.id[0])
        if self.threshold is not None:
            linker.threshold = self.threshold
        linker.one_to_one |= self.one_to_one
        return LinkResult(linker, linker.match(frame), len(frame))

    def _read_labels(
        self, linker: "FARMLinker", frames: list[pd.DataFrame], listener: Listener
    ) -> pd.DataFrame | None:
        """Read all the files of pairs into one frame."""
        if not self.pairs:
            return None
        ids: set[str] = set()
        for records in filter(None, linker._records(*frames)):
            ids.update(map(canonical_text, records.ids))
        labels = []
        for path in self.pairs:
            pairs = read_as_written(path)
            # Among text, a first line of ids looks like a header.
            if not ids.isdisjoint(pairs.columns[:2]):
                pairs = read_as_written(path, header=False)
            try:
                labels.append(labelled_rows(pairs))
            except InputError as error:
                raise InputError(f"{path}: ", message_of(error)) from None
            if labels[-1].empty:
                listener.note(f"{path} has no labels yet. Write 1 or 0 in its column 'match'.")
        return pd.concat(labels)


def refuse_to_overwrite_labels(path: str | None) -> None:
    """Refuse a path for a new review if it holds one that someone has begun to fill in."""
    if path is None or not os.path.isfile(path):
        return
    try:
        existing = read_as_written(path)
    except InputError:  # no table, and so no review
        return
    if "match" in existing and existing["match"].notna().any():
        raise UsageError(
            f"{path} holds labels, which would be lost. Give it as ",
            Option("pairs"),
            ", and write to another file.",
        )


def _read(path: str, reading: ReadOptions, listener: Listener) -> pd.DataFrame:
    """Read a table with its cells as they are written, and its rows numbered from 1."""
    frame = read_as_written(path, **asdict(reading))
    listener.note(*(Message(f"{path}: ", note) for note in frame.attrs["notes"]))
    if frame.attrs["delimiter"] == ";":
        # Such files come from the countries that write decimal commas.
        frame.attrs["conventions"].setdefault("decimal", ",")
    frame.index += 1
    return frame


def _note_columns(linker: "FARMLinker", listener: Listener) -> None:
    """Say which column names each table's records, and which columns were not compared."""
    results = linker._results
    stored = results.linker
    tables = [("The", results.left, stored.left)]
    if stored.right is not None:
        tables = [
            ("The left", results.left, stored.left),
            ("The right", results.right, stored.right),
        ]
    for name, records, stored_records in tables:
        if linker.id is None:
            id_name = records.ids.name
            how = "their row number, from 1" if id_name is None else quote(id_name)
            listener.note(Message(f"{name} records go by {how} (see ", Option("id"), ")."))
        unused = records.frame.columns.difference(stored_records.rows.names, sort=False)
        if len(unused):
            listener.note(f"{name} table has columns that were not compared: {quote_list(unused)}.")
