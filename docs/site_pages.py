"""Add the pages that only the site has, and point links that leave docs/ to those pages.

MkDocs calls the two functions whose names start with ``on_``.
"""

import os
import re
from pathlib import Path

from mkdocs.structure.files import File

import farmetric
from farmetric.apps.cli.parser import COMMANDS_BY_JOB, command_parser, overview

ROOT = Path(__file__).parents[1]
# The picture of an example's result, in docs/images.
PICTURES = {
    "method.py": "metric.png",
    "valuation.sh": "comparables.png",
    "demo_tables.py": "report.png",
}


def on_files(files, config):
    """Add the README, the changelog, the two references and the examples."""
    pages = {
        "index.md": read(ROOT / "README.md"),
        "changelog.md": read(ROOT / "CHANGELOG.md"),
        "api-reference.md": api_reference(),
        "command-reference.md": command_reference(),
        "examples.md": examples(),
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown, **_):
    """Rewrite the links that are relative to the repository."""
    markdown = re.sub(r"\]\((?:\.\./)?examples/(\w+)\.(\w+)\)", r"](examples.md#\1\2)", markdown)
    markdown = re.sub(r"\[([^]]+)\]\((?:LICENSE|CITATION\.cff)\)", r"\1", markdown)
    replacements = {"](docs/": "](", "](examples)": "](examples.md)", "](CHANGELOG": "](changelog"}
    for in_repository, on_site in replacements.items():
        markdown = markdown.replace(in_repository, on_site)
    return markdown


def read(path):
    return path.read_text(encoding="utf-8")


def api_reference():
    """Return a page on which mkdocstrings fills in every public name."""
    plots = [f"plots.{name}" for name in farmetric.plots.__all__]
    estimators_first = sorted(farmetric.__all__, key=lambda name: not name.startswith("FARM"))
    directives = [f"::: farmetric.{name}" for name in [*estimators_first, *plots]]
    return "\n\n".join(["# API reference", *directives])


def command_reference():
    """Return a page with the help of every command, grouped by job."""
    # argparse wraps its help to this width, and from Python 3.14 on would colour it.
    os.environ.update(COLUMNS="90", NO_COLOR="1")
    parts = ["# Command reference", fenced(overview(), "text")]
    for job, names in COMMANDS_BY_JOB.items():
        parts.append(f"## {job.capitalize()}")
        for name in names:
            parts += [f"### {name}", fenced(command_parser(name).format_help(), "text")]
    return "\n\n".join(parts)


def examples():
    """Return a page with each example's source and any picture, the tables' generators last."""
    paths = [*(ROOT / "examples").glob("*.py"), *(ROOT / "examples").glob("*.sh")]
    parts = ["# Examples", "These scripts are in `examples/`, and write to the current folder."]
    for path in sorted(paths, key=lambda path: (path.stem.endswith("_tables"), path.name)):
        parts.append(f"## {path.name}")
        if path.name in PICTURES:
            parts.append(f"![The result of {path.name}](images/{PICTURES[path.name]})")
        parts.append(fenced(read(path), path.suffix.removeprefix(".")))
    return "\n\n".join(parts)


def fenced(text, language):
    return f"```{language}\n{text.rstrip()}\n```"
