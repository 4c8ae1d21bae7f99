"""Distance matrices as PHYLIP and mothur write them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import Any, ClassVar

import numpy as np

from spanfuse.api import DataError, Dissimilarity, File, Reader, require_memory

_NUMBER = rb"-?[\d.]+([eE][+-]?\d+)?"
_COUNT_AND_NAME = rb"\s*\d+[ \t]*\r?\n[^\n,;]+\n[^\n,;]+[ \t]" + _NUMBER + rb"\s"
_PAIR = rb"\S+[ \t]+\S+[ \t]+" + _NUMBER + rb"[ \t]*(\r?\n|$)"
_NAME_WIDTH = 10


class Phylip(Reader):
    """Distances from PHYLIP or mothur: a square, either triangle, or mothur's list of pairs."""

    name: ClassVar[str] = "phylip"
    suffixes: ClassVar[tuple[str, ...]] = (".dist", ".phy", ".phylip")

    def recognises(self, file: File) -> bool:
        # Plain text matrices have these endings too, and a table may have its length above it.
        if file.begins_with(_COUNT_AND_NAME):
            found = None if super().recognises(file) else _matrix(_lines(file))
            return super().recognises(file) or (found is not None and not found[1].diagonal().any())
        return file.suffix == ".dist" and file.begins_with(_PAIR) and _are_pairs(_lines(file))

    def read(self, file: File) -> Mapping[str, Any]:
        lines = _lines(file)
        found = _matrix(lines) if lines and lines[0].strip().isdecimal() else _from_pairs(lines)
        if found is None:
            raise DataError(
                f"it declares {int(lines[0])} samples, but its rows make no such square or triangle"
            )
        return {"": Dissimilarity(found[1], rows=found[0], columns=found[0])}


def _lines(file: File) -> list[str]:
    numbered = enumerate(file.text().splitlines(), 1)
    return [line for number, line in numbered if line.strip() and not file.skips(number)]


def _matrix(lines: list[str]) -> tuple[list[str], Any] | None:
    """Return the names and the distances, if the lines are a square or a triangle of the size declared."""
    if (n := int(lines[0])) >= len(lines):
        return None
    require_memory(2 * n * n, f"A matrix of {n:,} x {n:,}", "Use fewer rows.")
    below, through = np.tri(n, k=-1, dtype=bool), np.tri(n, dtype=bool)
    shapes = [np.ones((n, n), bool), below, through, ~through, ~below]
    for cut, is_listed in product((_at_blanks, _at_fixed_width), shapes):
        with suppress(ValueError, StopIteration):
            return _filled(iter(lines[1:]), is_listed, cut)
    return None


def _at_blanks(line: str) -> list[str]:
    name, has_tab, rest = line.strip().partition("\t")
    return [name.strip(), *rest.split()] if has_tab else line.split()


def _at_fixed_width(line: str) -> list[str]:
    return [line[:_NAME_WIDTH].strip(), *line[_NAME_WIDTH:].split()]


def _filled(lines: Iterator[str], is_listed: Any, cut: Callable[[str], list[str]]) -> tuple[list[str], Any]:
    """Read the cells that a shape lists, and raise if the lines have others. A row may take several lines."""
    names, values = [], np.zeros(is_listed.shape)
    for row, length in enumerate(is_listed.sum(axis=1)):
        name, *cells = cut(next(lines))
        while 0 < len(cells) < length:
            cells += next(lines).split()
        names.append(name)
        values[row, is_listed[row]] = np.array(cells, float).reshape(length)
    if next(lines, None) is not None:
        raise ValueError("there are more rows")
    return names, np.where(is_listed, values, values.T)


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
        pair = f"{names[row]!r} and {names[column]!r}"
        raise DataError(f"it has no distance between {pair}. Compute them without a cutoff")
    return names, values
