"""What the page says, against figures worked out apart from it."""

import re
from html import unescape
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score

from spanfuse import Classifier, Regressor, Views, evaluate, plots, report
from spanfuse.errors import DataError, DataWarning, NothingToPlotError
from spanfuse.evaluation import comparison
from spanfuse.reporting import held_out, page

RNG = np.random.default_rng(0)
GENES = pd.DataFrame(RNG.normal(size=(100, 6))).add_prefix("gene")
NOISE = pd.DataFrame(RNG.normal(size=(100, 4))).add_prefix("noise")
X, QUANTITY = Views(genes=GENES, other=NOISE), (3 * GENES["gene2"] + RNG.normal(size=100)).to_numpy()
Y = np.where(QUANTITY > 1, "case", "control")
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
LINEAR = {"encoders": ["standardize"], "head": "ridge"}


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    """Drawing takes most of a report's time, and these tests read the figures themselves."""
    monkeypatch.setattr(page, "_svg", lambda figure, title: "")


@pytest.fixture(scope="module")
def model():
    return Classifier("svc", random_state=0).fit(X[:70], Y[:70])


def lead(html):
    return unescape(re.search('class="lead">(.*?)</p>', html)[1])


def bars(axes):
    return {
        name.get_text(): bar.get_width()
        for name, bar in zip(axes.get_yticklabels(), axes.patches, strict=True)
    }


def test_training_rows_are_cross_validated_and_the_sections_come_in_order(model):
    made, expected = report(model, X[:70], Y[:70]), cross_val_score(model, X[:70], Y[:70], cv=FOLDS).mean()
    assert expected < model.score(X[:70], Y[:70]) == 1
    assert lead(made.html).startswith(
        f"In 5-fold cross-validation of 70 rows, the accuracy of svc is {expected:.3f}"
    )
    assert "logistic regression" in lead(made.html)
    assert re.findall("<h2>(.*?)</h2>", made.html) == [
        "Held-out scores",
        "The cohort",
        "What each view adds",
        "The features that matter",
        "The samples",
        "ROC, precision-recall and calibration",
        "The confusion matrix",
        "Calibration and decisions",
        "One prediction, taken apart",
        "The model",
        "Methods",
        "Versions",
        "TRIPOD+AI",
    ]
    alone = cross_val_score(model, GENES[:70], Y[:70], cv=FOLDS).mean()
    assert made.figures["What each view adds"].axes[0].lines[0].get_xdata()[0] == pytest.approx(alone)
    assert "relies most on gene2 (genes)" in made.html


@pytest.mark.slow
def test_the_curves_are_of_held_out_probabilities_though_the_evaluation_kept_none(model):
    made = report(model, X[:70], Y[:70], evaluation=evaluate({"other": "knn", "mine": model}, X[:70], Y[:70]))
    assert "the accuracy of mine" in lead(made.html)
    shares = cross_val_predict(model, X[:70], Y[:70], cv=FOLDS, method="predict_proba")[:, 0]
    roc, _, calibration = made.figures["ROC, precision-recall and calibration"].axes
    np.testing.assert_allclose(roc.lines[0].get_data(), roc_curve(Y[:70] == "case", shares)[:2])
    assert f"case: AUC {roc_auc_score(Y[:70] == 'case', shares):.2f}" in roc.lines[0].get_label()
    held_out = made.figures["The samples"].axes[0].lines[1].get_xdata()
    np.testing.assert_allclose(np.sort(held_out), np.sort(np.log(1 / shares - 1)[Y[:70] == "case"]) / 2**0.5)
    thirds = [
        (shares[rows].mean(), np.mean(Y[rows] == "case")) for rows in np.array_split(np.argsort(shares), 3)
    ]
    np.testing.assert_allclose(calibration.lines[0].get_xydata(), thirds)


def test_an_evaluation_of_other_settings_is_not_passed_off_as_the_models(model):
    other = evaluate(Classifier("svc", {"head.C": 0.01}), X[:70], Y[:70])
    assert "no entry with exactly this model" in report(model, evaluation=other, cv=0).html


@pytest.mark.slow
def test_new_rows_are_scored_by_the_model_itself_and_drawn_beside_the_training_rows(model):
    made = report(model, X[70:], Y[70:], evaluation=evaluate(model, X[:70], Y[:70]), cv=0)
    right = np.mean(model.predict(X[70:]) == Y[70:])
    assert f"On 30 rows that the model was not trained on, the accuracy of svc is {right:.3f}" in made.html
    hollow, filled, *_ = made.figures["The samples"].axes[0].lines
    np.testing.assert_allclose(hollow.get_xdata(), model.embed(X[:70])[Y[:70] == "case", 0])
    np.testing.assert_allclose(filled.get_xdata(), model.embed(X[70:])[Y[70:] == "case", 0])


def test_training_rows_give_no_scores_without_refitting(model, monkeypatch):
    assert lead(report(model, X[:70], Y[:70], cv=0).html) == "This page has no held-out scores."
    with pytest.raises(DataError, match="`unseen` says"):
        report(model, X[:70], Y[:70], unseen=True)
    monkeypatch.setattr(held_out, "_MOST_FOR_SCORES", 0)
    with pytest.warns(DataWarning, match="would take long"):
        assert "Held-out scores" not in report(model, X, Y).figures


def test_a_row_of_a_linear_model_comes_apart_into_weight_times_value():
    linear = Regressor(LINEAR).fit(X, QUANTITY)
    made, weights = report(linear, X, row=3), linear.coefficients()["coefficient"]
    table = pd.concat([GENES, NOISE], axis=1)
    expected = weights * ((table - table.mean()) / table.std(ddof=0)).iloc[3].to_numpy()
    by_view, by_feature = map(bars, made.figures["One prediction, taken apart"].axes)
    assert by_view == pytest.approx(dict(expected.groupby("view").sum()), abs=1e-5)
    assert by_feature == pytest.approx({f"{c} ({v})": one for (v, c), one in expected.items()}, abs=1e-5)
    assert bars(made.figures["The features that matter"].axes[0])["gene2 (genes)"] == weights.abs().max()


def test_the_column_that_moves_a_row_is_found_among_thousands():
    wide = np.random.default_rng(1).normal(size=(30, 3000))
    wide[:, 1234] *= 100
    made = report(Regressor({"head": "ridge"}).fit(wide, wide[:, 1234]), wide)
    assert next(iter(bars(made.figures["One prediction, taken apart"].axes[0]))) == "column 1234"


def test_the_patterns_of_absence_are_drawn_from_the_models_report(model, monkeypatch):
    with pytest.raises(NothingToPlotError):
        plots.absent_views(model)
    patterns = [{"views": [], "rows": 60}, {"views": ["other"], "rows": 9}, {"views": ["genes"], "rows": 1}]
    monkeypatch.setitem(model.report_, "absent", patterns)
    (axes,) = plots.absent_views(model).axes
    assert [one.get_text() for one in axes.get_yticklabels()] == ["60 rows", "9 rows", "1 row"]
    assert [to_hex(cell.get_facecolor()) == "#ffffff" for cell in axes.patches] == [0, 0, 0, 1, 1, 0]
    assert "absent in 10 of the 70 training rows" in report(model).html


@pytest.mark.filterwarnings("ignore::spanfuse.errors.UnfamiliarRowsWarning")
def test_new_rows_that_lack_a_view_are_counted_and_explained_without_it(model):
    lacking = NOISE[70:].copy()
    lacking[:4] = np.nan
    made = report(model, Views(genes=GENES[70:], other=lacking))
    assert "absent in 4 of the 30 new rows" in made.html
    assert list(bars(made.figures["One prediction, taken apart"].axes[0])) == ["genes"]
    alone = report(Classifier("svc", random_state=0).fit(GENES[:70], Y[:70]), GENES[70:])
    expected, found = (bars(one.figures["One prediction, taken apart"].axes[-1]) for one in (alone, made))
    assert list(found.values()) == pytest.approx(list(expected.values()), rel=0.01)


@pytest.mark.slow
def test_the_command_tests_a_model_only_on_the_split_that_it_was_fitted_under(run):
    coarse = GENES.round().clip(-1, 1).assign(y=Y, part=["train"] * 70 + ["test"] * 30)
    coarse.to_csv("t.csv", index=False)
    for options, opening in (("--split part", "On 30 rows"), ("--drop part", "In a test on 30 rows after")):
        run(f"fit knn t.csv --target y {options} -o m")
        run("explain m t.csv --split part --row 2 -o p.html")
        html = Path("p.html").read_text("utf-8")
        assert lead(html).startswith(opening)
        assert "Row 72 is predicted" in html


@pytest.mark.slow
def test_odd_targets_still_give_a_page(model):
    two = np.column_stack([QUANTITY, -QUANTITY])
    both = Regressor(LINEAR).fit(X[:70], two[:70])
    assert f"2 targets, is {both.score(X[70:], two[70:]):.3f}" in lead(report(both, X[70:], two[70:]).html)
    column = Regressor("svc").fit(X[:70], two[:70, :1])
    assert f"is {column.score(X[70:], two[70:, :1]):.3f}" in lead(report(column, X[70:], two[70:, :1]).html)
    strange = np.where(np.arange(30) < 3, "other", "control")
    assert f"is {model.score(X[70:], strange):.3f}" in lead(report(model, X[70:], strange).html)
    assert lead(report(model, X[70:], np.full(30, "case")).html).startswith("On 30 rows")
    assert "too few rows" in report(model, X[70:71], Y[70:71]).html


def test_the_page_is_the_same_however_long_the_fits_take(model, monkeypatch):
    quick, clock = report(model, X[:70], Y[:70]).html, count(step=1000)
    monkeypatch.setattr(comparison, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    assert report(model, X[:70], Y[:70]).html == quick


def test_a_large_study_is_not_refitted_by_view(model, monkeypatch):
    monkeypatch.setattr(held_out, "_MOST_FOR_VIEWS", 2 * 2 * 5 * 70 - 1)
    assert "when that view is shuffled" in report(model, X[:70], Y[:70]).html
