"""Turn a reader's grid into cells. The regular part of a large text file is parsed by Arrow."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from spanfuse.contracts.reader import Grid
from spanfuse.core.arrays import Ints
from spanfuse.io.sources.cells import Lines, of_texts, require_table_memory
from spanfuse.io.sources.dialect import Dialect

Row = tuple[int, Sequence[str]]
Block = tuple[Any, Ints, Ints]
"""Some rows' texts as one Arrow array, column after column; their line numbers; and their lengths."""

# Rows go to Arrow in batches, since a cell takes several times the memory as a Python string.
_BATCH_ROWS = 256
# Arrow pays for each column of each block, so a wide file has larger blocks.
_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 2**20, 2000


def read_grid(grid: Grid, dialect: Dialect) -> Lines:
    """Read all the grid's cells as numbers, gaps and words, and leave out its blank rows."""
    rows, top = iter(grid.rows), list[Row]()
    texts, numbers, lengths = _in_bulk(grid, rows, top) or _row_by_row(chain(top, rows))
    pa.default_memory_pool().release_unused()  # NumPy cannot reuse what the parser has left
    dialect = replace(dialect, missing=[*dialect.missing, *grid.gaps])
    cells, filled, notation = of_texts(texts, (len(numbers), lengths.max(initial=0)), grid.decimal, dialect)
    lines = Lines(cells, filled, lengths, numbers, notation, replace(grid, rows=(), regular=None))
    return lines if filled.any(axis=1).all() else lines.take(filled.any(axis=1))


def _row_by_row(rows: Iterable[Row]) -> Block:
    # The empty text in front stands for every cell beyond the end of its row.
    rows, batches, shapes = iter(rows), [pa.array([""])], [np.empty((0, 2), np.intp)]
    while batch := list(islice(rows, _BATCH_ROWS)):
        batches.append(pa.array([cells for _, cells in batch], pa.list_(pa.string())).values)
        shapes.append(np.array([(line, len(cells)) for line, cells in batch]))
    numbers, lengths = np.concatenate(shapes).T
    columns = np.arange(lengths.max(initial=0))[:, None]
    require_table_memory(len(numbers), len(columns), copies=4)
    places = (np.cumsum(lengths) - lengths + 1 + columns) * (columns < lengths)
    return pa.concat_arrays(batches).take(places.ravel()), numbers, lengths


def _in_bulk(grid: Grid, rows: Iterator[Row], top: list[Row]) -> Block | None:
    """Move the `rows` to `top` as far as the first regular one, and have Arrow parse the rest.

    Return None if there is no regular part, or its rows are not all as long as the longest above.
    """
    if not (grid.regular and grid.separator):
        return None
    content, start = grid.regular
    first = content.count(b"\n", 0, start) + 1
    while (not top or top[-1][0] < first) and (row := next(rows, None)):
        top.append(row)
    above, numbers, lengths = _row_by_row(top)
    if not top or numbers[-1] != first:
        return None
    names = [str(at) for at in range(lengths.max())]
    require_table_memory(first + content.count(b"\n", start), len(names), copies=4)
    try:
        table = csv.read_csv(
            pa.py_buffer(content)[start:],
            csv.ReadOptions(
                column_names=names, block_size=_BLOCK_BYTES + _BLOCK_BYTES_PER_COLUMN * len(names)
            ),
            csv.ParseOptions(delimiter=grid.separator, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    columns = ([above.slice(at * len(top), len(top) - 1), *own.chunks] for at, own in enumerate(table))
    return (
        pa.concat_arrays(list(chain.from_iterable(columns))),
        np.r_[numbers[:-1], first + np.arange(len(table))],
        np.r_[lengths[:-1], np.full(len(table), len(names))],
    )
