"""`add_rows` loses no new row, and does not store a copied one twice."""

import warnings
from copy import copy

import numpy as np
import pandas as pd
import pytest

from farmetric import FARMClassifier, FARMRegressor, TableWarning
from tests.estimators.samples import linear, quick


def n_added(model, X, y, **options):
    return len(copy(model).add_rows(X, y, relearn=False, **options).row_ids_) - len(model.row_ids_)


def with_ids(ids):
    X, y = linear(120)
    X = X.assign(country="NZ").set_axis(pd.Index(ids, name="patient"))
    model = quick(FARMRegressor, max_features=2, trees=False).fit(X, y)
    assert not model.columns_.loc["n0", "kept"]
    return model, X, y


def test_a_unique_id_that_returns_with_other_cells_needs_a_decision():
    model, X, y = with_ids([f"P-{row}" for row in range(120)])
    with warnings.catch_warnings(action="error"):
        assert n_added(model, X[::7], y[::7]) == 0
    changes = [{"a": 0.5}, {"n0": 0.5}, {"country": "FR"}]
    for rows, targets in [(X[:3].assign(**each), y[:3]) for each in changes] + [(X[:3], y[3:6])]:
        with pytest.raises(ValueError, match=r"3 new rows: 'P-0'.*existing="):
            n_added(model, rows, targets)
        with pytest.warns(TableWarning) as caught:
            assert n_added(model, rows, targets, existing="skip") == 0
        assert "Skipped 3 rows" in str(caught[-1].message)
        assert n_added(model, rows, targets, existing="keep") == 3
        assert n_added(model, rows, targets, existing="replace") == 0


def test_a_subject_gains_every_row_that_differs_and_keeps_its_history():
    model, X, y = with_ids([f"P-{row % 30}" for row in range(120)])
    assert n_added(model, X[:40], y[:40]) == 0
    assert n_added(model, X[:40].assign(n0=X["n1"][:40].to_numpy()), y[:40]) == 40
    assert n_added(model, X[:40], y[:40] + (np.arange(40) < 5)) == 5
    with pytest.raises(ValueError, match="would delete all 4 rows of 'P-0'"):
        n_added(model, X[:1], [0], existing="replace")
    with pytest.raises(ValueError, match="cannot be compared"):
        n_added(model, X[["a", "b"]], y)


@pytest.mark.parametrize("seed", range(5))
def test_without_ids_natural_duplicates_are_added_and_a_copied_table_is_not(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.choice(list("uvw"), 400) for name in ("plan", "town")})
    y = (rng.random(400) < np.where(X["plan"] == "u", 0.8, 0.2)).astype(int)
    model = quick(FARMClassifier, trees=False).fit(X[:200], y[:200])
    for count in 1, 2, 10, 200:
        new = X[200 : 200 + count].reset_index(drop=True)
        assert n_added(model, new, y[200 : 200 + count]) == count
    assert n_added(model, X[:200], y[:200]) == 0


@pytest.mark.parametrize("counter", [None, "Unnamed: 0", "index"])
def test_row_counters_are_no_ids_and_are_never_reused(counter):
    X, y = linear(160)

    def numbered(rows):
        table = X[rows].reset_index(drop=True)
        return table if counter is None else table.reset_index(names=counter)

    model = quick(FARMRegressor, trees=False).fit(numbered(slice(120)), y[:120])
    model.remove_rows(119, relearn=False)
    model.add_rows(numbered(slice(100, 160)), y[100:], relearn=False)
    assert list(model.row_ids_) == [*range(119), *range(120, 161)]
    with pytest.warns(TableWarning, match="replace no stored row"):
        assert n_added(model, numbered(slice(5)), y[:5] + 1, existing="replace") == 5


def test_a_left_out_column_may_hold_lists():
    X, y = linear(100)
    X["tags"] = [["a", {"row": row}] for row in range(100)]
    X.index = pd.Index([f"P-{row}" for row in range(100)], name="patient")
    model = quick(FARMRegressor, column_kinds={"tags": "id"}, trees=False).fit(X, y)
    assert n_added(model, X, y) == 0
