"""Test that each figure has one source, so that screens, downloads and the report agree."""

import csv
import html
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import farmetric
from farmetric._core.wording import percent
from tests import loans
from tests.apps.explorer.tables import customers, disputed_row
from tests.loans import DEBTS

NEW = loans.new_rows()[:4]


def test_a_row_has_the_finished_models_answer_even_if_its_out_of_fold_class_differs(explorer):
    model = loans.full("two")
    explorer.open(model)
    row, out_of_fold, finished = disputed_row(model)
    answer = explorer.ask("row/answer", row=row, quick=True)["answer"]
    assert answer["figure"] == explorer.ask("row/reasons", row=row)["total"] == percent(finished)
    assert f"Its out-of-fold prediction is {percent(out_of_fold)}" in answer["remark"]

    fields = explorer.ask("row/form", row=row)["fields"]
    same_cells = {field["name"]: field["value"] + " " for field in fields}
    edited = explorer.ask("row/answer", row=row, edits=same_cells, quick=True)["answer"]
    assert edited["figure"] == answer["figure"]
    options = explorer.ask("row/changes", row=row, label=answer["goal"])["options"]
    assert options
    assert all(option["changes"] for option in options)


def test_a_new_row_has_the_estimators_answer(explorer):
    model = loans.full("two")
    explorer.open(model)
    key = explorer.read_new_rows(NEW)
    edits = {DEBTS: "4", "income": ""}
    answer = explorer.ask("row/answer", row=0, new=True, new_rows=key, edits=edits, quick=True)
    expected = model.predict_proba(NEW[:1].assign(**{DEBTS: 4, "income": np.nan}))[0, 0]
    assert answer["answer"]["figure"] == percent(expected)
    written = explorer.download("new_rows/results_file", new_rows=key)
    assert_allclose(written["probability_bad"], model.predict_proba(NEW)[:, 0], atol=1e-6)


def test_the_comparables_are_those_of_the_library(explorer):
    model = loans.full("number")
    explorer.open(model)
    grid = explorer.ask("row/comparables", row=0, new=True, new_rows=explorer.read_new_rows(NEW))
    comparables = farmetric.similar(model, NEW[:1], adjust=True)
    ids = explorer.ask("map/ids")["ids"]
    assert [ids[row] for row in grid["rows"]] == list(comparables["id"].astype(str))
    indicated = comparables["adjusted"] @ comparables["weight"]
    assert float(grid["indicated"].replace(",", "")) == pytest.approx(indicated, rel=1e-3)
    assert 5 not in explorer.ask("row/comparables", row=5)["rows"]


@pytest.mark.parametrize("cutoff", [10, 85])
def test_the_cut_off_holds_on_every_screen_and_in_every_download(explorer, cutoff):
    explorer.open(loans.full("two"))
    settings = {"cutoff": cutoff, "new_rows": explorer.read_new_rows(loans.new_rows())}
    counts = explorer.ask("quality/decisions")["cutoffs"][cutoff - 1]
    flagged = explorer.download("quality/chosen_file", **settings)
    assert list(flagged["prediction"]) == ["bad"] * counts["flagged"]
    wrong = explorer.ask("colours/legend", by="error", **settings)["items"][1]["size"]
    assert wrong == counts["false_alarms"] + counts["missed"]

    for path in "lists/segments_file", "new_rows/results_file":
        rows = explorer.download(path, **settings)
        assert ((rows["prediction"] == "bad") == (rows["probability_bad"] >= cutoff / 100)).all()
    listed = explorer.texts(explorer.ask("new_rows/listed", **settings)["table"])
    assert (listed["prediction"] == "bad").sum() == (rows["prediction"] == "bad").sum()

    row = int((rows["probability_bad"] - (0.5 + cutoff / 100) / 2).abs().argmin())
    question = {"row": row, "new": True} | settings
    answer = explorer.ask("row/answer", quick=True, **question)["answer"]
    assert answer["detail"].endswith(f"{rows['prediction'][row]}.")
    [option, *_] = explorer.ask("row/changes", label=answer["goal"], **question)["options"]
    tried = explorer.ask("row/answer", edits=option["edits"], quick=True, **question)["answer"]
    assert tried["predicted"] == answer["goal"]


def test_a_segment_is_the_same_rows_on_every_screen(explorer):
    explorer.open(loans.full("two"))
    listed = explorer.texts(explorer.ask("lists/segments", segments=7)["table"])
    scored = explorer.texts(explorer.ask("quality/subgroups", by="segment", segments=7)["table"])
    legend = explorer.ask("colours/legend", by="segment", segments=7)["items"]
    assert list(listed["rows"]) == list(scored["rows"]) == [str(item["size"]) for item in legend]


def test_the_scores_of_subgroups_sort_by_value(explorer):
    explorer.open(loans.full("number"))
    table = explorer.ask("quality/subgroups", by=f"column:{loans.TOWN}")["table"]
    for position in range(1, len(table["columns"])):
        texts = explorer.texts(table, sort=position).iloc[:, position]
        figures = texts.str.replace(",", "").str.replace("−", "-").str.extract(r"^(-?[\d.]+)")[0]
        assert figures.astype(float).dropna().is_monotonic_increasing
        assert figures.nunique() > 1


@pytest.mark.parametrize("task", ["two", "three", "number"])
def test_the_suspects_end_where_doubt_ends(explorer, task):
    model = loans.full(task)
    explorer.open(model)
    everyone = farmetric.suspects(model)
    is_doubtful = everyone["given"] != everyone["expected"]
    if task == "number":
        is_doubtful = everyone["doubt"] > 1
    listed = explorer.download("lists/suspects_file")
    assert_allclose(listed["doubt"], everyone["doubt"][is_doubtful], atol=1e-3)


def test_every_rule_and_difference_works_as_a_filter(explorer):
    explorer.open(loans.full("number"))
    for segment in range(8):
        group = explorer.ask("map/group", by="segment", only=segment, segments=8)
        members = set(group["rows"])
        for difference in group["differences"]:
            matching = explorer.ask("map/group", by="none", where=difference["text"])["rows"]
            share = len(members.intersection(matching)) / len(members)
            assert share == pytest.approx(difference["inside"]), difference["text"]
        if group["rule"]:
            matching = explorer.ask("map/group", by="none", where=group["rule"])["rows"]
            precision = len(members.intersection(matching)) / len(matching)
            listed = explorer.texts(explorer.ask("lists/segments", segments=8)["table"])
            assert int(listed["precision"][segment].strip("<>%")) == pytest.approx(
                100 * precision, abs=1
            )


@pytest.mark.system
def test_scores_and_a_warning_of_leakage_are_the_same_everywhere_and_after_reopening(explorer):
    rows = customers(200, 0)
    rows["refund"] = (rows["left"] == "yes") * np.arange(5, 205) / 2
    fitted = explorer.learn(rows, target="left")
    [warning] = fitted["warnings"]
    assert "refund" in warning

    def figures():
        scores = explorer.ask("quality/scores")
        report = explorer.reply("saving/report_file").text
        report = " ".join(html.unescape(re.sub("<[^>]*>", "", report)).split())
        assert warning in report
        for sentence in scores["sentences"]:
            assert sentence.removeprefix("This model") in report
        return scores["tiles"], scores["sentences"], explorer.ask("columns/columns")["count"]

    before = figures()
    assert explorer.open(explorer.save())["warnings"] == [warning]
    assert figures() == before


def test_the_download_of_new_rows_is_the_file_with_the_answers(explorer):
    explorer.open(loans.full("two"))
    rows = pd.concat([loans.new_rows()] * 20, ignore_index=True)[:260]
    rows["note"] = "007"
    whole = explorer.reply("new_rows/results_file", new_rows=explorer.read_new_rows(rows))
    first = explorer.reply("new_rows/results_file", new_rows=explorer.read_new_rows(rows[:3]))
    lines = whole.content.decode("utf-8-sig").splitlines()
    assert next(csv.reader(lines))[: rows.shape[1] + 1] == [*rows, "prediction"]
    assert ",007," in lines[1]
    # The reasons do not depend on the length of the file.
    assert first.content.decode("utf-8-sig").splitlines() == lines[:4]
