"""The benchmarks take hours and need data, so the tests only see that each one can start."""

import subprocess
import sys

import pytest

from samples import ROOT

IMPORT_ALL = """
import importlib, pathlib, sys
from unittest.mock import MagicMock

# The peers are not installed with the project.
sys.modules |= {name: MagicMock() for name in ("sksurv", "sksurv.ensemble", "sksurv.linear_model")}
for file in pathlib.Path().glob("*.py"):
    print(importlib.import_module(file.stem).__name__)
"""


@pytest.mark.slow
def test_every_benchmark_finds_what_it_imports():
    done = subprocess.run(
        [sys.executable, "-c", IMPORT_ALL],
        cwd=ROOT / "benchmarks",
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert "auto_accuracy" in done.stdout.split()
