"""A reader's grid as cells: row by row or, for the regular part of a large text file, in bulk."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanfuse.contracts.reader import Grid
from spanfuse.core.arrays import Ints, Texts
from spanfuse.core.memory import require_memory
from spanfuse.data.words import GAPS
from spanfuse.io.sources.bulk import Bulk
from spanfuse.io.sources.cells import Cells, Lines, are_sentinels, read_texts, tidied
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.numbers import PLAIN

Row = tuple[int, Sequence[str]]

# Rows go to Arrow in batches, since a cell takes several times the memory as a Python string.
_BATCH_ROWS = 256
# The rows that show which columns are plain numbers.
_SAMPLE_ROWS = 200


def of_grid(grid: Grid, dialect: Dialect, assume: Callable[[str], None]) -> Lines:
    dialect, rows, top = replace(dialect, missing=[*dialect.missing, *grid.gaps]), iter(grid.rows), []
    whole = None
    if grid.regular and grid.separator:
        content, start = grid.regular
        top = list(_through(rows, first := content.count(b"\n", 0, start) + 1))
        if top and top[-1][0] == first and len(top[-1][1]) == max(len(cells) for _, cells in top):
            whole = _in_bulk(
                grid, top, Bulk.of(content, start, grid.separator, len(top[-1][1])), dialect, assume
            )
    whole = whole or _row_by_row(grid, _Rows.of(chain(top, rows)), dialect, assume)
    whole, are_filled = replace(whole, is_sparse=grid.is_sparse), whole.filled.any(axis=1)
    return whole if are_filled.all() else whole.take(are_filled)


@dataclass(frozen=True)
class _Rows:
    texts: Any
    """All the cells. An empty text in front stands for every cell beyond the end of its row."""
    lines: Ints
    lengths: Ints

    @classmethod
    def of(cls, rows: Iterable[Row]) -> "_Rows":
        rows, batches, shapes = iter(rows), [pa.array([""], pa.large_string())], [np.empty((0, 2), np.intp)]
        while batch := list(islice(rows, _BATCH_ROWS)):
            flat = pa.array([cells for _, cells in batch], pa.large_list(pa.large_string())).values
            batches.append(tidied(flat))
            shapes.append(np.array([(line, len(cells)) for line, cells in batch]))
        return cls(pa.concat_arrays(batches), *np.concatenate(shapes).T)

    def padded(self, flat: Any, width: int, blank: object) -> Any:
        """From a value for each of the `texts`."""
        if np.all(self.lengths == width):
            return flat[1:].reshape(len(self.lengths), width)
        block = np.full((len(self.lengths), width), blank)
        block[np.arange(width) < self.lengths[:, None]] = flat[1:]
        return block

    def typed(self) -> Callable[[Ints, Ints], Texts]:
        starts = np.cumsum(self.lengths) - self.lengths + 1
        return lambda rows, columns: self.texts.take(
            (starts[rows] + columns) * (columns < self.lengths[rows])
        ).to_numpy(False)


def _row_by_row(grid: Grid, rows: _Rows, dialect: Dialect, assume: Callable[[str], None]) -> Lines:
    width = int(rows.lengths.max(initial=0))
    _require(len(rows.lines), width)
    numbers, gaps, notation = read_texts(rows.texts, grid.decimal, dialect, assume)
    cells = Cells(rows.padded(numbers, width, np.nan), rows.padded(gaps, width, True), rows.typed())
    filled = rows.padded(_are_filled(rows.texts), width, False)
    return Lines(
        cells, filled, rows.lengths, rows.lines, grid.comment, notation, grid.features_in_rows, grid.gaps
    )


def _in_bulk(
    grid: Grid, top: list[Row], bulk: Bulk, dialect: Dialect, assume: Callable[[str], None]
) -> Lines | None:
    """The last of the `top` rows is the first of the bulk. None if Arrow cannot read that."""
    above, n_above, width = _Rows.of(top[:-1]), len(top) - 1, bulk.width
    _require(n_above + len(bulk), width)
    # By column, as Arrow gives them and as they are checked.
    numbers, gaps, filled = (
        np.empty((n_above + len(bulk), width), kind, "F") for kind in (float, bool, bool)
    )
    words = [*GAPS, *dialect.missing]
    guess = [] if "," in (grid.decimal, dialect.decimal) else _plain_columns(top, width, set(words))
    for numeric in (guess, []) if guess else ([],):
        with suppress(pa.ArrowInvalid):
            parts = (whole[n_above:] for whole in (numbers, gaps, filled))
            bulk.fill(np.array(numeric, np.intp), pa.array(words, pa.large_string()), *parts)
            others = np.setdiff1d(np.arange(width), numeric)
            texts = pa.concat_arrays([above.texts, *map(tidied, bulk.texts(others.tolist()))])
            # With a comma before a digit anywhere, every number has a say in the decimal mark.
            if not numeric or not pc.any(pc.match_substring_regex(texts, r",\d")).as_py():
                break
    else:
        return None
    *flats, notation = read_texts(texts, grid.decimal, dialect, assume)
    arrays = zip((numbers, gaps, filled), (*flats, _are_filled(texts)), (np.nan, True, False), strict=True)
    for whole, flat, blank in arrays:
        whole[:n_above] = above.padded(flat[: len(above.texts)], width, blank)
        whole[n_above:, others] = flat[len(above.texts) :].reshape(len(others), len(bulk)).T
    if (sentinels := are_sentinels(numbers, dialect)).any():
        gaps |= sentinels
        numbers[sentinels] = np.nan
    np.copyto(numbers, np.nan, where=np.isinf(numbers))
    return Lines(
        Cells(numbers, gaps, _typed(above, bulk)),
        filled,
        np.r_[above.lengths, np.full(len(bulk), width)],
        np.r_[above.lines, top[-1][0] + np.arange(len(bulk))],
        grid.comment,
        notation,
        grid.features_in_rows,
        grid.gaps,
    )


def _typed(above: _Rows, bulk: Bulk) -> Callable[[Ints, Ints], Texts]:
    on_top, n_above = above.typed(), len(above.lines)

    def typed(rows: Ints, columns: Ints) -> Texts:
        texts, is_above = np.empty(len(rows), object), rows < n_above
        if not is_above.all():
            is_used = np.bincount(columns) > 0
            places = (np.cumsum(is_used) - 1)[columns] * len(bulk) + np.maximum(rows - n_above, 0)
            found = pa.chunked_array(bulk.texts(np.flatnonzero(is_used).tolist())).take(places)
            # Equal texts share one string, which is then tidied and hashed once.
            coded = found.combine_chunks().dictionary_encode()
            texts = tidied(coded.dictionary).to_numpy(False)[coded.indices.to_numpy()]
        texts[is_above] = on_top(rows[is_above], columns[is_above])
        return texts

    return typed


def _plain_columns(top: list[Row], width: int, gaps: set[str]) -> list[int]:
    """Those that hold only plain numbers and gaps in the later of these rows."""
    sample = [cells for _, cells in top[len(top) // 2 :][-_SAMPLE_ROWS:] if len(cells) == width]
    is_plain = re.compile(PLAIN).match
    columns = enumerate(zip(*sample, strict=True))
    return [at for at, column in columns if all(cell in gaps or is_plain(cell) for cell in column)]


def _through(rows: Iterator[Row], line: int) -> Iterator[Row]:
    for row in rows:
        yield row
        if row[0] >= line:
            return


def _are_filled(texts: Any) -> Any:
    return pc.not_equal(texts, "").to_numpy(zero_copy_only=False)


def _require(n_rows: int, width: int) -> None:
    require_memory(4 * n_rows * width, f"A table of {n_rows:,} x {width:,}", "Use fewer rows.")
