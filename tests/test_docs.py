"""The manual is true: its examples run and print what it shows, and its links lead somewhere.

A page's ``python`` blocks, and its ``sh`` blocks that call farmetric, run in order in one folder.
A ``text`` block is what the block before it prints, with ``...`` for any text.
"""

import doctest
import io
import os
import re
import shlex
import subprocess
from contextlib import redirect_stdout
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from matplotlib import pyplot

import farmetric
from farmetric.apps.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(text):
    """Give each block's language, its content, and the number of the line that opens it."""
    return [(*m.groups(), text.count("\n", 0, m.start()) + 1) for m in FENCE.finditer(text)]


def runs(language, code):
    if language == "sh":
        # The address of a scheduler is an example, and may be someone's machine.
        return bool(re.search(r"^farmetric ", code, re.MULTILINE)) and "--scheduler" not in code
    return language == "python"


def run_shell(code):
    """Run the lines in this process, since a new one spends seconds on its imports."""
    for line in code.splitlines():
        match shlex.split(line, comments=True):
            case ["farmetric", *arguments]:
                assert main(arguments) == 0, f"failed: {line}"
            case ["python", "-c", program]:
                exec(program, {})
            case words:
                assert not words, f"neither farmetric nor python -c: {line}"


def without_figures(text):
    """Mask fractions, percentages and bars, since a fit's last digits depend on the processor."""
    return re.sub(r"\d+(\.\d+)?%|\d+\.\d+|█+", "#", text)


def run_page(text, name="page"):
    names, printed = {"__name__": "__main__"}, ""
    for language, code, line in blocks(text):
        assert language in ("python", "sh", "sql", "text"), f"{name}:{line}: unknown language"
        if language == "text":
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            same = doctest.OutputChecker().check_output(
                *map(without_figures, (code, printed)), flags
            )
            assert same, f"{name}:{line}: the block before it prints\n{printed}"
        with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as out:
            if language == "python":
                # The padding gives a traceback the page's own line numbers.
                exec(compile("\n" * line + code, name, "exec"), names)
            elif runs(language, code):
                run_shell(code)
        out.flush()
        printed = out.buffer.getvalue().decode()


def links(page):
    return re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCE.sub("", read(page)))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", FENCE.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    return [link for link in links(page) if not resolves(link)]


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@pytest.mark.system
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(runs(*block[:2]) for block in blocks(read(page)))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, shipped):
    run_page(read(page), str(page))


@pytest.mark.pgvector
def test_pgvector_finds_the_rows_that_similar_lists(shipped):
    page = read(ROOT / "docs" / "vector-store.md")
    run_page(page)
    [recipe] = [code for language, code, _ in blocks(page) if language == "sql"]
    psql = ["psql", os.environ["FARMETRIC_POSTGRES"], "-X", "-qAt", "-v", "ON_ERROR_STOP=1"]
    printed = subprocess.run(psql, input=recipe, text=True, stdout=subprocess.PIPE, check=True)
    run_shell("farmetric similar patients.farm new.csv --n-neighbors 10 -o nearest.csv")
    nearest = pd.read_csv("nearest.csv")["id"].tolist()
    assert len(nearest) == 10
    assert [int(line) for line in printed.stdout.split()] == nearest


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_resolve(page):
    assert broken_links(page) == []


def test_the_readme_leads_to_every_page():
    assert {ROOT / link for link in links(PAGES[0])} >= set(PAGES[1:])


def test_every_public_name_is_on_the_api_page():
    text = read(ROOT / "docs" / "api.md")
    assert [name for name in farmetric.__all__ if not re.search(rf"`{name}[`(]", text)] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("```python\nx = 1\n```\n```python\nassert x == 2, 'second'\n```", "second"),
        ("```python\nprint(1)\n```\n```text\n2\n```", "prints"),
        ("```sh\nfarmetric inspect absent.farm\n```", "failed"),
        ("```sh\ncd data\nfarmetric --help\n```", "neither"),
        ("```py\n1 / 0\n```", "unknown language"),
    ],
)
def test_a_wrong_example_fails(text, message):
    with pytest.raises(AssertionError, match=message):
        run_page(text)


def test_a_wrong_link_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# The `top`\n[1](a.md#the-top) [2](#the-top) [3](b.md) ![4](a.md#end)")
    assert broken_links(page) == ["b.md", "a.md#end"]
