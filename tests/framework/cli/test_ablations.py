"""evaluate's --vary, --seeds and -o."""

import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import StratifiedKFold, cross_val_score

import spanfuse
from samples import TABLE
from spanfuse import Classifier


@pytest.mark.slow
def test_vary_gives_a_row_for_each_combination_on_the_same_folds_and_seeds(run):
    command = "evaluate bls wine --cv 3 --seed 4 --seeds 2 --set encoders.enhance.width=20 --json"
    results = json.loads(run(f"{command} --vary head.ridge=1e-3,10 --vary codebook=null,dense").out)
    assert [list(result["vary"].values()) for result in results] == [
        [ridge, codebook] for ridge in (1e-3, 10) for codebook in (None, "dense")
    ]
    for result in results:
        overrides = result["vary"] | {"encoders.enhance.width": 20, "calibrate": False}
        expected = [
            score
            for seed in (4, 5)
            for score in cross_val_score(
                Classifier("bls", overrides, random_state=seed),
                *load_wine(return_X_y=True),
                cv=StratifiedKFold(3, shuffle=True, random_state=seed),
            )
        ]
        assert result["scores"] == expected


def test_a_value_may_hold_commas_in_brackets(run):
    lines = run("evaluate svc table.csv --vary encoders=[],[standardize,sparse-map]").out.splitlines()
    assert lines[3].startswith("majority")
    assert lines[0].split()[:3] == ["spec", "encoders", "accuracy"]
    assert "sparse-map" in lines[2]


def test_the_saved_table_records_versions_and_a_hash_of_the_values(run):
    def saved(frame, **options):
        frame.to_csv("data.csv", index=False, **options)
        run("evaluate svc data.csv --vary head.C=1,2 --seeds 3,9 -o out.json")
        return json.loads(Path("out.json").read_text())

    record = saved(TABLE)
    assert (record["versions"]["spanfuse"], record["seeds"]) == (spanfuse.__version__, [3, 9])
    assert [row["settings"]["head"]["C"] for row in record["results"]] == [1, 2]
    assert saved(TABLE, lineterminator="\r\n")["data_sha256"] == record["data_sha256"]
    assert saved(TABLE.assign(a=TABLE["a"] + 1e-9))["data_sha256"] != record["data_sha256"]
    assert saved(TABLE.assign(kind=TABLE["kind"][::-1].to_numpy()))["data_sha256"] != record["data_sha256"]

    run("evaluate svc table.csv --vary head.C=1,2 --seeds 3,9 -o out.csv")
    frame = pd.read_csv("out.csv")
    assert frame["head.C"].tolist() == [1, 2]
    assert frame["mean"].tolist() == pytest.approx([row["mean"] for row in record["results"]])
    assert set(frame["data_sha256"]) == {record["data_sha256"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vary head.C", "PATH="),
        ("--vary head.c=1,2", "Did you mean 'C'"),
        ("--vary head.C=1,-2", "head.C"),
        ("--vary head.C=1,[2", "head.C"),
        ("--seeds 0", "--seeds takes"),
        ("--seeds 1,1", "--seeds takes"),
        ("-o table.csv", "table.csv"),
    ],
)
def test_a_bad_ablation_is_refused_before_any_fit(run, options, message):
    out, err = run(f"evaluate svc table.csv {options}", status=2)
    assert message in err
    assert not out
