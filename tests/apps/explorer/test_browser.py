"""Test an analyst's whole job in Chromium, through the real command."""

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import Keys

import farmetric
from tests.apps.explorer.page import Page, exploring
from tests.apps.report.browser import DESKTOP, PHONE

TAG = "<img src=x onerror=document.title=1>"
SCREENS = ["Map", "Row", "Columns", "Segments", "Suspects", "Quality", "New rows"]


def customers(count, seed):
    rng = np.random.default_rng(seed)
    months = rng.integers(1, 60, count)
    plan = rng.choice(["<b>flex</b>", "=1+1"], count)
    risk = (plan == "=1+1") * 25 - months + rng.normal(0, 5, count)
    columns = {"id": [f"C-{seed}{i:03}" for i in range(count)], "months": months, TAG: plan}
    return pd.DataFrame(
        columns | {"zone": rng.integers(3, size=count), "left": np.where(risk > -8, "yes", "no")}
    )


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explorer")
    customers(160, 1).to_csv(folder / "customers.csv", index=False)
    (folder / "empty.csv").write_text("")
    with exploring() as address:
        page = Page(browser, address, folder, 90).go().drop(folder / "empty.csv")
        assert page.text(".problem").startswith("empty.csv: ")
        page.press("Open").drop(folder / "customers.csv")
        page.choose("kind:zone", "category").choose("target", "left").control("Learn").click()
        assert "Cancelled" in page.press("Cancel").text(".fit")
        page.browser.refresh()
        assert page.settled().named("kind:zone").get_attribute("value") == "category"
        page.control("Learn").click()
        page.find("canvas[data-rows='160']")
        yield page.settled()


@pytest.fixture(autouse=True)
def _no_errors(page):
    yield
    assert page.errors() == []


def test_a_group_on_the_map_survives_reload_and_back(page):
    page.go("map").draw([(-380, -280), (0, -280), (0, 280), (-380, 280)])
    drawn = page.text("aside")
    rows = pd.read_csv(page.download("Download these", "group.csv"))
    assert f"{len(rows)} rows" in drawn
    assert set(rows[TAG]) <= {"<b>flex</b>", "'=1+1"}
    page.press("Clear").type(page.find("input[type=search]"), "months < 10\n")
    assert "months under 1" in page.text("aside")
    page.browser.execute_script("history.go(-2)")
    page.until(lambda: page.text("aside") == drawn)
    page.browser.refresh()
    assert page.settled().text("aside") == drawn


def test_the_keyboard_zooms_selects_and_finds(page):
    page.go("map").find("canvas").send_keys(Keys.ENTER)
    page.until(lambda: "160 rows (100%)" in page.text("aside"))
    page.find("canvas").send_keys("++")
    page.until(lambda: "zoom=2.25" in page.browser.current_url)
    page.type(page.all("input[type=search]")[1], "c-1007\n").press("Open this row")
    assert page.text("h1") == "Row C-1007"


def test_an_edit_moves_the_answer_and_a_bad_one_is_kept_to_correct(page):
    page.go("row?row=0").choose(TAG, "=1+1").type(page.named("months"), "2")
    assert float(page.text(".figure").strip(">%")) > 80
    page.press("Find changes").press("Try it")
    assert float(page.text(".figure").strip("<%")) < 50
    page.type(page.named("months"), "soon")
    assert "months must be a number" in page.text(".problem")
    assert page.named("months").get_attribute("value") == "soon"
    assert not page.press("Undo edits").all(".problem, .edited")


def test_lists_sort_and_lead_to_rows_and_the_cut_off_moves(page):
    page.go("suspects").press("months").browser.refresh()
    place = [heading.text for heading in page.settled().all("th")].index("months") + 1
    months = page.browser.execute_script(
        f"return [...document.querySelectorAll('td:nth-child({place})')].map(e => +e.textContent)"
    )
    assert months == sorted(customers(160, 1)["months"], reverse=True)
    first = page.text("tbody a")
    assert page.press(first).text("h1") == f"Row {first}"
    assert "What sets them apart" in page.press("Segments").press("On the map").text("aside")
    usual = len(pd.read_csv(page.press("Quality").download("Download the flagged", "flagged.csv")))
    page.named("cutoff").send_keys(Keys.HOME)
    flagged = len(pd.read_csv(page.settled().download("Download the flagged", "flagged.csv")))
    assert f"Flagged\n{flagged}\n" in page.text()
    assert flagged > usual


def test_new_rows_get_the_saved_models_predictions(page):
    new = customers(12, 2).drop(columns="left")
    new.loc[0, "months"] = 900
    new.to_csv(page.downloads / "new.csv", index=False)
    page.go("new").drop(page.downloads / "new.csv").find("canvas[data-rows='172']")
    written = pd.read_csv(page.download("Download predictions", "predictions.csv"))
    model = farmetric.load(page.download("Save model", "customers.farm"))
    np.testing.assert_allclose(
        written["probability_yes"], model.predict_proba(new)[:, 1], atol=1e-6
    )
    assert written["unfamiliar"][0]
    assert model.columns_.loc["zone", "kind"] == "category"
    assert model._record.carried is None
    whole = farmetric.load(page.download("Save with unused", "customers.farm"))
    assert "zone" in whole._record.carried.names
    assert "<html" in page.download("Save report", "customers.html").read_text()


def test_every_screen_fits_a_phone_keeps_text_as_text_and_loads_nothing_from_elsewhere(page):
    page.resize(PHONE)
    page.go("map")
    for screen in SCREENS:
        page.press(screen)
        assert not page.all(".problem, main img, main b"), screen
        assert page.browser.execute_script("return document.documentElement.scrollWidth") == PHONE
    assert "<b>flex</b>" in page.press("Columns").until(
        lambda: page.all(".thirds .ytick") and page.text(".thirds")
    )
    loaded = page.browser.execute_script(
        "return performance.getEntriesByType('resource').map(e => e.name)"
    )
    assert all(url.startswith(page.address) for url in loaded)
    page.resize(DESKTOP)
