"""The encoders for counts, compositions and spectra, against SciPy and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import savgol_filter
from scipy.stats import gmean, zscore
from sklearn.cross_decomposition import PLSRegression
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from samples import blobs
from spanfuse import Classifier, Regressor, Views
from spanfuse.api import DataError, SpecError

pytestmark = pytest.mark.filterwarnings("ignore::spanfuse.api.UnfamiliarRowsWarning")

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(RNG.lognormal(0, 1, 25), (50, 25)).astype(float)
SEEN, NEW, Y = COUNTS[:40], COUNTS[40:], np.arange(40) % 2


def encoded(encoder, backend, seen=SEEN, new=NEW):
    spec = {"encoders": [encoder], "head": {"use": "ridge", "ridge": 1}, "calibrate": False}
    return Classifier(spec, backend=backend).fit(seen, Y).transform(new)


def centred_logs(values):
    return np.log(values / gmean(values, axis=1, keepdims=True))


SHARES = normalize(SEEN, "l1")
EXPECTED = [
    ("log", np.log1p(NEW)),
    ({"use": "log", "offset": 0.5}, np.log(NEW + 0.5)),
    ({"use": "clr", "pseudocount": 0.5}, centred_logs(NEW + 0.5)),
    ("clr", centred_logs(np.where(NEW > 0, normalize(NEW, "l1"), SHARES[SHARES > 0].min() / 2))),
    ("unit-rows", normalize(NEW)),
    ({"use": "unit-rows", "norm": "l1"}, normalize(NEW, "l1")),
    ("tf-idf", TfidfTransformer().fit(SEEN).transform(NEW).toarray()),
    (
        {"use": "tf-idf", "sublinear": True},
        TfidfTransformer(sublinear_tf=True).fit(SEEN).transform(NEW).toarray(),
    ),
    ("snv", zscore(NEW, axis=1, ddof=1)),
    ("savgol", savgol_filter(NEW, 15, 2, 1)),
    ({"use": "savgol", "window": 7, "degree": 3, "derivative": 2}, savgol_filter(NEW, 7, 3, 2)),
    ({"use": "savgol", "window": 99, "derivative": 0}, savgol_filter(NEW, 25, 2)),
]


@pytest.mark.parametrize(("encoder", "expected"), EXPECTED, ids=[str(one) for one, _ in EXPECTED])
def test_each_encoder_gives_the_fields_own_formula(encoder, expected, backend):
    np.testing.assert_allclose(encoded(encoder, backend), expected, atol=1e-10)


def test_the_log_of_small_abundances_is_offset_by_half_the_least(backend):
    seen = SEEN * 1e-5
    seen[0, :2] = 1e-22, -1e-22
    np.testing.assert_allclose(encoded("log", backend, seen, NEW * 1e-5), np.log((NEW + 0.5) * 1e-5))


def test_the_centred_log_ratio_ignores_a_rows_total(backend):
    rng = np.random.default_rng(1)
    depths = rng.uniform(1, 1000, (10, 1))
    np.testing.assert_allclose(encoded("clr", backend, new=NEW * depths), encoded("clr", backend), atol=1e-10)


@pytest.mark.parametrize(
    ("name", "level"), [("clr", 0), ("unit-rows", 0), ("tf-idf", 0), ("snv", 0), ("snv", 0.1)]
)
def test_an_empty_or_flat_row_comes_out_as_zeros(name, level, backend):
    np.testing.assert_allclose(encoded(name, backend, new=np.full((1, 25), float(level))), 0, atol=1e-12)


@pytest.mark.parametrize("name", ["log", "clr", "tf-idf"])
def test_a_negative_amount_is_refused_by_name_or_counts_as_zero(name):
    seen, new = (pd.DataFrame(one).add_prefix("taxon") for one in (SEEN, NEW))
    with pytest.raises(DataError, match=f"'{name}' takes no negative values.*'taxon3'"):
        encoded(name, "numpy", seen, new.assign(taxon3=-1))
    lenient = encoded({"use": name, "negative": "zero"}, "numpy", seen, new.assign(taxon3=-1))
    np.testing.assert_array_equal(lenient, encoded(name, "numpy", seen, new.assign(taxon3=0)))


def test_a_filter_that_is_not_determined_is_refused():
    with pytest.raises(SpecError, match="odd window"):
        encoded({"use": "savgol", "window": 8}, "numpy")
    with pytest.raises(DataError, match=r"'b' has 2 column\(s\), too few.*`views`"):
        encoded("savgol", "numpy", Views(a=SEEN, b=SEEN[:, :2]))


@pytest.mark.parametrize("n_targets", [1, 3])
def test_pls_before_a_ridge_is_pls_regression(n_targets, backend):
    rng = np.random.default_rng(1)
    y = zscore(SEEN @ rng.normal(size=(25, n_targets)) + rng.normal(size=(40, n_targets)))
    spec = {"encoders": [{"use": "pls", "n_components": 4}], "head": {"use": "ridge", "ridge": 1e-12}}
    model = Regressor(spec, backend=backend).fit(SEEN, y)
    reference = PLSRegression(4, scale=False, tol=1e-20, max_iter=5000).fit(SEEN, y)
    np.testing.assert_allclose(model.transform(NEW), reference.transform(NEW), atol=1e-6)
    np.testing.assert_allclose(model.predict(NEW), reference.predict(NEW), atol=1e-6)


def test_pls_of_classes_is_that_of_their_indicators_and_weights_repeat_rows(backend):
    rng = np.random.default_rng(1)
    (X, y), counts = blobs(40, n_columns=8), rng.integers(1, 4, 40)
    spec = {"encoders": [{"use": "pls", "n_components": 3}], "head": "ridge", "calibrate": False}
    reference = PLSRegression(3, scale=False, tol=1e-20, max_iter=5000)
    reference.fit(X.repeat(counts, axis=0), np.eye(3)[y.repeat(counts)])
    found = Classifier(spec, backend=backend).fit(X, y, counts).transform(X)
    np.testing.assert_allclose(found, reference.transform(X), atol=1e-6)


@pytest.mark.parametrize("name", ["clr", "snv", "savgol"])
def test_categories_are_not_mixed_into_a_composition_or_a_spectrum(name):
    with pytest.raises(DataError, match="would mix the categories"):
        encoded(name, "numpy", pd.DataFrame(SEEN).add_prefix("taxon").assign(site=list("abcd") * 10))
