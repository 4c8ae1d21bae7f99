"""Every pairing of a loss and penalties that the fast solvers take, refereed by Clarabel."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from samples import component
from spanfuse import Regressor
from spanfuse.api import Context, Design
from spanfuse.problems import LinearFit
from spanfuse.runtime.registry import installed
from spanfuse.specs.build import load_backend

CTX = Context(load_backend("numpy"))
LOSSES = installed().names("loss")
PENALTIES = {name: [name] for name in installed().names("penalty")} | {
    "elastic net": ["l1", "l2"],
    "rows": [{"use": "group", "by": "row"}],
    "overlapping": [{"use": "group", "by": {"one": [0, 1, 2], "other": [2, 3, 4]}}],
    "sparse group": ["l1", "group", "l2"],
    "two groupings": ["group", {"use": "group", "by": "row"}],
    "agreement": ["l2", "agreement"],
    "cooperative": ["l1", "agreement"],
    "non-negative": ["l1", "non-negative"],
    "fused": ["fused", "l1"],
    "few eigenpairs": [{"use": "spectral", "p": 1}],
    "spectral views": [{"use": "spectral", "by": "view"}, "group"],
    "by view": [{"use": "l1", "views": ["a", "c"]}, {"use": "l2", "views": "b"}],
}


def problem_of(loss, penalties, n_rows=40, width=9, n_outputs=2):
    rng, loss = np.random.default_rng(0), component("loss", loss)
    rows = rng.normal(size=(n_rows, width)) + rng.normal(0.5, 1, (n_rows, 1))
    hidden, weight = rows[:, :3] + rng.normal(0, 0.7, (n_rows, 3)), rng.uniform(0.5, 1.5, n_rows)
    if loss.takes_signs:
        # Three classes, or two columns of a code that leaves some classes out.
        targets = (2 * np.eye(3) - 1 if n_outputs == 2 else np.array([[1.0, 0], [-1, 1], [0, -1]]))[
            hidden.argmax(1)
        ]
    elif "survival" in loss.tasks:
        targets = np.column_stack(
            [np.exp(-hidden[:, 0]).round(1), hidden[:, 1] < 1, weight, np.arange(n_rows) % 2]
        )
    else:
        targets = (1.0 * rng.poisson(np.exp(hidden / 2)) if loss.link == "log" else 5 * hidden + 30)[
            :, :n_outputs
        ]
    design = Design(rows, weight / weight.sum(), {"view": np.repeat(["a", "b", "c"], [3, width - 5, 2])})
    return LinearFit(design, targets, loss, tuple(component("penalty", one) for one in penalties))


def check_optimum(problem, solver="proximal", start=None, rel=2e-5):
    found = component("solver", solver).solve(problem, CTX, start)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        reference = component("solver", "clarabel").solve(problem, CTX).point
    assert problem.objective(found.point) == pytest.approx(problem.objective(reference), rel=rel)
    return found


@pytest.mark.sweep
@pytest.mark.parametrize("penalties", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_it_reaches_the_optimum(loss, penalties):
    check_optimum(problem_of(loss, PENALTIES[penalties]).along(0.1))


@pytest.mark.parametrize("penalties", ["l1", "l2", "group", "sparse group", "agreement", "by view"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
def test_it_does_with_more_columns_than_rows_along_a_path(loss, penalties):
    whole = problem_of(loss, PENALTIES[penalties], 20, 60, n_outputs=1)
    check_optimum(whole.along(0.02), start=check_optimum(whole.along(0.3)))


@pytest.mark.parametrize("penalties", ["sparse group", "nuclear"])
def test_it_does_without_a_bias(penalties):
    found = check_optimum(replace(problem_of("squared", PENALTIES[penalties]), intercept=False).along(0.1))
    assert not found.point.bias.any()


@pytest.mark.parametrize("loss", ["hinge", {"use": "pinball", "quantile": 0.8}, "epsilon-insensitive"])
def test_smo_takes_the_support_vector_losses_under_the_spectral_penalty(loss):
    problem, solver = problem_of(loss, ["spectral"]).along(0.03), component("solver", "auto")
    found = solver.solve(problem, CTX)
    excess = problem.objective(found.point) - problem.objective(check_optimum(problem).point)
    assert found.solver == "smo"
    assert -1e-5 <= excess <= found.optimality["gap"] + 1e-6 < 0.01 * problem.objective(found.point)


@pytest.mark.parametrize("penalties", ["l1", "group", "rows", "nuclear"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
def test_a_path_starts_where_the_first_weight_enters(loss, penalties):
    whole, solver = problem_of(loss, PENALTIES[penalties]), component("solver", "proximal")
    assert not solver.solve(whole.along(1.01), CTX).point.weights.any()
    assert solver.solve(whole.along(0.99), CTX).point.weights.any()


def test_stopping_early_is_said():
    with pytest.warns(ConvergenceWarning, match="residual"):
        component("solver", {"use": "proximal", "max_iter": 3}).solve(
            problem_of("huber", ["nuclear"]).along(0.01), CTX
        )


def test_near_copies_of_a_column_do_not_stall_a_lasso():
    rng = np.random.default_rng(0)
    bands = np.exp(-(((np.arange(300) - rng.uniform(0, 300, (8, 1))) / 60) ** 2))
    amounts = rng.normal(size=(25, 8)) * np.geomspace(1, 0.01, 8)
    rows = amounts @ bands + rng.normal(0, 1e-4, (25, 300))
    head = {
        "use": "convex",
        "penalties": ["l1"],
        "fraction": 0.005,
        "solver": {"use": "proximal", "max_iter": 600},
    }
    fast, slow = (
        Regressor({"head": head | own}).fit(rows, amounts[:, 5] * 100).report_
        for own in ({}, {"solver": "clarabel"})
    )
    assert fast["objective"] == pytest.approx(slow["objective"], rel=1e-6)
