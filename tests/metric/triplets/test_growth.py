"""A long table is fitted on a sample that grows only while held-out rows gain."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from farmetric import FARM
from farmetric.metric.triplets.shards.assignment import assign_to_shards
from farmetric.metric.triplets.shards.plan import ShardPlan
from farmetric.metric.triplets.solver import alternation


@pytest.fixture
def largest_sample(monkeypatch):
    """Give a function that fits, and returns the most shards that were built at once."""
    sizes = []
    build = ShardPlan.build

    def counting_build(plan, which):
        sizes.append(len(plan.shard_rows[which]))
        return build(plan, which)

    def fit(X, y, **settings):
        FARM(random_state=0, **settings).fit(X, y)
        return max(sizes)

    monkeypatch.setattr(ShardPlan, "build", counting_build)
    return fit


def simple(n_rows):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 2
    return rng.normal(size=(n_rows, 6)) + np.outer(y, [1, 1, 0, 0, 0, 0]), y


def test_a_simple_metric_reads_few_shards(shard_rows, largest_sample):
    shard_rows(1000)
    assert largest_sample(*simple(64_000)) == 4


def test_a_metric_with_many_parameters_reads_more(shard_rows, largest_sample):
    shard_rows(300)
    rng = np.random.default_rng(0)
    y = np.arange(12_000) % 10
    # Every column holds a little, and strong correlated noise has to be learned and removed.
    X = 0.35 * rng.normal(size=(10, 60))[y] + rng.normal(size=(len(y), 60))
    X += rng.normal(size=(len(y), 20)) @ rng.normal(size=(20, 60))
    assert largest_sample(X, y) > 4


def test_many_small_classes_are_all_read(shard_rows, largest_sample):
    shard_rows(500)
    X, _ = simple(8000)
    y = np.arange(8000) % 100
    X[:, :2] += np.column_stack(np.divmod(y, 10))
    assert largest_sample(X, y) == 16


def test_fixed_triplets_come_from_all_the_rows(shard_rows, largest_sample):
    shard_rows(500)
    assert largest_sample(*simple(8000), remine=False) == 16


def test_a_missing_value_is_refused_in_a_row_that_is_never_sampled(shard_rows):
    shard_rows(500)
    X, y = simple(20_000)
    X[assign_to_shards(y, np.random.default_rng(0))[20][0], 3] = np.nan
    with pytest.raises(ValueError, match="Column 3 contains NaN"):
        FARM(random_state=0).fit(X, y)


def test_the_first_shards_hold_all_of_a_rare_class():
    labels = np.repeat([0, 1], [499_600, 400])
    first_rows = np.concatenate(assign_to_shards(labels, np.random.default_rng(0))[:4])
    assert len(set(first_rows[labels[first_rows] == 1])) == 400


def test_too_few_rounds_to_grow_are_a_warning(shard_rows):
    shard_rows(500)
    X, y = simple(2000)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        FARM(max_iter=2, random_state=0).fit(X[:, :2], y)


def test_a_collapse_on_the_larger_sample_keeps_the_smaller_fit(shard_rows, monkeypatch):
    shard_rows(500)

    def collapses_when_grown(update):
        return len(update.state.problem.shards) > 1

    monkeypatch.setattr(alternation, "_has_collapsed", collapses_when_grown)
    assert FARM(random_state=0).fit(*simple(2000)).get_support(indices=True).tolist() == [0, 1]
