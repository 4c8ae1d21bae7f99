"""The plan of a reading: every option about data, declared once for `read` and for the command line.

This module imports nothing heavy, since `--help` loads it.
"""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from spanfuse.errors import DataError, option

Words = tuple[str, ...]
"""Columns, patterns or labels."""
Named = Mapping[str, Any]
"""By a view's name: a path, some columns, or an object that a reader knows."""
Pairs = Mapping[str, str]

ROLES = ("target", "groups", "sites", "time", "split", "strata", "event", "cause", "entry")
"""The roles that a column can have besides those of id and feature. Only the target takes several."""
DIALECT = ("separator", "decimal", "encoding", "header", "skip_lines", "missing", "reader")
JOINING = ("views", "similarity", "dissimilarity", "id", "common_rows", "allow_absent", "match_ids")
TESTING = ("test", "test_target", "test_views", "fill_columns")


def flag(metavar: str, help: str, default: Any = None, **details: Any) -> Any:
    """Declare an option with its help on the command line. `details` go to `typer.Option`."""
    return field(default=default, metadata={"metavar": metavar or None, "help": help, **details})


@dataclass
class ReadingPlan:
    """What to read, and how. Each value takes its declared type when the plan is made."""

    data: Any = None
    """The main table's source, or an object that a reader knows."""
    target: Words = flag(
        "COLS|FILE",
        "What to learn: names, first, last (the default, if one is needed), numbers or FILE[:KEY]. "
        "Repeatable.",
    )
    task: str | None = flag("TASK", "classification or regression; by default, by the target's values.")
    event: Words = flag("COL[=VALUES]", "For survival: whether the event was seen at the time in --target.")
    cause: Words = flag("COL[=VALUES]", "For competing risks, in place of --event: its kind. 0 is censored.")
    entry: Words = flag("COL|FILE", "In survival, the time or date from which each row was at risk.")
    strata: Words = flag("COL|FILE", "In survival, each has its own baseline hazard.")
    horizon: float | None = flag("TIME", "In survival, up to when predictions are scored.")
    order: Words = flag("A,B,C", "The classes from the lowest, if they have an order.")
    positive: str | None = flag("LABEL", "Of two classes, the one to detect. Of causes, the one to score.")
    drop: Words = flag("COLS", "Columns to leave out: names, 3-9 or gene_*. Repeatable.")
    drop_rest: bool = flag("", "Leave out DATA's columns that are in no --view.", False)
    categorical: Words = flag("COLS", "Columns whose numbers are categories. Repeatable.")
    text: Words = flag("COLS", "Columns of raw texts or paths, each a view of its name. Repeatable.")
    gaps: Pairs = flag("[VIEW=]MEANING", "What a gap means: unknown, zero or below-detection. Repeatable.")
    """By view. The meaning for all other tables is under ""."""
    relabel: Pairs = flag("OLD=NEW", "Rename or merge a label. OLD= drops its rows. Repeatable.")
    groups: Words = flag("COL|FILE", "No split puts one group on both sides.")
    sites: Words = flag("COL|FILE", "Hospitals or studies. `evaluate` leaves each out in turn.")
    time: Words = flag("COL|FILE", "Numbers or dates. No split then trains on the future.")
    in_order: bool = flag("", "As --time, for rows in order of time.", False)
    split: Words = flag("COL|FILE", "A fixed split: train and test, or 1 for training rows.")
    views: Named = flag("NAME=FILE|COLS", "A table, or some of DATA's columns. Repeatable.")
    similarity: Named = flag("NAME=FILE", "A similarity matrix. Repeatable.")
    dissimilarity: Named = flag("NAME=FILE", "A distance matrix. Repeatable.")
    id: str | None = flag("COL", "The column that names the rows. Files are joined by it.")
    common_rows: bool = flag("", "Keep only the ids that all files have.", False)
    allow_absent: bool = flag("", "Keep the ids that some files lack: those rows lack the view.", False)
    match_ids: str | None = flag("N|REGEX", "Join by each id's first N characters, or by a pattern's groups.")
    test: Any = flag("FILE", "A fixed split: train on DATA, and test on this.")
    test_target: Words = flag("FILE", "Its target, if that is in no column of it.")
    test_views: Named = flag("NAME=FILE", "The test rows' file for a view. Repeatable.")
    fill_columns: bool = flag("", "Read the training columns that new or test rows lack as gaps.", False)
    separator: str | None = flag("CHAR", "Between DATA's columns: a character, tab or space.")
    decimal: str | None = flag("CHAR", "The decimal mark, . or , where a file leaves it open.")
    encoding: str | None = flag("NAME", "Of text files; by default UTF-8, or else Windows-1252.")
    header: bool | None = flag("", "Whether DATA's first row names the columns.")
    skip_lines: Words = flag("[FILE=]N,N-N", "Lines to leave out, of DATA or of FILE. Repeatable.")
    missing: Words = flag("WORD", "Another word for a gap, such as -999. Repeatable.")
    reader: str | None = flag("NAME", "The reader for DATA; see `spanfuse list readers`.")

    def __post_init__(self) -> None:
        self.gaps = {"": self.gaps} if isinstance(self.gaps, str) else self.gaps
        for one in fields(self):
            setattr(self, one.name, _convert(one.name, getattr(self, one.name), one.type))
        if self.time and self.in_order:
            raise DataError(f"{option('time')} cannot go with {option('in_order')}.")
        if self.event and self.cause:
            raise DataError(f"{option('cause')} takes the place of {option('event')}. Give one of them.")
        if self.split and (self.test is not None or self.test_views):
            raise DataError(f"{option('test')} and {option('test_views')} cannot go with {option('split')}.")
        if self.test_target and self.test is None and not self.test_views:
            raise DataError(f"{option('test_target')} needs {option('test')}.")

    @property
    def is_unlabelled(self) -> bool:
        """Whether the rows are read for factors or clusters, and so need no target."""
        return self.task in ("factoring", "clustering")

    def for_task(self, task: str | None) -> "ReadingPlan":
        """Return the plan for a task without a target, if one is given and the plan names no other."""
        return replace(self, task=self.task or task)

    def roles(self) -> dict[str, Words]:
        """Return the columns or sources of each role that is given."""
        named = {role: getattr(self, role) for role in ROLES}
        for role in ("event", "cause"):
            named[role] = tuple(text.partition("=")[0] for text in named[role])
        return {role: texts for role, texts in named.items() if texts}

    def only(self, names: Collection[str]) -> "ReadingPlan":
        """Return the plan with `data` and these options. The others have their defaults."""
        return ReadingPlan(self.data, **{name: getattr(self, name) for name in names})


def as_words(value: Any) -> Words:
    """Return one name, number or path, or several, as texts."""
    is_one = isinstance(value, str | int | float | os.PathLike)
    return () if value is None else tuple(map(str, [value] if is_one else value))


def _convert(name: str, value: Any, kind: Any) -> Any:
    if kind is Words:
        return as_words(value)
    if kind in (Named, Pairs):
        if not isinstance(value, Mapping | None):
            raise DataError(
                f"{option(name)} takes a dict by name, as in {{'mrna': 'mrna.tsv'}}, not {value!r}."
            )
        convert = (lambda one: "".join(as_words(one)).strip()) if kind is Pairs else lambda one: one
        return {str(key).strip(): convert(one) for key, one in (value or {}).items()}
    # A compiled pattern stands for its text.
    return str(getattr(value, "pattern", value)) if kind == str | None and value is not None else value
