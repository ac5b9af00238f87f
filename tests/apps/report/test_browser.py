"""Test the report as Chromium shows it."""

import pytest

from tests.apps.report.browser import DESKTOP, PHONE, show


def query_all(browser, selector, expression="e.innerText.trim()"):
    """Evaluate a JavaScript expression for each element ``e`` that the selector matches."""
    script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
    return browser.execute_script(script, selector)


@pytest.mark.parametrize(
    ("report", "width"), [("assessed", DESKTOP), ("assessed", PHONE), ("crowded", PHONE)]
)
def test_page_is_whole_offline_and_fits_the_screen(browser, request, report, width):
    show(browser, request.getfixturevalue(report)[2], width)
    for summary in browser.find_elements("tag name", "summary"):
        summary.click()
    assert all(query_all(browser, "details", "e.open"))
    assert query_all(browser, "html", "e.scrollWidth") == [width]
    assert not any(query_all(browser, "article, .tiles div", "e.scrollWidth > e.clientWidth"))
    assert query_all(browser, "img", "e.naturalWidth > 0 && e.width > 300") == [True] * 5
    addresses = query_all(browser, "[src], [href]", "e.src || e.getAttribute('href')")
    assert all(address.startswith(("data:", "#")) for address in addresses)
    assert browser.get_log("browser") == []
    assert query_all(browser, "h1", "e.getBoundingClientRect().bottom")[0] < 400


def test_markup_in_the_table_is_shown_and_not_run(browser, assessed, table):
    show(browser, assessed[2], DESKTOP)
    assert query_all(browser, "script, i, b, u, em, img:not([alt])") == []
    script = table[0].columns[1]
    assert browser.title == f"What predicts <u>kind in {script}"
    [text] = query_all(browser, "body")
    for name in script, "$x$", "_x", "<img src=x>", "$y$", '_"y', "Row <i>", "A <em> note.":
        assert name in text


def test_bars_are_as_long_as_the_importances(browser, assessed):
    show(browser, assessed[2], DESKTOP)
    columns = assessed[0].columns_.query("kept").sort_values("importance", ascending=False)
    assert query_all(browser, "#columns > table th > bdi") == list(columns.index)
    widths = query_all(
        browser, "#columns > table:first-of-type .bar", "e.getBoundingClientRect().width"
    )
    expected = columns["importance"] / columns["importance"].max() * widths[0]
    assert widths[0] > 300
    assert widths == pytest.approx(list(expected), abs=1.5)


def test_confusion_matrix_has_true_classes_down_the_side(browser, assessed):
    show(browser, assessed[2], PHONE)
    confusion = assessed[1].confusion
    cells = [0 if text == "·" else int(text) for text in query_all(browser, ".matrix td")]
    assert cells == confusion.to_numpy().ravel().tolist()
    assert cells != confusion.to_numpy().T.ravel().tolist()
    assert query_all(browser, ".matrix [scope=row] .name") == list(confusion.index)
