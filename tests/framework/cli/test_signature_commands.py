import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spanfuse import load


@pytest.fixture
def study(run):
    rng = np.random.default_rng(0)
    genes = pd.DataFrame(rng.normal(size=(90, 200))).add_prefix("g")
    is_ill = genes["g7"] + rng.normal(size=90) > 0
    sheet = genes.assign(
        age=rng.normal(60, 9, 90), sex=rng.choice(["f", "m"], 90), site=np.resize(list("ABC"), 90)
    )
    (sheet := sheet.assign(status=np.where(is_ill, "ill", "healthy"))).to_csv("study.csv", index=False)
    return sheet


@pytest.mark.parametrize("views", ["", "--view clinical=age,sex"])
def test_the_page_repeats_the_selection_among_all_columns(run, study, views):
    run(f"fit signature study.csv --sites site {views} --set head.size=3 -o model")
    run(f"explain model study.csv {views} -o page.html")
    found = json.loads(run(f"evaluate signature study.csv --sites site {views} --set head.size=3 --json").out)
    lead = f"at 3 sites, the accuracy of signature is {found[0]['mean']:.3f}"
    assert lead in Path("page.html").read_text("utf-8")


def test_a_signature_is_printed_adapted_and_applied_to_its_columns(run, study):
    run("fit signature study.csv --drop site --set head.size=3 -o model")
    assert "The probability of ill is" in run("formula model -o points.csv").out
    used = study[[name.partition(" = ")[0] for name in pd.read_csv("points.csv")["column"]]]
    used.assign(g7=5 * used["g7"] + 100).to_csv("new.csv", index=False)
    run("adapt model new.csv -o adapted")
    found = pd.read_csv(io.StringIO(run("predict adapted new.csv --probabilities").out))
    np.testing.assert_allclose(found["probability_ill"], load("model").predict_proba(used)[:, 1], atol=1e-6)


def test_a_sparse_model_takes_a_file_of_the_columns_that_it_uses(run, study):
    run("fit sparse study.csv --drop site -o model")
    weights = load("model").coefficients().iloc[:, 0].droplevel(0)
    used = study[list({name.partition(" = ")[0] for name in weights.index[weights != 0]})]
    used.to_csv("few.csv", index=False)
    found = run("predict model few.csv --probabilities")
    assert (found.out, "warning" in found.err) == (run("predict model study.csv --probabilities").out, False)
    used.drop(columns="g7").assign(g0=0).to_csv("few.csv", index=False)
    assert "lacks the columns" in run("predict model few.csv", 2).err


def test_decision_curves_need_probabilities(run, study):
    command = "evaluate svc study.csv --drop site --decisions curves.csv --associations"
    assert "reads probabilities" in run(command, 2).err
    assert "odds_ratio" in run(f"{command} --metric brier").out
    assert pd.read_csv("curves.csv")["model"].unique().tolist() == ["svc", "treat all", "treat none"]
