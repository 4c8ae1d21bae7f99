"""The checks of backends: each primitive against NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self
from unittest import SkipTest

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.context import Context
from spanfuse.core.arrays import Floats
from spanfuse.testing.cases import Given
from spanfuse.testing.trial import Trial
from spanfuse.testing.verdicts import Breach, require, require_same

# The primitives are handed only the lower triangle, and this stands in the upper one.
_RUBBISH = 99.0


@dataclass(frozen=True)
class BackendTrial(Trial[Backend]):
    dtype: type[np.floating[Any]]

    method = "the primitives"

    @classmethod
    def all_of(cls, component: Backend, given: Given) -> Sequence[Self]:
        if reason := component.absence():
            raise SkipTest(f"The backend {component.name!r} cannot run here: {reason}.")
        return [cls(component, given, dtype) for dtype in (np.float64, np.float32)]

    @property
    def label(self) -> str:
        return f"in {self.dtype.__name__}"

    def arguments(self, ctx: Context) -> dict[str, Any]:
        rng = np.random.default_rng(0)
        rows, right = rng.standard_normal((6, 20)), rng.standard_normal((6, 2))
        matrices = {
            "rows": rows,
            "right": right,
            "triangle": np.where(np.tri(6), rows @ rows.T, _RUBBISH),
            "lower": np.linalg.cholesky(rows @ rows.T),
            "indefinite": right @ np.diag([1, -1]) @ right.T,
        }
        return {name: matrix.astype(self.dtype) for name, matrix in matrices.items()}

    def call(self, arguments: dict[str, Any]) -> Any:
        backend, xp = self.component, self.component.xp
        rows, right, triangle, lower, indefinite = map(backend.asarray, arguments.values())
        total = backend.asarray(arguments["triangle"].copy())
        backend.add_gram(total, rows, -0.5)
        values, vectors = backend.eigh(indefinite)
        large, kept = backend.eigh(indefinite, 1e-4)
        results = {
            "asarray": backend.asarray(rows),
            "asarray, on a reversed read-only view,": backend.asarray(_awkward(arguments["rows"])),
            "xp": xp.concat([xp.tanh(rows), xp.sum(rows, axis=1, keepdims=True)], axis=1),
            "gram": backend.gram(rows),
            "add_gram": xp.tril(total),
            "cholesky": backend.cholesky(triangle),
            "solve_triangular": backend.solve_triangular(lower, right),
            "solve_triangular, transposed,": backend.solve_triangular(lower, right, transposed=True),
            "eigh, in its values,": values,
            "eigh, multiplied out,": (vectors * values) @ vectors.T,
            "eigh, in its vectors' products,": vectors.T @ vectors,
            "eigh, with a floor,": (kept * large) @ kept.T,
        }
        return {name: backend.to_numpy(result) for name, result in results.items()}

    def verify(self, result: Any, ctx: Context) -> None:
        rows, right, triangle, lower, indefinite = self.arguments(ctx).values()
        expected = [
            rows,
            rows[::-1],
            np.column_stack([np.tanh(rows), rows.sum(axis=1)]),
            rows @ rows.T,
            np.tril(triangle) / 2,
            lower,
            np.linalg.solve(lower, right),
            np.linalg.solve(lower.T, right),
            np.linalg.eigvalsh(indefinite),
            indefinite,
            np.eye(len(rows)),
            indefinite,
        ]
        for (name, found), truth in zip(result.items(), expected, strict=True):
            require(
                isinstance(found, np.ndarray), f"to_numpy gives a {type(found).__name__}", "Give an ndarray"
            )
            remedy = "See the method's docstring in Backend"
            require(found.dtype == self.dtype, f"{name} gives {found.dtype}", "Keep the input's precision")
            require_same(
                {name: truth}, {name: found}, 1000 * float(np.finfo(self.dtype).eps), "beside NumPy", remedy
            )
        try:
            self.component.cholesky(self.component.asarray(indefinite))
        except np.linalg.LinAlgError:
            return
        except Exception as error:
            cause = f"cholesky raises {type(error).__name__} on an indefinite matrix"
        else:
            cause = "cholesky factors an indefinite matrix"
        raise Breach(cause, "Raise numpy.linalg.LinAlgError, on which solvers raise their penalty")


def _awkward(rows: Floats) -> Floats:
    view = rows[::-1]
    view.flags.writeable = False
    return view
