"""The kinds of new row on which a model scores differently, such as known and new subjects."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from farmetric.data.tables import Schema, Table
from farmetric.data.tables.cells import read_numbers
from farmetric.data.tables.subjects import subject_columns
from farmetric.predictor.fitting.rows.groups import GivenRowInfo, own_where_missing
from farmetric.predictor.model import Model
from farmetric.predictor.shifts import (
    HARDER,
    MUCH_HARDER,
    ROWS_OF_A_SUBJECT,
    AfterTraining,
    Shift,
    UnseenValue,
)
from farmetric.scoring.measures import FARM
from farmetric.scoring.scored import Evaluation
from farmetric.search.duplicates import first_occurrences

Kind = Literal["usual", "known_values", "new_values", "within_period", "later", "far"]

# A column that is no id must be this much harder, and have few rows a value, to count as one.
_DECISIVE = 3.0


@dataclass(frozen=True)
class Case:
    """A shift that is clearly harder than shuffled rows, and the column that sets it apart."""

    shift: Shift
    kind: Kind
    column: str | None

    def is_expected(self, model: Model, table: Table, schema: Schema) -> bool:
        """Tell whether new rows are likely to be like this, and shuffled ones would mislead."""
        loss = self.shift.relative_loss
        if self.column is None or loss < MUCH_HARDER:
            return False
        position = table.names.index(self.column)
        column = table.select(np.array([position]))
        if self.kind == "later" or subject_columns(column, [schema.kinds[position]]):
            return True
        if self.column in model.numbered_subjects():
            return True
        n_values = table.column(position).nunique()
        return bool(loss >= _DECISIVE and table.n_rows <= ROWS_OF_A_SUBJECT * n_values)

    def held_out_by(self, table: Table, schema: Schema, given: GivenRowInfo) -> GivenRowInfo:
        """Return the groups or the times by which a split holds out such rows."""
        assert self.column is not None
        position = table.names.index(self.column)
        cells = table.column(position)
        if self.kind == "later":
            times = read_numbers(cells, schema.kinds[position])[0]
            ranks = pd.factorize(times, sort=True)[0] + 1
            return GivenRowInfo(given.groups, ranks, given.ids)
        subjects = own_where_missing(pd.factorize(cells)[0])
        if given.groups is not None:
            subjects = subjects[first_occurrences(given.groups)]
        return GivenRowInfo(subjects, None, given.ids)


def harder_cases(model: Model) -> list[Case]:
    """Return the model's shifts that differ from shuffled rows, the hardest first."""
    cases = []
    for shift in sorted(model.ensemble.shifts, key=lambda each: -each.relative_loss):
        condition = shift.condition
        if shift.relative_loss < HARDER:
            continue
        if isinstance(condition, UnseenValue):
            cases.append(Case(shift, "new_values", model.column_of(condition.position)))
        elif isinstance(condition, AfterTraining):
            cases.append(Case(shift, "later", model.column_of(condition.axis.position)))
        else:
            cases.append(Case(shift, "far", None))
    # Rows of a new subject or a later date are far from the others too, and say it more plainly.
    return [case for case in cases if case.column is not None] or cases


def case_scores(
    cases: list[Case], shuffled: Evaluation, main: tuple[Case, Evaluation] | None
) -> pd.DataFrame | None:
    """Return `Evaluation.cases`. ``main`` is the case that had a test fit of its own, if any."""
    if not cases:
        return None
    hardest = cases[0] if main is None else main[0]
    familiar: dict[Kind, Kind] = {"new_values": "known_values", "later": "within_period"}
    lines = [_tested(familiar.get(hardest.kind, "usual"), hardest.column, shuffled)]
    for case in cases:
        if main is not None and case is main[0]:
            lines.insert(0, _tested(case.kind, case.column, main[1]))
        else:
            lines.append(_line(case.kind, case.column, case.shift.n_rows, True) | case.shift.scores)
    return pd.DataFrame(lines)


def _tested(kind: Kind, column: str | None, evaluation: Evaluation) -> dict[str, Any]:
    scores: dict[str, Any] = evaluation.scores.loc[FARM].to_dict()
    return _line(kind, column, len(evaluation.predictions), False) | scores


def _line(kind: Kind, column: str | None, n_rows: int, is_validated: bool) -> dict[str, Any]:
    return {"kind": kind, "column": column, "n_rows": n_rows, "cross_validated": is_validated}
