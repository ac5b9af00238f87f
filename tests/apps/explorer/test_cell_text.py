"""Test that a cell is typed as the file writes it."""

import numpy as np
import pytest

from farmetric._core.errors import InputError
from farmetric.apps.explorer.cell_text import CellText

PLAIN = CellText("price")
PERCENT = CellText("rate", unit="%")
GERMAN = CellText("preis", decimal=",")


@pytest.mark.parametrize(
    ("cell_text", "text", "number"),
    [
        (PLAIN, "500,000", 500_000),
        (PLAIN, "$1,200.50", 1200.5),
        (PLAIN, "20%", 0.2),
        (PERCENT, "20%", 0.2),
        (PERCENT, "20", 0.2),
        (GERMAN, "1.200,5", 1200.5),
        (CellText("weight", unit="kg"), "500 g", 0.5),
    ],
)
def test_a_number_is_read_in_its_columns_notation(cell_text, text, number):
    assert cell_text.parse_number(text) == pytest.approx(number)


@pytest.mark.parametrize("cell_text", [PLAIN, PERCENT, GERMAN])
def test_what_a_field_shows_is_read_back_as_the_same_number(cell_text):
    rng = np.random.default_rng(0)
    for number in [1.234, 1234, *rng.normal(size=30) * 10.0 ** rng.integers(-9, 12, 30)]:
        assert cell_text.parse_number(cell_text.for_editing(number)) == pytest.approx(number, 1e-13)


def test_another_kind_of_unit_is_refused():
    with pytest.raises(InputError, match=r"such as 1200\.5, in kg"):
        CellText("weight", unit="kg").parse_number("5 km")
