"""Text tables."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from statistics import multimode
from typing import Any, ClassVar

import numpy as np

from spanfuse.api import DataError, File, Grid, Reader, option, require_memory

# In the order that settles a tie. Commas come late, since they may be decimal marks.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SAMPLE_LINES, _SAMPLE_BYTES, _SAMPLE_CELLS = 200, 2_000_000, 50
_COMMENT = re.compile(r"\s*(#q2:|#+|%+|//+|```|;;+(?= [^;\d]))\s*")
# The rows in so many bytes, where titles and headers are, are always read one by one.
_TOP_BYTES = 2**17
_MAY_BE_COMMENT = re.compile(rb"\n[ \t\x80-\xff]*(#(?!N/A)|%|//|```|;;+ )")
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_EXCELS_HINT = re.compile(r'"?sep=(.)"?\s*$')
_NUMBER = re.compile(r"\s*[+-]?(\d+([.,]\d+)?|\.\d+)([eE][+-]?\d+)?\s*")


class Delimited(Reader):
    """Tables as text, with commas, semicolons, tabs, bars or spaces between the columns."""

    name: ClassVar[str] = "delimited"
    is_fallback: ClassVar[bool] = True

    def read(self, file: File) -> Mapping[str, Any]:
        require_memory(2 * len(file.content), "Reading it", "Save it as Parquet or npy.")
        text = _in_utf8(file)
        if text.count(b"\0", 0, 1000) > len(text[:1000]) / 20:
            raise DataError(
                f"it is no text, nor of a known format. If it is text, give its {option('encoding')}"
            )
        top = [line for _, line in islice(_lines(file, text[:_SAMPLE_BYTES]), _SAMPLE_LINES)]
        hint = _EXCELS_HINT.match(top[0]) if top else None
        sample = [line for line in top if line.strip() and not _COMMENT.match(line)]
        separator = file.separator or (hint[1] if hint else _likeliest(sample))
        if not (file.separator or hint or separator == ","):
            file.assume(f"{_SEPARATORS[separator]} separate the columns ({option('separator')})")
        width = max(multimode(map(len, _rows(sample, separator))), default=1)
        above = top[: top.index(sample[0])] if sample else []
        comment = _rows([_COMMENT.sub("", above[-1], count=1)], separator)[0] if above else []
        is_bare = separator == "\t" and _has_bare_quotes(file, text, width)
        start = None if is_bare else _regular_from(file, text, separator)
        rows = _records(file, text, separator, width, is_bare, text.count(b"\n", 0, start or 0) + 1)
        return {"": Grid(rows, None, comment, separator, regular=(text, start) if start else None)}


def _in_utf8(file: File) -> bytes:
    # No second copy of a file that is so already.
    return file.content if not file.encoding and file.content.isascii() else file.text().encode()


def _regular_from(file: File, text: bytes, separator: str) -> int | None:
    """The offset of the first line below the file's top, if neither it nor a later one needs `_records`."""
    import pyarrow as pa
    import pyarrow.compute as pc

    start = text.find(b"\n", _TOP_BYTES) + 1
    if not start or separator == " " or not separator.isascii():
        return None
    # The search for single bytes is ten times as quick.
    if any(text.find(mark, start) >= 0 for mark in b"#%/`;") and _MAY_BE_COMMENT.search(text, start - 1):
        return None
    n_above = text.count(b"\n", 0, start)
    if _LONE_RETURN.search(text, 0, start) or any(lines.stop > n_above + 1 for lines in file.skipped):
        return None
    if text.find(b'"', start) < 0:
        return start
    mark = f"\\x{ord(separator):02x}"
    cell = rf'("([^"\r\n]|"")*"|[^"\r\n{mark}]*)'
    ends = pa.py_buffer(np.array([start, len(text)], np.int64))
    rest = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, pa.py_buffer(text)])
    return start if pc.match_substring_regex(rest, rf"^{cell}(({mark}|\r?\n){cell})*$")[0].as_py() else None


def _has_bare_quotes(file: File, text: bytes, width: int) -> bool:
    """Tabs seldom stand inside a cell, so a quote that is left open on a whole row is a mere character."""
    odd = [line for _, line in _lines(file, text) if line.count('"') % 2] if b'"' in text else []
    return any('\t"' in f"\t{one}" for one in odd) and all(one.count("\t") >= width - 1 for one in odd)


def _lines(file: File, text: bytes) -> Iterator[tuple[int, str]]:
    # A sample may end within a character.
    numbered = enumerate(io.TextIOWrapper(io.BytesIO(text), "utf-8", "ignore"), 1)
    return (pair for pair in numbered if not file.skips(pair[0])) if file.skipped else numbered


def _evened(line: str, separator: str) -> str:
    return line.replace("\t", " ").strip() if separator == " " else line


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    evened = [_evened(line, separator) for line in lines]
    try:
        return list(csv.reader(evened, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        # A cell beyond the module's limit: a long line, cut by a separator that it does not hold.
        return [[line] for line in lines]


def _likeliest(sample: list[str]) -> str:
    """The separator that cuts the most lines alike, into the most numbers."""
    merits = {}
    for separator in _SEPARATORS:
        rows = _rows(sample, separator)
        width = max(multimode(map(len, rows)), default=1)
        alike = [row[:_SAMPLE_CELLS] for row in rows if len(row) == width]
        if width > 1:
            numbers = sum(bool(_NUMBER.fullmatch(cell)) for row in alike for cell in row)
            # One column of labels such as "class 1", or of sentences, is not several.
            is_even = width == len(rows[0]) and len(alike) > 0.9 * len(rows)
            is_table = width > 2 and (is_even or numbers > len(alike) / 2)
            if separator != " " or len(alike) == len(rows) or is_table:
                merits[separator] = len(alike) / len(rows) + numbers / len(alike) / len(alike[0])
    # Spaces also cut at tabs, and inside cells such as "12 cm", so they must win clearly.
    return max(merits, key=lambda one: merits[one] - 0.25 * (one == " "), default=",")


def _records(
    file: File, text: bytes, separator: str, width: int, is_bare: bool, first_regular: int
) -> Iterator[tuple[int, list[str]]]:
    start, comments = 0, list[int]()
    dialect: Any = {"delimiter": separator, "quoting": csv.QUOTE_NONE if is_bare else csv.QUOTE_MINIMAL}

    def uncommented() -> Iterator[str]:
        """`start` is the line on which the record in hand began, or 0 between records."""
        nonlocal start
        for number, line in _lines(file, text):
            mark = None if start else _COMMENT.match(line)
            # "#N/A" or "%fat" may begin a whole row.
            if mark and (mark[0][-1] not in "#%/;" or len(_rows([line], separator)[0]) != width):
                comments.append(number)
            elif number > 1 or not _EXCELS_HINT.match(line):
                start = start or number
                yield _evened(line, separator)

    def tell_of_comments() -> None:
        if comments:
            file.assume(f"{len(comments)} line(s) are comments, the first being line {comments[0]}")

    try:
        for cells in csv.reader(uncommented(), skipinitialspace=True, strict=True, **dialect):
            # The rows from there on may never be asked for.
            if start == first_regular:
                tell_of_comments()
            yield start, cells
            start = 0
    except csv.Error as error:
        raise DataError(
            f"the row that begins on line {start} has a stray or unclosed quote, or a huge cell ({error}). "
            f"Mend it, or leave it out with {option('skip_lines')}"
        ) from None
    tell_of_comments()
