"""Where compiled kernels are kept."""

import os
import sys
import tempfile
from pathlib import Path

import numba
import pytest

from farmetric.numerics.jit import kernel


def double(value):
    return 2 * value


@pytest.fixture
def protect(monkeypatch, tmp_path):
    """Make folders refuse new files as Windows does, where `tempfile` would then try for ever."""
    real_open, real_file, protected = os.open, tempfile.TemporaryFile, []

    def refuses(path):
        return any(Path(path).is_relative_to(folder) for folder in protected)

    def guarded_open(path, *arguments, **options):
        if refuses(path):
            raise PermissionError(path)
        return real_open(path, *arguments, **options)

    def guarded_file(dir):
        assert not refuses(dir), "This call would never return."
        return real_file(dir=dir)

    monkeypatch.setattr(os, "open", guarded_open)
    monkeypatch.setattr(tempfile, "TemporaryFile", guarded_file)
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path))
    return protected.append


def test_a_protected_installation_caches_in_the_users_folder(protect, tmp_path):
    assert Path(kernel(double).stats.cache_path) == Path(__file__).with_name("__pycache__")
    protect(Path(__file__).parent)
    assert Path(kernel(double).stats.cache_path).parent == tmp_path / "numba"
    assert numba.config.CACHE_DIR == ""


def test_a_configured_folder_is_used_if_it_is_writable(protect, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "mine"))
    assert Path(kernel(double).stats.cache_path).parent == tmp_path / "mine"
    protect(tmp_path / "mine")
    assert Path(kernel(double).stats.cache_path).name == "__pycache__"


def test_kernels_work_where_no_folder_is_writable(protect, tmp_path, monkeypatch):
    protect(Path(__file__).parent)
    protect(tmp_path)
    compiled = kernel(double)
    monkeypatch.undo()
    assert compiled(21) == 42
    assert compiled.stats.cache_path is None


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("length", [0, 100])
def test_a_damaged_cache_is_made_anew(tmp_path, monkeypatch, suffix, length):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "before"))
    kernel(double)(1)
    [path] = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:length])
    # A process looks at each folder once.
    monkeypatch.setattr(
        numba.config, "CACHE_DIR", str((tmp_path / "before").rename(tmp_path / "after"))
    )
    assert kernel(double)(21) == 42
