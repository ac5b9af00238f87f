"""Test whole jobs in a browser, from opening a file to saving a model."""

import numpy as np
import pandas as pd
import pytest

import farmetric
from tests import loans
from tests.apps.explorer.page import Page, exploring, start_firefox
from tests.apps.explorer.tables import TAG, customers


@pytest.fixture
def page(browser, tmp_path):
    with exploring() as address:
        page = Page(browser, address, tmp_path, 90).go()
        yield page
        # The page would go on polling a server that has stopped.
        browser.get("about:blank")
        assert page.errors() == []


def write(page, name, rows):
    rows.to_csv(page.downloads / name, index=False)
    return page.downloads / name


def save(page, name, model):
    farmetric.save(model, page.downloads / name)
    return page.downloads / name


def do_the_main_job(page):
    """Correct a column, learn, visit each screen, and download what the screens show."""
    page.drop(write(page, "customers.2024.v2.csv", customers(160, 1).assign(shop="north")))
    page.choose("kind:zone", "category").choose("target", "left")
    assert "predict 'left' as 2 classes" in page.text()
    page.learn().draw([(-380, -260), (0, -260), (0, 260), (-380, 260)])
    group = pd.read_csv(page.download("Download these", "group.csv"))
    assert f"{len(group)} rows" in page.text("aside")

    page.press("Row").choose(TAG, "=1+1").type("months", "2")
    assert float(page.text(".figure").strip(">%")) > 80
    assert float(page.press("Find changes").press("Try it").text(".figure").strip("<%")) < 50
    for screen in "Columns", "Segments", "Suspects", "Quality":
        assert not page.press(screen).all(".problem"), screen
    assert "Flagged" in page.text()

    new = customers(12, 2).drop(columns="left")
    page.press("New rows").drop(write(page, "new.csv", new)).find("canvas[data-rows='172']")
    written = pd.read_csv(page.download("Download predictions", "predictions.csv"))
    assert "<html" in page.download("Save report", "customers.2024.v2.html").read_text()
    page.press("Save model").find("dialog input[value=shop]").click()
    model = farmetric.load(page.download("Save", "customers.2024.v2.farm"))
    np.testing.assert_allclose(
        written["probability_yes"], model.predict_proba(new)[:, 1], atol=1e-6
    )
    assert model.columns_.loc["zone", "kind"] == "category"
    assert list(model._record.carried.names) == ["shop"]
    page.until(lambda: "not saved" not in page.text("header"))


def test_the_main_job_in_chromium(page):
    do_the_main_job(page)


@pytest.mark.firefox
def test_the_main_job_in_firefox(tmp_path):
    with exploring() as address, start_firefox(tmp_path) as firefox:
        do_the_main_job(Page(firefox, address, tmp_path, 90).go())


def test_a_tables_choices_stay_and_its_fit_outlasts_a_refused_file(page):
    page.drop(write(page, "customers.csv", customers(3000, 1)))
    page.choose("kind:zone", "leave out").choose("target", "left")
    page.press("How customers.csv").choose("delimiter", "comma")
    page.press("Open").press("Back to customers.csv").reload()
    assert (page.value("kind:zone"), page.value("target")) == ("drop", "left")

    assert not page.press("Learn").named("target").is_enabled()
    assert page.press("Cancel").focused().text == "Learn"
    (page.downloads / "paper.pdf").write_bytes(b"%PDF-1.7\n\x00\x01")
    page.press("Learn").press("Open").drop(page.downloads / "paper.pdf")
    assert "paper.pdf" in page.text(".problem")
    assert "left in customers.csv" in page.text("#fit")
    page.press("Open it")
    assert "3,000 rows · not saved" in page.text("header")


def test_two_tabs_fit_their_own_files_and_lose_no_model_unasked(page):
    page.drop(write(page, "first.csv", customers(150, 1))).choose("target", "left")
    with page.second_tab("open"):
        page.drop(write(page, "second.csv", customers(90, 2)))
    assert "150 rows" in page.learn().text("header")
    address = page.browser.current_url

    with page.second_tab("open"):
        page.press("Back to second.csv").choose("target", "left").learn()
        assert "first.csv, has not been saved" in page.text("dialog")
        assert "first.csv" in page.press("Keep it").text("header")
        assert "90 rows" in page.press("Open it").press("Discard").text("header")
    page.until(lambda: "second.csv" in page.text("#warnings"))
    assert "Another model" in page.press("Suspects").text(".problem")
    assert "90 rows" in page.press("Show that model").text("header")
    page.go(address.partition("#")[2] + "&where=months>5")
    assert (page.value("where"), "closed" in page.text(".toast")) == ("", True)


def test_a_warning_of_leakage_is_on_every_screen(page):
    rows = customers(200, 0)
    refund = (rows["left"] == "yes") * np.arange(5, 205) / 2
    with pytest.warns(UserWarning, match="leakage"):
        model = farmetric.FARMClassifier().fit(rows[["months"]].assign(refund=refund), rows["left"])
    page.drop(save(page, "leaky.farm", model))
    for screen in "Map", "Row", "Quality":
        assert "'refund', which may be leakage" in page.press(screen).text("#warnings")


def test_a_regressors_row_has_comparables_that_follow_an_edit(page):
    page.drop(save(page, "loans.farm", loans.full("number"))).press("Row")
    before = page.text(".findings .compared")
    assert "Gross adjustment" in before
    assert "250000" in page.type("income", "250,000").text(".findings .compared")
    assert page.press("Undo edits").text(".findings .compared") == before
    assert page.press("No. 1").back().text(".findings .compared") == before


@pytest.mark.parametrize("kind", ["metric", "adapter"])
def test_a_model_that_predicts_nothing_shows_the_screens_that_apply(page, kind):
    labels = np.arange(90) % 3
    vectors = np.random.default_rng(0).normal(size=(90, 4)) + 3 * np.eye(4)[labels]
    if kind == "metric":
        model = farmetric.FARMMetric(random_state=0).fit(vectors, labels)
    else:
        texts = pd.DataFrame({"text": [f"ticket number {row}" for row in range(90)]})
        model = farmetric.FARMAdapter(random_state=0).fit(vectors, labels)
        model.add_rows(vectors, labels, carry=texts)
    page.drop(save(page, f"{kind}.farm", model))
    tabs = page.texts("nav a")
    assert ("Columns" in tabs, "Suspects" in tabs) == (kind == "metric", False)
    for tab in tabs:
        assert not page.press(tab).all(".problem"), tab
    page.drop(write(page, "new.csv", pd.DataFrame(vectors[:4]).add_prefix("x")))
    assert len(pd.read_csv(page.download("Download the nearest", "nearest.csv"))) == 20
    assert len(page.press("Row").all(".compared a")) == 5


def test_a_long_table_is_mapped_whole_and_says_which_rows_are_scored(page, effort):
    effort(held_out_rows=2000)
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(20_000, 2)), columns=["a", "b"]).round(3)
    is_late = rows["a"] + rng.normal(size=len(rows)) > 1
    model = farmetric.FARMClassifier(trees=False, random_state=0).fit(rows, is_late)
    page.drop(save(page, "long.farm", model)).find("canvas[data-rows='20000']")
    assert "of the 20,000 rows" in page.press("Quality").text()
    suspects = pd.read_csv(page.press("Suspects").download("Download these", "suspects.csv"))
    assert page.text(".pager .hint") == f"1 to 50 of {len(suspects):,}"
    page.press("a").press("Last")
    assert float(page.column("a")[-1]) == suspects["a"].min()
