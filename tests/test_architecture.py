"""The page on the architecture names files that exist, and what they define."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")


def locate(path):
    return (
        ROOT / path
        if path.startswith(("tests/", "src/", "benchmarks/", "docs/"))
        else ROOT / "src/farmetric" / path
    )


def test_every_path_exists():
    paths = re.findall(r"`(\w+/(?:[\w/]+(?:/|\.py))?)`", PAGE)
    assert len(paths) > 50
    assert [path for path in paths if not locate(path).exists()] == []


def test_a_table_names_the_file_that_defines_each_function_or_class():
    pairs = re.findall(r"\| ((?:`[\w.]+`(?:, )?)+) \| `([\w/]+\.py)`", PAGE)
    assert len(pairs) > 25
    for names, path in pairs:
        source = locate(path).read_text(encoding="utf-8")
        for name in re.findall(r"\w+", names):
            assert re.search(rf"\b(def|class) {name}\b", source), f"{path} lacks {name}"
