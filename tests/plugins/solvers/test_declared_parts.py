"""A solver that takes only some losses and penalties."""

import numpy as np
import pytest

from samples import blobs
from spanfuse import Classifier, Regressor
from spanfuse.api import SpecError, register
from spanfuse.runtime.registry import installed
from spanfuse.testing import check_component
from spanfuse_plugins.solvers.conic import Clarabel
from spanfuse_plugins.solvers.fastest import Fastest

X, Y = blobs(60)
SOLVED = []


class Narrow(Fastest):
    """For the lasso and its like."""

    name = "narrow"
    losses = ("squared", "poisson")
    penalties = ("l1",)

    def solve(self, problem, ctx, start=None):
        SOLVED.append((problem.loss.name, *(one.name for one in problem.penalties)))
        return Clarabel().solve(problem, ctx)


@pytest.fixture(autouse=True)
def narrow():
    register(Narrow)
    SOLVED.clear()
    yield
    installed.cache_clear()


def convex(solver="narrow", penalty="l1", **head):
    penalties = [{"use": penalty, "strength": 0.1}]
    return {"head": {"use": "convex", "penalties": penalties, "solver": solver, **head}, "calibrate": False}


@pytest.mark.parametrize(
    ("cls", "spec", "cause"),
    [
        (Regressor, convex(loss="huber"), "loss 'huber'. It takes: poisson, squared"),
        (Regressor, convex(penalty="l2"), "penalty 'l2'. It takes: l1"),
        (Classifier, convex(), "in classification.*loss 'logistic'"),
    ],
)
def test_a_spec_is_refused_before_the_data_is_read(cls, spec, cause):
    with pytest.raises(SpecError, match=cause):
        cls(spec).fit("no rows", Y)


def test_the_solver_auto_passes_over_it_where_it_does_not_apply():
    spec = convex({"use": "auto", "prefer": ["narrow"]})
    assert Regressor(spec).fit(X, X[:, 0]).report_["solver"] == "narrow"
    assert Classifier(spec).fit(X, Y).report_["solver"] == "proximal"


def test_a_selection_passes_over_its_member():
    spec = {"head": {"use": "select", "members": {"mine": convex(), "other": {"head": "ridge"}}}}
    assert "does not take the loss" in Classifier(spec).fit(X, Y).report_["left_out"]["mine"]
    assert not SOLVED
    assert not Regressor(spec).fit(X, X[:, 0] + np.sin(X[:, 1])).report_["left_out"]


@pytest.mark.slow
def test_the_kit_tests_just_what_it_declares():
    check_component(Narrow)
    assert set(SOLVED) == {("squared", "l1"), ("poisson", "l1")}
