"""A compact model and its exports name no subject, and quote no row's cell."""

import io
import re
import zipfile
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import farmetric
from farmetric.apps.cli import main
from farmetric.data.tables.rounding import rounded_outward
from tests.loans import TAUGHT

NAMES = {
    "email": lambda person: f"person{person}@example.org",
    "patient_id": lambda person: 70_000 + person,
    "signature": lambda person: f"Yours truly, {chr(97 + person // 4 % 26) * 4} of flat {person}",
}


def visits(column, people, seed):
    """Return four rows a person, whose targets share that person's effect."""
    rng = np.random.default_rng(seed)
    who = np.repeat(people, 4)
    X = pd.DataFrame({column: [NAMES[column](x) for x in who], "dose": rng.normal(size=len(who))})
    effects = np.repeat(np.sort(rng.normal(size=len(people))), 4)
    return X, 2 * X["dose"] + effects + rng.normal(0, 0.2, len(who))


@cache
def fitted(column):
    kinds = {"signature": "text", "patient_id": "number", "email": "category"}
    model = farmetric.FARMRegressor(column_kinds={column: kinds[column]}, random_state=0, n_jobs=1)
    model.fit(*visits(column, np.arange(80), 0))
    assert model.get_support().all()
    return model


def contents(path):
    if path.suffix != ".farm":
        return path.read_bytes()
    with zipfile.ZipFile(path) as zipped:
        return b"".join(map(zipped.read, zipped.namelist()))


@pytest.mark.parametrize("column", NAMES)
@pytest.mark.slow
def test_without_its_subject_column_a_model_is_sound_for_new_subjects(column, effort, tmp_path):
    effort(**TAUGHT)
    with pytest.warns(UserWarning, match=f"Left out '{column}'"):
        small = farmetric.export(fitted(column), tmp_path / "m.sql")
    assert f'"{column}"' not in (tmp_path / "m.sql").read_text("utf-8")
    assert small.columns_.loc[column, "note"] == "left out: it identifies subjects"
    X, y = visits(column, np.arange(100, 300), 1)
    lower, upper = small.predict_interval(X[["dose"]]).T
    assert np.mean((lower <= y) & (y <= upper)) >= 0.85
    # The dose alone explains 0.79.
    assert r2_score(y, small.predict(X[["dose"]])) > 0.7


@pytest.mark.parametrize("name", ["m.farm", "m.sql", "m.onnx"])
def test_emails_are_exported_only_if_the_user_names_them(name, tmp_path, capsys):
    farmetric.save(fitted("email"), tmp_path / "full.farm")
    command = ["export", str(tmp_path / "full.farm"), "-o", str(tmp_path / name)]
    assert main(command) == 0
    assert "Left out 'email'" in capsys.readouterr().err
    assert b"example.org" not in contents(tmp_path / name)
    assert main([*command, "--include", "email"]) == 0
    assert b"person7@example.org" in contents(tmp_path / name)


def test_an_older_compact_model_with_emails_is_refused(tmp_path):
    small = farmetric.compact(fitted("email"), include=["email"])
    small._set_record(replace(small._record, left_out=None))
    with pytest.raises(ValueError, match="holds the values of 'email'"):
        farmetric.export(small, tmp_path / "m.sql")
    farmetric.export(small, tmp_path / "m.sql", include=["email"])
    assert "person7@" in (tmp_path / "m.sql").read_text("utf-8")


def test_a_request_that_cannot_be_met_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no column 'emial' to include"):
        farmetric.compact(fitted("email"), include=["emial"])
    with pytest.warns(UserWarning, match="Left out"):
        small = farmetric.compact(fitted("email"))
    with pytest.raises(ValueError, match="lacks 'email'"):
        farmetric.export(small, tmp_path / "m.sql", include=["email"])
    X, y = visits("email", np.arange(40), 0)
    alone = farmetric.FARMRegressor(random_state=0, n_jobs=1).fit(X[["email"]], y - 2 * X["dose"])
    with pytest.raises(ValueError, match="only columns that identify subjects"):
        farmetric.compact(alone)


def test_a_compact_model_holds_and_shows_no_exact_cell(tmp_path, capsys):
    rng = np.random.default_rng(0)
    start = pd.Timestamp("1950-01-01")
    X = pd.DataFrame(
        {
            "salary": rng.lognormal(10, 0.4, 201),
            "born": start + pd.to_timedelta(30 * rng.permutation(600)[:201] + 14, "D"),
            "paid": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.random(201)), "W"),
            "account": "DE89 3704 0044",
        }
    )
    X["born"] = X["born"].where(X["born"].dt.day > 1, X["born"] + pd.Timedelta(days=1))
    y = 20 * np.log(X["salary"]) + X["born"].dt.year / 2 + np.arange(201) / 10
    model = farmetric.FARMRegressor(random_state=0, n_jobs=1).fit(X, y, time="paid")
    assert model.get_support().sum() == 3
    small = farmetric.export(model, tmp_path / "small.farm")
    farmetric.export(small, tmp_path / "small.sql")
    assert main(["inspect", str(tmp_path / "small.farm"), "--json"]) == 0

    texts = [capsys.readouterr().out, (tmp_path / "small.sql").read_text("utf-8")]
    numbers = []
    with zipfile.ZipFile(tmp_path / "small.farm") as zipped:
        texts.append(zipped.read("manifest.json").decode())
        for name in (name for name in zipped.namelist() if name.endswith(".npy")):
            array = np.load(io.BytesIO(zipped.read(name)))
            numbers += array.ravel().tolist() if array.dtype.kind == "f" else []
    text = "\n".join(texts)
    numbers += map(float, re.findall(r"\d+\.\d+", text))
    dates = pd.concat([X["born"], X["paid"]])
    seconds = (dates - pd.Timestamp(0)).dt.total_seconds()
    cells = np.r_[X["salary"], y, seconds].round(5)
    assert not np.isin(cells, np.round(numbers, 5)).any()
    assert "3704" not in re.sub(r"[\d.]{6,}", "", text)
    spelled = [*X["born"].dt.strftime("%Y-%m-%d"), *X["paid"].dt.strftime("%H:%M:%S")]
    assert [cell for cell in spelled if cell in text] == []
    assert f"{X['salary'].max():.6g}" not in texts[0]
    with pytest.warns(UserWarning, match="'salary' is far outside"):
        small.predict(X[:1].assign(salary=1e8))


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ((8123.45, 198_765.43), (8000, 200_000)),
        ((18, 93), (10, 100)),
        ((1, 5), (1, 5)),
        ((-0.0372, 0.3), (-0.04, 0.3)),
        ((1987, 2023), (1980, 2030)),
        ((0, np.inf), (0, np.inf)),
    ],
)
def test_bounds_are_rounded_outward(bounds, expected):
    assert rounded_outward(*bounds) == expected
