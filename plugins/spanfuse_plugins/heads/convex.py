"""A linear model whose objective is put together from a loss and penalties."""

from typing import Any, ClassVar

import numpy as np

from spanfuse.api import (
    Design,
    Floats,
    Forms,
    Head,
    SpecError,
    Target,
)
from spanfuse.problems import LinearFit
from spanfuse_plugins.heads.linear_model import LinearModel
from spanfuse_plugins.objectives.losses import Squared


class Convex(LinearModel, Head):
    """A linear model that minimises a weighted mean loss plus penalties. The bias is not penalised."""

    name: ClassVar[str] = "convex"
    tasks: ClassVar[frozenset[str]] = Head.tasks | {"survival"}
    handles_absence: ClassVar[bool] = True
    search_space: ClassVar = {"fraction": {"low": 1e-4, "high": 1, "log": True}}
    acts_only: ClassVar[dict[str, Any]] = {
        "fraction, path": ("if a penalty's `strength` is `auto`", lambda self, _: self._has_path),
        "path": ("without a `fraction`", lambda self, _: self.fraction is None),
    }

    def check_views(self, forms: Forms) -> None:
        super().check_views(forms)
        # An encoder that pools views joins their names, and may keep each column's origin.
        known = {part for name in forms for part in (name, *name.split("+"))}
        for penalty in self.penalties:
            for name in sorted(set(penalty.views or ()) - known):
                raise SpecError(
                    f"The penalty {penalty.name!r} names the view {name!r}, which the head does not get. "
                    f"It gets: {', '.join(forms)}."
                )

    def selection_loss(self, predictions: Floats, truth: Target) -> float | None:
        """Its own loss beyond that of the truth, as a share of a constant's. A quantile is not a mean."""
        if self.loss is None or type(self.loss) is Squared:
            return None
        design, units = (
            Design(np.zeros((len(truth), 0)), truth.weight / truth.weight.sum(), {}),
            self._units(truth),
        )
        problem = LinearFit(design, self.loss.targets(truth) / units, self.loss)
        own, least = (
            np.log(one.clip(min=1e-300)) if self.loss.link == "log" else one / units
            for one in (predictions, truth.values)
        )
        loss, plain, floor = (
            problem.weighted_mean(problem.loss.evaluated(outputs, problem.targets))
            for outputs in (own, np.tile(problem.constant, (len(truth), 1)), least)
        )
        return (loss - floor) / (abs(plain - floor) or 1)

    def selection_price(self) -> float | None:
        """A prior that is even over the path's fractions, of which the grid has ever more towards its end."""
        return -float(np.log(self.fraction)) if self.fraction and self._is_sparse else None
