"""Test that uploads, fits and models keep their identity, and that nothing is lost unasked."""

import os

import numpy as np
import pandas as pd
import pytest

import farmetric
from tests import loans
from tests.apps.explorer.tables import TAG, customers

NEW = loans.new_rows()[:4]
CUSTOMERS = customers(120, 0)


def test_a_refused_file_changes_nothing(explorer):
    explorer.open(loans.full("two"))
    explorer.ask("opening/open_file", file=explorer.upload("t.csv", CUSTOMERS))
    new_rows = explorer.read_new_rows(NEW)
    before = explorer.state()
    farmetric.save(loans.small("two"), explorer.folder / "small.farm")
    for name, content, message in [
        ("bad.farm", b"PK\x03\x04 and no more", "'bad.farm' is damaged"),
        ("small.farm", (explorer.folder / "small.farm").read_bytes(), "nothing to explore"),
        ("paper.pdf", b"%PDF-1.7\n\x00\x01", "paper.pdf"),
        ("cut.xlsx", b"PK\x03\x04 and no more", "cut.xlsx"),
    ]:
        refusal = explorer.refusal("opening/open_file", file=explorer.upload(name, content))
        assert message in refusal
        assert "--" not in refusal
        assert str(explorer.folder) not in refusal
    lacking = explorer.upload("new.csv", NEW[["loan_id", "owner"]])
    assert "lacks columns that the model needs" in explorer.refusal("new_rows/read", file=lacking)
    assert explorer.state() == before
    assert explorer.ask("new_rows/listed", new_rows=new_rows)["table"]["total"] == 4


def test_a_question_about_a_closed_model_is_refused(explorer):
    closed = explorer.open(loans.full("two"))
    explorer.open(loans.full("number"))
    explorer.model_key = closed["key"]
    assert "Another model" in explorer.refusal("saving/model_file")


def test_each_file_of_new_rows_keeps_its_rows_and_its_options(explorer):
    explorer.open(loans.full("two"))
    with_title = b"Exported rows,\n" + NEW[:2].to_csv(index=False).encode()
    first = explorer.read_new_rows(with_title, skip_rows=1)
    second = explorer.read_new_rows(NEW[1:])
    for key, rows, reading in (first, NEW[:2], {"skip_rows": 1}), (second, NEW[1:], {}):
        assert explorer.ask("new_rows/listed", new_rows=key)["reading"] == reading
        written = explorer.download("new_rows/results_file", new_rows=key)
        assert list(written["loan_id"]) == list(rows["loan_id"])


def test_a_table_can_be_read_again_with_other_options(explorer):
    file = explorer.upload("../../days.csv", b"day,code,y\n01/02/2024,1,a\n03/02/2024,2,b\n")
    assert explorer.session.file(file).parent.parent == explorer.session.folder
    assert explorer.ask("opening/open_file", file=file)["screen"] == "table"
    assert "“Date order”" in explorer.refusal("table/preview", file=file)
    choices = {"reading": {"date_order": "dmy"}, "kinds": {"code": "category"}, "target": "y"}
    preview = explorer.ask("table/preview", file=file, **choices)
    columns = explorer.texts(preview["table"])
    assert list(columns["read as"]) == ["date", "category", "category"]
    assert columns["examples"][0] == "2024-02-01 · 2024-02-03"
    assert preview["labels"] == ["a", "b"]


def test_the_preview_says_what_the_fit_will_do_with_any_column(explorer):
    wide = pd.DataFrame({f"c{column}": np.arange(60) % 30 + 0.5 for column in range(401)})
    file = explorer.upload("wide.csv", wide)

    def plan(**choices):
        return explorer.ask("table/preview", file=file, target="c341", **choices)["plan"]

    assert "predict 'c341' by regression, from 400 columns of 60 labelled rows" in plan()
    assert "predict 'c341' as 30 classes" in plan(task="classification")
    assert "from 399 columns" in plan(kinds={"c400": "drop"})


def test_a_file_that_changes_on_the_disk_is_read_again_and_not_fitted_unseen(explorer):
    path = explorer.folder / "live.csv"
    CUSTOMERS.to_csv(path, index=False)
    file = explorer.session.add_file(path)
    seen = explorer.ask("table/preview", file=file, kinds={"zone": "category"})
    CUSTOMERS[:50].drop(columns="zone").to_csv(path, index=False)
    refusal = explorer.refusal("table/learn", file=file, target="left", version=seen["version"])
    assert "The file has changed" in refusal
    again = explorer.ask("table/preview", file=file, kinds={"zone": "category"})
    assert again["size"] == "50 rows, 4 columns"


def test_a_target_cannot_name_another_file(explorer):
    other = explorer.folder / "other.csv"
    other.write_text("label\n" + "a\nb\n" * 60)
    file = explorer.upload("t.csv", CUSTOMERS.rename(columns={"left": os.fspath(other)}))
    assert "Rename the column" in explorer.refusal("table/learn", file=file, target=str(other))


@pytest.mark.system
@pytest.mark.parametrize(
    ("plan", "parts"),
    [
        (
            {"target": "left", "task": "regression"},
            ["not finite numbers", "“Treat it as classification”"],
        ),
        ({"target": "months", "group": "zone"}, ["only 3 groups", "“Group rows by”"]),
    ],
)
def test_a_fit_that_fails_says_why_and_keeps_the_model(explorer, plan, parts):
    model = explorer.open(loans.full("two"))
    explorer.ask("table/learn", file=explorer.upload("t.csv", CUSTOMERS), **plan)
    error = explorer.ended_fit()["error"]
    assert all(part in error for part in parts), error
    assert "Add rows" not in error
    assert explorer.state()["model"] == model


@pytest.mark.system
def test_nothing_unsaved_is_replaced_without_a_question(explorer):
    first = explorer.upload("first.csv", CUSTOMERS)
    second = explorer.upload("second.csv", customers(90, 1))
    fit = explorer.ask("table/learn", file=first, target="left")["fit"]
    question = explorer.reply("table/learn", 428, file=second, target="left").json()
    assert question["discard"] == fit
    assert explorer.ended_fit()["status"] == "done"
    assert explorer.state()["model"] is None
    explorer.ask("opening/open_fit", fit=fit)
    unsaved = explorer.state()["model"]
    assert (unsaved["title"], unsaved["size"], unsaved["isSaved"]) == ("first.csv", 120, False)

    fit = explorer.ask("table/learn", file=second, target="left")["fit"]
    explorer.ended_fit()
    explorer.reply("opening/open_fit", 428, fit=fit, discard="another")
    farmetric.save(loans.full("two"), explorer.folder / "other.farm")
    other = explorer.upload("other.farm", (explorer.folder / "other.farm").read_bytes())
    explorer.reply("opening/open_file", 428, file=other)
    assert explorer.state()["model"] == unsaved
    explorer.save()
    explorer.ask("opening/open_fit", fit=fit)
    assert explorer.state()["model"]["size"] == 90


@pytest.mark.system
def test_a_fitted_model_is_saved_with_only_the_unused_columns_that_are_ticked(explorer):
    rows = CUSTOMERS.assign(grade=CUSTOMERS["months"] // 20, same="x", email="a@example.org")
    model = explorer.learn(rows, target="grade", kinds={"id": "id", TAG: "drop"})
    assert "use “Treat it as regression”." in " ".join(model["notes"])
    assert {"same", "email"} <= set(model["unusedColumns"])
    assert TAG not in model["columns"] + model["unusedColumns"]
    assert farmetric.load(explorer.save())._record.carried is None
    assert list(farmetric.load(explorer.save(columns=["same"]))._record.carried.names) == ["same"]
