"""What a fresh process imports and compiles."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import spanfuse_plugins

HELP = """
import contextlib, io, sys
from spanfuse.cli import main

with contextlib.redirect_stdout(io.StringIO()) as shown, contextlib.suppress(SystemExit):
    main(sys.argv[1:])
assert "Usage" in shown.getvalue()
print(*sys.modules)
"""

COUNT_COMPILATIONS = """
import sys
from numba.core.event import install_recorder
from sklearn.datasets import load_iris
from spanfuse import Classifier, Regressor

X, y = load_iris(return_X_y=True)
with install_recorder("numba:compile") as recorder:
    Classifier("svc").fit(X, y)
    if sys.argv[1] == "all":
        for spec in ("askf", "voaskf", "auto", "sparse", "askf-logistic"):
            Classifier(spec).fit(X, y)
        Regressor("askf").fit(X, y)
        Regressor("sparse", {"head.penalties": ["fused", "group"]}).fit(X, y)
print(len(recorder.buffer))
"""


def output_of(source, *arguments, **options):
    done = subprocess.run(
        [sys.executable, "-c", source, *arguments], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("arguments", ["--help", "evaluate --help", "fit --help"])
def test_help_imports_nothing_heavy(arguments):
    heavy = {"numpy", "scipy", "pandas", "sklearn", "numba", "torch", "cvxpy", "spanfuse_plugins"}
    assert heavy & set(output_of(HELP, *arguments.split()).split()) == set()


@pytest.mark.slow
@pytest.mark.parametrize("is_read_only", [False, True])
def test_a_second_process_compiles_nothing(tmp_path, is_read_only):
    # A copy in the working folder is imported in place of the package, and has no cache yet.
    package = tmp_path / "spanfuse_plugins"
    shutil.copytree(
        Path(spanfuse_plugins.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    if is_read_only:
        # A file wherever a cache's folder would go. Permissions would not stop root.
        for module in list(package.rglob("__init__.py")):
            module.with_name("__pycache__").touch()
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")} | home
    # Where the cache goes does not depend on the loop, so one model shows that.
    models = "one" if is_read_only else "all"
    first, second = (int(output_of(COUNT_COMPILATIONS, models, cwd=tmp_path, env=env)) for _ in range(2))
    assert first > 0
    assert second == 0
