"""Durations and times of day are learned as amounts, and shown as people write them."""

import re
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import farmetric

RNG = np.random.default_rng(0)
HOURS = RNG.integers(6, 24, 200)
MINUTES = 5 * RNG.integers(2, 100, 200)
FLIGHTS = pd.DataFrame(
    {
        "departs": [f"{hour:02}:00" for hour in HOURS],
        "takes": [f"{count // 60}h {count % 60}m".removeprefix("0h ") for count in MINUTES],
        "delay": (10 * (HOURS > 20) + MINUTES / 50 + RNG.normal(0, 0.3, 200)).round(1),
    }
)


@pytest.fixture(scope="module")
def fitted(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flights")
    FLIGHTS.to_csv(folder / "flights.csv", index=False)
    model = folder / "flights.farm"
    return model, run("fit", folder / "flights.csv", "--target", "delay", "-o", model).out


def test_directions_speak_of_hours_and_minutes(fitted):
    _, printed = fitted
    assert re.search(r"2\d:00 to 23:00", printed)
    assert re.search(r"\dh( \d+m)? to 8h 15m", printed)


@pytest.mark.parametrize("takes", ["45m", "0:45", "PT45M", "0 days 00:45:00", "2700", "0.75 h"])
def test_one_new_row_is_read_as_a_duration(run, fitted, takes):
    path, _ = fitted
    Path("new.csv").write_text(f"departs,takes\n9:00 AM,{takes}\n")
    row = pd.DataFrame({"departs": ["09:00"], "takes": [pd.Timedelta(minutes=45)]})
    [expected] = farmetric.load(path).predict(row)
    assert expected == pytest.approx(0.9, abs=0.7)
    assert run("predict", path, "new.csv").table["prediction"][0] == pytest.approx(expected)


def test_rules_filters_and_warnings_are_written_as_times(run, fitted):
    path, _ = fitted
    assert re.search(r"departs (from|before) \d\d:00", run("segments", path).out)
    Path("new.csv").write_text("departs,takes\n09:00,900h 2m\n")
    where = "departs from 21:00 and takes under 2h"
    result = run("similar", path, "new.csv", "--where", where, "--json")
    assert "10m to 8h 15m" in result.err
    rows = run("similar", path, "new.csv", "--where", where).table
    assert (rows["departs"] >= "21:00").all()
    assert (pd.to_timedelta(rows["takes"]) < pd.Timedelta(hours=2)).all()
    assert pd.Timedelta(result.json[0]["takes"]) == pd.Timedelta(rows["takes"][0])


def test_sql_reads_a_duration_as_the_model_does_or_gives_no_answer(fitted):
    compact = farmetric.compact(farmetric.load(fitted[0]))
    farmetric.export(compact, "score.sql")
    rows = pd.DataFrame({"departs": "09:00", "takes": ["2:50:00", "10200", "2h 50m", "45m"]})
    with sqlite3.connect(":memory:") as database:
        rows.to_sql("input", database, index=False)
        answers = pd.read_sql(Path("score.sql").read_text(), database)["prediction"]
    np.testing.assert_allclose(answers[:2], compact.predict(rows[:2]))
    assert answers[2:].isna().all()


@pytest.mark.parametrize("n_rows", [400, 1200])
def test_a_whole_number_of_months_is_a_number(run, n_rows):
    rng = np.random.default_rng(0)
    months = rng.integers(73, size=n_rows)
    table = pd.DataFrame({"spent": months + rng.normal(0, 30, n_rows), "months": months})
    table.to_csv("customers.csv", index=False)
    assert "the task is regression" in run("select", "customers.csv", "--target", "months").err


def test_long_names_and_undefined_scores_stay_readable(run):
    rng = np.random.default_rng(0)
    question = "How satisfied were you with this part of your most recent stay at our hotel? " * 3
    table = pd.DataFrame({question + part: rng.normal(size=200) for part in ("Room", "Pool")})
    table["Remote"] = np.where(table.sum(axis=1) + rng.normal(size=200) > 2, "Remote", "On site")
    table.to_csv("survey.csv", index=False)
    result = run("fit", "survey.csv", "--target", "Remote")
    assert max(map(len, result.out.splitlines())) < 250
    assert "Remote = Remote" not in result.out
    assert "undefined" in result.line("precision")


def test_a_model_from_python_reads_and_adds_a_file_of_durations(run):
    X = pd.DataFrame({"takes": pd.to_timedelta(MINUTES, "min")})
    model = farmetric.FARMRegressor(random_state=0).fit(X, MINUTES / 50)
    farmetric.save(model, "m.farm")
    Path("new.csv").write_text("takes,y\n45m,0.9\n2h 50m,3.4\n0 days 05:00:00,6\n")
    predictions = run("predict", "m.farm", "new.csv").table["prediction"]
    np.testing.assert_allclose(predictions, [0.9, 3.4, 6], atol=0.3)
    assert run("add", "m.farm", "new.csv", "--target", "y").code == 0
    assert run("similar", "m.farm", "--query", "takes=45m").table["takes"][0] == "45m"


def test_a_duration_may_be_the_target_or_be_declared_a_number(run):
    FLIGHTS.to_csv("flights.csv", index=False)
    assert "(regression)" in run("fit", "flights.csv", "--target", "takes", "-o", "m.farm").out
    assert float(run("evaluate", "m.farm", "flights.csv").line("R²")[1]) > 0.9
    printed = run("select", "flights.csv", "--target", "delay", "--kind", "takes=number").out
    assert "duration" in printed
