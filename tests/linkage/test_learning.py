"""Test the numerical parts of record linkage against plain references and outside solvers."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from scipy.cluster import hierarchy
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

from farmetric.linkage.candidates import Candidates
from farmetric.linkage.decisions import Decider, average_linkage
from farmetric.linkage.labels import PairLabels
from farmetric.linkage.learning.context import Context
from farmetric.linkage.learning.examples import labelled_examples
from farmetric.linkage.learning.logistic import fit_logistic
from farmetric.linkage.learning.triplets import DistanceLearner
from farmetric.metric.triplets.losses import SmoothHinge
from farmetric.numerics.fista import StoppingRule


def labels_of(n_records, *triples):
    first, second, is_match = np.array(triples, int).reshape(-1, 3).T
    return PairLabels(first, second, is_match == 1, n_records)


def within_table(n_records, pairs):
    return Candidates(*np.array(sorted(pairs), np.int32).T, n_records, n_records, per_record=20)


@pytest.mark.parametrize("seed", range(10))
def test_average_linkage_gives_the_clusters_of_scipy(seed):
    rng = np.random.default_rng(seed)
    first, second = np.triu_indices(60, 1)
    probabilities = rng.random(len(first)) * (rng.random(len(first)) < 0.1 + 0.08 * seed)
    graph = sparse.coo_array((probabilities, (first, second)), (60, 60))
    graph.eliminate_zeros()
    clusters = average_linkage(graph, np.zeros(60), labels_of(60), threshold=0.4)
    expected = hierarchy.fcluster(hierarchy.linkage(1 - probabilities, "average"), 0.6, "distance")
    assert adjusted_rand_score(clusters, expected) == 1
    assert 1 < len(set(clusters)) < 60


def test_one_pair_does_not_chain_two_entities_unless_it_is_labelled():
    candidates = within_table(6, [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (3, 5), (4, 5)])
    probabilities = np.array([1, 1, 1, 0.9, 1, 1, 1], np.float32)

    def entities(*triples):
        return Decider().decide(candidates, probabilities, labels_of(6, *triples)).entities.tolist()

    assert entities() == [0, 0, 0, 3, 3, 3]
    joined = entities((0, 5, 1))
    assert joined[0] == joined[5]
    split = entities((3, 5, 0))
    assert split[3] != split[5]


def test_one_pair_does_not_chain_two_entities_that_outnumber_their_candidates():
    cliques = [(a, b) for start in (0, 30) for a, b in combinations(range(start, start + 30), 2)]
    candidates = within_table(60, [*cliques, (0, 59)])
    probabilities = np.where(candidates.second - candidates.first == 59, 0.9, 1)
    entities = Decider().decide(candidates, probabilities, labels_of(60)).entities
    assert entities.tolist() == [0] * 30 + [30] * 30


def test_margins_are_measured_against_each_records_best_other_candidate():
    rng = np.random.default_rng(0)
    pairs = {tuple(sorted(rng.choice(30, 2, replace=False))) for _ in range(60)}
    candidates = within_table(30, pairs)
    distances = rng.random(len(pairs)).astype(np.float32).round(1)

    def margin(pair, record):
        is_other = (candidates.ends == record).any(axis=0) & (np.arange(len(pairs)) != pair)
        return distances[is_other].min(initial=1) - distances[pair]

    expected = [[margin(*each) for each in enumerate(ends)] for ends in candidates.ends]
    assert_allclose(Context.of(candidates, distances, distances).margins, expected, atol=1e-6)


def test_the_matches_of_matches_become_candidates():
    candidates = within_table(5, [(0, 1), (1, 2), (2, 3), (3, 4)])
    more = candidates.with_matches_of_matches(np.array([0.9, 0.9, 0.1, 0.9]))
    assert more.ends.T.tolist() == [[0, 1], [0, 2], [1, 2], [2, 3], [3, 4]]


def test_the_logistic_regression_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(200, 4))
    targets = design @ [3, -1, 0, 0] + rng.logistic(size=200) > 0
    weights = rng.random(200)
    expected = LogisticRegression(C=4, fit_intercept=False, tol=1e-10).fit(design, targets, weights)
    actual = fit_logistic(design, targets, np.full(4, 2.0), weights=weights, tolerance=1e-12)
    assert_allclose(actual, expected.coef_[0], atol=1e-4)


def test_the_weights_minimise_the_papers_objective_and_drop_useless_views():
    differences = np.random.default_rng(0).normal([0.4, 0.2, 0, -0.1], 0.3, (500, 4))
    learner = DistanceLearner(weight_alpha=0.01, stopping=StoppingRule(2000, 1e-12))

    def objective(weights):
        losses, _ = SmoothHinge().value_and_slope(differences @ weights**2)
        return losses.mean() + 0.01 * weights.sum()

    expected = optimize.minimize(objective, np.ones(4), bounds=[(0, None)] * 4, tol=1e-12)
    squares = learner.solve(differences)
    assert_allclose(squares**0.5, expected.x, atol=1e-2)
    assert squares[0] > squares[1] > squares[3] == 0


@pytest.mark.parametrize(("n_listed", "is_complete"), [(4, True), (1, False)])
def test_unlisted_pairs_count_as_non_matches_only_if_the_listed_seem_complete(
    n_listed, is_complete
):
    # Each of 50 records has four sure matches, and a doubtful fifth candidate.
    first = np.repeat(np.arange(50), 5)
    candidates = Candidates(first, np.arange(50, 300), 50, 300, per_record=10)
    rank = np.arange(250) % 5
    probabilities = np.where(rank < 4, 0.999, 0.5)
    listed = candidates.ends[:, rank < n_listed]
    labels = PairLabels(*listed, np.ones(listed.shape[1], bool), 300)
    examples = labelled_examples(candidates, labels, probabilities, np.random.default_rng(0))
    n_non_matches = examples.weights @ (1 - examples.targets)
    assert n_non_matches == pytest.approx(50 if is_complete else 0, abs=5)
