"""A case is a kind of new row that is harder to predict, such as a new subject or a later date.

A fit cross-validates each such distribution shift. This module turns those results into
`Evaluation.cases`, and decides whether `assess` should hold such rows out itself.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from farmetric.data.tables import Schema, Table
from farmetric.data.tables.cells import read_numbers
from farmetric.data.tables.subjects import subject_columns
from farmetric.predictor.fitting.rows.groups import GivenRowInfo, separate_missing_codes
from farmetric.predictor.model import Model
from farmetric.predictor.shifts import (
    HARDER_LOSS_RATIO,
    MAX_ROWS_PER_SUBJECT,
    MUCH_HARDER_LOSS_RATIO,
    AfterTraining,
    FarFromRows,
    Shift,
    UnseenValue,
)
from farmetric.scoring.measures import FARM
from farmetric.scoring.scored import Evaluation
from farmetric.search.duplicates import first_occurrences

CaseKind = Literal["usual", "known_values", "new_values", "within_period", "later", "far"]

# Beside the hardest case, shuffled rows are named as its opposite.
_OPPOSITES: dict[CaseKind, CaseKind] = {
    "new_values": "known_values",
    "later": "within_period",
    "far": "usual",
}


@dataclass(frozen=True)
class Case:
    """A case is a shift that is clearly harder than shuffled rows.

    Attributes
    ----------
    shift : Shift
    kind : {"new_values", "later", "far"}
    column : str or None
        The column that sets such rows apart. Rows that are far from all others have none.
    decisive_relative_loss : float
        A column that does not look like an id counts as one if its new values have this many
        times the usual loss, and it has few rows for each value.
    """

    shift: Shift
    kind: CaseKind
    column: str | None
    decisive_relative_loss: float = 3.0

    def is_expected(self, model: Model, table: Table, schema: Schema) -> bool:
        """Tell whether new rows are likely to be like this, and shuffled ones would mislead."""
        relative_loss = self.shift.relative_loss
        if self.column is None or relative_loss < MUCH_HARDER_LOSS_RATIO:
            return False
        if self.kind == "later":
            return True
        position = table.names.index(self.column)
        if subject_columns(table.select(np.array([position])), [schema.kinds[position]]):
            return True
        if self.column in model.integer_id_columns():
            return True
        has_few_rows_per_value = (
            table.n_rows <= MAX_ROWS_PER_SUBJECT * table.column(position).nunique()
        )
        return bool(relative_loss >= self.decisive_relative_loss and has_few_rows_per_value)

    def held_out_by(self, table: Table, schema: Schema, given: GivenRowInfo) -> GivenRowInfo:
        """Return the groups or the times by which a split holds out such rows."""
        assert self.column is not None
        position = table.names.index(self.column)
        cells = table.column(position)
        if self.kind == "later":
            times = read_numbers(cells, schema.kinds[position])[0]
            # A missing time gets the rank 0, and so trains.
            ranks = pd.factorize(times, sort=True)[0] + 1
            return GivenRowInfo(given.groups, ranks, given.ids)
        subjects = separate_missing_codes(pd.factorize(cells)[0])
        if given.groups is not None:
            # Each of the user's groups stays whole, with the subject of its first row.
            subjects = subjects[first_occurrences(given.groups)]
        return GivenRowInfo(subjects, None, given.ids)


def harder_cases(model: Model) -> list[Case]:
    """Return the shifts that are harder than shuffled rows, the hardest first.

    Rows that equal a stored one are left out: only their disagreeing duplicates were held out.
    """
    cases = []
    for shift in sorted(model.ensemble.shifts, key=lambda shift: -shift.relative_loss):
        condition = shift.condition
        if shift.relative_loss < HARDER_LOSS_RATIO:
            continue
        if isinstance(condition, UnseenValue):
            cases.append(Case(shift, "new_values", model.column_of(condition.position)))
        elif isinstance(condition, AfterTraining):
            cases.append(Case(shift, "later", model.column_of(condition.axis.position)))
        elif isinstance(condition, FarFromRows):
            cases.append(Case(shift, "far", None))
    # Rows of a new subject or a later date are also far from the others, and their column is the
    # clearer explanation.
    return [case for case in cases if case.column is not None] or cases


def case_scores(
    cases: list[Case], first_run: Evaluation, second_run: tuple[Case, Evaluation] | None = None
) -> pd.DataFrame | None:
    """Return `Evaluation.cases`, or None if there are no cases.

    ``first_run`` scored the usual split. ``second_run`` is the case that had a split of its own,
    if any, with its result. The other cases have the scores of the fit's cross-validation.
    """
    if not cases:
        return None
    main_case = cases[0] if second_run is None else second_run[0]
    lines = [_held_out_line(_OPPOSITES[main_case.kind], main_case.column, first_run)]
    for case in cases:
        if second_run is not None and case is main_case:
            lines.insert(0, _held_out_line(case.kind, case.column, second_run[1]))
        else:
            line = _line(case.kind, case.column, case.shift.n_rows, cross_validated=True)
            lines.append(line | case.shift.scores)
    return pd.DataFrame(lines)


def _held_out_line(kind: CaseKind, column: str | None, evaluation: Evaluation) -> dict[str, Any]:
    scores: dict[str, Any] = evaluation.scores.loc[FARM].to_dict()
    return _line(kind, column, len(evaluation.predictions), cross_validated=False) | scores


def _line(kind: CaseKind, column: str | None, n_rows: int, cross_validated: bool) -> dict[str, Any]:
    return {"kind": kind, "column": column, "n_rows": n_rows, "cross_validated": cross_validated}
