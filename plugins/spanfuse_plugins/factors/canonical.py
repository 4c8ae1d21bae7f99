"""The encoder `cca`."""

from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from spanfuse.api import Context, Floats, Target, Views, find_axes
from spanfuse_plugins.factors.scores import FactorEncoder, FactorScores


class Cca(FactorEncoder):
    """Regularised canonical correlation analysis of any number of views: the factors that all predict best.

    This is Carroll's generalised CCA. A factor is the sum of the views' canonical variates, from whichever
    views a row has. The columns are centred and not scaled.
    """

    name: ClassVar[str] = "cca"
    in_prose: ClassVar[str] = "regularised generalised canonical correlation analysis"
    search_space: ClassVar = {
        "n_components": {"low": 2, "high": 30},
        "shrinkage": {"low": 0.001, "high": 1.0, "log": True},
    }

    n_components: PositiveInt = 5
    """The most factors."""
    shrinkage: float = Field(default=0.05, ge=0, le=1)
    """A view's covariance C is taken as (1 - shrinkage) C + shrinkage trace(C) I. So 0 is classical CCA, and
    1 gives the principal components of all the views, each of which counts alike."""

    def learn(self, name: str, x: Views, y: Target, ctx: Context) -> FactorScores:
        views = self.centre(x, ctx)
        # Side by side, these give the sum of the views' ridge smoothers as their Gram matrix.
        roots, duals = [], dict[str, tuple[Floats, Floats]]()
        for view, one in views.items():
            total = np.vdot(one.values, one.values) or 1.0
            if self.shrinkage == 1:
                root = one.values / np.sqrt(total)
            else:
                squares, vectors = find_axes(one.values)
                divisors = (1 - self.shrinkage) * squares + self.shrinkage * total
                root, duals[view] = vectors * np.sqrt(squares / divisors), (vectors, divisors)
            roots.append(np.zeros((len(x), root.shape[1])))
            roots[-1][one.has] = root
        balance = np.maximum(np.sum([one.has for one in views.values()], axis=0), 1)[:, None] ** -0.5
        joined = balance * np.hstack(roots)
        # Constant data still gives one factor, of zeros.
        common = balance * (find_axes(joined, self.n_components)[1] if joined.any() else 0)
        weights = {}
        for view, one in views.items():
            own = common[one.has]
            if (axes := duals.get(view)) is None:
                weights[view] = one.values.T @ own / (np.vdot(one.values, one.values) or 1.0)
            else:
                weights[view] = one.values.T @ (axes[0] / axes[1] @ (axes[0].T @ own))
        lengths = np.sqrt(sum(np.sum(own**2, axis=0) for own in weights.values()))
        shown = {view: own / np.where(lengths > 0, lengths, 1) for view, own in weights.items()}
        return FactorScores.of_sum(name, views, weights, shown)
