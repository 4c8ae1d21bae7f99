"""The tasks without a target: finding factors, and finding clusters."""

from dataclasses import replace
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Floats
from spanfuse.data.giveaways import Outcome
from spanfuse.data.targets import as_labels
from spanfuse.errors import SpecError
from spanfuse.tasks.base import ParsedTarget, Target, Task
from spanfuse.tasks.metrics.clustering import ClusteringAssessor


class Unlabelled(Task):
    """`Target.values` has no column. Known labels serve only to judge the result, and no fit sees them."""

    has_target = False
    # A refit for absent views would find other factors or clusters.
    fixed_settings: ClassVar = {**Task.fixed_settings, "calibrate": False, "keep_rows": False}
    assessor = ClusteringAssessor

    def is_done_by(self, part: Any) -> bool:
        if part.kind == "encoder":
            return bool(part.ignores_targets or part.only_rescales)
        return part.kind != "head" or self in part.tasks

    def read(self, y: Any) -> NDArray[Any]:
        return as_labels(y)

    def target(self, values: NDArray[Any], classes: NDArray[Any] | None = None) -> Target:
        return Target(np.zeros((len(values), 0)), None, None, np.ones(len(values)), task=self)

    def parse(
        self, y: Any, weight: Floats, classes: NDArray[Any] | None = None, class_weight: Any = None
    ) -> ParsedTarget:
        target = replace(self.target(weight), weight=weight)
        return ParsedTarget(target, target.values)

    def outcomes(self, values: NDArray[Any]) -> list[Outcome]:
        return []

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise SpecError(f"A part judges its scores by the target, and {self} has none.")

    loss = add_price = residuals = score = calibrate = score_clip = _refuse


FACTORING, CLUSTERING = Unlabelled("factoring"), Unlabelled("clustering")
