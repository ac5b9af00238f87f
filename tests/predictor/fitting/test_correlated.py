"""A column is matched with the kept column that explains at least half of its variance."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from farmetric.predictor.fitting.selection.correlated import find_correlated_columns
from tests.predictor.fitting.samples import table_and_encoding


@pytest.mark.parametrize("block_cells", [6, 1_000_000])
def test_the_matches_are_those_of_the_correlation_matrix(block_cells):
    rng = np.random.default_rng(0)
    factors = rng.uniform(-1, 1, (1000, 3))
    noise = rng.uniform(-1, 1, (1000, 6)) * [0.2, 0.5, 0.8, 1.3, 2, 0.1]
    values = np.hstack([factors, np.tile(factors, 2) * [1, -1, 1, 1, 1, -1] + noise])
    kept = np.array([2, 0, 1])

    r_squared = np.corrcoef(values.T) ** 2 - np.eye(9)
    best = kept[r_squared[:, kept].argmax(axis=1)]
    expected = np.where(r_squared[:, kept].max(axis=1) >= 0.5, best, -1)
    assert_array_equal(expected, [-1, -1, -1, 0, 1, 2, -1, -1, 2])

    table, encoding = table_and_encoding(pd.DataFrame(values).add_prefix("x"))
    assert_array_equal(
        find_correlated_columns(table, encoding, kept, block_cells=block_cells), expected
    )


def test_a_relabelled_category_is_matched_only_among_the_leading_columns():
    codes, other_codes = np.random.default_rng(0).integers(4, size=(2, 300))
    frame = pd.DataFrame(
        {
            "other": np.array(list("klmn"))[other_codes],
            "code": np.array(list("abcd"))[codes],
            "name": np.array(list("zxwy"))[codes],
        }
    )
    table, encoding = table_and_encoding(frame)
    assert_array_equal(find_correlated_columns(table, encoding, np.array([0, 1])), [-1, -1, 1])
    assert_array_equal(
        find_correlated_columns(table, encoding, np.array([0, 1]), max_candidates=1), [-1] * 3
    )
