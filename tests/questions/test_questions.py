"""Suspect targets, segments and counterfactuals."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score, average_precision_score

import farmetric
from farmetric import counterfactuals, segments, suspects
from farmetric.questions.segments.conditions import Conditions, conditions_of, packed
from farmetric.questions.segments.rules import Rule, find_rule
from tests import loans
from tests.loans import DEBTS, N_TRAIN, TOWN

X, TARGETS = loans.table()
RNG = np.random.default_rng(0)
GROUPS = RNG.integers(4, size=600)
PLANTED = np.c_[6 * np.eye(4)[GROUPS], np.zeros((600, 40))] + RNG.normal(size=(600, 44))


@pytest.mark.parametrize("is_number", [False, True])
def test_planted_errors_come_first(is_number):
    is_wrong = np.arange(300) % 20 == 0
    y = np.where(is_wrong, (GROUPS[:300] + 2) % 4, GROUPS[:300])
    # Names in another order than their first appearance, and uneven weights, must not matter.
    names = np.array([*"dbca"])
    model = (
        farmetric.FARMRegressor() if is_number else farmetric.FARMClassifier(class_weight={"a": 50})
    )
    given = y + PLANTED[:300, 9] / 20 if is_number else names[y]
    found = suspects(model.set_params(random_state=0).fit(PLANTED[:300, :4], given))
    assert average_precision_score(is_wrong[found["id"]], found["doubt"]) > 0.9
    assert_array_equal(found["given"], given[found.index])
    first = found.iloc[0]
    truth = GROUPS[first["id"]]
    assert first["expected"] == (pytest.approx(truth, abs=0.6) if is_number else names[truth])
    assert set(GROUPS[first["neighbors"]]) == {truth}
    assert found["neighbors"].iloc[-1] == [] or is_number


def test_a_copy_does_not_vouch_for_its_original_and_added_rows_are_named():
    y = np.where(np.arange(150) == 5, (GROUPS[5] + 1) % 4, GROUPS[:150])
    model = farmetric.FARMClassifier(random_state=0).fit(
        np.tile(PLANTED[:150, :4], (2, 1)), np.tile(y, 2)
    )
    assert set(suspects(model, 2)["id"]) == {5, 155}
    model.add_rows(PLANTED[150:153, :4], (GROUPS[150:153] + np.array([1, 0, 0])) % 4, relearn=False)
    with pytest.warns(farmetric.TableWarning, match="3 of the 303 rows were not held out"):
        assert set(suspects(model, 3)["id"]) == {5, 155, 300}


@pytest.mark.slow
def test_planted_groups_are_found_among_noise_and_new_rows_assigned(shipped):
    y = GROUPS + PLANTED[:, -1]
    found = segments(farmetric.FARMRegressor(random_state=0).fit(PLANTED[:500, :-1], y[:500]))
    assert adjusted_rand_score(GROUPS, np.r_[found.labels, found.assign(PLANTED[500:, :-1])]) > 0.9
    assert_allclose(found.summary["mean"], pd.Series(y[:500]).groupby(found.labels).mean())
    assert found.summary["mean"].is_monotonic_decreasing
    assert found.labels[found.summary["typical"]].tolist() == [0, 1, 2, 3]
    assert found.summary["rule"][0].startswith("x3 at least ")


def meets(rule, rows):
    """A plain reading of a rule's words."""
    mask = np.ones(len(rows), bool)
    for clause in rule.split(" and "):
        name, verb, value = re.fullmatch(
            r"(.+?) (under|at least|before|from|=|is not|is) (.+)", clause
        ).groups()
        cells = rows[name.strip("'")]
        if value.endswith("missing"):
            mask &= cells.isna() == (verb == "is")
        elif verb in ("=", "is not"):
            values = [text.strip("'") for text in re.split(", | or ", value)]
            mask &= cells.notna() & (cells.isin(values) == (verb == "="))
        else:
            value = pd.Timestamp(value) if verb in ("before", "from") else float(value)
            mask &= cells < value if verb in ("under", "before") else cells >= value
    return np.asarray(mask)


@pytest.mark.parametrize("count", [2, 5, 12])
def test_a_rule_fits_as_well_as_it_says(count):
    found = segments(loans.full("number"), count)
    assert_array_equal(found.summary["size"], np.bincount(found.labels))
    assert_array_equal(found.assign(X[:N_TRAIN]), found.labels)
    for segment, line in found.summary.iterrows():
        if not line["rule"]:
            assert np.isnan(line["precision"])
            continue
        met, members = meets(line["rule"], X[:N_TRAIN]), found.labels == segment
        assert (line["precision"], line["recall"]) == pytest.approx(
            (members[met].mean(), met[members].mean())
        ), line["rule"]


@pytest.mark.parametrize(
    ("task", "want"), [("two", "it's good"), ("three", 1), ("number", (None, -1500))]
)
def test_counterfactuals_are_valid_familiar_real_and_different(task, want):
    model, new = loans.full(task), loans.new_rows()
    guesses = model.predict(new)
    new = new[guesses > 0 if task == "number" else guesses != want][:8]
    found = counterfactuals(
        model, new, want, fixed=TOWN, increase_only=["income", "opened"], decrease_only=DEBTS
    )
    kept = list(model.feature_names_in_[model.get_support()])
    assert list(found["query"].unique()) == list(new["loan_id"])
    again = model.predict(found[kept])
    assert (again <= -1500).all() if task == "number" else (again == want).all()
    assert_allclose(
        found["prediction"], again, rtol=1e-4
    ) if task == "number" else assert_array_equal(found["prediction"], again)
    assert model.novelty(found[kept]).max() <= 0.99
    before, after = (
        x[kept].astype(object).reset_index(drop=True) for x in (new.iloc[found.index], found)
    )
    changed = (before != after) & ~(before.isna() & after.isna())
    assert_array_equal(changed.sum(axis=1), found["n_changes"])
    assert not changed[TOWN].any()
    for name, sign in ("income", 1), ("opened", 1), (DEBTS, -1):
        rises = (after[name][changed[name]] > before[name][changed[name]]).tolist()
        assert set(rises) <= {sign > 0}
    assert all(
        after[name][changed[name]].isin(X[name][:N_TRAIN].dropna().astype(object)).all()
        for name in kept
    )
    assert (after[DEBTS][changed[DEBTS]] != -9).all()
    assert found[DEBTS].dtype.kind == "i"
    for _, lines in changed.groupby(found.index.to_numpy()):
        assert not lines.duplicated().any()
        assert lines.sum(axis=1).is_monotonic_increasing
    assert "not causal" in found.attrs["notes"][0]


def test_one_change_is_found_where_one_will_do():
    model, new = loans.full("two"), loans.new_rows()
    new = new[
        (model.predict(new) == "bad")
        & (model.predict(cured := new.assign(owner="Yes")) != "bad")
        & (model.novelty(cured) < 0.95)
    ]
    assert set(counterfactuals(model, new, "it's good", n=1)["n_changes"]) == {1}


def test_it_says_where_there_is_none_and_where_none_is_needed():
    model, row = loans.full("number"), loans.new_rows().iloc[0].to_dict()
    with pytest.warns(
        farmetric.TableWarning, match="No counterfactual was found for 1 of 1 rows: 'L-7400'"
    ):
        assert counterfactuals(model, row, (1e9, None)).empty
    with pytest.warns(farmetric.TableWarning, match="desired prediction: 'L-7400'"):
        assert counterfactuals(model, row, (None, 1e9))["n_changes"].tolist() == [0]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m: counterfactuals(m, X[:1], 5), "must be a range"),
        (lambda m: counterfactuals(m, X[:1], (None, None)), "needs at least one bound"),
        (lambda m: counterfactuals(m, X[:1], (0, 1), ["nope"]), "no column 'nope'"),
        (lambda m: counterfactuals(m, X[:1], (0, 1), X.columns), "Every column"),
        (lambda m: counterfactuals(loans.full("two"), X[:1], "good"), "no class 'good'"),
        (lambda m: counterfactuals(loans.small("two"), X[:1], "bad"), "pass the full model"),
        (lambda m: suspects(m, 0), "positive integer"),
        (lambda m: segments(m, 2.5), "from 1 to 100"),
        (lambda m: segments(clone(m)), "not fitted"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ask(loans.full("number"))


def test_a_group_of_nearly_all_the_rows_gets_a_rule():
    members = (X[TOWN][:N_TRAIN] != "Lonelyville").to_numpy()
    conditions = [Conditions(TOWN, "town is not", ["Lonelyville"], packed(members)[None])]
    assert find_rule(conditions, members) == Rule("town is not Lonelyville", 1, 1)


def test_a_tighter_bound_replaces_the_earlier_clause_on_its_column():
    kinds_of_rows = pd.DataFrame(
        [
            (10, True, False, 900),
            (25, True, True, 10),
            (25, True, False, 25),
            (50, True, True, 40),
            (50, False, False, 300),
        ],
        columns=["age", "is_north", "is_member", "count"],
    )
    rows = kinds_of_rows.loc[kinds_of_rows.index.repeat(kinds_of_rows["count"])]
    age = rows["age"].to_numpy()
    is_north = rows["is_north"].to_numpy()
    members = rows["is_member"].to_numpy()
    # Alone, the bound of 18 is the best clause. That of 30 is better only within the north.
    conditions = [
        Conditions("age", "age at least", ["18"], packed(age >= 18)[None]),
        Conditions("age", "age at least", ["30"], packed(age >= 30)[None]),
        Conditions("town", "town is", ["north"], packed(is_north)[None]),
    ]
    assert find_rule(conditions, members).text == "town is north and age at least 30"


def test_a_rule_can_part_zero_from_the_rest():
    debts = np.where(np.arange(600) % 12, 0, 150 + 40 * np.arange(600))
    model = farmetric.FARMMetric(random_state=0).fit(
        pd.DataFrame({"debts": debts, "x": PLANTED[:, 9]}), debts > 0
    )
    conditions = conditions_of(model._record)
    assert find_rule(conditions, debts > 0) == Rule("debts at least 150", 1, 1)
