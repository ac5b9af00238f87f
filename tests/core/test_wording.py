"""Figures are worded as a person would write them."""

import pytest

from farmetric._core.wording import in_points


@pytest.mark.parametrize("text", ["+1 point", "−1 point", "+0 points", "+1.5 points", "+11 points"])
def test_only_one_point_is_singular(text):
    assert in_points(text.split()[0]) == text
