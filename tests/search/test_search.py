import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from farmetric.numerics.threads import threads
from farmetric.search.exact import NeighbourRequest, nearest, search
from tests import reference


def grid(rng, n_rows, width):
    """Small whole numbers, whose distances are exact and often tied."""
    return rng.integers(-2, 3, (n_rows, width)).astype(np.float32)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(8))
def test_requests_agree_with_the_reference(container, seed):
    rng = np.random.default_rng(seed)
    n_queries, n_points = [(1, 1), (5, 31), (40, 33), (300, 1300)][seed % 4]
    width = int(rng.integers(1, 20))
    queries, points = grid(rng, n_queries, width), grid(rng, n_points, width)
    requests = [
        NeighbourRequest(
            count, np.sort(rng.integers(0, n_points + 1, (n_queries, 4))).reshape(-1, 2, 2), floor
        )
        for count, floor in [(3, -1.0), (11, 0.0)]
    ]
    results = search(container(queries), container(points), requests)
    for request, (squares, indices) in zip(requests, results, strict=True):
        for q, query in enumerate(queries):
            allowed = np.concatenate([np.arange(*span) for span in request.spans[q]])
            order, right = reference.ranked(query, points, allowed)
            order, right = (part[right > request.floor][: request.count] for part in (order, right))
            missing = request.count - len(order)
            assert indices[q].tolist() == [*order, *[-1] * missing]
            assert squares[q].tolist() == [*right, *[np.inf] * missing]


@pytest.mark.parametrize("offset", [0, 1000])
def test_neighbours_are_exact_even_far_from_the_origin(offset):
    points = (np.random.default_rng(0).normal(size=(700, 6)) + offset).astype(np.float32)
    distances, indices = nearest(points[:60], points[60:], 5)
    assert_array_equal(nearest(points[:1], points[60:], 5)[1], indices[:1])
    for q in range(60):
        order, squares = reference.ranked(points[q], points[60:], range(640))
        assert_array_equal(indices[q], order[:5])
        assert_allclose(distances[q], np.sqrt(squares[:5]), rtol=1e-5)


def test_a_row_is_left_out_by_index_and_its_duplicates_stay():
    points = np.float32([[0], [5], [5], [6], [5]])
    distances, indices = nearest(points[[2, 0]], points, 3, own=np.array([2, 0]))
    assert indices.tolist() == [[1, 4, 3], [1, 2, 4]]
    assert distances.tolist() == [[0, 0, 1], [5, 5, 5]]


def test_ties_do_not_depend_on_the_batch_or_the_threads():
    points = grid(np.random.default_rng(0), 900, 3) * np.float32(0.1)
    _, whole = nearest(points, points, 12)
    with threads(3) as pool:
        assert_array_equal(nearest(points, points, 12, pool)[1], whole)
    for batch in (slice(7, 8), slice(100, 433)):
        assert_array_equal(nearest(points[batch], points, 12)[1], whole[batch])


def test_no_array_of_all_the_distances_is_formed(peak_bytes):
    points = np.random.default_rng(0).normal(size=(5000, 4)).astype(np.float32)
    nearest(points[:10], points, 3)
    assert peak_bytes(lambda: nearest(points, points, 3)) < 5000**2 * 4 / 10
