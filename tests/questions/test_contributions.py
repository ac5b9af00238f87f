from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from farmetric import FARMRegressor, TableWarning, explain, similar
from farmetric._core.effort import Effort
from farmetric.questions.explain import shapley
from farmetric.questions.explain.reasons import break_down
from tests.efforts import current_effort, keeping_all

RNG = np.random.default_rng(0)
X = RNG.normal(size=(303, 3))
SIGNAL = X[:, 0] * X[:, 1] + X[:, 2] + X[:, 0]


def enumerated(output, row, background):
    """By the definition: the mean gain over every order, with whole rows put to the model."""
    values = np.zeros(len(row))
    for order in permutations(range(len(row))):
        mixed = background.copy()
        for column in order:
            before, mixed[:, column] = output(mixed).mean(), row[column]
            values[column] += output(mixed).mean() - before
    return values / len(list(permutations(row)))


@pytest.mark.parametrize("task", ["two", "three", "number"])
def test_contributions_are_the_shapley_values_of_the_real_output(quick, task):
    if task == "number":
        model = FARMRegressor(cv=2, random_state=0, n_jobs=1).fit(X[:300], SIGNAL[:300])
        output, label = model.predict, None
    else:
        y = np.digitize(SIGNAL, [0] if task == "two" else [-1, 1])
        model, label = keeping_all(quick()).fit(X[:300], y[:300]), None if task == "two" else "1"

        def output(rows):
            return model.predict_proba(rows)[:, 1]

    why, background = (
        explain(model, X[300:], label=label),
        X[shapley.background_rows(model._record, current_effort())],
    )
    expected = [enumerated(output, row, background) for row in X[300:]]
    assert_allclose(why.contributions, expected, atol=1e-3)
    assert_allclose(why.baseline, output(background).mean())
    assert_allclose(
        why.baseline + why.contributions.sum(axis=1), output(X[300:]), atol=1e-11, rtol=1e-10
    )


def test_sampled_values_are_exact_for_pairs_and_near_the_others():
    background, row = X[:40], X[300]
    differences = sparse.csr_array(background != row)

    def sampled(output):
        def mixtures(others, chosen):
            mask = chosen(np.arange(len(others))[:, None], np.arange(3)[None])
            return output(np.where(mask, row, background[others]))

        return shapley.sampled(
            differences, output(background), *output(row[None]), mixtures, Effort()
        )

    for output, tolerance in (
        (lambda x: x[:, 0] * x[:, 1] + x[:, 2], 1e-12),
        (lambda x: np.tanh(x.prod(axis=1) + x[:, 0]), 0.03),
    ):
        assert_allclose(sampled(output), enumerated(output, row, background), atol=tolerance)


def test_among_several_classes_they_are_for_the_predicted_one(model, people):
    why = explain(model, people[0][240:250])
    assert why.summary["label"].equals(why.summary["prediction"])
    assert_allclose(why.baseline + why.contributions.sum(axis=1), why.summary["probability"])
    with pytest.raises(ValueError, match=r"no class 'd'. The classes are 'a', 'b', 'c'"):
        explain(model, people[0][240:250], label="d")


def test_they_are_of_the_rows_as_they_were_when_explained(quick):
    model, rows = keeping_all(quick()).fit(X[:300], SIGNAL[:300] > 0), X[300:].copy()
    why = explain(model, rows)
    rows[:] = 0
    assert why.contributions.equals(explain(model, X[300:]).contributions)


def test_the_lesser_columns_are_summed_so_that_a_story_adds_up(quick):
    rows = np.random.default_rng(1).normal(size=(201, 9))
    model = keeping_all(quick()).fit(rows[:200], rows[:200].sum(axis=1) > 0)
    why = explain(model, rows[200:])
    story = break_down(why, 0, 3)
    assert story.reasons[-1].name == "6 other columns"
    total = 100 * why.baseline[0] + sum(reason.size for reason in story.reasons)
    assert total == pytest.approx(100 * model.predict_proba(rows[200:])[0, 1])


@pytest.mark.parametrize("ask", [explain, similar])
def test_a_training_row_is_not_its_own_evidence_without_a_word(quick, ask, recwarn):
    names = [f"c{i}" for i in range(303)]
    for frame in pd.DataFrame(X).add_prefix("x"), pd.DataFrame(X > 0).add_prefix("x"):
        model = quick().fit(frame.assign(id=names)[:300], SIGNAL[:300] > 0)
        ask(model, frame.assign(id=names)[300:])
        assert not recwarn
        with pytest.warns(TableWarning, match="equal a training row: 'c299'\\."):
            ask(model, frame.assign(id=names)[299:])
