"""Tell a table's columns of categories from its columns of numbers, and name the categories."""

import re
from collections import Counter
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools, Floats, Ints, Texts
from spanfuse.data.frames import column_kinds, dense_columns, is_pandas
from spanfuse.data.words import GAPS, are_strays

MOST_CATEGORIES = 100
# Among more categories than this, one that occurs once is an id or a slip, and gets no column.
_MOST_SINGLE_CATEGORIES = 20
_WHOLE_NUMBER = re.compile(r"(?<=\d)\.0+$")


def _get_column(data: Any, at: int) -> pd.Series:
    """Return one column of any table."""
    return data.iloc[:, at] if is_pandas(data) else pd.Series(np.ravel(dense_columns(data, np.array([at]))))


def find_text_columns(data: Any) -> dict[int, pd.Series]:
    """Return by position the columns that hold any text, or have the dtype `category`."""
    columns = {at: _get_column(data, at) for at, kind in enumerate(column_kinds(data)) if kind in "OUT"}
    return {
        at: column
        for at, column in columns.items()
        if column.dtype == "category" or any(isinstance(cell, str) for cell in column)
    }


def parse_numbers(column: pd.Series) -> tuple[Floats, Bools]:
    """The column's numbers, and where it has words."""
    cells = column.astype(object)
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    return numbers, np.isnan(numbers) & (_spell_categories(cells) != "")


def _is_categorical(column: pd.Series) -> bool:
    if column.dtype == "category":
        return True
    numbers, is_word = parse_numbers(column)
    numbers = numbers[~np.isnan(numbers)]
    return bool(is_word.any()) and not are_strays(
        _spell_categories(column)[is_word], len(numbers), len(np.unique(numbers))
    )


def _spell_categories(column: pd.Series) -> Texts:
    """As text, so that the code 3 is one category whether it comes as 3, 3.0 or "3"."""
    cells = column.astype(object)
    codes, distinct = pd.factorize(cells.astype(str).where(cells.notna(), ""))
    keys = (_WHOLE_NUMBER.sub("", normalize("NFC", text.strip())) for text in distinct)
    texts: Texts = np.array(["" if key in GAPS else key for key in keys], dtype=object)[codes]
    return texts


def learn_categories(data: Any, counted: Bools) -> dict[int, tuple[str, ...]]:
    """Return by position the columns of categories, each with the commonest among the `counted` rows."""
    columns = {at: column for at, column in find_text_columns(data).items() if _is_categorical(column)}
    return {at: _choose_categories(_spell_categories(column)[counted]) for at, column in columns.items()}


def code_categories(data: Any, at: int, categories: tuple[str, ...]) -> Ints:
    """Return for each cell of a column its place among the categories, or -1."""
    places = pd.Series({category: place for place, category in enumerate(categories)})
    return np.asarray(places.reindex(_spell_categories(_get_column(data, at)), fill_value=-1))


def _choose_categories(keys: Texts) -> tuple[str, ...]:
    counts = Counter(keys)
    commonest = sorted(counts, key=lambda key: (-counts[key], key))[:MOST_CATEGORIES]
    kept = [key for key in commonest if counts[key] > 1 or len(counts) <= _MOST_SINGLE_CATEGORIES]
    return tuple(sorted(kept or [""]))
