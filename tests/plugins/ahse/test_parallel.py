"""PATH and its parts."""

from collections import Counter

import joblib
import numpy as np
import pytest
from scipy.special import softmax
from sklearn import linear_model

from samples import component, digits, target
from spanfuse import Classifier
from spanfuse.api import SpecError
from spanfuse_plugins.ahse.flame import compatibility
from spanfuse_plugins.ahse.parallel import global_scores, sample_columns

X, NEW, Y, TRUTH = digits()
SMALL = {"calibrate": False, "head.nodes.width": 100, "head.sparsify.width": 10}
BARE = {"use": "parallel", "rounds": 1, "sampling": None, "sparsify": None, "nodes": None, "ridge": 0.5}


def path(**head):
    return Classifier("path", SMALL | {f"head.{name}": value for name, value in head.items()}, random_state=0)


def test_columns_are_drawn_in_proportion_to_importance_over_redundancy():
    facts = {
        "view": np.zeros(4),
        "importance": np.array([0.4, 0.4, 0.2, 0]),
        "redundancy": np.array([1, 4, 1, 0]),
    }
    scores, rng = global_scores(facts, "proportional"), np.random.default_rng(0)
    np.testing.assert_allclose(scores, np.array([4, 1, 2, 0]) / 7)
    np.testing.assert_allclose(global_scores(facts, "softmax"), softmax([0.4, 0.1, 0.2, 0]))
    counts = Counter(tuple(sample_columns(scores, 2, rng)[1]) for _ in range(4000))
    expected = {
        (1, 3): 4 / 7 * 2 / 3 + 2 / 7 * 4 / 5,
        (2, 3): 4 / 7 / 3 + 4 / 6 / 7,
        (0, 3): 2 / 5 / 7 + 2 / 6 / 7,
    }
    assert {rest: count / 4000 for rest, count in counts.items()} == pytest.approx(expected, abs=0.025)


def test_proposition_1_a_member_equals_a_ridge_regression_on_its_code():
    model = Classifier({"head": BARE | {"pool": "hadamard", "combine": "sum"}, "calibrate": False}).fit(X, Y)
    code = component("codebook", "hadamard").design(10, None, None).matrix
    outputs = linear_model.Ridge(0.5 * len(X)).fit(X, code[Y]).predict(NEW)
    np.testing.assert_allclose(model.decision_function(NEW), outputs @ code.T, atol=1e-7)


def test_confidence_scaling_divides_the_targets_by_the_guides_softmax():
    members = {
        "guide": {"head": {"use": "ridge", "ridge": 30}},
        "last": {"head": BARE | {"pool": None, "sharpness": 1, "combine": "sum"}},
    }
    model = Classifier({"head": {"use": "vote", "members": members, "only": "last"}, "calibrate": False})
    onehot = np.eye(10)[Y]
    confidence = softmax(linear_model.Ridge(30 * len(X)).fit(X, onehot).predict(X), axis=1)[onehot > 0]
    expected = linear_model.Ridge(0.5 * len(X)).fit(X, onehot / confidence[:, None]).predict(NEW)
    found = model.fit(X, Y).decision_function(NEW)
    found, expected = (scores - scores.mean(axis=1, keepdims=True) for scores in (found, expected))
    np.testing.assert_allclose(found / found.std(), expected / expected.std(), atol=1e-7)


def test_flame_burns_the_harmful_columns_and_raises_ltsc(ctx):
    rng, labels = np.random.default_rng(0), np.arange(600) % 6
    code = component("codebook", {"use": "dense", "length": 12}).design(6, ctx, None).matrix
    outputs = rng.normal(code[labels], 0.1)
    flame, nothing = component("pruner", "flame"), np.zeros((600, 6))
    assert flame.keep(code, outputs, nothing, target(labels)).all()
    outputs[:, [3, 8]] = rng.normal(0, 20, (600, 2))
    kept = flame.keep(code, outputs, nothing, target(labels))
    assert np.flatnonzero(~kept).tolist() == [3, 8]
    assert compatibility(outputs, code * kept, labels) == pytest.approx(1, abs=0.01)
    assert compatibility(outputs, code, labels) < 0.95
    # Members before it that are sure and right leave nothing to mend.
    assert flame.keep(code, outputs, 1e4 * np.eye(6)[labels], target(labels)).all()


@pytest.mark.sweep
@pytest.mark.parametrize("pool", ["dense", "sparse", "adaptive", None])
def test_each_member_has_its_own_code_and_the_report_says_what_was_burnt(pool):
    model = path(pool=pool, stop=None, rounds=3).set_params(hold_out_from=0).fit(X, Y)
    woods, parts = model.report_["woods"], model._model.fitted.scorer
    assert model.score(NEW, TRUTH) > 0.9
    assert [wood["burnt"] for wood in woods] == [
        (~mixer.any(axis=1)).sum() for mixer in parts.mixers.values()
    ]
    assert all(wood["ltsc"] > 0.3 for wood in woods)
    if pool is not None:
        assert len({np.sign(mixer).tobytes() for mixer in parts.mixers.values()}) == 3


@pytest.mark.parametrize("workers", ["threading", pytest.param("loky", marks=pytest.mark.slow)])
def test_the_model_does_not_depend_on_the_jobs(workers):
    alone = path(rounds=3).set_params(hold_out_from=0).fit(X, Y)
    with joblib.parallel_config(workers):
        shared = path(rounds=3, n_jobs=2).set_params(hold_out_from=0).fit(X, Y)
    np.testing.assert_allclose(shared.decision_function(NEW), alone.decision_function(NEW), atol=1e-9)


def test_the_members_stop_on_a_plateau():
    report = path(rounds=40).set_params(hold_out_from=0).fit(X, Y).report_
    assert len(report["woods"]) == np.argmin(report["losses"]) + 1 <= len(report["losses"]) < 40


def test_an_unknown_guide_is_refused_with_the_members_before_it():
    with pytest.raises(SpecError, match=r"guide 'sead'.*Those are: seed"):
        Classifier("ahse", {"head.members.path.head.guide": "sead"}).fit(X, Y)
