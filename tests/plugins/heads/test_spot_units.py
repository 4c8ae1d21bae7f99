import numpy as np

from spanfuse import Regressor


def test_the_circuit_fits_alike_in_any_units_of_the_targets():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 3))
    Y, units = np.sin(X[:, :2]) + 0.1 * rng.normal(size=(120, 2)), np.array([1e-4, 1e3])
    head = {"use": "spot", "members": {"a": {"head": "ridge"}, "b": "svc"}, "compare": False}
    model = Regressor({"head": head, "hold_out_from": 0, "calibrate": False}, random_state=0)
    plain, scaled = (model.fit(X, target).predict(X) for target in (Y, Y * units))
    np.testing.assert_allclose(scaled / units, plain, atol=1e-6)
