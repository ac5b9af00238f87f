import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement


@pytest.mark.parametrize(
    ("system", "machine", "takes_newer"),
    [("darwin", "x86_64", False), ("darwin", "arm64", True), ("linux", "x86_64", True)],
)
def test_only_intel_macs_stop_at_their_last_numba_wheel(system, machine, takes_newer):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    [versions] = [
        each.specifier
        for each in map(Requirement, project["dependencies"])
        if each.name == "numba"
        and each.marker.evaluate({"sys_platform": system, "platform_machine": machine})
    ]
    assert "0.62.1" in versions
    assert ("0.63.0" in versions) == takes_newer
