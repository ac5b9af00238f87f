"""Write the results into the manual, and draw its charts.

A line ``<!--NAME-->`` in a page is followed by the table that the summary of that name gives.
"""

import re
from pathlib import Path

from benchmarks import charts
from benchmarks.isolation import ROOT
from benchmarks.summaries import accuracy, defaults, headlines, linkage, paper, scale, speed

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SUMMARIES = {
    each.__name__: each
    for module in (accuracy, defaults, headlines, linkage, paper, scale, speed)
    for each in module.SUMMARIES
}
MARKED = re.compile(r"^<!--(\w+)-->\n(?:\|.*\n)*", re.MULTILINE)


def filled(page: Path) -> str:
    def table(found: re.Match) -> str:
        text = SUMMARIES[found[1]]().to_markdown(disable_numparse=True, tablefmt="github")
        return f"<!--{found[1]}-->\n{re.sub(' +', ' ', re.sub('---+', '---', text))}\n"

    return MARKED.sub(table, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page), encoding="utf-8")
    charts.draw_all(ROOT / "docs" / "images")
