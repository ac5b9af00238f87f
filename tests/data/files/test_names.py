"""A column is found by a loosely spelled name or by its position."""

import pytest

from farmetric.data.files import match_column

COLUMNS = ["Petal width", "size", "Size", "1", " species"]


@pytest.mark.parametrize(
    ("wanted", "position"),
    [("Species", 4), ("petal_width", 0), ("Size", 2), ("1", 3), (1, 0), ("2", 1), ("-1", 4)],
)
def test_a_column_is_found(wanted, position):
    assert match_column(COLUMNS, wanted) == COLUMNS[position]


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("SIZE", "fits 'size', 'Size'"),
        ("spcies", "Near names: ' species'"),
        ("qqq", "The columns: 'Petal width'"),
        (0, "from 1 to 5"),
        ("6", "from 1 to 5"),
    ],
)
def test_a_miss_lists_the_choices(wanted, message):
    with pytest.raises(ValueError, match=message):
        match_column(COLUMNS, wanted)
