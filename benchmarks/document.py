"""Write docs/benchmarks.md and its plots from the results.

To add a section, put ``NAME.py`` and ``NAME.md.jinja`` in ``sections/`` and name it in `SECTIONS`.
The module's ``build(results, images)`` takes the two folders and returns the template's values.
While there are no results it returns None, and the section is skipped.
"""

import argparse
from importlib import import_module
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from benchmarks.isolation import ROOT
from benchmarks.markdown import decimal
from benchmarks.results import FOLDER, Results

SECTIONS = ("tabarena", "tables", "coverage", "table_speed", "compact", "answers")
SECTIONS += ("serving", "questions", "explorer", "table_selector", "embeddings")
SECTIONS += ("startup", "speed", "profile", "table1", "table3", "figure1", "figure2", "figure4")
SECTIONS += ("classifier", "selector", "tuning")


def write(results: Path, docs: Path) -> Path:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "sections"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["decimal"] = decimal
    (docs / "images").mkdir(parents=True, exist_ok=True)
    sections = []
    for name in SECTIONS:
        values = import_module(f"benchmarks.sections.{name}").build(results, docs / "images")
        if values is not None:
            sections.append(templates.get_template(f"{name}.md.jinja").render(values).strip())

    machines = {}
    for row in Results("machines", results).rows():
        machines.setdefault((row["hardware"], row["software"]), []).append(row["set"])
    text = templates.get_template("page.md.jinja").render(sections=sections, machines=machines)
    (docs / "benchmarks.md").write_text(text + "\n", encoding="utf-8")
    return docs / "benchmarks.md"


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.document", description=__doc__)
    parser.add_argument("--results", type=Path, default=FOLDER, help="folder of the CSV files")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="folder to write to")
    options = parser.parse_args()
    if not any(options.results.glob("*.csv")):
        parser.error(f"{options.results} holds no results; run a benchmark first")
    print(write(options.results, options.docs))
