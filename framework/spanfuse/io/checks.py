"""Signs that the data is not what the user takes it for. Each function gives warnings, or none."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Texts
from spanfuse.data.cleaning import MOST_CATEGORIES
from spanfuse.data.pairwise import is_symmetric
from spanfuse.data.words import alike, are_dates
from spanfuse.errors import listed
from spanfuse.io.sources.ids import ID_NAME
from spanfuse.io.sources.sheet import Sheet

_FEWEST_ROWS = 10


def about_columns(sheet: Sheet, categorical: Collection[str]) -> Iterator[str]:
    numbers = sheet.cells.numbers
    for name in categorical:
        column, title = sheet.only([name]).cells, f"{sheet.title}: the column {name!r}"
        texts = column.column(0)[~column.gaps[:, 0]]
        distinct = set(texts)
        if are_dates(texts):
            yield f"{title} holds dates, which as a feature are mere categories. Give it to --time or --drop."
        elif len(distinct) > max(0.9 * len(texts), _FEWEST_ROWS):
            yield f"{_like_an_id(sheet, name)} For an encoder of texts or paths, give it to --text."
        elif len(distinct) > MOST_CATEGORIES:
            yield (
                f"{title} has {len(distinct)} categories, of which the {MOST_CATEGORIES} commonest are used."
            )
        else:
            yield from (f"{title} has separate categories {listed(same)}." for same in alike(distinct))
    for at in (
        np.flatnonzero(np.all(numbers[:200] % 1 == 0, axis=0)).tolist() if len(sheet) > _FEWEST_ROWS else ()
    ):
        values, name = numbers[:, at], sheet.names[at]
        is_distinct = (
            name not in categorical
            and len(pd.unique(values[:200])) == len(values[:200])
            and pd.Series(values).is_unique
        )
        if is_distinct and (
            np.ptp(values) < 1.5 * len(values) or np.all(np.diff(values) > 0) or ID_NAME.fullmatch(name)
        ):
            yield _like_an_id(sheet, name)


def about_shape(sheet: Sheet) -> Iterator[str]:
    numbers = sheet.cells.numbers[
        :, int(len(sheet.names) == len(sheet) + 1 and sheet.cells.words[:, 0].all()) :
    ]
    has_own_names = (
        sheet.ids is not None and len(sheet) == len(sheet.names) and set(sheet.ids) == set(sheet.names)
    )
    if len(sheet) > 2 and (has_own_names or is_symmetric(numbers)):
        yield (
            f"{sheet.title} is a square matrix of its rows against themselves, and is read as a table. "
            "Give it to --similarity or --dissimilarity."
        )


def about_labels(title: str, labels: Texts) -> Iterator[str]:
    for same in alike(set(labels)):
        merge = " ".join(f"--relabel {f'{other}={same[0]}'!r}" for other in same[1:])
        yield f"{title}: the labels {listed(same)} are separate classes. To merge them: {merge}"


def _like_an_id(sheet: Sheet, name: str) -> str:
    return (
        f"{sheet.title}: the column {name!r} looks like an id, and is used as a feature. "
        "Give it to --id or --drop."
    )
