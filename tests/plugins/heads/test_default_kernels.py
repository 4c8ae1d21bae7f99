"""The default's two kernels and its squared loss, against the same model written out by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import savgol_filter
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.datasets import make_circles
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import log_loss

from samples import blobs, lifetimes, table, wave
from spanfuse import Classifier, Dissimilarity, Regressor, Similarity, Survival, Views
from spanfuse.api import SpecError
from spanfuse_plugins.encoders.derivatives import Derivatives

pytestmark = pytest.mark.filterwarnings("ignore::spanfuse.api.UnfamiliarRowsWarning")


def centred(kernel):
    kernel = kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean()
    return kernel / kernel.diagonal().mean()


def test_with_a_fixed_spectrum_the_default_is_kernel_ridge_on_its_two_kernels(backend):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(20, 5))
    y = X[:, 0] - X[:, 1] ** 2 + rng.normal(0, 0.1, 20)
    scores, ranks = (X - X.mean(axis=0)) / X.std(axis=0), rankdata(X, axis=0)
    shares = np.corrcoef(ranks.T, y)[-1, :-1] ** 2
    weighted = ranks * shares / (1 - shares)
    smooth = np.exp(-0.15 * cdist(scores, scores, "sqeuclidean") / 5)
    treelike = np.exp(-0.5 * cdist(weighted, weighted, "cityblock") / weighted.std(axis=0).sum())
    kernel = (centred(smooth) + centred(treelike)) / 2
    expected = KernelRidge(alpha=1 / 3, kernel="precomputed").fit(kernel, y - y.mean()).predict(kernel)
    model = Regressor("askf", {"head.C": 3, "head.p": np.inf}, backend=backend).fit(X, y)
    np.testing.assert_allclose(model.predict(X), expected + y.mean(), atol=1e-6)


@pytest.mark.parametrize("solver", ["admm", "clarabel"])
@pytest.mark.parametrize("codebook", ["one-vs-rest", "one-vs-one", "simplex"])
def test_every_solver_finds_the_same_model_under_the_squared_loss(codebook, solver):
    (X, y), fixed = blobs(30, spread=4), {"head.C": 2, "codebook": codebook, "calibrate": False}
    ours, theirs = (Classifier("askf", fixed | {"head.solver": one}).fit(X, y) for one in ("smo", solver))
    assert 0 <= ours.report_["gap"] <= 1e-4 * abs(ours.report_["objective"])
    assert theirs.report_["objective"] == pytest.approx(ours.report_["objective"], rel=1e-2)
    np.testing.assert_allclose(theirs.decision_function(X), ours.decision_function(X), atol=0.05)


def test_the_head_has_the_optimum_of_the_squared_error_under_the_spectral_penalty():
    X, y = wave(40)
    penalty = {"use": "spectral", "p": 2, "strength": 1 / (3 * 40)}
    stated = {"head": {"use": "convex", "loss": "squared", "penalties": [penalty], "solver": "clarabel"}}
    ours, theirs = (Regressor("askf", one).fit(X, y).predict(X) for one in ({"head.C": 3}, stated))
    np.testing.assert_allclose(ours, theirs, atol=0.01 * y.std())


@pytest.mark.parametrize("spec", ["askf", "askf-hinge", pytest.param("askf-large", marks=pytest.mark.slow)])
def test_relevance_weights_learned_on_noise_flatter_neither_probabilities_nor_intervals(spec):
    """Weights that had seen a fold's targets would predict it well, since some columns match by chance."""
    rng, losses, covered = np.random.default_rng(0), [], []
    for _ in range(5):
        X, heights = rng.normal(size=(400, 1000)), rng.normal(size=400)
        labels = np.arange(400) % 2
        model = Classifier(spec, random_state=0).fit(X[:80], labels[:80])
        losses.append(log_loss(labels[80:], model.predict_proba(X[80:])))
        low, high = Regressor(spec, random_state=0).fit(X[:80], heights[:80]).predict_interval(X[80:], 0.9).T
        covered.append(np.mean((low <= heights[80:]) & (heights[80:] <= high)))
    assert np.median(losses) < np.log(2) + 0.02
    assert np.mean(covered) > 0.86


def test_relevance_weights_find_a_few_columns_among_many_for_every_task():
    rng = np.random.default_rng(0)
    few, followed = lifetimes(240)
    X, signal = np.c_[few, rng.normal(size=(240, 300))], 1.5 * few[:, 0] - few[:, 1]
    for estimator, y in ((Classifier, signal > 0), (Regressor, signal), (Survival, followed)):
        weighted, plain = (
            estimator("askf", {"head.C": 1, "head.supervised": is_used}).fit(X[:120], y[:120])
            for is_used in (True, False)
        )
        assert weighted.score(X[120:], y[120:]) > plain.score(X[120:], y[120:]) + 0.1


def test_the_search_leaves_out_relevance_weights_where_no_single_column_tells():
    X = np.random.default_rng(0).normal(size=(300, 3))
    chosen = Classifier().fit(X, X[:, 0] * X[:, 1] * X[:, 2] > 0).report_["chosen"]
    assert chosen["head.supervised"] is False
    assert "head.supervised" not in Classifier().fit(X, X[:, 0] > 0).report_["chosen"]


@pytest.mark.parametrize("spec", ["askf", "svc", "auto"])
def test_circles_are_as_easy_from_their_distances_as_from_a_table(spec):
    X, y = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    distances = Dissimilarity(cdist(X, X))
    model = Classifier(spec, random_state=0).fit(distances[:120], y[:120])
    assert model.score(distances[120:], y[120:]) > 0.97


def test_the_rbf_kernel_of_euclidean_distances_is_that_of_their_table():
    X, y = wave()
    spec = {"head": {"use": "kernel-ridge", "kernel": {"use": "rbf", "scale": 2}, "ridge": 0.1}}
    found = [Regressor(spec).fit(x[:80], y[:80]).predict(x[80:]) for x in (X, Dissimilarity(cdist(X, X)))]
    np.testing.assert_allclose(*found, rtol=1e-8)


def test_any_kernel_takes_encoders_of_its_own():
    X, y = wave()
    steps, head = ["screen"], {"use": "kernel-ridge", "ridge": 0.1}
    before = {"encoders": steps, "head": head | {"kernel": "polynomial"}}
    inside = {"head": head | {"kernel": {"use": "polynomial", "encoders": steps}}}
    ours, theirs = (Regressor(spec).fit(X[:80], y[:80]) for spec in (inside, before))
    np.testing.assert_allclose(ours.predict(X[80:]), theirs.predict(X[80:]))
    # Behind `screen`, the folds take the kernel's scale from all the rows.
    np.testing.assert_allclose(*(one.predict_interval(X[80:], 0.8) for one in (ours, theirs)), rtol=2e-3)


def test_a_kernel_refuses_encoders_that_give_it_several_views():
    spec = {"head": {"use": "kernel-ridge", "kernel": {"use": "rbf", "encoders": ["enhance"]}}}
    with pytest.raises(SpecError, match="must give it one view"):
        Regressor(spec).fit(*wave())


def test_landmarks_at_every_row_give_the_exact_model():
    X, y = wave(90)
    exact, large = (
        Regressor(spec, {"head.C": 3, "head.solver": "smo"}, random_state=0).fit(X[:60], y[:60])
        for spec in ("askf-hinge", "askf-large")
    )
    np.testing.assert_allclose(large.predict(X[60:]), exact.predict(X[60:]), atol=0.02 * y.std())


def spectra(n_rows):
    """A faint, narrow band whose height is the target, on a baseline that varies far more."""
    rng, at = np.random.default_rng(0), np.linspace(0, 1, 200)
    baselines = rng.normal(size=(n_rows, 6)) @ np.cos(np.pi * np.arange(6)[:, None] * at)
    height = rng.uniform(size=n_rows)
    band = 0.2 * height[:, None] * np.exp(-(((at - 0.4) / 0.02) ** 2))
    return baselines + band + rng.normal(0, 0.002, (n_rows, 200)), height


def test_derivatives_are_scipys_with_the_variance_of_the_spectrum_and_other_tables_pass(ctx):
    X, noise = spectra(30)[0], np.random.default_rng(0).normal(size=(30, 200))
    found, passed = (
        ctx.backend.to_numpy(Derivatives().apply(table(one, ctx), None, ctx)[1]["X"].dense())
        for one in (X, noise)
    )
    blocks = [savgol_filter(X, 15, 2, order) for order in (1, 2)]
    expected = [one * np.sqrt(X.var(axis=0).sum() / one.var(axis=0).sum()) for one in blocks]
    np.testing.assert_allclose(found, np.hstack([X, *expected]), atol=1e-8)
    np.testing.assert_array_equal(passed, noise)


def test_a_faint_band_is_found_untouched():
    X, y = spectra(120)
    found, without, blended = (
        Regressor(spec, overrides, random_state=0).fit(X[:60], y[:60]).score(X[60:], y[60:])
        for spec, overrides in (("askf", {}), ("askf", {"encoders.1.kernels": ["rbf"]}), ("auto", {}))
    )
    assert min(found, blended) > 0.8 > 0.3 > without


@pytest.mark.parametrize("flaw", ["gaps", "text", "numbers"])
def test_gaps_and_covariates_cost_a_spectrum_little(flaw, backend):
    (X, y), rng = spectra(120), np.random.default_rng(1)
    frame = pd.DataFrame(X).add_prefix("w")
    flawed = {
        "gaps": frame.mask(rng.random(X.shape) < 0.02),
        "text": frame.assign(site=["u", "v"] * 60),
        "numbers": pd.DataFrame({"age": rng.normal(50, 20, 120), "sex": rng.integers(2, size=120)}).join(
            frame
        ),
    }[flaw]
    assert Regressor(backend=backend).fit(flawed[:60], y[:60]).score(flawed[60:], y[60:]) > 0.75


def test_the_choices_repeat_the_model_beside_overrides_by_name_and_on_a_similarity():
    X, y = blobs()
    named = {"encoders.1.kernels.rbf.encoders": ["pca"]}
    for x, given in ((Views(a=X[:, :2], b=X[:, 2:]), named), (Similarity(X @ X.T), {})):
        model = Classifier("askf", given).fit(x, y)
        again = Classifier("askf", given | model.report_["chosen"]).fit(x, y)
        np.testing.assert_allclose(again.decision_function(x), model.decision_function(x), atol=1e-8)


def test_a_view_keeps_its_only_kernel_though_that_is_supervised():
    X, y = wave()
    overrides = {"encoders.1.kernels.rbf.views": ["a"], "head.supervised": False}
    report = Regressor("askf", overrides).fit(Views(a=X[:, 1:], b=X[:, :1]), y).report_
    assert list(report["kernel_weights"]) == ["a: rbf(0.15)", "b: laplacian(0.5)"]


def test_a_kernels_encoder_names_no_views():
    with pytest.raises(SpecError, match="to the kernel itself"):
        Regressor("askf", {"encoders.1.kernels.rbf.encoders": [{"use": "screen", "views": "X"}]}).fit(*wave())
