import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import farmetric
from farmetric.apps.cli import main


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return pd.read_csv(io.StringIO(self.out), keep_default_na=False)

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    def line(self, start):
        """Give the words of the first line of output that starts so."""
        lines = (line.strip() for line in self.out.splitlines())
        return next(line for line in lines if line.startswith(start)).split()

    def refusal(self, code=1):
        """Give the one line of an error, having checked that there was no result."""
        *notes, last = self.err.splitlines()
        assert (self.code, self.out) == (code, ""), self.err
        assert all(note.startswith(("Note: ", "Warning: ")) for note in notes)
        assert last.startswith("Error: ")
        return last


def _run(*arguments, terminal=False, encoding="utf-8"):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding), io.StringIO()
    out.isatty = lambda: terminal
    with redirect_stdout(out), redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    return Result(code, out.buffer.getvalue().decode(encoding), err.getvalue())


@pytest.fixture(scope="session")
def run():
    return _run


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.delenv("FORCE_COLOR", raising=False)


def _plants(n_rows, seed):
    """Height tells firs from the others, and soil tells oaks from palms."""
    rng = np.random.default_rng(seed)
    species = np.repeat(["fir", "oak", "palm"], n_rows // 3)
    columns = {
        "tag": [f"T{seed}-{i:03}" for i in range(n_rows)],
        "height": (rng.normal(1200, 150, n_rows) + 1500 * (species == "fir")).round(1),
        "soil": np.where(species == "fir", rng.choice(["clay", "grès"], n_rows), "clay"),
        "noise": rng.normal(size=n_rows).round(2),
        "species": species,
    }
    columns["soil"][species == "palm"] = "grès"
    return pd.DataFrame(columns)


@pytest.fixture
def train():
    return _plants(90, 0)


@pytest.fixture
def new():
    return _plants(12, 1)


@pytest.fixture
def csv(tmp_path):
    def write(frame, name="table.csv", **options):
        frame.to_csv(tmp_path / name, index=False, **options)
        return name

    return write


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """One real, self-tuned fit: the model's path, and what the command printed."""
    folder = tmp_path_factory.mktemp("fitted")
    _plants(90, 0).to_csv(folder / "train.csv", index=False)
    arguments = "--target", "species", "--max-features", 2, "-o", folder / "model.farm"
    result = _run("fit", folder / "train.csv", *arguments)
    assert result.code == 0, result.err
    return folder / "model.farm", result


@pytest.fixture
def model(fitted):
    return fitted[0]


@pytest.fixture
def fit(monkeypatch):
    """Run `fit` with nothing to tune, for tests of what happens around it."""
    settings = {
        "encoding": "plain",
        "n_neighbors": 3,
        "cv": 2,
    }
    quick = partial(farmetric.FARMClassifier, n_jobs=1, **settings)
    monkeypatch.setitem(vars(farmetric), "FARMClassifier", quick)

    def call(table, *more, target="species", **options):
        return _run("fit", table, "--target", target, "-o", "m.farm", *more, **options)

    return call


@pytest.fixture(scope="session")
def _shared_fits():
    return {}


@pytest.fixture
def shared_fit(fit, csv, _shared_fits):
    """Write table.csv and m.farm as `fit` with --json does, but fit each table once a session."""

    def call(frame):
        table = Path(csv(frame))
        key = table.read_bytes()
        if key not in _shared_fits:
            result = fit(table, "--json")
            assert result.code == 0, result.err
            _shared_fits[key] = result, Path("m.farm").read_bytes()
        result, model_bytes = _shared_fits[key]
        Path("m.farm").write_bytes(model_bytes)
        return result

    return call
