"""Lay a subject's valuation out as an appraiser's grid, in plain data for any front end."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.notes import with_notes
from farmetric._core.wording import decimals_for, format_count
from farmetric.data.tables.cells import format_cell
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.columns.directions import MISSING
from farmetric.predictor.model import Model
from farmetric.predictor.stack import COVERAGE
from farmetric.questions.comparables.valuation import USUAL_SHARE, Valuations
from farmetric.questions.imputation import cells_of, predict_with_imputation, with_blank_columns
from farmetric.questions.out_of_fold import predict_held_out
from farmetric.questions.predictions import predict
from farmetric.questions.similar.as_stored import as_stored
from farmetric.questions.similar.lookup import given_columns, stored_values

# This stands for the cell of a column that a row does not have, which is not a missing value.
_NO_CELL = object()


@dataclass(frozen=True)
class Line:
    """A line of the grid compares one column, or sums up several.

    Attributes
    ----------
    title : str
    subject : cell or None
    cells : list
        Each comparable's cell, or None.
    amounts : list of float or None
        Each comparable's figure in the target's unit, such as its adjustment for this column.
    """

    title: str
    subject: Any
    cells: list[Any]
    amounts: list[float] | None = None


@dataclass(frozen=True)
class Grid:
    """A grid sets one subject beside its comparables. Each list has an entry for each of those.

    Attributes
    ----------
    subject_id : id
    target : str
        The target's name, with its unit.
    decimals : int
        The decimals to show of an amount.
    descriptions : list of Line
        The ids and the carried columns.
    adjustments : list of Line
        The columns with the largest adjustments, and then the sum of the others.
    subject_label : float or None
        The subject's own target, if it is a stored row.
    labels, net, gross, adjusted, weights : list of float
    has_shares : bool
        Whether an adjustment can be given as a share of its comparable's target.
    cautions : list of list of str
        The reasons, if any, why a comparable is poor.
    indicated : float
        The weighted mean of the adjusted targets.
    estimate, lower, upper : float
        The model's own answer, and its range.
    estimate_title, range_title : str
        What to call those.
    notes : list of str
        The method, in whole sentences.
    """

    subject_id: Any
    target: str
    decimals: int
    descriptions: list[Line]
    adjustments: list[Line]
    subject_label: float | None
    labels: list[float]
    net: list[float]
    gross: list[float]
    adjusted: list[float]
    weights: list[float]
    has_shares: bool
    cautions: list[list[str]]
    indicated: float
    estimate: float
    lower: float
    upper: float
    estimate_title: str
    range_title: str
    notes: list[str]

    def shares(self, amounts: list[float]) -> list[float | None]:
        """Return each comparable's amount as a share of its target, if that means anything."""
        pairs = zip(amounts, self.labels, strict=True)
        return [amount / label if self.has_shares else None for amount, label in pairs]


@dataclass(frozen=True)
class GridMaker:
    """This makes the grids for a ``target`` of this name and ``unit``.

    ``condition`` is the filter that the comparables have passed, and ``n_lines`` the number of
    columns that get a line of their own. With ``shows_carried``, so does each carried column.
    """

    target: str | None
    unit: str | None = None
    condition: str | None = None
    shows_carried: bool = True
    n_lines: int = 8

    def grids(self, valuations: Valuations, pool: ThreadPool) -> Iterator[Grid]:
        """Return a lazy iterator of the subjects' grids. The pool is used only during this call."""
        subjects, answers = _subjects_and_answers(valuations, pool)
        rows = range(len(subjects))
        return (self.grid(valuations, row, subjects.iloc[row], answers[row]) for row in rows)

    def grid(self, valuations: Valuations, row: int, subject: pd.Series, answer: Array) -> Grid:
        """Return the grid of one subject, given its cells and the model's estimate and range."""
        model = valuations.valuer.model
        is_found = valuations.nearest.indices[row] >= 0
        comparables = valuations.nearest.indices[row, is_found]
        cells = stored_values(model.row_store, comparables)
        scale = _display_scale(self.unit)

        def amounts(figures: Array) -> Any:
            return (scale * figures[row, is_found]).tolist()

        stored_ids = model.row_ids
        subject_id = valuations.nearest.ids[row]
        id_title = str(stored_ids.name)
        descriptions = [_line(id_title, None, subject_id, stored_ids[comparables].tolist())]
        already_shown = (*model.rows.names, stored_ids.name)
        carried = [
            name for name in self._carried(model) if name not in already_shown and name in cells
        ]
        descriptions += [
            _line(name, None, subject.get(name, _NO_CELL), list(cells[name])) for name in carried
        ]

        subject_label = None
        if valuations.stored_rows is not None:
            subject_label = scale * float(model.target.values[valuations.stored_rows[row]])
        is_distant = valuations.is_distant[row, is_found]
        is_heavy = valuations.is_heavily_adjusted[row, is_found]
        adjustments = scale * valuations.adjustments[row, is_found]
        estimate, lower, upper = (scale * answer).tolist()
        return Grid(
            subject_id="a row without an id" if pd.isna(subject_id) else subject_id,
            target=_with_unit(self.target or "value", self.unit),
            decimals=decimals_for(scale * float(np.median(np.abs(valuations.labels[row]))) or 1, 4),
            descriptions=descriptions,
            adjustments=self._adjustment_lines(model, subject, cells, adjustments),
            subject_label=subject_label,
            labels=amounts(valuations.labels),
            net=adjustments.sum(axis=1).tolist(),
            gross=amounts(valuations.gross),
            adjusted=amounts(valuations.adjusted),
            weights=valuations.weights[row, is_found].tolist(),
            has_shares=valuations.valuer.max_gross_share is not None,
            cautions=list(map(_cautions, is_distant, is_heavy)),
            indicated=scale * float(valuations.weights[row] @ valuations.adjusted[row]),
            estimate=estimate,
            lower=lower,
            upper=upper,
            estimate_title="Model's prediction" + ("" if subject_label is None else ", held out"),
            range_title=f"{COVERAGE:.0%} prediction interval",
            notes=self._notes(valuations, is_distant.any(), is_heavy.any()),
        )

    def _adjustment_lines(
        self, model: Model, subject: pd.Series, cells: pd.DataFrame, adjustments: Array
    ) -> list[Line]:
        """Return the lines of the largest adjustments, and one for the rest.

        The time, and a column that the user also chose to carry, always have a line.
        """
        encoding = model.columns.encoding
        carried = self._carried(model)
        is_pinned = np.array([name in (model.time_column, *carried) for name in encoding.names])
        sizes = np.abs(adjustments).sum(axis=0)
        order = np.lexsort([model.columns.importances[encoding.sources], sizes, is_pinned])[::-1]
        n_lines = self.n_lines + int(is_pinned.sum())
        if len(order) == n_lines + 1:
            # A single leftover column is shown by its name.
            n_lines += 1
        notations = encoding.reader.notations
        lines = []
        for position in order[:n_lines].tolist():
            name = encoding.names[position]
            notation = notations.get(position)
            unit = notation.unit if notation is not None and notation.kind == "number" else None
            column = cells[name].tolist() if name in cells else [_NO_CELL] * len(cells)
            amounts = adjustments[:, position].tolist()
            lines.append(_line(name, unit, subject.get(name, _NO_CELL), column, amounts))
        rest = order[n_lines:]
        if adjustments[:, rest].any():
            title = f"Other ({format_count(len(rest), 'column')})"
            amounts = adjustments[:, rest].sum(axis=1).tolist()
            lines.append(Line(title, None, [None] * len(cells), amounts))
        return lines

    def _carried(self, model: Model) -> tuple[str, ...]:
        return model.carried.names if self.shows_carried and model.carried is not None else ()

    def _notes(self, valuations: Valuations, has_distant: bool, has_heavy: bool) -> list[str]:
        valuer = valuations.valuer
        n_rows = format_count(len(valuer.lookup.index.eligible), "stored row")
        where = f" where {self.condition}" if self.condition else ""
        time = valuer.model.time_column
        in_full = f"; {time} is adjusted in full" if time else ""
        notes = [
            f"The comparables are the nearest of {n_rows}{where}. Nearer ones get more weight.",
            f"Adjustments are {valuer.shrinkage:.0%} of the model's estimated effects{in_full}.",
        ]
        n_absent = int((~given_columns(valuer.model, valuations.subjects)).sum())
        if n_absent:
            notes.append(
                f"The subject lacks {format_count(n_absent, 'column')} of the model. Those are "
                "not compared or adjusted, so the comparables may differ in them. The interval "
                "allows for that."
            )
        if where:
            notes.append("The adjustments and the model's prediction were learned from all rows.")
        if has_distant:
            share = f"{USUAL_SHARE:.0%}"
            notes.append(f"Distant: less like the subject than {share} of comparables are.")
        if has_heavy:
            limit = f"{valuer.max_gross_share:.0%}"
            notes.append(f"Heavily adjusted: the gross adjustment is over {limit}.")
        return notes


def _subjects_and_answers(valuations: Valuations, pool: ThreadPool) -> tuple[pd.DataFrame, Array]:
    """Return the subjects' cells, and an array of their estimates and their ranges' ends."""
    model = valuations.valuer.model
    rows = valuations.stored_rows
    if rows is not None:
        predictions = predict_held_out(model, pool, rows).predictions
        cells = stored_values(model.row_store, rows)
        return cells.astype(object), np.hstack([predictions.values, predictions.ranges])

    table = valuations.subjects
    is_given = given_columns(model, table)
    # The search has given any warnings about these rows.
    if is_given.all():
        batches = [predict(model, table, pool, COVERAGE).data]
    else:
        subjects = (table.take([row]) for row in range(table.n_rows))
        batches = [predict_with_imputation(model, row, pool, COVERAGE).data for row in subjects]
    answers = np.block([[batch.values, batch.ranges] for batch in batches])
    cells = with_notes(as_stored)(model, with_blank_columns(model, table)).data.loc[:, is_given]
    if table.named and not table.is_sparse:
        cells = cells.join(cells_of(table).drop(columns=cells.columns, errors="ignore"))
    return cells.astype(object), answers


def _line(
    name: str, unit: str | None, subject: Any, cells: list[Any], amounts: list[float] | None = None
) -> Line:
    """Return the line of one column, with its cells as they are shown."""
    shown = [_shown(cell, unit) for cell in cells]
    return Line(_with_unit(name, unit), _shown(subject, unit), shown, amounts)


def _cautions(is_distant: bool, is_heavily_adjusted: bool) -> list[str]:
    reasons = {"distant": is_distant, "heavily adjusted": is_heavily_adjusted}
    return [reason for reason, applies in reasons.items() if applies]


def _with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def _display_scale(unit: str | None) -> int:
    """Return the factor that shows a number in its unit. A percentage is held as a fraction."""
    return 100 if unit == "%" else 1


def _shown(cell: Any, unit: str | None) -> Any:
    """Return a cell as the grid shows it, with None where there is none."""
    if isinstance(cell, list | np.ndarray | pd.Timedelta):
        return format_cell(cell)
    if cell is _NO_CELL:
        return None
    if pd.isna(cell):
        return MISSING
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return cell * _display_scale(unit) if isinstance(cell, float) else cell
