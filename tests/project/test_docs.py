"""The manual's examples run, its links lead somewhere, and its reference is current."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from string import Template

import numpy as np
import pandas as pd
import pytest
from jsonschema import Draft7Validator
from scipy.io import savemat
from scipy.spatial.distance import cdist

from samples import ROOT, blobs, lifetimes, swept, wine
from spanfuse import Classifier
from spanfuse.cli import main
from spanfuse.runtime.registry import installed
from spanfuse.specs.nodes import parse_yaml
from spanfuse.specs.schema import spec_schema

PAGES = sorted(
    str(page.relative_to(ROOT))
    for pattern in (
        "README.md",
        "CONTRIBUTING.md",
        "docs/*.md",
        "tutorials/README.md",
        "tutorials/*/README.md",
    )
    for page in ROOT.glob(pattern)
)
# Their examples need a plugin or a pretrained model, and run with the tests of those.
APART = ["docs/plugins.md", "docs/pretrained.md", "tutorials/edit-distance/README.md"]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.M)


def commands(page):
    lines = "".join(examples(page, "sh")).splitlines()
    return [line for line in lines if not line.startswith(("make ", "pip ", "jupyter "))]


def pages_with(language):
    return [page for page in PAGES if page not in APART and examples(page, language)]


@pytest.mark.parametrize("page", swept(pages_with("python"), ["README.md"]))
def test_the_python_examples_run(page, users_files, capsys, request):
    # An example may register a component.
    request.addfinalizer(installed.cache_clear)
    exec("\n".join(examples(page, "python")), {"__name__": "__main__"})
    printed = capsys.readouterr().out
    assert printed
    assert not re.search(r"\bnan\b| object at 0x|^None$", printed, re.M), "An example printed no result"


@pytest.fixture
def users_files(tmp_path, monkeypatch):
    """What the commands in the manual take the reader to have."""
    monkeypatch.chdir(tmp_path)
    X, y = blobs(60)
    table, ids, D = pd.DataFrame(X, columns=list("abcd")), [f"s{row}" for row in range(60)], cdist(X, X)
    table.assign(label=y).to_csv("table.csv", index=False)
    table[:5].to_csv("new.csv", index=False)
    table.assign(sample=ids, diagnosis=y).to_excel("study.xlsx", sheet_name="samples", index=False)
    for cohort, rows in (("", slice(40)), ("2", slice(40, 60))):
        table[["a", "b"]].assign(sample=ids, diagnosis=y)[rows].to_csv(f"clinical{cohort}.csv", index=False)
        table[["c", "d"]].assign(sample=ids)[rows].to_csv(f"imaging{cohort}.csv", index=False)
    patients, y_times = lifetimes(60)
    pd.DataFrame(patients, columns=["age", "stage", "g1", "g2"]).assign(
        months=y_times.time, status=y_times.event
    ).to_csv("cohort.csv", index=False)
    Path("study.yaml").write_text(*examples("docs/experiments.md", "yaml"))
    for name in ("bray", "unifrac"):
        pd.DataFrame(D, ids, ids).to_csv(f"{name}.csv")
    savemat("genes.mat", {"X": X, "Y": y[:, None]})
    np.savez("globins.npz", D=D, y=y)
    np.savez("fold.npz", Composition=X, y=y, SWblosum62=np.exp(-D)[:, :40], is_train=np.arange(60) < 40)


@pytest.mark.slow
def test_the_readmes_commands_run_in_a_shell(users_files):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "\n".join(commands("README.md"))
    assert "spanfuse" in script
    done = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in pages_with("sh") if commands(page) and page != "README.md"]
)
def test_the_commands_run(page, users_files, capsys):
    """In this process, to save each command's imports. The shell's variables and `>` are followed."""
    variables = {}
    for line in commands(page):
        # Dozens of fits on the digits take minutes.
        command, _, output = (
            Template(line).substitute(variables).replace(" digits ", " iris ").partition(" > ")
        )
        program, *arguments = shlex.split(command, comments=True)
        if "=" in program:
            variables.update([program.split("=", 1)])
            continue
        assert program == "spanfuse"
        with pytest.raises(SystemExit) as stopped:
            main(arguments)
        shown = capsys.readouterr()
        assert stopped.value.code == 0, f"{line}\n{shown.err}"
        if output:
            Path(output.split()[0]).write_text(shown.out, "utf-8")


@pytest.mark.sweep
@pytest.mark.parametrize("page", sorted({*pages_with("yaml")} - {"docs/experiments.md"}))
def test_the_specs_learn_and_fit_the_schema(page):
    X, new, y, truth = wine()
    for spec in (parse_yaml(text, page) for text in examples(page, "yaml")):
        Draft7Validator(spec_schema()).validate(spec)
        assert Classifier(spec, random_state=0).fit(X, y).score(new, truth) > 0.9


def test_the_example_plugin_learns(install_plugin):
    *source, checking = examples("docs/plugins.md", "python")
    install_plugin("my-plugin", "\n".join(source))
    exec(checking, dict(vars(import_module("my_plugin"))))
    X, new, y, truth = wine()
    spec = {"encoders": ["standardize", "squash"], "head": "least-squares"}
    assert Classifier(spec).fit(X, y).score(new, truth) > 0.9


def prose(file):
    return re.sub(r"^```.*?^```", "", file.read_text("utf-8"), flags=re.DOTALL | re.M)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(ROOT / page)):
        file = (ROOT / page).parent / path if path else ROOT / page
        assert file.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(file), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], path


def test_every_flag_in_the_prose_is_one_of_the_commands(run):
    names = re.findall(r"^  ([a-z][a-z-]+)\b", run("--help").out.partition("Commands")[2], re.M)
    helps = " ".join(run(f"{name} --help").out for name in ["", *names])
    quoted = " ".join(
        span for page in PAGES for span in re.findall(r"`((?:spanfuse |--)[^`]*)`", prose(ROOT / page))
    )
    shown, offered = (set(re.findall(r"--[a-z][a-z-]+", text)) for text in (quoted, helps))
    assert "--target" in shown
    assert shown - offered == set()


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page for page in PAGES if page.startswith("docs/") and f"({page})" not in readme] == []


def test_the_reference_is_current():
    written = runpy.run_path(str(ROOT / "docs/make_reference.py"))["reference"]()
    assert written == (ROOT / "docs/reference.md").read_text("utf-8"), "Run python docs/make_reference.py"


@pytest.mark.parametrize("module", ["api", "problems"])
def test_the_api_reference_lists_the_names_that_have_no_docstring(module):
    exported, page = import_module(f"spanfuse.{module}"), (ROOT / "docs/plugin-api.md").read_text("utf-8")
    homes = {name: getattr(getattr(exported, name), "__module__", "") for name in exported.__all__}
    assert [name for name, home in homes.items() if "spanfuse" not in home and f"`{name}" not in page] == []


def test_the_architecture_names_only_code_that_exists():
    source = "\n".join(
        file.read_text("utf-8") for top in ("framework", "plugins") for file in (ROOT / top).rglob("*.py")
    )
    defined = set(re.findall(r"^ *(?:class|def) (\w+)", source, re.M))
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    names = {part for name in re.findall(r"`([A-Z][\w.]+|[a-z]+_[a-z_]+)`", page) for part in name.split(".")}
    assert names - defined == {"random_state"}


def test_the_manual_stays_short():
    pages = [page for page in PAGES if not page.startswith("tutorials") and page != "docs/reference.md"]
    assert sum(len((ROOT / page).read_text("utf-8").split()) for page in pages) <= 51_000
