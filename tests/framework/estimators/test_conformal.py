"""Prediction sets and intervals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from samples import blobs, wave
from spanfuse import Classifier, Regressor, load
from spanfuse.api import Conformity, DataError

RNG = np.random.default_rng(0)
X = RNG.normal(size=(4400, 3))
VALUES = X[:, 0] + RNG.normal(size=4400)
LABELS = np.array(["low", "middle", "high"])[np.digitize(VALUES, [0, 1.8])]
LINEAR = {"head": "ridge"}
BLEND = {"head": {"use": "select", "members": {"flat": LINEAR, "curved": {"head": "kernel-ridge"}}}}


def test_the_limit_is_the_order_statistic_of_split_conformal_prediction():
    errors = RNG.random((39, 2))
    assert_allclose(Conformity.from_errors(errors, None, None).limit(0.9)[0], np.sort(errors, axis=0)[35])
    copies = np.repeat(np.arange(39), RNG.integers(1, 6, 39))
    assert_allclose(
        Conformity.from_errors(errors[copies], None, copies).limit(0.9)[0], np.sort(errors, axis=0)[35]
    )


@pytest.mark.parametrize("spec", ["askf", LINEAR, BLEND])
def test_sets_and_intervals_cover_new_rows(spec, tmp_path):
    Regressor(spec, random_state=0).fit(X[:400], VALUES[:400]).save(tmp_path / "m")
    low, high = load(tmp_path / "m").predict_interval(X[400:]).T
    assert np.mean((low <= VALUES[400:]) & (VALUES[400:] <= high)) == pytest.approx(0.9, abs=0.035)
    model = Classifier(spec, random_state=0).fit(X[:400], LABELS[:400])
    truth = LABELS[400:, None] == model.classes_
    assert model.predict_set(X[400:], 0.8)[truth].mean() == pytest.approx(0.8, abs=0.04)
    plain, by_class = (
        (model.predict_set(X[400:], by_class=one) & truth).sum(axis=0) / truth.sum(axis=0)
        for one in (False, True)
    )
    assert plain.min() < 0.8 < by_class.min()


def test_groups_keep_near_copies_from_narrowing_the_interval():
    groups = np.arange(240) // 4
    rows, y = X[groups] + RNG.normal(0, 0.01, (240, 3)), VALUES[groups]
    spec = {"head": {"use": "kernel-ridge", "kernel": {"use": "rbf", "scale": 30}}}
    narrow, wide = (
        np.ptp(Regressor(spec).fit(rows, y, groups=one).predict_interval(rows[:1])) for one in (None, groups)
    )
    assert narrow < 1.5 < 3 < wide


def test_too_few_rows_and_no_calibration_are_said():
    model = Regressor(LINEAR).fit(X[:15], X[:15, :2])
    assert model.predict_interval(X[:4]).shape == (4, 2, 2)
    with pytest.warns(UserWarning, match="0.95 needs 19 rows.*were 15"):
        assert np.isinf(model.predict_interval(X[:4], 0.95)).all()
    with pytest.warns(UserWarning, match="needs 9 rows of the class 'high'"):
        assert Classifier(LINEAR).fit(X[:45], LABELS[:45]).predict_set(X[:45], by_class=True)[:, 0].all()
    with pytest.raises(DataError, match="calibrate: false"):
        Regressor(LINEAR | {"calibrate": False}).fit(X[:50], VALUES[:50]).predict_interval(X[:4])
    with pytest.raises(DataError, match="between 0 and 1"):
        model.predict_interval(X[:4], 90)


def test_the_command_writes_the_same(run):
    for estimator, (rows, y) in ((Classifier, blobs()), (Regressor, wave())):
        frame = pd.DataFrame(rows).add_prefix("x")
        frame.to_csv("new.csv", index=False)
        model = estimator(LINEAR).fit(frame, y)
        model.save("m.spanfuse")
        run("predict m.spanfuse new.csv --confidence-level 0.8 -o out.csv")
        expected = (model.predict_set if estimator is Classifier else model.predict_interval)(frame, 0.8)
        assert_allclose(pd.read_csv("out.csv").filter(regex="in_set|lower|upper"), expected)
    assert "needs classes" in run("predict m.spanfuse new.csv --confidence-level 0.8 --by-class", 2).err
