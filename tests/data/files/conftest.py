import pytest

from farmetric.data.files import limits, read_chunks, read_table


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(save):
    def read(content, **options):
        if "kinds" in options or "fallback" in options:  # as rows to predict are read
            [frame] = read_chunks(save(content), **options)
            return frame
        return read_table(save(content), **options)

    return read


@pytest.fixture
def cells():
    """Give a frame's columns as lists, with None for a missing cell."""
    return lambda frame: frame.astype(object).where(frame.notna(), None).to_dict("list")


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_CHARACTERS", 1000)
    monkeypatch.setattr(limits, "CHUNK_CELLS", 1600)
