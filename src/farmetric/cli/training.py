"""From a file and the options of `fit` or `select` to rows and labels to learn from."""

import os
import re
from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from farmetric.cli.facts import Facts
from farmetric.cli.memory import check_memory
from farmetric.cli.messages import note
from farmetric.cli.options import UsageError, reading
from farmetric.files import match_column, read_table
from farmetric.files.numbers import read_numbers
from farmetric.tables.cells import spell
from farmetric.wording import (
    counted,
    quote,
    quoted,
)

# With more distinct numbers than this, a target is more likely a measurement than a grade.
_MOST_GRADES = 12
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")


@dataclass
class Labelled:
    """``whole`` is the table as read; X and y are its labelled rows."""

    whole: pd.DataFrame
    X: pd.DataFrame
    y: pd.Series
    facts: Facts
    notes: list[str]

    def adopt_id(self, model: Any) -> None:
        """Without --id, the first column that the model took for an id names the rows."""
        columns = model.columns_
        found = columns.index[columns["kind"] == "id"]
        if self.facts.id is None and len(found):
            self.facts.id = str(found[0])
            note(f"Column {quote(found[0])} looks like an id: it is left out, and names the rows.")


def read_labelled(options: Namespace) -> Labelled:
    text = [options.target] if options.id is None else [options.target, options.id]
    whole = read_table(options.table, text=text, **reading(options))
    facts = assign_roles(list(whole.columns), options)
    facts.conventions, notes = whole.attrs["conventions"], whole.attrs["notes"]
    whole.attrs = {}
    # Numbered before any row is left out, so that a number finds the row in the file.
    X = whole.set_axis(pd.RangeIndex(1, len(whole) + 1))
    if facts.id is not None:
        X = X.set_index(facts.id)
    X, y = labelled_rows(X, str(facts.target), notes)
    X = X.drop(columns=facts.dropped)
    facts.n_rows = len(X)
    facts.text = [name for name, dtype in X.dtypes.items() if dtype.kind == "O"]
    y = _as_classes(y, notes)
    note(*notes)
    check_memory(X)
    return Labelled(whole, X, y, facts, notes)


def assign_roles(columns: list[str], options: Namespace) -> Facts:
    """Find the columns that --target, --id and --drop name."""
    target = match_column(columns, options.target)
    id_column = None if options.id is None else match_column(columns, options.id)
    dropped = [name for wanted in options.drop for name in _match_several(columns, wanted)]
    if target == id_column or target in dropped:
        flag = "--id" if target == id_column else "--drop"
        raise UsageError(f"--target and {flag} both name {quote(target)}. Change one of them.")
    dropped = [name for name in dict.fromkeys(dropped) if name != id_column]
    if not set(columns) - {target, id_column, *dropped}:
        raise ValueError(
            f"No column is left to learn {quote(target)} from. "
            "Check --drop and --id, or set --delimiter if the columns were not told apart."
        )
    return Facts(source_name(options.table), None, target, id_column, columns, dropped)


def source_name(table: str) -> str:
    """What to call a table in a file that may be shared, which its folder has no place in."""
    name = "standard input" if table == "-" else Path(table).absolute().name
    return os.fsencode(name).decode(errors="replace")


def labelled_rows(
    frame: pd.DataFrame, target: str, notes: list[str]
) -> tuple[pd.DataFrame, pd.Series]:
    has_label = frame[target].notna().to_numpy()
    notes += unlabelled_note(len(frame) - int(has_label.sum()), len(frame), target)
    frame = frame if has_label.all() else frame[has_label]
    return frame.drop(columns=target), frame[target]


def unlabelled_note(count: int, n_rows: int, target: str) -> list[str]:
    if count == n_rows:
        raise ValueError(f"Column {quote(target)} holds no labels. Fill it, or set --target.")
    return [f"Left out {counted(count, 'row')} with no label in {quote(target)}."] * bool(count)


def _match_several(columns: list[str], wanted: str) -> list[str]:
    """Commas part names, unless a column has them in its own."""
    with suppress(ValueError):
        return [match_column(columns, wanted)]
    return [match_column(columns, part.strip()) for part in wanted.split(",") if part.strip()]


def _as_classes(y: pd.Series, notes: list[str]) -> pd.Series:
    """Labels stay the text that they are, except for whole numbers that read back the same."""
    y = _one_spelling(y, notes)
    labels = pd.Series(y.unique())
    numbers = read_numbers(pa.array(labels, pa.string())).first.drop_null().to_numpy()
    if len(numbers) > max(_MOST_GRADES, 0.9 * len(labels)):
        subject = f"The target {quote(str(y.name))} has {len(numbers):,} different numbers"
        if (numbers % 1).any():
            raise ValueError(
                f"{subject}, so it does not look like classes. "
                "Choose another --target, or bin it into classes."
            )
        notes.append(f"{subject}. Each is taken as a class, in no order.")
    sizes = y.value_counts(sort=False)
    if 0 < len(lone := sizes.index[sizes == 1]) <= len(sizes) / 2:
        notes.append(f"Labels that only one row has, and that may be slips: {quoted(lone)}.")
    return y.astype("int64") if all(map(_WHOLE.fullmatch, labels)) else y


def _one_spelling(y: pd.Series, notes: list[str]) -> pd.Series:
    """Joined exports write one label as 1 and 1.0, or as TRUE and True."""
    chosen: dict[str, str] = {}
    labels = sorted(y.unique(), key=len)
    spelling = {label: chosen.setdefault(spell(label), label) for label in labels}
    if changed := [label for label in labels if spelling[label] != label]:
        into = [spelling[label] for label in changed]
        notes.append(f"Took the labels {quoted(changed)} for {quoted(into)}.")
    return y.map(spelling) if changed else y
