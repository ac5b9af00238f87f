"""Test the appraiser's grid, in a terminal and in a workbook."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.sales import DAILY_RISE, sales


@pytest.fixture(scope="module")
def files(run, tmp_path_factory):
    """Return a model with twelve kept columns and a time, and a file of two subjects."""
    folder = tmp_path_factory.mktemp("sales")
    houses, price = sales(402, DAILY_RISE)
    for number, extra in enumerate(np.random.default_rng(1).normal(size=(8, 402)).round(2)):
        houses[f"extra {number}"] = extra
        price += 8000 * extra
    houses["address"] = [f"=Quay {number}" for number in range(402)]
    houses[:400].assign(price=price.map("€{:.0f}".format)).to_csv(folder / "sales.csv")
    houses[400:].to_csv(folder / "new.csv")
    options = ["--target", "price", "--time", "sold", "--id", "sale", "--carry", "address"]
    result = run(
        "fit", folder / "sales.csv", *options, "--drop", "address", "-o", folder / "m.farm"
    )
    assert result.code == 0, result.err
    return folder / "m.farm", folder / "new.csv"


def first_grid(path):
    """Return the cells of each line of a workbook's first grid, by the line's title."""
    lines = {}
    for title, *cells in openpyxl.load_workbook(path)["Comparables"].values:
        lines.setdefault(title, cells)
    return lines


def test_the_workbook_agrees_with_the_table_and_the_prediction(run, files):
    arguments = ["similar", *files, "--adjust", "--where", "sold >= 2023-06-01"]
    assert "Wrote 2 grids" in run(*arguments, "-o", "grid.xlsx").err
    table = run(*arguments).table[:5]
    prediction = run("predict", *files).table.iloc[0]
    grid = first_grid("grid.xlsx")

    assert grid["sale"][:2] == ["S400", table["id"][0]]
    assert grid["price (€)"][1::2] == pytest.approx(table["label"].tolist())
    assert grid["sold"][2::2] == pytest.approx(table["adjustment_sold"].tolist())
    assert grid["Adjusted price (€)"][1::2] == pytest.approx(table["adjusted"].tolist())
    assert grid["Indicated price (€)"][0] == pytest.approx(table["weight"] @ table["adjusted"])
    assert grid["Model's prediction"][0] == pytest.approx(prediction["prediction"])
    assert grid["90% prediction interval"][:2] == pytest.approx(
        prediction[["lower", "upper"]].tolist()
    )

    titles = list(grid)
    shown = titles[titles.index("price (€)") + 1 : titles.index("Net adjustment")]
    assert len(shown) == 10
    assert shown[-1] == "Other (3 columns)"
    totals = np.sum([grid[title][2::2] for title in shown], axis=0)
    assert grid["Net adjustment"][2::2] == pytest.approx(totals.tolist())
    gross = table.filter(like="adjustment_").abs().sum(axis=1) / table["label"]
    assert grid["Gross adjustment"][1::2] == pytest.approx(gross.tolist())


def test_a_users_text_is_no_formula(run, files):
    run("similar", *files, "--adjust", "-o", "grid.xlsx")
    cells = [cell for row in openpyxl.load_workbook("grid.xlsx")["Comparables"] for cell in row]
    assert {cell.data_type for cell in cells if str(cell.value).startswith("=Quay")} == {"s"}


def test_a_terminal_shows_every_comparable_within_its_width(run, files):
    shown = run(
        "similar", files[0], "--row", "S7", "--where", "area < 60", "--adjust", terminal=True
    )
    assert max(map(len, shown.out.splitlines())) <= 80
    assert all(f"No. {rank}" in shown.out for rank in range(1, 6))
    assert "yes" in shown.line("Poor: heavily adjusted")
    assert shown.line("Model's prediction, held out")


def test_a_typed_subject_may_lack_columns(run, files):
    shown = run("similar", files[0], "--query", "area=120", "--adjust", terminal=True)
    assert "The subject lacks 10 columns" in shown.out
    assert shown.line("area")[1] == "120"


def test_the_range_allows_for_the_columns_that_subjects_lack(run, files, csv):
    sold = pd.read_csv(files[0].with_name("sales.csv"))
    subjects = sold[["area", "weight"]][-60:] + 0.25
    assert run("similar", files[0], csv(subjects), "--adjust", "-o", "grid.xlsx").code == 0
    _, _, _, lower, upper, _ = pd.read_excel("grid.xlsx", engine="calamine").to_numpy().T
    prices = sold["price"][-60:].str[1:].astype(float)
    assert ((lower < prices) & (prices < upper)).mean() > 0.7


def test_a_classifier_is_refused(run, model):
    assert "Only a regressor" in run("similar", model, "--row", "T0-001", "--adjust").refusal()
