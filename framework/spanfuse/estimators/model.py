"""Everything that a fit learns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from spanfuse.contracts.task import CLASSIFICATION, REGRESSION, SURVIVAL, Task
from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.fitted import Fitted
from spanfuse.data.intake import Schema
from spanfuse.estimators.refits import TrainingRows
from spanfuse.specs.fitted_spec import FittedSpec


@dataclass(frozen=True)
class Model(Fitted):
    schema: Schema
    fitted: FittedSpec
    n_features: int
    classes: NDArray[Any] | None
    """None in regression."""
    learned: Ints | None
    """The positions of the classes that had any weight, which are those that the spec scores."""
    flat_target: bool
    """Whether `y` had one dimension."""
    reading: Mapping[str, Any] = field(default_factory=dict)
    """How the command line read the training files, so that it reads new ones alike."""
    backend: str | None = None
    """The one that it was fitted on."""
    rows: TrainingRows | None = None
    strata: tuple[str, ...] = ()
    """Their names, in survival."""
    order: NDArray[Any] | None = None
    """The labels from the lowest, if `y` declared that."""

    @property
    def task(self) -> Task:
        return SURVIVAL if self.fitted.hazard else REGRESSION if self.classes is None else CLASSIFICATION


@dataclass(frozen=True)
class Explanation:
    """The head's raw scores, one column for each column of the code or target, as a sum."""

    scores: Floats
    """A row for each sample."""
    terms: dict[str, Floats]
    """Parts of the scores by name, each of the same shape. For ASKF, one for each view; for AHSE, one
    for each branch and round; for WBSNN, one for each subset and depth."""
    bias: Floats
    """What the terms leave over."""
    anchors: dict[str, Ints]
    """For WBSNN's terms, the training rows that each was built from, by their position in the X of `fit`."""
