"""From a file and the options of a command that learns to rows and labels to learn from."""

import os
import re
import warnings
from argparse import Namespace
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from farmetric._core.errors import InputError
from farmetric._core.wording import quote, unique_column_name
from farmetric.apps.cli.comparisons import find_id
from farmetric.apps.cli.facts import Facts
from farmetric.apps.cli.labels import labelled_rows, read_label_file
from farmetric.apps.cli.memory import check_memory
from farmetric.apps.cli.messages import note
from farmetric.apps.cli.options import UsageError, reading
from farmetric.apps.cli.target import read_target
from farmetric.data.files import column_as_numbers, match_column, match_columns, read_table
from farmetric.data.row_numbers import id_columns
from farmetric.data.tables.notes import SET_KIND_ADVICE

if TYPE_CHECKING:
    from farmetric.predictor.fitting.rows.long_table import LongSample

ROLES = {
    "weight": "it weighs the rows",
    "group": "it groups the rows",
    "time": "it orders the rows",
}


@dataclass
class LabelledTable:
    """``whole`` is the table as read; X and y are its labelled rows, or all without a target.

    Of a table that was not read whole they are a sample, and a fit takes what was ``drawn``.
    """

    whole: pd.DataFrame
    X: pd.DataFrame
    y: pd.Series
    facts: Facts
    notes: list[str]
    is_number: bool
    # By role, the columns that --weight, --group and --time name.
    roles: dict[str, pd.Series]
    column_kinds: dict[str, str] | None
    special_values: dict[str, list[float]] | None
    drawn: "LongSample | None" = None

    def carried(self, flags: list[str]) -> pd.DataFrame | None:
        names = match_columns(self.whole.columns, flags)
        if not names:
            return None
        frame = self.whole[names].iloc[self.y.index - 1]
        frame.attrs = {"units": self.X.attrs["units"]}
        return frame

    def adopt_id(self, model: Any) -> None:
        """Without --id, the first column that the model took for an id names the rows."""
        schema = model._record.columns.schema
        found = [schema.names[position] for position in id_columns(schema)]
        if self.facts.id is None and found:
            self.facts.id = str(found[0])
            if found[0] not in self.X.attrs["declared"]:
                note(
                    f"Column {quote(found[0])} looks like an id: it is left out, and names the "
                    f"rows. To learn from it, {SET_KIND_ADVICE}."
                )


def read_whole(options: Namespace) -> pd.DataFrame:
    """The table, with the labels of another file as a column that ``options.target`` then names."""
    labels = read_label_file(options.target)
    names = options.target if labels is None else None, options.id, getattr(options, "group", None)
    text = [name for name in names if name is not None]
    kinds = dict(options.kind or ())
    whole = read_table(options.table, text=text, column_kinds=kinds, **reading(options))
    if labels is not None:
        options.target = _join(whole, labels, options.target)
    return whole


def read_labelled(options: Namespace) -> LabelledTable:
    whole = read_whole(options)
    facts = assign_roles(list(whole.columns), options)
    kinds, special = column_settings(facts, options)
    facts.conventions, notes = whole.attrs["conventions"], whole.attrs["notes"]
    as_numbers = partial(column_as_numbers, attrs=whole.attrs, decimal=options.decimal)
    written, whole.attrs = {key: whole.attrs[key] for key in ("units", "declared")}, {}
    # Labels that the file declares to be categories are classes, however they look.
    is_declared = written["declared"].get(facts.target) == "category"
    task = options.task or ("classification" if is_declared else None)
    # Numbered before any row is left out, so that a number finds the row in the file.
    X = whole.set_axis(pd.RangeIndex(1, len(whole) + 1))
    y, is_number = pd.Series(None, X.index), False
    if facts.target is not None:
        X, y = labelled_rows(X, facts.target, notes)
        on_target: list[str] = []
        y, is_number = read_target(y, task, as_numbers, on_target)
        notes[:0] = on_target
        X, y = labelled_rows(X.assign(**{facts.target: y}), facts.target, notes)
    elif facts.id is None:
        # Comparisons name the rows, so the id cannot wait for the model to find it.
        free = [name for name in X if name not in (*kinds, *facts.roles, *facts.dropped)]
        facts.id = find_id(options.triplets or options.pairs, X[free])
    X, roles = without_roles(X, facts, options)
    facts.n_rows = len(X)
    facts.text = [name for name, dtype in X.dtypes.items() if dtype.kind == "O"]
    note(*notes)
    for sentence in notes:  # the estimator finds the same in what was left as text
        warnings.filterwarnings("ignore", re.escape(sentence))
    check_memory(X)
    X.attrs = written
    return LabelledTable(
        whole, X, y, facts, notes, is_number, roles, among(kinds, X), among(special, X)
    )


def column_settings(
    facts: Facts, options: Namespace
) -> tuple[dict[str, str], dict[str, list[float]]]:
    """By column, what --kind and --special say."""
    kinds = {match_column(facts.columns, column): kind for column, kind in options.kind or ()}
    if facts.target in kinds:
        raise UsageError(f"--kind names the target {quote(facts.target)}. Use --task instead.")
    special: dict[str, list[float]] = {}
    for column, codes in options.special or ():
        if (name := match_column(facts.columns, column)) == facts.target:
            raise UsageError(f"--special names the target {quote(name)}. Remove such rows instead.")
        special.setdefault(name, []).extend(codes)
    return kinds, special


def among(settings: dict[str, Any], X: pd.DataFrame) -> dict[str, Any] | None:
    return {name: each for name, each in settings.items() if name in X} or None


def without_roles(
    X: pd.DataFrame, facts: Facts, options: Namespace
) -> tuple[pd.DataFrame, dict[str, pd.Series]]:
    """The columns to learn from, and by their role those that weigh, group and order the rows."""
    roles = {role: X[name] for role, name in _roles(facts.columns, options).items()}
    if _is_by_row(facts.columns, options):
        roles["time"] = X.index.to_series()
    _check_roles(roles)
    if facts.id is not None:
        X = X.set_index(facts.id)
    # The time is learned from, for its trend and its seasons.
    aside = (name for name, role in facts.roles.items() if role != "time")
    return X.drop(columns=[*facts.dropped, *aside]), roles


def _join(whole: pd.DataFrame, labels: pd.Series, path: str) -> str:
    """Add the labels to the table, and return the name of their column."""
    if len(labels) != len(whole):
        raise InputError(
            f"The table has {len(whole):,} rows but {path} has {len(labels):,} labels. "
            "Give one label a row, in the same order."
        )
    name = unique_column_name(
        "label" if labels.name == "column_1" else str(labels.name), whole.columns
    )
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        whole[name] = labels
    return name


def assign_roles(columns: list[str], options: Namespace) -> Facts:
    """Find the columns that --target, --id, --drop and the other roles name."""
    target = None if options.target is None else match_column(columns, options.target)
    id_column = None if options.id is None else match_column(columns, options.id)
    dropped = match_columns(columns, options.drop)
    roles = {name: role for role, name in _roles(columns, options).items() if name != id_column}
    # With --drop as well, the time only orders the rows.
    roles = {name: role for name, role in roles.items() if role != "time" or name not in dropped}
    if target is not None and (target == id_column or target in dropped or target in roles):
        flag = "--id" if target == id_column else f"--{roles.get(target, 'drop')}"
        raise UsageError(f"--target and {flag} both name {quote(target)}. Change one of them.")
    dropped = [name for name in dropped if name != id_column and name not in roles]
    if not set(columns) - {target, id_column, *dropped, *roles}:
        raise InputError(
            f"No column is left to learn {'a metric' if target is None else quote(target)} from. "
            "Check --drop and --id, or set --delimiter if the columns were not told apart."
        )
    return Facts(source_name(options.table), None, target, id_column, columns, dropped, roles=roles)


def _roles(columns: list[str], options: Namespace) -> dict[str, str]:
    flags = {role: getattr(options, role, None) for role in ROLES}
    if _is_by_row(columns, options):
        del flags["time"]
    return {role: match_column(columns, flag) for role, flag in flags.items() if flag is not None}


def _is_by_row(columns: list[str], options: Namespace) -> bool:
    return getattr(options, "time", None) == "row" and "row" not in map(str.lower, columns)


def _check_roles(roles: dict[str, pd.Series]) -> None:
    for role, column in roles.items():
        subject = f"--{role} names {quote(column.name)}, which"
        if column.isna().any():
            raise InputError(
                f"{subject} is empty in row {column.isna().idxmax():,}. Fill it in every row."
            )
        if role == "weight" and (column.dtype.kind not in "biuf" or column.min() < 0):
            raise InputError(f"{subject} must hold numbers from 0 up.")


def source_name(table: str) -> str:
    """What to call a table in a file that may be shared, which its folder has no place in."""
    name = "standard input" if table == "-" else Path(table).absolute().name
    return os.fsencode(name).decode(errors="replace")
