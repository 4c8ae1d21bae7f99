"""Codes fitted to how a model confuses the classes."""

import math
from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from spanfuse.api import Code, Codebook, Context, Floats, Pilot, SpecError, fit_temperature
from spanfuse_plugins.codebooks.code_search import best_length, evolved, refined
from spanfuse_plugins.codebooks.random import Dense, least_distance
from spanfuse_plugins.encoders.tables import spaced_rows

_MOST_PILOT_ROWS = 5000


class Adaptive(Codebook):
    """AEOF: a code of +1 and -1 whose length and entries are searched on rows that the model has not seen.

    A ridge regression's outputs under a code are its one-hot outputs times that code, so one pilot fit scores
    every candidate. For other heads that is an approximation. Without a pilot, only distance counts.
    """

    name: ClassVar[str] = "adaptive"
    is_arbitrary: ClassVar[bool] = True
    acts_only: ClassVar[dict[str, Any]] = {
        "length_penalty, length_trials": ("without a `length`", lambda self, _: self.length is None),
        "rate": ("with some `steps`", lambda self, _: self.steps),
    }

    length: PositiveInt | None = None
    """The number of columns. By default it is searched, from log2(classes) to twice that of `dense`."""
    length_penalty: NonNegativeFloat = 1e-4
    """The accuracy that a further column must bring: the paper's alpha."""
    length_trials: int = Field(default=10, ge=3)
    """How many lengths are tried."""
    steps: NonNegativeInt = 50
    """Of gradient descent on the relaxed code."""
    rate: PositiveFloat = 0.1
    """How far the steepest entry moves in a step."""
    population: int = Field(default=16, ge=2)
    """The codes in the evolving pool."""
    generations: NonNegativeInt = 40
    """The most generations."""
    patience: PositiveInt = 10
    """The generations without a fitter code after which the evolution ends."""
    distance_weight: NonNegativeFloat = 0.05
    """Fitness is accuracy plus this times the share of columns in which the closest two classes differ."""

    def design(self, n_classes: int, ctx: Context, pilot: Callable[[], Pilot | None]) -> Code:
        if self.length is not None and 2**self.length < n_classes:
            raise SpecError(
                f"The codebook 'adaptive' cannot tell {n_classes} classes apart with length {self.length}."
            )
        unseen, draws = _thinned(pilot()), count()

        def drawn(length: int | None, trials: int = 1) -> Floats:
            return (
                Dense(length=length, trials=trials)
                .design(n_classes, ctx.child(f"draw {next(draws)}"), pilot)
                .matrix
            )

        def accuracy(code: Floats) -> float:
            if unseen is None:
                return 0.0
            predicted = (unseen.scores @ (code @ code.T)).argmax(axis=1)
            return float(np.average(predicted == unseen.labels, weights=unseen.weight))

        def fitness(code: Floats) -> float:
            distance = least_distance(code)
            if distance == 0 or (np.abs(code.sum(axis=0)) == n_classes).any():
                return -math.inf
            return accuracy(code) + self.distance_weight * distance / len(code.T)

        @cache
        def polished(length: int | None) -> Floats:
            code = drawn(length, trials=10)
            if unseen is None:
                return code
            return refined(
                code, unseen, temperature, fitness, self.steps, self.rate, ctx.child("refine").rng()
            )

        length, temperature = self.length, fit_temperature(unseen) if unseen else 1.0
        if length is None and unseen is not None:
            longest = min(
                math.ceil(2 * Dense.columns_per_bit * math.log2(n_classes)), 2 ** (n_classes - 1) - 1
            )
            length = best_length(
                lambda length: accuracy(polished(length)) - self.length_penalty * length,
                range((n_classes - 1).bit_length(), longest + 1),
                self.length_trials,
            )
        first, rng = polished(length), ctx.child("evolve").rng()
        return Code(
            evolved(
                first, lambda: drawn(length), fitness, self.population, self.generations, self.patience, rng
            )
        )


def _thinned(pilot: Pilot | None) -> Pilot | None:
    """Few enough rows, each shifted to sum to 1 as a ridge regression's one-hot outputs do."""
    if pilot is None:
        return None
    rows = spaced_rows(len(pilot.labels), _MOST_PILOT_ROWS)
    scores = pilot.scores[rows]
    return Pilot(
        scores + (1 - scores.sum(axis=1, keepdims=True)) / scores.shape[1],
        pilot.labels[rows],
        pilot.weight[rows],
    )
