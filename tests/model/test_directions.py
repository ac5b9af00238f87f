import numpy as np

from farmetric.model.directions import Direction


def test_a_mean_of_a_few_rows_says_so():
    direction = Direction(0, ("0", "555"), np.array([699, 1]), np.array([180.0, 745.0]), None, True)
    assert direction.sentence("price") == "555: 745 in only 1 row; 0: 180 (mean price)"
