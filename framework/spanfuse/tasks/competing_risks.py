"""The task of predicting the time to the first of several events, each of which prevents the others."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.survival_records import has_causes, list_causes
from spanfuse.errors import DataError, listed
from spanfuse.tasks.base import ParsedTarget, Part, Target, Task
from spanfuse.tasks.metrics.survival import CompetingRisksAssessor
from spanfuse.tasks.risk_sets import FollowUp
from spanfuse.tasks.survival import SURVIVAL, TimeToEvent


class CompetingRisks(TimeToEvent):
    """There is a log hazard ratio for each cause, which is learned with the other causes as censoring.

    `Target.labels` numbers the causes from 1, with 0 for a censored row.
    """

    assessor = CompetingRisksAssessor

    @property
    def family(self) -> Task:
        return SURVIVAL

    def recognises(self, y: Any) -> bool:
        return has_causes(y)

    def target(self, values: NDArray[Any], classes: NDArray[Any] | None = None) -> Target:
        causes = list_causes(values) if classes is None else classes
        labels = (1 + pd.Index(causes).get_indexer(values["cause"])) * values["event"]
        if (is_unknown := values["event"] & (labels == 0)).any():
            raise DataError(
                f"y has causes that the model did not learn: {listed(list_causes(values[is_unknown]))}."
            )
        indicators = np.eye(len(causes) + 1)[labels, 1:]
        return Target(
            indicators, labels, None, np.ones(len(labels)), follow_up=FollowUp.of(values), task=self
        )

    def parse(
        self, y: Any, weight: Floats, classes: NDArray[Any] | None = None, class_weight: Any = None
    ) -> ParsedTarget:
        values = SURVIVAL.parse(y, weight).values
        target = replace(self.target(values), weight=weight)
        if not (totals := weight @ target.values).all():
            raise DataError(f"No row of the cause {list_causes(values)[totals.argmin()]!r} has any weight.")
        return ParsedTarget(target, values)

    def take_values(self, y: Target, rows: Ints) -> Floats:
        return y.values[rows]

    def divide(self, y: Target) -> list[Part]:
        return [
            Part.of(
                y,
                np.arange(len(y)),
                SURVIVAL.of_follow_up(replace(y.followed, event=own > 0), y.weight),
                mixer[None],
            )
            for own, mixer in zip(y.values.T, np.eye(y.values.shape[1]), strict=True)
        ]

    def strata(self, y: Target) -> Ints:
        assert y.labels is not None
        return y.labels

    def loss(self, scores: Floats, y: Target) -> float:
        """Cox's losses of the causes are added up, and divided by the number of all events."""
        losses = [SURVIVAL.loss(scores @ mixer.T, target) for _, target, mixer in self.divide(y)]
        return float(np.average(losses, weights=y.weight @ y.values))


COMPETING_RISKS = CompetingRisks("competing-risks")
