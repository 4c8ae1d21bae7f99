"""No default depends on the unit or the offset of a target."""

import numpy as np
import pytest

from spanfuse import Regressor, Views

rng = np.random.default_rng(0)
X = rng.normal(size=(70, 6))
Y = np.column_stack([X[:, :3] @ [1, 2, -1], X[:, 3] - X[:, 0]]) + 0.3 * rng.standard_t(3, size=(70, 2))
OLD, NEW = (Views(a=X[rows, :3], b=X[rows, 3:]) for rows in (slice(50), slice(50, None)))
QUICK = {"mlp": {"head.solver.epochs": 5, "calibrate": False}, "sparse": {"head.path": 4}}
QUICK["cooperative"] = QUICK["askf-logistic"] = QUICK["sparse"]


def assert_alike(spec, overrides, y, unit, offset):
    model = Regressor(spec, QUICK.get(spec, {}) | overrides, random_state=0)
    plain, moved = (model.fit(OLD, target[:50]).predict(NEW) for target in (y, y * unit + offset))
    assert (plain.std(axis=0) > 0.01).all()
    np.testing.assert_allclose((moved - offset) / unit, plain, atol=5e-3)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "spec", ["askf", "askf-large", "askf-logistic", "voaskf", "bls", "seed", "knn", "svc", "sparse"]
)
def test_a_shipped_spec(spec):
    assert_alike(spec, {}, Y[:, 0], 1e-4, 3.0)


@pytest.mark.sweep
@pytest.mark.parametrize("loss", ["squared", "huber", "pinball", "epsilon-insensitive"])
@pytest.mark.parametrize("spec", ["sparse", "cooperative", "askf-logistic", "mlp"])
def test_a_loss(spec, loss):
    assert_alike(spec, {"head.loss": loss}, Y[:, 0], 1e-4, 3.0)


@pytest.mark.parametrize("spec", ["sparse", "cooperative"])
def test_counts_in_another_unit(spec):
    assert_alike(spec, {"head.loss": "poisson"}, np.round(np.exp(Y[:, 0] / 3)), 1e3, 0.0)


@pytest.mark.parametrize("loss", ["squared", "huber"])
@pytest.mark.parametrize("spec", ["sparse", "mlp"])
def test_several_targets_each_in_its_own_unit(spec, loss):
    assert_alike(spec, {"head.loss": loss}, Y, np.array([1e-3, 1e3]), np.array([5.0, -5.0]))


def test_the_ridge_is_chosen_for_all_targets_alike():
    assert_alike("seed", {}, Y, np.array([1e-3, 1e3]), np.array([5.0, -5.0]))


def test_a_written_delta_is_in_the_targets_units():
    def predictions(loss):
        spec = {"head": {"use": "convex", "loss": loss, "penalties": []}}
        return Regressor(spec).fit(X, 1e-3 * Y[:, 0]).predict(X)

    design = np.column_stack([X, np.ones(len(X))])
    least_squares = design @ np.linalg.lstsq(design, 1e-3 * Y[:, 0])[0]
    # No error reaches a delta of 1, so that is least squares. Most exceed a tenth of the noise.
    np.testing.assert_allclose(predictions({"use": "huber", "delta": 1}), least_squares, atol=1e-8)
    assert np.abs(predictions({"use": "huber", "delta": 3e-5}) - least_squares).max() > 1e-5
