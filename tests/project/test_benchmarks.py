"""The benchmarks take hours and need data, so these tests hold them to the package without running them."""

import re
import subprocess
import sys

import pytest

from samples import ROOT

BENCHMARKS = ROOT / "benchmarks"
IMPORT_ALL = """
import importlib, pathlib, sys
from unittest.mock import MagicMock

# The peers are not installed with the project.
sys.modules |= {name: MagicMock() for name in ("sksurv", "sksurv.ensemble", "sksurv.linear_model")}
for file in pathlib.Path().glob("*.py"):
    print(importlib.import_module(file.stem).__name__)
"""
OUTDATED = """
from spanfuse import Views, evaluate

def outdated():
    Views(a=[]).rows_of_old()
    evaluate("askf", "iris", folds_of_old=3)
"""


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, check=False)


@pytest.mark.slow
def test_every_benchmark_finds_what_it_imports():
    done = python("-c", IMPORT_ALL, cwd=BENCHMARKS)
    assert done.returncode == 0, done.stderr
    assert "auto_accuracy" in done.stdout.split()


@pytest.mark.slow
def test_no_benchmark_uses_an_attribute_or_argument_that_is_gone(tmp_path):
    """mypy cannot see a method missing from an estimator, since scikit-learn's base class has no types."""
    (tmp_path / "outdated.py").write_text(OUTDATED)
    # Under the project's own settings, so that it reuses what `make lint` has cached.
    done = python("-m", "mypy", tmp_path / "outdated.py", *BENCHMARKS.glob("*.py"), cwd=ROOT)
    errors = re.findall(r"^.*\[(?:attr-defined|call-arg|name-defined)\]$", done.stdout, re.M)
    assert [error for error in errors if "outdated.py" not in error] == []
    assert len(errors) == 2, done.stdout + done.stderr


def test_each_part_of_a_long_benchmark_can_be_chosen_by_name(tmp_path):
    refusal = python("run.py", tmp_path, "unknown", cwd=BENCHMARKS).stderr
    names = refusal.partition("they are ")[2].strip().split(", ")
    assert {"ahse_images.MNIST", "towers.absent", "studies"} <= set(names)
    assert not {"ahse_images", "common", "gpu_check"} & set(names)
    assert names.index("auto_realmlp.tox171-3") < names.index("auto_accuracy")
