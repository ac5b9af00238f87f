import gc
import os
import tracemalloc
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from farmetric._core.effort import Effort
from tests import reference
from tests.efforts import BRIEF, current_effort, using


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a process and so their fixtures, as do all that need the cluster."""
    for item in items:
        group = "cluster" if item.path.parent.name == "cluster" else item.nodeid.split("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))
        if {"browser", "cluster"} & set(item.fixturenames):
            item.add_marker(pytest.mark.system)
    # A worker that is started again has to import and compile everything again.
    items.sort(key=lambda item: "worker_killed" in item.name or "worker_that_dies" in item.name)


def pytest_report_header(config):
    if "not system" in config.option.markexpr:
        return "left out: `make slow`, `make system` and `make thorough`"
    return None


def pytest_collection_finish():
    # Or each full collection of garbage would walk through all the imported libraries again.
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def brief_fits():
    with using(BRIEF):
        yield


@pytest.fixture
def shipped():
    """Fit exactly as a user would."""
    with using(Effort()):
        yield


@pytest.fixture
def effort():
    """Give a function that changes some fields of the effort, for the rest of the test."""
    with ExitStack() as changes:
        yield lambda **fields: changes.enter_context(using(replace(current_effort(), **fields)))


@pytest.fixture
def block_cells(monkeypatch):
    """Set the size of a block of rows, so that a small input is cut into several."""
    return lambda size: monkeypatch.setattr("farmetric._core.memory.BLOCK_CELLS", size)


@pytest.fixture(params=reference.LOSSES)
def any_loss(request):
    """Give the reference's name for a loss, and the library's object. One is a user's own."""
    from farmetric.metric.triplets.losses import LOSSES, Loss, SmoothHinge

    class Exponential(Loss):
        def value_and_slope(self, margins):
            values = np.exp(-margins)
            return values, -values

    losses = LOSSES | {"narrow_hinge": SmoothHinge(0.25), "exponential": Exponential()}
    return request.param, losses[request.param]


@pytest.fixture
def shard_rows(monkeypatch):
    """Set the size of a shard, so that a small input is cut into several."""
    return lambda size: monkeypatch.setattr(
        "farmetric.metric.triplets.shards.assignment.SHARD_ROWS", size
    )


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


@pytest.fixture(scope="module")
def browser():
    from tests.apps.report.browser import start

    try:
        chromium = start()
    except FileNotFoundError as error:
        (pytest.fail if os.environ.get("FARMETRIC_REQUIRE_BROWSER") else pytest.skip)(str(error))
    with chromium:
        yield chromium
