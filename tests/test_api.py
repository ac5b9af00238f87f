"""What is public must keep working in every later release."""

import json
import re
from importlib.metadata import version
from pathlib import Path

import pytest

import farmetric
from tests import api
from tests.storage import samples

PROMISED = json.loads(api.SNAPSHOT.read_text())


def test_nothing_promised_is_removed_or_changed():
    broken = api.breaks(PROMISED, api.describe())
    assert not broken, (
        "Users' scripts rely on these. Keep the old form working beside the new one, and give a "
        "new parameter a default. Only what was never released may be deleted from "
        "tests/api.json.\n" + "\n".join(broken)
    )


def test_everything_public_is_promised():
    assert api.describe() == PROMISED, (
        "The public interface has changed. If it is meant to stay so for ever, record it with "
        "`python -m tests.api` and commit tests/api.json."
    )


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"y": None}, "y is gone"),
        ({"y": "position 3, required"}, "y was"),
        ({"y": "keyword, required"}, "y was"),
        ({"k": "keyword, default 6"}, "k was"),
        ({"k": "keyword, required"}, "k was"),
        ({"z": "keyword, required"}, "z is new and required"),
        ({"z": "keyword, default None"}, ""),
        ({"y": "position 2, default None"}, ""),
        ({"k": "position 3, default 5"}, ""),
    ],
)
def test_a_break_is_told_from_an_addition(change, fault):
    old = {"X": "position 1, required", "y": "position 2, required", "k": "keyword, default 5"}
    new = {key: value for key, value in (old | change).items() if value}
    found = api.breaks({"f": old}, {"f": new, "g": old})
    assert [fault in line for line in found] == ([True] if fault else [])


def test_a_lost_name_is_a_break():
    assert api.breaks({"f": {}}, {}) == ["f is gone"]


@pytest.mark.parametrize("name", ["farm", "farm_cv", "classifier", "selector"])
def test_a_fit_sets_the_promised_attributes_and_no_others(name):
    model = samples.fit(name)
    promised = {key[1:] for key in PROMISED[type(model).__name__] if key.startswith(".")}
    present = {key for key in dir(model) if re.fullmatch(r"[a-z]\w*_", key)}
    # An array has no column names to remember.
    assert present | {"feature_names_in_"} == promised, (
        "The fitted attributes differ from those under Attributes in the class's docstring."
    )


def test_the_version_is_the_same_everywhere():
    citation = (Path(__file__).parents[1] / "CITATION.cff").read_text(encoding="utf-8")
    assert re.findall(r"^version: (.+)", citation, re.MULTILINE) == [farmetric.__version__]
    assert version("farmetric") == farmetric.__version__
