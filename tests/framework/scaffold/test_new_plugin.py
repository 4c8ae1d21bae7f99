"""What `new-plugin` writes is typed, installs and passes its own tests, for every kind."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from spanfuse.errors import SpanfuseError
from spanfuse.runtime.registry import SPEC, installed
from spanfuse.scaffold import next_steps, write_plugin
from spanfuse.specs.nodes import parse_yaml

KINDS = sorted({kind for kind, _ in installed().entries} - {SPEC})
OUTSIDE_SPECS = {"backend", "reader"}
NAMES = ["x", "My_Odd-Name2", "null", "Map", "a" * 40]

FLAVOURS = '''
    from abc import abstractmethod
    from typing import ClassVar

    from spanfuse.api import Component, hookimpl

    class Topping(Component):
        kind: ClassVar[str] = "topping"

        @abstractmethod
        def weight(self) -> float: ...

    class Flavour(Component):
        kind: ClassVar[str] = "flavour"

        @abstractmethod
        def taste(self) -> str: ...

    class Mint(Flavour):
        """Fresh."""

        name: ClassVar[str] = "mint"
        topping: Topping | None = None
        """No plugin offers one."""

        def taste(self) -> str:
            return "fresh"

    @hookimpl
    def spanfuse_components() -> list[type[Component]]:
        return [Mint]
'''


def python(*arguments, cwd, path=()):
    paths = [*map(str, path), *filter(None, [os.environ.get("PYTHONPATH")])]
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def lint(folder):
    python("-m", "ruff", "check", "--no-cache", cwd=folder)
    python("-m", "ruff", "format", "--check", "--no-cache", cwd=folder)


@pytest.fixture(scope="module")
def every_kind(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    for kind in KINDS:
        write_plugin(f"demo-{kind}", kind, folder)
    return folder


@pytest.fixture(scope="module")
def mypy_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("mypy")


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gets_a_whole_package(kind, tmp_path):
    written, home = write_plugin("My-Demo", kind, tmp_path), tmp_path / "My-Demo"
    assert set(written) == {path for path in home.rglob("*") if path.is_file()}
    project = tomllib.loads((home / "pyproject.toml").read_text())["project"]
    assert project["entry-points"] == {"spanfuse": {"My-Demo": "my_demo"}}
    assert {home / "README.md", home / "src/my_demo/py.typed", home / "tests/test_model.py"} <= set(written)
    assert f"class MyDemo{kind.title()}({kind.title()}):" in (home / "src/my_demo/component.py").read_text()
    specs = [str(parse_yaml(path.read_text(), path.name)) for path in home.glob("src/*/specs/My-Demo.yaml")]
    assert ["'My-Demo'" in spec for spec in specs] == ([] if kind in OUTSIDE_SPECS else [True])


def test_the_code_passes_ruff_under_any_name(tmp_path):
    for kind in KINDS:
        for name in (*NAMES, kind):
            write_plugin(name, kind, tmp_path / kind)
    lint(tmp_path)


def test_a_name_that_yaml_would_misread_is_quoted(tmp_path):
    write_plugin("null", "codebook", tmp_path)
    assert parse_yaml((tmp_path / "null/src/null/specs/null.yaml").read_text(), "")["codebook"] == "null"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *(
            (name, "not a valid name")
            for name in ["", "2d", "a b", "a.b", "../up", "a--b", "a-", "größe", "a" * 41, "a\n"]
        ),
        ("class", "keyword"),
        ("JSON", "standard library"),
        ("tests", "part of the new package"),
        ("dateutil", "the importable module 'dateutil'"),
        ("scikit-learn", "installed package"),
        ("spanfuse", "installed package"),
        ("One_Hot", "the codebook 'one-hot' of spanfuse"),
        ("askf", "the spec 'askf'"),
    ],
)
def test_a_bad_name_is_refused_before_anything_is_written(name, message, tmp_path):
    with pytest.raises(SpanfuseError, match=message):
        write_plugin(name, "head", tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "message"), [("Encoders", "Did you mean 'encoder'"), ("spec", "'solver'"), ("..", "no kind")]
)
def test_an_unknown_kind_is_refused(kind, message, tmp_path):
    with pytest.raises(SpanfuseError, match=message):
        write_plugin("demo", kind, tmp_path)


def test_an_empty_folder_is_used_and_nothing_is_overwritten(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "demo").mkdir()
    (tmp_path / "taken").write_text("mine")
    before = {path: path.read_bytes() for path in write_plugin("demo", "head", tmp_path)}
    for name in ("demo", "taken"):
        with pytest.raises(SpanfuseError, match="is there already"):
            write_plugin(name, "kernel", tmp_path)
    with pytest.raises(SpanfuseError, match="Cannot write"):
        write_plugin("inside", "kernel", tmp_path / "taken")
    assert before == {path: path.read_bytes() for path in before}
    assert (tmp_path / "taken").read_text() == "mine"


def test_the_command_lists_the_files_and_says_what_is_next(run):
    result = run("new-plugin My_Code --kind codebook")
    assert Path("My_Code/src/my_code/component.py") in map(Path, result.out.splitlines())
    assert next_steps("My_Code") in result.err
    assert "src/my_code/component.py" in result.err
    assert "is there already" in run("new-plugin My_Code --kind codebook", status=2).err


def test_importing_the_scaffold_loads_no_numerical_library(tmp_path):
    script = "import sys, spanfuse.scaffold; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert python("-c", script, cwd=tmp_path).strip() == "set()"


@pytest.mark.slow
def test_a_kind_that_a_plugin_adds_extends_what_is_installed(install_plugin, tmp_path):
    install_plugin("flavours", FLAVOURS)
    write_plugin("lemon", "flavour", tmp_path / "new")
    write_plugin("nuts", "topping", tmp_path / "new")
    assert "class LemonFlavour(Mint):" in (tmp_path / "new/lemon/src/lemon/component.py").read_text()
    assert "override `taste`" in (tmp_path / "new/lemon/README.md").read_text()
    assert (
        "flavours"
        in tomllib.loads((tmp_path / "new/lemon/pyproject.toml").read_text())["project"]["dependencies"]
    )
    assert "def weight(" in (tmp_path / "new/nuts/src/nuts/component.py").read_text()
    lint(tmp_path / "new")
    with pytest.raises(SpanfuseError, match="Did you mean 'flavour'"):
        write_plugin("lime", "flavor", tmp_path)


def test_a_kind_that_a_plugin_adds_brings_its_templates_in_a_folder_beside_it(install_plugin, tmp_path):
    install_plugin("flavours", FLAVOURS)
    (folder := tmp_path / "site/templates/flavour").mkdir(parents=True)
    (folder / "component.py.tmpl").write_text("class $cls(Flavour): ...")
    write_plugin("lemon", "flavour", tmp_path)
    assert (tmp_path / "lemon/src/lemon/component.py").read_text() == "class LemonFlavour(Flavour): ..."
    assert '"flavours"' in (tmp_path / "lemon/pyproject.toml").read_text()


@pytest.mark.slow
def test_a_package_of_an_added_kind_is_typed_and_passes_its_tests(install_plugin, tmp_path, mypy_cache):
    install_plugin("flavours", FLAVOURS)
    for name, kind in (("lemon", "flavour"), ("nuts", "topping")):
        write_plugin(name, kind, tmp_path)
        where = {"cwd": tmp_path / name, "path": [tmp_path / "site"]}
        assert "4 passed" in python("-m", "pytest", "-W", "error", **where)
        python("-m", "mypy", "--cache-dir", mypy_cache, **where)


@pytest.mark.slow
def test_every_kind_passes_strict_mypy(every_kind, mypy_cache):
    python("-m", "mypy", "--strict", "--cache-dir", mypy_cache, *every_kind.glob("*/src/*"), cwd=every_kind)
    # One of each set of test files, under the package's own settings.
    for kind in ("head", *OUTSIDE_SPECS):
        python("-m", "mypy", "--cache-dir", mypy_cache, cwd=every_kind / f"demo-{kind}")


@pytest.mark.slow
def test_every_kind_passes_its_own_tests(every_kind):
    # In one process, which imports torch and cvxpy once.
    options = ["-W", "error", "-v", "--import-mode=importlib", "--rootdir", every_kind, "-c", os.devnull]
    output = python("-m", "pytest", *options, every_kind, cwd=every_kind, path=every_kind.glob("*/src"))
    for kind in KINDS:
        assert f"Demo{kind.title()}-output] PASSED" in output
        assert f"demo-{kind}/tests/test_model.py" in output


@pytest.mark.slow
def test_pip_installs_it_and_its_spec_runs_by_name(tmp_path):
    python("-m", "spanfuse", "new-plugin", "My_Smoother", "--kind", "head", cwd=tmp_path)
    site = tmp_path / "site"
    python("-m", "pip", "install", "--no-deps", "--target", site, "./My_Smoother", cwd=tmp_path)
    assert (site / "my_smoother/py.typed").exists()
    assert "bandwidth" in python("-m", "spanfuse", "list", "My_Smoother", cwd=tmp_path, path=[site])
    assert "My_Smoother" in python(
        "-m", "spanfuse", "evaluate", "My_Smoother", "iris", cwd=tmp_path, path=[site]
    )
    assert " passed" in python("-m", "pytest", "-W", "error", cwd=tmp_path / "My_Smoother", path=[site])
