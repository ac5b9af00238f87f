"""New rows, read as a model's training rows were."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import pandas as pd

from farmetric._core.errors import InputError
from farmetric._core.memory import rows_per_block
from farmetric._core.wording import quote, quote_list, unique_column_name
from farmetric.apps.cli.facts import Facts
from farmetric.apps.cli.labels import read_label_file
from farmetric.apps.cli.messages import note
from farmetric.apps.cli.options import reading
from farmetric.apps.cli.tally import Tally
from farmetric.data.files import match_column, match_columns, read_chunks
from farmetric.data.files.folders import Piece
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.kinds import NUMERIC_KINDS
from farmetric.data.row_numbers import are_row_numbers
from farmetric.data.row_store import RowStore
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import canonical_text, native_kind
from farmetric.distillation.model import Compact
from farmetric.predictor.columns.drift import Comparison, DriftWarning
from farmetric.predictor.columns.record import Selection
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Numbers
from farmetric.questions.alignment import by_position
from farmetric.storage.saved import Saved
from farmetric.table_metric.model import TableMetric


class NewRows:
    """The table of a command's options, reduced to the columns that a model needs.

    A frame's index holds the rows' ids, or else their numbers from 1. ``labelled`` adds the
    target, and whichever of the model's other columns the table has. ``stored`` adds those that the
    model carries. ``in_part`` lets the table lack some of the needed columns. The ``arguments`` of
    the fit add the columns of the groups and the times, for rows that are to be added.
    """

    def __init__(
        self,
        saved: Saved,
        options: Namespace,
        labelled: bool = False,
        stored: bool = False,
        in_part: bool = False,
        arguments: FitArguments | None = None,
    ) -> None:
        self.options, self.labelled, self.facts = options, labelled, Facts.of(saved)
        self.inputs, self.needed = list(saved.kinds), saved.needed
        self.estimates = isinstance(getattr(saved.record, "target", None), Numbers)
        self.named = saved.is_named and not _numbered(self.facts.columns)
        self.id, self.target = self.facts.id, self.facts.target
        self.notes: list[str] = []
        self.weights = [name for name, role in self.facts.roles.items() if role == "weight"]
        self.carried: list[str] = []
        self.by: str | None = None
        self.kinds = dict.fromkeys(self.facts.columns or self.inputs, "category")
        as_text = set(self.facts.text)
        self.kinds |= {
            n: k for n, k in saved.kinds.items() if k in NUMERIC_KINDS and n not in as_text
        }
        self.kinds |= dict.fromkeys(self.weights if labelled else (), "number")
        self.conventions = _conventions(saved) | self.facts.conventions
        if not self.facts.columns and (ids := getattr(saved.record, "ids", None)) is not None:
            self.id = ids.names[0]
        elif not self.facts.columns and isinstance(saved.record, Compact):
            self.id = saved.record.id_name
        self._in_part, self._is_adapter = in_part, saved.name == "FARMAdapter"
        self._record = saved.record
        self._labels = read_label_file(getattr(options, "target", None))
        self._stored = _carried_kinds(saved.record.row_store) if stored else {}
        self.kinds |= {name: kind for name, kind in self._stored.items() if name not in self.needed}
        self._arguments = arguments
        # By role, the columns of the groups and the times; and the columns that are not read.
        self.roles: dict[str, str] = {}
        self.unread: list[str] = []
        if arguments is not None:
            self.kinds |= self._checksum_kinds(arguments)
        record, comparison = saved.record, None
        if isinstance(record, Model | Compact) and record.profile is not None:
            comparison = Comparison(record.profile, record.columns, record.time_column)
        self.tally = Tally(comparison, self.notes)

    def chunks(self, width: int = 1) -> Iterator[pd.DataFrame]:
        """Stream the rows, few enough at a time for an answer of ``width`` cells each."""
        # A cell of a frame takes about four times the memory of one in an array.
        step, read_notes = rows_per_block(4 * width), []
        tally, comparison = self.tally, self.tally.comparison
        # A piece is read on a worker, and its tally is added to those of the others.
        is_whole = not isinstance(self.options.table, Piece)
        if comparison is not None and is_whole:
            warnings.simplefilter("ignore", DriftWarning)
        for frame in read_chunks(
            self.options.table,
            kinds=self.kinds,
            fallback=self.conventions,
            rename=self._align,
            **reading(self.options),
        ):
            # The model compares the units with those of training.
            read_notes, frame.attrs = frame.attrs["notes"], {"units": frame.attrs["units"]}
            ids = (frame.index + 1).rename("row") if self.id is None else pd.Index(frame[self.id])
            tally.n_rows += len(frame)
            if comparison is not None:
                comparison.observe_constants(as_table(frame))
            if self._labels is not None:
                frame = pd.concat(
                    [frame, self._labels.reindex(frame.index).rename(self.target)], axis=1
                )
            columns = (
                [*self.inputs, self.target, *self.weights] if self.labelled else [*self.needed]
            )
            columns += [*self.carried, *self._stored, *self.roles.values(), self.by]
            if self._arguments is not None:
                others = frame.columns.difference([*filter(None, [*columns, self.id])])
                self.unread = [name for name in others if not are_row_numbers(frame[name])]
            frame = frame[[name for name in dict.fromkeys(columns) if name in frame]].set_axis(ids)
            tally.n_blank += frame[self.needed].isna().to_numpy().all(axis=1).sum()
            if comparison is not None and len(self.needed) == len(self._record.profile.names):
                comparison.observe(
                    self._record.columns.encoding.cells(as_table(frame[self.needed]))
                )
            yield from (frame.iloc[start : start + step] for start in range(0, len(frame), step))
        if self._labels is not None and len(self._labels) != tally.n_rows:
            raise InputError(
                f"The table has {tally.n_rows:,} rows but {self.options.target} has "
                f"{len(self._labels):,} labels. Give one label a row, in the same order."
            )
        self.notes[:0] = read_notes
        if is_whole:
            self.tell()

    def take_weights(self, X: pd.DataFrame, use: str) -> pd.Series | None:
        """Take the column that --weight named in the fit out of X, and say what becomes of it."""
        for name in self.weights:
            how = use if name in X else "is not in the table, so all rows count alike"
            note(f"Column {quote(name)} {how}.")
            return X.pop(name) if name in X else None
        return None

    def tell(self) -> None:
        self.tally.tell(getattr(self.options, "novelty", False))

    def chosen(self, width: int = 1) -> Iterator[pd.DataFrame]:
        """Stream the rows that --row names, or else all."""
        if not self.options.row:
            yield from self.chunks(width)
            return
        wanted, parts, examples = (
            {canonical_text(each): each for each in self.options.row},
            [],
            list[Any](),
        )
        for frame in self.chunks():
            examples = examples or list(frame.index[:3])
            parts.append(frame[frame.index.map(canonical_text).isin(wanted)])
        found = pd.concat(parts)
        if absent := [wanted[key] for key in wanted if key not in found.index.map(canonical_text)]:
            raise InputError(
                f"The table has no row {quote_list(absent)}. "
                f"Give --row a value of {quote(found.index.name)}, such as {quote_list(examples)}."
            )
        yield found

    def _align(self, names: list[str]) -> list[str]:
        """Give the file's columns the model's names, and settle which are the id and the target."""
        target = getattr(self.options, "target", None) if self._labels is None else None
        flags = {"id": self.options.id, "target": target}
        roles = {
            role: match_column(names, flag) for role, flag in flags.items() if flag is not None
        }
        if isinstance(self._record, Model | Compact) and self.named and not _numbered(names):
            # The model stands in for a time that is not given.
            self.needed = [n for n in self.needed if n in names or n != self._record.time_column]
        if self._is_adapter:
            self._find_embeddings(names, {*roles.values(), self.id, self.target})
        elif _numbered(names) or not (self.named or set(self.needed) <= set(names)):
            names = self._by_position(names, roles)
        elif self._in_part:
            self.needed = [name for name in self.needed if name in names] or self.needed
        if missing := [name for name in self.needed if name not in names]:
            raise InputError(
                f"The table lacks columns that the model needs: {quote_list(missing, 10)}. "
                "Add them under these names."
            )
        self.carried[:] = match_columns(names, getattr(self.options, "carry", []))
        by = getattr(self.options, "by", None)
        self.by = None if by is None else match_column(names, by)
        # What the model does not need is copied as it was written.
        self.kinds |= {name: "category" for name in self.carried if name not in self.needed}
        if self.by is not None:
            self.kinds.setdefault(self.by, "category")
        self.id = roles.get("id", self.id if self.id in names else None)
        self.target = roles.get("target", self.target)
        if self.id is None and self.facts.id is not None:
            self.notes.append(f"There is no {quote(self.facts.id)}, so the rows are numbered.")
        if self._labels is not None:
            self.target = unique_column_name("label", names)
        elif (
            self.labelled
            and not self._is_adapter
            and (self.target not in names or self.target in self.needed)
        ):
            lacking = self.target is not None and self.target not in names
            raise InputError(
                (f"There is no column {quote(self.target)}. " if lacking else "")
                + "Set --target to the column that holds the true labels."
            )
        if self.labelled and self.estimates:
            self.kinds[str(self.target)] = "number"
        if self._arguments is not None and self._arguments.has_all_rows:
            self._find_roles(names, self._arguments)
        return names

    def _checksum_kinds(self, stored: FitArguments) -> dict[str, str]:
        """Return what to read the left-out columns as, so that equal rows get equal checksums."""
        pairs = zip(stored.checksum_columns.tolist(), stored.checksum_kinds, strict=True)
        kinds = {self.inputs[position]: kind for position, kind in pairs if kind in NUMERIC_KINDS}
        return {name: kind for name, kind in kinds.items() if name not in self.facts.text}

    def _find_roles(self, names: list[str], stored: FitArguments) -> None:
        """Find the columns of the groups and the times: those of the flags, or else of the fit."""
        fitted = {"group": stored.group_column, "time": stored.time_column}
        fitted |= {role: name for name, role in self.facts.roles.items() if role in fitted}
        for role, name in fitted.items():
            if (flag := getattr(self.options, role)) is not None:
                self.roles[role] = match_column(names, flag)
            elif name in names:
                self.roles[role] = name
            elif name is not None:
                raise InputError(
                    f"The model was fitted with the {role} in column {quote(name)}, which the "
                    f"table lacks. Add it, or name another with --{role}."
                )
        time = self.roles.get("time")
        if time is not None and time not in self.inputs and stored.time_kind in NUMERIC_KINDS:
            self.kinds[time] = stored.time_kind

    def _find_embeddings(self, names: list[str], taken: set[str | None]) -> None:
        """An adapter takes its own columns, or else whatever embeddings the file holds."""
        if not set(self.needed) <= set(names) or _numbered(names):
            carried = match_columns(names, getattr(self.options, "carry", []))
            taken = {*taken, *carried, *self._stored}
            self.inputs = self.needed = [name for name in names if name not in taken]
            self.kinds |= dict.fromkeys(self.needed if _numbered(names) else (), "number")

    def _by_position(self, names: list[str], roles: dict[str, str]) -> list[str]:
        """With no names on one side, the number of columns tells which the file has."""
        aside = {getattr(self, role) for role in roles}
        rest = [name for name in names if name not in roles.values()]
        columns = self.facts.columns or self.inputs
        new, notes = by_position(rest, columns, self.inputs, self.target, aside)
        self.notes += notes
        for role, name in roles.items():
            roles[role] = new[name] = getattr(self, role) or unique_column_name(name, self.kinds)
        return [new[name] for name in names]


def _carried_kinds(row_store: RowStore | None) -> dict[str, str]:
    """What to read the carried columns as, so that new cells are like the stored ones."""
    if row_store is None or (carried := row_store.carried) is None:
        return {}
    dtypes = carried.frame([0]).dtypes
    return {name: native_kind(dtype) or "category" for name, dtype in dtypes.items()}


def _conventions(saved: Saved) -> dict[str, str]:
    """The decimal mark and date order of a model from Python, where its columns agree on them."""
    if not isinstance(saved.record, Model | Compact | Selection | TableMetric):
        return {}
    notations, agreed = saved.record.columns.schema.notations, {}
    for kind, option in ("number", "decimal"), ("date", "date_order"):
        found = {each.convention for each in notations if each.kind == kind and each.convention}
        if len(found) == 1:
            agreed[option] = found.pop()
    return agreed


def _numbered(names: list[str]) -> bool:
    """Tell whether these are the names that the reader gives a file with no header."""
    return bool(names) and all(name == f"column_{i}" for i, name in enumerate(names, 1))
