"""Text tables."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any, ClassVar

from spanfuse.api import DataError, File, Grid, Reader, require_memory

# In the order that settles a tie. Commas come late, since they may be decimal marks.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SAMPLE_LINES, _SAMPLE_CHARACTERS, _SAMPLE_CELLS = 200, 2_000_000, 50
_BLOCK_CHARACTERS = 100_000
_COMMENT = re.compile(r"\s*(#q2:|#+|%+|//+|```|;;+(?= [^;\d]))\s*")
_EXCELS_HINT = re.compile(r'"?sep=(.)"?\s*$')
_BARE_QUOTE = re.compile(r'(?<![^\t])(?! *"(?:[^"\n]|"")*"(?:\t|$)) *"[^\t\n]*')
_NUMBER = re.compile(r"\s*[+-]?(\d+([.,]\d+)?|\.\d+)([eE][+-]?\d+)?\s*")


class Delimited(Reader):
    """Tables as text, with commas, semicolons, tabs, bars or spaces between the columns."""

    name: ClassVar[str] = "delimited"
    is_fallback: ClassVar[bool] = True

    def read(self, file: File) -> Mapping[str, Any]:
        require_memory(2 * len(file.content), "Reading it", "Save it as Parquet or npy.")
        text = file.text()
        if text.count("\0", 0, 1000) > len(text[:1000]) / 20:
            raise DataError("it is no text, nor of a known format. If it is text, give its --encoding")
        top = [line for _, line in islice(_lines(file, text[:_SAMPLE_CHARACTERS]), _SAMPLE_LINES)]
        hint = _EXCELS_HINT.match(top[0]) if top else None
        sample = [line for line in top if line.strip() and not _COMMENT.match(line)]
        separator = file.separator or (hint[1] if hint else _likeliest(sample))
        if not (file.separator or hint or separator == ","):
            file.assume(f"{_SEPARATORS[separator]} separate the columns (--separator)")
        width = _usual_width(_rows(sample, separator))
        above = top[: top.index(sample[0])] if sample else []
        comment = _cells(_COMMENT.sub("", above[-1], count=1), separator) if above else []
        return {"": Grid(_records(file, text, separator, width), None, comment, separator)}


def _lines(file: File, text: str) -> Iterator[tuple[int, str]]:
    numbered = enumerate(chain.from_iterable(io.StringIO(block, newline=None) for block in _blocks(text)), 1)
    return (pair for pair in numbered if not file.skips(pair[0])) if file.skipped else numbered


def _blocks(text: str) -> Iterator[str]:
    """Of whole lines. A StringIO of all the text would take four bytes for each character."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _BLOCK_CHARACTERS) + 1 or len(text)
        yield text[start:end]
        start = end


def _evened(line: str, separator: str) -> str:
    return line.replace("\t", " ").strip() if separator == " " else line


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    evened = [_evened(line, separator) for line in lines]
    try:
        return list(csv.reader(evened, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        # A cell beyond the module's limit: a long line, cut by a separator that it does not hold.
        return [[line] for line in lines]


def _cells(line: str, separator: str) -> list[str]:
    return _rows([line], separator)[0]


def _usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _likeliest(sample: list[str]) -> str:
    """The separator that cuts the most lines alike, into the most numbers."""
    merits = {}
    for separator in _SEPARATORS:
        rows = _rows(sample, separator)
        width = _usual_width(rows)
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


def _records(file: File, text: str, separator: str, width: int) -> Iterator[tuple[int, list[str]]]:
    start, comments = 0, []
    # Tabs seldom stand inside a cell, so where no quote leaves a line short, none spans lines.
    is_by_line = separator == "\t" and '"' in text
    is_by_line = is_by_line and all(
        line.count("\t") >= width - 1 > 0 for _, line in _lines(file, text) if line.count('"') % 2
    )

    def uncommented() -> Iterator[str]:
        """`start` is the line on which the record in hand began, or 0 between records."""
        nonlocal start
        for number, line in _lines(file, text):
            mark = None if start else _COMMENT.match(line)
            # "#N/A" or "%fat" may begin a whole row.
            if mark and (
                mark[0][-1].isspace() or mark[0][-1] in "`:" or len(_cells(line, separator)) != width
            ):
                comments.append(number)
            elif number > 1 or not _EXCELS_HINT.match(line):
                start = start or number
                yield _BARE_QUOTE.sub(_quoted, line) if is_by_line else _evened(line, separator)

    try:
        for cells in csv.reader(uncommented(), delimiter=separator, skipinitialspace=True, strict=True):
            yield start, cells
            start = 0
    except csv.Error as error:
        raise DataError(
            f"the row that begins on line {start} has a stray or unclosed quote, or a huge cell ({error}). "
            "Mend it, or leave it out with --skip-lines"
        ) from None
    if comments:
        file.assume(f"{len(comments)} line(s) are comments, the first being line {comments[0]}")


def _quoted(cell: re.Match[str]) -> str:
    return '"' + cell[0].replace('"', '""') + '"'
