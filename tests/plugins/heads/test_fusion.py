"""spot, vote, and the AHSE specs as a whole."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

from samples import ALL_SPECS, BROAD_SPECS, blobs, digits, wave, wine
from spanfuse import Classifier, Regressor, Similarity, Views, load
from spanfuse.api import SpecError

X, NEW, Y, TRUTH = digits()
SEED, PATH = "head.members.seed.head", "head.members.path.head"
SMALL = {
    "calibrate": False,
    "hold_out_from": 0,
    f"{SEED}.schedule": "exponential",
    f"{SEED}.nodes.width": 60,
    f"{SEED}.start.width": 8,
    f"{PATH}.nodes.width": 100,
    f"{PATH}.sparsify.width": 10,
}
PLAIN = {"fine": {"head": {"use": "ridge", "ridge": 0.1}}, "coarse": {"head": {"use": "ridge", "ridge": 500}}}


def fused(use, members=PLAIN, **settings):
    return {"head": {"use": use, "members": members, **settings}, "calibrate": False}


@pytest.mark.slow
def test_every_column_of_the_papers_ablation_is_another_model_that_learns():
    seed, path = {"head.only": "seed", f"{SEED}.reweight": "adaboost"}, {"head.only": "path"}
    columns = [
        seed | {"encoders.feature-priority.order": "given"},
        seed | {f"{SEED}.align": None},
        seed | {f"{SEED}.reweight": None},
        seed,
        path | {f"{PATH}.guide": None},
        path | {f"{PATH}.sampling": None},
        path | {f"{PATH}.confidence": False},
        path | {f"{PATH}.prune": None},
        path,
        {},
    ]
    # Alignment and reweighting act from the second round on, which the stopping rule might discard.
    shared = SMALL | {"hold_out": 0.3, f"{SEED}.stop": None}
    models = [Classifier("ahse", shared | column, random_state=0) for column in columns]
    assert min(model.fit(X, Y).score(NEW, TRUTH) for model in models) > 0.88
    assert len({model.decision_function(NEW[:1])[0, 0].round(6) for model in models}) == len(columns)


def test_seed_hands_its_last_width_to_path(tmp_path, backend):
    model = Classifier("ahse", SMALL | {"head.compare": False}, random_state=0, backend=backend).fit(X, Y)
    members = model.report_["members"]
    assert members["path"]["subspace"] == members["seed"]["widths"][-1]
    assert model.report_["fusion"] == "circuit"
    assert model.score(NEW, TRUTH) > 0.9
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").decision_function(NEW), model.decision_function(NEW))


def test_spots_loss_weights_are_equation_20():
    spec = fused("spot", weighting="loss", circuit=None) | {"hold_out_from": 0, "hold_out": 0.25}
    # With times, the held-out rows are known: the latest.
    model = Classifier(spec).fit(X, Y, times=np.arange(400))
    members = [Classifier(member | {"calibrate": False}).fit(X[:300], Y[:300]) for member in PLAIN.values()]
    fine, coarse = (log_loss(Y[300:], softmax(one.decision_function(X[300:]), axis=1)) for one in members)
    shares = np.array([coarse, fine]) / (fine + coarse)
    np.testing.assert_allclose(list(model.report_["member_weights"].values()), shares)
    expected = sum(share * one.decision_function(NEW) for share, one in zip(shares, members, strict=True))
    np.testing.assert_allclose(model.decision_function(NEW), expected, atol=1e-9)


def test_the_circuit_learns_what_no_mean_of_the_members_can():
    rows = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
    y = (rows[:, 0] + 1.2) * (rows[:, 1] + 1.2)
    model = Regressor(fused("spot", {"a": {"head": "ridge"}, "b": {"head": "ridge"}}), random_state=0)
    assert model.fit(rows, y).report_["fusion"] == "circuit"
    assert model.score(rows, y) > model.set_params(head__circuit=None).fit(rows, y).score(rows, y) + 0.02


def test_a_vote_in_regression_is_the_weighted_mean():
    rows, y = wave()
    fine, coarse = (Regressor(member).fit(rows, y).predict(rows) for member in PLAIN.values())
    model = Regressor(fused("vote", weights={"fine": 3})).fit(rows, y)
    np.testing.assert_allclose(model.predict(rows), (3 * fine + coarse) / 4)


def test_a_vote_by_labels_is_the_majority():
    members = PLAIN | {"svc": {"extends": "svc"}}
    votes = np.array([Classifier(member).fit(X, Y).predict(NEW) for member in members.values()])
    counts = np.eye(10)[votes].sum(axis=0)
    found, decided = (
        Classifier(fused("vote", members, by="labels")).fit(X, Y).predict(NEW),
        counts.max(axis=1) > 1,
    )
    assert (counts.max(axis=1) == 2).sum() > 20
    np.testing.assert_array_equal(found[decided], counts.argmax(axis=1)[decided])


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("use", "settings"),
    [("spot", {}), *(("vote", {"by": by}) for by in ("scores", "probabilities", "labels"))],
)
@pytest.mark.parametrize("hold_out_from", [0, 1000])
def test_any_specs_can_be_fused_under_any_code(use, settings, hold_out_from, backend, tmp_path):
    rows, new, y, truth = wine()
    spec = fused(use, {"kernels": "askf", "baseline": "svc", "broad": "bls"}, **settings)
    model = Classifier(spec, {"codebook": "one-vs-one", "hold_out_from": hold_out_from}, random_state=0)
    model.set_params(backend=backend).fit(rows, y).save(tmp_path / "m")
    assert load(tmp_path / "m").score(new, truth) > 0.93


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (fused("spot", {}), "at least one member"),
        (fused("spot", only="fien"), "head.only.*fine, coarse.*'fien'"),
        (fused("vote", weights={"fien": 2}), "head.weights.*'fien'"),
        ("ahse", "head 'series' cannot take the view 'k', which is a similarity"),
    ],
)
def test_a_bad_fusion_is_named(spec, message):
    with pytest.raises(SpecError, match=message):
        Classifier(spec).fit(Views(table=X, k=Similarity(X @ X.T)), Y)


@pytest.mark.parametrize("spec", ["ahse", "ahse-paper"])
def test_classes_too_small_to_validate_on_still_fit(spec):
    labels = np.r_[Y[:-3], 10, 11, 11]
    model = Classifier(spec, SMALL | {"calibrate": True}, random_state=0).fit(X, labels)
    assert model.predict_proba(NEW).shape == (400, 12)
    assert model.score(NEW, TRUTH) > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("spec", BROAD_SPECS)
@pytest.mark.parametrize(("n_rows", "n_columns", "spread"), [(50, 4, 1), (50, 50_000, 20), (3000, 4, 1)])
def test_the_specs_work_untouched_on_any_shape(spec, n_rows, n_columns, spread):
    rows, y = blobs(n_rows + 100, n_columns=n_columns, spread=spread)
    model = Classifier(spec, {"calibrate": False}, random_state=0).fit(rows[100:], y[100:])
    assert model.score(rows[:100], y[:100]) > 0.95


@pytest.mark.slow
@pytest.mark.parametrize("spec", [name for name in ALL_SPECS if name.startswith("ahse-paper-")])
def test_the_settings_of_the_papers_table_5_learn(spec):
    rows, new, y, truth = wine()
    assert Classifier(spec, {"calibrate": False}, random_state=0).fit(rows, y).score(new, truth) > 0.85
