"""Provide fixtures that save text as a file, read it back and compare its cells."""

import pytest

from farmetric.data.files import limits, read_chunks, read_table


@pytest.fixture
def save(tmp_path):
    """Return a function that writes text or bytes to a file, and returns its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(save):
    """Return a function that saves text or bytes, and reads them as a table."""

    def read(content, **options):
        if "kinds" in options or "fallback" in options:  # as rows to predict are read
            [frame] = read_chunks(save(content), **options)
            return frame
        return read_table(save(content), **options)

    return read


@pytest.fixture
def cells():
    """Return a function that gives a frame's columns as lists, with None for a missing cell."""
    return lambda frame: frame.astype(object).where(frame.notna(), None).to_dict("list")


@pytest.fixture
def small_chunks(monkeypatch):
    """Make chunks so small that a few hundred rows take several."""
    monkeypatch.setattr(limits, "CHUNK_CHARACTERS", 1000)
    monkeypatch.setattr(limits, "CHUNK_CELLS", 1600)
