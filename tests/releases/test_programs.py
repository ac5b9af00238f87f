"""Programs that were written for earlier releases still run, with those releases' model files."""

import runpy
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    ("program", "models"), [("release_0_1", "format_1"), ("release_0_2", "format_2")]
)
def test_it_runs_unchanged(program, models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [program, str(HERE.parent / "storage" / models)])
    matplotlib.use("agg")
    assert "run" in runpy.run_path(str(HERE / f"{program}.py"))
    pyplot.close("all")
