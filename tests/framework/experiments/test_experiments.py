"""An experiment's file, its table, and going on after an interruption."""

import json
from pathlib import Path

import pandas as pd
import pytest
from jsonschema import Draft202012Validator
from scipy.stats import rankdata

from samples import TABLE
from spanfuse import Classifier, evaluate, read, run_experiment
from spanfuse.api import DataWarning, SpecError
from spanfuse.evaluation.comparison import Comparison
from spanfuse.specs.nodes import parse_yaml

STUDY = """
data:
  wine: wine
  own_&_only: {data: own.csv, target: kind, drop: [b, c, d], relabel: {NA: none}}
specs: [svc, knn]
ablations:
  unscaled: {encoders.standardize: null}
  one neighbour: {head.params.n_neighbors: 1}
sweep:
  head.C: [0.1, 10]
metrics: [accuracy, r2]
seeds: [1, 2]
cv: 2
trials: 0
"""
MODELS = [
    *("svc head.C=0.1", "svc head.C=0.1, unscaled", "svc head.C=10", "svc head.C=10, unscaled"),
    *("knn", "knn, unscaled", "knn, one neighbour"),
]


def without_times(tables):
    scores, _, rest = tables.partition("\n\n")
    return [line.split()[:-1] for line in scores.splitlines()], rest


@pytest.fixture
def study(run):
    Path("paper").mkdir()
    TABLE.to_csv("paper/own.csv", index=False)
    Path("paper/study.yaml").write_text(STUDY)
    return "paper/study.yaml"


@pytest.mark.slow
def test_each_row_is_what_evaluate_gives_and_settings_apply_where_they_exist(study):
    found = run_experiment(study)
    frame = found.to_frame().set_index(["data", "model"])
    assert frame.loc["wine"].index.tolist() == [*MODELS, "majority"]
    pair = {
        "whole": Classifier("svc", {"head.C": 10}),
        "less": Classifier("svc", {"head.C": 10, "encoders": []}),
    }
    expected = evaluate(pair, read("wine"), cv=2, repeats=[1, 2])
    row = frame.loc[("wine", "svc head.C=10, unscaled")]
    assert (row["mean"], row["against"]) == (expected.to_frame()["mean"][1], "svc head.C=10")
    assert row["difference_low"] == expected.differences.set_index(["model", "other"])["low"]["less", "whole"]
    ranks = [rankdata(-frame.loc[name]["mean"][MODELS].round(12)) for name in found.evaluations]
    assert found.mean_ranks["accuracy"][MODELS].tolist() == (sum(ranks) / 2).tolist()
    assert len(found.plot().axes) == 2


def test_the_command_writes_the_table_three_ways(run, study):
    out = run(f"run {study} -o t.csv -o t.md -o t.tex").out
    best = pd.read_csv("t.csv").query("data == 'wine'")["mean"].max()
    assert all(text in out for text in (f"{best:.3f} ±", "mean rank", "knn, unscaled less knn"))
    assert all(text in Path("t.md").read_text("utf-8") for text in (f"**{best:.3f} ±", r"own\_\&\_only"))
    assert all(
        text in Path("t.tex").read_text("utf-8") for text in (rf"\textbf{{{best:.3f} $\pm$", r"own\_\&\_only")
    )
    assert ".csv, .md, .tex" in run(f"run {study} -o t.docx", 2).err


@pytest.mark.slow
def test_it_goes_on_after_an_interruption_and_redoes_only_what_changed(run, study, monkeypatch):
    whole, calls, fit = run(f"run {study} --results elsewhere").out, [], Comparison._predict_fold

    def counted(comparer, attempt, fold):
        calls.append(attempt.title)
        if len(calls) == 10:
            raise KeyboardInterrupt
        return fit(comparer, attempt, fold)

    monkeypatch.setattr(Comparison, "_predict_fold", counted)
    run(f"run {study}", 130)
    assert without_times(run(f"run {study}").out) == without_times(whole)
    assert len(calls) == 10 + 4 * (2 * len(MODELS) - 2)
    calls[:] = [None] * 10
    Path(study).write_text(STUDY.replace("n_neighbors: 1", "n_neighbors: 2"))
    run(f"run {study}")
    assert set(calls[10:]) == {"knn, one neighbour"}


def test_stored_predictions_come_back_whole_and_another_release_redoes_them(tmp_path, monkeypatch):
    plan = {"data": ["iris", "diabetes"], "specs": ["svc"], "metrics": ["log_loss", "r2"], "cv": 2}
    first, again = (run_experiment(plan, results=tmp_path) for _ in range(2))
    assert "iris: 0 of 1 models are still to be fitted" in again.notes
    for name, found in first.evaluations.items():
        pd.testing.assert_frame_equal(again.evaluations[name].predictions, found.predictions)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    monkeypatch.setattr("spanfuse.tuning.store.version", lambda _: "99")
    assert "iris: 1 of 1 models are still to be fitted" in run_experiment(plan, results=tmp_path).notes
    assert {file: file.read_bytes() for file in before} == before


def test_an_ablation_that_changes_nothing_is_warned_of():
    idle = {"data": ["iris"], "specs": ["svc"], "ablations": {"idle": {"hold_out": 0.3}}, "cv": 2}
    with pytest.warns(DataWarning, match="'svc, idle' changed nothing"):
        run_experiment(idle)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sweep:", "sweeps:", r"line 9: sweeps.*Did you mean 'sweep'"),
        ("target:", "traget:", "Did you mean 'target'"),
        ("head.C:", "head.D:", "No spec of the experiment has the settings of head.D"),
        ("encoders.standardize", "encoders.pca", "ablations.unscaled"),
    ],
)
def test_a_slip_is_named_before_any_fit(study, old, new, message):
    Path(study).write_text(STUDY.replace(old, new))
    with pytest.raises(SpecError, match=message):
        run_experiment(study)


def test_the_schema_takes_a_study_and_refuses_slips(run):
    schema = Draft202012Validator(json.loads(run("schema --experiment").out))
    assert schema.is_valid(parse_yaml(STUDY, ""))
    assert not any(
        schema.is_valid(parse_yaml(STUDY.replace(word, "typo"), "")) for word in ("sweep", "target")
    )


@pytest.mark.slow
def test_a_cluster_gives_the_same_table(study):
    from distributed import Client

    expected = repr(run_experiment(study, results="here"))
    with Client(processes=False, n_workers=1, threads_per_worker=2, dashboard_address=None):
        assert without_times(repr(run_experiment(study))) == without_times(expected)
