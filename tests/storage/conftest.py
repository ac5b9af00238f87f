"""The tests of the model file share these fixtures."""

import pytest

from tests.storage import samples


@pytest.fixture(scope="session")
def models():
    return {name: samples.fit(name) for name in samples.NAMES}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.farm"
