"""The trials of encoders and kernels."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from spanfuse.api import Encoder, Kernel, KernelMap, Map, Objects, Proximity, Table, Target, Views
from spanfuse.testing.assertions import (
    REORDERED,
    REPEATED,
    Snapshot,
    copy_to_host,
    require,
    require_array,
    require_same,
    require_type,
)
from spanfuse.testing.cases import Case, Given, copy_onto, make_cases
from spanfuse.testing.fitting import FitTrial


class EncoderTrial(FitTrial[Encoder]):
    @classmethod
    def examples(cls, component: Encoder, given: Given) -> Iterator[tuple[str, Case]]:
        for label, case in make_cases(component, given, component.takes, component.views).items():
            yield label, _keep_views(case, _select_views(component, case))

    @classmethod
    def checks_of(cls, component: Encoder, given: Given) -> tuple[str, ...]:
        if component.only_rescales:
            return (*cls.checks, "only-rescales")
        return (*cls.checks, "training-rows", *["ignores-targets"] * component.ignores_targets)

    def fit(self, x: Views, y: Target) -> Any:
        """Return the fitted map and the encoded training rows."""
        result: Any = self.component.fit(x, y, self.ctx)
        is_pair = isinstance(result, tuple) and len(result) == 2
        remedy = "Return the fitted Map and the encoded training rows"
        require(is_pair, f"fit returns a {type(result).__name__}, not a pair", remedy)
        return result

    def call(self, x: Views, y: Target) -> Any:
        return self.fit(x, y)[0]

    def apply(self, fitted: Map, x: Views) -> Snapshot:
        return self._read_views(fitted.transform(x, self.ctx.backend), len(x), "transform")

    def verify(self, result: Any) -> None:
        case, backend, training = self.example, self.ctx.backend, self.fit(**self.arguments())[1]
        self.verify_state(result, Map)
        self._read_views(training, len(case.x), "fit")
        self.observe(result)
        forms, remedy = dict(self.component.gives(case.x.forms)), "Say in gives() which views come out"
        require(training.forms == forms, f"fit gives {training.forms}, and gives() declares {forms}", remedy)
        both = training, result.transform(copy_onto(case.new, backend), backend)
        first, second = ([(name, view.form, view.shape[1]) for name, view in x.items()] for x in both)
        remedy = "Give new rows the same views and columns as the training rows"
        require(first == second, f"fit gives the views and widths {first}, and transform {second}", remedy)

    def _require_alike(self, expected: Snapshot, found: Snapshot, tolerance: float) -> None:
        # Libraries disagree on the signs of eigenvectors, which leaves the rows' inner products alone.
        def multiply(outputs: Snapshot) -> Snapshot:
            return {
                f"the Gram matrix of {path}": values @ values.T if values.dtype.kind == "f" else values
                for path, values in outputs.items()
            }

        super()._require_alike(multiply(expected), multiply(found), tolerance)

    def check_ignores_targets(self, remedy: str = "Set ignores_targets = False") -> None:
        lie = self.example.lie
        misled = self.vary(y=lie.take(np.arange(len(lie))[::-1]))
        require_same(self.outcome(), misled.outcome(), REPEATED, "with other targets", remedy)

    def check_only_rescales(self) -> None:
        self.check_ignores_targets(remedy := "Set only_rescales = False, or a search leaks between folds")
        self._require_training_rows_alike(REORDERED, remedy)

    def check_training_rows(self) -> None:
        self._require_training_rows_alike(
            self.given.tolerance,
            "Return them in order, encoded as transform would and with nothing of their own targets. If they "
            "differ on purpose, as out-of-fold encodings do, skip this check",
        )

    def _require_training_rows_alike(self, tolerance: float, remedy: str) -> None:
        (fitted, training), x = self.fit(**self.arguments()), self.example.x
        expected, found = self._read_views(training, len(x), "fit"), self.apply_to_copy(fitted, x)
        require_same(expected, found, tolerance, "when the training rows go through transform", remedy)

    def _read_views(self, x: Any, n_rows: int, source: str) -> Snapshot:
        """Return each view's values, which must be well formed."""
        require_type(x, Views, f"the rows from {source}")
        require(len(x) == n_rows, f"{source} gives {len(x)} rows for {n_rows}", "Give one row for each")
        found = {}
        for name, view in x.items():
            key, what = f"the view {name!r}", f"the view {name!r} from {source}"
            if isinstance(view, Objects):
                found[key] = np.array([repr(item) for item in view.items])
                continue
            remedy = "Wrap a table in DenseTable, and pairwise values in Proximity"
            require(isinstance(view, Table | Proximity), f"{what} is a bare matrix", remedy)
            values = view.dense() if isinstance(view, Table) else view.values
            found[key] = copy_to_host(values, self.ctx.backend, what)
            require_array(found[key], view.shape, what, "a matrix of floats of the view's shape", "f")
            for fact, by_column in getattr(view, "facts", {}).items():
                shape, remedy = np.shape(by_column), f"Give it one value for each of {view.shape[1]} columns"
                require(shape == view.shape[1:], f"the fact {fact!r} of {key} has the shape {shape}", remedy)
        return found


class KernelTrial(FitTrial[Kernel]):
    """Each of its examples has one view."""

    checks = tuple(check for check in FitTrial.checks if check != "held-out")

    @classmethod
    def examples(cls, component: Kernel, given: Given) -> Iterator[tuple[str, Case]]:
        case, *_ = make_cases(component, given, component.takes, component.views).values()
        for name in _select_views(component, case):
            yield f"on the view {name!r}", _keep_views(case, [name])

    def call(self, x: Views, y: Target) -> Any:
        return self.component.fit(x[x.keys()[0]], self.ctx)

    def apply(self, fitted: KernelMap, x: Views) -> Snapshot:
        return {
            f"{what} {at}": copy_to_host(values, self.ctx.backend, f"{what} {at}")
            for what, method in (("matrix", fitted.matrices), ("diagonal", fitted.diagonals))
            for at, values in enumerate(method(x[x.keys()[0]], self.ctx.backend))
        }

    def verify(self, result: Any) -> None:
        self.verify_state(result, KernelMap)
        x, backend, n_kernels = self.arguments()["x"], self.ctx.backend, self.component.n_matrices()
        training, new = self.apply(result, x), self.observe(result)
        n_labels, n_matrices = len(result.labels()), sum(path.startswith("matrix") for path in new)
        require(
            n_labels == n_matrices == len(new) - n_matrices == n_kernels,
            f"it gives {n_labels} labels, {n_matrices} matrices and {len(new) - n_matrices} diagonals",
            f"Give one of each for every kernel, of which n_matrices() declares {n_kernels}",
        )
        for matrix, diagonal in ((f"matrix {at}", f"diagonal {at}") for at in range(n_kernels)):
            for found, n_rows in ((new, len(self.example.new)), (training, len(x))):
                require_array(found[matrix], (n_rows, len(x)), matrix, "the rows against the training rows")
                require_array(found[diagonal], (n_rows,), diagonal, "each row against itself")
            square, remedy = training[matrix], "Make it symmetric"
            require_same({matrix: square}, {matrix: square.T}, REORDERED, "once it is transposed", remedy)
            expected, remedy = {diagonal: square.diagonal()}, "Make diagonals() agree with matrices()"
            require_same(expected, {diagonal: training[diagonal]}, REORDERED, "beside the matrix", remedy)
        if isinstance(view := x[x.keys()[0]], Table):
            for values in self.component.fit_landmarks(view, view[:3], self.ctx).matrices(view, backend):
                what = "the matrix after fit_landmarks"
                require_array(backend.to_numpy(values), (len(x), 3), what, "a column for each landmark")


def _select_views(component: Encoder | Kernel, case: Case) -> list[str]:
    names, remedy = component.select(case.x.forms), "List their forms in `accepts`, or pass other rows as x="
    require(names, f"it takes none of the views {case.x.forms}", remedy)
    return names


def _keep_views(case: Case, names: list[str]) -> Case:
    # As in a spec, the held-out rows keep all their views.
    return replace(case, x=case.x.only(names), new=case.new.only(names))
