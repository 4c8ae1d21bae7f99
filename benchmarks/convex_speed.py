"""Paths of sparse models on 300 x 20,000, beside skglm and scikit-learn at an equal objective."""

import warnings
from functools import partial

import numpy as np
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression, lasso_path

from common import median_seconds, print_table, start, verdict
from spanfuse import Classifier, Views
from spanfuse.api import Context, Design
from spanfuse.problems import Coefficients, LinearFit
from spanfuse.specs.build import load_backend
from spanfuse_plugins.objectives.group import Group
from spanfuse_plugins.objectives.losses import Logistic, Squared
from spanfuse_plugins.objectives.penalties import L1
from spanfuse_plugins.solvers.proximal.solver import Proximal

FRACTIONS, GROUP_SIZE = np.geomspace(1, 0.01, 20), 10
# A solver's time counts at the loosest tolerance that leaves every objective within this of the best found.
EXCESS, TOLERANCES = 1e-6, 10.0 ** -np.arange(2, 11)


def data(width):
    """Neighbouring columns have a correlation of 0.6, and 30 columns in three groups carry the signal."""
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((width, 300))
    for at in range(1, width):
        rows[at] = 0.6 * rows[at - 1] + 0.8 * rows[at]
    rows = (rows - rows.mean(axis=1, keepdims=True)).T
    signal = rows[:, np.r_[0:10, 500:510, 1000:1010]] @ rng.standard_normal(30)
    return rows, signal + signal.std() / 3 * rng.standard_normal(300)


def stated(case, rows, y):
    groups = {str(at): list(range(at, at + GROUP_SIZE)) for at in range(0, rows.shape[1], GROUP_SIZE)}
    penalty = Group(by=groups, weights="equal") if case == "group lasso" else L1()
    loss, targets = (Logistic(), np.sign(y)) if case == "sparse logistic" else (Squared(), y - y.mean())

    def problem():
        design = Design(rows, np.full(len(y), 1 / len(y)), {"view": np.full(rows.shape[1], "X")})
        return LinearFit(design, targets[:, None], loss, (penalty,))

    return problem


def ours(problem, tol):
    solver = Proximal(tol=tol)
    whole, ctx, solution, points = problem(), Context(load_backend("numpy")), None, []
    for fraction in FRACTIONS:
        solution = solver.solve(whole.along(fraction), ctx, solution)
        points.append((solution.point.weights, solution.point.bias))
    return points


def along(model, setting, values, rows, y):
    points = []
    for value in values:
        setattr(model, setting, value)
        model.fit(rows, y)
        points.append((model.coef_.copy(), np.copy(model.intercept_)))
    return points


def peers(case, rows, y, strengths):
    import skglm

    def by_skglm(tol):
        options = {"tol": tol, "warm_start": True}
        if case == "lasso":
            weights = skglm.Lasso(fit_intercept=False, **options).path(rows, y, strengths)[1]
            return [(one, 0.0) for one in weights.T]
        model = (
            skglm.GroupLasso(GROUP_SIZE, fit_intercept=False, **options)
            if case == "group lasso"
            else skglm.SparseLogisticRegression(**options)
        )
        return along(model, "alpha", strengths, rows, y)

    def by_sklearn(tol):
        if case == "lasso":
            return [
                (one, 0.0) for one in lasso_path(rows, y, alphas=strengths, tol=tol, max_iter=100_000)[1].T
            ]
        # A large constant column, since liblinear penalises its weight.
        model = LogisticRegression(
            l1_ratio=1, solver="liblinear", tol=tol, intercept_scaling=1000, max_iter=100
        )
        return along(model, "C", 1 / (len(y) * strengths), rows, y)

    return {"skglm": by_skglm} | ({} if case == "group lasso" else {"scikit-learn": by_sklearn})


def compared(case):
    rows, y = data(20_000)
    problem = stated(case, rows, y)
    whole = problem()
    steps = [whole.along(fraction) for fraction in FRACTIONS]

    def objectives(points):
        pairs = zip(steps, points, strict=True)
        return np.array(
            [step.objective(Coefficients(np.reshape(w, (-1, 1)), np.ravel(b))) for step, (w, b) in pairs]
        )

    best = objectives(ours(problem, 1e-10))
    strengths = np.array([step.penalties[0].strength for step in steps])
    solvers, jobs = {"ours": partial(ours, problem)} | peers(case, rows, whole.targets[:, 0], strengths), {}
    for name, solver in solvers.items():
        for tol in TOLERANCES:
            excess = objectives(solver(tol)) / best - 1
            assert excess.min() > -1e-9, "a peer found a lower objective"
            if excess.max() <= EXCESS or (name == "scikit-learn" and case != "lasso" and tol <= 1e-4):
                break
        jobs[name] = partial(solver, tol)
    seconds = dict(zip(jobs, median_seconds(*jobs.values(), repeats=3), strict=True))
    ratio = seconds.pop("ours") / min(seconds.values())
    return [
        case,
        ratio * min(seconds.values()),
        seconds["skglm"],
        seconds.get("scikit-learn", ""),
        ratio,
        verdict(ratio <= 1),
    ]


def print_askf():
    rows, y = (part[:150] for part in load_wine(return_X_y=True))
    views = Views(a=rows[:, :4], b=rows[:, 4:8], c=rows[:, 8:])
    table = []
    for C in (1, "auto"):
        models = [
            Classifier("askf", {"head.C": C, "head.solver": one, "calibrate": False})
            for one in ("clarabel", "smo")
        ]
        table.append([C, *median_seconds(*(partial(one.fit, views, y) for one in models), repeats=1)])
    print_table("Seconds for askf on 150 rows of three views", ["C", "clarabel", "smo"], table)


def main():
    start(__doc__, needs_data=False)
    warnings.simplefilter("ignore")
    cases = ("lasso", "sparse logistic", "group lasso")
    print_table(
        "Seconds for 20 strengths",
        ["path", "ours", "skglm", "scikit-learn", "ratio", "at most 1"],
        map(compared, cases),
    )
    rows = []
    for case in cases:
        narrow, wide = median_seconds(
            *(partial(ours, stated(case, *data(width)), 1e-7) for width in (10_000, 100_000)), repeats=3
        )
        rows.append([case, narrow, wide, wide / narrow, verdict(wide / narrow <= 12)])
    print_table("Ten times the columns", ["path", "10,000", "100,000", "ratio", "at most 12"], rows)
    print_askf()


if __name__ == "__main__":
    main()
