"""Test `farmetric link` on files."""

from pathlib import Path

import pandas as pd
import pytest

from tests import records

LEFT, RIGHT = records.two_tables()


@pytest.fixture(autouse=True)
def _tables(_own_folder):
    LEFT.rename(index="{:04}".format).to_csv("left.csv", index_label="id")
    RIGHT.rename(index="{:04}".format).to_csv("right.csv", index_label="ref")


@pytest.fixture
def link(run):
    return lambda *options, **how: run(
        "link", "left.csv", "right.csv", "--id", "id=ref", *options, **how
    )


def read(path):
    return (
        pd.read_excel(path, engine="calamine", dtype=str)
        if path.endswith("xlsx")
        else pd.read_csv(path, dtype=str)
    )


def test_two_tables_give_matches_and_a_summary(link):
    result = link("-o", "matches.xlsx")
    matches = read("matches.xlsx")
    assert records.f1_of_matches(matches) > 0.98
    assert "0050" in set(matches["left"])
    assert f"Matched {len(matches)} of 200 left records" in result.out
    assert result.line("born")[1] == "date"
    assert "probabilities are unvalidated estimates" in result.out


def test_rows_on_standard_output_are_not_mixed_with_the_summary(link):
    result = link()
    assert list(result.table)[:3] == ["left", "right", "probability"]
    assert "Matched" in result.err
    assert "was not saved" in link(terminal=True).err


def test_one_table_is_written_back_as_it_was_written(run):
    table, entities = records.one_table()
    table = table.assign(entity=entities, fee="$1,200.50")
    table.to_csv("people.csv", index=False)
    assert run("link", "people.csv", "--drop", "entity", "-o", "entities.csv").code == 0
    written = read("entities.csv")
    assert list(written)[:3] == ["row", "entity", "probability"]
    assert written["row"][0] == "1"
    assert records.f1_of_entities(written["entity"], written["entity (column)"]) > 0.97
    assert written[["born", "fee"]].equals(read("people.csv")[["born", "fee"]])


@pytest.mark.parametrize("name", ["review.csv", "review.xlsx"])
def test_a_review_file_is_a_pairs_file_however_much_is_filled_in(link, name):
    link("--review", name, "--review-size", 30)
    assert "no labels yet" in link("--pairs", name, "--json").err
    review = read(name)
    assert len(review) == 30
    answers = (review["left"] == review["right"]).map({True: "yes", False: "no"})
    review["match"] = answers.where(review.index % 3 > 0)
    (review.to_excel if name.endswith("xlsx") else review.to_csv)(name, index=False)
    summary = link("--pairs", name, "--review", "next.csv", "--json").json
    assert summary["n_labels"] == 20
    assert {"precision", "recall"} <= summary["held_out"].keys()
    assert "holds labels" in link("--review", name).refusal(2)
    assert read("next.csv").merge(review.dropna(subset="match"), on=["left", "right"]).empty


def test_files_of_pairs_are_joined_with_or_without_a_header(link):
    Path("a.csv").write_text("0060,0060\n0061,0061\n")
    Path("b.csv").write_text("mine;theirs;same\n0062;0062;1\n0063;0064;0\n")
    result = link("--pairs", "a.csv", "--pairs", "b.csv", "-o", "matches.csv")
    assert "learned from 4 labels" in result.out
    assert "Held-out recall: 100% of 3 labelled pairs" in result.out
    Path("a.csv").write_text("0060,typo\n0061,x61\n")
    assert "'typo'" in link("--pairs", "a.csv").refusal()


def test_a_saved_linker_matches_new_records_and_explains_pairs(link, run):
    link("--save", "linker.farm")
    new = run("link", "left.csv", "--model", "linker.farm")
    assert records.f1_of_matches(new.table) > 0.97
    assert "of 200 new records" in new.err
    explained = run("link", "--model", "linker.farm", "--explain", "0060", "0060")
    assert explained.out.startswith("0060 and 0060 match.")
    assert explained.line("last")[1] == LEFT["last"][60]
    assert "Matched" in run("link", "--model", "linker.farm").out


@pytest.mark.parametrize("command", ["inspect", "predict", "transform", "similar", "evaluate"])
def test_other_commands_say_what_a_linker_is_for(link, run, command):
    link("--save", "linker.farm")
    table = [] if command == "inspect" else ["left.csv"]
    assert "link --model" in run(command, "linker.farm", *table).refusal()


def test_two_sheets_of_one_workbook_are_linked(run):
    with pd.ExcelWriter("book.xlsx") as book:
        LEFT.to_excel(book, sheet_name="ours", index_label="id")
        RIGHT.to_excel(book, sheet_name="theirs", index_label="id")
    result = run("link", "book.xlsx", "book.xlsx", "--sheet", "ours", "--right-sheet", "theirs")
    assert records.f1_of_matches(result.table) > 0.98


def test_cells_stay_text_in_a_spreadsheet(run):
    Path("odd.csv").write_text("name,note\n=SUM(A1) kettle,a\n=SUM(A1) kettle,a\nlamp,b\n")
    assert run("link", "odd.csv").table["name"][0] == "'=SUM(A1) kettle"


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["-o", "left.csv"], 2, "also an input"),
        (["--pairs", "left.csv"], 1, "left.csv: The pairs have the columns"),
        (["--compare", "first=nope"], 1, "no column 'nope'"),
        (["--explain", "0060", "9", "-o", "out.csv"], 1, "no record '9' in the right table"),
        (["--model", "linker.farm"], 2, "Give one table"),
        (["--right-sheet", "2"], 1, "leave out --right-sheet"),
        (["--compare", "first=first", "--compare", "first=last"], 2, "a left column twice"),
        (["-o", "-", "--json"], 2, "need standard output"),
        (["--save", "linker.csv"], 2, "linker.farm"),
    ],
)
def test_bad_options_are_refused(link, options, code, message):
    assert message in link(*options).refusal(code)
    assert not Path("out.csv").exists()
