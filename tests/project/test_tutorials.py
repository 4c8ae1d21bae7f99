"""The tutorials run anywhere, and what they store is fit to read."""

import json
import re
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from samples import ROOT

TUTORIALS = ROOT / "tutorials"
NOTEBOOKS = sorted(TUTORIALS.glob("*.ipynb"), key=lambda path: int(path.name.partition("-")[0]))
LOCAL_PATH = re.compile(r"/(tmp|home|root|Users|var)/|site-packages")

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def shows_a_plot(notebook):
    return any("image/png" in output.get("data", {}) for output in outputs(notebook))


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """The name of a kernel that runs this interpreter, whatever kernels and IPython settings the user has."""
    folder = tmp_path / "jupyter" / "kernels" / "under-test"
    folder.mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (folder / "kernel.json").write_text(json.dumps({"argv": command, "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    return folder.name


def is_message(output):
    """A line of progress wipes itself, by ending where it began."""
    return output.get("name") == "stderr" and not re.fullmatch(r"(\r[^\n]*\r)+", output.text)


@pytest.mark.slow
@each_notebook
def test_it_runs_in_an_empty_folder_and_plots(path, kernel, tmp_path):
    folder = tmp_path / "empty"
    folder.mkdir()
    notebook = nbformat.read(path, as_version=4)
    for cell in code_cells(notebook):
        cell.outputs = []

    NotebookClient(notebook, kernel_name=kernel, timeout=900, startup_timeout=300).execute(cwd=str(folder))

    assert shows_a_plot(notebook)
    assert not list(folder.iterdir())
    assert [output.text for output in outputs(notebook) if is_message(output)] == []


@each_notebook
def test_it_is_stored_after_one_clean_run(path):
    notebook = nbformat.read(path, as_version=4)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not any("execution" in cell.metadata for cell in cells)
    assert shows_a_plot(notebook)
    for output in outputs(notebook):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        assert not LOCAL_PATH.search(output.get("text") or output.data["text/plain"])


def test_the_index_lists_every_notebook():
    listed = re.findall(r"\]\((\S+\.ipynb)\)", (TUTORIALS / "README.md").read_text(encoding="utf-8"))
    assert listed
    assert listed == [path.name for path in NOTEBOOKS]


@each_notebook
def test_its_links_lead_to_files(path):
    cells = nbformat.read(path, as_version=4).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    for target in re.findall(r"\]\(([^)#:]+)[)#]", prose):
        assert (TUTORIALS / target).exists(), target
