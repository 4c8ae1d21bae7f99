"""SEED and its parts."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy, kurtosis
from sklearn import linear_model

from samples import component, digits, target
from spanfuse import Classifier
from spanfuse.api import PluginError, Target
from spanfuse.tasks.registry import REGRESSION
from spanfuse_plugins.ahse import Plan, Reweighter, Schedule
from spanfuse_plugins.ahse.schedules import hierarchy_measures, hierarchy_type

X, NEW, Y, TRUTH = digits()
SMALL = {"calibrate": False, "head.nodes.width": 60, "head.start.width": 8, "head.start.windows": 2}


def seed(**head):
    return Classifier("seed", SMALL | {f"head.{name}": value for name, value in head.items()}, random_state=0)


@pytest.mark.parametrize(
    ("schedule", "widths"),
    [
        ({"use": "exponential", "rate": 0.3}, [100, 30, 9, 2]),
        ({"use": "cosine", "period": 3}, [100, 75, 25]),
        ({"use": "linear", "slope": 0.3}, [100, 70, 40, 10]),
        ("fixed", [100] * 5),
    ],
)
def test_the_schedules_on_cases_worked_by_hand(schedule, widths):
    assert component("schedule", schedule).plan(100, 5, None, None).widths == widths


def test_the_analysers_measures_equal_scipys_and_its_rules_fire():
    importance = np.random.default_rng(0).exponential(size=200)
    measures = hierarchy_measures(importance)
    assert measures["kurtosis"] == pytest.approx(kurtosis(importance, fisher=False))
    assert measures["entropy"] == pytest.approx(entropy(importance))
    shapes = {"dense": 0.5 ** np.arange(200), "periodic": np.sqrt(importance), "uniform": np.arange(200.0)}
    assert [hierarchy_type(hierarchy_measures(values)) for values in shapes.values()] == list(shapes)
    assert hierarchy_type(hierarchy_measures(np.ones(9))) == "uniform"


@pytest.mark.parametrize(("family", "widths"), [("search", [100, 75, 25]), ("linear", [100, 72, 44, 16])])
def test_the_analyser_takes_the_best_rehearsal(family, widths):
    def rehearse(candidates, n_rows, nodes):
        return [-abs(one[1] - 75) - abs(one[2] - 25) for one in candidates]

    assert (
        component("schedule", {"use": "auto", "family": family}).plan(100, 4, None, rehearse).widths == widths
    )


def test_the_search_runs_on_held_out_rows_and_is_reported():
    report = seed().set_params(hold_out_from=0, head__schedule__nodes__width=20).fit(X, Y).report_
    rehearsals = report["hierarchy"]["rehearsals"]
    assert {one["use"] for one in rehearsals} == {"exponential", "cosine", "linear"}
    best = max(rehearsals, key=lambda one: one["score"])
    assert best.pop("score") > 0.8
    assert report["schedule"] == best


def test_sample_weights_follow_adaboost_m2_by_loops():
    rng = np.random.default_rng(0)
    labels, state = np.arange(12) % 3, None
    pairs = {(row, wrong): 1 / 24 for row in range(12) for wrong in range(3) if wrong != labels[row]}
    for _ in range(2):
        scores = rng.normal(np.eye(3)[labels], 0.5)
        p = softmax(scores, axis=1)
        error = sum(w * (1 - p[row, labels[row]] + p[row, wrong]) for (row, wrong), w in pairs.items()) / 2
        for row, wrong in pairs:
            pairs[row, wrong] *= (error / (1 - error)) ** ((1 + p[row, labels[row]] - p[row, wrong]) / 2)
        pairs = {key: value / sum(pairs.values()) for key, value in pairs.items()}
        weight, state = component("reweighter", "adaboost").update(scores, target(labels), state)
        np.testing.assert_allclose(weight, np.reshape(list(pairs.values()), (12, 2)).sum(axis=1))


def test_in_regression_sample_weights_follow_adaboost_r2():
    y = Target(np.zeros((4, 1)), None, None, np.ones(4), task=REGRESSION)
    weight, _ = component("reweighter", "adaboost").update(np.array([[0], [0], [0], [-8.0]]), y, None)
    np.testing.assert_allclose(weight, [1 / 6, 1 / 6, 1 / 6, 1 / 2])


@pytest.mark.parametrize("n_rows", [400, 100])
def test_the_rounds_together_are_one_ridge_regression(n_rows, ctx):
    model = seed(ridge=0.01, schedule="exponential").fit(X[:n_rows], Y[:n_rows])
    fitted, backend = model._model.fitted, ctx.backend

    def blocks(rows):
        ((x, _),) = model.set_params(backend=backend.name)._batches(rows)
        rounds = [part.encode(fitted.encode(x, backend), backend) for part in fitted.scorer.parts.values()]
        return np.hstack([backend.to_numpy(one.table(backend).dense()) for one in rounds])

    peer = linear_model.Ridge(0.01 * n_rows).fit(blocks(X[:n_rows]), np.eye(10)[Y[:n_rows]])
    np.testing.assert_allclose(model.decision_function(NEW), peer.predict(blocks(NEW)), atol=1e-8)
    n_columns = np.count_nonzero(np.ptp(X[:n_rows], axis=0))
    assert model.report_["widths"] == [n_columns, n_columns // 2, n_columns // 4]


def test_the_rounds_stop_on_a_plateau_and_the_best_is_kept():
    model = seed(rounds=30, schedule="fixed").set_params(hold_out_from=0, hold_out=0.3).fit(X, Y)
    losses = np.array(model.report_["losses"])
    gains = 1 - losses[1:] / losses[:-1]
    assert len(losses) < 30
    assert (gains[:-1] > 0.005).all()
    assert gains[-1] <= 0.005
    assert len(model.report_["widths"]) == losses.argmin() + 1
    assert len(seed(rounds=7, schedule="fixed", stop=None).fit(X, Y).report_["widths"]) == 7


def test_every_part_changes_the_model_and_each_variant_learns():
    variants = [{}, {"align": None}, {"reweight": "adaboost"}, {"reweight": "adaboost", "refit": False}]
    models = [seed(**variant).fit(X, Y) for variant in variants]
    assert min(model.score(NEW, TRUTH) for model in models) > 0.9
    assert len({model.decision_function(NEW[:1])[0, 0].round(6) for model in models}) == len(variants)


def mine(kind, **methods):
    return type("Mine", (kind,), {"name": "mine", "__module__": __name__, **methods})()


@pytest.mark.parametrize(
    "plan", [[9, 3], Plan([9, 0]), Plan([9.0, 4.5]), Plan([9, 8, 7, 6]), Plan([]), Plan([10])]
)
def test_a_schedule_that_breaks_its_contract_is_named(plan):
    with pytest.raises(PluginError, match=r"schedule 'mine' (must return a Plan|.*1 to 3 widths)"):
        mine(Schedule, plan=lambda *_: plan).call_checked(9, 3, None, None)


@pytest.mark.parametrize("update", [np.ones(4), (np.zeros(4), None), (np.ones(3), 0), ([1, 1, np.nan, 1], 0)])
def test_a_reweighter_that_breaks_its_contract_is_named(update):
    with pytest.raises(PluginError, match="reweighter 'mine' must return a pair"):
        mine(Reweighter, update=lambda *_: update).call_checked(None, target(np.arange(4)), None)


def test_the_report_names_the_best_columns():
    rows = np.random.default_rng(0).standard_normal((200, 30))
    priority = seed().fit(rows, rows[:, 17] > 0).report_["priority"]
    assert (priority["columns"][0], np.argmax(priority["importance"])) == (17, 0)
