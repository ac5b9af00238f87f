"""The explorer's waits, in headless Chromium with no graphics card. Run it on a quiet machine."""

import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import farmetric
from benchmarks import command
from benchmarks.real_tables import Split, farm, split
from tests.apps.explorer.page import Page, exploring
from tests.apps.report.browser import start

LONG, STARTS, EDITS = 100_000, 3, 20
# The table, and a number to edit.
SETS = {
    "telco_churn": ("telco_churn", "tenure"),
    "ames_kaggle": ("ames_kaggle", "GrLivArea"),
    "long": ("diamonds", "carat"),
}
# From a key to the frame that shows the new answer, and to the one that shows its reasons.
_EDIT = """
    const [input, value, done] = arguments, start = performance.now(), times = [];
    const panels = [".verdict", ".why"].map((x) => document.querySelector(`${x} .panel`));
    const before = panels.map((panel) => panel.lastChild.firstChild);
    input.value = value;
    input.dispatchEvent(new Event("input"));
    (function look() {
        panels.forEach((panel, i) => {
            if (panel.lastChild.firstChild !== before[i]) times[i] ??= performance.now() - start;
        });
        times[0] && times[1] ? done(times) : requestAnimationFrame(look);
    })();
"""
# The time between frames, each of which zooms or moves the map.
_FRAMES = """
    const [canvas, done] = arguments, times = [], keys = ["+", "ArrowLeft", "-", "ArrowRight"];
    (function step(now) {
        canvas.dispatchEvent(new KeyboardEvent("keydown", { key: keys[times.push(now) % 4] }));
        times.length < 122 ? requestAnimationFrame(step) : done(times.slice(1));
    })();
"""


def lengthened(rows: Split) -> Split:
    """Rows drawn again, with a little noise in their numbers so that none is a copy."""
    rng = np.random.default_rng(0)
    drawn = rng.integers(len(rows.y), size=LONG)
    X = rows.X.iloc[drawn].reset_index(drop=True)
    numbers = X.select_dtypes("number")
    noisy = pd.DataFrame(numbers * rng.normal(1, 0.02, numbers.shape)).round(3)
    return replace(rows, X=X.assign(**noisy), y=rows.y[drawn])


def measure(dataset, method, folder, results):
    table, column = SETS[dataset]
    rows = split(table, folder, 0, None)
    rows = lengthened(rows) if dataset == "long" else rows
    with tempfile.TemporaryDirectory() as scratch, start() as browser:
        with warnings.catch_warnings(action="ignore"):
            farmetric.save(farm(rows, 0, None), path := Path(scratch, "model.farm"))
        firsts = []
        for _ in range(STARTS):
            began = time.perf_counter()
            with exploring(path) as address:
                browser.get(address)
                page = Page(browser, address)
                page.find("canvas[data-rows]"), page.find(".legend")
                firsts.append(time.perf_counter() - began)
                page.settled()
                arranged = time.perf_counter() - began
                frames = np.diff(browser.execute_async_script(_FRAMES, page.find("canvas")))
                cell, values = (
                    page.press("Row").named(column),
                    rows.X[column].unique()[1 : EDITS + 1],
                )
                edits = [browser.execute_async_script(_EDIT, cell, str(each)) for each in values]
    answers, reasons = np.transpose(edits)
    found = {"rows": len(rows.y), "first": np.median(firsts), "arranged": arranged}
    found |= {"answer": np.median(answers), "slowest": answers.max(), "reasons": np.median(reasons)}
    found |= {"frame": np.median(frames), "slow_frame": np.quantile(frames, 0.95)}
    return [{"set": dataset, "method": method} | found]


if __name__ == "__main__":
    command.run("explorer", __doc__, SETS, ["farm"], measure, threads=None)
