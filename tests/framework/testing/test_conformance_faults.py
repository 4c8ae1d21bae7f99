"""Each check fails a component that is right but for one fault."""

import random
import threading
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pytest

from samples import component
from spanfuse import Views
from spanfuse.api import (
    Code,
    Component,
    ConvexProblem,
    DenseTable,
    Encoder,
    Grid,
    Head,
    HeldOut,
    KernelMap,
    Map,
    Scorer,
    Solution,
    Solver,
    Statement,
    SummingHead,
    Sums,
)
from spanfuse.problems import Lasso, MarginDual, Trained, Training
from spanfuse.testing import check_component
from spanfuse_plugins.ahse import Plan


def fails(subject, check, cause, **options):
    """The checks before this one pass, since the kit stops at the first that does not."""
    with pytest.raises(AssertionError, match=f"fails the check '{check}'.*{cause}"):
        check_component(subject, **options)


def variant(base, **members):
    """A subclass of a right component, or of the built-in "kind name"."""
    base = type(component(*base.split())) if isinstance(base, str) else base
    return type("Faulty", (base,), {"__doc__": "Has a fault.", "__module__": __name__, **members})


def spoiled(base, method, spoil):
    """`spoil(result, *arguments)` stands in for what the method returns."""
    parent = variant(base)
    return variant(
        parent, **{method: lambda self, *given: spoil(getattr(parent, method)(self, *given), *given)}
    )


# Settings


class Plain(Component):
    """Of a kind that a plugin adds."""

    kind: ClassVar[str] = "flavour"
    name: ClassVar[str] = "plain"


class Undescribed(Plain):
    """Its setting has no docstring."""

    strength: float = 1.0


class Holder(Plain):
    """Holds anything."""

    held: Any = None
    """Whatever."""


class Locked(Plain):
    """Cannot travel."""

    _lock: Any = None

    def model_post_init(self, context):
        self._lock = threading.Lock()


@pytest.mark.parametrize(
    ("subject", "check", "cause"),
    [
        (variant(Component), "declarations", "no kind"),
        (variant(Plain, name=""), "declarations", "no name"),
        (variant(Encoder), "declarations", "lacks 'fit'"),
        (variant(Plain, tasks=frozenset({"regresion"})), "declarations", "Did you mean 'regression'"),
        (variant(Holder, search_space={"hold": [1]}), "declarations", "Did you mean 'held'"),
        (variant("encoder pca", accepts=frozenset({"text"})), "declarations", "`accepts` names 'text'"),
        (variant(Plain, __doc__=None), "descriptions", "no docstring"),
        (Undescribed, "descriptions", "'strength'"),
        (Holder(held={1, 2}), "json", "not JSON"),
        (Holder(held={1: 2}), "json", "`held` changes"),
        (Locked, "pickle", "lock"),
    ],
)
def test_faulty_settings(subject, check, cause):
    fails(subject, check, cause)


def test_a_failure_names_the_component_the_check_the_case_the_cause_and_the_remedy():
    with pytest.raises(AssertionError) as failure:
        check_component(spoiled("codebook one-hot", "design", lambda code, *_: Code(np.eye(3))))
    assert str(failure.value) == (
        "The codebook 'one-hot' fails the check 'output' with 2 classes: the code has 3 rows. "
        "Give each class one."
    )


# Encoders


@dataclass(frozen=True)
class Centred(Map):
    means: Any

    def shifted(self, values, mean, backend):
        return values - backend.asarray(mean)

    def transform(self, x, backend):
        return Views({k: DenseTable(self.shifted(x[k].dense(), self.means[k], backend)) for k in x.forms})


class Centre(Encoder):
    """Subtract the means."""

    name: ClassVar[str] = "centre"

    def mean(self, name, rows, y, ctx):
        return rows.mean(axis=0)

    def state(self, means):
        return Centred(means)

    def fit(self, x, y, ctx):
        fitted = self.state({k: self.mean(k, ctx.backend.to_numpy(x[k].dense()), y, ctx) for k in x.forms})
        return fitted, fitted.transform(x, ctx.backend)


def with_mean(mean, **members):
    return variant(Centre, mean=lambda self, *given: mean(*given), **members)


def with_map(name, **members):
    cls = dataclass(frozen=True)(type(name, (Centred,), {"__module__": __name__, **members}))
    return variant(Centre, state=lambda self, means: cls(means))


def pooled_mean(name, rows, y, ctx):
    unseen = ctx.backend.to_numpy(y.held_out.x[name].dense()) if y.held_out else rows[:0]
    return np.vstack([rows, unseen]).mean(axis=0)


def chosen_mean(name, rows, y, ctx):
    candidates = [rows.mean(axis=0), np.median(rows, axis=0)]
    if y.held_out is None:
        return candidates[0]
    unseen = ctx.backend.to_numpy(y.held_out.x[name].dense())
    return min(candidates, key=lambda centre: np.abs(unseen - centre).sum())


def torch_draw(*_):
    import torch

    return torch.rand(1).double().numpy()


def seeded_globally(*_):
    np.random.seed(0)  # noqa: NPY002
    return np.zeros(1)


def with_shared_state(self, means):
    SHARED.update(means)
    return Centred(SHARED)


def with_state_beside_the_fields(self, means):
    fitted = Scaled(means)
    object.__setattr__(fitted, "scale", 2.0)
    return fitted


def with_a_new_class(self, means):
    @dataclass(frozen=True)
    class Fresh(Centred):
        pass

    return Fresh(means)


SHARED = {}


@dataclass(frozen=True)
class Scaled(Centred):
    scale = 1.0

    def shifted(self, values, mean, backend):
        return self.scale * values


@dataclass
class Thawed(Map):
    def transform(self, x, backend):
        return x


def subtract_in_place(self, values, mean, backend):
    values -= backend.asarray(mean)
    return values


def validating(self):
    return True


ENCODERS = {
    "no pair": (spoiled(Centre, "fit", lambda result, *_: result[0]), "output", "not a pair"),
    "lost row": (
        spoiled(Centre, "fit", lambda result, *_: (result[0], result[1][1:])),
        "output",
        "47 rows for 48",
    ),
    "constant column": (
        with_mean(lambda name, rows, *_: np.where(rows.std(0) > 0, 0, np.inf)),
        "output",
        "NaN",
    ),
    "training rows as given": (
        spoiled(Centre, "fit", lambda got, x, *_: (got[0], x)),
        "training-rows",
        "transform",
    ),
    "targets in the training rows": (
        spoiled(
            Centre,
            "fit",
            lambda got, x, y, ctx: (
                got[0],
                Views(
                    {k: DenseTable(got[1][k].dense() + ctx.backend.asarray(y.values[:, :1])) for k in x.forms}
                ),
            ),
        ),
        "training-rows",
        "their own targets",
    ),
    "thawed": (variant(Centre, state=lambda self, means: Thawed()), "output", "not a frozen dataclass"),
    "nan": (with_mean(lambda *_: np.array(np.nan)), "output", "NaN"),
    "classes only": (
        with_mean(lambda name, rows, y, ctx: rows[y.labels < 1].mean(axis=0)),
        "output",
        "in regression.*TypeError",
    ),
    "undeclared view": (variant(Centre, gives=lambda self, forms: {"all": "table"}), "output", "gives"),
    "report": (with_map("Reporting", report=lambda self: {"a": {1}}), "output", "not JSON"),
    "sorts": (
        with_mean(lambda name, rows, *_: rows.sort() or np.zeros(1)),
        "inputs-unchanged",
        r"x\['first'\]",
    ),
    "reweighs": (
        with_mean(lambda name, rows, y, ctx: y.weight.fill(1) or np.zeros(1)),
        "inputs-unchanged",
        "y.weight",
    ),
    "in place": (with_map("InPlace", shifted=subtract_in_place), "inputs-unchanged", "copy"),
    "numpy draw": (with_mean(lambda *_: np.random.rand(1)), "global-random-state", "numpy.random"),  # noqa: NPY002
    "numpy seed": (with_mean(seeded_globally), "global-random-state", "numpy.random"),
    "python draw": (with_mean(lambda *_: np.array(random.random())), "global-random-state", "global random"),
    "torch draw": (with_mean(torch_draw), "global-random-state", "torch.random"),
    "unseeded": (with_mean(lambda *_: np.random.default_rng().random(1)), "determinism", "same seed"),
    "batch mean": (
        with_map("Batched", shifted=lambda self, rows, *_: rows - rows.mean(0)),
        "row-by-row",
        "smaller batches",
    ),
    "row order": (
        with_map("Ordered", shifted=lambda self, rows, *_: rows.cumsum(0)),
        "row-by-row",
        "reverse order",
    ),
    "shared": (variant(Centre, state=with_shared_state), "separate-fits", "after a second one"),
    "class a fit": (variant(Centre, state=with_a_new_class), "separate-fits", "Fresh anew"),
    "unsavable": (
        variant(Centre, state=lambda self, means: Centred({**means, "": len})),
        "save-and-load",
        "Cannot save",
    ),
    "beside fields": (variant(Centre, state=with_state_beside_the_fields), "save-and-load", "fields"),
    "leak": (with_mean(pooled_mean), "held-out", "other rows"),
    "declared leak": (with_mean(pooled_mean, needs_held_out=validating), "held-out", "a millionth"),
    "undeclared choice": (
        with_mean(lambda name, rows, y, ctx: np.array(float(len(y.held_out.y) if y.held_out else 0))),
        "held-out",
        "needs_held_out",
    ),
    "numpy only": (
        with_map("Hosted", shifted=lambda self, rows, mean, _: np.asarray(rows) - mean),
        "backends",
        "not an array of the backend 'torch'",
    ),
    "numpy method": (
        with_map("Copying", shifted=lambda self, rows, *_: rows.copy()),
        "backends",
        "'torch' it raised AttributeError",
    ),
    "other sums": (
        with_map("Biased", shifted=lambda self, rows, *_: rows + 0.1 * isinstance(rows, np.ndarray)),
        "backends",
        "instead of",
    ),
    "tensor state": (
        with_mean(lambda name, rows, y, ctx: ctx.backend.asarray(rows[0])),
        "backends",
        "Cannot save the Tensor",
    ),
    "uses targets": (
        with_mean(lambda name, rows, y, ctx: y.values[:, 0] @ rows, only_rescales=True),
        "only-rescales",
        "other targets",
    ),
    "own rows": (
        variant(spoiled(Centre, "fit", lambda result, x, *_: (result[0], x)), only_rescales=True),
        "only-rescales",
        "through transform",
    ),
}


@pytest.mark.sweep
@pytest.mark.parametrize(("subject", "check", "cause"), ENCODERS.values(), ids=ENCODERS)
def test_a_faulty_encoder(subject, check, cause):
    fails(subject, check, cause)


def test_a_check_that_is_skipped_does_not_run():
    check_component(with_mean(pooled_mean), skip=["held-out"])


@dataclass(frozen=True)
class Counted(Map):
    letters: str | None

    def transform(self, x, backend):
        texts = x["text"].items
        letters = self.letters or sorted(set("".join(texts)))
        counts = np.array([[text.count(letter) for letter in letters] for text in texts], dtype=float)
        return Views(text=DenseTable(backend.asarray(counts)))


class Count(Encoder):
    """Count letters."""

    name: ClassVar[str] = "count"
    accepts: ClassVar[frozenset[str]] = frozenset({"sequence"})

    def fit(self, x, y, ctx):
        fitted = Counted("".join(sorted(set("".join(x["text"].items)))))
        return fitted, fitted.transform(x, ctx.backend)


def test_an_encoder_of_text_is_tried_on_the_rows_given():
    rows = {"x": Views(text=["abc", "cab", "bca", "ab"] * 4), "y": list("xxyy") * 4}
    check_component(Count, **rows)
    fails(Count, "output", "as x= and y=")
    forgetful = spoiled(Count, "fit", lambda result, *_: (Counted(None), result[1]))
    fails(forgetful, "row-by-row", "shapes", x=Views(text=["a", "b"] * 8), y=[0, 1] * 8)


# Kernels and codebooks


@dataclass(frozen=True)
class Products(KernelMap):
    rows: Any
    fault: str

    def labels(self):
        return ["one", "two"] if self.fault == "labels" else ["one"]

    def matrices(self, view, backend):
        products = view.dense() @ backend.asarray(self.rows).T
        yield {
            "asymmetric": products + view.dense()[:, :1],
            "among themselves": view.dense() @ view.dense().T,
        }.get(self.fault, products)

    def diagonals(self, view, backend):
        yield backend.xp.sum(view.dense() ** 2, axis=1) + (self.fault == "diagonal")


def products(fault):
    return variant(
        "kernel linear", fit=lambda self, view, ctx: Products(ctx.backend.to_numpy(view.dense()), fault)
    )


@pytest.mark.parametrize(
    ("subject", "cause"),
    [
        (products("labels"), "2 labels, 1 matrices"),
        (products("asymmetric"), "symmetric"),
        (products("among themselves"), "against the training rows"),
        (products("diagonal"), "diagonals"),
        (
            variant(products(""), fit_landmarks=lambda self, view, _, ctx: self.fit(view, ctx)),
            "each landmark",
        ),
    ],
)
def test_a_faulty_kernel(subject, cause):
    fails(subject, "output", cause)


@dataclass(frozen=True)
class Forgetting(Code):
    def __post_init__(self):
        object.__setattr__(self, "matrix", 2 * self.matrix)


@pytest.mark.parametrize(
    ("design", "check", "cause"),
    [
        (lambda n, ctx, pilot: np.eye(n), "output", "instance of Code"),
        (lambda n, ctx, pilot: Code(np.ones((n, 2))), "output", "its own row"),
        (lambda n, ctx, pilot: Code(np.arange(1.0, n + 1)[:, None]), "output", "class 0 does not decode"),
        (lambda n, ctx, pilot: Code(np.eye(pilot().scores.shape[1])), "output", "pilot that gives None"),
        (lambda n, ctx, pilot: Code(np.eye(n) * np.random.default_rng().random()), "determinism", "seed"),
        (lambda n, ctx, pilot: Forgetting(np.eye(n)), "save-and-load", "after saving"),
        (lambda n, ctx, pilot: Code(np.eye(n) * ord(ctx.backend.name[0])), "backends", "'torch'"),
    ],
)
def test_a_faulty_codebook(design, check, cause):
    fails(variant("codebook one-hot", design=lambda self, *given: design(*given)), check, cause)


# Heads


@dataclass(frozen=True)
class Moments(Sums):
    gram: Any
    cross: Any

    def merged(self, other, ctx):
        return type(self)(self.gram + other.gram, self.cross + other.cross)

    def recoded(self, matrix):
        return replace(self, cross=self.cross @ matrix)


@dataclass(frozen=True)
class Averaged(Moments):
    def merged(self, other, ctx):
        return Averaged((self.gram + other.gram) / 2, (self.cross + other.cross) / 2)


@dataclass(frozen=True)
class NeverRecoded(Moments):
    def recoded(self, matrix):
        return self


@dataclass(frozen=True)
class Affine(Scorer):
    weights: Any
    kept: Any = None

    def scores(self, x, backend):
        weights = backend.asarray(self.weights)
        return x.table(backend).dense() @ weights[1:] + weights[0]

    def sums(self):
        return self.kept


@dataclass(frozen=True)
class FlatTerms(Affine):
    def terms(self, x, backend):
        return {"all": self.scores(x, backend)[:, 0]}


class Squares(SummingHead):
    """Ridge regression."""

    name: ClassVar[str] = "squares"
    search_space: ClassVar = {"ridge": {"low": 0.1, "high": 1000, "log": True}}

    ridge: float = 1.0
    """The penalty."""

    def summed(self, x, y, ctx):
        rows = np.c_[np.ones(len(y)), ctx.backend.to_numpy(x.table(ctx.backend).dense())]
        return Moments(rows.T * y.weight @ rows, rows.T * y.weight @ y.values)

    def solved(self, sums, earlier, ctx):
        return Affine(np.linalg.solve(sums.gram + self.ridge * np.eye(len(sums.gram)), sums.cross), sums)

    def fit(self, x, y, ctx):
        own = self.summed(x, y, ctx)
        every = own.merged(self.summed(y.held_out.x, y.held_out.y, ctx), ctx) if y.held_out else own
        return replace(self.solved(own, None, ctx), kept=every if ctx.keeps_sums else None)


def fitted_to_held_out_too(self, x, y, ctx):
    return self.solved(Squares.fit(self, x, y, replace(ctx, keeps_sums=True)).sums(), None, ctx)


def calibrated_on_held_out(self, x, y, ctx):
    """One factor, which is as much as a temperature takes from those rows."""
    scorer = Squares.fit(self, x, y, ctx)
    if y.held_out is None or ctx.keeps_sums:
        return scorer
    scores = ctx.backend.to_numpy(scorer.scores(y.held_out.x, ctx.backend))
    return Affine(scorer.weights * max(np.sum(scores * y.held_out.y.values) / np.sum(scores**2), 0.01))


def with_weights(spoil):
    return spoiled(
        Squares, "fit", lambda scorer, *given: replace(scorer, weights=spoil(scorer.weights, *given))
    )


def with_sums(cls):
    return spoiled(Squares, "summed", lambda sums, *_: cls(sums.gram, sums.cross))


def scoring_the_wrong_side(cls, heads, folds, ctx):
    return Head.sweep(heads, [replace(fold, unseen=fold.x) if fold.cut else fold for fold in folds], ctx)


def sweeping(variants_of):
    return variant(
        Squares, sweep=classmethod(lambda cls, heads, *given: Head.sweep(variants_of(heads), *given))
    )


def given_other(change):
    return variant(Squares, summed=lambda self, x, y, ctx: Squares.summed(self, x, change(y), ctx))


def one_hot_anyway(y):
    return replace(y, values=np.eye(3)[y.labels]) if y.values.shape[1] == 3 else y


HEADS = {
    "unweighted": (given_other(lambda y: replace(y, weight=np.ones(len(y)))), "weights", "y.weight"),
    "reads the labels": (given_other(one_hot_anyway), "learning", "y.values"),
    "no scorer": (spoiled(Squares, "fit", lambda scorer, *_: scorer.weights), "output", "instance of Scorer"),
    "one column": (
        with_weights(lambda weights, *_: weights[:, 0]),
        "output",
        r"shape \(24,\), not \(24, 3\)",
    ),
    "ignores code": (
        spoiled(Squares, "fit", lambda _, x, y, ctx: Affine(np.ones((26, len(y.code.matrix))))),
        "output",
        "a code of one column",
    ),
    "terms": (
        spoiled(Squares, "fit", lambda scorer, *_: FlatTerms(scorer.weights)),
        "output",
        "the term 'all'",
    ),
    "needs rows": (
        variant(with_weights(lambda weights, x, y, _: y.held_out.x and weights), needs_held_out=validating),
        "output",
        "no rows held out",
    ),
    "leak": (variant(Squares, fit=fitted_to_held_out_too), "held-out", "other rows"),
    "declared leak": (
        variant(Squares, fit=fitted_to_held_out_too, needs_held_out=validating),
        "held-out",
        "contradict",
    ),
    "declared leak in regression": (
        variant(
            Squares, fit=fitted_to_held_out_too, needs_held_out=validating, tasks=frozenset({"regression"})
        ),
        "held-out",
        "contradict",
    ),
    "negated": (with_weights(lambda weights, *_: -weights), "learning", "skill is -"),
    "constant": (with_weights(lambda weights, *_: 0 * weights), "learning", "skill is 0.00"),
    "sweeps the first": (sweeping(lambda heads: heads[:1] * len(heads)), "sweep", "variant 1"),
    "sweeps a cut wrongly": (
        variant(Squares, sweep=classmethod(scoring_the_wrong_side)),
        "sweep",
        "with a `cut`",
    ),
    "sweeps too few": (sweeping(lambda heads: heads[:1]), "sweep", "only one of the two"),
    "keeps no sums": (
        spoiled(Squares, "fit", lambda scorer, *_: Affine(scorer.weights)),
        "sums",
        "instance of Sums",
    ),
    "solves otherwise": (with_weights(lambda weights, *_: 0.9 * weights), "sums", "the same rows"),
    "averages": (with_sums(Averaged), "sums", "merged sums"),
    "never recodes": (with_sums(NeverRecoded), "sums", "recoded sums"),
    "drops held-out": (
        variant(Squares, fit=lambda self, x, y, ctx: self.solved(self.summed(x, y, ctx), None, ctx)),
        "sums",
        "partial_fit loses",
    ),
}


@pytest.mark.sweep
@pytest.mark.parametrize(("subject", "check", "cause"), HEADS.values(), ids=HEADS)
def test_a_faulty_head(subject, check, cause):
    fails(subject, check, cause)


# Solvers


@dataclass(frozen=True)
class Nearest(ConvexProblem):
    """To `aim`, with no entry above 1."""

    aim: Any

    def objective(self, point):
        return float(np.sum((point - self.aim) ** 2))

    def state(self):
        import cvxpy as cp

        point = cp.Variable(len(self.aim))
        return Statement(
            cp.Problem(cp.Minimize(cp.sum_squares(point - self.aim)), [point <= 1]), lambda: point.value
        )


class Undecorated(ConvexProblem):
    """Not a dataclass."""

    objective, state = Nearest.objective, Nearest.state

    def __init__(self, aim):
        self.aim = aim


class Clip(Solver):
    """Exact."""

    name: ClassVar[str] = "clip"
    solves: ClassVar[tuple[type, ...]] = (Nearest,)

    def solve(self, problem, ctx, start=None):
        return Solution(problem.aim.clip(max=1))


AIM = np.array([2.0, 0.5, -1.0, 1.5])


def solving(solve, solves=Nearest):
    return variant(
        Clip, solves=(solves,), solve=lambda self, problem, ctx, start=None: solve(problem, ctx, start)
    )


def reusing_the_start(problem, ctx, start):
    if start:
        start.point[:] = 0
    return Solution(problem.aim.clip(max=1))


SOLVERS = {
    "declares nothing": (variant(Clip, solves=()), "output", "`solves`"),
    "bare point": (solving(lambda problem, *_: problem.aim), "output", "instance of Solution"),
    "diverges": (solving(lambda problem, *_: Solution(problem.aim * np.nan)), "output", "SolverError"),
    "in place": (
        solving(lambda problem, *_: Solution(problem.aim.clip(max=1, out=problem.aim))),
        "inputs-unchanged",
        "problem.aim",
    ),
    "shape": (solving(lambda problem, *_: Solution(problem.aim[:, None])), "optimum", "shape"),
    "stops short": (
        solving(lambda problem, *_: Solution(problem.aim.clip(max=0.99))),
        "optimum",
        "cvxpy's optimum 1.25",
    ),
    "unconstrained": (solving(lambda problem, *_: Solution(problem.aim)), "optimum", "infeasible"),
    # Mirrored about the aim, it has exactly the optimal value.
    "mirrored": (
        solving(lambda problem, *_: Solution(2 * problem.aim - problem.aim.clip(max=1))),
        "optimum",
        "infeasible, by 2",
    ),
    "spoils the start": (solving(reusing_the_start), "warm-start", "in the start"),
    "by backend": (
        solving(lambda problem, ctx, _: Solution(problem.aim.clip(max=float(ctx.backend.name == "numpy")))),
        "backends",
        "'torch', the objective",
    ),
    "tensor": (
        solving(lambda problem, ctx, _: Solution(ctx.backend.asarray(problem.aim.clip(max=1)))),
        "backends",
        "to_numpy",
    ),
    "returns the start": (
        solving(lambda problem, ctx, start: start or component("solver", "fista").solve(problem, ctx), Lasso),
        "warm-start",
        "from a warm start",
    ),
    "does not train": (
        solving(lambda problem, *_: Solution(Trained(problem.start, {})), Training),
        "optimum",
        "the loss went from",
    ),
}


@pytest.mark.sweep
@pytest.mark.parametrize(("subject", "check", "cause"), SOLVERS.values(), ids=SOLVERS)
def test_a_faulty_solver(subject, check, cause):
    fails(subject, check, cause, problems=[Nearest(AIM)])
    np.testing.assert_array_equal(AIM, [2, 0.5, -1, 1.5])


def test_a_solver_of_its_own_problems_is_tried_on_those_given_to_the_tolerance_given():
    fails(Clip, "output", r"no Nearest to try it on. Pass one in problems=")
    check_component(Clip, problems=[Nearest(AIM)])
    check_component(SOLVERS["stops short"][0], problems=[Nearest(AIM)], tolerance=0.05)


def test_a_problem_that_is_no_dataclass_is_watched_too():
    subject = variant(SOLVERS["in place"][0], solves=(Undecorated,))
    fails(subject, "inputs-unchanged", "aim", problems=[Undecorated(AIM)])


def test_feasibility_is_checked_where_the_point_is_not_a_variable_of_the_statement():
    def solve(problem, ctx, start):
        point = component("solver", "clarabel").solve(problem, ctx).point
        return Solution(point + 0.1 * hasattr(problem.margins, "labels"))

    others = ["inputs-unchanged", "global-random-state", "determinism"]
    fails(solving(solve, MarginDual), "optimum", "coupled classes: the point is infeasible, by", skip=others)


# The smaller kinds


def lenient_cholesky(self, matrix):
    return np.linalg.cholesky(matrix) if np.linalg.eigvalsh(matrix)[0] > 0 else matrix


def asks_for_absent_rows(self, y, training, held_out):
    return float(np.mean(held_out()))


SMALL = {
    "ranker shape": (
        spoiled("ranker forest", "importance", lambda found, *_: found[1:])(trees=1),
        "output",
        "each column",
    ),
    "ranker sign": (
        spoiled("ranker forest", "importance", lambda found, *_: found - 1)(trees=1),
        "output",
        "below 0",
    ),
    "ranker blind": (
        variant("ranker forest", importance=lambda self, columns, *_: np.ones(columns.shape[1])),
        "learning",
        "noise",
    ),
    "ranker leak": (
        variant(
            "ranker forest",
            importance=lambda self, columns, y, _: np.full(
                columns.shape[1], (y.held_out or HeldOut(None, y)).y.weight.sum()
            ),
        ),
        "held-out",
        "other rows",
    ),
    "schedule list": (
        spoiled("schedule fixed", "plan", lambda plan, *_: plan.widths),
        "output",
        "must return a Plan",
    ),
    "schedule zero": (
        variant("schedule fixed", plan=lambda self, n, *_: Plan([n // 2])),
        "output",
        r"widths \[0\]",
    ),
    "schedule long": (
        spoiled("schedule fixed", "plan", lambda plan, *_: Plan(2 * plan.widths)),
        "output",
        "1 to 5 widths",
    ),
    "schedule rehearses": (
        variant("schedule fixed", plan=lambda self, n, _, __, rehearse: rehearse([[n + 1]], 9, None)),
        "output",
        "rehearses",
    ),
    "aligner": (spoiled("aligner lasso", "align", lambda matrix, *_: matrix.T), "output", "shape"),
    "reweighter pair": (
        spoiled("reweighter adaboost", "update", lambda pair, *_: pair[0]),
        "output",
        "must return a pair",
    ),
    "reweighter zero": (
        variant(
            "reweighter adaboost",
            update=lambda self, scores, y, _: (np.abs(scores - y.values).sum(axis=1), None),
        ),
        "output",
        "weight above 0",
    ),
    "stopper array": (
        variant("stopper plateau", loss=lambda self, y, training, _: training()[:1, 0]),
        "output",
        "finite float",
    ),
    "stopper answer": (variant("stopper plateau", is_done=lambda self, losses: None), "output", "bool"),
    "stopper rows": (variant("stopper plateau", loss=asks_for_absent_rows), "output", "not there"),
    "stopper merit": (
        spoiled("stopper plateau", "loss", lambda loss, *_: loss and -loss),
        "learning",
        "lower for better",
    ),
    "pruner positions": (
        spoiled("pruner flame", "keep", lambda kept, *_: kept.astype(int)),
        "output",
        "a bool for each",
    ),
    "pruner all": (spoiled("pruner flame", "keep", lambda kept, *_: kept & False), "output", "every column"),
    "shift": (variant("shift cyclic", successors=lambda self, n: np.arange(n) + 1), "output", "from -1 to 0"),
    "sampler twice": (
        variant("sampler uniform", pick=lambda self, rows, y, size, ctx: ctx.rng().choice(len(y), size)),
        "output",
        "different rows",
    ),
    "sampler outside": (
        spoiled("sampler uniform", "pick", lambda picked, *_: picked + 1),
        "output",
        "the positions of",
    ),
    "interpolator": (
        spoiled("interpolator ridge", "interpolate", lambda matrix, *_: -matrix),
        "output",
        "misses",
    ),
    "upper factor": (
        spoiled("backend numpy", "cholesky", lambda lower, *_: lower.T),
        "output",
        "cholesky has",
    ),
    "lenient factor": (variant("backend numpy", cholesky=lenient_cholesky), "output", "LinAlgError"),
    "descending": (
        spoiled("backend numpy", "eigh", lambda pair, *_: (pair[0][::-1], pair[1][:, ::-1])),
        "output",
        "eigh, in its values",
    ),
    "never transposed": (
        variant(
            "backend numpy",
            solve_triangular=lambda self, lower, right, transposed=False: np.linalg.solve(lower, right),
        ),
        "output",
        "transposed",
    ),
    "precision": (
        spoiled("backend numpy", "gram", lambda gram, *_: gram.astype(float)),
        "output",
        "gram gives float64",
    ),
    "overwrites": (
        spoiled("backend numpy", "cholesky", lambda lower, matrix: np.copyto(matrix[0, 1:], 0) or lower),
        "inputs-unchanged",
        "triangle",
    ),
}


@pytest.mark.sweep
@pytest.mark.parametrize(("subject", "check", "cause"), SMALL.values(), ids=SMALL)
def test_a_faulty_component_of_a_smaller_kind(subject, check, cause):
    fails(subject, check, cause)


def reading(parts):
    return variant("reader numpy", read=lambda self, file: parts())


@pytest.mark.parametrize(
    ("subject", "check", "cause"),
    [
        (variant("reader numpy", suffixes=("npy",)), "recognition", "holds 'npy'"),
        (variant("reader numpy", recognises=lambda self, file: False), "recognition", "does not recognise"),
        (variant("reader numpy", recognises=lambda self, file: True), "recognition", "also claims"),
        (reading(lambda: np.eye(2)), "output", "instance of Mapping"),
        (reading(lambda: {"": [[1, 2]]}), "output", "is a list"),
        (reading(lambda: {"": Grid([(1, [1.5])])}), "output", "as text"),
        (reading(lambda: {"": np.random.default_rng().random(2)}), "determinism", "again"),
    ],
)
def test_a_faulty_reader(subject, check, cause, tmp_path):
    np.save(tmp_path / "rows.npy", np.eye(2))
    fails(subject, check, cause, files=[tmp_path / "rows.npy"])


@pytest.mark.sweep
@pytest.mark.parametrize(
    "subject",
    [
        Plain,
        Centre,
        with_mean(chosen_mean, needs_held_out=validating),
        products(""),
        sweeping(list),
        variant(Squares, fit=calibrated_on_held_out, needs_held_out=validating),
    ],
    ids=["settings", "encoder", "encoder that validates", "kernel", "head", "head that validates"],
)
def test_without_a_fault_they_pass(subject):
    check_component(subject)
