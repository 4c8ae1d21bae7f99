"""Columns that would give the target away: a saved index, or the target itself under another name."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.cleaning import PANDAS_INDEX
from spanfuse.data.words import loose
from spanfuse.errors import DataError
from spanfuse.io.sources.sheet import Sheet

_INDEX = re.compile(r"index|level_\d+|id", re.IGNORECASE)
# What R, or the lack of a header, calls row numbers. A measurement may have such a name too.
_FIRST_COLUMN = re.compile(r"X(\.\d+)?|\.\.\.1|V1|column 1")
_MOST_CLASSES, _SAMPLE_ROWS = 30, 200
# With fewer rows than this, a column may follow the target by chance.
_FEWEST_ROWS, _FEWEST_NAMES = 20, 10


def index_columns(sheet: Sheet, target: Sheet) -> Iterator[str]:
    """Those that only number the rows. In a file that is sorted by class, they predict it."""
    for at, name in enumerate(sheet.names):
        if name == sheet.unnamed_first or PANDAS_INDEX.fullmatch(name):
            yield name
        elif _INDEX.fullmatch(name) and len(sheet.names) > 1:
            values = sheet.cells.numbers[:, at]
            if not np.any(values % 1) and (len(set(values)) > 0.9 * len(values) or _counts(values)):
                yield name
        elif at < 2 and len(sheet.names) > 1 and _FIRST_COLUMN.fullmatch(name):
            values = sheet.cells.numbers[:, at]
            if values[0] in (0, 1) and _counts(values) and len(set(target.cells.column(0))) <= _MOST_CLASSES:
                yield name


def check_target_is_absent(sheet: Sheet, target: Sheet, warn: Callable[[str], None]) -> None:
    """Refuse a copy of the target, and warn of a column that may be one or may be a perfect marker."""
    rows = np.flatnonzero(~target.cells.gaps[:, 0])
    if not len(rows):
        return
    truth, name = target.take(rows), target.names[0] if target.has_header else target.title.rpartition(":")[2]
    (codes, values), stem = _kinds(truth), _stem(name)
    is_elsewhere = (sheet.whole or sheet).title != (target.whole or target).title
    for other in _suspects(sheet, rows, truth, codes, stem):
        column = sheet.only([other]).take(rows)
        known = ~column.cells.gaps[:, 0]
        own, own_values = _kinds(column)
        own, ours = own[known], codes[known]
        if _n_distinct(ours) < 2:
            continue
        is_near = np.isclose(column.cells.numbers, truth.cells.numbers, rtol=1e-6, atol=0)[:, 0]
        same = np.mean(is_near[known] | (values.get_indexer(own_values)[own] == ours))
        is_recoded = _is_recoded(own, ours, column.cells.numbers[known, 0], truth.cells.numbers[known, 0])
        is_copy = same == 1 and known.sum() >= _FEWEST_ROWS and (is_elsewhere or column.cells.words.any())
        if is_copy or (_stem(other) == stem and (is_recoded or same > 0.8)):
            raise DataError(
                f"{sheet.title} holds the target {name!r} as the column {other!r}, which must not be a "
                "feature. Leave it out with --drop."
            )
        if is_recoded and known.sum() >= _FEWEST_ROWS:
            warn(
                f"{sheet.title}: the column {other!r} gives the target exactly. If it was derived from the "
                "target, leave it out with --drop."
            )
        elif _FEWEST_NAMES <= _n_distinct(own) == _n_distinct(own, ours) <= len(own) / 1.5:
            warn(
                f"{sheet.title}: the rows with one value of {other!r} always have one target. If it names "
                "patients or samples, give it to --groups, or the scores are flattered."
            )


def _counts(values: Floats) -> bool:
    """From one row to the next, with a few new starts where tables were stacked."""
    return len(values) > 2 and bool(np.mean(np.diff(values) == 1) > 0.8)


def _stem(name: str) -> str:
    """Less what pandas and R add to the second of two columns of one name."""
    return re.sub(r"[\W_]+", "", re.sub(r"(?<=.)[._][1xy]$", "", name.casefold()))


def _suspects(sheet: Sheet, rows: Ints, truth: Sheet, codes: Ints, stem: str) -> list[str]:
    """By name, by being words, or by numbers that follow the target in a sample of the rows."""
    sample = slice(None, None, len(rows) // _SAMPLE_ROWS + 1)
    cells, codes = sheet.cells.take(rows[sample]), codes[sample]
    if len(set(codes)) <= min(_MOST_CLASSES, len(codes) / 2):
        by_class = pd.DataFrame(cells.numbers).groupby(codes)
        lows, highs = by_class.min(), by_class.max()
        follows = (~(highs > lows).any() & (highs.max() > lows.min())).to_numpy()
    else:
        offsets = np.nan_to_num(cells.numbers - cells.numbers[:1]), truth.cells.numbers[sample]
        columns, aim = (one - one.mean(axis=0) for one in offsets)
        follows = np.abs(aim[:, 0] @ columns) > 0.99 * np.linalg.norm(aim) * np.linalg.norm(columns, axis=0)
    follows = follows | cells.words.any(axis=0)
    return [name for name, does in zip(sheet.names, follows, strict=True) if does or _stem(name) == stem]


def _kinds(column: Sheet) -> tuple[Ints, pd.Index]:
    """Each row's place among the distinct values, and those: numbers as numbers, words in one spelling."""
    numbers = column.cells.numbers[:, 0]
    (codes, distinct), rest = pd.factorize(numbers), np.flatnonzero(np.isnan(numbers))
    own, texts = pd.factorize(column.cells.typed(rest, np.zeros_like(rest)))
    codes[rest] = len(distinct) + own
    merged, values = pd.factorize(pd.Index([*distinct.tolist(), *map(loose, texts)], dtype=object))
    return merged[codes], values


def _n_distinct(*codes: Ints) -> int:
    """Of the values, or of their combinations."""
    return len(pd.unique(np.ravel_multi_index(codes, [one.max(initial=0) + 1 for one in codes])))


def _is_recoded(own: Ints, codes: Ints, numbers: Floats, truth: Floats) -> bool:
    """Classes under other names, or a quantity on another scale."""
    n_values = _n_distinct(codes)
    if n_values <= len(codes) / 2:
        return n_values == _n_distinct(own) == _n_distinct(own, codes)
    ranks = pd.DataFrame({"column": numbers, "target": truth}).rank()
    return bool(abs(ranks.corr().iloc[0, 1]) > 0.999)
