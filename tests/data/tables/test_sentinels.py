"""Codes for a missing value are told from real negative values, zeros and caps."""

import numpy as np
import pandas as pd
import pytest

from farmetric.data.tables import as_table, infer_schema
from farmetric.data.tables.sentinels import find_sentinels

N_ROWS = 400
RNG = np.random.default_rng(0)
AMOUNTS = {
    "reading": RNG.uniform(0.8, 8, N_ROWS).round(1),
    "count": RNG.poisson(4, N_ROWS).astype(float),
    "age": RNG.integers(18, 80, N_ROWS).astype(float),
    "income": (RNG.lognormal(10, 0.7, N_ROWS) / 1000).round() * 1000,
    "temperature": RNG.normal(10, 10, N_ROWS).round(1),
    "change": RNG.integers(-3, 12, N_ROWS).astype(float),
    "set point": RNG.choice([-10.0, 0, 10, 20, 30, 40], N_ROWS),
    "claim": RNG.uniform(5000, 9000, N_ROWS) * (RNG.random(N_ROWS) < 0.7),
}


def with_values(name, values, share=0.1):
    count = int(share * N_ROWS)
    return np.r_[np.resize(values, count), AMOUNTS[name][count:]]


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("reading", (-200,)),
        ("reading", (-1,)),
        ("count", (-9,)),
        ("count", (-9, -8, -7)),
        ("age", (-1,)),
        ("age", (-9, 999)),
        ("income", (-9,)),
        ("temperature", (-200,)),
        ("temperature", (-99.9,)),
        ("claim", (-9,)),
    ],
)
def test_codes_are_found(name, codes):
    assert find_sentinels(with_values(name, codes)) == codes


@pytest.mark.parametrize(
    "values",
    [
        *AMOUNTS.values(),
        with_values("count", [-1]),
        with_values("temperature", [-9]),
        with_values("age", [99]),
        with_values("income", [-300], share=0.005),
        with_values("income", [-100], share=0.6),
        with_values("income", -RNG.integers(1, 900, 40)),
        np.maximum(AMOUNTS["temperature"], -5),
        RNG.choice([99.0, 149, 199, 249, 299, 999], N_ROWS),
    ],
)
def test_amounts_are_not_codes(values):
    assert find_sentinels(values) == ()


@pytest.mark.parametrize("seed", range(20))
def test_rounded_samples_of_smooth_distributions_have_no_codes(seed):
    rng = np.random.default_rng(seed)
    for draws in rng.normal(size=300), rng.standard_t(2, 300), rng.lognormal(size=300):
        values = (draws + rng.uniform(-1, 3)) * 10 ** rng.uniform(0, 2)
        assert find_sentinels(values.round()) == ()


def test_the_codes_of_a_column_are_special_unless_it_is_declared():
    table = as_table(pd.DataFrame({"months": with_values("count", [-9, -8])}))
    classes = np.arange(N_ROWS) % 2
    assert infer_schema(table, classes).special == ((0, (-9, -8)),)
    assert infer_schema(table, classes, {"months": "number"}).special == ()
    assert infer_schema(table, classes, special_values={"months": [-9]}).special == ((0, (-9,)),)
