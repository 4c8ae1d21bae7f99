"""Telling a model's training rows from new ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from spanfuse import Dissimilarity, Regressor, Views, load
from spanfuse.estimators.provenance import Provenance, find_origin

RNG = np.random.default_rng(0)
WIDE, Y = RNG.normal(size=(80, 600)), RNG.normal(size=80)
GENOTYPES = RNG.integers(0, 3, (80, 30)).astype(float)
COARSE = RNG.integers(0, 2, (80, 3)).astype(float)
CASES = {
    Provenance.TRAINING: [np.arange(60)[::-1]],
    Provenance.NEW: [np.arange(60, 80)],
    Provenance.OVERLAPPING: [np.arange(20), np.arange(80), np.arange(59, 80)],
}
LINEAR = {"head": "ridge", "calibrate": False}


def provenance(model, X, groups=None):
    return find_origin(model._model, X if isinstance(X, Views) else Views(X=X), groups).provenance


def six_digits(values):
    return np.char.mod("%.6g", values).astype(float)


@pytest.mark.parametrize(
    "view",
    [WIDE, WIDE[:, :2], GENOTYPES, sparse.csr_array(WIDE * (WIDE > 1)), Dissimilarity(cdist(WIDE, WIDE))],
    ids=["wide", "narrow", "whole numbers", "sparse", "matrix"],
)
def test_one_training_row_among_new_ones_is_found(view, tmp_path):
    X = Views(X=view)
    Regressor("svc", {"calibrate": False}).fit(X[:60], Y[:60]).save(tmp_path / "m")
    model = load(tmp_path / "m")
    for expected, cases in CASES.items():
        assert [provenance(model, X[rows]) for rows in cases] == [expected] * len(cases)


@pytest.mark.parametrize("width", [2, 20, 600])
@pytest.mark.parametrize(("level", "unit"), [(0, 1), (100, 1), (0, 1e-9), (1e12, 1e11)])
def test_rounded_training_rows_are_training_rows(width, level, unit):
    X = level + unit * WIDE[:, :width]
    model = Regressor(LINEAR | {"encoders": ["standardize"]}).fit(X, Y)
    for rounded in (X.astype(np.float32), six_digits(X)):
        assert provenance(model, rounded) is Provenance.TRAINING


def test_rows_that_differ_by_hardly_more_than_rounding_are_not_called_new():
    X = 1e4 + WIDE[:, :3]
    assert provenance(Regressor(LINEAR).fit(X, Y), six_digits(X)) is not Provenance.NEW


def test_wide_rows_are_known_to_two_decimals_and_by_one_view():
    model = Regressor(LINEAR).fit(Views(a=WIDE[:, :300], b=WIDE[:, 300:]), Y)
    assert provenance(model, Views(a=WIDE[:, :300].round(2))) is Provenance.TRAINING
    assert provenance(model, Views(a=WIDE[:, :300], b=WIDE[:, 300:] ** 3)) is Provenance.TRAINING


def test_a_coarse_view_beside_a_fine_one_does_not_make_new_rows_known():
    X = Views(clinical=COARSE, genes=WIDE)
    assert provenance(Regressor(LINEAR).fit(X[:60], Y[:60]), X[60:]) is Provenance.NEW


def test_what_cannot_be_told_is_not_called_new():
    assert provenance(Regressor(LINEAR).fit(COARSE[:60], Y[:60]), COARSE[60:]) is Provenance.UNKNOWN
    assert provenance(Regressor(LINEAR).fit(COARSE[:40], Y[:40]), COARSE[40:]) is Provenance.UNKNOWN
    assert provenance(Regressor(LINEAR).fit(COARSE, Y), COARSE[::-1]) is Provenance.TRAINING
    resumed = Regressor("bls", random_state=0).fit(WIDE[:60], Y[:60]).partial_fit(WIDE[60:], Y[60:])
    assert provenance(resumed, WIDE[60:]) is Provenance.UNKNOWN
    without_columns = np.where(np.arange(600) < 50, np.nan, WIDE)
    assert provenance(Regressor(LINEAR).fit(WIDE, Y), without_columns) is Provenance.UNKNOWN


def test_rows_of_a_grouped_study_are_new_only_if_their_groups_are():
    patients = np.array([f"P{at // 4}" for at in range(80)])
    later_visits = np.arange(80) % 4 == 3
    model = Regressor(LINEAR).fit(WIDE[~later_visits], Y[~later_visits], groups=patients[~later_visits])
    visits = WIDE[later_visits]
    assert provenance(model, visits) is Provenance.UNKNOWN
    assert provenance(model, visits, patients[later_visits]) is Provenance.UNKNOWN
    assert provenance(model, visits, [f"Q{at}" for at in range(20)]) is Provenance.NEW


def test_repeated_row_names_are_such_groups():
    frame = pd.DataFrame(WIDE, [f"P{at // 4}" for at in range(80)])
    with pytest.warns(UserWarning, match="ids repeat"):
        model = Regressor(LINEAR).fit(frame[:58], Y[:58])
    assert provenance(model, frame[58:]) is Provenance.UNKNOWN
    assert provenance(model, frame[60:]) is Provenance.NEW
