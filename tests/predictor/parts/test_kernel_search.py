from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from farmetric.data.tables import as_table, fit_encoding, infer_schema
from farmetric.data.tables.encoded import EncodedRows
from farmetric.metric.likelihood.fit import Embedding
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.parts.effects.basis import TermChooser
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.parts.neighbours import kernel_search
from farmetric.predictor.parts.neighbours.mean_metric import as_metric
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.query import Neighbourhood
from farmetric.predictor.targets import Numbers
from farmetric.search.index import Index

START = kernel_search.INITIAL_POINT


def one_fold(noise):
    """Return the queries and the targets of held-out rows of a smooth surface with this noise."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (300, 2))
    target = Numbers.of(np.sin(2 * X.sum(axis=1)) + rng.normal(0, noise, 300), np.ones(300))
    table = as_table(pd.DataFrame(X, columns=["x", "y"]))
    encoding = fit_encoding(table, infer_schema(table, np.zeros(300, int))).with_levels()
    rows = EncodedRows.of(table, encoding, encoding)
    train, held_out = np.split(np.arange(300), [200])

    terms = TermChooser().choose(rows.values, encoding, 1)
    no_effects = Effects(terms, np.zeros((len(terms.knots), 1)), np.ones(1), "identity")
    kernel = kernel_search.initial_kernel(12, target)
    part = Neighbours.without_rows(kernel, no_effects).extended(rows, target)
    metric = as_metric(Embedding(np.full(2, 3.0), np.zeros((2, 0))), rows)
    index = Index(metric.transform(rows.inputs, dtype=np.float32), train)
    query = Neighbourhood(metric, index, target).query(rows.take(held_out), 12, SERIAL)
    return [(part, query)], target.take(held_out)


def test_the_search_lowers_the_error_and_tells_a_noisy_target_from_a_smooth_one():
    kernels = []
    for noise in (0, 0.7):
        queries, truth = one_fold(noise)
        point, error = kernel_search.search(queries, truth, START, 30)
        assert error < kernel_search.squared_error(queries, truth, START)
        # The search caches distances, and this call does not.
        assert error == kernel_search.squared_error(queries, truth, point)
        kernels.append(kernel_search.kernel_at(point, 12))
    smooth, noisy = kernels
    assert smooth.power > 1.7
    assert smooth.noise < noisy.noise / 10


def test_with_one_trial_the_search_stays_at_its_start():
    point, _ = kernel_search.search(*one_fold(0.1), START, 1)
    assert point.tolist() == START.tolist()


@pytest.mark.parametrize(
    ("wanted", "n_eligible", "expected"), [("auto", 99, 48), ("auto", 9, 9), (5, 9, 5)]
)
def test_a_kernel_has_no_more_neighbours_than_there_are_weighted_rows(wanted, n_eligible, expected):
    target = Numbers.of(np.arange(100.0), np.ones(100))
    target = replace(target, weights=1.0 * (np.arange(100) < n_eligible))
    assert kernel_search.initial_kernel(wanted, target).n_neighbors == expected
