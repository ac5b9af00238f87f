import gc
import tracemalloc
from importlib import import_module

import numpy as np
import pytest

from farmetric.solvers.fista import Effort
from tests import reference

# A fit's effort, cut for the many tests that are not about accuracy.
BRIEF = {
    "farmetric.solvers.blocks._STEPS": 15,
    "farmetric.solvers.adaptation._BLOCK_ROWS": 128,
    "farmetric.answers.shapley._MOST_BACKGROUND": 16,
    "farmetric.answers.shapley._PREDICTIONS": 500,
    "farmetric.training.effects._EFFORTS": (Effort(6, 1e-3), Effort(6, 1e-3), Effort(15, 1e-3)),
    "farmetric.training.study._FOLDS": 3,
    "farmetric.training.kernel._STEPS": np.array([[0, 0, 1.2]]),
    "farmetric.training.kernel._TUNING_ROWS": 300,
    "farmetric.training.importance._MOST_EACH": 100,
    "farmetric.training.importance._PATH_ROWS": 300,
    "farmetric.training.importance._USUAL_EACH": 50,
    "farmetric.training.importance._PATH_STEPS": 2,
    "farmetric.training.kernel._MOST_MOVES": 1,
    "farmetric.training.calibration._SOFTNESSES": (0.02,),
}


def pytest_collection_finish():
    # Or each full collection of garbage would walk through all the imported libraries again.
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def brief_fits():
    """Give the shipped values of what it cuts."""
    shipped = {}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in BRIEF.items():
            module, _, constant = name.rpartition(".")
            shipped[name] = getattr(import_module(module), constant)
            patch.setattr(name, value)
        yield shipped


@pytest.fixture
def shipped(brief_fits, monkeypatch):
    """Fit exactly as a user would."""
    for name, value in brief_fits.items():
        monkeypatch.setattr(name, value)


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
