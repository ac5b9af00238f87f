"""A new part, metric learner or kind of target needs no change to the library."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score, brier_score_loss, r2_score

from farmetric import FARMClassifier, FARMRegressor, compact, evaluate, explain
from farmetric.data.tables import as_table
from farmetric.metric.adapter.supervision import SameClass
from farmetric.metric.learners import EuclideanLearner, MetricLearner, MetricLearners
from farmetric.metric.likelihood.fit import Embedding
from farmetric.predictor.fitting.stack import (
    StackFitter,
    fit_convex_weights,
    joint_prior,
    split_weights_by_part,
)
from farmetric.predictor.parts.base import Part, PartOutput
from farmetric.predictor.parts.learner import IndependentLearner
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Target
from farmetric.predictor.targets.scores import Scorer, Truth
from tests.estimators.samples import quick, two_of

X, Y = two_of(6, n_rows=240)


def stripe(rows):
    """Return which of two alternating stripes each row is in. They are too narrow for any curve."""
    return (rows.values[:, 0] * 200).astype(int) % 2


@dataclass(frozen=True, eq=False)
class Stripes(Part):
    name = "stripes"
    means: np.ndarray

    def predict(self, query):
        return PartOutput.of(self.means[stripe(query.rows), None], query.stored.target)

    def check(self, target, levels):
        assert self.means.shape == (2,)


class StripesLearner(IndependentLearner):
    key = "stripes"

    def fit(self, examples, fold):
        stripes = stripe(examples.rows.take(fold.train))
        totals = np.bincount(stripes, examples.target.outputs[fold.train, 0])
        return Stripes(totals / np.bincount(stripes))

    def refit(self, examples, fold_parts, pool):
        return Stripes(np.mean([part.means for part in fold_parts], axis=0))


class StripedRegressor(FARMRegressor):
    def _extra_learners(self):
        return (StripesLearner(),)


def test_a_new_part_is_stacked_refitted_and_explained():
    rows = X[:, :1]
    plain = quick(FARMRegressor).fit(rows, rows[:, 0])._record
    y = stripe(plain.encode(as_table(rows))) + 0.1 * X[:, 1]
    with pytest.warns(UserWarning, match="No column is more informative"):
        model = quick(StripedRegressor).fit(rows, y)
    assert model._record.ensemble.shares()["stripes"] > 0.9
    assert r2_score(y, model.predict(rows)) > 0.9
    assert model.path_["score"][0] > 0.9
    with warnings.catch_warnings(action="ignore"):
        why = explain(model, rows[:2])
    assert_allclose(why.baseline + why.contributions.sum(axis=1), y[:2], atol=0.3)


class LinearDiscriminant(MetricLearner):
    """Project the rows on the direction of a least-squares fit."""

    def learn(self, data, pool):
        outputs = data.target.outputs - data.target.outputs.mean(axis=0)
        direction = np.linalg.lstsq(data.inputs, outputs)[0]
        return Embedding(np.zeros(len(direction)), direction)


class DiscriminantClassifier(FARMClassifier):
    def _metric_learners(self):
        return MetricLearners((LinearDiscriminant(),), EuclideanLearner())


def test_a_new_metric_learner_places_the_rows():
    model = quick(DiscriminantClassifier, encoding="plain").fit(X, Y)
    new, truth = two_of(6, n_rows=500, seed=1)
    points = model.transform(new)
    assert abs(np.corrcoef(points[:, 0], new[:, 1] + new[:, 4])[0, 1]) > 0.99
    assert points[:, 1:].std() < 0.2 * points[:, 0].std()
    assert model.score(new, truth) > 0.95


@dataclass(frozen=True, eq=False)
class Tags(Target):
    """A row has any of ``n_tags`` tags. Its value has one bit for each."""

    task = "multi-label"
    estimator_name = "Tagger"
    has_classes = True
    has_ranges = False
    block_share = 0.1

    n_tags: int

    # What the parts learn.

    @property
    def n_outputs(self):
        return self.n_tags

    @property
    def outputs(self):
        return (self.values[:, None] >> np.arange(self.n_tags) & 1).astype(float)

    @property
    def links(self):
        return ("identity",)

    def link_of(self, n_outputs):
        return "identity"

    def average(self, indices, weights):
        return np.einsum("rn,rnt->rt", weights, self.outputs[indices])

    # Which rows are alike.

    @property
    def strata(self):
        return np.unique(self.values, return_inverse=True)[1]

    @property
    def classes(self):
        return self.strata

    @property
    def sampling_weights(self):
        return np.ones(len(self.values))

    def adapter_supervision(self):
        return SameClass(np.arange(len(self.values)), self.strata)

    def is_sorted(self, order):
        return bool((np.diff(self.values[order]) >= 0).all())

    # How predictions are made and scored.

    def stack_fitter(self):
        return TagStackFitter()

    def scorer(self):
        return TagScorer()

    def on_stack_scale(self, expected):
        return expected

    def with_duplicates(self, predictions, prior, neighbours, counts):
        total = prior + counts.sum(axis=1, keepdims=True)
        return (prior * predictions + self.average(neighbours, counts)) / total

    def losses(self, predictions):
        return self.divergences(self.outputs, predictions)

    def divergences(self, predictions, others):
        return np.mean((predictions - others) ** 2, axis=1)

    def score(self, predictions):
        return 1 - self.mean_loss(predictions)

    # What the user gives and gets.

    def for_rows(self, y, weights):
        return replace(self, values=y, weights=weights)

    def values_as_given(self, rows):
        return self.values[rows]

    def group_means(self, groups, chosen):
        return np.bincount(groups, self.outputs[:, 0])[chosen] / np.bincount(groups)[chosen], "0"

    def output_columns(self, predictions, ranges, positive=None, threshold=None):
        columns = {"prediction": (predictions > 0.5) @ 2 ** np.arange(self.n_tags)}
        return columns | {f"tag_{tag}": column for tag, column in enumerate(predictions.T)}


class TagStack(Stack):
    def predict(self, evidence, target, query):
        return self.scores(evidence).clip(0, 1)


class TagStackFitter(StackFitter):
    def fit(self, terms, priors, truth, n_rows):
        weights, _ = fit_convex_weights(terms, truth, joint_prior(priors))
        return TagStack(split_weights_by_part(weights, priors))


class TagScorer(Scorer):
    def read_truth(self, target, y, weights):
        return Truth(y @ 2 ** np.arange(target.n_tags), weights)

    def measures(self, predictions, truth):
        tags = truth.values[:, None] >> np.arange(predictions.shape[1]) & 1
        squared_errors = np.mean((predictions - tags) ** 2, axis=1)
        is_exact = ((predictions > 0.5) == tags).all(axis=1)
        return {
            "brier": np.average(squared_errors, weights=truth.weights),
            "exact_match": np.average(is_exact, weights=truth.weights),
        }

    def trivial_guess(self, target):
        return np.average(target.outputs, axis=0, weights=target.weights)


class Tagger(FARMRegressor):
    def _target(self, y, weights):
        return Tags(y @ 2 ** np.arange(y.shape[1]), weights, y.shape[1])

    def predict(self, X):
        return self._predict(X).frame()


def tagged(n_rows, seed):
    rows = np.random.default_rng(seed).normal(size=(n_rows, 6))
    return rows, np.column_stack([rows[:, 0] > 0, rows[:, 1] > 0.5, rows[:, 0] + rows[:, 2] > 0])


@pytest.fixture(scope="module")
def tagger():
    # LightGBM has no objective for several outputs of this link.
    return quick(Tagger, trees=False).fit(*tagged(600, seed=0))


def test_a_new_kind_of_target_is_fitted_and_predicted(tagger):
    new, tags = tagged(500, seed=1)
    predicted = tagger.predict(new)
    assert list(predicted) == ["prediction", "tag_0", "tag_1", "tag_2"]
    assert np.mean(predicted["prediction"] == tags @ [1, 2, 4]) > 0.85
    assert tagger.get_support(indices=True).tolist() == [0, 1, 2]
    assert tagger.novelty(new).max() <= 1


def test_a_new_kind_of_target_is_evaluated(tagger):
    new, tags = tagged(500, seed=1)
    weights = np.arange(500) % 3
    result = evaluate(tagger, new, tags, sample_weight=weights, by=["a", "b"] * 250)
    probabilities = tagger.predict(new).filter(like="tag_").to_numpy()
    expected = {
        "brier": brier_score_loss(
            tags.ravel(), probabilities.ravel(), sample_weight=weights.repeat(3)
        ),
        "exact_match": accuracy_score(tags, probabilities > 0.5, sample_weight=weights),
    }
    assert result.scores.loc["FARM"].to_dict() == pytest.approx(expected)
    assert result.scores.loc["mean", "brier"] == pytest.approx(0.24, abs=0.01)
    assert result.headline == "brier"
    assert result.beats == {"mean": True}
    assert result.confusion is None
    assert result.predictions["label"].tolist() == (tags @ [1, 2, 4]).tolist()
    assert result.subgroups["n_rows"].tolist() == [250, 250]


def test_a_new_kind_of_target_is_refused_by_compact(tagger):
    with pytest.raises(ValueError, match=r"classification and regression.*target is multi-label"):
        compact(tagger)


@pytest.mark.parametrize("metric", ["triplets", "likelihood", "euclidean"])
def test_only_a_learned_metric_stretches_the_direction_that_matters(metric, shipped):
    model = quick(FARMClassifier, metric=metric).fit(X, Y)
    origin, along, across = model.transform([[0] * 6, [0, 1, 0, 0, 1, 0], [0, 1, 0, 0, -1, 0]])
    stretch = np.linalg.norm(along - origin) / np.linalg.norm(across - origin)
    if metric == "euclidean":
        assert stretch == pytest.approx(1, abs=1e-3)
    else:
        assert stretch > 1.5


def test_triplets_are_refused_for_a_number():
    with pytest.raises(ValueError, match="needs classes"):
        quick(FARMRegressor, metric="triplets").fit(X, X[:, 0])
