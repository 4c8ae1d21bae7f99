"""Ordered classes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import cohen_kappa_score

from samples import ALL_SPECS, briefly, swept
from spanfuse import Classifier, evaluate, load
from spanfuse.api import DataError

RNG = np.random.default_rng(0)
X = RNG.normal(size=(160, 4))
RANKS = np.digitize(X[:, 0] + 0.3 * RNG.normal(size=160), [-0.7, 0, 0.7])
ORDER = ["none", "mild", "moderate", "grave"]
WORDS = np.array(ORDER)[RANKS]
ORDERED = pd.Series(pd.Categorical(WORDS, ORDER, ordered=True))
ORDINAL = {"codebook": "ordinal"}


@pytest.mark.parametrize(
    "spec", swept([name for name in ALL_SPECS if not name.startswith(("ahse-paper", "ahse-image", "wbsnn-"))])
)
def test_every_spec_takes_it_and_its_probabilities_have_one_peak(spec):
    model = Classifier(spec, briefly(spec, 30) | ORDINAL, random_state=0).fit(X[:110], ORDERED[:110])
    shares = pd.DataFrame(model.predict_proba(X[110:]), columns=model.classes_)[ORDER].to_numpy()
    steps = np.diff(shares)
    assert not (np.maximum.accumulate(steps < -1e-12, axis=1) & (steps > 1e-12)).any()
    assert np.array_equal(np.array(ORDER)[shares.argmax(axis=1)], model.predict(X[110:]))
    assert np.abs(shares.argmax(axis=1) - RANKS[110:]).mean() < 0.65


def test_the_order_comes_from_a_categorical_or_from_numbers_and_is_saved(tmp_path):
    Classifier("askf", ORDINAL).fit(X, ORDERED).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert model.classes_.tolist() == sorted(ORDER)
    by_word = pd.DataFrame(model.predict_proba(X), columns=model.classes_)[ORDER]
    assert_allclose(Classifier("askf", ORDINAL).fit(X, RANKS).predict_proba(X), by_word)
    doses = np.array(["5", "10", "50", "100"])[RANKS]
    assert_allclose(Classifier("askf", ORDINAL).fit(X, doses).predict_proba(X)[:, [2, 0, 3, 1]], by_word)
    with pytest.raises(DataError, match="needs the order of the classes"):
        Classifier("askf", ORDINAL).fit(X, WORDS)


def test_the_metrics_count_steps_in_that_order(run):
    metrics, model = ["mae_steps", "quadratic_kappa"], Classifier("svc", ORDINAL)
    result = evaluate(model, X[:110], ORDERED[:110], test=(X[110:], ORDERED[110:]), metrics=metrics)
    predicted = pd.Index(ORDER).get_indexer(result.predictions["prediction"])
    expected = (
        np.abs(predicted - RANKS[110:]).mean(),
        cohen_kappa_score(predicted, RANKS[110:], weights="quadratic"),
    )
    assert_allclose(result.to_frame()["mean"][:2], expected)
    pd.DataFrame(X, columns=list("abcd")).assign(train=np.arange(160) < 110, y=WORDS).to_csv(
        "t.csv", index=False
    )
    command = "evaluate svc t.csv --split train --set codebook=ordinal --metric mae_steps"
    assert f"{expected[0]:.3f}" in run(f"{command} --order {','.join(ORDER)}").out
    assert "--order" in run(command, 2).err
    assert "each of the classes once" in run(f"{command} --order none,mild", 2).err
