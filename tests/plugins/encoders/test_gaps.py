"""Encoders learn from the measured cells, and leave each gap at its column's new mean."""

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from spanfuse import Classifier, Views

Y, PLATE = np.arange(120) % 2, np.repeat(["p", "q", "r"], 40)
RNG = np.random.default_rng(0)
GAPS = RNG.random((120, 20)) < 0.3
AMOUNTS = RNG.lognormal(size=GAPS.shape) * RNG.lognormal(size=(120, 1))
HOLED = np.where(GAPS, np.nan, AMOUNTS)


def encoded(encoder, X, new=None, backend="numpy"):
    model = Classifier({"encoders": [encoder], "head": "ridge", "calibrate": False}, backend=backend)
    return model.fit(X, Y).transform(X if new is None else new)


def test_standardize_agrees_with_scikit_learn_which_skips_gaps():
    found = encoded({"use": "standardize", "robust": False}, HOLED)
    np.testing.assert_allclose(found, np.nan_to_num(StandardScaler().fit_transform(HOLED)), atol=1e-12)


def test_quantiles_are_the_ranks_among_the_measured_cells():
    right = (pd.DataFrame(HOLED).rank().to_numpy() - 0.5) / (~GAPS).sum(axis=0) - 0.5
    found = encoded({"use": "quantiles", "knots": 120}, HOLED)
    np.testing.assert_allclose(found[~GAPS], right[~GAPS], atol=0.01)


def test_adjust_is_least_squares_on_each_columns_measured_cells():
    values = HOLED + 8 * (PLATE == "q")[:, None]
    values[PLATE == "r", 0] = np.nan
    table = pd.DataFrame(values).add_prefix("g")
    found = encoded({"use": "adjust", "by": "plate"}, table.assign(plate=PLATE))
    right = (table - table.groupby(PLATE).transform("mean")).fillna(0)
    np.testing.assert_allclose(found - found.mean(axis=0), right, atol=1e-6)


def test_adjust_gives_values_below_detection_no_batch_effect():
    table = pd.DataFrame(HOLED + 8 * (PLATE == "q")[:, None]).add_prefix("g").assign(plate=PLATE)
    found = encoded({"use": "adjust", "by": "plate"}, Views(X=table, gaps="below-detection"))
    for column, gaps in zip(found.T, GAPS.T, strict=True):
        assert np.ptp(column[gaps]) == 0
        assert column[gaps][0] < column[~gaps].min()


def test_clr_and_snv_go_by_the_measured_cells_of_each_row():
    logs, rows = np.log(HOLED), pd.DataFrame(HOLED.T)
    right = {"clr": logs - np.nanmean(logs, axis=1)[:, None], "snv": ((rows - rows.mean()) / rows.std()).T}
    for encoder, values in right.items():
        np.testing.assert_allclose(encoded(encoder, HOLED)[~GAPS], np.asarray(values)[~GAPS], atol=1e-12)


def test_tf_idf_counts_the_rows_in_which_a_word_was_measured():
    counts = np.where(GAPS, np.nan, np.floor(AMOUNTS))
    idf = 1 + np.log((1 + (~GAPS).sum(axis=0)) / (1 + (counts > 0).sum(axis=0)))
    found = encoded("tf-idf", counts, np.ones((1, 20)))
    np.testing.assert_allclose(found[0], idf / np.linalg.norm(idf))


def test_a_gap_is_no_spike_to_savgol():
    lines = 100 * AMOUNTS[:, :1] + np.arange(20.0)
    gaps = GAPS & (np.arange(20) % 19 > 0)
    np.testing.assert_allclose(encoded({"use": "savgol", "window": 5}, np.where(gaps, np.nan, lines)), 1)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "encoder", ["log", "clr", "tf-idf", "unit-rows", "snv", "savgol", "quantiles", "standardize"]
)
@pytest.mark.parametrize("training", [HOLED, AMOUNTS], ids=["gaps at fit", "none at fit"])
def test_a_gap_comes_out_as_the_mean_of_the_encoded_measured_cells(encoder, training):
    means = encoded(encoder, training).mean(axis=0, where=~np.isnan(training))
    found = encoded(encoder, training, HOLED)
    np.testing.assert_allclose(found[GAPS], np.broadcast_to(means, GAPS.shape)[GAPS], atol=1e-12)


@pytest.mark.parametrize("encoder", ["clr", "snv", "savgol", "standardize"])
def test_torch_treats_gaps_alike(encoder):
    pytest.importorskip("torch")
    np.testing.assert_allclose(encoded(encoder, HOLED, backend="torch"), encoded(encoder, HOLED), atol=1e-9)
