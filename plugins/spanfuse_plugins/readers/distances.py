"""Distance matrices as PHYLIP and mothur write them."""

import re
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from spanfuse.api import DataError, Dissimilarity, File, Reader, require_memory

_NUMBER = rb"-?[\d.]+([eE][+-]?\d+)?"
_COUNT_AND_NAME = re.compile(rb"\s*\d+[ \t]*\r?\n[^\n,;]+\n[^\n,;]+[ \t]" + _NUMBER + rb"\s")
_PAIR = re.compile(rb"\S+[ \t]+\S+[ \t]+" + _NUMBER + rb"[ \t]*(\r?\n|$)")
_NAME_WIDTH = 10
# For each row and the number of rows, the columns that it has: a square, and the triangles.
_SHAPES: list[Callable[[int, int], range]] = [
    lambda row, n: range(n),
    lambda row, n: range(row),
    lambda row, n: range(row + 1),
    lambda row, n: range(row + 1, n),
    lambda row, n: range(row, n),
]


class Phylip(Reader):
    """Distances from PHYLIP or mothur: a square, either triangle, or mothur's list of pairs."""

    name: ClassVar[str] = "phylip"
    suffixes: ClassVar[tuple[str, ...]] = (".dist", ".phy", ".phylip")

    def recognises(self, file: File) -> bool:
        # Plain text matrices have these endings too, and a table may have its length above it.
        if _COUNT_AND_NAME.match(file.content):
            return super().recognises(file) or _is_matrix(_lines(file))
        return file.suffix == ".dist" and bool(_PAIR.match(file.content)) and _are_pairs(_lines(file))

    def read(self, file: File) -> Mapping[str, Any]:
        lines = _lines(file)
        found = _matrix(lines) if lines and lines[0].strip().isdecimal() else _from_pairs(lines)
        if found is None:
            raise DataError(
                f"it declares {lines[0].strip()} samples, but its rows make no such square or triangle"
            )
        return {"": Dissimilarity(found[1], rows=found[0], columns=found[0])}


def _lines(file: File) -> list[str]:
    return [
        line for at, line in enumerate(file.text().splitlines(), 1) if line.strip() and not file.skips(at)
    ]


def _is_matrix(lines: list[str]) -> bool:
    found = _matrix(lines)
    return found is not None and not found[1].diagonal().any()


def _matrix(lines: list[str]) -> tuple[list[str], Any] | None:
    n = int(lines[0])
    if n >= len(lines):
        return None
    require_memory(2 * n * n, f"A matrix of {n:,} x {n:,}", "Use fewer rows.")
    for cut in (_at_blanks, _at_fixed_width):
        for shape in _SHAPES:
            try:
                return _filled(lines[1:], n, shape, cut)
            except (ValueError, StopIteration):
                continue
    return None


def _at_blanks(line: str) -> list[str]:
    name, has_tab, rest = line.strip().partition("\t")
    return [name.strip(), *rest.split()] if has_tab else line.split()


def _at_fixed_width(line: str) -> list[str]:
    return [line[:_NAME_WIDTH].strip(), *line[_NAME_WIDTH:].split()]


def _filled(
    lines: list[str], n: int, shape: Callable[[int, int], range], cut: Callable[[str], list[str]]
) -> tuple[list[str], Any]:
    """Raises if the lines are not of that shape. A long row goes on in the next lines."""
    names, values, rest = [], np.zeros((n, n)), iter(lines)
    for row in range(n):
        (name, *cells), columns = cut(next(rest)), shape(row, n)
        while 0 < len(cells) < len(columns):
            cells += next(rest).split()
        if len(cells) != len(columns):
            raise ValueError(name)
        names.append(name)
        values[row, columns.start : columns.stop] = [float(cell) for cell in cells]
    if next(rest, None) is not None:
        raise ValueError(n)
    is_square = len(shape(0, n)) == len(shape(n - 1, n))
    return names, values if is_square else values + values.T - np.diag(values.diagonal())


def _are_pairs(lines: list[str]) -> bool:
    """A bare matrix of three columns has no names."""
    rows = [line.split() for line in lines]
    return all(len(row) == 3 for row in rows) and any(cell.isalpha() for cell in rows[0][1].strip("eE"))


def _from_pairs(lines: list[str]) -> tuple[list[str], Any]:
    pairs = [line.split() for line in lines]
    place = {name: at for at, name in enumerate(dict.fromkeys(name for pair in pairs for name in pair[:2]))}
    names, n = list(place), len(place)
    require_memory(2 * n * n, f"A matrix of {n:,} x {n:,}", "Use fewer rows.")
    values = np.where(np.eye(n), 0, np.nan)
    for one, other, distance in pairs:
        values[place[one], place[other]] = float(distance)
    values = np.where(np.isnan(values), values.T, values)
    for row, column in np.argwhere(np.isnan(values))[:1]:
        raise DataError(
            f"it has no distance between {names[row]!r} and {names[column]!r}. Compute them without a cutoff"
        )
    return names, values
