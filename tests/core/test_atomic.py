import os

import pytest

from farmetric._core.atomic import atomic_path


def test_a_new_file_has_ordinary_permissions(tmp_path):
    (tmp_path / "plain").write_text("")
    with atomic_path(tmp_path / "new") as path:
        path.write_text("done")
    assert (tmp_path / "new").read_text() == "done"
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_link_and_the_permissions_survive(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "link").symlink_to(tmp_path / "real")
    with atomic_path(tmp_path / "link") as path:
        path.write_text("new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("failure", [KeyboardInterrupt, RuntimeError])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    def write():
        with atomic_path(tmp_path / "out") as path:
            path.write_text("half")
            raise failure

    (tmp_path / "out").write_text("old")
    with pytest.raises(failure):
        write()
    assert os.listdir(tmp_path) == ["out"]
    assert (tmp_path / "out").read_text() == "old"


def test_a_named_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with atomic_path(tmp_path / "pipe") as path:
        assert path.is_fifo()
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize(("name", "cause"), [("", "is a folder"), ("no/out", "no folder")])
def test_a_bad_place_is_named(tmp_path, name, cause):
    with pytest.raises(ValueError, match=cause), atomic_path(tmp_path / name):
        pass
