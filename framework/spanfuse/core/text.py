"""Tables as text: for a terminal, for a spreadsheet, and for a notebook."""

import csv
import re
from collections.abc import Iterable, Sequence
from html import escape
from types import SimpleNamespace

from rich.cells import cell_len

from spanfuse.core.notes import warn
from spanfuse.errors import listed, printable

# Text that a spreadsheet would run. Signed numbers and bare signs are left alone.
_FORMULA = re.compile(r"(?![+-]+$|[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$)[=+\-@\t\r]")


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    """Safe to open in a spreadsheet."""
    lines, guarded = list[str](), set()

    def as_text(value: object) -> str:
        if isinstance(value, str) and _FORMULA.match(value):
            guarded.add(value)
            return f"'{value}"
        return str(value)

    # The writer quotes a lone carriage return only if its own lines end with one.
    csv.writer(SimpleNamespace(write=lines.append)).writerows(map(as_text, row) for row in rows)
    if guarded:
        warn(f"a spreadsheet would run {listed(sorted(guarded))}, so an apostrophe is put in front.")
    return "".join(line.removesuffix("\r\n") + "\n" for line in lines)


def as_html(rows: Sequence[Sequence[object]]) -> str:
    """The first row is the header."""

    def line(cells: Sequence[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(printable(cell))}</{tag}>" for cell in cells) + "</tr>"

    return "\n".join(["<table>", line(rows[0], "th"), *(line(row, "td") for row in rows[1:]), "</table>"])


def aligned(rows: Sequence[Sequence[str]], n_left: int) -> str:
    """In columns, the first `n_left` of them flush left."""
    shown = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*shown, strict=True)]

    def padded(at: int, cell: str) -> str:
        room = " " * (widths[at] - cell_len(cell))
        return cell + room if at < n_left else room + cell

    return "\n".join("  ".join(padded(*pair) for pair in enumerate(row)).rstrip() for row in shown)
