"""`add` and `remove` lose no row, double none, and leave a model that says what it is."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import farmetric
from farmetric.cli import main


@pytest.fixture
def own(model):
    return shutil.copy(model, "own.farm")


def test_commands_that_run_at_once_keep_each_others_changes(own, new, csv):
    commands = [("add", own, csv(new[:5], "a.csv")), ("add", own, csv(new[5:], "b.csv"))]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(main, [*commands, ("remove", own, "T0-001")])) == [0, 0, 0]
    assert len(farmetric.load(own).row_ids_) == 90 + 12 - 1
    assert not list(Path().glob(".*"))


def test_a_stored_id_is_skipped_replaced_or_kept(run, own, new, csv):
    def heights():
        found = farmetric.similar(farmetric.load(own), new, n_neighbors=999, where="id = T1-000")
        return sorted(set(found["height"]))

    first = new["height"][0]
    run("add", own, csv(new[:8]))
    again = run("add", own, csv(new.assign(height=new["height"] + 1)))
    assert "Skipped 8 rows stored already" in again.err
    assert ("now holds 102" in again.err, heights()) == (True, [first])
    replaced = run("add", own, "table.csv", "--existing", "replace")
    assert "12 rows in place of 12" in replaced.err
    assert ("now holds 102" in replaced.err, heights()) == (True, [first + 1])
    run("add", own, csv(new), "--existing", "keep")
    assert heights() == [first, first + 1]
    told = " ".join(run("inspect", own).out.split())
    assert "from 90 rows of train.csv. Rows have been added" in told
    assert "114 training rows" in told


def test_a_subjects_new_row_is_added_and_its_old_one_is_not(fit, run, train, new, csv):
    fit(csv(train.assign(tag=[f"p{i % 30}" for i in range(90)])), "--id", "tag")
    visits = pd.concat([train[:2], new[:3]]).assign(tag=["p0", "p1", "p0", "p1", "p2"])
    assert "Added 3 rows" in run("add", "m.farm", csv(visits)).err


def test_rows_without_ids_that_are_added_twice_get_a_warning(fit, run, train, csv):
    fit(csv(train.drop(columns="tag")))
    assert "now count twice" in run("add", "m.farm", "table.csv").err


def test_added_rows_have_their_weights(fit, run, train, new, csv):
    fit(csv(train.assign(size=np.resize([200, 600], 90))), "--weight", "size")
    run("add", "m.farm", csv(new[:3].assign(size=[0, 200, 1200])))
    weights = farmetric.load("m.farm")._record.target.weights
    np.testing.assert_allclose(weights[-3:] / weights[0], [0, 1, 6], 0.05)
    assert "from 0 up" in run("add", "m.farm", csv(new[3:].assign(size=-1))).refusal()


def test_the_class_that_is_looked_for_stays_as_rows_come_and_go(fit, run, train, new, csv):
    def sought():
        result = run("predict", "m.farm", csv(new), "--top", 1)
        return result.table["prediction"][0], "Looking for species = other" in result.err

    table = train[:74].assign(species=np.where(train["species"][:74] == "fir", "fir", "other"))
    fit(csv(table))
    assert sought() == ("other", True)
    saved = shutil.copy("m.farm", "saved.farm")
    run("add", "m.farm", csv(new[4:].assign(species="other")))
    assert sought() == ("other", True)
    run("remove", saved, *table["tag"][:5], "-o", "m.farm")
    assert sought() == ("other", True)
