"""Ask Optuna what to try next."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from spanfuse.core.grids import Point
from spanfuse.core.silencing import silence_logs
from spanfuse.errors import MissingExtraError
from spanfuse.specs.search import Choices, Dimension, Range, as_key, points
from spanfuse.specs.space import Space

try:
    import optuna
    from optuna import distributions
except ModuleNotFoundError:
    raise MissingExtraError.of("tune", "`tune` needs Optuna") from None

_DIGITS = 4
_MOST_DRAWS = 10_000


def propose_points(
    space: Space, earlier: Sequence[tuple[Point, float]], count: int, seed: int
) -> list[Point]:
    """Return `count` untried points, or all that are left, given the `earlier` ones with their losses.

    The same arguments give the same points.
    """
    rng = np.random.default_rng([seed, len(earlier)])
    with silence_logs("optuna.storages._in_memory"):
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=int(rng.integers(2**32))))
    values = {dimension.path: dimension.values for dimension in space.dimensions}
    for point, loss in earlier:
        if all(one in values[path] for path, one in point.items()):
            params = {path: _coded(values[path], one) for path, one in point.items()}
            known = {path: _distribution(values[path]) for path in point}
            study.add_trial(optuna.trial.create_trial(params=params, distributions=known, value=loss))
    batch = [space.untouched] if space.untouched is not None and not earlier else []
    while len(batch) < count:
        tried = {_key(point) for point in (*batch, *(point for point, _ in earlier))}
        new = next((one for one in _candidates(space, study.ask(), rng) if _key(one) not in tried), None)
        if new is None:
            break
        batch.append(new)
    return batch


def _candidates(space: Space, trial: optuna.Trial, rng: np.random.Generator) -> Iterator[Point]:
    """Yield Optuna's proposal and then, since among choices it repeats itself, all others in random order."""
    for options in (lambda one: [_suggested(trial, one)], lambda one: _shuffled(one.values, rng)):
        yield from (point for point, _ in points(space.tree, space.dimensions, options))


def _key(point: Point) -> str:
    """Return a text that tells points apart, but not the spec's own 10.0 from a range's 10."""
    return as_key({path: float(one) if type(one) is int else one for path, one in point.items()})


def _coded(values: Range | Choices, value: Any) -> Any:
    """Optuna's choices must be scalars, so it gets their positions."""
    return list(values.nodes).index(as_key(value)) if isinstance(values, Choices) else value


def _distribution(values: Range | Choices) -> distributions.BaseDistribution:
    if isinstance(values, Choices):
        return distributions.CategoricalDistribution(range(len(values.nodes)))
    if values.integer:
        return distributions.IntDistribution(int(values.low), int(values.high), values.log)
    return distributions.FloatDistribution(values.low, values.high, values.log)


def _suggested(trial: optuna.Trial, dimension: Dimension) -> Any:
    path, values = dimension.path, dimension.values
    if isinstance(values, Choices):
        return values.written()[trial.suggest_categorical(path, range(len(values.nodes)))]
    if values.integer:
        return trial.suggest_int(path, int(values.low), int(values.high), log=values.log)
    return _rounded(trial.suggest_float(path, values.low, values.high, log=values.log), values)


def _shuffled(values: Range | Choices, rng: np.random.Generator) -> Iterator[Any]:
    if isinstance(values, Choices):
        return (values.written()[at] for at in rng.permutation(len(values.nodes)))
    if values.integer:
        size = int(values.high - values.low) + 1
        return (int(values.low + step) for step in rng.choice(size, min(size, _MOST_DRAWS), replace=False))
    spaced = (np.geomspace if values.log else np.linspace)(values.low, values.high, _MOST_DRAWS)
    return (_rounded(float(value), values) for value in rng.permutation(spaced))


def _rounded(value: float, values: Range) -> float:
    """Round to a few digits, for the reader of the winner, and to more in a narrow range."""
    narrowness = max(abs(values.low), abs(values.high)) / (values.high - values.low)
    short = float(f"{value:.{_DIGITS + max(0, int(math.log10(narrowness)))}g}")
    return float(min(max(short, values.low), values.high))
