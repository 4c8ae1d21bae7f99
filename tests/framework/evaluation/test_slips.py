"""Slips that a user makes in Python, each of which once gave a wrong figure in silence."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from samples import blobs, wave
from spanfuse import Classifier, Views, evaluate, read, report, run_experiment, tune
from spanfuse.api import DataError, DataWarning

X, Y = blobs(60, 2, spread=4)
FRAME = pd.DataFrame(X, [f"s{at}" for at in range(60)], list("abcd"))


def test_a_cohort_that_overlaps_the_training_rows_is_pointed_out():
    with pytest.warns(DataWarning, match="10 of the 30 test rows have the same values") as caught:
        evaluate("knn", X[:40], Y[:40], test=(X[30:], Y[30:]))
    assert caught[0].filename == __file__
    with pytest.warns(DataWarning, match="10 of the 30 test rows have the same id"):
        evaluate("knn", FRAME[:40], Y[:40], test=(FRAME[30:] + 0.1, Y[30:]))


def test_a_function_that_counts_errors_is_minimised_whatever_its_name():
    best = tune("knn", *wave(), trials=5, metric=lambda truth, guess: np.abs(truth - guess).mean())
    trials = best.to_frame().set_index("head.params.n_neighbors")["score"]
    assert best.best_params == {"head.params.n_neighbors": trials.idxmin()}


def test_a_function_of_scores_is_not_given_labels():
    with pytest.raises(DataError, match="needs scores"):
        evaluate("knn", X, Y, metrics=roc_auc_score)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("views", [None, {"more": "c-d"}])
def test_a_model_fitted_in_python_reads_new_files_as_it_did_the_old(whole, views, tmp_path):
    FRAME.assign(a=np.r_[-999.0, X[1:, 0]], label=Y).to_csv(tmp_path / "t.csv", index_label="key")
    data = read(tmp_path / "t.csv", id="key", target="label", missing=-999, views=views)
    model = Classifier("knn").fit(data) if whole else Classifier("knn").fit(data.X, data.y)
    new = read(tmp_path / "t.csv", like=model)
    assert np.isnan(new.views["X"].data["a"].iloc[0])
    assert new.ids[0] == "s0"
    assert (model.predict(new) == model.predict(data.X)).all()


def test_frames_whose_ids_are_a_column_are_not_paired_in_another_order():
    frame = pl.from_pandas(FRAME.reset_index())
    with pytest.raises(DataError, match="same ids in the column 'index'"):
        Views(one=frame, other=frame.reverse())


def test_a_target_left_among_the_features_is_refused():
    frame = FRAME.assign(label=Y)
    with pytest.raises(DataError, match="holds the target 'label'"):
        evaluate("knn", frame, frame["label"])


def test_scores_by_group_follow_ids_and_column_names_and_keep_rows_without_a_group():
    frame = FRAME.assign(site=np.array(["x", "y", None])[np.arange(60) % 3])
    result = evaluate("knn", frame, Y)
    by_name = result.by_group("site")
    pd.testing.assert_frame_equal(result.by_group(frame["site"].sample(frac=1, random_state=0)), by_name)
    assert by_name["rows"].tolist() == [20, 20, 20]


def test_a_report_takes_no_evaluation_of_another_task():
    with pytest.raises(DataError, match="of regression"):
        report(Classifier("knn").fit(X, Y), evaluation=evaluate("knn", *wave()))


def test_a_damaged_result_is_fitted_again(tmp_path):
    plan = {"data": ["wine"], "specs": ["knn"]}
    first = run_experiment(plan, results=tmp_path).to_frame()["mean"]
    next(tmp_path.glob("*.json")).write_bytes(b"")
    assert run_experiment(plan, results=tmp_path).to_frame()["mean"].equals(first)
