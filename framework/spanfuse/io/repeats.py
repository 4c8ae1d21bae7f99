"""Names and ids that repeat in a file. They are refused only where they make a used value ambiguous."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools, Texts
from spanfuse.core.notes import warn
from spanfuse.errors import DataError, listed
from spanfuse.io.sources.cells import Cells
from spanfuse.io.sources.joining import repeated_ids
from spanfuse.io.sources.matrices import MatrixFile
from spanfuse.io.sources.sheet import Sheet, repeated_columns


def collapse_ids(sheet: Sheet) -> Sheet:
    """Keep one row for each id. Where an id's rows differ, that row is refused if it comes to be used."""
    codes, ids = pd.factorize(np.asarray(sheet.ids))
    if len(ids) == len(sheet):
        return sheet
    firsts = np.unique(codes, return_index=True)[1]
    later = np.setdiff1d(np.arange(len(sheet)), firsts)
    differs = _differ(sheet.cells.take(later), sheet.cells.take(firsts[codes[later]]))
    kept = sheet.take(firsts)
    refusals = np.full(len(ids), "", dtype=object) if kept.refusals is None else kept.refusals
    for code in np.unique(codes[later[differs]]):
        refusals[code] = refusals[code] or repeated_ids(sheet.title, [ids[code]])
    return replace(kept, refusals=refusals)


def _differ(one: Cells, other: Cells) -> Bools:
    """Return whether each row of one block differs from that of the other."""
    same = (one.numbers == other.numbers) | (one.gaps & other.gaps)
    words = np.nonzero(one.words & other.words)
    same[words] = one.typed(*words) == other.typed(*words)
    return np.asarray(~same.all(axis=1))


def drop_spare_repeats(matrix: MatrixFile, used: Texts) -> MatrixFile:
    """Leave out the rows and columns of the ids that repeat in a matrix and are not among those `used`."""
    spare = [name for name, n in Counter(() if matrix.ids is None else matrix.ids).items() if n > 1]
    if not (spare := list(set(spare) - set(used))):
        return matrix
    rows = ~pd.Index(matrix.ids).isin(spare)
    values, columns = matrix.values[rows], matrix.columns
    if columns is not None:
        values, columns = (
            values[:, ~pd.Index(columns).isin(spare)],
            [one for one in columns if one not in spare],
        )
    elif len(rows) == values.shape[1]:
        values = values[:, rows]
    return replace(matrix, values=values, ids=np.asarray(matrix.ids)[rows], columns=columns)


def check_unambiguous(sheets: Iterable[Sheet]) -> None:
    """Refuse these tables, all of which is used, if a repeated id or name leaves a value in doubt."""
    for sheet in sheets:
        for refusal in filter(None, () if sheet.refusals is None else sheet.refusals):
            raise DataError(refusal)
        check_names(sheet)


def check_names(sheet: Sheet) -> None:
    """Refuse a column whose name stands for several in its file."""
    if not sheet.layout and (names := [own for own in sheet.names if own in sheet.namesakes]):
        raise DataError(repeated_columns(sheet.title, [sheet.namesakes[own] for own in names]))


def check_namesakes(sheet: Sheet, known: Collection[str]) -> None:
    """Refuse new rows unless their features of one name stand where they did among the `known` ones."""
    if not sheet.layout:
        return
    wanted, present = set(known), set(sheet.names)
    before, now = (
        [name for name in known if name in present],
        [name for name in sheet.names if name in wanted],
    )
    place, groups = {name: at for at, name in enumerate(now)}, defaultdict[str, list[int]](list)
    for own, name in sheet.namesakes.items():
        groups[name].append(place.get(own, -1))
    # A lone feature may be any of the several that had its name.
    moved = [name for lacked in wanted - present if (name := re.sub(r"\.\d+$", "", lacked)) in place]
    for name, places in groups.items():
        around = [slice(max(at - 1, 0), at + 2) for at in places if at >= 0]
        moved += [name] * any(before[near] != now[near] for near in around)
    if moved:
        raise DataError(
            f"{sheet.title}: several features are named {listed(sorted(set(moved)))}, and only their order "
            "tells them apart, which is not that of the training file. List the same features in the same "
            "order, or give them names of their own in both files."
        )
    if unsure := [name for name, at in groups.items() if max(at) >= 0 and (min(at) < 0 or 1 in np.diff(at))]:
        warn(
            f"{sheet.title}: nothing shows that the features named {listed(unsure)} are in the order of the "
            "training file. Give them names of their own in both files."
        )
