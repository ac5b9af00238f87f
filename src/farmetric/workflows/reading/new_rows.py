"""Read a file of new rows in the way that a model's training rows were read."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import pandas as pd

from farmetric._core.errors import InputError, Message, Option
from farmetric._core.memory import rows_per_block
from farmetric._core.wording import quote, quote_list, unique_column_name
from farmetric.data.files import match_column, match_columns, read_chunks
from farmetric.data.files.folders import Piece
from farmetric.data.files.names import are_numbered
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.kinds import NUMERIC_KINDS
from farmetric.data.row_numbers import are_row_numbers
from farmetric.data.row_store import RowStore
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import canonical_text, native_kind
from farmetric.predictor.capabilities import HasColumns, Predicts, ReadsRows
from farmetric.predictor.columns.drift import DriftComparison, DriftWarning
from farmetric.questions.alignment import match_by_position
from farmetric.storage.facts import Facts
from farmetric.storage.saved import SavedModel
from farmetric.workflows.job import Listener
from farmetric.workflows.models import target_of
from farmetric.workflows.reading.files import NewRowsFile
from farmetric.workflows.reading.label_file import TRANSPOSE_ADVICE, LabelFile
from farmetric.workflows.reading.tally import Tally


class NewRows:
    """Stream a file's rows in chunks, reduced to the columns that a model needs.

    A chunk is indexed by the rows' ids, or else by their numbers from 1. The attributes that name
    columns are final only once the first chunk, and so the header, has been read.

    Parameters
    ----------
    saved : SavedModel
    file : NewRowsFile
    listener : Listener
    labelled : bool
        Also read the target, the weights, and whichever of the model's other inputs the file has.
    with_stored : bool
        Also read the columns that the model carries beside its stored rows.
    allows_absent : bool
        Let the file lack some of the needed columns.
    fit_arguments : FitArguments or None
        For rows that are to be added: also read the groups and the times, if this fit had them.

    Attributes
    ----------
    inputs, needed : list of str
        The columns that the model was fitted on, and those that it uses.
    absent : list of str
        The used columns that a typed row lacks, which are then not `needed`.
    id, target, by : str or None
        The columns of the ids, the labels and the subgroups.
    carried : list of str
        The columns to copy into the answers.
    roles : dict
        By role, the columns of the groups and the times.
    unread : list of str
        For rows that are to be added, the file's columns that are ignored.
    is_regression : bool
        Whether the model's target is a number.
    notes : list of str
        The remarks on how the file was read. The listener gets them after the last chunk.
    tally : Tally
    """

    def __init__(
        self,
        saved: SavedModel,
        file: NewRowsFile,
        listener: Listener,
        *,
        labelled: bool = False,
        with_stored: bool = False,
        allows_absent: bool = False,
        fit_arguments: FitArguments | None = None,
    ) -> None:
        record = saved.record
        target = target_of(record)
        self.file = file
        self.listener = listener
        self.facts = Facts.from_dict(saved.facts)
        self.inputs = list(saved.kinds)
        self.needed = saved.needed
        self.absent: list[str] = []
        self.id = _id_column(record, self.facts)
        self.target = self.facts.target
        self.by: str | None = None
        self.carried: list[str] = []
        self.roles: dict[str, str] = {}
        self.unread: list[str] = []
        self.is_regression = target is not None and not target.has_classes
        self.notes: list[str] = []

        self._saved = saved
        self._predictor = record if isinstance(record, Predicts) else None
        self._reads_embeddings = isinstance(record, ReadsRows) and record.reads_embeddings
        self._has_names = saved.is_named and not are_numbered(self.facts.columns)
        self._labelled = labelled
        # Rows can be added to an adapter or a metric only to be searched.
        self._needs_target = self._predictor is not None or fit_arguments is None
        self._allows_absent = allows_absent
        self._fit_arguments = fit_arguments
        self._weight_columns = [name for name, role in self.facts.roles.items() if role == "weight"]
        self._conventions = _schema_conventions(saved) | self.facts.conventions
        self._labels = LabelFile.read(file.target)
        self._stored_kinds = _carried_kinds(record.row_store) if with_stored else {}
        self._kinds = self._training_kinds(saved)

        comparison = None
        predictor = self._predictor
        if predictor is not None and predictor.profile is not None:
            comparison = DriftComparison(
                predictor.profile, predictor.columns, predictor.time_column
            )
        self.tally = Tally(comparison, self.notes)

    def chunks(self, width: int = 1) -> Iterator[pd.DataFrame]:
        """Stream all the rows, few enough at a time for an answer of ``width`` cells a row."""
        assert self.file.table is not None
        # A cell of a frame takes about four times the memory of one in an array.
        step = rows_per_block(4 * width)
        # A piece is read on a worker, and its tally is added to those of the others.
        is_whole_table = not isinstance(self.file.table, Piece)
        if self.tally.comparison is not None and is_whole_table:
            # The tally judges the drift of the whole table, in place of each chunk's.
            self.listener.mute_category(DriftWarning)

        reader_notes = []
        for frame in read_chunks(
            self.file.table,
            kinds=self._kinds,
            fallback=self._conventions,
            rename=self._match_header,
            **asdict(self.file.reading),
        ):
            reader_notes = frame.attrs["notes"]
            # The model compares the units with those of training.
            frame.attrs = {"units": frame.attrs["units"]}
            frame = self._reduce_and_count(frame)
            for start in range(0, len(frame), step):
                yield frame.iloc[start : start + step]

        if self._labels is not None:
            self._labels.check_length(self.tally.n_rows)
        self.notes[:0] = reader_notes
        if is_whole_table:
            self.tally.report(self.listener)

    def chosen(self, width: int = 1) -> Iterator[pd.DataFrame]:
        """Stream the rows that the specification names, or else its leading rows, or else all."""
        if self.file.row:
            yield self._rows_by_id()
        elif self.file.max_shown is not None:
            yield from self._leading_rows(width, self.file.max_shown)
        else:
            yield from self.chunks(width)

    def pop_weights(self, X: pd.DataFrame, use: str) -> pd.Series | None:
        """Remove the fit's column of weights from X, and note its ``use`` or its absence."""
        if not self._weight_columns:
            return None
        name = self._weight_columns[0]
        if name not in X:
            self.listener.note(
                f"Column {quote(name)} is not in the table, so all rows have equal weight."
            )
            return None
        self.listener.note(f"Column {quote(name)} {use}.")
        return X.pop(name)

    def _rows_by_id(self) -> pd.DataFrame:
        """Read the whole table, and return the rows with the wanted ids, or raise an error."""
        wanted = {canonical_text(row_id): row_id for row_id in self.file.row}
        matches = []
        example_ids: list[Any] = []
        for frame in self.chunks():
            example_ids = example_ids or list(frame.index[:3])
            matches.append(frame[frame.index.map(canonical_text).isin(wanted)])
        rows = pd.concat(matches)
        present = rows.index.map(canonical_text)
        absent = [row_id for key, row_id in wanted.items() if key not in present]
        if absent:
            raise InputError(
                f"The table has no row {quote_list(absent)}. Give ",
                Option("row"),
                f" a value of {quote(rows.index.name)}, such as {quote_list(example_ids)}.",
            )
        return rows

    def _leading_rows(self, width: int, limit: int) -> Iterator[pd.DataFrame]:
        """Yield the first ``limit`` rows, and read the rest to count them."""
        n_rows = 0
        for chunk in self.chunks(width):
            if n_rows < limit:
                yield chunk.iloc[: limit - n_rows]
            n_rows += len(chunk)
        if n_rows > limit:
            shown = f"Only the first {limit} of {n_rows:,} rows are shown. "
            output = Option("output", text="-o")
            self.listener.note(
                Message(shown, "Use ", Option("row"), ", ", output, " or ", Option("json"), ".")
            )

    def _reduce_and_count(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return a chunk's wanted columns, indexed by the rows' ids, and add it to the tally."""
        comparison = self.tally.comparison
        ids = (frame.index + 1).rename("row") if self.id is None else pd.Index(frame[self.id])
        self.tally.n_rows += len(frame)
        if comparison is not None:
            comparison.observe_constants(as_table(frame))
        if self._labels is not None:
            id_cells = None if self.id is None else frame[self.id]
            labels = self._labels.for_rows(frame.index, id_cells).rename(self.target)
            frame = pd.concat([frame, labels], axis=1)

        wanted = (
            [*self.inputs, self.target, *self._weight_columns] if self._labelled else [*self.needed]
        )
        wanted += [*self.carried, *self._stored_kinds, *self.roles.values(), self.by]
        if self._fit_arguments is not None:
            others = frame.columns.difference([*filter(None, [*wanted, self.id])])
            self.unread = [name for name in others if not are_row_numbers(frame[name])]
        frame = frame[[name for name in dict.fromkeys(wanted) if name in frame]].set_axis(ids)

        self.tally.n_blank += frame[self.needed].isna().to_numpy().all(axis=1).sum()
        if comparison is not None and self._predictor is not None:
            encoding = self._predictor.columns.encoding
            if len(self.needed) == len(encoding.names):
                comparison.observe(encoding.cells(as_table(frame[self.needed])))
        return frame

    def _training_kinds(self, saved: SavedModel) -> dict[str, str]:
        """Return the kind to read each column as. A "category" keeps its cells as written."""
        kinds = dict.fromkeys(self.facts.columns or self.inputs, "category")
        # Only the model knows that a cell such as 45m is a duration.
        left_as_text = {*self.facts.text, *_duration_columns(saved)}
        for name, kind in saved.kinds.items():
            if kind in NUMERIC_KINDS and name not in left_as_text:
                kinds[name] = kind
        if self._labelled:
            kinds |= dict.fromkeys(self._weight_columns, "number")
        for name, kind in self._stored_kinds.items():
            if name not in self.needed:
                kinds[name] = kind
        if self._fit_arguments is not None:
            kinds |= self._checksum_kinds(self._fit_arguments)
        return kinds

    def _checksum_kinds(self, arguments: FitArguments) -> dict[str, str]:
        """Return what to read the left-out columns as, so that equal rows get equal checksums."""
        pairs = zip(arguments.checksum_columns.tolist(), arguments.checksum_kinds, strict=True)
        kinds = {self.inputs[position]: kind for position, kind in pairs if kind in NUMERIC_KINDS}
        return {name: kind for name, kind in kinds.items() if name not in self.facts.text}

    def _match_header(self, names: list[str]) -> list[str]:
        """Return the model's names for the file's columns, and settle each column's role."""
        target_column = self.file.target if self._labels is None else None
        options = {"id": self.file.id, "target": target_column}
        given = {
            role: match_column(names, column)
            for role, column in options.items()
            if column is not None
        }
        if self.id not in names and self.facts.query_id in names:
            self.id = self.facts.query_id
        names = self._find_needed(names, given)
        self._find_copied(names)
        self.id = given.get("id", self.id if self.id in names else None)
        # An adapter's queries are other things than its stored rows, and need not have their ids.
        are_queries = self._reads_embeddings and not self._labelled
        if self.id is None and self.facts.id is not None and not are_queries:
            self.notes.append(f"There is no {quote(self.facts.id)}, so the rows are numbered.")
        self.target = given.get("target", self.target)
        self._find_target(names)
        has_target = self._labels is not None or self.target in names
        if has_target and self._fit_arguments is not None and self._fit_arguments.has_all_rows:
            self._find_groups_and_times(names, self._fit_arguments)
        return names

    def _find_needed(self, names: list[str], given: dict[str, str]) -> list[str]:
        """Find the columns that the model needs, by name or else by position, or raise."""
        has_header = not are_numbered(names)
        if self._predictor is not None and self._has_names and has_header:
            # The model imputes a time that is not given.
            time = self._predictor.time_column
            self.needed = [name for name in self.needed if name in names or name != time]
        if self._reads_embeddings:
            self._find_embeddings(names, {*given.values(), self.id, self.target})
        elif not has_header or not (self._has_names or set(self.needed) <= set(names)):
            names = self._rename_by_position(names, given)
        elif self._allows_absent:
            self.needed = [name for name in self.needed if name in names] or self.needed
        missing = [name for name in self.needed if name not in names]
        if missing:
            may_be_transposed = missing == self.needed and not self.file.reading.transpose
            raise InputError(
                f"The table lacks columns that the model needs: {quote_list(missing, 10)}. "
                "Add them under these names.",
                Message(" ", TRANSPOSE_ADVICE) if may_be_transposed else "",
            )
        return names

    def _find_embeddings(self, names: list[str], taken: set[str | None]) -> None:
        """Give an adapter its own columns, or else all the columns that have no other role."""
        if self._has_names and set(self.needed) <= set(names) and not are_numbered(names):
            return
        taken = {*taken, *match_columns(names, self.file.carry), *self._stored_kinds}
        self.needed = [name for name in names if name not in taken]
        self.inputs = self.needed
        if are_numbered(names):
            self._kinds |= dict.fromkeys(self.needed, "number")

    def _rename_by_position(self, names: list[str], given: dict[str, str]) -> list[str]:
        """Match columns by their count and order, and rename those in ``given`` in place."""
        in_training = {"id": self.id, "target": self.target}
        set_aside = {in_training[role] for role in given}
        others = [name for name in names if name not in given.values()]
        columns = self.facts.columns or self.inputs
        renamed, notes = match_by_position(others, columns, self.inputs, self.target, set_aside)
        self.notes += notes
        for role, name in given.items():
            renamed[name] = in_training[role] or unique_column_name(name, self._kinds)
            given[role] = renamed[name]
        return [renamed[name] for name in names]

    def _find_copied(self, names: list[str]) -> None:
        """Find the carried columns and the subgroups, which are read as they were written."""
        # Callers may hold this list already.
        self.carried[:] = match_columns(names, self.file.carry)
        self._kinds |= {name: "category" for name in self.carried if name not in self.needed}
        if self.file.by is not None:
            self.by = match_column(names, self.file.by)
            self._kinds.setdefault(self.by, "category")

    def _find_target(self, names: list[str]) -> None:
        """Name the labels from another file, or check that labelled rows have their own."""
        if self._labels is not None:
            self.target = unique_column_name("label", names)
        elif self._labelled and self._needs_target:
            advice = Message("Set ", Option("target"), " to the column that holds the true labels.")
            if self.target is None or (self.target in names and self.target in self.needed):
                raise InputError(advice)
            if self.target not in names:
                raise InputError(f"There is no column {quote(self.target)}. ", advice)
        if self._labelled and self.is_regression:
            self._kinds[str(self.target)] = "number"

    def _find_groups_and_times(self, names: list[str], arguments: FitArguments) -> None:
        """Find the columns of the groups and the times: those specified, or else the fit's."""
        specified = {"group": self.file.group, "time": self.file.time}
        fitted = {"group": arguments.group_column, "time": arguments.time_column}
        fitted |= {role: name for name, role in self.facts.roles.items() if role in fitted}
        for role, name in fitted.items():
            column = specified[role]
            if column is not None:
                self.roles[role] = match_column(names, column)
            elif name in names:
                self.roles[role] = name
            elif name is not None:
                raise InputError(
                    f"The model was fitted with the {role} in column {quote(name)}, which the "
                    "table lacks. Add it, or name another with ",
                    Option(role),
                    ".",
                )
        time = self.roles.get("time")
        if time is not None and time not in self.inputs and arguments.time_kind in NUMERIC_KINDS:
            self._kinds[time] = arguments.time_kind


def _id_column(record: object, facts: Facts) -> str | None:
    """Return the column that named the training rows. A model from Python has no facts on it."""
    if not facts.columns and isinstance(record, ReadsRows) and record.id_column is not None:
        return record.id_column
    return facts.id


def _carried_kinds(row_store: RowStore | None) -> dict[str, str]:
    """Return what to read the carried columns as, so that new cells are like the stored ones."""
    if row_store is None or row_store.carried is None:
        return {}
    dtypes = row_store.carried.frame([0]).dtypes
    return {name: native_kind(dtype) or "category" for name, dtype in dtypes.items()}


def _duration_columns(saved: SavedModel) -> list[str]:
    """Return the columns that the model reads as durations."""
    if not isinstance(saved.record, HasColumns):
        return []
    schema = saved.record.columns.schema
    return [
        schema.names[notation.source]
        for notation in schema.notations
        if notation.kind == "duration"
    ]


def _schema_conventions(saved: SavedModel) -> dict[str, str]:
    """Return the decimal mark and the date order, where the model's columns agree on them."""
    if not isinstance(saved.record, HasColumns):
        return {}
    notations = saved.record.columns.schema.notations
    agreed = {}
    for kind, option in ("number", "decimal"), ("date", "date_order"):
        conventions = {
            notation.convention
            for notation in notations
            if notation.kind == kind and notation.convention
        }
        if len(conventions) == 1:
            agreed[option] = conventions.pop()
    return agreed
