"""The two passes of a fit over a stream: one draws a sample and counts the classes, and one sums."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from spanfuse.core.arrays import Ints
from spanfuse.core.progress import Progress
from spanfuse.data.frames import by_position
from spanfuse.data.streams import Chunk, Part, Stream, chunks_of, stacked
from spanfuse.data.targets import as_labels, encode_labels
from spanfuse.errors import DataError
from spanfuse.estimators.increments import ClassSums, SumCollector, merged
from spanfuse.runtime.cluster import cluster_threads, spread, spread_and_combine

# A job returns a Gram matrix, which should stand for many more rows than it has columns.
_FEWEST_JOB_ROWS = 20_000


@contextmanager
def counting_from(start: int) -> Iterator[None]:
    """For errors in a chunk, whose rows are numbered from 0."""
    try:
        yield
    except DataError as error:
        if not start:
            raise
        raise DataError(f"Counting row {start:,} as row 0: {error}") from None


@dataclass(frozen=True)
class Survey:
    sample: Chunk
    totals: Counter[Any]
    """In classification, each label's weight."""


def survey(stream: Stream, n_rows: int, has_labels: bool, rng: np.random.Generator) -> Survey:
    """The sample is drawn by row number, so it does not depend on how the rows are divided into parts."""
    drawn = np.sort(rng.choice(len(stream), n_rows, replace=False))
    look, jobs = partial(_surveyed, drawn, has_labels), list(zip(stream.parts, stream.starts(), strict=True))
    found = spread(look, jobs) if stream.is_portable else [look(*job) for job in jobs]
    totals = Counter[Any]()
    for one in found:
        totals.update(one.totals)
    return Survey(stacked([one.sample for one in found]), totals)


def _surveyed(drawn: Ints, has_labels: bool, part: Part, start: int) -> Survey:
    samples, totals = [], Counter[Any]()
    for rows, y, weight in chunks_of(part):
        own = drawn[(drawn >= start) & (drawn < start + len(rows))] - start
        samples.append((by_position(rows)[own], y[own], None if weight is None else weight[own]))
        if has_labels:
            with counting_from(start):
                classes, labels = encode_labels(as_labels(y), len(y) > 1000)
            totals.update(dict(zip(classes.tolist(), np.bincount(labels, weight).tolist(), strict=True)))
        start += len(rows)
    return Survey(stacked(samples), totals)


def summed(stream: Stream, collector: SumCollector) -> ClassSums | None:
    progress = collector.ctx.progress
    quiet = replace(collector, ctx=replace(collector.ctx, progress=Progress()))
    combine = partial(merged, ctx=quiet.ctx)
    total: ClassSums | None = None
    if stream.is_portable and cluster_threads():
        with progress.task("sums"):
            total = spread_and_combine(partial(_summed, quiet), _jobs(stream), combine)
    else:
        with progress.task("sums", len(stream.parts)) as advance:
            for part, start in zip(stream.parts, stream.starts(), strict=True):
                total = _summed(quiet, [part], start, total)
                advance()
    return total


def _jobs(stream: Stream) -> list[tuple[list[Part], int]]:
    jobs: list[tuple[list[Part], int]] = []
    for part, start in zip(stream.parts, stream.starts(), strict=True):
        if not jobs or start - jobs[-1][1] >= _FEWEST_JOB_ROWS:
            jobs.append(([], start))
        jobs[-1][0].append(part)
    return jobs


def _summed(
    collector: SumCollector, parts: list[Part], start: int, total: ClassSums | None = None
) -> ClassSums | None:
    for chunk in (chunk for part in parts for chunk in chunks_of(part)):
        with counting_from(start):
            total = merged(total, collector.collect(*chunk), collector.ctx)
        start += len(chunk[0])
    return total
