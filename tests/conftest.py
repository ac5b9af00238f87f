import tracemalloc

import numpy as np
import pytest

from tests import reference


@pytest.fixture(params=reference.LOSSES)
def any_loss(request):
    """Give the reference's name for a loss, and the library's object. One is a user's own."""
    from farmetric.objective.losses import LOSSES, Loss, SmoothHinge

    class Exponential(Loss):
        def value_and_slope(self, margins):
            values = np.exp(-margins)
            return values, -values

    losses = LOSSES | {"narrow_hinge": SmoothHinge(0.25), "exponential": Exponential()}
    return request.param, losses[request.param]


@pytest.fixture
def shard_rows(monkeypatch):
    """Set the size of a shard, so that a small input is cut into several."""
    return lambda size: monkeypatch.setattr("farmetric.objective.dealing.SHARD_ROWS", size)


@pytest.fixture
def peak_bytes():
    """Give the most memory that a call holds at once. Its kernels must be loaded already."""

    def measure(call):
        tracemalloc.start()
        try:
            call()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    return measure
