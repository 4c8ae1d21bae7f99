import io
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.model_selection import StratifiedKFold, cross_val_score

from samples import TABLE, blobs, wave
from spanfuse import Classifier, Dissimilarity, Similarity, Views, load
from spanfuse.specs.build import load_spec

X, CODES = blobs(45, spread=1)


def predictions(text):
    return pd.read_csv(io.StringIO(text), dtype=str, na_filter=False)["prediction"].tolist()


def test_evaluate_prints_a_row_for_each_spec(run):
    out, err = run("evaluate askf,voaskf,svc table.csv --target kind")
    scores = out.partition("\n\n")[0].splitlines()
    assert [line.split()[0] for line in scores] == ["spec", "askf", "voaskf", "svc", "majority"]
    assert "classification of 'kind', 3 classes" in err


def test_evaluate_json_equals_scikit_learn_on_the_same_folds(run):
    results = json.loads(run("evaluate askf,svc wine --cv 3 --seed 4 --set head.C=1e-1 --json").out)
    for result, spec in zip(results, ("askf", "svc"), strict=True):
        folds = StratifiedKFold(3, shuffle=True, random_state=4)
        scores = cross_val_score(Classifier(spec, {"head.C": 0.1}), *load_wine(return_X_y=True), cv=folds)
        assert result.pop("fit_seconds") > 0
        assert {key: result[key] for key in ("spec", "metric", "mean", "std", "scores")} == {
            "spec": spec,
            "metric": "accuracy",
            "mean": scores.mean(),
            "std": scores.std(),
            "scores": list(scores),
        }


@pytest.mark.slow
def test_the_task_follows_the_values_unless_it_is_given(run):
    assert json.loads(run("evaluate svc diabetes --json").out)[0]["metric"] == "r2"
    assert json.loads(run("evaluate svc iris --json --task regression").out)[0]["metric"] == "r2"
    TABLE.assign(kind=CODES / 2).to_csv("halves.csv", index=False)
    assert json.loads(run("evaluate svc halves.csv --json").out)[0]["metric"] == "accuracy"


def test_predict_keeps_labels_as_typed_and_matches_columns_by_name(run, tmp_path):
    run("fit askf table.csv --target kind -o m")
    TABLE[["d", "kind", "c", "b", "a"]][::-1].to_csv("new.csv")
    assert predictions(run("predict m new.csv").out) == TABLE["kind"][::-1].tolist()
    assert run("predict m table.csv -o out.csv").out == ""
    assert predictions((tmp_path / "out.csv").read_text(encoding="utf-8")) == TABLE["kind"].tolist()


def test_a_regression_model_predicts_to_full_precision(run):
    rows, y = wave()
    frame = pd.DataFrame(rows, columns=["u", "v"])
    frame.assign(y=y).to_csv("wave.csv", index=False)
    run("fit askf wave.csv -o m")
    assert [float(cell) for cell in predictions(run("predict m wave.csv").out)] == load("m").predict(
        frame
    ).tolist()


def test_a_label_never_becomes_a_formula(run):
    TABLE.assign(kind=np.array(["=1+1", "-1", "+"])[CODES]).to_csv("odd.csv", index=False)
    run("fit svc odd.csv -o m")
    assert set(predictions(run("predict m odd.csv").out)) == {"'=1+1", "-1", "+"}


NAMES = [f"s{at}" for at in range(45)]
WRITERS = {
    "bare": lambda matrix, path: np.savetxt(path, matrix, delimiter=","),
    "numbered header": lambda matrix, path: pd.DataFrame(matrix).to_csv(path, index=False),
    "numbered both": lambda matrix, path: pd.DataFrame(matrix).to_csv(path),
    "named header": lambda matrix, path: pd.DataFrame(matrix, columns=NAMES).to_csv(path, index=False),
    "named both, shuffled": lambda matrix, path: (
        pd.DataFrame(matrix, NAMES, NAMES).iloc[:, ::-1].to_csv(path)
    ),
    "numeric ids": lambda matrix, path: pd.DataFrame(matrix, range(101, 146), range(101, 146)).to_csv(
        path, index_label="id"
    ),
}


@pytest.mark.sweep
@pytest.mark.parametrize("writer", WRITERS)
def test_views_from_files_give_the_model_that_python_gives(run, writer):
    distances = cdist(X, X)
    WRITERS[writer](distances, "far.csv")
    WRITERS[writer](np.exp(-distances), "near.csv")
    TABLE[["a", "b"]].to_csv("left.csv", index=False)
    TABLE[["kind"]].to_csv("labels.csv", index=False)
    views = "--view left=left.csv --similarity near=near.csv --dissimilarity far=far.csv"
    run(f"fit askf labels.csv {views} -o m")
    x = Views(left=X[:, :2], near=Similarity(np.exp(-distances)), far=Dissimilarity(distances))
    reference = Classifier().fit(x, TABLE["kind"])
    assert load("m").report_["objective"] == pytest.approx(reference.report_["objective"], rel=1e-4)
    assert predictions(run(f"predict m {views}").out) == TABLE["kind"].tolist()
    assert "--dissimilarity far=FILE" in run(f"predict m {views.partition(' --diss')[0]}", 2).err
    assert json.loads(run(f"evaluate askf table.csv {views} --json").out)[0]["mean"] == 1


@pytest.mark.parametrize("option", ["view", "dissimilarity"])
def test_files_are_joined_by_their_row_names(run, option):
    TABLE[["kind"]].set_axis(NAMES).to_csv("labels.csv")
    frame = pd.DataFrame(cdist(X, X), NAMES, NAMES)
    frame.to_csv("same.csv")
    frame[::-1].to_csv("reversed.csv")
    assert "'NA' in 15 rows is read as a class" in run(f"fit svc labels.csv --{option} v=same.csv -o m").err
    assert predictions(run(f"predict m labels.csv --{option} v=reversed.csv").out) == TABLE["kind"].tolist()


def test_a_header_of_the_models_numeric_ids_is_no_row_of_data(run):
    frame = pd.DataFrame(cdist(X, X), range(1, 46), range(1, 46))
    frame.to_csv("all.csv")
    frame.iloc[:9, ::-1].to_csv("new.csv", index=False)
    TABLE[["kind"]].to_csv("labels.csv", index=False)
    run("fit svc labels.csv --dissimilarity d=all.csv -o m")
    assert predictions(run("predict m --dissimilarity d=new.csv").out) == TABLE["kind"][:9].tolist()


def test_labels_that_are_one_number_are_pointed_out(run, tmp_path):
    (tmp_path / "odd.csv").write_text("a,y\n1,1\n,\n2,1.0\n3,1\n4,1.0\n")
    assert "the labels '1', '1.0' are separate classes" in run("fit svc odd.csv -o m").err


def test_list_show_and_check(run, tmp_path):
    assert all(
        name in run("list").out for name in ("voaskf", "kernel-spectrum", "hadamard", "clarabel", "torch")
    )
    assert "norm: frobenius  (frobenius | nuclear)" in run("list joint-svm").out
    assert "smo" in run("list solvers").out
    (tmp_path / "shown.yaml").write_text(run("show askf --set head.p=inf").out)
    assert load_spec("shown.yaml") == load_spec("askf", {"head.p": np.inf})
    assert "shown.yaml is valid" in run("check shown.yaml").out


@pytest.mark.parametrize(
    ("command", "content", "message"),
    [
        ("evaluate asfk wine", "", "Did you mean 'askf'"),
        ("evaluate askf wnie", "", "Did you mean 'wine'"),
        ("evaluate askf gone.csv", "", "no file gone.csv"),
        ("evaluate askf table.csv --target kinf", "", "Did you mean 'kind'"),
        ("evaluate askf,svc wine --set head.p=3", "", "--set on svc: head.p"),
        ("evaluate askf wine --set head.C", "", "PATH=VALUE"),
        ("evaluate askf wine --cv 1", "", "--cv"),
        ("evaluate askf table.csv --cv 20", "", "largest class has 15 rows"),
        ("evaluate askf table.csv --view bad", "", "NAME=FILE"),
        ("evaluate askf table.csv --view v=table.csv", "", "holds the target"),
        ("evaluate askf table.csv --view v=bad", "u\n1\n2\n", "bad has 2 rows, but table.csv has 45"),
        ("evaluate askf table.csv --similarity s=gone.csv", "", "no file gone.csv"),
        ("evaluate askf bad", "", "is empty"),
        ("evaluate askf bad", "a,y\n", "no rows"),
        ("evaluate askf bad", "a,a,y\n1,2,u\n", "more than one column named 'a'"),
        ("evaluate askf bad", "a,y\n0,u\n1,2,v\n2,u\n", "line 3 has 3"),
        ("evaluate askf bad", "a,y\n1,u\n[/b],v\n", "row 2 (line 3), column 'a', holds '[/b]'"),
        ("evaluate askf bad", "a,y\n1,\n2,NA\n", "no row has a value for the target"),
        ("evaluate askf bad", "a,y\n1,u\n2,v\n3,w\n", "like an id"),
        ("evaluate askf bad --encoding utf-8", b"a,y\n1,\xf6\n", "--encoding"),
        ("fit askf table.csv -o table.csv", "", "over the input"),
        ("fit askf table.csv -o no/m", "", "no folder no"),
        ("predict table.csv table.csv", "", "not a spanfuse model"),
        ("check bad", "extends: askf\nhead: {c: 1}", "bad, line 2: head.c"),
        ("list smoo", "", "Did you mean 'smo'"),
    ],
)
def test_bad_input_is_status_2_and_a_message(run, tmp_path, command, content, message):
    (tmp_path / "bad").write_bytes(content if isinstance(content, bytes) else content.encode())
    out, err = run(command, 2)
    assert (out, "Traceback" in err) == ("", False)
    assert message in err


def test_a_file_from_a_spreadsheet_reads_like_the_clean_one(run, tmp_path):
    text = (tmp_path / "table.csv").read_text(encoding="utf-8")
    (tmp_path / "excel.csv").write_bytes((text + ",,,,\n").replace("\n", ",\r\n").encode("utf-8-sig"))
    run("fit svc excel.csv -o m")
    assert predictions(run("predict m table.csv").out) == TABLE["kind"].tolist()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.slow
def test_a_terminal_gets_progress_bars_on_stderr_only():
    reader, terminal = os.openpty()
    command = [sys.executable, "-m", "spanfuse", "evaluate", "svc", "iris", "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env={**os.environ, "TERM": "xterm"}
    ) as process:
        shown = b""
        while b"svc: " not in shown and process.poll() is None:
            shown += os.read(reader, 65536)
        assert json.load(process.stdout)[0]["spec"] == "svc"
    os.close(reader)
    os.close(terminal)
    assert b"0%" in shown
