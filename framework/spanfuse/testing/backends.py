"""The trial of backends: each primitive against NumPy."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from unittest import SkipTest

import numpy as np

from spanfuse.api import Backend
from spanfuse.testing.assertions import Breach, forbid_errors, require, require_same
from spanfuse.testing.cases import Given
from spanfuse.testing.trial import Trial

# The primitives are handed only the lower triangle, and this stands in the upper one.
_RUBBISH = 99.0


class BackendTrial(Trial[Backend]):
    @classmethod
    def examples(cls, component: Backend, given: Given) -> Iterator[tuple[str, Any]]:
        if reason := component.absence():
            raise SkipTest(f"The backend {component.name!r} cannot run here: {reason}.")
        rng = np.random.default_rng(0)
        rows, right = rng.standard_normal((6, 20)), rng.standard_normal((6, 2))
        matrices = {
            "rows": rows,
            "right": right,
            "triangle": np.where(np.tri(6), rows @ rows.T, _RUBBISH),
            "lower": np.linalg.cholesky(rows @ rows.T),
            "indefinite": right @ np.diag([1, -1]) @ right.T,
        }
        for dtype in ("float64", "float32"):
            yield f"in {dtype}", {name: matrix.astype(dtype) for name, matrix in matrices.items()}

    def call(self, **matrices: Any) -> Any:
        """Return, by the name of each primitive, its result and NumPy's."""
        backend, xp = self.component, self.component.xp
        rows, right, triangle, lower, indefinite = map(backend.asarray, matrices.values())
        # Their originals, which the backend never sees.
        x, b, t, factor, s = self.example.values()
        total, awkward = backend.asarray(t.copy()), matrices["rows"][::-1]
        awkward.flags.writeable = False
        backend.add_gram(total, rows, -0.5)
        values, vectors = backend.eigh(indefinite)
        large, kept = backend.eigh(indefinite, 1e-4)
        mixed = xp.concat([xp.tanh(rows), xp.sum(rows, axis=1, keepdims=True)], axis=1)
        transposed = backend.solve_triangular(lower, right, transposed=True)
        pairs = {
            "asarray": (backend.asarray(rows), x),
            "asarray, on a reversed read-only view,": (backend.asarray(awkward), x[::-1]),
            "xp": (mixed, np.column_stack([np.tanh(x), x.sum(axis=1)])),
            "gram": (backend.gram(rows), x @ x.T),
            "add_gram": (xp.tril(total), np.tril(t) / 2),
            "cholesky": (backend.cholesky(triangle), factor),
            "solve_triangular": (backend.solve_triangular(lower, right), np.linalg.solve(factor, b)),
            "solve_triangular, transposed,": (transposed, np.linalg.solve(factor.T, b)),
            "eigh, in its values,": (values, np.linalg.eigvalsh(s)),
            "eigh, multiplied out,": ((vectors * values) @ vectors.T, s),
            "eigh, in its vectors' products,": (vectors.T @ vectors, np.eye(len(x))),
            "eigh, with a floor,": ((kept * large) @ kept.T, s),
        }
        return {name: (backend.to_numpy(found), truth) for name, (found, truth) in pairs.items()}

    def verify(self, result: Any) -> None:
        dtype, remedy = self.example["rows"].dtype, "See the method's docstring in Backend"
        for name, (found, truth) in result.items():
            require(isinstance(found, np.ndarray), f"to_numpy gives a {type(found).__name__}", remedy)
            require(found.dtype == dtype, f"{name} gives {found.dtype}", "Keep the input's precision")
            require_same({name: truth}, {name: found}, 1000 * np.finfo(dtype).eps, "beside NumPy", remedy)
        remedy = "Raise numpy.linalg.LinAlgError, on which solvers raise their penalty"
        with forbid_errors("on an indefinite matrix, cholesky", remedy), suppress(np.linalg.LinAlgError):
            self.component.cholesky(self.component.asarray(self.arguments()["indefinite"]))
            raise Breach("cholesky factors an indefinite matrix", remedy)
