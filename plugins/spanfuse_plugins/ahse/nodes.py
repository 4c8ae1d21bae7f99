"""The nodes of a broad learning system: feature nodes by ensemble sparsification, and enhancement nodes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import (
    Array,
    Backend,
    Bound,
    Context,
    Encoder,
    Floats,
    Forms,
    LazyTable,
    Map,
    Solver,
    Target,
    Views,
    affine_bound,
    require_memory,
    slot,
)
from spanfuse.problems import Lasso
from spanfuse_plugins.encoders.base import PoolingEncoder
from spanfuse_plugins.encoders.projection import Projection
from spanfuse_plugins.encoders.tables import centred, drawn_rows, pooled_name

_NARROW, _WIDE = 50, 100
_PENALTIES = {"l2": 0.2, "l1": 0.03}
# As many mixtures as columns would be badly conditioned, and the nodes would distort the distances.
_MOST_PER_COLUMN = 4
_SAMPLE_ROWS = 2000
_NODES_PER_ROOT_ROW, _FEWEST_NODES, _MOST_NODES = 35, 1000, 10_000
# The Gram matrix takes rows x nodes^2 operations. Below this many, double precision costs under a second.
_SINGLE_PRECISION_FROM = 2e10


class SparseMap(PoolingEncoder):
    """Feature nodes (ES): a linear map learned by rebuilding the columns from random mixtures of them.

    Each window draws mixtures R = X W, regresses X on R, and gives the nodes X B'. The views are pooled.
    """

    name: ClassVar[str] = "sparse-map"
    search_space: ClassVar = {"penalty": {"low": 0.01, "high": 1, "log": True}}
    acts_only: ClassVar[dict[str, Any]] = {
        "solver": ("if `norm` is `l1`", lambda self, _: self.norm == "l1"),
    }

    width: PositiveInt | Literal["auto"] = "auto"
    """The nodes in a window.

    `auto` is 50, and grows to 100 with the root of the rows if there are eight columns for each node. It is
    100 with more columns than rows, and never more than the rows or four times the columns."""
    windows: PositiveInt = 4
    """How many independent draws stand side by side."""
    norm: Literal["l2", "l1"] = "l2"
    """Of the regression's penalty. `l1` gives sparse weights, and `l2` nearly the same nodes in one step."""
    penalty: PositiveFloat | Literal["auto"] = "auto"
    """Beside the mean squared error, on columns of deviation 1. `auto` is 0.2 for `l2` and 0.03 for `l1`."""
    solver: Solver = slot({"use": "fista", "tol": 0.001})
    """For the lasso of `l1`."""
    rows: PositiveInt = 5000
    """The most rows that the regression sees."""

    def problems(self) -> Mapping[str, type]:
        return {"solver": Lasso}

    def learn(self, name: str, x: Views, y: Target, ctx: Context) -> Projection:
        backend, (n_rows, n_columns) = ctx.backend, x.shape
        rows = x.take(drawn_rows(n_rows, self.rows, ctx.child("rows").rng()))
        sample, centre, unit = centred(rows.table(backend).dense(), backend)
        varies = backend.to_numpy(backend.xp.any(sample != 0, axis=0))
        n_varying = max(1, int(varies.sum()))
        width = _usual_width(n_rows, n_varying) if self.width == "auto" else self.width
        require_memory(
            (2 * n_rows + 4 * n_columns) * width * self.windows + 3 * width**2,
            f"A sparse map of {width * self.windows:,} nodes on {n_rows:,} rows",
            "Lower its width or windows.",
            backend.free_bytes(),
        )
        draws = (ctx.child(f"window {at}") for at in range(self.windows))
        matrix = backend.xp.concat([self._window(sample, varies, width, own) for own in draws], axis=1)
        return Projection.normalised(name, sample, centre, unit, matrix, backend).as_precise_as(x, backend)

    def _window(self, sample: Array, varies: NDArray[np.bool_], width: int, ctx: Context) -> Array:
        backend, xp = ctx.backend, ctx.backend.xp
        # Constant columns take no draws, so that adding one changes nothing.
        draws = np.zeros((len(varies), width))
        draws[varies] = ctx.rng().standard_normal((varies.sum(), width))
        mixtures = sample @ backend.asarray(draws)
        lengths = xp.linalg.vector_norm(mixtures, axis=0)
        mixtures /= xp.where(lengths > 0, lengths, 1.0)
        gram, to_mean = backend.gram(mixtures.T), mixtures.T / len(sample) ** 0.5
        penalty = _PENALTIES[self.norm] if self.penalty == "auto" else self.penalty
        if self.norm == "l2":
            return sample.T @ xp.linalg.solve(gram + backend.asarray(penalty * np.eye(width)), to_mean).T
        problem = Lasso(backend.to_numpy(gram), backend.to_numpy(to_mean @ sample), penalty)
        return backend.asarray(self.solver.solve(problem, ctx).point.T)


def _usual_width(n_rows: int, n_columns: int) -> int:
    """It grows as the enhancement nodes do, or it would be the bottleneck before them."""
    supported = min(math.isqrt(n_rows) // 2, n_columns // 8)
    usual = _WIDE if n_columns > n_rows else min(max(supported, _NARROW), _WIDE)
    return min(usual, n_rows, _MOST_PER_COLUMN * n_columns)


@dataclass(frozen=True)
class Nodes(Map):
    """The fitted enhancement nodes: an activation on an affine map of the centred columns."""

    weight_fields: ClassVar[tuple[str, ...]] = ("matrix", "bias")

    centre: Floats
    matrix: NDArray[Any]
    """In the nodes' precision."""
    bias: NDArray[Any]
    activation: Literal["cos", "tanh"]
    keep: bool
    spread: float

    def transform(self, x: Views, backend: Backend) -> Views:
        nodes = LazyTable(x, partial(self._nodes, backend=backend), self.matrix.shape[1])
        return Views((dict(x.items()) if self.keep else {}) | {_nodes_name(x.forms): nodes})

    def bound(self, x: Views, backend: Backend) -> Bound:
        # Both activations have a slope of at most 1.
        nodes = affine_bound(backend.to_numpy(x.table(backend).dense()) - self.centre, self.matrix)
        return (lambda shift, noise: np.hypot(nodes(shift, noise), shift)) if self.keep else nodes

    def report(self) -> Mapping[str, Any]:
        return {"nodes": self.matrix.shape[1], "spread": self.spread}

    def _nodes(self, x: Views, backend: Backend) -> Array:
        xp, matrix = backend.xp, backend.asarray(self.matrix)
        rows = x.table(backend).dense() - backend.asarray(self.centre)
        inner = xp.astype(rows, matrix.dtype, copy=False) @ matrix
        inner += backend.asarray(self.bias)
        activation = getattr(xp, self.activation)
        return activation(inner, out=inner) if xp is np else activation(inner)


class Enhance(Encoder):
    """Enhancement nodes (EP): a nonlinearity on random orthogonal mixtures of the views, computed lazily."""

    name: ClassVar[str] = "enhance"
    sizing: ClassVar[tuple[str, ...]] = ("width",)
    search_space: ClassVar = {"spread": {"low": 0.1, "high": 3, "log": True}}
    acts_only: ClassVar[dict[str, Any]] = {
        "share": ("if `width` is `auto`", lambda self, _: self.width == "auto"),
    }

    width: PositiveInt | Literal["auto"] = "auto"
    """`auto` is 35 times the root of the rows, from 1,000 to 10,000, times `share`."""
    share: PositiveFloat = 1.0
    """A factor on the automatic width."""
    activation: Literal["cos", "tanh"] = "cos"
    """`cos`, with a uniform phase, imitates an RBF kernel. `tanh` has a normal bias of deviation `spread`."""
    spread: PositiveFloat | Literal["auto"] = "auto"
    """The deviation of the nodes' inputs. `auto` grows from 0.3 with the rows per effective dimension."""
    keep: bool = True
    """Whether the views go on beside the nodes."""
    precision: Literal["auto", "single", "double"] = "auto"
    """Of the nodes, and so of a Gram matrix made from them. `auto` is single for large problems only."""

    def gives(self, forms: Forms) -> Forms:
        return {**(forms if self.keep else {}), _nodes_name(forms): "table"}

    def work(self, n_rows: int, n_columns: int) -> float:
        """With the Gram matrix that follows."""
        return n_rows * self._width(n_rows) * min(n_rows, self._width(n_rows))

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        backend, rng, (n_rows, n_columns) = ctx.backend, ctx.rng(), x.shape
        width = self._width(n_rows)
        require_memory(
            4 * n_columns * width, f"{width:,} nodes on {n_columns:,} columns", "Lower their width."
        )
        rows = x.take(drawn_rows(n_rows, _SAMPLE_ROWS, ctx.child("rows").rng()))
        sample, centre, unit = centred(rows.table(backend).dense(), backend)
        spread = _spread(sample, n_rows, backend) if self.spread == "auto" else self.spread
        matrix = _orthogonal(n_columns, width, rng)
        # Orthonormal rows keep every length, so the nodes' deviation is known without computing them.
        variance = n_columns / width
        if n_columns > width:
            variance = float(backend.xp.mean((sample @ backend.asarray(matrix)) ** 2))
        matrix *= spread / (unit * (math.sqrt(variance) or 1.0))
        bias = rng.uniform(0, 2 * np.pi, width) if self.activation == "cos" else rng.normal(0, spread, width)
        is_large = n_rows * width**2 >= _SINGLE_PRECISION_FROM
        is_single = is_large if self.precision == "auto" else self.precision == "single"
        dtype = np.float32 if is_single else np.float64
        matrix, bias = np.ascontiguousarray(matrix, dtype), bias.astype(dtype)
        fitted = Nodes(centre, matrix, bias, self.activation, self.keep, spread)
        return fitted, fitted.transform(x, backend)

    def _width(self, n_rows: int) -> int:
        if self.width != "auto":
            return self.width
        full = min(max(_NODES_PER_ROOT_ROW * math.sqrt(n_rows), _FEWEST_NODES), _MOST_NODES)
        return math.ceil(self.share * full)


def _nodes_name(forms: Forms) -> str:
    return f"{pooled_name(forms)}-nodes"


def _spread(sample: Array, n_rows: int, backend: Backend) -> float:
    """More rows for each dimension can support a wigglier function, as with any kernel's bandwidth."""
    gram = backend.to_numpy(backend.gram(sample if len(sample) < sample.shape[1] else sample.T))
    dimension = np.trace(gram) ** 2 / np.sum(gram**2) if gram.any() else 1.0
    return float(np.clip(0.22 * (n_rows / dimension) ** 0.2, 0.3, 2.0))


def _orthogonal(n_rows: int, n_columns: int, rng: np.random.Generator) -> Floats:
    """A uniformly random matrix whose rows or columns, whichever are fewer, are orthonormal."""
    short, long = sorted((n_rows, n_columns))
    draws = rng.standard_normal((short, long))
    if long >= 2 * short:
        # Far from square, the draws are well conditioned, and this gives what QR does several times faster.
        basis: Floats = np.linalg.inv(np.linalg.cholesky(draws @ draws.T)) @ draws
    else:
        q, r = np.linalg.qr(draws.T)
        basis = (q * np.sign(np.diag(r))).T
    return basis if n_rows <= n_columns else basis.T
