"""The built-ins are found in their modules' sources."""

import ast
import subprocess
import sys
from pathlib import Path

from spanfuse import api
from spanfuse.runtime.registry import installed
from spanfuse_plugins import hooks, wbsnn


def assigned_names(cls):
    for line in cls.body:
        is_set = isinstance(line, ast.Assign | ast.AnnAssign) and isinstance(line.value, ast.Constant)
        if is_set and ast.unparse(line).startswith(("name = ", "name: ClassVar")):
            yield line.value.value


def test_every_class_with_a_name_is_offered_once():
    trees = [ast.parse(file.read_bytes()) for file in Path(hooks.__file__).parent.rglob("*.py")]
    classes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    declared = [(cls.name, name) for cls in classes for name in assigned_names(cls)]
    assert sorted(declared) == sorted((cls.__name__, cls.name) for cls in hooks.spanfuse_components())


def test_a_plugin_may_import_an_exported_kind_from_the_api_while_it_loads(install_plugin):
    source = """
        from spanfuse.api import Shift, hookimpl

        class Stay(Shift):
            name = "stay"
            successors = lambda self, size: range(size)

        @hookimpl
        def spanfuse_components():
            return [Stay]
    """
    install_plugin("staying", source)
    assert issubclass(installed().find("shift", "stay").item, wbsnn.Shift)
    assert "Shift" in api.__all__
    assert not hasattr(api, "Shifts")


def test_finding_them_loads_nothing_heavy():
    code = "import sys, spanfuse_plugins.hooks as hooks; hooks.spanfuse_components(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"numba", "torch", "cvxpy", "matplotlib", "spanfuse.testing"}.isdisjoint(loaded.split())
