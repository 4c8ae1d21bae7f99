"""Files that look as if they belonged together and do not, and the reverse."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import log_loss

from samples import TABLE
from spanfuse import Classifier, Dissimilarity, load

IDS = [f"{at:03}" for at in range(1, 46)]
ROWS = TABLE[list("abcd")]
DISTANCES = pd.DataFrame(cdist(ROWS, ROWS), IDS, IDS).iloc[::-1, ::-1]
LABELS = pd.DataFrame({"sample": IDS, "kind": TABLE["kind"]})


def read(text):
    return pd.read_csv(io.StringIO(text), dtype=str, na_filter=False)


@pytest.mark.parametrize("has_header", [True, False])
def test_predict_picks_its_rows_from_a_matrix_of_all_samples(run, has_header):
    LABELS[:36].to_csv("old.csv", index=False)
    LABELS[36:].to_csv("new.csv", index=False)
    DISTANCES.iloc[9:, 9:].to_csv("d.csv", header=has_header)
    DISTANCES.to_csv("all.csv", header=has_header)
    run("fit svc old.csv --id sample --dissimilarity d=d.csv -o m")
    found = read(run("predict m new.csv --dissimilarity d=all.csv").out)
    assert found.to_numpy().tolist() == LABELS[36:].to_numpy().tolist()
    assert "not in d.csv" in run("predict m new.csv --dissimilarity d=d.csv", 2).err


def test_a_y_in_another_order_than_the_labelled_rows_warns():
    with pytest.warns(UserWarning, match="different orders"):
        Classifier("svc").fit(Dissimilarity(DISTANCES), LABELS.set_index("sample")["kind"])


@pytest.mark.parametrize(
    "arrays", [{"X": ROWS, "y": np.arange(44) % 2}, {"X": ROWS.T, "y": np.arange(45) % 2}]
)
def test_a_target_of_another_length_is_not_passed_over(run, arrays):
    np.savez("d.npz", **arrays)
    assert "d.npz:y looks like the target" in run("evaluate svc d.npz", 2).err


@pytest.mark.parametrize(("last", "n_rows"), [(["Mean", "SD"], 43), (["ND", "SD"], 45)])
def test_summary_rows_are_no_samples(run, last, n_rows):
    TABLE.set_axis([f"s{at}" for at in range(43)] + last).to_csv("t.csv", index_label="sample")
    assert f"{n_rows} rows," in run("fit svc t.csv --id sample -o m").err


def test_percentages_are_fractions(run):
    TABLE.assign(a=[f"{at}%" for at in range(45)]).to_csv("t.csv", index=False)
    run("fit svc t.csv -o m")
    assert load("m")._model.schema.only_table.means[0] == pytest.approx(0.22)


def test_a_test_file_with_none_of_the_classes_is_refused(run):
    TABLE.assign(kind=TABLE["kind"] + "x").to_csv("new.csv", index=False)
    assert "none of them" in run("evaluate svc table.csv --test new.csv", 2).err


def test_held_out_probabilities_give_the_score_back(run):
    out = run("evaluate svc table.csv --metric log_loss --cv 3 --predictions p.csv --json").out
    saved = pd.read_csv("p.csv", na_filter=False, dtype={"truth": str})
    expected = pd.read_json(io.StringIO(out), precise_float=True)["mean"][0]
    assert log_loss(saved["truth"], saved.filter(like="probability_")) == pytest.approx(expected)


def test_csv_is_not_written_under_a_workbooks_name(run):
    assert ".csv" in run("evaluate svc table.csv -o out.xlsx", 2).err
