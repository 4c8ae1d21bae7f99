import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from samples import blobs, paper_blobs, wave, wine
from spanfuse import Classifier, Regressor, Similarity, Views
from spanfuse.api import TooLargeError

EXACT = {"head.solver.tol": 1e-8}


def report(spec, x, y, backend="numpy", **head):
    overrides = {"calibrate": False, **{f"head.{name}": value for name, value in head.items()}}
    return Classifier(spec, overrides, backend=backend).fit(x, y).report_


@pytest.mark.parametrize(
    ("n_rows", "settings", "authors"),
    [
        (100, (10, 1, 100, 0.1), -318183.77),
        (100, (1, 10, 10, 1), -326.58),
        (400, (10, 1, 100, 0.1), -1386128.23),
        (400, (1, 10, 10, 1), -4870.85),
    ],
)
def test_voaskf_reaches_the_objective_of_the_authors_code(n_rows, settings, authors, backend):
    head = dict(zip(("beta", "gamma", "delta", "C"), settings, strict=True))
    assert report("voaskf", *paper_blobs(n_rows), backend, **head)["objective"] == pytest.approx(
        authors, rel=1e-4
    )


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("n_rows", "solver", "optimum"),
    [(100, "smo", -10.0085), (100, "clarabel", -10.0085), (100, "scs", -10.0085), (400, "smo", -12.6078)],
)
def test_the_convex_form_reaches_its_known_optimum(n_rows, solver, optimum, backend):
    spec = {"extends": "voaskf", "head": "minimax-svm"}
    found = report(spec, *paper_blobs(n_rows), backend, C=1, solver=solver)
    assert found["objective"] == pytest.approx(optimum, rel=1e-4)
    assert 0 <= found["gap"] <= 1e-4 * -optimum


@pytest.mark.parametrize("norm", ["frobenius", "nuclear"])
@pytest.mark.parametrize("spec", ["voaskf", "askf-ovr"])
def test_alternation_ends_at_the_same_objective_with_clarabel(spec, norm):
    X, y = blobs(20, spread=4)
    fast = report(spec, X, y, norm=norm, gamma=3)
    slow = report(spec, X, y, norm=norm, gamma=3, solver="clarabel", **{f"{norm}_solver": "clarabel"})
    assert fast["objective"] == pytest.approx(slow["objective"], rel=5e-4)


def test_a_large_gamma_leaves_a_definite_spectrum_as_it_is():
    x, y = paper_blobs(1000)
    held, fixed = (report("voaskf", x, y, **head) for head in ({"gamma": 1000}, {"spectrum": "fixed"}))
    assert held["view_weights"] == pytest.approx(fixed["view_weights"], abs=1e-6)
    # The objectives differ by the reward beta * sum(eigenvalues): nearly all of five traces.
    assert fixed["objective"] - held["objective"] == pytest.approx(5 * len(y), rel=1e-3)


def test_with_two_classes_the_vector_output_form_is_the_binary_one(backend):
    X, y = blobs(60, 2, spread=5)
    vector, binary = (Classifier(spec, EXACT, backend=backend).fit(X, y) for spec in ("voaskf", "askf-ovr"))
    assert vector.report_["objective"] == pytest.approx(binary.report_["objective"], rel=1e-8)
    np.testing.assert_allclose(vector.decision_function(X + 1), binary.decision_function(X + 1), atol=1e-5)


def test_askf_ovr_is_one_binary_model_for_each_class(backend):
    X, y = blobs(60, spread=5)
    together = Classifier("askf-ovr", backend=backend).fit(X, y)
    apart = [Classifier("askf-ovr", backend=backend).fit(X, y == label) for label in range(3)]
    assert together.report_["objective"] == pytest.approx(sum(model.report_["objective"] for model in apart))
    np.testing.assert_allclose(
        together.explain(X).scores.T, [model.decision_function(X) for model in apart], atol=1e-3
    )


def test_a_fixed_spectrum_is_the_vector_output_svm_of_equation_2(backend):
    import cvxpy as cp

    X, y = blobs(30, spread=5)
    kernel, labels = rbf_kernel(X, gamma=0.02), ((np.eye(3) - 1 / 3) * np.sqrt(1.5))[y]
    duals = cp.Variable(30)
    objective = cp.quad_form(duals, kernel * (labels @ labels.T)) / 2 - cp.sum(duals)
    optimum = cp.Problem(cp.Minimize(objective), [duals >= 0, duals <= 2, labels.T @ duals == 0]).solve(
        "CLARABEL"
    )
    outputs, support = kernel @ (duals.value[:, None] * labels), duals.value > 1e-5
    model = Classifier("voaskf", {"head.spectrum": "fixed", "head.C": 2, **EXACT}, backend=backend).fit(
        Similarity(kernel), y
    )
    assert model.report_["objective"] == pytest.approx(optimum, rel=1e-6)
    assert model.report_["n_support"] == support.sum()
    expected = (outputs - (outputs - labels)[support].mean(axis=0)) @ labels[
        np.unique(y, return_index=True)[1]
    ].T
    np.testing.assert_allclose(model.decision_function(Similarity(kernel)), expected, atol=1e-4)


UNCENTRED = {"encoders.1.normalize": "trace", "head.C": 10, "head.solver.gap": 1e-9}


def test_an_infinite_p_is_an_svm_on_the_flipped_kernel(backend):
    X, y = blobs(50, 2, spread=6)
    indefinite = np.tanh(X @ X.T / 80)
    values, vectors = np.linalg.eigh(indefinite)
    flipped = (vectors * abs(values)) @ vectors.T / abs(values).mean()
    model = Classifier("askf-hinge", UNCENTRED | {"head.p": "inf"}, backend=backend)
    model.fit(Similarity(indefinite), y)
    reference = SVC(kernel="precomputed", C=10, tol=1e-8).fit(flipped, y)
    np.testing.assert_allclose(
        model.decision_function(Similarity(indefinite)), reference.decision_function(flipped), atol=1e-3
    )


@pytest.mark.parametrize("weights", ["view", "kernel"])
def test_weights_by_view_give_an_svm_on_the_weighted_kernels(weights, backend):
    X, y = blobs(60, 2, spread=4)
    kernels = {
        "signal": rbf_kernel(X, gamma=0.01),
        "noise": rbf_kernel(np.random.default_rng(0).random((60, 2))),
    }
    x = Views({name: Similarity(kernel) for name, kernel in kernels.items()})
    model = Classifier("askf-hinge", UNCENTRED | {"head.weights": weights}, backend=backend).fit(x, y)
    shares = np.array(list(model.report_["view_weights"].values()))
    fused = np.tensordot(shares / np.sqrt(np.mean(shares**2)) / 2, list(kernels.values()), 1)
    reference = SVC(kernel="precomputed", C=10, tol=1e-8).fit(fused, y)
    np.testing.assert_allclose(model.decision_function(x), reference.decision_function(fused), atol=1e-3)
    assert shares[0] > shares[1]


def test_svc_is_scikit_learns_with_sample_and_class_weights(backend):
    X, y = blobs(120, 2, spread=6)
    weights, by_class = np.random.default_rng(0).uniform(0.1, 3, 120), {0: 2.0, 1: 0.5}
    model = Classifier("svc", EXACT, class_weight=by_class, backend=backend).fit(X, y, sample_weight=weights)
    reference = make_pipeline(StandardScaler(), SVC(C=10, tol=1e-8, class_weight=by_class)).fit(
        X, y, svc__sample_weight=weights
    )
    np.testing.assert_allclose(model.decision_function(X + 1), reference.decision_function(X + 1), atol=1e-4)
    assert model.report_["n_support"] == len(reference[-1].support_)


def test_svc_predicts_like_scikit_learn_on_several_classes(backend):
    X, new, y, _ = wine()
    reference = make_pipeline(StandardScaler(), SVC(C=10)).fit(X, y)
    np.testing.assert_array_equal(
        Classifier("svc", backend=backend).fit(X, y).predict(new), reference.predict(new)
    )


def test_svc_on_views_takes_the_mean_kernel(backend):
    X, y = blobs(80, 2, spread=6)
    scaled, given = StandardScaler().fit_transform(X), rbf_kernel(X, gamma=0.1)
    x = Views(a=X[:, :1], b=X[:, 1:], c=Similarity(50 * given + 9000))
    mean = (rbf_kernel(scaled[:, :1]) + rbf_kernel(scaled[:, 1:]) + given) / 3
    reference = SVC(kernel="precomputed", C=10, tol=1e-8).fit(mean, y)
    model = Classifier("svc", EXACT, backend=backend).fit(x, y)
    np.testing.assert_allclose(model.decision_function(x), reference.decision_function(mean), atol=1e-3)


@pytest.mark.parametrize(
    ("spec", "overrides"),
    [
        ("svc", EXACT),
        (
            "askf-hinge",
            {
                "encoders": ["standardize", "kernel-spectrum"],
                "head.C": 100,
                "head.p": "inf",
                "head.solver.gap": 1e-9,
            },
        ),
    ],
)
def test_regression_at_a_fixed_kernel_is_scikit_learns_svr_on_the_scaled_target(spec, overrides, backend):
    X, y = wave()
    reference = make_pipeline(StandardScaler(), SVR(C=10, tol=1e-8)).fit(X, (y - y.mean()) / y.std())
    model = Regressor(spec, overrides, backend=backend).fit(X, y)
    np.testing.assert_allclose(
        model.predict(X * 0.9), reference.predict(X * 0.9) * y.std() + y.mean(), atol=0.01
    )


@pytest.mark.parametrize("head", ["minimax-svm", "joint-svm"])
def test_the_spectral_heads_work_behind_any_encoder(head, backend):
    X, new, y, truth = wine()
    model = Classifier({"encoders": ["standardize"], "head": head}, backend=backend)
    assert model.fit(np.c_[X, 0 * y], y).score(np.c_[new, 0 * truth], truth) > 0.9


@pytest.mark.parametrize(
    ("n_rows", "solver", "limit"), [(400, "barrier", "300 rows"), (80, "scs", "60 rows")]
)
def test_the_nuclear_norm_states_its_size_limit(n_rows, solver, limit):
    with pytest.raises(TooLargeError, match=f"{limit}.*{n_rows}"):
        report("voaskf", *blobs(n_rows), norm="nuclear", nuclear_solver=solver)


def test_svc_with_many_classes_is_scikit_learns():
    X, y = make_blobs(200, 5, centers=50, cluster_std=3, random_state=0)
    model = Classifier("svc", EXACT | {"calibrate": False, "encoders": [], "head.kernel.gamma": 0.02}).fit(
        X, y
    )
    reference = SVC(C=10, gamma=0.02, tol=1e-8, decision_function_shape="ovo").fit(X, y)
    np.testing.assert_allclose(model.explain(X).scores, -reference.decision_function(X), atol=1e-4)
    assert model.report_["n_support"] == len(reference.support_)
