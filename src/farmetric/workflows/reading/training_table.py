"""Read a `TrainingFile` into the rows and labels that an estimator learns from."""

import re
import warnings
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from farmetric._core.errors import InputError, Message, Option, UsageError, message_of
from farmetric._core.wording import quote, unique_column_name
from farmetric.data.files import column_as_numbers, match_column, match_columns, read_table
from farmetric.data.files.names import UnknownColumnError
from farmetric.data.row_numbers import id_columns
from farmetric.data.tables.notes import SET_KIND_ADVICE
from farmetric.storage.facts import Facts
from farmetric.workflows.job import Listener
from farmetric.workflows.reading.comparisons import find_id
from farmetric.workflows.reading.files import TrainingFile, source_name
from farmetric.workflows.reading.label_file import TRANSPOSE_ADVICE, LabelFile
from farmetric.workflows.reading.labels import labelled_rows
from farmetric.workflows.reading.memory import check_memory
from farmetric.workflows.reading.target import read_target

if TYPE_CHECKING:
    from farmetric.estimators.tabular import TableEstimator
    from farmetric.predictor.fitting.rows.long_table import LongSample


@dataclass(kw_only=True)
class TrainingTable:
    """A training table holds a file's rows, ready for an estimator.

    Attributes
    ----------
    whole : DataFrame
        The table as it was read.
    X, y : DataFrame, Series
        The labelled rows, or all rows if there is no target. y is indexed by the row's number in
        the file, from 1. For a long table they are a sample.
    is_regression : bool
    roles : dict
        By role, the rows' weights, groups and times.
    column_kinds, special_values : dict or None
        The estimator's parameters of these names.
    facts : Facts
    notes : list of str
        The remarks on how the file was read.
    long_sample : LongSample or None
        For a long table, what the estimator is fitted to in place of X and y.
    """

    whole: pd.DataFrame
    X: pd.DataFrame
    y: pd.Series
    is_regression: bool
    roles: dict[str, pd.Series]
    column_kinds: dict[str, str] | None
    special_values: dict[str, list[float]] | None
    facts: Facts
    notes: list[str]
    long_sample: "LongSample | None" = None

    @property
    def task(self) -> str:
        """Return the estimator's parameter ``task``."""
        return "regression" if self.is_regression else "classification"

    def carried(self, file: TrainingFile) -> pd.DataFrame | None:
        """Return the labelled rows' cells in the columns to carry, if there are any."""
        names = match_columns(self.whole.columns, file.carry)
        if not names:
            return None
        frame = self.whole[names].iloc[self.y.index - 1]
        frame.attrs = {"units": self.X.attrs["units"]}
        return frame

    def adopt_id(self, model: "TableEstimator", listener: Listener) -> None:
        """Record the first column that the fitted model took for an id, unless one was given."""
        schema = model._record.columns.schema
        names = [schema.names[position] for position in id_columns(schema)]
        if self.facts.id is not None or not names:
            return
        self.facts.id = str(names[0])
        if names[0] not in self.X.attrs["declared"]:
            guess = (
                f"Column {quote(names[0])} looks like an id: it identifies the rows, and is not a "
                "feature."
            )
            listener.note(Message(guess, " To use it as a feature, ", SET_KIND_ADVICE, "."))


def read_training_table(
    file: TrainingFile, listener: Listener, comparisons: str | None = None
) -> TrainingTable:
    """Read the whole file. A fit without a target passes the path of its ``comparisons``."""
    whole, file = read_whole(file)
    facts = assign_roles(list(whole.columns), file)
    kinds, special = column_settings(facts, file)
    attrs = whole.attrs
    whole.attrs = {}
    facts.conventions = attrs["conventions"]
    notes = attrs["notes"]

    # The rows are numbered before any is left out, so that a number finds the row in the file.
    X = whole.set_axis(pd.RangeIndex(1, len(whole) + 1))
    y = pd.Series(None, X.index)
    is_regression = False
    if facts.target is not None:
        X, y = labelled_rows(X, facts.target, notes)
        as_numbers = partial(column_as_numbers, attrs=attrs, decimal=file.reading.decimal)
        target_notes: list[str] = []
        task = given_task(file.task, facts.target, attrs)
        examples = whole.drop(columns=[*facts.dropped, *filter(None, [facts.id])])
        y, is_regression = read_target(y, task, as_numbers, target_notes, examples=examples)
        notes[:0] = target_notes
        facts.target_unit = y.attrs.pop("unit", None)
        X, y = labelled_rows(X.assign(**{facts.target: y}), facts.target, notes)
    elif facts.id is None and comparisons is not None:
        # Comparisons name the rows, so the id cannot wait for the model to find it.
        unassigned = [name for name in X if name not in (*kinds, *facts.roles, *facts.dropped)]
        facts.id = find_id(comparisons, X[unassigned])

    X, roles = split_off_roles(X, facts, file)
    facts.n_rows = len(X)
    facts.text = text_columns(X)
    listener.note(*notes)
    # The estimator would warn of the same things, in the columns that were left as text.
    listener.mute_sentences(notes)
    check_memory(X)
    X.attrs = {key: attrs[key] for key in ("units", "declared")}
    return TrainingTable(
        whole=whole,
        X=X,
        y=y,
        is_regression=is_regression,
        roles=roles,
        column_kinds=settings_for(X, kinds),
        special_values=settings_for(X, special),
        facts=facts,
        notes=notes,
    )


def read_whole(file: TrainingFile) -> tuple[pd.DataFrame, TrainingFile]:
    """Return the table, and the specification with a target that is one of its columns.

    Labels from a file of their own are added to the table as a column.
    """
    labels = LabelFile.read(file.target)
    target_column = file.target if labels is None else None
    as_text = [name for name in (target_column, file.id, file.group) if name is not None]
    try:
        whole = read_table(
            file.table, text=as_text, column_kinds=dict(file.kind), **asdict(file.reading)
        )
    except InputError as error:
        cause = error.__context__
        if not (isinstance(cause, UnknownColumnError) and cause.name == target_column):
            raise
        raise InputError(message_of(error), _target_advice(file)) from None
    if labels is not None:
        file = _add_labels(whole, labels, file)
    return whole, file


def assign_roles(columns: list[str], file: TrainingFile) -> Facts:
    """Find the target, the id, the dropped columns and those with another role."""
    target = None if file.target is None else match_column(columns, file.target)
    id_column = None if file.id is None else match_column(columns, file.id)
    dropped = match_columns(columns, file.drop)
    roles = {name: role for role, name in _role_columns(columns, file).items() if name != id_column}
    # A time that is dropped as well only orders the rows.
    roles = {name: role for name, role in roles.items() if role != "time" or name not in dropped}
    if target is not None and (target == id_column or target in dropped or target in roles):
        other = "id" if target == id_column else roles.get(target, "drop")
        raise UsageError(
            Option("target"),
            " and ",
            Option(other),
            f" both name {quote(target)}. Change one of them.",
        )
    dropped = [name for name in dropped if name != id_column and name not in roles]
    if not set(columns) - {target, id_column, *dropped, *roles}:
        goal = "a metric" if target is None else quote(target)
        raise InputError(
            f"No column is left to learn {goal} from. Check ",
            Option("drop"),
            " and ",
            Option("id"),
            ", or set ",
            Option("delimiter"),
            " if the columns were not split correctly.",
        )
    return Facts(
        source=source_name(file.table),
        target=target,
        id=id_column,
        columns=columns,
        dropped=dropped,
        roles=roles,
    )


def given_task(task: str | None, target: str | None, attrs: dict[str, Any]) -> str | None:
    """Return the user's task. Labels that the file declares categorical are always classes."""
    is_categorical = attrs["declared"].get(target) == "category"
    return task or ("classification" if is_categorical else None)


def column_settings(
    facts: Facts, file: TrainingFile
) -> tuple[dict[str, str], dict[str, list[float]]]:
    """Return the user's kinds and special values, each by the column's name."""
    kinds = {match_column(facts.columns, column): kind for column, kind in file.kind}
    if facts.target in kinds:
        raise UsageError(
            Option("kind"),
            f" names the target {quote(facts.target)}. Use ",
            Option("task"),
            " instead.",
        )
    special: dict[str, list[float]] = {}
    for column, codes in file.special:
        name = match_column(facts.columns, column)
        if name == facts.target:
            raise UsageError(
                Option("special"), f" names the target {quote(name)}. Remove such rows instead."
            )
        special.setdefault(name, []).extend(codes)
    return kinds, special


def settings_for(X: pd.DataFrame, settings: dict[str, Any]) -> dict[str, Any] | None:
    """Return the settings of those columns that X has, or None if there are none."""
    return {name: setting for name, setting in settings.items() if name in X} or None


def text_columns(X: pd.DataFrame) -> list[str]:
    """Return the columns that the reader left as text."""
    return [name for name, dtype in X.dtypes.items() if dtype.kind == "O"]


def split_off_roles(
    X: pd.DataFrame, facts: Facts, file: TrainingFile
) -> tuple[pd.DataFrame, dict[str, pd.Series]]:
    """Return the columns to learn from, and by their role the weights, groups and times."""
    roles = {role: X[name] for role, name in _role_columns(facts.columns, file).items()}
    if _is_timed_by_row_order(facts.columns, file):
        roles["time"] = X.index.to_series()
    _check_roles(roles)
    if facts.id is not None:
        X = X.set_index(facts.id)
    # The time is learned from, for its trend and its seasons.
    not_learned = [name for name, role in facts.roles.items() if role != "time"]
    return X.drop(columns=[*facts.dropped, *not_learned]), roles


def _add_labels(whole: pd.DataFrame, label_file: LabelFile, file: TrainingFile) -> TrainingFile:
    """Add the labels to the table, and return the specification that names their column."""
    label_file.check_length(len(whole))
    ids = None
    if label_file.has_ids:
        given_id = None if file.id is None else match_column(whole.columns, file.id)
        file = replace(file, id=label_file.find_id_column(whole, given_id))
        ids = whole[file.id]
        whole.attrs["notes"].append(label_file.join_note(ids))
    labels = label_file.for_rows(whole.index, ids)
    name = "label" if re.fullmatch(r"column_\d+", str(labels.name)) else str(labels.name)
    name = unique_column_name(name, whole.columns)
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        whole[name] = labels
    return replace(file, target=name)


def _target_advice(file: TrainingFile) -> Message:
    """Return the advice for a target that is no column of the table."""
    advice = Message(" For labels in another file, use ", Option("target", "FILE"), ".")
    return advice if file.reading.transpose else Message(advice, " ", TRANSPOSE_ADVICE)


def _role_columns(columns: list[str], file: TrainingFile) -> dict[str, str]:
    """Return the name of the column for each role that has one."""
    given = file.roles
    if _is_timed_by_row_order(columns, file):
        del given["time"]
    return {role: match_column(columns, name) for role, name in given.items() if name is not None}


def _is_timed_by_row_order(columns: list[str], file: TrainingFile) -> bool:
    """Tell whether a time of "row" means the file's order, since no column has that name."""
    return file.time == "row" and "row" not in map(str.lower, columns)


def _check_roles(roles: dict[str, pd.Series]) -> None:
    """Refuse a missing weight, group or time, and weights that are not numbers from 0 up."""
    for role, column in roles.items():
        subject = Message(Option(role), f" names {quote(column.name)}, which")
        if column.isna().any():
            raise InputError(
                subject, f" is empty in row {column.isna().idxmax():,}. Fill it in every row."
            )
        if role == "weight" and (column.dtype.kind not in "biuf" or column.min() < 0):
            raise InputError(subject, " must hold numbers from 0 up.")
