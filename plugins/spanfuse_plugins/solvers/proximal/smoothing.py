"""Losses and penalties as smooth functions. One with kinks becomes its Moreau envelope, shifted by a
multiplier: the augmented Lagrangian method, whose multipliers converge to the exact problem's."""

from dataclasses import dataclass

import numpy as np

from spanfuse.api import Design, Floats, Ints, Penalty, log_probabilities
from spanfuse.problems import LinearFit
from spanfuse_plugins.objectives.cox import Cox
from spanfuse_plugins.objectives.losses import Logistic, Squared, is_multinomial
from spanfuse_plugins.solvers.proximal.cox_newton import decoupled


class SmoothLoss:
    """The weighted mean loss, as a function of the outputs."""

    def __init__(self, problem: LinearFit, multiplier: Floats | None) -> None:
        self._problem, self._loss, self._targets = problem, problem.loss, problem.targets
        self.has_kinks = not self._loss.offers("gradient")
        self.slope = (
            float(np.sqrt(np.sum(problem.entry_weights * problem.first_slopes**2) / problem.shape[1])) or 1.0
        )
        """The size of a row's gradient before the fit."""
        self.bend = self.slope / problem.output_scale
        """A typical curvature."""
        self.multiplier = np.zeros(problem.shape) if multiplier is None else multiplier
        self.step = 1 / self.bend
        self.is_quadratic = type(self._loss) is Squared
        self._is_softmax = type(self._loss) is Logistic and is_multinomial(self._targets)

    def value(self, outputs: Floats) -> float:
        if not self.has_kinks:
            return self._problem.weighted_mean(self._loss.evaluated(outputs, self._targets))
        slopes = self._slopes(outputs)
        nearest = outputs + self.step * (self.multiplier - slopes)
        return self._problem.weighted_mean(
            self._loss.evaluated(nearest, self._targets)
        ) + self._problem.weighted_mean(self.step / 2 * slopes**2)

    def gradient(self, outputs: Floats) -> Floats:
        return self._problem.entry_weights * self._slopes(outputs)

    def quadratic(
        self, columns: Floats, slopes: Floats, outputs: Floats, least: float
    ) -> tuple[Floats, Floats, Floats, Floats | None]:
        """Columns and slopes in which the Hessian has the form of `curvature`, and then that."""
        if type(self._loss) is not Cox:
            return columns, slopes, *self.curvature(outputs, least)
        columns, slopes, factors = decoupled(columns, slopes, outputs[:, 0], self._targets)
        expected = self._slopes(outputs) + self._targets[:, 1:2]
        return columns, slopes, self._problem.entry_weights * (factors * expected + least * self.bend), None

    def curvature(self, outputs: Floats, least: float) -> tuple[Floats, Floats | None]:
        """Each row's Hessian as diag(d) - q q', with d at least `least` times the typical curvature."""
        weights, floor = self._problem.entry_weights, least * self.bend
        if self.is_quadratic:
            return weights, None
        if self._is_softmax:
            chances = np.exp(log_probabilities(outputs, 1.0))
            return weights * (chances + floor), np.sqrt(weights) * chances
        step = 1e-6 * (self.step * self.slope if self.has_kinks else self._problem.output_scale)
        width, slopes = outputs.shape[1], self._slopes(outputs)
        if width == 1 or self._loss.evaluated(outputs, self._targets).ndim == 2:
            changes = self._slopes(outputs + step) - slopes
        else:
            changes = (
                np.column_stack(
                    [self._slopes(outputs + step * np.eye(width)[at])[:, at] for at in range(width)]
                )
                - slopes
            )
        return weights * np.maximum(changes / step, floor), None

    def updated(self, outputs: Floats) -> float:
        """Move the multiplier, and return the outputs' relative miss of the constraint behind it."""
        before, self.multiplier = self.multiplier, self._slopes(outputs)
        misses = self._problem.weighted_mean((self.multiplier - before) ** 2) / outputs.shape[1]
        return float(np.sqrt(misses)) * self.step / self._problem.output_scale

    def _slopes(self, outputs: Floats) -> Floats:
        if not self.has_kinks:
            return self._loss.gradient(outputs, self._targets)
        shifted = outputs + self.step * self.multiplier
        return (shifted - self._loss.prox(shifted, self._targets, self.step)) / self.step


@dataclass
class Term:
    """A penalty with its strength, on some of the weights."""

    penalty: Penalty
    strength: float
    columns: Ints | slice
    design: Design
    multiplier: Floats | float = 0.0
    step: float = 0.0
    """Of its envelope, if it has been smoothed."""

    def prox(self, own: Floats, step: float) -> Floats:
        return self.penalty.prox(own, self.design, step * self.strength)

    def gradient(self, weights: Floats) -> Floats:
        """By its own weights, from all of them."""
        if not self.step:
            return self.strength * self.penalty.gradient(weights[self.columns], self.design)
        shifted = weights[self.columns] + self.step * self.multiplier
        return (shifted - self.prox(shifted, self.step)) / self.step

    def updated(self, weights: Floats) -> float:
        """Move the multiplier, and return how far the weights were from fitting it."""
        before, self.multiplier = self.multiplier, self.gradient(weights)
        return float(np.linalg.norm(self.multiplier - before)) * self.step
