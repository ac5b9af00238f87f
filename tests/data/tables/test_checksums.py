"""Rows hash alike exactly if their values are equal, whatever types hold those."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from farmetric.data.tables import as_table
from farmetric.data.tables.hashing import hash_column, hash_rows


@pytest.mark.parametrize("seed", range(5))
def test_every_form_of_a_table_has_the_hashes_of_its_distinct_rows(seed):
    rng = np.random.default_rng(seed)
    numbers = rng.choice([0.0, -0.0, 1.0, -2.5, 1e-9, np.nan], (300, 3))
    kinds = ["number", "category", "number"]
    frame = pd.DataFrame(numbers)
    texts = frame.map(lambda number: str(number + 0.0), na_action="ignore")
    hashes = hash_rows(as_table(numbers), kinds)
    for form in sparse.csr_array(numbers), frame.astype(object), texts:
        assert_array_equal(hash_rows(as_table(form), kinds), hashes)
    spelled = [str((row + 0.0).tolist()) for row in numbers]
    assert_array_equal(pd.factorize(hashes)[0], pd.factorize(np.array(spelled))[0])


def test_codes_and_long_ids_stay_apart():
    cells = pd.Series(
        ["7", "007", "7.50", "7.5", str(2**60), str(2**60 + 1), "\ud800", None], dtype=object
    )
    assert len(set(hash_column(cells))) == len(cells)
    assert_array_equal(hash_column(pd.Series([7, 2**60 + 1])), hash_column(cells)[[0, 5]])
