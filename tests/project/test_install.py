"""The package works as users get it: installed, and away from the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from samples import ROOT

pytestmark = pytest.mark.slow


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """One empty environment for both installs, since the dependencies take minutes."""
    venv = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", venv)
    return venv / "bin"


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
