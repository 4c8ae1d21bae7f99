"""Telling a model's training rows from new ones."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from spanfuse import Dissimilarity, Regressor, Views
from spanfuse.reporting.provenance import Provenance, provenance

RNG = np.random.default_rng(0)
WIDE, Y = RNG.normal(size=(80, 100)), RNG.normal(size=80)
COARSE = RNG.integers(0, 4, (80, 30)).astype(float)
CASES = {
    Provenance.TRAINING: [np.arange(60)[::-1]],
    Provenance.NEW: [np.arange(60, 80)],
    Provenance.OVERLAPPING: [np.arange(20), np.arange(80), np.arange(59, 80)],
}


@pytest.mark.parametrize(
    ("spec", "view"),
    [("knn", WIDE), ("svc", COARSE), ("svc", WIDE[:, :2]), ("svc", Dissimilarity(cdist(WIDE, WIDE)))],
    ids=["by ranges", "by kept coarse rows", "by kept narrow rows", "by a matrix"],
)
def test_one_training_row_among_new_ones_is_found(spec, view):
    X = Views(X=view)
    model = Regressor(spec).fit(X[:60], Y[:60])
    for expected, cases in CASES.items():
        assert [provenance(model, X[rows]) for rows in cases] == [expected] * len(cases)


def test_what_cannot_be_told_is_not_called_new():
    assert provenance(Regressor("knn").fit(COARSE[:60], Y[:60]), Views(X=COARSE[60:])) is Provenance.UNKNOWN
    resumed = Regressor("bls", random_state=0).fit(WIDE[:60], Y[:60]).partial_fit(WIDE[60:], Y[60:])
    assert provenance(resumed, Views(X=WIDE[60:])) is Provenance.UNKNOWN


def test_rows_that_are_kept_after_a_second_encoder_do_not_make_training_rows_new():
    model = Regressor({"encoders": ["standardize", "metric"], "head": "kernel-ridge"}).fit(WIDE[:, :5], Y)
    assert provenance(model, Views(X=WIDE[:20, :5])) is not Provenance.NEW
