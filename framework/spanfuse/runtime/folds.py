"""The one loop over folds: in a fit's own search and calibration, in `evaluate`, and in `tune`."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import product
from typing import Any, TypeVar

from spanfuse.runtime.cluster import spread_as_finished

Case = TypeVar("Case")
Split = TypeVar("Split")
Result = TypeVar("Result")


def over_folds(
    test: Callable[[Case, Split], Result],
    cases: Sequence[Case],
    splits: Sequence[Split],
    advance: Callable[[], None] = lambda: None,
) -> Generator[tuple[int, list[Result]], None, None]:
    """Each case's position and its result on every split, as soon as it has them all.

    On a cluster, all the splits of all the cases run at once.
    """
    jobs = list(product(range(len(cases)), range(len(splits))))
    found: list[dict[int, Result]] = [{} for _ in cases]
    with closing(spread_as_finished(partial(_tested, test, cases, splits), jobs)) as finished:
        for position, result in finished:
            case, split = jobs[position]
            found[case][split] = result
            advance()
            if len(found[case]) == len(splits):
                yield case, [found[case].pop(at) for at in range(len(splits))]


def _tested(
    test: Callable[..., Result], cases: Sequence[Any], splits: Sequence[Any], case: int, split: int
) -> Result:
    return test(cases[case], splits[split])
