"""import-linter holds the layers. Within each, no module may import itself by way of others."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest


@pytest.mark.parametrize("package", ["spanfuse", "spanfuse_plugins"])
def test_no_imports_go_in_a_circle_even_inside_functions(package):
    graph = grimp.build_graph(package, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules)


@pytest.mark.slow
def test_every_name_can_be_imported_without_the_extras():
    code = "import sys; sys.modules.update(optuna=None, matplotlib=None, dask=None); from spanfuse import *"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False).stderr == ""
    )
