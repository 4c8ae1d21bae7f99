import numpy as np
import pandas as pd
from scipy.optimize import minimize

from spanfuse import Survival


def test_without_a_penalty_the_hazard_ratios_maximise_the_partial_likelihood():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    time, event = rng.exponential(np.exp(-X @ [1, -0.5, 0])), rng.random(80) < 0.7

    def loss(weights):
        risk = X @ weights
        return np.sum(event * (np.log((time[:, None] <= time) @ np.exp(risk)) - risk))

    model = Survival({"head": {"use": "convex", "penalties": []}}, random_state=0)
    model.fit(X, pd.DataFrame({"time": time, "event": event}))
    np.testing.assert_allclose(
        model.coefficients().to_numpy()[:, 0], minimize(loss, np.zeros(3)).x, atol=1e-4
    )
