"""Print the lower bounds of the package and its Dask extra as pip's constraints."""

import re
import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    for each in project["dependencies"] + project["optional-dependencies"]["dask"]:
        name, bound = re.match(r"([\w-]+)[^>]*>=([\d.]+)", each).groups()
        print(f"{name}=={bound}" + ".*" * (bound.count(".") < 2))
