"""Test each screen of a classifier in Chromium, through the real command."""

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import Keys

import farmetric
from farmetric._core.wording import percent
from tests.apps.explorer.page import Page, exploring
from tests.apps.explorer.tables import TAG, customers, disputed_row
from tests.apps.report.browser import DESKTOP, PHONE

SCREENS = ["Map", "Row", "Columns", "Segments", "Suspects", "Quality", "New rows"]
CUSTOMERS = customers(160, 1)


@pytest.fixture(scope="module")
def classifier():
    inputs = CUSTOMERS.drop(columns="left")
    return farmetric.FARMClassifier(random_state=0).fit(inputs, CUSTOMERS["left"])


@pytest.fixture(scope="module")
def page(browser, classifier, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explorer")
    farmetric.save(classifier, folder / "customers.farm")
    with exploring(folder / "customers.farm") as address:
        yield Page(browser, address, folder, 90)


@pytest.fixture(autouse=True)
def _fresh_tab_without_errors(page):
    page.go().browser.execute_script("sessionStorage.clear()")
    yield
    assert page.errors() == []


def test_a_group_on_the_map_survives_reload_and_back(page):
    page.go("map").draw([(-380, -280), (0, -280), (0, 280), (-380, 280)])
    drawn = page.text("aside")
    rows = pd.read_csv(page.download("Download these", "group.csv"))
    assert f"{len(rows)} rows" in drawn
    assert set(rows[TAG]) <= {"<b>flex</b>", "'=1+1"}
    page.press("Clear").type("where", "months < 10\n")
    assert "months under 1" in page.text("aside")
    assert page.back().value("where") == ""
    assert page.back().text("aside") == drawn
    assert page.reload().text("aside") == drawn


def test_the_filter_agrees_with_the_view_and_takes_a_rule(page):
    page.go("map").type("where", "months < 10" + Keys.TAB)
    title = page.text("aside .panel:nth-child(3) h2")
    assert title.startswith(f"{sum(CUSTOMERS['months'] < 10)} rows")
    rule = page.text(".rule > span")
    limit = float(rule.removeprefix("months under "))
    title = page.type("where", rule + "\n").text("aside .panel:nth-child(3) h2")
    assert title.startswith(f"{sum(CUSTOMERS['months'] < limit)} rows")
    assert title in page.press("Columns").press("Map").text("aside")
    assert title not in page.type("where", "months <\n").text("aside")
    assert "cannot be read" in page.text(".problem")


def test_a_search_offers_its_matches_and_moves_the_map_to_the_row(page):
    page.go("map").find("canvas").send_keys(Keys.ENTER)
    page.until(lambda: "160 rows (100%)" in page.text("aside"))
    page.press("Clear").find("canvas").send_keys("++++++++")
    page.until(lambda: "zoom=25.6" in page.browser.current_url)
    page.type("find", "115\n")
    assert page.texts(".matches button")[:3] == ["C-1115", "C-1150", "C-1151"]
    page.press("C-1150").find("canvas").send_keys(Keys.ENTER)
    page.until(lambda: "drawn=" in page.browser.current_url)
    in_view = pd.read_csv(page.settled().download("Download these", "group.csv"))
    assert "C-1150" in set(in_view["id"])
    assert len(in_view) < 40
    assert page.type("find", "c-1007\n").press("Open this row").text("h1") == "Row C-1007"


def test_a_row_whose_out_of_fold_class_differs_does_not_contradict_itself(page, classifier):
    row, out_of_fold, finished = disputed_row(classifier)
    page.go(f"row?row={row}")
    assert page.text(".figure") == page.texts(".reasons .total .number")[1] == percent(finished)
    assert f"Its out-of-fold prediction is {percent(out_of_fold)}" in page.text(".verdict")
    page.type("months", page.value("months") + ".0")
    assert page.text(".figure") == percent(finished)
    page.press("Find changes").press("Try it")
    assert (float(page.text(".figure").strip("<>%")) > 50) == (finished < 0.5)


def test_found_changes_and_limits_are_kept_and_never_stale(page):
    page.go("row?row=0").choose(TAG, "=1+1").type("months", "2")
    page.press("Which columns").choose(f"limit:{TAG}", "is fixed").press("Find changes")
    found = page.text(".options")
    assert TAG not in found
    assert page.reload().text(".options") == found
    assert page.value(f"limit:{TAG}") == "fixed"
    assert page.press("Columns").back().text(".options") == found
    page.press("Try it")
    assert (page.value(TAG), page.all(".options")) == ("=1+1", [])
    assert page.value("months") != "2"
    assert page.back().all(".options")
    assert not page.type("months", "3").all(".options")


def test_a_bad_edit_is_kept_to_correct_and_undo_keeps_the_focus(page):
    page.go("row?row=0").type("months", "soon")
    assert "months must be a number" in page.text(".problem")
    assert page.value("months") == "soon"
    assert not page.press("Undo edits").all(".problem, .edited")
    assert page.focused().text == "Undo edits"


def test_the_cut_off_and_the_segments_hold_on_every_screen(page):
    page.go("segments").choose("segments", "7")
    sizes = page.column("rows")
    assert page.press("Quality").choose("by", "segment").column("rows") == sizes
    page.named("cutoff").send_keys(Keys.HOME, Keys.RIGHT, Keys.RIGHT)
    flagged = pd.read_csv(page.settled().download("Download the flagged", "flagged.csv"))
    assert f"Flagged\n{len(flagged)}\n" in page.text()
    assert set(flagged["prediction"]) == {"yes"}
    assert flagged["probability_yes"].min() < 0.5
    assert "threshold of 3%" in page.press("Row").reload().text(".verdict")
    page.press("Segments").press("On the map")
    assert page.texts(".legend .hint") == sizes


def test_new_rows_sort_and_page_over_the_whole_file(page, classifier):
    new = customers(700, 2).drop(columns="left")
    new.loc[650, "months"] = 900
    new.to_csv(page.downloads / "new.csv", index=False)
    page.go("new").drop(page.downloads / "new.csv").find("canvas[data-rows='860']")
    page.settled().press("months").press("Next").reload()
    assert page.column("months") == list(map(str, sorted(new["months"], reverse=True)[50:100]))
    page.type("list.filter", "unfamiliar 900")
    assert page.column("id") == ["C-2650"]
    written = pd.read_csv(page.download("Download predictions", "predictions.csv"))
    np.testing.assert_allclose(
        written["probability_yes"], classifier.predict_proba(new)[:, 1], atol=1e-6
    )
    assert list(written["zone"]) == list(new["zone"])
    assert page.press("C-2650").text("h1") == "New row C-2650"


def test_reading_options_belong_to_one_file_and_each_tab_to_its_own(page):
    first = page.downloads / "first.csv"
    first.write_text("a,b,c,d,e\n" + customers(5, 3).to_csv(index=False))
    second = page.downloads / "second.csv"
    customers(9, 4).to_csv(second, index=False)
    page.go("new").drop(first)
    assert "lacks columns" in page.text(".problem")
    page.type("skip_rows", "1\n")
    assert "5 rows from first.csv" in page.text()
    with page.second_tab("new"):
        assert "9 rows from second.csv" in page.drop(second).text()
    assert (
        pd.read_csv(page.download("Download predictions", "predictions.csv"))["id"][0] == "C-3000"
    )
    assert page.reload().value("skip_rows") == "1"
    assert "9 rows from second.csv" in page.drop(second).text()
    assert page.value("skip_rows") == ""


def test_every_screen_fits_a_phone_keeps_text_as_text_and_loads_nothing_from_elsewhere(page):
    page.resize(PHONE)
    page.go("map")
    for screen in SCREENS:
        page.press(screen)
        assert not page.all(".problem, main img, main b"), screen
        assert page.browser.execute_script("return document.documentElement.scrollWidth") == PHONE
    page.press("Row")
    assert page.find(".reasons").rect["y"] < page.find(".form").rect["y"]
    page.browser.execute_script("scrollTo(0, 600)")
    top = page.browser.execute_script(
        "return arguments[0].getBoundingClientRect().top", page.find("h1")
    )
    assert 0 <= top < 50
    assert "<b>flex</b>" in page.press("Columns").until(
        lambda: page.all(".thirds .ytick") and page.text(".thirds")
    )
    loaded = page.browser.execute_script(
        "return performance.getEntriesByType('resource').map(e => e.name)"
    )
    assert all(url.startswith(page.address) for url in loaded)
    page.resize(DESKTOP)
