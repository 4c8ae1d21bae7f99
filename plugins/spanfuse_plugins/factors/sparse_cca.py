"""The encoder `sparse-cca`."""

from collections.abc import Mapping
from typing import ClassVar, Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from spanfuse.api import Context, Floats, Solver, SpecError, Target, Views, slot
from spanfuse.problems import SparseDirection
from spanfuse_plugins.factors.scores import FactorEncoder, FactorScores

_MOST_STEPS, _TOLERANCE, _USUAL_COMPONENTS = 100, 1e-6, 5


class SparseCca(FactorEncoder):
    """Sparse canonical correlation analysis: factors from a few columns of each view that go together.

    Each view's direction follows the other views' variates, and is made sparse by a lasso penalty. With the
    target as a further block this is sparse block PLS, as in DIABLO. The columns are centred and not scaled.
    """

    name: ClassVar[str] = "sparse-cca"
    in_prose: ClassVar[str] = "sparse generalised canonical correlation analysis"
    search_space: ClassVar = {
        "n_components": {"low": 1, "high": 10},
        "keep": {"low": 5, "high": 200, "log": True},
    }

    n_components: PositiveInt | Literal["auto"] = "auto"
    """The most factors. `auto` is 5 or, with a target, one less than its classes and at least 2."""
    keep: PositiveInt | dict[str, PositiveInt] = 25
    """How many columns of each view a factor uses. A mapping has a number for each view."""
    target: NonNegativeFloat = 0.0
    """How much the target counts as a further block, where each view counts 1. With 0 it is not read."""
    solver: Solver = slot("soft-threshold")
    """For the sparse step."""

    @property
    def ignores_targets(self) -> bool:  # type: ignore[override]
        return not self.target

    def problems(self) -> Mapping[str, type]:
        return {"solver": SparseDirection}

    def learn(self, name: str, x: Views, y: Target, ctx: Context) -> FactorScores:
        keep = self.keep if isinstance(self.keep, dict) else dict.fromkeys(x.forms, self.keep)
        if lacking := x.forms.keys() - keep.keys():
            raise SpecError(f"The encoder 'sparse-cca' has no `keep` for the view {min(lacking)!r}.")
        views, root = self.centre(x, ctx), np.sqrt(y.weight if self.target else np.ones(len(x)))[:, None]
        blocks = {view: np.zeros(x[view].shape) for view in views}
        for view, one in views.items():
            blocks[view][one.has] = root[one.has] * one.values
        targets = y.task.unit_targets(y).values if self.target else np.zeros((len(x), 0))
        targets = root * (targets - y.weight @ targets / y.weight.sum())
        usual = max(2, int(np.linalg.matrix_rank(targets))) if self.target else _USUAL_COMPONENTS
        count = usual if self.n_components == "auto" else self.n_components
        count = max(1, min(count, len(x) - 1, max(block.shape[1] for block in blocks.values())))
        directions, rotations, loadings = (
            {view: np.zeros((x[view].shape[1], count)) for view in views} for _ in range(3)
        )
        floors = {view: 1e-12 * np.vdot(block, block) for view, block in blocks.items()}
        for at in range(count):
            total = np.zeros(len(x))
            for view, direction in self._find_directions(blocks, targets, keep, ctx).items():
                variate = blocks[view] @ direction
                if (size := variate @ variate) > floors[view]:
                    directions[view][:, at] = direction
                    # What gives the same variate from the view before its deflation.
                    rotations[view][:, at] = direction - rotations[view] @ (direction @ loadings[view])
                    loadings[view][:, at] = variate @ blocks[view] / size
                    blocks[view] -= np.outer(variate, loadings[view][:, at])
                    total += _unit(variate)
            targets = targets - np.outer(_unit(total), _unit(total) @ targets)
        weights = {}
        for view, one in views.items():
            deviations = (one.values @ rotations[view]).std(axis=0)
            weights[view] = rotations[view] / np.where(deviations > 0, deviations, 1)
        return FactorScores.of_sum(name, views, weights, directions)

    def _find_directions(
        self, blocks: Mapping[str, Floats], targets: Floats, keep: Mapping[str, int], ctx: Context
    ) -> dict[str, Floats]:
        """Turn each view's direction towards the other blocks' variates, until those settle."""
        from sklearn.utils.extmath import randomized_svd

        joined = targets if targets.any() else np.hstack([_unit(block) for block in blocks.values()])
        start = randomized_svd(joined, 1, random_state=0)[0][:, 0]
        variates, directions = dict.fromkeys(blocks, start), {}
        for _ in range(_MOST_STEPS):
            change, guide = 0.0, self.target * _unit(targets @ (sum(variates.values()) @ targets))
            for view, block in blocks.items():
                aim = guide + sum(own for other, own in variates.items() if other != view)
                # A view by itself follows its own variate, which is sparse PCA.
                pull = (aim if aim.any() else variates[view]) @ block
                problem = SparseDirection(pull, _find_penalty(np.abs(pull), keep[view]))
                directions[view] = self.solver.solve(problem, ctx).point
                used = np.flatnonzero(directions[view])
                variate = _unit(block[:, used] @ directions[view][used])
                change, variates[view] = max(change, np.sum((variate - variates[view]) ** 2)), variate
            if change < _TOLERANCE:
                break
        return directions


def _find_penalty(sizes: Floats, count: int) -> float:
    """Return the least penalty that leaves this many columns, and any that tie with the last of them."""
    last = np.partition(sizes, -count)[-count] if count < len(sizes) else 0
    return float(sizes.max(initial=0, where=sizes < last))


def _unit(values: Floats) -> Floats:
    return values / (np.linalg.norm(values) or 1)
