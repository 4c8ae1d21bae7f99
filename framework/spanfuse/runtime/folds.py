"""Run each of several cases on each of several splits, on the cluster if there is one."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from itertools import product
from typing import TypeVar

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
    """Yield each case's position and its result on every split, as soon as it has them all.

    On a cluster, all the splits of all the cases run at once.
    """
    jobs = list(product(range(len(cases)), range(len(splits))))
    found: list[dict[int, Result]] = [{} for _ in cases]
    with closing(spread_as_finished(lambda case, split: test(cases[case], splits[split]), jobs)) as finished:
        for position, result in finished:
            case, split = jobs[position]
            found[case][split] = result
            advance()
            if len(found[case]) == len(splits):
                yield case, [found[case].pop(at) for at in range(len(splits))]
