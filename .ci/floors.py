"""Print pip constraints that hold every dependency of the package to the oldest release that it allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [one for name, own in project["optional-dependencies"].items() if name != "dev" for one in own]
for requirement in [*project["dependencies"], *extras]:
    # Old releases of torch come only with gigabytes of CUDA, so constraints.txt holds it instead.
    if (found := re.fullmatch(r"([\w.-]+)(\[.*\])?>=(.+)", requirement)) and found[1] != "torch":
        print(f"{found[1]}=={found[3]}")
