"""A copy of the target is left out, and a column that only predicts it well stays."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from farmetric.data.tables import as_table, infer_schema

N_ROWS = 600
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=N_ROWS)
TWO = RNG.integers(2, size=N_ROWS)
THREE = RNG.integers(3, size=N_ROWS)
GRADES = RNG.integers(1, 6, N_ROWS).astype(float)
PRICE = np.exp(RNG.normal(size=N_ROWS)) * 1000
IS_GAP = RNG.random(N_ROWS) < 0.2


def infer(column, target, **options):
    table = as_table(pd.DataFrame({"column": column, "noise": NOISE}))
    if target.dtype.kind == "f":
        return infer_schema(table, np.zeros(N_ROWS), numbers=target, **options)
    return infer_schema(table, target, **options)


COPIES = {
    "copy": (TWO, TWO),
    "negation": (TWO == 0, TWO),
    "words": (np.where(TWO, "closed", "open"), TWO),
    "tick box": (np.where(TWO, "x", None), TWO),
    "numeric tick box": (np.where(TWO, 1, np.nan), TWO),
    "words with gaps": (np.where(IS_GAP, None, np.where(TWO, "closed", "open")), TWO),
    "numbers with gaps": (np.where(IS_GAP, np.nan, 10 * TWO), TWO),
    "permuted codes": (np.array([7, 2, 4.5])[THREE], THREE),
    "amount": (PRICE, PRICE),
    "rounded in another unit": ((1.2 * PRICE).round(), PRICE),
    "negated logarithm": (-np.log(PRICE), PRICE),
    "written amount": ([f"${price:,.2f}" for price in PRICE], PRICE),
    "amount with gaps": (np.where(IS_GAP, np.nan, PRICE), PRICE),
    "amount with another code": (np.where(IS_GAP, 0, PRICE), np.where(IS_GAP, -200, PRICE)),
    "grades as words": (np.array(list("-EDCBA"))[GRADES.astype(int)], GRADES),
}


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_is_left_out(name):
    schema = infer(*COPIES[name])
    assert schema.kinds == ("leak", "number")
    assert str(schema.notes[0]).startswith("left out: it is a copy of the target")
    assert schema.leaks == ()


PREDICTORS = {
    "wrong in two rows": (np.r_[1 - TWO[:2], TWO[2:]], TWO),
    "products of a department": ([f"p{code}{i % 5}" for i, code in enumerate(TWO)], TWO),
    "separated measurement": (TWO + NOISE / 1000, TWO),
    "precise instrument": (PRICE * (1 + NOISE / 100), PRICE),
    "dates of a rising total": (pd.date_range("2020-01-01", periods=N_ROWS), PRICE.cumsum()),
    "years of a rising total": (1400 + np.arange(N_ROWS) / 4, PRICE.cumsum()),
}


@pytest.mark.parametrize("name", PREDICTORS)
def test_a_very_good_predictor_stays_with_a_warning(name):
    schema = infer(*PREDICTORS[name])
    assert schema.used.tolist() == [0, 1]
    assert "is almost determined by 'column'" in schema.leak_warnings(schema.used)[0]
    assert schema.leak_warnings(np.array([1])) == []


@pytest.mark.parametrize("options", [{"column_kinds": {"column": "number"}}, {"time": "column"}])
def test_a_declared_copy_stays_with_a_warning(options):
    schema = infer(PRICE, PRICE, **options)
    assert schema.used.tolist() == [0, 1]
    assert schema.leaks == (0,)


def test_copies_stay_if_nothing_else_is_usable():
    frame = pd.DataFrame({"copy": TWO, "words": np.where(TWO, "a", "b"), "constant": 1})
    schema = infer_schema(as_table(frame), TWO)
    assert schema.used.tolist() == [0, 1]
    assert schema.leaks == (0, 1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_copy_of_a_rare_class_is_found_in_a_matrix(form):
    classes = (np.arange(5000) < 6).astype(int)
    X = np.column_stack([np.arange(5000) % 7 == 0, classes, np.arange(5000) == 99])
    assert infer_schema(as_table(form(X)), classes).used.tolist() == [0, 2]


def test_duplicate_rows_do_not_make_a_measurement_a_copy():
    rows = np.arange(N_ROWS) % 50
    assert infer(NOISE[rows], PRICE[rows]).used.tolist() == [0, 1]
