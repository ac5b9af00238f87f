from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

from farmetric.data.tables.encoded import EncodedRows
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.duplicates import DuplicateVote
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.parts.base import Part, PartOutput
from farmetric.predictor.parts.trend.part import TimeAxis
from farmetric.predictor.query import Neighbourhood, Query
from farmetric.predictor.shifts import AfterTraining, FarFromRows, Shift, UnseenValue
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Numbers
from farmetric.search.index import Index

# Two rows are stored, at 0 and at -100 on a line.
INDEX = Index.of(np.array([[0], [-100]], np.float32))
TARGET = Numbers.of(np.array([40.0, 0.0]), np.ones(2))
SEEN = np.array([0.0, 1.0])


@dataclass(frozen=True, eq=False)
class Constant(Part):
    name = "constant"
    value: float

    def predict(self, query):
        expected = np.full((len(query.rows), 1), self.value)
        return PartOutput(expected, expected[..., None])

    def check(self, target, value_encoding):
        pass


@dataclass(frozen=True, eq=False)
class FixedWidthStack(Stack):
    half_width: float

    def predict(self, outputs, target, query):
        return self.scores(outputs)

    def ranges(self, outputs, target, coverage):
        return self.scores(outputs) + np.array([-self.half_width, self.half_width])


def stack(weight=1.0, half_width=1.0):
    return FixedWidthStack({"ten": np.array([weight])}, half_width)


def ensemble(*shifted_stacks, vote=None):
    """Return an ensemble that usually predicts 10 ± 1, with these conditions and their stacks."""
    shifts = tuple(Shift(condition, other, 2.0, {}, 100) for condition, other in shifted_stacks)
    return Ensemble({"ten": Constant(10.0)}, stack(), vote, shifts)


def query(values):
    """Return a query of rows whose first value is also their place on the line."""
    values = np.array(values, np.float32).reshape(len(values), -1)
    columns = np.arange(values.shape[1])
    rows = EncodedRows(values, values, columns, columns)
    points = values[:, :1].copy()
    offsets = np.abs(points - INDEX.points.T)
    stored = Neighbourhood(None, INDEX, TARGET)
    return Query(stored, rows, points, np.sort(offsets), np.argsort(offsets), SERIAL)


@pytest.mark.parametrize(
    ("condition", "values", "memberships"),
    [
        (FarFromRows(1, 3), [0, 1, 1.5, 3, 9, -99], [0, 0, 0.25, 1, 1, 0]),
        (UnseenValue(0, SEEN), [0, 1, 1 + 2e-7, 0.5, -1, 2], [0, 0, 0, 1, 1, 1]),
        (AfterTraining(TimeAxis(0, 0, 1, np.inf)), [-5, 1, 1 + 2e-7, 1.01], [0, 0, 0, 1]),
    ],
)
def test_a_condition_gives_each_row_its_membership(condition, values, memberships):
    condition.check(n_values=1)
    assert_allclose(condition.membership(query(values)), memberships)


@pytest.mark.parametrize(
    "condition",
    [
        FarFromRows(3, 1),
        UnseenValue(1, SEEN),
        UnseenValue(0, SEEN[::-1]),
        AfterTraining(TimeAxis(0, 1, 1, np.inf)),
    ],
)
def test_an_impossible_condition_is_refused(condition):
    with pytest.raises(ValueError, match="the shifts"):
        condition.check(n_values=1)


def test_a_prediction_and_its_range_move_towards_a_shifts_by_the_membership():
    model = ensemble((FarFromRows(1, 3), stack(weight=2, half_width=5)))
    rows = query([0, 2, 9])
    assert_allclose(model.predict(rows)[:, 0], [10, 15, 20])
    assert_allclose(model.ranges(rows, 0.9), [[9, 11], [12, 18], [15, 25]])


def test_in_two_shifts_the_last_one_predicts_and_the_range_holds_both():
    model = ensemble((FarFromRows(1, 3), stack(weight=2)), (UnseenValue(1, SEEN), stack(weight=3)))
    rows = query([[9, 0], [9, 7]])
    assert_allclose(model.predict(rows)[:, 0], [20, 30])
    assert_allclose(model.ranges(rows, 0.9), [[19, 21], [19, 31]])


def test_two_new_subjects_each_add_their_variance():
    model = ensemble(
        (UnseenValue(0, SEEN), stack(half_width=4)), (UnseenValue(1, SEEN), stack(half_width=7))
    )
    ranges = model.ranges(query([[0, 0], [5, 0], [0, 5], [5, 5]]), 0.9)
    # 8² is 4² + 7² − 1².
    assert_allclose(ranges, 10 + np.outer([1, 4, 7, 8], [-1, 1]))


def test_duplicates_pull_the_estimate_and_its_range_towards_their_target():
    model = ensemble(vote=DuplicateVote(prior=1.0, counts=np.array([2, 1])))
    rows = query([0, 0.01])
    assert_allclose(model.predict(rows)[:, 0], [(10 + 2 * 40) / 3, 10])
    assert_allclose(model.ranges(rows, 0.9), [[9, 30], [9, 11]])
