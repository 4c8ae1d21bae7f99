"""The checks of encoders and kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Encoder, Kernel, KernelMap, Map, ViewReader
from spanfuse.data.forms import Objects, Proximity, Table
from spanfuse.data.views import Views
from spanfuse.testing.cases import Case, Given, cases, contradicted, placed
from spanfuse.testing.stages import StageTrial
from spanfuse.testing.trial import context
from spanfuse.testing.verdicts import (
    REORDERED,
    REPEATED,
    Snapshot,
    from_backend,
    require,
    require_array,
    require_same,
    require_type,
)


@dataclass(frozen=True)
class EncoderTrial(StageTrial[Encoder]):
    @classmethod
    def all_of(cls, component: Encoder, given: Given) -> Sequence[Self]:
        return [
            cls(component, given, _only(case, _selected(component, case)))
            for case in cases(component, given, component.takes, component.views)
        ]

    @classmethod
    def checks_of(cls, component: Encoder, given: Given) -> tuple[str, ...]:
        return (*cls.checks, "only-rescales") if component.only_rescales else (*cls.checks, "training-rows")

    def fitted(self, result: Any) -> Any:
        return result[0]

    def outputs(self, fitted: Map, x: Views, backend: Backend) -> Snapshot:
        return _values(fitted.transform(x, backend), len(x), backend, "transform")

    def verify(self, result: Any, ctx: Context) -> None:
        require(
            isinstance(result, tuple) and len(result) == 2,
            f"fit returns a {type(result).__name__}, not a pair",
            "Return the fitted Map and the encoded training rows",
        )
        (fitted, training), backend = result, ctx.backend
        self.verify_state(fitted, Map)
        _values(training, len(self.case.x), backend, "fit")
        new = fitted.transform(placed(self.case.new, backend), backend)
        _values(new, len(self.case.new), backend, "transform")
        declared = dict(self.component.gives(self.case.x.forms))
        require(
            training.forms == declared,
            f"fit gives the views {training.forms}, and gives() declares {declared}",
            "Override gives() to say which views come out",
        )
        layouts = [[(name, view.form, view.shape[1]) for name, view in x.items()] for x in (training, new)]
        require(
            layouts[0] == layouts[1],
            f"fit gives the views and widths {layouts[0]}, and transform {layouts[1]}",
            "Give new rows the same views and columns as the training rows",
        )

    def require_alike(self, expected: Snapshot, found: Snapshot, backend: Backend) -> None:
        # Libraries disagree on the signs of eigenvectors, which leaves the rows' inner products alone.
        def products(outputs: Snapshot) -> Snapshot:
            return {
                f"the Gram matrix of {path}": values @ values.T if values.dtype.kind == "f" else values
                for path, values in outputs.items()
            }

        super().require_alike(products(expected), products(found), backend)

    def check_only_rescales(self) -> None:
        case, remedy = self.case, "Set only_rescales = False, or a search leaks between folds"
        require_same(
            self.outcome(),
            replace(
                self, case=replace(case, y=contradicted(case.y).take(np.arange(len(case.y))[::-1]))
            ).outcome(),
            REPEATED,
            "with other targets",
            remedy,
        )
        self._require_training_rows_alike(REORDERED, remedy)

    def check_training_rows(self) -> None:
        self._require_training_rows_alike(
            self.given.tolerance,
            "Return them in order, encoded as transform would and with nothing of their own targets. If they "
            "differ on purpose, as out-of-fold encodings do, skip this check",
        )

    def _require_training_rows_alike(self, tolerance: float, remedy: str) -> None:
        ctx, case = context(), self.case
        fitted, training = self.run(ctx)
        require_same(
            _values(training, len(case.x), ctx.backend, "fit"),
            self.outputs(fitted, placed(case.x, ctx.backend), ctx.backend),
            tolerance,
            "when the training rows go through transform",
            remedy,
        )


@dataclass(frozen=True)
class KernelTrial(StageTrial[Kernel]):
    """Its case has one view."""

    checks = tuple(check for check in StageTrial.checks if check != "held-out")

    @classmethod
    def all_of(cls, component: Kernel, given: Given) -> Sequence[Self]:
        case = cases(component, given, component.takes, component.views)[0]
        return [
            cls(component, given, replace(_only(case, [name]), label=f"on the view {name!r}"))
            for name in _selected(component, case)
        ]

    def arguments(self, ctx: Context) -> dict[str, Any]:
        return {"view": _view(placed(self.case.x, ctx.backend)), "ctx": ctx}

    def outputs(self, fitted: KernelMap, x: Views, backend: Backend) -> Snapshot:
        return {
            f"{what} {at}": np.array(from_backend(values, backend, f"{what} {at}"))
            for what, method in (("matrix", fitted.matrices), ("diagonal", fitted.diagonals))
            for at, values in enumerate(method(_view(x), backend))
        }

    def verify(self, result: Any, ctx: Context) -> None:
        self.verify_state(result, KernelMap)
        x, backend, n_kernels = placed(self.case.x, ctx.backend), ctx.backend, self.component.n_matrices()
        training, new = self.outputs(result, x, backend), self.on_new_rows(result, backend)
        counts = [
            len(result.labels()),
            *(sum(path.startswith(w) for path in new) for w in ("matrix", "diag")),
        ]
        require(
            counts == [n_kernels] * 3,
            "it gives {} labels, {} matrices and {} diagonals, and n_matrices() is {}".format(
                *counts, n_kernels
            ),
            "Give one of each for every kernel",
        )
        for at in range(n_kernels):
            matrix, diagonal = f"matrix {at}", f"diagonal {at}"
            for found, n_rows in ((new, len(self.case.new)), (training, len(x))):
                require_array(found[matrix], (n_rows, len(x)), matrix, "the rows against the training rows")
                require_array(found[diagonal], (n_rows,), diagonal, "each row against itself")
            square = training[matrix]
            require_same(
                {matrix: square},
                {matrix: square.T},
                REORDERED,
                "transposed on the training rows",
                "Make it symmetric",
            )
            require_same(
                {diagonal: square.diagonal()},
                {diagonal: training[diagonal]},
                REORDERED,
                "beside the diagonal of the training matrix",
                "Make diagonals() agree with matrices()",
            )
        if isinstance(view := _view(x), Table):
            tied = self.component.fit_landmarks(view, view[:3], ctx)
            for values in tied.matrices(view, backend):
                what = "the matrix after fit_landmarks"
                require_array(backend.to_numpy(values), (len(x), 3), what, "a column for each landmark")


def _view(x: Views) -> Any:
    return x[x.keys()[0]]


def _selected(component: ViewReader, case: Case) -> list[str]:
    names = component.select(case.x.forms)
    require(
        names,
        f"it takes none of the views {case.x.forms}",
        "List their forms in `accepts`, or pass other rows as x=",
    )
    return names


def _only(case: Case, names: list[str]) -> Case:
    # As in a spec, the held-out rows keep all their views.
    return replace(case, x=case.x.only(names), new=case.new.only(names))


def _values(x: Any, n_rows: int, backend: Backend, source: str) -> Snapshot:
    """Each view's values, which must be well formed."""
    require_type(x, Views, f"the rows from {source}")
    require(len(x) == n_rows, f"{source} gives {len(x)} rows for {n_rows}", "Give one row for each")
    found = {}
    for name, view in x.items():
        what = f"the view {name!r}"
        if isinstance(view, Objects):
            found[what] = np.array([repr(item) for item in view.items])
            continue
        require(
            isinstance(view, Table | Proximity),
            f"{what} from {source} is a bare array, or a matrix as users give it",
            "Wrap a table in DenseTable, and pairwise values in Proximity",
        )
        values = from_backend(view.dense() if isinstance(view, Table) else view.values, backend, what)
        require_array(
            values, view.shape, f"{what} from {source}", "a matrix of floats of the view's shape", "f"
        )
        for fact, by_column in getattr(view, "facts", {}).items():
            require(
                np.shape(by_column) == view.shape[1:],
                f"the fact {fact!r} of {what} has the shape {np.shape(by_column)}",
                f"Give it one value for each of the {view.shape[1]} columns",
            )
        found[what] = np.array(values)
    return found
