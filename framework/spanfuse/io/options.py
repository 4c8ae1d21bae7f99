"""The options about data, which `read` takes as arguments and the command line as flags."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple


class Flag(NamedTuple):
    """How the command line offers an option."""

    metavar: str
    help: str
    spelling: str | None = None


Many = list[str] | None


@dataclass(frozen=True)
class Reading:
    """How the files are written."""

    separator: Annotated[str | None, Flag("CHAR", "Between DATA's columns: a character, tab or space.")] = (
        None
    )
    decimal: Annotated[str | None, Flag("CHAR", "The decimal mark, . or , where a file leaves it open.")] = (
        None
    )
    encoding: Annotated[
        str | None, Flag("NAME", "Of text files; by default UTF-8, or else Windows-1252.")
    ] = None
    header: Annotated[
        bool | None, Flag("", "Whether DATA's first row names the columns.", "--header/--no-header")
    ] = None
    skip_lines: Annotated[
        Many, Flag("[FILE=]N,N-N", "Lines to leave out, of DATA or of FILE. Repeatable.")
    ] = None
    missing: Annotated[Many, Flag("WORD", "Another word for a gap, such as -999. Repeatable.")] = None
    reader: Annotated[str | None, Flag("NAME", "The reader for DATA; see `spanfuse list readers`.")] = None


@dataclass(frozen=True)
class Joining:
    """The views beside DATA, and how their rows are paired."""

    view: Annotated[Many, Flag("NAME=FILE|COLS", "A table, or some of DATA's columns. Repeatable.")] = None
    similarity: Annotated[Many, Flag("NAME=FILE", "A similarity matrix. Repeatable.")] = None
    dissimilarity: Annotated[Many, Flag("NAME=FILE", "A distance matrix. Repeatable.")] = None
    id: Annotated[str | None, Flag("COL", "The column that names the rows. Files are joined by it.")] = None
    common_rows: Annotated[bool, Flag("", "Keep only the ids that all files have.", "--common-rows")] = False
    allow_absent: Annotated[
        bool, Flag("", "Keep the ids that some files lack: those rows lack the view.", "--allow-absent")
    ] = False
    match_ids: Annotated[
        str | None, Flag("N|REGEX", "Join by each id's first N characters, or by what a pattern captures.")
    ] = None


@dataclass(frozen=True)
class Roles:
    """What the columns are for."""

    target: Annotated[
        str | None,
        Flag("COL|FILE", "What to learn: a name, first, last (the default), a number or FILE[:KEY]."),
    ] = None
    task: Annotated[
        str | None, Flag("TASK", "classification or regression. By default, by the target's values.")
    ] = None
    event: Annotated[
        str | None, Flag("COL[=VALUES]", "For survival: whether the event was seen at the time in --target.")
    ] = None
    strata: Annotated[str | None, Flag("COL|FILE", "In survival, each has its own baseline hazard.")] = None
    horizon: Annotated[float | None, Flag("TIME", "In survival, up to when predictions are scored.")] = None
    order: Annotated[str | None, Flag("A,B,C", "The classes from the lowest, if they have an order.")] = None
    positive: Annotated[str | None, Flag("LABEL", "Of two classes, the one that is to be detected.")] = None
    drop: Annotated[Many, Flag("COLS", "Columns to leave out: names, 3-9 or gene_*. Repeatable.")] = None
    drop_rest: Annotated[bool, Flag("", "Leave out DATA's columns that are in no --view.", "--drop-rest")] = (
        False
    )
    categorical: Annotated[Many, Flag("COLS", "Columns whose numbers are categories. Repeatable.")] = None
    text: Annotated[
        Many, Flag("COLS", "Columns of raw texts or paths, each a view of its name. Repeatable.")
    ] = None
    gaps: Annotated[
        Many, Flag("[VIEW=]MEANING", "What a gap means: unknown, zero or below-detection. Repeatable.")
    ] = None
    relabel: Annotated[Many, Flag("OLD=NEW", "Rename or merge a label. OLD= drops its rows. Repeatable.")] = (
        None
    )
    groups: Annotated[str | None, Flag("COL|FILE", "No split puts one group on both sides.")] = None
    time: Annotated[str | None, Flag("COL|FILE", "Numbers or dates. No split then trains on the future.")] = (
        None
    )
    in_order: Annotated[bool, Flag("", "As --time, for rows in order of time.", "--in-order")] = False
    split: Annotated[
        str | None, Flag("COL|FILE", "A fixed split: train and test, or 1 for training rows.")
    ] = None


@dataclass(frozen=True)
class Testing:
    """A fixed split whose test rows have files of their own."""

    test: Annotated[str | None, Flag("FILE", "A fixed split: train on DATA, and test on this.")] = None
    test_target: Annotated[str | None, Flag("FILE", "Its target, if that is in no column of it.")] = None
    test_view: Annotated[Many, Flag("NAME=FILE", "The test rows' file for a view. Repeatable.")] = None
    fill_columns: Annotated[
        bool, Flag("", "Read the columns that the test rows lack as gaps.", "--fill-columns")
    ] = False
