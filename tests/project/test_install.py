"""The package works as users get it: installed, and away from the checkout."""

import json
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from samples import ROOT

pytestmark = pytest.mark.slow


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def dependencies_of(name, found):
    """Add to `found` the installed distributions that `name` requires, without any extra, and theirs."""
    for requirement in map(Requirement, distribution(name).requires or []):
        is_needed = not requirement.marker or requirement.marker.evaluate({"extra": ""})
        if is_needed and requirement.name not in found:
            found[requirement.name] = distribution(requirement.name)
            dependencies_of(requirement.name, found)
    return found


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """An environment that has only the package's required dependencies.

    They take minutes to install, so it sees those of the tests' own environment through links.
    """
    venv, links = tmp_path_factory.mktemp("venv"), tmp_path_factory.mktemp("dependencies")
    run(sys.executable, "-m", "venv", venv)
    dependencies = dependencies_of("spanfuse", {}).values()
    entries = {file.parts[0]: one.locate_file(file.parts[0]) for one in dependencies for file in one.files}
    for name in entries.keys() - {".."}:
        (links / name).symlink_to(entries[name])
    next(venv.glob("lib/*/site-packages")).joinpath("dependencies.pth").write_text(f"{links}\n")
    return venv / "bin"


def test_the_environment_lacks_the_extras_and_the_tools_of_the_tests(programs):
    installed = {one["name"] for one in json.loads(run(programs / "pip", "list", "--format", "json"))}
    assert {"torch", "numpy"} <= installed
    assert not installed & {"matplotlib", "optuna", "dask", "transformers", "pytest"}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_main_job_from_an_empty_folder(source, programs, tmp_path):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", ROOT)
    package = next((tmp_path / "dist").glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(programs / "pip", "uninstall", "--yes", "spanfuse")
    run(programs / "pip", "install", "--constraint", ROOT / "constraints.txt", package)

    home = run(programs / "python", "-c", "import spanfuse; print(spanfuse.__file__)", cwd=tmp_path)
    assert Path(home).is_relative_to(programs.parent)
    output = run(programs / "spanfuse", "evaluate", "askf,voaskf,svc", "wine", "--json", cwd=tmp_path)
    assert [result["mean"] > 0.9 for result in json.loads(output)] == [True] * 3
    run(programs / "spanfuse", "fit", "askf", "iris", "-o", "m", "--backend", "torch", cwd=tmp_path)
    assert len(run(programs / "spanfuse", "predict", "m", "iris", cwd=tmp_path).splitlines()) == 151
