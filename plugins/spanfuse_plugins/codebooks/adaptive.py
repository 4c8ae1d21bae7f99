"""Codes of +1 and -1 fitted to how a model confuses the classes, by AHSE's three searches (A.16)."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import count
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from spanfuse.api import Code, Codebook, Context, Floats, Pilot, SpecError, fit_temperature, log_probabilities
from spanfuse_plugins.codebooks.random import Dense, least_distance
from spanfuse_plugins.encoders.tables import spaced_rows

_MOST_PILOT_ROWS = 5000
Fitness = Callable[[Floats], float]

# The Gaussian process over lengths: its length scale, and its noise beside a signal of variance 1.
_SMOOTHNESS, _NOISE = 0.3, 0.05
_IMMIGRATION_PERIOD = 5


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
        unseen, draws = _thin_pilot(pilot()), count()

        def drawn(length: int | None, trials: int = 1) -> Floats:
            own = ctx.child(f"draw {next(draws)}")
            return Dense(length=length, trials=trials).design(n_classes, own, pilot).matrix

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
            return self.refine(code, unseen, temperature, fitness, ctx.child("refine")) if unseen else code

        length, temperature = self.length, fit_temperature(unseen) if unseen else 1.0
        if length is None and unseen is not None:
            n_distinct = 2 ** (n_classes - 1) - 1
            longest = min(math.ceil(2 * Dense.columns_per_bit * math.log2(n_classes)), n_distinct)
            length = best_length(
                lambda length: accuracy(polished(length)) - self.length_penalty * length,
                range((n_classes - 1).bit_length(), longest + 1),
                self.length_trials,
            )
        return Code(self.evolve(polished(length), lambda: drawn(length), fitness, ctx.child("evolve")))

    def refine(
        self, code: Floats, pilot: Pilot, temperature: float, fitness: Fitness, ctx: Context
    ) -> Floats:
        """Eq. 27: descend on the relaxed code, and keep the fittest of its signs along the way."""
        # Entries start at uneven depths, or those with the same gradient would all flip together.
        angles = code * ctx.rng().uniform(0.2, 1.5, code.shape)
        best, record, last = code, fitness(code), code
        for _ in range(self.steps):
            gradient = relaxed_loss(angles, pilot, temperature)[1]
            angles = angles - self.rate * gradient / (np.abs(gradient).max() or 1)
            signs = np.where(angles < 0, -1.0, 1.0)
            if not np.array_equal(signs, last) and (value := fitness(signs)) > record:
                best, record = signs, value
            last = signs
        return best

    def evolve(self, first: Floats, drawn: Callable[[], Floats], fitness: Fitness, ctx: Context) -> Floats:
        """Return the fittest code of a pool that grows from `first` by crossover, mutation and newcomers."""
        size, rng = self.population, ctx.rng()

        def ranked(codes: list[Floats], known: list[tuple[float, Floats]]) -> list[tuple[float, Floats]]:
            return sorted([*known, *((fitness(code), code) for code in codes)], key=lambda entry: -entry[0])

        def child() -> Floats:
            # The better of two at random, for each parent.
            mother, father = (pool[rng.integers(size, size=2).min()][1] for _ in range(2))
            from_mother = rng.random(first.shape[1]) < 0.5 if rng.random() < 0.5 else True
            crossed: Floats = np.where(from_mother, mother, father)
            return np.where(rng.random(first.shape) < 2 / first.size, -crossed, crossed)

        pool, n_kept, idle = ranked([first, *(drawn() for _ in range(size - 1))], []), max(1, size // 4), 0
        for generation in range(1, self.generations + 1):
            newcomers = [drawn() for _ in range(n_kept if generation % _IMMIGRATION_PERIOD == 0 else 0)]
            children = [child() for _ in range(size - n_kept - len(newcomers))]
            record, pool = pool[0][0], ranked(newcomers + children, pool[:n_kept])
            idle = 0 if pool[0][0] > record else idle + 1
            if idle >= self.patience:
                break
        return pool[0][1]


def _thin_pilot(pilot: Pilot | None) -> Pilot | None:
    """Return few enough rows, each shifted to sum to 1 as a ridge regression's one-hot outputs do."""
    if pilot is None:
        return None
    rows = spaced_rows(len(pilot.labels), _MOST_PILOT_ROWS)
    scores = pilot.scores[rows]
    shift = (1 - scores.sum(axis=1, keepdims=True)) / scores.shape[1]
    return Pilot(scores + shift, pilot.labels[rows], pilot.weight[rows])


def best_length(worth: Callable[[int], float], lengths: Sequence[int], trials: int) -> int:
    """Eq. 26, by Bayesian optimisation: both ends and the middle, then the most expected improvement."""
    from scipy.special import ndtr

    place = np.log(np.asarray(lengths) / lengths[0]) / (np.log(lengths[-1] / lengths[0]) or 1)
    covariance = np.exp(-(((place[:, None] - place) / _SMOOTHNESS) ** 2) / 2)
    found = {at: worth(lengths[at]) for at in {0, int(np.abs(place - 0.5).argmin()), len(lengths) - 1}}
    while len(found) < min(trials, len(lengths)):
        tried, values = list(found), np.array(list(found.values()))
        values = (values - values.mean()) / (values.std() or 1)
        among_tried = covariance[np.ix_(tried, tried)] + _NOISE * np.eye(len(tried))
        influence = np.linalg.solve(among_tried, covariance[tried])
        deviation = np.sqrt(np.maximum(1 - np.sum(influence * covariance[tried], axis=0), 1e-12))
        lead = (values @ influence - values.max()) / deviation
        improvement = deviation * (lead * ndtr(lead) + np.exp(-(lead**2) / 2) / np.sqrt(2 * np.pi))
        improvement[tried] = -np.inf
        at = int(improvement.argmax())
        found[at] = worth(lengths[at])
    return lengths[max(sorted(found), key=found.__getitem__)]


def relaxed_loss(angles: Floats, pilot: Pilot, temperature: float) -> tuple[float, Floats]:
    """Return the cross-entropy under the code tanh(angles), and its gradient."""
    code, rows = np.tanh(angles), np.arange(len(pilot.labels))
    unit, share = temperature * code.shape[1], pilot.weight / pilot.weight.sum()
    logarithms = log_probabilities(pilot.scores @ (code @ code.T), unit)
    errors = np.exp(logarithms)
    errors[rows, pilot.labels] -= 1
    slope = pilot.scores.T @ (errors * share[:, None]) / unit
    return -float(share @ logarithms[rows, pilot.labels]), (slope + slope.T) @ code * (1 - code**2)
