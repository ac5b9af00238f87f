"""Print the lower bounds of the package and its tested extras as pip's constraints."""

import re
import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for each in project["dependencies"] + extras["dask"] + extras["delta"] + extras["onnx"]:
        name, bound = re.match(r"([\w-]+)[^>]*>=([\d.]+)", each).groups()
        print(f"{name}=={bound}" + ".*" * (bound.count(".") < 2))
