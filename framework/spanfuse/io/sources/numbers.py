"""Read texts as numbers and gaps, under one decimal mark for a whole file.

Plain numbers are converted in bulk. Only the other texts are tidied and looked at more closely.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spanfuse.core.arrays import Bools, Floats
from spanfuse.core.notes import note
from spanfuse.data.words import GAPS
from spanfuse.errors import DataError, option
from spanfuse.io.sources.dialect import Dialect

# Copies of this size reuse their memory, where larger ones would each take fresh pages.
_BLOCK_CELLS, _MOST_THREADS = 100_000, 4
_PADDING = " \t\r\n\0\xa0\ufeff\u200b\x1a"
_SIGN, _END = r"[+\x{2212}-]?", r"([eE][+-]?\d+)?([ \x{a0}]?%)?$"
_PLAIN = r"^-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_SPACES = r" '\x{a0}\x{202f}"
_GROUPERS = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
_WRITTEN = {
    mark: rf"^{_SIGN}(\d+[{mark}]?\d*|[{mark}]\d+|[1-9]\d?\d?({group}\d\d\d)+([{mark}]\d*)?){_END}"
    for mark, group in _GROUPERS.items()
}


def read_texts(texts: Any, decimal: str | None, dialect: Dialect) -> tuple[Floats, Bools, Bools, str]:
    """Read an Arrow array of texts, under the `decimal` mark if the format settles that.

    Return the numbers (NaN for a gap or a word), which texts are gaps, which are not blank, and how the file
    writes a thousand and a half.
    """
    numbers = np.full(len(texts), np.nan)
    blocks = [slice(start, start + _BLOCK_CELLS) for start in range(0, len(texts), _BLOCK_CELLS)]
    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
        list(pool.map(lambda block: _fill_plain_numbers(numbers[block], texts[block]), blocks))
    is_other = ~np.isfinite(numbers)
    others = tidy_texts(texts.filter(is_other))
    if (mark := decimal or _decimal_mark(texts, others, dialect.decimal)) == ",":
        is_other[:], others = True, tidy_texts(texts)
    numbers[is_other], is_grouped = _written_numbers(others, mark)
    gaps, filled = are_sentinels(numbers, dialect), np.ones(len(texts), bool)
    gaps[is_other] |= np.asarray(pc.is_in(others, pa.array([*GAPS, *dialect.missing], others.type)))
    filled[is_other] = np.asarray(pc.not_equal(others, ""))
    numbers[gaps | np.isinf(numbers)] = np.nan
    return numbers, gaps, filled, f"1{' ' * is_grouped}000{mark}5"


def tidy_texts(texts: Any) -> Any:
    """Trim the texts, and join accents to their letters: macOS stores them apart, which splits a category."""
    if pc.all(pc.string_is_ascii(texts)).as_py() is False:
        texts = pa.array([normalize("NFC", text) for text in texts.to_pylist()], texts.type)
    return pc.utf8_trim(texts, _PADDING)


def are_sentinels(numbers: Floats, dialect: Dialect) -> Bools:
    """Return which numbers the user calls gaps, however they are written: -999 or -999.0."""
    sentinels = pd.to_numeric(pd.Series(dialect.missing, dtype=object), errors="coerce").dropna()
    return np.isin(numbers, sentinels.to_numpy(np.float64))


def _fill_plain_numbers(numbers: Floats, texts: Any) -> None:
    # Texts of these characters are nearly always numbers, and the test is much quicker than the pattern.
    is_plain = pc.and_(pc.equal(pc.ascii_rtrim(texts, " +-.0123456789Ee"), ""), pc.not_equal(texts, ""))
    try:
        numbers[np.asarray(is_plain)] = pc.cast(texts.filter(is_plain), "float64")
    except pa.ArrowInvalid:
        is_plain = _matching(texts := pc.ascii_trim_whitespace(texts), _PLAIN)
        numbers[is_plain] = pc.cast(texts.filter(is_plain), "float64")


def _written_numbers(texts: Any, mark: str) -> tuple[Floats, bool]:
    """Return the numbers as people write them, and whether any has marks between its thousands."""
    numbers, is_number = np.full(len(texts), np.nan), _matching(texts, _WRITTEN[mark])
    written = texts.filter(is_number)
    if (is_grouped := _matching(written, rf"{_GROUPERS[mark]}\d")).any():
        note(f"{written[int(is_grouped.argmax())].as_py()!r} and its like have marks between thousands")
    if (is_percent := np.asarray(pc.ends_with(written, "%"))).any():
        note("a percentage is a fraction, so 5% is 0.05")
    bare = pc.replace_substring_regex(written, rf"^\+|%|{_GROUPERS[mark]}", "")
    bare = pc.replace_substring(pc.replace_substring(bare, ",", "."), "\u2212", "-")
    numbers[is_number] = pc.cast(bare, "float64").to_numpy() / np.where(is_percent, 100, 1)
    return numbers, bool(is_grouped.any())


def _decimal_mark(texts: Any, others: Any, preferred: str | None) -> str:
    """Return the mark that fits the most texts. `others` are those that are no plain numbers."""
    with_commas = others.filter(_matching(others, r"^[^,]*(,\d+)+(\.\d*)?" + _END))
    if not len(with_commas) and preferred != ",":
        return "."
    texts = tidy_texts(texts)
    fits_point, fits_comma = (_matching(texts, _WRITTEN[mark]) for mark in ".,")
    n_points, n_commas = np.sum(fits_point & ~fits_comma), np.sum(fits_comma & ~fits_point)
    if preferred and bool(n_points) == bool(n_commas):
        return preferred
    doubtful = with_commas.filter(_matching(with_commas, _WRITTEN[","]))
    if not (n_points or n_commas) and len(doubtful):
        raise DataError(
            f"the comma in {doubtful[0].as_py()!r} may be a decimal mark or separate thousands. "
            f"Give the decimal mark: {option('decimal', ',')} or {option('decimal', '.')}"
        )
    if n_commas > n_points:
        note(f"the decimal mark is a comma ({option('decimal')})")
    return "," if n_commas > n_points else "."


def _matching(texts: Any, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(texts, pattern))
