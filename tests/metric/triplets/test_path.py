"""Test the regularisation path, from dense to sparse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from farmetric import FARM
from farmetric.metric.triplets.fit import TripletOptions, prepare_fit
from farmetric.metric.triplets.shards.sources import LocalSource
from farmetric.metric.triplets.solver.pruning import eliminate_groups
from farmetric.metric.triplets.supervision import Labels
from farmetric.numerics.threads import SERIAL
from tests import reference

X, Y = reference.planted(300, 12)


def supports(models):
    return [set(model.get_support(indices=True)) for model in models]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"solver": "paper"}, {"remine": False}], ids=str)
def test_the_default_path_runs_from_dense_through_the_planted_columns_to_one(options):
    template = FARM(random_state=0, **options)
    models = template.path(X, Y)
    kept = supports(models)
    assert all(later <= earlier for earlier, later in zip(kept, kept[1:], strict=False))  # noqa: RUF007
    assert len(kept[0]) > 2
    assert {1, 4} in kept
    assert kept[-1] in ({1}, {4})
    assert (np.diff([model.weight_alpha_ for model in models]) > 0).all()
    assert all(model.weight_alpha == model.weight_alpha_ for model in models)
    assert template.get_params() == FARM(random_state=0, **options).get_params()
    assert not hasattr(template, "n_features_in_")


def test_given_penalties_are_sorted_and_the_first_is_a_plain_fit():
    models = FARM(random_state=0).path(X, Y, [4e-3, 1e-4, 1e-3])
    assert [model.weight_alpha_ for model in models] == [1e-4, 1e-3, 4e-3]
    assert_allclose(models[0].transform(X), FARM(1e-4, random_state=0).fit(X, Y).transform(X))


def test_a_path_ends_with_a_warning_at_the_first_penalty_that_takes_every_weight():
    with pytest.warns(UserWarning, match="weight_alpha=100 "):
        models = FARM(random_state=0).path(X, Y, [1e-3, 100, 200])
    assert [model.weight_alpha_ for model in models] == [1e-3, 100]
    assert supports(models)[-1] in ({1}, {4})


@pytest.mark.parametrize("alphas", [[], [-1], [1e-3, np.nan]])
def test_bad_penalties_are_refused(alphas):
    with pytest.raises(ValueError, match="weight_alpha"):
        FARM().path(X, Y, alphas)


def test_a_solution_is_cut_down_to_its_best_columns():
    training = prepare_fit(LocalSource(X, SERIAL), Labels(Y), TripletOptions(weight_alpha=1e-5), 0)
    [solution] = training.path([1e-5])
    assert len(solution.state.weights) > 4
    assert eliminate_groups(solution, training.settings, 12) is solution
    assert eliminate_groups(solution, training.settings, 2).state.problem.inputs.tolist() == [1, 4]
