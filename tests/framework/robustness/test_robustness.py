import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier

from samples import blobs, digits, wave, wine
from spanfuse import Classifier, Regressor, Similarity, Views
from spanfuse.api import DataError, SpecError
from spanfuse.robustness import certify, fgsm, input_noise, masked_features, pgd, weight_noise
from spanfuse.robustness.attacks import attacked
from spanfuse.robustness.noise import with_weights
from spanfuse.robustness.trial import Trial

LINEAR = {"head": {"use": "ridge", "ridge": 0.1}}
X, Y = blobs(400, 2, spread=3)
PEER = RidgeClassifier(0.1 * 400).fit(X, Y)
SLOPE, MARGIN = PEER.coef_.ravel(), PEER.decision_function(X) * (2 * Y - 1)


@pytest.fixture(scope="module")
def linear():
    return Classifier(LINEAR, random_state=0).fit(X, Y)


@pytest.mark.parametrize(("kind", "dual"), [("max", 1), ("euclidean", 2)])
@pytest.mark.parametrize("attack", [fgsm, pgd])
def test_the_attacks_are_optimal_on_a_linear_model(linear, attack, kind, dual):
    radii = [0, 0.5, 1, 2]
    expected = [np.mean(radius * np.linalg.norm(SLOPE, dual) < MARGIN) for radius in radii]
    np.testing.assert_allclose(attack(linear, X, Y, radii, norm=kind), expected)


def test_input_noise_on_a_linear_model_follows_the_normal_law(linear):
    expected = [np.mean(MARGIN > 0), *(norm.cdf(MARGIN / (s * np.linalg.norm(SLOPE))).mean() for s in (2, 8))]
    np.testing.assert_allclose(input_noise(linear, X, Y, [0, 2, 8], repeats=30), expected, atol=0.015)


@pytest.mark.slow
def test_weight_noise_on_a_linear_model_follows_the_normal_law_and_leaves_it_whole(linear):
    before = linear.decision_function(X)
    spread = np.sqrt(2 * (np.sum(X**2, axis=1) + 1))
    found = weight_noise(linear, X, Y, [0, 0.05], repeats=300)
    np.testing.assert_allclose(
        found, [np.mean(MARGIN > 0), norm.cdf(MARGIN / (0.05 * spread)).mean()], atol=0.03
    )
    np.testing.assert_array_equal(linear.decision_function(X), before)


def test_masking_equals_the_mean_over_all_masks(linear):
    masks = np.array(list(np.ndindex(2, 2, 2, 2)))
    chances = np.where(masks, 0.3, 0.7).prod(axis=1)
    for fill, value in ((0.0, 0), (X.mean(axis=0), X.mean(axis=0))):
        expected = chances @ [PEER.score(np.where(mask, value, X), Y) for mask in masks]
        assert masked_features(linear, X, Y, 0.3, fill=fill, repeats=20) == pytest.approx(
            [expected], abs=0.015
        )


@pytest.mark.sweep
@pytest.mark.parametrize("spec", ["bls", "ahse", "askf"])
def test_pgd_stays_in_bounds_and_beats_fgsm_which_beats_noise(spec):
    rows, new, y, truth = digits(150)
    model, new, truth = (
        Classifier(spec, {"calibrate": False}, random_state=0).fit(rows, y),
        new[:60],
        truth[:60],
    )
    moved = attacked(Trial(model, new, truth), 1.5, 5, 0.75, "max", (0, 16))["X"]
    assert (np.abs(moved - new).max(), moved.min(), moved.max()) == (1.5, 0, 16)
    one_step = fgsm(model, new, truth, 1.5, clip=(0, 16))
    assert (
        pgd(model, new, truth, 1.5, steps=5, clip=(0, 16)) <= one_step < input_noise(model, new, truth, 1.5)
    )


def test_frames_text_labels_regression_and_mixed_views_are_taken():
    frame, labels = pd.DataFrame(X, columns=list("abcd")), np.array(["no", "yes"])[Y]
    mixed = Views(table=X[:100], k=Similarity(X[:100] @ X[:100].T))
    for model, rows, y in (
        (Classifier(LINEAR), frame, labels),
        (Regressor("bls", random_state=0), *wave()),
        (Classifier("svc"), mixed, labels[:100]),
    ):
        clean = model.fit(rows, y).score(rows, y)
        for trial in (input_noise, fgsm):
            first, last = trial(model, rows, y, [0, 5])
            assert first == pytest.approx(clean)
            assert last < clean


def test_the_certificate_of_a_linear_model_is_the_distance_to_its_boundary(linear):
    certificate = certify(linear, X)
    np.testing.assert_allclose(certificate.input_radius, np.abs(MARGIN) / np.linalg.norm(SLOPE), rtol=1e-6)
    np.testing.assert_array_equal(certificate.prediction, PEER.predict(X))
    assert certificate.min_distance == pytest.approx(1)


CERTIFIED = {
    "linear, one-vs-one": (LINEAR, {"codebook": "one-vs-one"}),
    "linear, dense": (LINEAR, {"codebook": "dense"}),
    "bls": ("bls", {}),
    "bls, tanh and image scale": (
        "bls",
        {"encoders.enhance.activation": "tanh", "encoders.0.scale": "image"},
    ),
    "ahse": ("ahse", {}),
    "ahse-paper": ("ahse-paper", {"head.members.seed.head.schedule": "linear"}),
    "patches": (LINEAR, {"encoders": [{"use": "patches", "filters": 4, "size": 3, "grid": 2}]}),
}


@pytest.mark.sweep
@pytest.mark.parametrize("case", CERTIFIED)
def test_no_certified_prediction_flips(case):
    rows, y = blobs(130, 4, n_columns=9, spread=4)
    spec, overrides = CERTIFIED[case]
    model, new = (
        Classifier(spec, overrides | {"calibrate": False}, random_state=0).fit(rows[:120], y[:120]),
        rows[120:],
    )
    certificate, rng = certify(model, new), np.random.default_rng(0)
    assert certificate.input_radius.min() > 0
    assert certificate.weight_radius.min() > 0
    head = model.explain(new).scores
    for at, predicted in enumerate(certificate.prediction[:, None]):
        trial, radius = Trial(model, new[[at]], predicted), 0.999 * certificate.input_radius[at]
        moved = attacked(trial, radius, 3, radius, "euclidean", None)["X"]
        assert model.predict(moved) == predicted
        assert np.linalg.norm(model.explain(moved).scores - head[at]) < certificate.slack[at]

        def shaken(weights, size=0.999 * certificate.weight_radius[at]):
            # Every singular value at the limit.
            left, _, right = np.linalg.svd(
                np.atleast_2d(rng.standard_normal(weights.shape)), full_matrices=False
            )
            return weights + size * (left @ right).reshape(weights.shape)

        assert trial.score_fit(with_weights(model._model.fitted, shaken)) == 1


def test_the_weight_radius_of_a_linear_model_is_attained(linear):
    radius, row = certify(linear, X[:1]).weight_radius[0], X[0]
    against = np.array([1, -1]) / np.sqrt(2) * np.sign(linear.decision_function(X[:1])[0])
    for factor, survives in ((0.99, 1), (1.01, 0)):

        def pushed(weights, size=factor * radius):
            return weights + size * (
                np.outer(row / np.linalg.norm(row), against) if weights.ndim == 2 else against
            )

        trial = Trial(linear, X[:1], linear.predict(X[:1]))
        assert trial.score_fit(with_weights(linear._model.fitted, pushed)) == survives


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda model: input_noise(model, X, Y, -1), DataError, "levels must be"),
        (lambda model: masked_features(model, X, Y, [0.5, 20]), DataError, "from 0 to 1"),
        (lambda model: input_noise(model, X, Y, 1, repeats=0), DataError, "repeats"),
        (lambda model: pgd(model, X, Y, 1, norm="l2"), DataError, "'max' or 'euclidean'"),
        (lambda model: pgd(model, X, Y, 1, clip=(0, 1)), DataError, "outside clip"),
        (lambda model: pgd(model, X, Y, levels=1, clip=16), DataError, "clip must be two numbers"),
        (lambda model: pgd(model, X, Y, 1, step_size=-1), DataError, "step_size must be a number above"),
        (lambda model: masked_features(model, X, Y, levels=1, fill="mean"), DataError, "fill must be"),
        (lambda model: fgsm(model, X, Y[:5], 1), DataError, "400 rows"),
        (lambda model: certify(PEER, X), SpecError, "not a RidgeClassifier"),
        (lambda model: certify(Classifier("bls"), X), NotFittedError, "not fitted"),
        (lambda model: certify(Regressor(LINEAR).fit(X, Y), X), SpecError, "needs a Classifier"),
        (lambda model: certify(Classifier().fit(*wine()[::2]), wine()[1]), SpecError, "no certificate"),
    ],
)
def test_bad_input_is_named(linear, call, error, message):
    with pytest.raises(error, match=message):
        call(linear)
