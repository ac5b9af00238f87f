"""The figures in the README and the manual are those of the results files."""

import pandas as pd
import pytest

from benchmarks import charts, pages
from benchmarks.summaries.paper import beside_the_paper


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_a_page_shows_the_stored_results(page):
    assert pages.filled(page) == page.read_text(encoding="utf-8"), "run python -m benchmarks.pages"


def test_each_summary_stands_once():
    texts = (page.read_text(encoding="utf-8") for page in pages.PAGES)
    marked = [name for text in texts for name in pages.MARKED.findall(text)]
    assert sorted(marked) == sorted(pages.SUMMARIES)


def test_a_figure_that_was_edited_is_restored(tmp_path):
    readme = pages.PAGES[0].read_text(encoding="utf-8")
    (page := tmp_path / "page.md").write_text(readme.replace("| .9", "| .8"), encoding="utf-8")
    assert page.read_text(encoding="utf-8") != readme == pages.filled(page)


def test_only_a_miss_of_the_papers_figure_is_bold():
    ours = pd.DataFrame({"FARM": [0.11, 0.3], "Other": [0.5, 0.7]}, ["a", "b"])
    frame = beside_the_paper(ours, pd.DataFrame({"FARM": [0.1, 0.2]}, ["a", "b"]), 0.01)
    assert frame["FARM"].tolist() == [".110 (.100)", "**.300** (.200)", "**.205** (.150)"]
    assert frame["Other"].tolist() == [".500", ".700", ".600"]


@pytest.mark.slow
def test_the_charts_can_be_drawn(tmp_path):
    charts.draw_all(tmp_path)
    assert len(list(tmp_path.glob("figure?.png"))) == 4
