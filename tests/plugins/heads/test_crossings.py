"""Parts of one algorithm inside another."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from samples import blobs, briefly, digits, wave, wine
from spanfuse import Classifier, Dissimilarity, Regressor, Views, load

ROWS, NEW, Y, TRUTH = wine()


def test_the_best_columns_reach_another_head_with_their_views_apart():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 150, 30))
    front = {"use": "feature-priority", "keep": 4, "pool": False, "order": "importance"}
    model = Regressor({"encoders": [front], "head": "svm"}, random_state=0).fit(
        Views(a=a, b=b, c=c), a[:, 3] + a[:, 9] + b[:, 5]
    )
    kept = model.transform(Views(a=a, b=b, c=c))
    assert sorted(kept[0, :3]) == sorted([a[0, 3], a[0, 9], b[0, 5]])
    assert kept.shape[1] == 4
    assert list(model.explain(Views(a=a, b=b, c=c)).terms) == ["a", "b", "c"]


@pytest.mark.parametrize("hold_out_from", [0, 1000])
def test_flame_prunes_the_code_of_askf(hold_out_from, tmp_path):
    rows, new, y, truth = digits(200)
    member = {"extends": "askf-ecoc", "head": {"C": 3}, "encoders": ["standardize", "kernel-spectrum"]}
    spec = {
        "head": {"use": "pruned", "member": member},
        "hold_out_from": hold_out_from,
        "hold_out": 0.1 if hold_out_from else 0.4,
        "calibrate": False,
    }
    # Under some codes no column is worth burning.
    models = (Classifier(spec, random_state=seed).fit(rows, y) for seed in range(5))
    model = next(one for one in models if one.report_["burnt_columns"])
    assert model.report_["code_length"] + len(model.report_["burnt_columns"]) == 34
    model.save(tmp_path / "m")
    assert load(tmp_path / "m").score(new, truth) == model.score(new, truth) > 0.8


@pytest.mark.parametrize("hold_out_from", [0, 1000])
def test_path_takes_other_members(hold_out_from):
    overrides = {
        "head.member": {"head": "svm"},
        "head.nodes": None,
        "hold_out_from": hold_out_from,
        "calibrate": False,
    }
    model = Classifier("path", overrides, random_state=0).fit(ROWS, Y)
    assert model.score(NEW, TRUTH) > 0.9
    assert model.report_["woods"][0]["n_support"] > 0
    assert Regressor("path", overrides, random_state=0).fit(*wave()).score(*wave(seed=1)) > 0.7


def test_orbits_are_an_encoder():
    points = {
        "use": "orbits",
        "emit": "points",
        "weights": 2.0,
        "rescale": False,
        "shift": {"intercept": False},
    }
    found = (
        Classifier({"encoders": [points], "head": "ridge"})
        .fit(*blobs())
        .transform(blobs()[0])
        .reshape(90, 4, 4)
    )
    assert_allclose(np.sort(found[:, 3], axis=1), 8 * np.sort(found[:, 0], axis=1))
    assert (
        Classifier({"encoders": ["standardize", "orbits"], "head": "svm"}, random_state=0)
        .fit(ROWS, Y)
        .score(NEW, TRUTH)
        > 0.9
    )


@pytest.mark.parametrize("hold_out_from", [0, 1000])
@pytest.mark.parametrize("with_table", [False, True])
def test_boost_takes_askf_on_a_dissimilarity(with_table, hold_out_from):
    rows, y = blobs()
    views = Views(X=Dissimilarity(cdist(rows, rows)), **({"table": rows} if with_table else {}))
    spec = {
        "head": {"use": "boost", "member": "askf", "rounds": 2},
        "hold_out_from": hold_out_from,
        "calibrate": False,
    }
    assert Classifier(spec, random_state=0).fit(views[:60], y[:60]).score(views[60:], y[60:]) > 0.9


@pytest.mark.parametrize(("weight", "regime"), [(0.7, "vanishing"), (1.3, "exploding")])
def test_the_papers_terms_vanish_or_explode_with_depth(weight, regime):
    report = (
        Classifier("wbsnn-paper", briefly("wbsnn-paper", 2) | {"head.weights": weight}, random_state=0)
        .fit(ROWS, Y)
        .report_
    )
    assert report["shift"]["regime"] == regime
    assert np.polyfit(range(14), np.log(report["term_sizes"]), 1)[0] == pytest.approx(np.log(weight), abs=0.1)
