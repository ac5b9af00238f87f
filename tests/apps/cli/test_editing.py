"""`add` and `remove` lose no row, double none, and leave a model that says what it is."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import farmetric
from farmetric.apps.cli import main


@pytest.fixture
def own(model):
    return shutil.copy(model, "own.farm")


def test_commands_that_run_at_once_keep_each_others_changes(own, new, csv):
    commands = [("add", own, csv(new[:5], "a.csv")), ("add", own, csv(new[5:], "b.csv"))]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(main, [*commands, ("remove", own, "T0-001")])) == [0, 0, 0]
    assert len(farmetric.load(own).row_ids_) == 90 + 12 - 1
    assert not list(Path().glob(".*"))


@pytest.mark.slow
def test_a_stored_id_is_skipped_replaced_or_kept(run, own, new, csv):
    def heights():
        found = farmetric.similar(farmetric.load(own), new, n_neighbors=999, where="id = T1-000")
        return sorted(set(found["height"]))

    first = new["height"][0]
    run("add", own, csv(new[:8]))
    changed = csv(new.assign(height=new["height"] + 1))
    before = Path(own).read_bytes()
    assert "--existing" in run("add", own, changed).refusal()
    assert Path(own).read_bytes() == before
    again = run("add", own, changed, "--existing", "skip")
    assert "Skipped 8 rows whose id is stored already" in again.err
    assert ("now holds 102" in again.err, heights()) == (True, [first])
    replaced = run("add", own, "table.csv", "--existing", "replace")
    assert "12 rows in place of 12" in replaced.err
    assert ("now holds 102" in replaced.err, heights()) == (True, [first + 1])
    run("add", own, csv(new), "--existing", "keep")
    assert heights() == [first, first + 1]


def test_the_scores_of_the_first_fit_go_with_a_refit(run, own, new, csv):
    def told():
        return run("inspect", own, "--json").json

    stored = run("add", own, csv(new[:6]), "--store-only")
    assert "have not learned from them" in stored.err
    assert (told()["n_fitted_rows"], told()["n_rows"]) == (90, 96)
    assert told()["held_out"] is not None
    assert "remains" in run("remove", own, "T0-001", "--store-only").err
    assert "was refitted" in run("add", own, csv(new[6:])).err
    after = told()
    assert (after["n_fitted_rows"], after["held_out"], after["source"]) == (101, None, None)
    assert (after["target"], after["id"]) == ("species", "tag")


def test_a_refit_in_python_keeps_what_the_commands_need(run, own):
    farmetric.save(farmetric.load(own).remove_rows("T0-001"), own)
    told = run("inspect", own, "--json").json
    assert (told["target"], told["n_fitted_rows"], told["held_out"]) == ("species", 89, None)


@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
@pytest.mark.slow
def test_a_pandas_row_counter_is_no_id(fit, run, train, new, name):
    def written(frame):
        frame = frame.drop(columns="tag")
        frame.to_csv(name) if name.endswith("csv") else frame.to_parquet(name, index=True)
        return name

    fit(written(train))
    assert "Added 12 rows. m.farm now holds 102" in run("add", "m.farm", written(new)).err
    assert "skipped 12 stored already" in run("add", "m.farm", name).err
    assert farmetric.load("m.farm").row_ids_.is_unique


def test_a_real_id_names_the_rows_beside_a_row_counter(fit, run, train, new):
    train.to_csv("train.csv")
    new.to_csv("new.csv")
    fit("train.csv")
    assert "Added 12 rows" in run("add", "m.farm", "new.csv").err
    assert "Removed 1 row" in run("remove", "m.farm", "T1-000").err


def test_a_row_counter_that_the_fit_lacked_makes_no_row_new(shared_fit, run, train):
    shared_fit(train.drop(columns="tag"))
    train.drop(columns="tag").to_csv("again.csv")
    assert "Added 0 rows, and skipped 90" in run("add", "m.farm", "again.csv").err


def test_the_number_of_a_removed_row_is_not_reused(shared_fit, run, train, new, csv):
    shared_fit(train.drop(columns="tag"))
    run("remove", "m.farm", 90)
    run("add", "m.farm", csv(new.drop(columns="tag")))
    assert "No stored row has the id '90'" in run("remove", "m.farm", 90).refusal()
    assert list(farmetric.load("m.farm").row_ids_[-12:]) == list(range(91, 103))


@pytest.mark.parametrize(
    "flags",
    [
        ["--group", "plot"],
        ["--group", "plot", "--id", "plot"],
        ["--time", "seen"],
        ["--time", "seen", "--drop", "seen"],
        ["--time", "row"],
        ["--weight", "count"],
    ],
    ids=" ".join,
)
@pytest.mark.slow
def test_add_gives_the_model_of_a_fit_to_both_files(run, csv, flags):
    rng = np.random.default_rng(0)
    days = np.arange(160)
    size = rng.uniform(1000, 3000, 160).round(1)
    table = pd.DataFrame({"size": [f"{number:,}" for number in size]})
    table["cost"] = (size / 100 + days / 4 + rng.normal(size=160)).round(2)
    extra = {
        "plot": days % 40,
        "seen": (pd.Timestamp("2024") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y"),
        "count": 1 + days % 3,
    }
    table = table.assign(**{name: cells for name, cells in extra.items() if name in flags})
    for rows, name in (table[:120], "m.farm"), (table, "whole.farm"):
        run("fit", csv(rows), "--target", "cost", "--no-trees", *flags, "-o", name)
    assert "Added 40 rows" in run("add", "m.farm", csv(table[120:])).err
    assert "skipped 40" in run("add", "m.farm", "table.csv").err
    added, whole = (run("predict", name, "table.csv").table for name in ("m.farm", "whole.farm"))
    pd.testing.assert_frame_equal(added, whole)


def test_the_group_column_is_needed_or_named(fit, run, train, new, csv):
    fit(csv(train.assign(plot=np.arange(90) % 30)), "--group", "plot")
    assert "'plot'" in run("add", "m.farm", csv(new.assign(field=7))).refusal()
    assert "Added 12 rows" in run("add", "m.farm", "table.csv", "--group", "field").err


def test_rows_that_may_differ_in_a_dropped_column_are_not_skipped_silently(fit, run, train, csv):
    visits = train.assign(tag=[f"p{i % 30}" for i in range(90)], nurse="Ada")
    fit(csv(visits), "--id", "tag", "--drop", "nurse")
    assert "cannot be compared" in run("add", "m.farm", csv(visits.assign(nurse="Bo"))).refusal()
    assert "now holds 180" in run("add", "m.farm", "table.csv", "--existing", "keep").err


def test_a_subjects_new_row_is_added_and_its_old_one_is_not(fit, run, train, new, csv):
    fit(csv(train.assign(tag=[f"p{i % 30}" for i in range(90)])), "--id", "tag")
    visits = pd.concat([train[:2], new[:3]]).assign(tag=["p0", "p1", "p0", "p1", "p2"])
    assert "Added 3 rows" in run("add", "m.farm", csv(visits)).err


def test_a_file_without_ids_that_is_added_twice_is_skipped(fit, run, train, csv):
    fit(csv(train.drop(columns="tag").assign(rate=3.5, batch="2024-01-31", free=None)))
    assert "Added 0 rows, and skipped 90" in run("add", "m.farm", "table.csv").err


def test_added_rows_have_their_weights(fit, run, train, new, csv):
    fit(csv(train.assign(size=np.resize([200, 600], 90))), "--weight", "size")
    run("add", "m.farm", csv(new[:3].assign(size=[0, 200, 1200])))
    weights = farmetric.load("m.farm")._record.target.weights
    np.testing.assert_allclose(weights[-3:] / weights[0], [0, 1, 6], 0.05)
    assert "non-negative" in run("add", "m.farm", csv(new[3:].assign(size=-1))).refusal()


def test_the_class_that_is_looked_for_stays_as_rows_come_and_go(fit, run, train, new, csv):
    def sought():
        result = run("predict", "m.farm", csv(new), "--top", 1)
        return result.table["prediction"][0], "The positive class is species = other" in result.err

    table = train[:74].assign(species=np.where(train["species"][:74] == "fir", "fir", "other"))
    fit(csv(table))
    assert sought() == ("other", True)
    saved = shutil.copy("m.farm", "saved.farm")
    run("add", "m.farm", csv(new[4:].assign(species="other")))
    assert sought() == ("other", True)
    run("remove", saved, *table["tag"][:5], "-o", "m.farm")
    assert sought() == ("other", True)
