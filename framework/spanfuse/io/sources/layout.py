"""Find the table in a grid: without the titles above it, the notes beside it and the totals below."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools, Floats
from spanfuse.core.notes import note
from spanfuse.data.words import is_numbering
from spanfuse.errors import DataError, listed, option
from spanfuse.io.sources.cells import Cells, Lines

_MOST_TITLE_ROWS, _SAMPLE_ROWS = 100, 500
_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}
# These are summaries only beside one of those: SD and SE are places too.
_SUMMARIES = _TOTALS | {"sd", "std", "stdev", "se", "sem", "median", "min", "max", "n", "count", "cv"}
# With fewer numbers than this, a row of data may rise or count by chance.
_FEWEST_FOR_A_PATTERN = 5


def trim_lines(lines: Lines, keeps_top: bool) -> Lines:
    """Return the header, if there is one, and the rows of data."""
    if not len(lines.numbers):
        raise DataError("it is empty")
    lines = lines if keeps_top else _without_remarks(lines)
    top = 0 if keeps_top else _top(lines)
    if top:
        note(f"the table begins on line {lines.numbers[top]}, and the {top} row(s) above are titles")
        lines = lines.take(slice(top, None))
    lines = _without_footer(_without_margins(lines))
    below = lines.cells.take(slice(1, _SAMPLE_ROWS))
    if below.shape[0] > 9 and _is_axis(below) and begins_with_header(lines):
        note(f"line {lines.numbers[1]} is a second header, such as wavelengths, and is left out")
        lines = lines.take(np.arange(len(lines.numbers)) != 1)
    _check_lengths(lines)
    return lines


def is_short_header(lines: Lines) -> bool:
    """Return whether the first row lacks a name for the first column, as R's `write.table` leaves it."""
    return (
        len(lines.lengths) > 1
        and bool(lines.lengths[0] + 1 == np.median(lines.lengths[1:]))
        and not lines.filled[0, -1]
    )


def begins_with_header(lines: Lines) -> bool | None:
    """Return whether the first row is a header, or None if it could be either."""
    if len(lines.numbers) == 1:
        return bool(np.isnan(lines.cells.numbers).all())
    top, body = lines.cells.take(slice(1)), lines.cells.take(slice(1, _SAMPLE_ROWS))
    numeric = _numeric_columns(body)
    labels, n_words = top.numbers[0, numeric], int(top.words[0, numeric].sum())
    labels, names = labels[~np.isnan(labels)], top.row(0)
    columns = {int(at): body.column(at) for at in np.flatnonzero(~numeric)[:_SAMPLE_ROWS]}
    recurs = {at: bool(names[at]) and names[at] in column for at, column in columns.items()}
    # pandas and R leave the corner above the row names blank.
    is_blank = not lines.filled[0, 0] and not body.gaps[:, 0].any() and not np.any(body.numbers[:, 0] % 1 > 0)
    has_corner = is_blank and len(set(body.column(0))) == body.shape[0]
    names_rows = has_corner and (is_numbering(body.column(0)) or body.words[:, 0].all())
    if is_blank and not any(recurs.values()) and (names_rows or not len(labels)):
        return True
    if n_words > len(labels) or is_short_header(lines):
        return True
    if not len(labels):
        return sum(recurs.values()) <= len(recurs) / 2 and not (numeric.any() and top.gaps[0, numeric].all())
    # Headers can be numbers too: wavelengths, years, ids, or the 0, 1, 2 that pandas writes.
    values = body.numbers[:, numeric]
    stands_out = len(labels) > 1 and not np.any(labels % 1) and bool(np.mean(values % 1 > 0) > 0.6)
    is_long = len(labels) >= _FEWEST_FOR_A_PATTERN
    counts = labels[0] in (0, 1) and bool(np.all(np.diff(labels) == 1))
    names_itself = has_corner and set(names[1:]) <= set(body.column(0))
    if names_itself or (counts and (is_long or stands_out or has_corner)):
        return True
    is_new_class = any(
        not recurs[at] and len(set(column)) <= len(column) / 4 for at, column in columns.items() if names[at]
    )
    if is_long and runs(labels) and (n_words or is_new_class or stands_out or _is_axis(lines.cells, True)):
        return True
    return None if n_words or is_new_class else False


def runs(rows: Floats) -> Any:
    """Return whether each row rises or falls throughout."""
    return np.abs(np.sign(np.diff(rows)).sum(axis=-1)) == rows.shape[-1] - 1


def _is_axis(cells: Cells, may_be_near: bool = False) -> bool:
    """Return whether the first row runs as wavenumbers do: far from the others, or alone in even steps."""
    row, others = np.vsplit(cells.numbers[:_SAMPLE_ROWS, ~np.isnan(cells.numbers[0])], [1])
    if row.size < _FEWEST_FOR_A_PATTERN or len(others) < 2 or not runs(row[0]):
        return False
    (low, high), steps = pd.DataFrame(others).quantile([0.1, 0.9]).to_numpy(), np.abs(np.diff(row))
    is_even = may_be_near and row.size > 9 and steps.max() < 10 * steps.min() and not runs(others).any()
    return bool(is_even or np.mean(np.abs(row - (low + high) / 2) > 10 * (high - low) + np.abs(high)) > 0.5)


def _without_remarks(lines: Lines) -> Lines:
    """Drop the rows of full width that begin with #, above the header or right below it."""
    top = lines.cells.take(slice(_SAMPLE_ROWS))
    is_marked = np.array([text[:1] == "#" for text in top.column(0)]) & ~top.gaps[:, 0]
    start = int(is_marked.argmin())
    rest = lines.take(slice(start, _SAMPLE_ROWS))
    # A lone one, such as #SampleID, is itself the header, unless words above numbers follow.
    is_plain = start > 1 or rest.cells.words[0, _numeric_columns(rest.cells)].any()
    start = start if is_plain and begins_with_header(rest) else 0
    end, body = start + 1, top.take(np.flatnonzero(~is_marked)[1:])
    while end < len(is_marked) and is_marked[end] and body.shape[0] and np.isnan(top.numbers[end]).all():
        if any(text in body.column(at) for at, text in enumerate(top.row(end)[:_SAMPLE_ROWS]) if text):
            break
        end += 1
    if end > 1:
        note(f"the line(s) {listed(np.delete(lines.numbers[:end], start).tolist())} are comments")
    return lines.take(np.r_[start, end : len(lines.numbers)]) if end > 1 else lines


def _numeric_columns(cells: Cells) -> Bools:
    n_numbers = np.sum(~np.isnan(cells.numbers), axis=0)
    numeric: Bools = (n_numbers > 0) & (n_numbers >= cells.words.sum(axis=0))
    return numeric


def _top(lines: Lines) -> int:
    first = lines.cells.take(slice(_MOST_TITLE_ROWS))
    n_last = min(_SAMPLE_ROWS, (len(lines.numbers) + 1) // 2)
    numeric = _numeric_columns(lines.cells.take(slice(-n_last, None)))
    filled = lines.filled[:_MOST_TITLE_ROWS]
    usual = np.median(lines.filled[-_SAMPLE_ROWS:].sum(axis=1))
    # The blank corner above row names counts as a cell.
    counts = filled.sum(axis=1) + (~filled[:, 0] & filled[:, 1:2].any(axis=1))
    is_full = counts >= max(usual - 1, min(2, usual))
    if not numeric.any():
        return int(is_full.argmax())
    n_numbers = np.sum(~np.isnan(first.numbers[:, numeric]), axis=1)
    n_words = first.words[:, numeric].sum(axis=1)
    fullest_above = np.maximum.accumulate(np.r_[0, counts[:-1]])
    may_be_header = is_full & (n_words > n_numbers) & (counts > fullest_above)
    if may_be_header.any():
        return int(np.flatnonzero(may_be_header)[-1])
    return int(np.argmax((n_numbers > 0) | (counts >= usual)))


def _without_margins(lines: Lines) -> Lines:
    """Drop blank columns, and the sparse ones that follow a blank one."""
    shares = lines.filled.mean(axis=0)
    used, end = shares > 0, np.flatnonzero(shares >= min(0.5, shares.max()))[-1]
    blanks = end + np.flatnonzero(~used[end:])
    if len(blanks) and used[blanks[0] :].any():
        note(f"the cells to the right of the blank column {blanks[0] + 1} are notes")
        used[blanks[0] :] = False
    if used.all():
        return lines
    kept = lines.take(columns=used)
    lengths = np.r_[0, np.cumsum(used)][lines.lengths]
    return replace(kept, lengths=lengths).take(kept.filled.any(axis=1))


def _without_footer(lines: Lines) -> Lines:
    end, width = lines.cells.shape
    is_note = (lines.filled.sum(axis=1) == 1) & lines.filled[:, 0] & np.isnan(lines.cells.numbers[:, 0])
    # Under a column of ids, a lone word is a row whose values are all missing.
    is_note &= (lines.lengths < width) | _numeric_columns(lines.cells.take(columns=slice(1)))[0]
    # Under a lone name, lone cells are the rows, and it is the longer ones that are at fault.
    while end > 2 and width > 1 and lines.lengths[0] > 1 and is_note[end - 1]:
        end -= 1
    first, summaries = lines.cells.take(slice(end), slice(1)), list[str]()
    while end - len(summaries) > 2 and width > 1:
        word = first.row(end - 1 - len(summaries))[0]
        if word.lower().rstrip(":.") not in _SUMMARIES or np.sum(first.column(0) == word) > 1:
            break
        summaries.append(word.lower().rstrip(":."))
    end -= len(summaries) if _TOTALS.intersection(summaries) else 0
    if end < len(lines.numbers):
        note(f"the table ends before line {lines.numbers[end]}, where totals or notes begin")
    return lines.take(slice(end))


def _check_lengths(lines: Lines) -> None:
    """Refuse a row of another length: it has lost or gained a separator, so its cells are misplaced."""
    lengths = lines.lengths[int(is_short_header(lines)) :]
    usual = int(np.bincount(lengths).argmax())
    if np.any(lengths != usual):
        row = int(np.argmax(lengths != usual))
        raise DataError(
            f"line {lines.numbers[row - len(lengths)]} has {lengths[row]} cell(s), and most have {usual}. "
            f"Mend it, leave it out with {option('skip_lines')}, or give the right {option('separator')}"
        )
