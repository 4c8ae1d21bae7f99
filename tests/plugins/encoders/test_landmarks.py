"""askf-large: the Nystrom spectrum against its definition, and ADMM against Clarabel."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from samples import blobs, digits, peak_of, table, target, wave, wine
from spanfuse import Classifier, Dissimilarity, Regressor, Similarity, Views, load
from spanfuse.api import DataError, Proximity, SolverError, TooLargeError
from spanfuse_plugins.encoders.kernel_spectrum import KernelSpectrum
from spanfuse_plugins.encoders.nystrom import Nystrom

X, Y = blobs(120, spread=2)
QUICK = {"calibrate": False}


def features(x, ctx):
    joined = x.table(ctx.backend)
    return ctx.backend.to_numpy(joined.dense()), joined.facts["sign"]


@pytest.mark.parametrize("is_definite", [True, False])
def test_the_spectrum_is_that_of_the_nystrom_matrix(ctx, is_definite):
    kernel = rbf_kernel(X, gamma=0.05) - (0 if is_definite else 0.7 * rbf_kernel(X[:, :2], gamma=0.3))
    block, own = kernel[:, :25], np.where(np.arange(120) < 25, np.arange(120), -1)
    x = Views(k=Proximity(ctx.backend.asarray(block), True, own, None))
    fitted, encoded = Nystrom(normalize="none", cutoff=1e-12).fit(x, target(Y), ctx)
    found, signs = features(encoded, ctx)
    wanted = block @ np.linalg.pinv(block[:25]) @ block.T
    values = np.linalg.eigvalsh(wanted)
    assert (signs < 0).any() != is_definite
    np.testing.assert_allclose((found * signs) @ found.T, wanted, atol=1e-8)
    np.testing.assert_allclose(found.T @ found, np.diag(np.sort(np.abs(values))[::-1][:25]), atol=1e-7)
    np.testing.assert_allclose(features(fitted.transform(x, ctx.backend), ctx)[0], found, atol=1e-8)
    assert fitted.report()["indefiniteness"] == pytest.approx(
        -values[values < 0].sum() / np.abs(values).sum(), abs=1e-9
    )


@pytest.mark.parametrize("settings", [{}, {"kernels": ["tanh", "laplacian", "linear"]}, {"rank": 7}])
def test_with_every_row_a_landmark_the_features_are_the_exact_ones(ctx, settings):
    distances = Proximity(ctx.backend.asarray(cdist(X, X, "cityblock") ** 2), False, np.arange(120), None)
    x = Views(a=table(X, ctx)["X"], d=distances)
    results = []
    for encoder in (Nystrom, KernelSpectrum):
        fitted, encoded = encoder(cutoff=1e-6, **settings).fit(x[:90], target(Y[:90]), ctx)
        results.append([features(one, ctx)[0] for one in (encoded, fitted.transform(x[90:], ctx.backend))])
    for ours, exact in zip(*results, strict=True):
        np.testing.assert_allclose(ours, exact, atol=1e-5)


def test_on_a_small_table_askf_large_is_askf():
    rows, new, y, _ = wine()
    large, exact = (
        Classifier(spec, {"head.C": 10, "head.solver.gap": 1e-5}, random_state=0).fit(rows, y)
        for spec in ("askf-large", "askf-hinge")
    )
    assert large.report_["objective"] == pytest.approx(exact.report_["objective"], rel=2e-4)
    np.testing.assert_allclose(large.decision_function(new), exact.decision_function(new), atol=0.01)


def test_centres_approximate_a_kernel_better_than_drawn_rows(ctx):
    rows, _, labels, _ = digits(1000)
    exact, errors = rbf_kernel(rows, gamma=1 / rows.var(axis=0).sum()), []
    for sampling in ("k-means", "uniform"):
        encoder = Nystrom(landmarks=50, sampling=sampling, normalize="none")
        found = features(encoder.fit(table(rows, ctx), target(labels), ctx)[1], ctx)[0]
        errors.append(np.linalg.norm(found @ found.T - exact) / np.linalg.norm(exact))
    assert errors[0] < 0.7 * errors[1]


MARKS = np.arange(1, 120, 4)
NAMES = [f"s{at}" for at in range(120)]


@pytest.mark.parametrize(
    ("block", "marks"),
    [
        (lambda d, marks: Dissimilarity(d), np.arange(30)),
        (lambda d, marks: Dissimilarity(d, columns=marks), MARKS[::-1]),
        (lambda d, marks: Dissimilarity(pd.DataFrame(d, NAMES, np.take(NAMES, marks))), MARKS),
    ],
    ids=["first rows", "row numbers", "labels"],
)
def test_a_block_against_landmarks_gives_the_model_of_the_table(block, marks, tmp_path):
    """Euclidean distances to landmarks that span the space hold what the linear kernel does."""
    view, order = block(cdist(X, X[marks]), marks), np.random.default_rng(0).permutation(120)
    model = Classifier("askf-large", {"head.p": "inf", "encoders.1.kernels": ["precomputed"]})
    model.fit(view[order[:90]], Y[order[:90]])
    assert model.report_["landmarks"] == np.isin(marks, order[:90]).sum()
    assert model.report_["rank"] == 4
    model.save(tmp_path / "m")
    found, wanted = pdist(load(tmp_path / "m").transform(view[order[90:]])), pdist(X[order[90:]])
    np.testing.assert_allclose(found / found.max(), wanted / wanted.max(), atol=1e-6)
    assert model.score(view[order[90:]], Y[order[90:]]) > 0.9


def test_landmarks_outside_the_training_rows_are_matched_by_number():
    block, new = rbf_kernel(X, X[MARKS], 0.05), rbf_kernel(X + 0.2, X[MARKS], 0.05)
    model = Classifier("askf-large", QUICK).fit(Similarity(block, columns=MARKS)[:80], Y[:80])
    assert model.score(Similarity(new, columns=MARKS), Y) > 0.9
    with pytest.raises(DataError, match=r"used 20 landmarks.*columns="):
        model.predict(Similarity(new))


def test_new_rows_come_as_a_block_against_the_same_landmarks():
    new, truth = X + 0.01, Y
    model = Classifier("askf-large", QUICK).fit(Similarity(rbf_kernel(X, X[MARKS], 0.05), columns=MARKS), Y)
    assert model.score(Similarity(rbf_kernel(new, X[MARKS], 0.05)), truth) > 0.9


@pytest.mark.parametrize(
    ("spec", "view", "message"),
    [
        ("askf-large", Similarity(rbf_kernel(X, X[MARKS])), "which rows these landmarks are"),
        ("askf-large", Similarity(rbf_kernel(X, X[MARKS], 0.05), columns=MARKS + 1), "not symmetric"),
        ("askf", Similarity(rbf_kernel(X, X[:30])), "askf-large"),
    ],
)
def test_a_block_whose_landmarks_are_unknown_or_unwanted_is_refused(spec, view, message):
    with pytest.raises(DataError, match=message):
        Classifier(spec).fit(view, Y)


@pytest.mark.parametrize("spec", ["askf", "voaskf", "svc"])
def test_the_exact_specs_point_here(spec):
    with pytest.raises(TooLargeError, match="askf-large"):
        Classifier(spec).fit(*blobs(300_000))


def test_many_rows_are_fitted_and_calibrated_with_nothing_square():
    rows, y = blobs(12_000, spread=3)
    model = Classifier("askf-large", {"encoders.nystrom.landmarks": 60}, random_state=0)
    peak = peak_of(lambda: model.fit(rows, y))
    assert peak < 12_000**2 / 2
    assert model.report_["gap"] <= 0.01 * abs(model.report_["objective"])
    assert model.score(rows, y) > 0.9
    assert model.predict_proba(rows).max(axis=1).mean() == pytest.approx(model.score(rows, y), abs=0.02)


@pytest.mark.sweep
@pytest.mark.parametrize("rank", [10, "all"])
@pytest.mark.parametrize(
    "overrides",
    [{}, {"codebook": "simplex"}, {"codebook": "one-vs-one"}, {"head.p": "inf"}, {"head.weights": "kernel"}],
)
def test_admm_reaches_clarabels_optimum_within_its_own_gap(overrides, rank, backend):
    overrides = (
        QUICK | overrides | {"encoders.1.rank": rank, "encoders.1.kernels": ["rbf", "tanh"], "head.C": 1}
    )
    weight = np.linspace(0.5, 2, 45)
    ours, referee = (
        Classifier("askf", overrides | {"head.solver": solver}, backend=backend).fit(X[:45], Y[:45], weight)
        for solver in ("admm", "clarabel")
    )
    objective, gap, best = ours.report_["objective"], ours.report_["gap"], referee.report_["objective"]
    assert objective - gap - 1e-6 <= best <= objective + 1e-6
    assert gap <= 1e-4 * abs(objective)
    np.testing.assert_allclose(ours.decision_function(X), referee.decision_function(X), atol=0.05)


@pytest.mark.parametrize("spec", ["askf", "svc"])
def test_admm_regresses_as_clarabel_does(spec):
    rows, heights = wave(40)
    ours, referee = (Regressor(spec, {"head.solver": one}).fit(rows, heights) for one in ("admm", "clarabel"))
    assert ours.report_["objective"] == pytest.approx(referee.report_["objective"], rel=1e-4)
    np.testing.assert_allclose(ours.predict(rows), referee.predict(rows), rtol=1e-3)


def test_admm_refuses_an_indefinite_kernel_and_warns_at_its_limit():
    with pytest.raises(SolverError, match="indefinite"):
        Classifier("svc", {"head.kernel": "tanh", "head.solver": "admm"}).fit(X, Y)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        Classifier("askf-large", QUICK | {"head.solver.max_iter": 10}).fit(X, Y)
