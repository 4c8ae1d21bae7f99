"""A linear model whose objective is put together from a loss and penalties."""

from typing import Any, ClassVar

import numpy as np

from spanfuse.api import Floats, Forms, Head, SpecError, Target
from spanfuse_plugins.heads.linear_model import LinearModel
from spanfuse_plugins.objectives.losses import Squared


class Convex(LinearModel, Head):
    """A linear model that minimises a weighted mean loss plus penalties. The bias is not penalised."""

    name: ClassVar[str] = "convex"
    tasks: ClassVar[frozenset[str]] = Head.tasks | {"survival"}
    handles_late_entry: ClassVar[bool] = True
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
        """Judge by its own loss beyond the truth's, as a share of a constant's: a quantile is no mean."""
        if self.loss is None or type(self.loss) is Squared:
            return None
        units, weight = self._units(truth), truth.weight
        targets = self.loss.targets(truth) / units
        constant = np.average(targets, 0, weight) if self.loss.link == "log" else np.median(targets, axis=0)
        guesses = predictions / units, np.tile(constant, (len(truth), 1)), truth.values / units
        loss, plain, floor = (self.loss.mean_over(one, targets, weight) for one in guesses)
        return (loss - floor) / (abs(plain - floor) or 1)

    def selection_price(self) -> float | None:
        """A prior that is even over the path's fractions, of which the grid has ever more towards its end."""
        return -float(np.log(self.fraction)) if self.fraction and self._is_sparse else None
