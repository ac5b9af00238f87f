"""Write docs/scaling.md and its plot from the results."""

import argparse
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from benchmarks.isolation import ROOT
from benchmarks.results import FOLDER
from benchmarks.sections.scaling import build


def write(results: Path, docs: Path) -> Path:
    loader = PackageLoader("benchmarks", "sections")
    templates = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True)
    (docs / "images").mkdir(parents=True, exist_ok=True)
    text = templates.get_template("scaling.md.jinja").render(build(results, docs / "images"))
    (docs / "scaling.md").write_text(text.rstrip() + "\n", encoding="utf-8")
    return docs / "scaling.md"


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.scaling_page", description=__doc__)
    parser.add_argument("--results", type=Path, default=FOLDER, help="folder of the CSV files")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="folder to write to")
    options = parser.parse_args()
    if not options.results.is_dir():
        parser.error(f"--results {options.results} is not a folder")
    print(write(options.results, options.docs))
