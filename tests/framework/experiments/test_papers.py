"""The shipped experiments. Small stand-ins take the place of the files that they name."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from samples import blobs
from spanfuse import run_experiment
from spanfuse.api import DataError, DataWarning, SpecError
from spanfuse.experiments.plan import Plan
from spanfuse.runtime.registry import installed
from spanfuse.specs.nodes import from_file

PAPERS = sorted(installed().experiments)


def written(name):
    return from_file(installed().experiments[name].item).plain()


def write_stand_in(file):
    """In the layout that the experiment's message asks for."""
    X, y = blobs(150, n_columns=52)
    file.parent.mkdir(exist_ok=True)
    if "beijing" in file.parts:
        pd.DataFrame(X[:, :4], columns=["TEMP", "PRES", "DEWP", "WSPM"]).assign(
            **{"PM2.5": X[:, 4], "station": "a"}
        ).to_csv(file, index=False)
    elif file.suffix == ".csv":
        pd.DataFrame(X[:, :5]).add_prefix("x").assign(label=y).to_csv(file, index=False)
    elif file.parts[-2] in ("speech", "genes") or file.stem in (
        "cifar100-30-classes",
        "gas-drift",
        "fi-2010",
    ):
        np.savez(file, X=X, y=y)
    else:
        np.savez(file, X_train=X[:110], y_train=y[:110], X_test=X[110:], y_test=y[110:])


def test_generated_data_runs_at_once_and_a_missing_file_is_named_with_its_source(run):
    Path("in").mkdir()
    with pytest.warns(DataWarning, match=r"skipped.* in/uci/glass\.csv\. It is UCI's Glass"):
        found = run_experiment("askf-paper", only=["100 rows", "glass"], folder="in")
    ours = found.to_frame().set_index("model").loc[["voaskf", "askf-ovr"]]
    assert ours["published"].tolist() == [0.86, 0.89]
    np.testing.assert_allclose(ours["mean"], ours["published"], atol=0.02)
    assert re.search(r"Table 2, 100 rows +0\.\d+ ± 0\.\d+ \(0\.86\)", repr(found))
    assert Path("askf-paper.results").is_dir()


def test_without_any_file_the_command_lists_them_all(run):
    said = run("run ahse-paper", 2).err
    assert all(text in said for text in ("--folder", "cifar10-features.npz", "speech/savee.npz", "Jackson"))
    assert "ahse-paper" in run("list experiments").out
    assert "Did you mean 'askf-paper'" in run("run askf-papr", 2).err


@pytest.mark.parametrize("name", PAPERS)
def test_every_published_figure_belongs_to_a_model(name):
    plan = Plan.of(installed().experiments[name].item)
    for one in plan.data_sets().values():
        assert one.published
        assert set(one.published) <= set(plan.specs)


def test_slips_in_a_data_sets_own_keys_are_refused():
    def attempt(**own):
        run_experiment({"data": {"wine": {"data": "wine", **own}}, "specs": ["svc"]})

    with pytest.raises(SpecError, match="published for 'scv'"):
        attempt(published={"scv": 0.9})
    with pytest.raises(SpecError, match="replaces the spec 'knn'"):
        attempt(specs={"knn": "bls"})
    with pytest.raises(DataError, match="No data set has 'Table 1'"):
        run_experiment("wbsnn-paper", only="Table 1")


@pytest.mark.slow
@pytest.mark.filterwarnings(
    "ignore::spanfuse.errors.DataWarning", "ignore::spanfuse.errors.UnfamiliarRowsWarning"
)
@pytest.mark.parametrize("name", PAPERS)
def test_every_data_set_runs_on_a_stand_in(name, tmp_path):
    """With fewer rows and epochs, and under the widths that follow the data."""
    plan = written(name) | {"seeds": 1, "cv": 2}
    for one in plan["data"].values():
        one["data"] = re.sub(r"n_samples=\d+", "n_samples=150", one["data"])
        one |= {key: size for key, size in (("test_rows", 0.3), ("training_rows", 90)) if key in one}
        if "source" in one:
            write_stand_in(tmp_path / one["data"].partition(":")[0])
        if name == "wbsnn-paper":
            one["overrides"] = one["overrides"] | {"head.solver.epochs": 2}
        if name == "ahse-paper" and "specs" in one:
            assert installed().find("spec", one.pop("specs")["ahse-paper"])
    if name in ("ahse-ablation", "ahse-ensembles"):
        # Their data sets differ in nothing but the files' names.
        plan["data"] = dict(list(plan["data"].items())[2:3])
    found = run_experiment(plan, folder=tmp_path)
    assert found.to_frame().groupby("data")["rank"].count().to_dict() == dict.fromkeys(
        plan["data"], len(plan["specs"])
    )
