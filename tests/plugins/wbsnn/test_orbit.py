"""The `orbit` head as its users meet it."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score, train_test_split

from samples import blobs, briefly, digits, peak_of, wave
from spanfuse import Classifier, Regressor, Views, load
from spanfuse.api import DataError, PluginError, SpecError, TooLargeError
from spanfuse.datasets import make_ragged_waves, make_swiss_roll

GATES = ["alpha_km", "alpha_kL", "alpha_k_shared", "alpha_k_separate"]
ALL, LABELS = make_swiss_roll(900, random_state=0)
X, Y, NEW, TRUTH = ALL[:600], LABELS[:600], ALL[600:], LABELS[600:]


def orbit(cls=Classifier, epochs=30, backend="numpy", **head):
    spec = {"encoders": ["standardize"], "head": {"use": "orbit", **head}}
    return cls(spec, briefly(spec, epochs), random_state=0, backend=backend)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "head",
    [
        *({"gate": gate} for gate in GATES),
        *({"interpolator": name} for name in ("rank-one", "pseudoinverse")),
        *({"anchors": name} for name in ("k-centre", "uniform")),
        {"bounded": False},
        {"bounded": False, "gate": "alpha_k_separate"},
        {"weights": 0.8},
        {"shift": "backward"},
    ],
    ids=str,
)
def test_every_variant_learns_the_roll_and_its_terms_add_up(head):
    model = orbit(**head).fit(X, Y)
    assert model.score(NEW, TRUTH) > (0.88 if "alpha_k_" in head.get("gate", "") else 0.93)
    explained = model.explain(NEW)
    np.testing.assert_allclose(explained.scores, model.decision_function(NEW))
    # The bias is what the terms leave over, so only its being one constant shows that they are right.
    assert np.ptp(explained.bias, axis=0).max() < 1e-9
    assert len(explained.terms) >= 32


@pytest.mark.sweep
def test_regression_learns_several_targets_in_their_own_units(backend):
    rows, heights = wave(500)
    targets = np.c_[heights, 1e-6 * np.exp(-np.sum(rows**2, axis=1))]
    model = orbit(Regressor, 120, backend).fit(rows[:400], targets[:400])
    assert model.score(rows[400:], targets[400:]) > 0.98
    explained = model.explain(rows[400:])
    np.testing.assert_allclose(explained.scores, model.predict(rows[400:]))
    assert (np.ptp(explained.bias, axis=0) < 1e-9 * targets.std(axis=0)).all()


def test_the_anchors_are_positions_among_the_rows_given_to_fit():
    # Rows without weight, and held-out ones, are gone by the time that the head picks its anchors.
    weight = np.arange(600) >= 300
    model = orbit(solver={"patience": 5}, subsets=9, cap=1).fit(X, Y, sample_weight=weight)
    explained, rows = model.explain(NEW[:2]), np.ravel(model.report_["anchor_rows"])
    assert rows.min() >= 300
    assert np.bincount(Y[rows]).tolist() == [3, 3, 3]
    assert explained.anchors.keys() == explained.terms.keys()
    for subset, row in enumerate(rows):
        # A map through one anchor points along that anchor's one-hot target.
        name = f"subset {subset}, depth 0"
        assert explained.anchors[name].tolist() == [row]
        assert np.flatnonzero(explained.terms[name][0]).tolist() == [Y[row]]


def test_alpha_kl_keeps_only_the_depths_of_each_subsets_anchors():
    model = orbit(epochs=1, gate="alpha_kL").fit(X, Y)
    depths = model.report_["anchor_depths"]
    expected = {f"subset {subset}, depth {depth}" for subset, own in enumerate(depths) for depth in own}
    assert set(model.explain(NEW).terms) == expected
    assert len(expected) < len(orbit(epochs=1).fit(X, Y).explain(NEW).terms) == 32 * 4


def test_the_shared_gate_starts_from_a_primed_trunk():
    shared, separate = (orbit(epochs=6, gate=gate).fit(X, Y).report_ for gate in GATES[2:])
    assert len(shared["priming_curve"]["training"]) == 6
    assert "priming_curve" not in separate
    assert sum(shared["curve"]["training"]) < sum(separate["curve"]["training"])


@pytest.mark.parametrize(
    ("weights", "product", "regime"),
    [(0.5, 1 / 16, "vanishing"), ([2, 0.5, 4, 0.25], 1, "neutral"), (1.5, 81 / 16, "exploding")],
)
def test_the_report_names_the_regime(weights, product, regime):
    shift = orbit(epochs=1, weights=weights).fit(X, Y).report_["shift"]
    assert (shift["product"], shift["regime"]) == (pytest.approx(product), regime)


def test_the_report_follows_the_budget_the_cap_and_the_interpolator():
    exact = orbit(epochs=5, budget=0.05, cap=3, subsets=20, interpolator="rank-one").fit(X, Y).report_
    assert exact["subset_sizes"] == [3] * 10
    assert np.max(exact["anchor_residuals"]) < 1e-10
    assert exact["curve"]["training"][-1] < exact["curve"]["training"][0]
    relaxed = orbit(epochs=1, cap=3, subsets=5, weight_steps=0).fit(X, Y).report_
    assert relaxed["subset_sizes"] == [3] * 5
    assert np.min(relaxed["anchor_residuals"]) > 1e-5
    assert orbit(epochs=1).fit(X, Y).report_["shift"]["delta"] < relaxed["shift"]["delta"]


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["wbsnn", "mlp"])
def test_a_small_noisy_table_is_not_learned_by_heart(spec):
    rows, new, y, truth = train_test_split(*load_diabetes(return_X_y=True), random_state=0, test_size=0.4)
    assert Regressor(spec, random_state=0).fit(rows, y).score(new, truth) > 0.2


def test_the_shipped_spec_caps_a_wide_table():
    rows, new, y, truth = digits()
    model = Classifier("wbsnn", briefly("wbsnn", 15), random_state=0).fit(np.tile(rows, 12), y)
    assert model.transform(np.tile(new, 12)).shape == (400, 30)
    assert model.score(np.tile(new, 12), truth) > 0.92


def awkward(case):
    rows, labels = blobs(
        80, n_columns={"one column": 1, "500 columns": 500, "wide": 100}.get(case, 4), spread=0.5
    )
    if case == "zero rows":
        rows[::4] = 0
    elif case == "only zero rows":
        rows[:] = 0
    elif case == "duplicates":
        rows = rows[[labels.tolist().index(label) for label in labels]]
    return (rows[:9], labels[:9]) if case == "wide" else (rows, labels)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "case", ["one column", "500 columns", "wide", "zero rows", "only zero rows", "duplicates"]
)
@pytest.mark.parametrize(
    "head",
    [{}, {"shift": "backward", "interpolator": "rank-one", "gate": "alpha_kL", "cap": 9}],
    ids=["cyclic", "backward"],
)
def test_awkward_shapes_give_finite_results(case, head):
    rows, labels = awkward(case)
    spec = {"head": {"use": "orbit", **head}}
    model = Classifier(spec, briefly(spec, 15 if case == "500 columns" else 40), random_state=0).fit(
        rows, labels
    )
    assert np.isfinite(model.predict_proba(np.r_[rows, 0 * rows])).all()
    json.dumps(model.report_, allow_nan=False)
    if "zero" not in case:
        # In one column, two of the three classes overlap.
        assert model.score(rows, labels) > (0.6 if case == "one column" else 0.85)


@pytest.mark.parametrize("weight", [1e-3, 1e3])
def test_extreme_weights_on_all_depths_of_200_columns_still_learn(weight):
    rows, labels = blobs(120, n_columns=200, spread=8)
    model = orbit(epochs=8, weights=weight, shift={"depths": None}, subsets=6).fit(rows[:60], labels[:60])
    assert model.score(rows[60:], labels[60:]) > 0.9
    json.dumps(model.report_, allow_nan=False)


def test_the_terms_are_never_formed_for_all_rows():
    rows, labels = blobs(4000, n_classes=10, n_columns=30)
    model = orbit(epochs=1)
    model.fit(rows[:50], labels[:50])
    peak = peak_of(lambda: model.fit(rows, labels).predict(rows))
    assert peak < 4000 * 32 * 31 * 10 * 8 / 10


def test_ragged_sequences_beat_a_linear_filter_however_they_are_given(tmp_path):
    waves, following = make_ragged_waves(1200, random_state=0)
    model = Regressor("wbsnn-sequence", briefly("wbsnn-sequence", 25), random_state=0)
    new, truth = waves[1000:], following[1000:]
    expected = model.fit(list(waves[:1000]), following[:1000]).predict(new)
    linear = Ridge().fit(model.transform(waves[:1000]), following[:1000]).score(model.transform(new), truth)
    assert model.score(new, truth) > max(0.96, linear)
    model.save(tmp_path / "m")
    for given in (pd.Series(new), [one.tolist() for one in new], Views(X=new)):
        np.testing.assert_array_equal(load(tmp_path / "m").predict(given), expected)
    np.testing.assert_allclose(model.predict([new[0]]), expected[:1])
    np.testing.assert_allclose(model.predict([np.r_[new[0], np.zeros(50)], []])[0], expected[0])


@pytest.mark.slow
def test_ragged_sequences_go_through_cross_validation():
    waves, following = make_ragged_waves(300, random_state=0)
    model = Regressor("wbsnn-sequence", briefly("wbsnn-sequence", 100), random_state=0)
    assert cross_val_score(model, list(waves), following, cv=2).min() > 0.7


def test_mistakes_are_named():
    with pytest.raises(SpecError, match="3 `weights`, and needs 4"):
        orbit(weights=[1, 1, 1]).fit(X, Y)
    with pytest.raises(TooLargeError, match="`pca`"):
        orbit(shift={"depths": None}).fit(np.eye(4, 200_000), [0, 1, 0, 1])
    with pytest.raises(SpecError, match=r"'orbit'.*sequence"):
        Regressor("wbsnn").fit(*make_ragged_waves(20))
    with pytest.raises(DataError, match=r"'pad'.*nan"):
        Regressor("wbsnn-sequence").fit([[1, 2], [np.nan]], [0, 1])


@pytest.mark.parametrize("setting", ["shift", "anchors", "interpolator"])
def test_a_plugin_that_breaks_its_contract_is_named(install_plugin, setting):
    source = """
        from typing import ClassVar
        from spanfuse import api
        from spanfuse_plugins import wbsnn

        class Wrong:
            name: ClassVar[str] = "wrong"
            def successors(self, *_):
                return [7]
            pick = interpolate = successors

        @api.hookimpl
        def spanfuse_components():
            kinds = wbsnn.Shift, wbsnn.Sampler, wbsnn.Interpolator
            return [type("Part", (Wrong, kind), {"__module__": __name__}) for kind in kinds]
    """
    install_plugin("wrong", source)
    with pytest.raises(PluginError, match="'wrong' must give"):
        orbit(**{setting: "wrong"}).fit(X, Y)


def test_sequences_that_happen_to_have_one_length_admit_others_later():
    waves, following = make_ragged_waves(60, random_state=0)
    model = Regressor("wbsnn-sequence", {"head.solver.epochs": 2}, random_state=0)
    model.fit([list(wave[:8]) for wave in waves], following)
    np.testing.assert_array_equal(model.predict(waves), model.predict([wave[:8] for wave in waves]))
