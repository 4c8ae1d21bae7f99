"""Cox's loss and its solvers, against the partial likelihood written out term by term."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from samples import lifetimes
from spanfuse import Survival, Views

X, Y = lifetimes(60)
WEIGHT = np.random.default_rng(0).uniform(0.5, 2, 60)
STRATIFIED = Y.assign(stratum=np.arange(60) % 2)


def cox(penalties=(), solver="auto", **loss):
    head = {"use": "convex", "loss": {"use": "cox", **loss}, "penalties": list(penalties), "solver": solver}
    return Survival({"head": head, "calibrate": False})


def written_out(beta, y, weight, ties):
    risk, total = X @ beta, 0.0
    for (time, stratum), _ in y[y.event].groupby(["time", "stratum"]):
        dying = (y.event & (y.time == time) & (y.stratum == stratum)).to_numpy()
        at_risk = ((y.time >= time) & (y.stratum == stratum)).to_numpy()
        total -= weight[dying] @ risk[dying]
        for gone in np.arange(dying.sum()) / dying.sum() * (ties == "efron"):
            total += weight[dying].mean() * np.log((weight * (at_risk - gone * dying)) @ np.exp(risk))
    return total / weight.sum()


@pytest.mark.sweep
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_an_unpenalised_fit_maximises_the_partial_likelihood_with_ties_weights_and_strata(ties):
    best = minimize(written_out, np.zeros(4), (STRATIFIED, WEIGHT, ties), tol=1e-7)
    for solver in ("proximal", "clarabel"):
        model = cox(solver=solver, ties=ties).fit(X, STRATIFIED, WEIGHT)
        assert_allclose(model.coefficients()["coefficient"], best.x, atol=2e-3)


def test_the_leukaemia_trial_gives_the_published_hazard_ratios():
    """Freireich et al. 1963. Cox's paper has 1.65 under the exact rule; textbooks have these two."""
    placebo = [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23]
    relapsed, censored = [6, 6, 6, 7, 10, 13, 16, 22, 23], [6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35]
    y = pd.DataFrame({"time": placebo + relapsed + censored, "event": np.arange(42) < 30})
    for ties, published in (("efron", 1.5721), ("breslow", 1.5092)):
        model = cox(ties=ties).fit(1.0 * (np.arange(42) < 21)[:, None], y)
        assert model.coefficients().iloc[0, 0] == pytest.approx(published, abs=1e-4)


@pytest.mark.parametrize("penalty", ["l1", "spectral"])
def test_the_fast_solver_reaches_clarabels_optimum(penalty):
    penalties = [{"use": penalty, "strength": 0.05}]
    fast, exact = (cox(penalties, solver).fit(X, Y).report_ for solver in ("proximal", "clarabel"))
    assert fast["objective"] == pytest.approx(exact["objective"], rel=1e-5)


def test_a_clinical_view_can_go_unpenalised():
    views = Views(clinical=X[:, :2], genes=X[:, 2:])
    both = cox([{"use": "l1", "strength": 10, "views": "genes"}]).fit(views, Y).coefficients()
    assert_allclose(both.loc["clinical"], cox().fit(X[:, :2], Y).coefficients(), atol=1e-5)
    assert not both.loc["genes"].to_numpy().any()


def test_uncalibrated_curves_are_breslows():
    model, times = cox(ties="breslow").fit(X, STRATIFIED, WEIGHT), np.array([0, 3.5, 12, Y.time.max()])
    hazards, expected = np.exp(model.predict(X)), np.empty((60, 4))
    for row, stratum in enumerate(STRATIFIED.stratum):
        own = (STRATIFIED.stratum == stratum).to_numpy()
        cases = np.flatnonzero(own & Y.event)
        steps = [WEIGHT[at] / ((WEIGHT * hazards) @ (own & (Y.time >= Y.time[at]))) for at in cases]
        expected[row] = np.exp(-hazards[row] * (steps @ (Y.time.to_numpy()[cases, None] <= times)))
    assert_allclose(model.predict_survival_function(X, times, strata=STRATIFIED.stratum), expected)
