import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from farmetric.data.tables import as_table, fit_encoding, infer_schema
from farmetric.data.tables.encoded import EncodedRows
from farmetric.search.index import Index
from tests.estimators.samples import mixed_frame

FRAME = mixed_frame(200)[0].drop(columns=["patient_id", "country"])
FRAME["shop"] = [f"shop {i % 70}" for i in range(200)]
SPARSE = sparse.random_array((200, 6), density=0.4, random_state=0, format="csr")


def dense(rows):
    return rows.toarray() if sparse.issparse(rows) else rows


@pytest.mark.parametrize("X", [FRAME, SPARSE], ids=["frame", "sparse"])
def test_mixing_encoded_rows_is_encoding_mixed_rows(X):
    table = as_table(X)
    schema = infer_schema(table, np.zeros(200, int))
    plain = fit_encoding(table, schema)
    encoding = fit_encoding(table, schema, "both", known=plain)
    rows = EncodedRows.of(table, encoding, plain.with_levels())
    assert_array_equal(dense(rows.inputs), dense(encoding.transform(table)))

    mask = np.random.default_rng(0).random((100, X.shape[1])) < 0.5
    first = rows.take(slice(100))
    second = rows.take(slice(100, 200))
    mixed = first.mixed(second, lambda i, column: mask[i, column])
    halves = np.s_[:100, 100:]
    ours, theirs = (pd.DataFrame(dense(X[half])).reset_index(drop=True) for half in halves)
    cells = ours.mask(mask, theirs)
    expected = EncodedRows.of(as_table(cells), encoding, plain.with_levels())
    assert_allclose(dense(mixed.inputs), dense(expected.inputs), atol=1e-6)
    assert_allclose(dense(mixed.values), dense(expected.values), atol=1e-6)
    differs = (ours != theirs) & (ours.notna() | theirs.notna())
    assert_array_equal(first.differences(second).toarray(), differs)


def test_an_index_finds_only_eligible_rows_and_never_the_excluded_one():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(80, 3)).astype("f")
    mask = rng.random(80) < 0.5
    index = Index(points, rng.permutation(80)).restricted_to(mask)
    row_numbers = np.arange(80)
    size = len(pickle.dumps(index))
    plain = np.where(mask & ~np.eye(80, dtype=bool), cdist(points, points), np.inf)
    distances, rows = index.nearest(points, 5, exclude=row_numbers)
    assert_array_equal(rows, np.argsort(plain)[:, :5])
    assert_allclose(distances, np.sort(plain)[:, :5], rtol=1e-5)
    assert_array_equal(index.nearest(points, 99, exclude=row_numbers)[1][:, -1] < 0, mask)
    assert (index.n_available(None), index.n_available(row_numbers)) == (mask.sum(), mask.sum() - 1)
    assert len(pickle.dumps(index)) == size
