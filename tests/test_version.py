"""The package, its metadata and its citation agree on the version."""

import re
from importlib.metadata import version
from pathlib import Path

import farmetric


def test_the_version_is_the_same_everywhere():
    citation = (Path(__file__).parents[1] / "CITATION.cff").read_text(encoding="utf-8")
    assert re.findall(r"^version: (.+)", citation, re.MULTILINE) == [farmetric.__version__]
    assert version("farmetric") == farmetric.__version__
