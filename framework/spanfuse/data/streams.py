"""Tables that are read a part at a time: memory maps, Parquet files, and Dask's arrays and frames."""

import mmap
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.data.frames import by_position, is_pandas
from spanfuse.data.parquet import check_alike, parquet_files
from spanfuse.errors import DataError, choices

_CHUNK_VALUES, _FEWEST_ROWS, _MOST_ROWS = 8_000_000, 2048, 32_768

Chunk = tuple[Any, Any, Any]
"""Rows, their targets and their weights. The last two may be None."""
Part = list[Any]
"""The same three, not yet read. Dask replaces its own objects in a list by their values."""


@dataclass(frozen=True)
class Stream:
    parts: list[Part]
    lengths: list[int]
    n_columns: int
    is_portable: bool
    """Whether another process can read the parts."""

    def __len__(self) -> int:
        return sum(self.lengths)

    def starts(self) -> list[int]:
        return [0, *accumulate(self.lengths)][:-1]

    def chunks(self) -> Iterator[Chunk]:
        return (chunk for part in self.parts for chunk in chunks_of(part))

    def whole(self) -> Chunk:
        return stacked(list(self.chunks()))


def chunk_rows(n_columns: int) -> int:
    return int(np.clip(_CHUNK_VALUES // max(1, n_columns), _FEWEST_ROWS, _MOST_ROWS))


def is_stream(X: Any) -> bool:
    is_mapped = isinstance(X, np.memmap) and X.filename is not None and X.ndim == 2
    return is_mapped or isinstance(X, str | os.PathLike) or _is_dask(X)


def as_stream(
    X: Any, y: Any = None, weight: Any = None, columns: Sequence[str] | None = None
) -> Stream | None:
    """Return None if `X` is in memory. Of a frame, `y` may name columns, and `columns` picks features."""
    if isinstance(X, str | os.PathLike):
        rows, lengths, y, n_columns = _parquet(Path(X), y, columns)
    elif _is_dask(X):
        (rows, lengths, y), n_columns = _partitions(X, y, columns), X.shape[1]
    elif is_stream(X):
        starts, n_columns = range(0, len(X), chunk_rows(X.shape[1])), X.shape[1]
        rows = [partial(_mapped, X[start : start + starts.step]) for start in starts]
        lengths = [min(starts.step, len(X) - start) for start in starts]
    else:
        return None
    if not sum(lengths):
        raise DataError("X has no rows.")
    beside = [_cut(values, lengths, name) for values, name in ((y, "y"), (weight, "sample_weight"))]
    parts = [list(part) for *part, length in zip(rows, *beside, lengths, strict=True) if length]
    return Stream(parts, [length for length in lengths if length], n_columns, not isinstance(X, np.memmap))


def whole_target(X: Any, y: Any) -> Any:
    """Return `y` in memory, also if it names columns of a stream or is Dask's."""
    stream = as_stream(X, y) if isinstance(y, str | list) or _is_dask(y) else None
    return y if stream is None else np.concatenate([values for _, values, _ in stream.chunks()])


def chunks_of(part: Part) -> Iterator[Chunk]:
    rows, y, weight = (one.compute() if _is_dask(one) else one for one in part)
    start = 0
    for table in rows() if callable(rows) else slices(rows):
        own, start = slice(start, start + len(table)), start + len(table)
        weights = None if weight is None else _copied(weight[own])
        if isinstance(y, _Named):
            values = table[y.names].to_numpy()
            yield table.drop(columns=y.names), values[:, 0] if y.is_one else values, weights
        else:
            yield table, None if y is None else _copied(y[own]), weights


def slices(X: Any) -> Iterator[Any]:
    """Yield a table in chunks of rows. One that is small, and anything that is no table, comes whole."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) != 2 or shape[0] <= (step := chunk_rows(shape[1])):
        yield X
        return
    yield from (by_position(X)[start : start + step] for start in range(0, shape[0], step))


def stacked(chunks: list[Chunk]) -> Chunk:
    def joined(pieces: Sequence[Any]) -> Any:
        if pieces[0] is None:
            return None
        if not is_pandas(pieces[0]):
            return np.concatenate(pieces)
        return pd.concat(pieces, ignore_index=any(piece.index.name is None for piece in pieces))

    rows, y, weight = map(joined, zip(*chunks, strict=True))
    return rows, y, weight


class _Named:
    """A target that is among the frame's columns."""

    def __init__(self, names: list[str], is_one: bool) -> None:
        self.names, self.is_one = names, is_one


def _named(y: Any, columns: Sequence[str], n_rows: int) -> Any:
    is_names = isinstance(y, list) and 0 < len(y) != n_rows and all(isinstance(name, str) for name in y)
    if not (isinstance(y, str) or is_names):
        return y
    for name in y if is_names else [y]:
        if name not in columns:
            raise DataError(f"X has no column {name!r}. {choices(name, map(str, columns))}")
    return _Named(y if is_names else [y], not is_names)


def _parquet(path: Path, y: Any, columns: Sequence[str] | None) -> tuple[list[Any], list[int], Any, int]:
    files = parquet_files(path)
    names = list(dict.fromkeys(name for file in files for name in file.is_text))
    lengths = [length for file in files for length in file.lengths]
    y = _named(y, names, sum(lengths)) if files else y
    wanted = _wanted(columns, y) or names
    check_alike(files, wanted, y.names if isinstance(y, _Named) else ())
    step = chunk_rows(len(wanted))
    groups = [partial(file.read, at, wanted, step) for file in files for at in range(len(file.lengths))]
    return groups, lengths, y, len(wanted)


def _wanted(columns: Sequence[str] | None, y: Any) -> list[str] | None:
    return [*columns, *(y.names if isinstance(y, _Named) else ())] if columns else None


def _partitions(X: Any, y: Any, columns: Sequence[str] | None) -> tuple[list[Any], list[int], Any]:
    if X.ndim != 2:
        raise DataError(
            f"X has {X.ndim} dimension(s); give it a row for each sample and a column for each feature."
        )
    if hasattr(X, "map_partitions"):
        lengths = X.map_partitions(len).compute().tolist()
        y = _named(y, list(X.columns), sum(lengths))
        wanted = _wanted(columns, y)
        return list((X[wanted] if wanted and set(wanted) <= set(X.columns) else X).to_delayed()), lengths, y
    X = _sized(X).rechunk({1: -1})
    return list(X.to_delayed().ravel()), list(X.chunks[0]), y


def _cut(values: Any, lengths: list[int], name: str) -> list[Any]:
    """Return each part's rows of a target or of weights."""
    if values is None or isinstance(values, _Named):
        return [values] * len(lengths)
    values = _sized(values) if _is_dask(values) else np.asanyarray(values)
    if values.shape[:1] != (sum(lengths),):
        raise DataError(f"X has {sum(lengths)} rows, but {name} has the shape {values.shape}.")
    if _is_dask(values):
        return list(values.rechunk((tuple(lengths), *values.shape[1:])).to_delayed().ravel())
    return [values[start:stop] for start, stop in pairwise([0, *accumulate(lengths)])]


def _sized(values: Any) -> Any:
    """Return a Dask collection as an array that knows the lengths of its chunks."""
    if hasattr(values, "to_dask_array"):
        return values.to_dask_array(lengths=True)
    return values.copy().compute_chunk_sizes() if np.isnan(values.shape).any() else values


def _is_dask(values: object) -> bool:
    return hasattr(values, "__dask_graph__")


def _mapped(rows: Any) -> Iterator[Any]:
    yield _copied(rows)


def _copied(values: Any) -> Any:
    """Copy the values, and hand a memory map's pages back, or they would count as this process's memory."""
    copy = np.array(values)
    mapping = getattr(values, "_mmap", None)
    if mapping is not None and values.mode != "c" and hasattr(mmap, "MADV_DONTNEED"):
        mapping.madvise(mmap.MADV_DONTNEED)
    return copy
