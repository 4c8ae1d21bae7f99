"""The example plugin works as its README says, once pip has installed it."""

import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from samples import ROOT

pytestmark = pytest.mark.slow

PLUGIN = ROOT / "tutorials" / "edit-distance"
DATA = "cities.csv --target city --text spelling"


def example(language):
    return re.search(rf"```{language}\n(.*?)```", (PLUGIN / "README.md").read_text("utf-8"), re.DOTALL)[1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A copy, so that building and testing leave nothing in the checkout."""
    return shutil.copytree(PLUGIN, tmp_path_factory.mktemp("plugin") / PLUGIN.name)


@pytest.fixture(scope="module")
def python(folder):
    """Run Python in that folder, with the plugin installed apart from the tests' own environment."""
    site = folder.parent / "site"

    def python(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(site)},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    python("-m", "pip", "install", "--no-deps", "--target", site, folder)
    return python


def test_the_install_is_typed_and_passes_its_own_tests(python, folder):
    assert (folder.parent / "site" / "spanfuse_edit_distance" / "py.typed").is_file()
    assert " passed" in python("-m", "pytest", "-q")


def test_the_examples_in_its_readme_run(python):
    commands = [shlex.split(line) for line in example("sh").splitlines() if line.startswith("spanfuse")]
    described, evaluated, _, predicted = (python("-m", *command) for command in commands)
    assert "levenshtein" in described
    assert "askf-edit" in evaluated
    assert "Rotterdam" in predicted
    assert python("-c", example("python")).strip() == "['colour' 'flavour']"


def test_a_yaml_file_evaluates_fits_and_predicts(python, folder):
    def spanfuse(command):
        return python("-m", "spanfuse", *command.split())

    (folder / "my.yaml").write_text(example("yaml"))
    results = json.loads(spanfuse(f"evaluate my.yaml,askf-edit {DATA} --json"))
    assert [result["mean"] > 0.9 for result in results] == [True, True]
    spanfuse(f"fit my.yaml {DATA} -o my.spanfuse")
    (folder / "new.csv").write_text("spelling\neintoven\nroterdamm\namstredam\n")
    predicted = pd.read_csv(io.StringIO(spanfuse("predict my.spanfuse new.csv")))
    assert list(predicted["prediction"]) == ["Eindhoven", "Rotterdam", "Amsterdam"]
