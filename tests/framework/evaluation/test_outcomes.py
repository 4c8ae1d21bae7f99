"""Several quantities, several labels and competing risks in `evaluate`, `tune`, the report and the plots."""

import html
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.multioutput import MultiOutputRegressor

from follow_ups import cohort
from spanfuse import (
    Classifier,
    Regressor,
    Survival,
    Views,
    evaluate,
    plots,
    report,
    robustness,
    run_experiment,
    stable_features,
    tune,
)
from spanfuse.data.survival_records import as_records
from spanfuse.errors import DataError, NothingToPlotError, SpecError
from spanfuse.inputs.dataset import Dataset
from spanfuse.tasks.risk_sets import FollowUp

RNG = np.random.default_rng(0)
X, CAUSES = cohort()
VIEWS, ROWS = Views(clinical=X[["a"]], genes=X[["b"]]), np.arange(len(X))
SIGNAL = X.to_numpy() @ [[2, 0, 1], [0, 2, 1]] + RNG.normal(size=(len(X), 3)) / 2
GAPS = RNG.random(SIGNAL.shape) < 0.2
AMOUNTS = pd.DataFrame(SIGNAL * [1, 10, 100], columns=["p", "q", "r"]).mask(GAPS)
LABELS = (1.0 * (AMOUNTS > 0)).mask(GAPS)
RARE = LABELS.assign(r=1.0 * (ROWS == 7))
LATE = CAUSES[["entry", "time"]].assign(event=CAUSES["cause"] == 1)
RIDGE = {"head": "ridge"}
COX = {"head": {"use": "convex", "penalties": [{"use": "l2", "strength": 0.01}]}, "calibrate": False}
OUTCOMES = {
    "amounts": (RIDGE, AMOUNTS),
    "labels": (RIDGE, LABELS),
    "causes": (COX, CAUSES),
    "late": (COX, LATE),
}


def text_of(page):
    return html.unescape(page.html)


@pytest.mark.slow
@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize("design", [{"groups": ROWS // 4}, {"times": ROWS}])
def test_views_permutations_and_groups_work_for_each_outcome(outcome, design):
    spec, y = OUTCOMES[outcome]
    found = evaluate({"mine": spec}, VIEWS, y, cv=2, by_view=True, permutations=2, **design)
    assert found.to_frame()["p_value"][0] == pytest.approx(1 / 3)
    assert found.by_view["gain"][0] > 0.02
    halves = found.by_group(ROWS % 2).query("model == 'mine'")["score"]
    assert halves.mean() == pytest.approx(found.to_frame()["mean"][0], abs=0.05)


def test_every_output_gives_each_target_by_name_beside_the_mean(tmp_path):
    found = evaluate({"mine": RIDGE, "theirs": Ridge()}, X, AMOUNTS, cv=3, metrics=["r2", "spearman"])
    own = found.predictions.query("model == 'theirs'").dropna(subset="truth_q").groupby("fold")
    expected = np.mean([r2_score(fold["truth_q"], fold["prediction_q"]) for _, fold in own])
    each = found.by_target.query("model == 'theirs' and metric == 'r2'").set_index("target")["mean"]
    assert each["q"] == pytest.approx(expected)
    assert found.to_frame()["mean"][2] == pytest.approx(each.mean())
    table = next(one for one in repr(found).split("\n\n") if one.startswith("r2 by target"))
    assert table.splitlines()[2].split()[::2] == ["q", f"{expected:.3f}"]
    for name in ("a.json", "a.csv"):
        found.save(tmp_path / name)
    saved = json.loads((tmp_path / "a.json").read_text())["results"][1]
    assert saved["by_target"]["q"]["mean"] == pytest.approx(expected)
    assert json.loads(pd.read_csv(tmp_path / "a.csv")["by_target"][1]) == saved["by_target"]


def test_a_target_with_few_values_in_a_fold_pools_them_all():
    found = evaluate(RIDGE, X, AMOUNTS.assign(r=AMOUNTS["r"].where(ROWS < 30)))
    assert "for the target 'r' a fold has fewer than 10 rows" in repr(found)
    assert found.by_target["mean"][:3].mean() == pytest.approx(found.to_frame()["mean"][0])


@pytest.mark.filterwarnings("ignore:These probabilities are not calibrated")
def test_a_label_that_a_fold_lacks_is_pooled_and_has_a_wide_interval():
    models = {"mine": RIDGE, "theirs": LogisticRegression()}
    found = evaluate(models, X, RARE, cv=3, metrics=["roc_auc", "hamming_loss"], class_weight="balanced")
    own = found.predictions.query("model == 'theirs'").dropna(subset="truth_p")
    each = found.by_target.query("model == 'theirs' and metric == 'roc_auc'").set_index("target")
    assert each.loc["p", "mean"] == pytest.approx(roc_auc_score(own["truth_p"], own["probability_p"]))
    assert each.loc["r", ["low", "high"]].tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore:These probabilities are not calibrated")
def test_a_label_that_the_test_rows_lack_is_left_out_of_the_mean():
    found = evaluate(RIDGE, X[:100], RARE[:100], test=(X[100:], RARE[100:]), metrics="roc_auc")
    assert "it leaves out 'r'" in repr(found)
    assert found.by_target["target"].tolist() == ["p", "q"] * 2
    assert found.to_frame()["mean"][0] == pytest.approx(found.by_target["mean"][:2].mean())


@pytest.mark.slow
def test_the_targets_of_a_cohort_go_by_name():
    model, rows = Regressor(RIDGE).fit(X[:100], AMOUNTS[:100]), X[100:]
    expected, turned = model.score(rows, AMOUNTS[100:]), AMOUNTS[100:][["r", "p", "q"]]
    for test in ((rows, turned), Dataset.of(rows, turned)):
        found = evaluate(model, X[:100], AMOUNTS[:100], test=test)
        assert found.to_frame()["mean"][0] == pytest.approx(expected, abs=0.01)
    assert f"3 targets, is {expected:.3f}" in text_of(report(model, Dataset.of(rows, turned)))
    pd.testing.assert_frame_equal(*(model.importance(Dataset.of(rows, y)) for y in (turned, AMOUNTS[100:])))
    with pytest.raises(DataError, match="The targets must be"):
        evaluate(model, X[:100], AMOUNTS[:100], test=(rows, turned.rename(columns={"p": "s"})))


def test_every_output_names_the_scored_cause(tmp_path):
    found = evaluate({"cox": COX}, VIEWS, CAUSES, cv=2, positive=2, horizon=4, metrics="horizon_auc")
    assert found.to_frame()["model"].tolist() == ["cox", "clinical Cox", "Aalen-Johansen"]
    assert found.to_frame()["mean"][0] > found.to_frame()["mean"][1] + 0.05
    assert "The scored cause is 2." in repr(found)
    assert "positive class" not in repr(found) + " ".join(map(str, found.notes))
    for frame in (found.to_frame(), found.differences, found.by_group(ROWS % 2)):
        assert set(frame["cause"]) == {2}
    assert found.predictions["incidence_2_4"].between(0, 1).all()
    assert found.plot().axes[0].get_xlabel().endswith("(cause 2)")
    found.save(tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text())["cause"] == "2"
    page = text_of(report(Survival(COX).fit(VIEWS, CAUSES), VIEWS, CAUSES, evaluation=found, cv=0))
    assert "Incidence of the cause 2" in page
    assert "log hazard ratio of the cause 2" in page


def test_an_experiment_and_the_command_show_the_targets_and_the_cause(run):
    for name, y in (("amounts", AMOUNTS), ("labels", LABELS), ("causes", CAUSES)):
        X.join(y).to_csv(f"{name}.csv", index=False)
    data = {name: {"data": f"{name}.csv", "target": "p,q,r"} for name in ("amounts", "labels")}
    data["causes"] = {
        "data": "causes.csv",
        "target": "time",
        "cause": "cause",
        "entry": "entry",
        "positive": 2,
    }
    metrics = ["r2", "hamming_loss", "uno_c"]
    found = run_experiment({"data": data, "specs": {"mine": COX}, "cv": 2, "metrics": metrics})
    for title in ("amounts: r2 by target", "labels: hamming_loss by target", "causes (cause: 2)"):
        assert title in repr(found)
    assert found.by_target.query("data == 'labels' and model == 'mine'")["target"].tolist() == ["p", "q", "r"]
    assert "r2 by target" in run("evaluate askf amounts.csv --target p,q,r --cv 2").out
    flags = "--target time --cause cause --entry entry --positive 2 --cv 2 --json"
    assert json.loads(run(f"evaluate askf causes.csv {flags}").out)[0]["cause"] == "2"


def test_a_fitted_model_brings_its_cause():
    model = Survival(COX).fit(Dataset.of(X, CAUSES, positive=2))
    assert set(evaluate(model, X, CAUSES, cv=2).to_frame()["cause"]) == {2}


@pytest.mark.parametrize("cause", [1, 3])
def test_a_cause_that_a_fold_lacks_breaks_nothing(cause):
    y = CAUSES.assign(cause=CAUSES["cause"].mask(CAUSES["time"].sub(2).abs().argmin() == ROWS, 3))
    found = evaluate(COX, X, y, cv=3, positive=cause, metrics=["harrell_c", "integrated_brier"])
    assert not found.failures
    assert found.to_frame()["pooled"][0] == (cause == 3)
    assert found.to_frame()["mean"].between(0, 1).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("y", "head", "words"),
    [
        (AMOUNTS, {"loss": "pinball"}, "pinball_loss by target"),
        (LABELS, {}, "hamming_loss by target"),
        (CAUSES, {}, "The scored cause is 1."),
    ],
)
def test_a_search_takes_each_outcome(y, head, words):
    spec = COX | {"head": COX["head"] | head, "search": {"head.penalties.0.strength": [0.001, 100]}}
    for rows in ({"X": X, "y": y}, {"X": X[:110], "y": y[:110], "test": (X[110:], y[110:])}):
        found = tune(spec, **rows, trials=3, cv=2)
        assert words in repr(found)
        tuned, baseline = found.held_out.set_index("model")["mean"].iloc[[0, -1]]
        assert tuned > baseline if y is CAUSES else tuned < baseline


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "outcome", "parts"),
    [
        (Regressor, "amounts", ["r2 by target", "Predictions against the truth", "learned apart"]),
        (Classifier, "labels", ["roc_auc by target", "ROC, precision-recall and calibration", "q: AUC"]),
        (Survival, "causes", ["Observed over expected is", "Hazard ratio, cause 2", "each cause (1, 2)"]),
        (Survival, "late", ["A row with a late entry was at risk only after it", "having entered"]),
    ],
)
def test_the_report_has_the_sections_of_each_outcome(estimator, outcome, parts):
    spec, y = OUTCOMES[outcome]
    model = estimator(spec).fit(X[:100], y[:100])
    for page in (report(model, X[:100], y[:100], cv=2), report(model, X[100:], y[100:], unseen=True)):
        assert [part for part in parts if part not in text_of(page)] == []
    assert "no held-out scores" in report(model, X[100:]).html


def test_the_report_counts_those_at_risk_and_the_incidence_from_entry():
    model = Survival(COX).fit(Dataset.of(X[:60], CAUSES[:60]))
    page, y = text_of(report(model, X[60:], CAUSES[60:], unseen=True)), as_records(CAUSES[60:])
    rows = [page.split(f"<td>{name} risk</td>")[1].split("</td>")[0] for name in ("low", "middle", "high")]
    assert sum(int(one.rpartition(">")[2]) for one in rows) == np.sum(y["entry"] == 0)
    horizon = float(page.split("Calibration at time ")[1].split("<")[0])
    observed = FollowUp.of(y).aalen_johansen(np.array([horizon]), y["cause"] == 1)[0]
    expected = model.predict_incidence(X[60:], horizon)[:, 0, 0].mean()
    assert f"Observed over expected is {observed / expected:.2f}" in page


@pytest.mark.slow
def test_plots_and_attacks_allow_for_gaps_and_the_order_of_targets():
    model, turned = Regressor(RIDGE).fit(X, AMOUNTS), AMOUNTS[["r", "p", "q"]]
    axes = plots.confusion(model, X, turned).axes[1]
    assert axes.get_title() == "q"
    np.testing.assert_array_equal(axes.lines[0].get_xdata(), AMOUNTS["q"].dropna())
    assert "Score for p" in plots.terms(model, X).get_suptitle()
    np.testing.assert_array_equal(*(robustness.fgsm(model, X, y, 0.2) for y in (AMOUNTS, turned)))
    assert robustness.fgsm(model, X, turned, 0.2)[0] < model.score(X, AMOUNTS) - 0.1


def test_what_cannot_take_an_outcome_says_so():
    model = Classifier(RIDGE).fit(X, LABELS)
    for y in (AMOUNTS, LABELS, CAUSES):
        with pytest.raises(DataError, match="one target at a time"):
            stable_features(X, y)
    with pytest.raises(NothingToPlotError, match="Several labels"):
        plots.confusion(model, X, LABELS)
    with pytest.raises(SpecError, match="not for a multilabel model"):
        robustness.fgsm(model, X, LABELS, 0.1)
    with pytest.raises(DataError, match="asks for probabilities"):
        evaluate(RIDGE, X, LABELS.fillna(0), metrics="neg_brier_score")
    with pytest.raises(SpecError, match="takes no gaps"):
        evaluate(MultiOutputRegressor(Ridge()), X, AMOUNTS)
    with pytest.raises(DataError, match="only test rows have the target 'r'"):
        evaluate(RIDGE, X, AMOUNTS.assign(r=AMOUNTS["r"].where(ROWS > 100)), times=ROWS, cv=2)
    with pytest.raises(DataError, match="This is a multilabel model"):
        report(model, X, ROWS % 2)
