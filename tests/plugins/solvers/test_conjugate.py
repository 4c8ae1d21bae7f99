"""Conjugate gradients on the fusion's smooth dual, with cvxpy as referee."""

import numpy as np
import pytest

from samples import component
from spanfuse.problems import SpectralFusion, SquaredMargins
from spanfuse_plugins.solvers.margins import conjugate, smo


@pytest.fixture(autouse=True)
def at_any_size(monkeypatch):
    monkeypatch.setattr(smo, "_CONJUGATE_FROM", 0)


def fusion(p, n_groups, n_outputs, C=5):
    rng = np.random.default_rng(0)
    factor, targets = rng.normal(size=(25, 30)) / np.arange(1, 31), rng.normal(size=(25, n_outputs))
    cost = np.repeat(C * rng.uniform(0.5, 2, (25, 1)), n_outputs, axis=1)
    return SpectralFusion(factor, np.arange(30) % n_groups, p, SquaredMargins(targets, cost))


@pytest.mark.parametrize(
    ("p", "n_groups", "n_outputs"), [(2, 30, 1), (1.5, 30, 3), (4, 3, 2), (np.inf, 30, 1)]
)
def test_it_reaches_the_optimum_by_itself(p, n_groups, n_outputs, ctx, monkeypatch):
    monkeypatch.delattr(smo.Smo, "_alternate")
    problem = fusion(p, n_groups, n_outputs)
    point = smo.Smo(gap=1e-8).solve(problem, ctx).point
    best = component("solver", "clarabel").solve(problem, ctx).point
    assert problem.objective(point) == pytest.approx(problem.objective(best), rel=1e-6)
    np.testing.assert_allclose(problem.primal(point), problem.primal(best), atol=2e-3)
    np.testing.assert_allclose(point.coefficients.sum(axis=0), 0, atol=1e-10)


def test_alternation_finishes_what_the_steps_leave(ctx, monkeypatch):
    monkeypatch.setattr(conjugate, "_MOST_STEPS", 1)
    problem = fusion(2, 30, 2)
    point = smo.Smo(gap=1e-8).solve(problem, ctx).point
    assert problem.objective(point) == pytest.approx(problem.lower_bound(point), rel=2e-8)
