"""The three searches of AHSE's adaptive codes (A.16), over matrices of +1 and -1."""

from collections.abc import Callable, Sequence

import numpy as np

from spanfuse.api import Floats, Pilot, log_probabilities

Fitness = Callable[[Floats], float]

# The Gaussian process over lengths: its length scale, and its noise beside a signal of variance 1.
_SMOOTHNESS, _NOISE = 0.3, 0.05
_IMMIGRATION_PERIOD = 5


def best_length(worth: Callable[[int], float], lengths: Sequence[int], trials: int) -> int:
    """Eq. 26, by Bayesian optimisation: both ends and the middle, then the most expected improvement."""
    from scipy.special import ndtr

    place = np.log(np.asarray(lengths) / lengths[0]) / (np.log(lengths[-1] / lengths[0]) or 1)
    covariance = np.exp(-(((place[:, None] - place) / _SMOOTHNESS) ** 2) / 2)
    found = {at: worth(lengths[at]) for at in {0, int(np.abs(place - 0.5).argmin()), len(lengths) - 1}}
    while len(found) < min(trials, len(lengths)):
        tried, values = list(found), np.array(list(found.values()))
        values = (values - values.mean()) / (values.std() or 1)
        influence = np.linalg.solve(
            covariance[np.ix_(tried, tried)] + _NOISE * np.eye(len(tried)), covariance[tried]
        )
        deviation = np.sqrt(np.maximum(1 - np.sum(influence * covariance[tried], axis=0), 1e-12))
        lead = (values @ influence - values.max()) / deviation
        improvement = deviation * (lead * ndtr(lead) + np.exp(-(lead**2) / 2) / np.sqrt(2 * np.pi))
        improvement[tried] = -np.inf
        at = int(improvement.argmax())
        found[at] = worth(lengths[at])
    return lengths[max(sorted(found), key=found.__getitem__)]


def relaxed_loss(angles: Floats, pilot: Pilot, temperature: float) -> tuple[float, Floats]:
    """The cross-entropy under the code tanh(angles), and its gradient."""
    code, rows = np.tanh(angles), np.arange(len(pilot.labels))
    unit, share = temperature * code.shape[1], pilot.weight / pilot.weight.sum()
    logarithms = log_probabilities(pilot.scores @ (code @ code.T), unit)
    errors = np.exp(logarithms)
    errors[rows, pilot.labels] -= 1
    slope = pilot.scores.T @ (errors * share[:, None]) / unit
    return -float(share @ logarithms[rows, pilot.labels]), (slope + slope.T) @ code * (1 - code**2)


def refined(
    code: Floats,
    pilot: Pilot,
    temperature: float,
    fitness: Fitness,
    steps: int,
    rate: float,
    rng: np.random.Generator,
) -> Floats:
    """Eq. 27: descend on the relaxed code, and keep the fittest of its signs along the way."""
    # Entries start at uneven depths, or those with the same gradient would all flip together.
    angles, best, record, last = code * rng.uniform(0.2, 1.5, code.shape), code, fitness(code), code
    for _ in range(steps):
        gradient = relaxed_loss(angles, pilot, temperature)[1]
        angles = angles - rate * gradient / (np.abs(gradient).max() or 1)
        signs = np.where(angles < 0, -1.0, 1.0)
        if not np.array_equal(signs, last) and (value := fitness(signs)) > record:
            best, record = signs, value
        last = signs
    return best


def evolved(
    first: Floats,
    drawn: Callable[[], Floats],
    fitness: Fitness,
    size: int,
    generations: int,
    patience: int,
    rng: np.random.Generator,
) -> Floats:
    """The fittest code from a pool that starts with `first`: selection, crossover, mutation and newcomers."""

    def ranked(codes: list[Floats], known: list[tuple[float, Floats]]) -> list[tuple[float, Floats]]:
        return sorted([*known, *((fitness(code), code) for code in codes)], key=lambda entry: -entry[0])

    def child() -> Floats:
        # The better of two at random, for each parent.
        mother, father = (pool[rng.integers(size, size=2).min()][1] for _ in range(2))
        crossed: Floats = (
            np.where(rng.random(first.shape[1]) < 0.5, mother, father) if rng.random() < 0.5 else mother
        )
        return np.where(rng.random(first.shape) < 2 / first.size, -crossed, crossed)

    pool, n_kept, idle = ranked([first, *(drawn() for _ in range(size - 1))], []), max(1, size // 4), 0
    for generation in range(1, generations + 1):
        newcomers = [drawn() for _ in range(n_kept if generation % _IMMIGRATION_PERIOD == 0 else 0)]
        children = [child() for _ in range(size - n_kept - len(newcomers))]
        record, pool = pool[0][0], ranked(newcomers + children, pool[:n_kept])
        idle = 0 if pool[0][0] > record else idle + 1
        if idle >= patience:
            break
    return pool[0][1]
