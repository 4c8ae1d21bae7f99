"""Losses and penalties as smooth functions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from spanfuse.api import Design, Floats, Ints, Penalty, log_probabilities
from spanfuse.problems import LinearFit
from spanfuse_plugins.objectives.cox import Cox
from spanfuse_plugins.objectives.losses import Logistic, Squared, is_multinomial


class Envelope(ABC):
    """The Moreau envelope of a function with kinks, shifted by a multiplier.

    Minimising it and moving the multiplier in turn is the augmented Lagrangian method, which converges to the
    exact problem's solution.
    """

    multiplier: Floats | float = 0.0
    step = 0.0
    """How far the kinks are rounded off."""
    unit = 1.0
    """The typical size of the function's argument."""

    @abstractmethod
    def prox(self, point: Floats, step: float) -> Floats:
        """Take the function's proximal step."""

    def envelope_gradient(self, point: Floats) -> Floats:
        shifted = point + self.step * self.multiplier
        return (shifted - self.prox(shifted, self.step)) / self.step

    def update(self, point: Floats, weight: Floats | float = 1.0) -> float:
        """Move the multiplier, and return the relative miss of the constraint behind it."""
        before, self.multiplier = self.multiplier, self.envelope_gradient(point)
        return float(np.sqrt(np.sum(weight * (self.multiplier - before) ** 2))) * self.step / self.unit


class SmoothLoss(Envelope):
    """The weighted mean loss, as a function of the outputs."""

    def __init__(self, problem: LinearFit) -> None:
        self._problem, self._loss, self._targets = problem, problem.loss, problem.targets
        self.has_kinks, self.unit = not self._loss.offers("gradient"), problem.output_scale
        self.slope = float(np.sqrt(problem.weighted_mean(problem.first_slopes**2) / problem.shape[1])) or 1.0
        """The size of a row's gradient before the fit."""
        self.bend = self.slope / self.unit
        """A typical curvature."""
        self.step = 1 / self.bend
        self.is_quadratic = type(self._loss) is Squared
        self._is_softmax = type(self._loss) is Logistic and is_multinomial(self._targets)

    def prox(self, point: Floats, step: float) -> Floats:
        return self._loss.prox(point, self._targets, step)

    def value(self, outputs: Floats) -> float:
        mean = self._problem.weighted_mean
        if not self.has_kinks:
            return mean(self._loss.evaluated(outputs, self._targets))
        slopes = self._slopes(outputs)
        nearest = outputs + self.step * (self.multiplier - slopes)
        return mean(self._loss.evaluated(nearest, self._targets)) + mean(self.step / 2 * slopes**2)

    def gradient(self, outputs: Floats) -> Floats:
        return self._problem.entry_weights * self._slopes(outputs)

    def quadratic(
        self, columns: Floats, slopes: Floats, outputs: Floats, least: float
    ) -> tuple[Floats, Floats, Floats, Floats | None]:
        """Return columns and slopes in which each row's Hessian is diag(d) - q q', and then d and q.

        d is at least `least` times the typical curvature.
        """
        weights, floor = self._problem.entry_weights, least * self.bend
        if self.is_quadratic:
            return columns, slopes, weights, None
        if self._is_softmax:
            chances = np.exp(log_probabilities(outputs, 1.0))
            return columns, slopes, weights * (chances + floor), np.sqrt(weights) * chances
        if type(self._loss) is Cox:
            columns, slopes, bends = self._loss.decouple_rows(columns, slopes, outputs, self._targets)
            return columns, slopes, weights * (bends + floor), None
        step, width = 1e-6 * (self.step * self.slope if self.has_kinks else self.unit), outputs.shape[1]
        if width == 1 or self._loss.evaluated(outputs, self._targets).ndim == 2:
            moved = self._slopes(outputs + step)
        else:
            moved = np.column_stack([self._slopes(outputs + step * axis) @ axis for axis in np.eye(width)])
        return columns, slopes, weights * np.maximum((moved - self._slopes(outputs)) / step, floor), None

    def _slopes(self, outputs: Floats) -> Floats:
        if self.has_kinks:
            return self.envelope_gradient(outputs)
        return self._loss.gradient(outputs, self._targets)


@dataclass(eq=False)
class Term(Envelope):
    """A penalty with its strength, as a function of the weights of its `columns`."""

    penalty: Penalty
    strength: float
    columns: Ints | slice
    design: Design

    @property
    def has_kinks(self) -> bool:
        return not self.penalty.offers("gradient")

    def prox(self, point: Floats, step: float) -> Floats:
        return self.penalty.prox(point, self.design, step * self.strength)

    def gradient(self, weights: Floats) -> Floats:
        if self.step:
            return self.envelope_gradient(weights)
        return self.strength * self.penalty.gradient(weights, self.design)
