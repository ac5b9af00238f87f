import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

from farmetric.data.tables.encoded import EncodedRows
from farmetric.metric.likelihood.fit import Embedding
from farmetric.predictor.parts.neighbours.mean_metric import (
    as_metric,
    principal_projection,
    weighted_mean,
)

INPUTS = np.random.default_rng(0).normal(size=(60, 6))


def random_embedding(seed, n_inputs=6):
    rng = np.random.default_rng(seed)
    return Embedding(rng.random(n_inputs), rng.normal(size=(n_inputs, 2)))


def embed(embedding, inputs=INPUTS):
    return np.hstack([inputs * embedding.diagonal, inputs @ embedding.factor])


def test_a_weighted_mean_averages_the_squared_distances():
    first = random_embedding(1)
    second = random_embedding(2)
    mean = weighted_mean([first, second], np.array([3.0, 1.0]))
    expected = 0.75 * pdist(embed(first)) ** 2 + 0.25 * pdist(embed(second)) ** 2
    assert_allclose(pdist(embed(mean)) ** 2, expected)


def test_the_principal_projection_keeps_every_distance():
    embedding = random_embedding(1)
    projection = principal_projection(embedding, INPUTS)
    assert_allclose(pdist(INPUTS @ projection), pdist(embed(embedding)))


def test_wide_rows_of_low_rank_keep_their_distances_in_few_directions():
    inputs = INPUTS @ np.random.default_rng(1).normal(size=(6, 100))
    embedding = random_embedding(2, n_inputs=100)
    projection = principal_projection(embedding, inputs)
    assert projection.shape == (100, 6)
    assert_allclose(pdist(inputs @ projection), pdist(embed(embedding, inputs)))


def test_a_bounded_rank_keeps_the_directions_of_most_variance():
    embedding = random_embedding(1)
    points = INPUTS @ principal_projection(embedding, INPUTS, max_rank=2)
    eigenvalues = np.linalg.eigvalsh(np.cov(embed(embedding).T))
    assert_allclose(points.var(axis=0, ddof=1), eigenvalues[::-1][:2])


def test_the_metric_has_the_embeddings_distances_and_one_weight_for_each_column():
    embedding = random_embedding(1)
    columns = np.array([0, 1, 1, 1, 2, 2])
    metric = as_metric(embedding, EncodedRows(INPUTS, INPUTS, columns, columns))
    assert_allclose(pdist(metric.transform(INPUTS)), pdist(embed(embedding)), rtol=1e-5)
    assert_allclose(metric.weights**2, np.bincount(columns, embedding.metric_diagonal)[columns])
