"""No single column or row may decide a model, and `standardize` is the usual one where none could."""

import warnings

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import rankdata
from sklearn.preprocessing import StandardScaler

from samples import ALL_SPECS, blobs, briefly, component, digits, swept, table, target, wine
from spanfuse import Classifier, Regressor
from spanfuse.api import DenseTable, SparseTable, UnfamiliarRowsWarning
from spanfuse.specs.build import load_spec
from spanfuse_plugins.encoders.limits import ColumnSpread

pytestmark = pytest.mark.filterwarnings("ignore::spanfuse.api.UnfamiliarRowsWarning")

PUBLISHED = [name for name in ALL_SPECS if name.startswith(("voaskf", "askf-ovr", "ahse-paper"))]
# These take columns in one unit, and have a test of their own.
OF_ONE_UNIT = ["ahse-image", "wbsnn-sequence"]
GUARDED = [name for name in ALL_SPECS if name not in (*PUBLISHED, *OF_ONE_UNIT)]
RNG = np.random.default_rng(0)


def scaled(X, ctx, new=None, **settings):
    encoder = component("encoder", {"use": "standardize", **settings})
    fitted, x = encoder.fit(table(X, ctx), target(np.arange(len(X)) % 2), ctx)
    x = x if new is None else fitted.transform(table(new, ctx), ctx.backend)
    return ctx.backend.to_numpy(x["X"].dense())


def test_well_behaved_columns_are_scaled_as_scikit_learn_does(ctx):
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.normal(5, 3, 200), rng.random(200) * 1e-30, rng.random(200) < 0.3])
    np.testing.assert_allclose(scaled(X, ctx), StandardScaler().fit_transform(X), atol=1e-12)


def test_without_robust_nothing_is_limited(ctx):
    rng = np.random.default_rng(1)
    X = rng.lognormal(0, 4, (50, 2))
    expected = StandardScaler().fit(X).transform(X * 1e6)
    np.testing.assert_allclose(scaled(X, ctx, X * 1e6, robust=False), expected)


@pytest.mark.parametrize("spec", PUBLISHED)
def test_the_published_specs_keep_the_plain_scaling(spec):
    first = load_spec(spec).encoders[0]
    assert (first.name, first.robust) == ("standardize", False)


ODD = np.arange(60) % 2
ROUNDED = {
    "doubles": np.where(ODD, 0.1 + 0.2, 0.3),
    "singles": np.float32(0.3) + ODD * np.float32(6e-8),
    "singles as text": np.where(ODD, 0.30000001, 0.29999998),
    "dust beside zero": ODD * 1.5e-16,
}


@pytest.mark.parametrize("scale", ["columns", "ranks"])
@pytest.mark.parametrize("name", ROUNDED)
def test_a_column_that_varies_by_rounding_is_constant(name, scale, ctx):
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.normal(size=(60, 2)), ROUNDED[name]])
    assert not scaled(X, ctx, np.r_[X, X + 122], scale=scale)[:, 2].any()


@pytest.mark.parametrize("column", [1e9 + ODD, 8e6 + ODD, RNG.normal(size=60) * 1e-20])
def test_small_real_differences_are_kept(column, ctx):
    rng = np.random.default_rng(1)
    assert scaled(np.column_stack([rng.normal(size=60), column]), ctx)[:, 1].std() == pytest.approx(1)


@pytest.mark.parametrize(("n_rare", "step"), [(1, 1), (4, 2), (9, 3), (16, 4), (25, 4)])
def test_a_rare_column_moves_a_row_by_the_root_of_its_count(n_rare, step, ctx):
    assert np.ptp(scaled(7.0 * (np.arange(1000) < n_rare)[:, None], ctx)) == pytest.approx(step)


def test_a_far_value_is_cut_and_then_fades_to_the_median(ctx):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(400, 1))
    new = np.array([3, 8, 18, 3.5 * np.ptp(X) + X.max(), 60, 1e300, -1e300, np.median(X)])
    found = scaled(X, ctx, new[:, None])[:, 0]
    assert found[0] < found[1] == found[2] > found[3] > found[4]
    assert found.max() < 6.5
    np.testing.assert_allclose(found[4:7], found[7])


def test_a_small_class_that_huge_values_mark_is_learned():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(200, 5)), np.arange(200) < 6
    X[y, 0] = rng.uniform(2000, 4000, 6)
    assert Classifier().fit(X, y).predict([[3000, 0, 0, 0, 0]])


def test_ranks_jump_at_a_tie_however_long_the_tail(ctx):
    column = np.r_[np.zeros(180), np.geomspace(1e-3, 1e3, 20)]
    found = scaled(column[:, None], ctx, scale="ranks")[:, 0]
    assert np.corrcoef(found, rankdata(column))[0, 1] > 0.999


def spoilt(fault):
    """Wine, with the fault in the training rows, the new rows or both."""
    X, new, y, truth = wine()
    X, new = np.c_[X, np.zeros(len(X))], np.c_[new, np.zeros(len(new))]
    if fault == "rounding":
        X[:, -1], new[:, -1] = (y == 0) * 1.5e-16, 122
    elif fault == "rare":
        X[0, -1], new[:, -1] = 1e-3, 1e-3
    elif fault == "heavy tails":
        X[:, -1], new[:, -1] = (np.random.default_rng(0).lognormal(0, 6, len(one)) for one in (X, new))
    elif fault == "other units":
        new[:, 9] *= 1000
    elif fault == "one huge row":
        X[0] = 1e6
    return X, new, y, truth


@pytest.mark.sweep
@pytest.mark.parametrize("spec", swept(GUARDED, ["askf", "bls", "svc"]))
@pytest.mark.parametrize("fault", ["rounding", "rare", "heavy tails", "other units", "one huge row"])
def test_no_fault_of_one_column_or_row_decides_the_predictions(spec, fault):
    X, new, y, truth = spoilt(fault)
    assert Classifier(spec, briefly(spec, 80), random_state=0).fit(X, y).score(new, truth) > 0.85
    assert Regressor(spec, briefly(spec, 80), random_state=0).fit(X, y * 1.0).score(new, truth) > 0.6


@pytest.mark.slow
@pytest.mark.parametrize("spec", OF_ONE_UNIT)
@pytest.mark.parametrize("fault", ["one huge column", "one huge row"])
def test_no_such_fault_decides_the_predictions_on_images_or_sequences(spec, fault):
    X, new, y, truth = digits(300)
    X[0], new[:, 27] = (1e6, new[:, 27]) if fault == "one huge row" else (X[0], 1e6)
    overrides = briefly(spec, 30) | ({"encoders.patches.filters": 8} if spec == "ahse-image" else {})
    assert Classifier(spec, overrides, random_state=0).fit(X, y).score(new, truth) > 0.8


@pytest.mark.parametrize("spec", swept(["svc", "bls", "auto"], ["svc"]))
def test_no_model_is_sure_of_rows_far_from_all_the_training_rows(spec):
    X, y = blobs(spread=0.5)
    model = Classifier(spec, random_state=0).fit(X, y)
    with warnings.catch_warnings(action="error", category=UnfamiliarRowsWarning):
        assert model.predict_proba(X).max(axis=1).min() > 0.9
    far = model.predict_proba(X + 1000)
    assert far.max() < 0.35
    np.testing.assert_array_equal(far.argmax(axis=1), model.predict(X + 1000))


@pytest.mark.parametrize("n_rows", [2, 3, 10, 61, 400])
def test_a_columns_reach_leaves_out_its_furthest_values(n_rows):
    rng = np.random.default_rng(n_rows)
    X = np.hstack(
        [rng.standard_cauchy((n_rows, 30)), rng.poisson(0.4, (n_rows, 30)) * rng.choice([-1, 1], 30)]
    )
    distances = np.sort(np.abs(X - np.median(X, axis=0)), axis=0)
    n_others = np.count_nonzero(distances, axis=0)
    n_left_out = np.minimum(np.ceil(np.sqrt(n_others) / 2), np.maximum(n_others - 1, 0)).astype(int)
    for given in (DenseTable(X), SparseTable(csr_array(X), np.zeros(60))):
        np.testing.assert_allclose(
            ColumnSpread.measure(given).reach, distances[-1 - n_left_out, np.arange(60)]
        )
