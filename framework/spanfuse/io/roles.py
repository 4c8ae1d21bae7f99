"""Sort the columns of the training files into the target, the other special columns, and views."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from spanfuse.core.notes import warn
from spanfuse.data.intake import ONLY_VIEW
from spanfuse.errors import DataError, choices, listed
from spanfuse.io import checks
from spanfuse.io.absence import with_columns
from spanfuse.io.arguments import ViewFlag
from spanfuse.io.events import event_column
from spanfuse.io.features import text_columns
from spanfuse.io.gathering import Gathered, gather
from spanfuse.io.locating import TARGET_KEYS, annotations_of, holds_only_assays, special_column, vector_beside
from spanfuse.io.options import Joining, Roles, Testing
from spanfuse.io.orienting import oriented
from spanfuse.io.row_numbers import index_columns
from spanfuse.io.sources.files import SourceFiles
from spanfuse.io.sources.ids import by_name, identified
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.sources.spellings import shortener

_FEWEST_IN_A_CLASS = 5


@dataclass(frozen=True)
class Found:
    """The files' content by role, before anything in it is refused."""

    gathered: Gathered
    tables: Mapping[str, Sheet]
    categorical: Mapping[str, list[str]]
    """By view."""
    texts: Mapping[str, Sheet]
    """The columns of --text, by view."""
    all_names: list[str]
    """Of DATA, with its ids and special columns."""
    n_training: int | None
    """The number of DATA's rows, where those of a test file follow."""
    groups_by_id: bool
    """Whether --groups names the column of ids."""


def find(
    files: SourceFiles,
    data: str | None,
    joining: Joining,
    roles: Roles,
    testing: Testing | None = None,
    features: Mapping[str, Collection[str]] | None = None,
    layouts: Collection[str] = (),
) -> Found:
    """For a test cohort, `features` and `layouts` are those of the training files."""
    testing = testing or Testing()
    test, test_target = testing.test, testing.test_target
    _check_survival(roles)
    if roles.time and roles.in_order:
        raise DataError("--time cannot go with --in-order.")
    if (test and roles.split) or (test_target and not test):
        raise DataError("--test cannot go with --split, and --test-target needs --test.")
    main, flags = oriented(files, data, joining, roles.target, features, layouts)
    id_name = joining.id and ((main is not None and by_name(main, joining.id).id_name) or joining.id)
    wanted = {role: getattr(roles, role) for role in ("target", "groups", "time", "split", "strata")}
    wanted["event"] = event_column(roles.event)
    if groups_by_id := _names_the_ids(roles.groups, main, id_name):
        del wanted["groups"]
    wanted["target"] = roles.target or vector_beside(files, data, main)
    special = {
        role: special_column(files, data, main, text, id_name) for role, text in wanted.items() if text
    }
    if "target" not in special and holds_only_assays(files, data, main):
        names = [name for sheet in annotations_of(files, data) for name in sheet.names]
        raise DataError(
            f"{data} holds measurements. Say what to learn with --target, as FILE:COLUMN"
            + (f" or as one of its annotations: {listed(names, most=40)}." if names else ".")
        )
    if "target" not in special:
        raw = [name for patterns in roles.text or () for name in main.select(patterns)] if main else []
        special["target"] = _usual_target(main, [id_name, *special.values(), *raw], roles.drop or [])
    if [found for found in special.values() if isinstance(found, str)].count(str(special["target"])) > 1:
        raise DataError(
            "--time, --groups, --split, --event and --strata must name a column other than the target."
        )
    n_training = None
    if test is not None:
        if main is None:
            raise DataError("--test needs a table as DATA. For views alone, use --split.")
        own = {ONLY_VIEW: main.names} if main.layout else None
        n_training, more = len(main), oriented(files, test, Joining(), None, own, [main.layout])[0]
        if more is None:
            raise DataError(f"--test takes a table, and {test} is a matrix.")
        if isinstance(first := special["target"], Sheet) and (
            text := test_target
            or (first.names[0] if annotations_of(files, test) else vector_beside(files, test, more))
        ):
            second = special_column(files, test, more, text, id_name)
            second = more.only([second]) if isinstance(second, str) else second
            if main.layout:
                # Stacking drops the other columns of the target's files, which may hold the ids.
                shorten = shortener(joining.match_ids)
                first, second = (
                    identified(pair, None, [], first.names, files.assume, shorten)[1]
                    for pair in ([main, first], [more, second])
                )
            special["target"] = first.above(replace(second, names=first.names))
        if main.has_header and more.has_header and not main.is_sparse:
            needed = [name for name in main.names if name not in (id_name, *special.values())]
            missing = [name for name in set(needed) - set(more.names) if more.find(name) is None]
            missing.sort(key=needed.index)
            more = with_columns(more, missing, len(needed), testing.fill_columns, f" of {main.title}")
        main = main.above(more)
    named = {name for patterns in (roles.drop, roles.categorical) for name in _among(main, patterns or [])}
    no_ids = named & {main.unnamed_first} if main else set()
    gathered = gather(
        files,
        main,
        special,
        flags,
        replace(joining, id=id_name),
        {},
        no_ids,
        joining.allow_absent and bool(test),
    )
    for sheet in (main, gathered.main, *gathered.tables.values()):
        for doubt in () if sheet is None else checks.about_shape(sheet.present()):
            warn(doubt)
    texts = _text_columns(gathered, main, roles.text or [])
    raw = [sheet.names[0] for sheet in texts.values()]
    rest = replace(gathered, main=gathered.main.without(raw)) if gathered.main else gathered
    tables, declared = _feature_tables(rest, main, flags, roles, files)
    if taken := texts.keys() & {*tables, *gathered.matrices}:
        raise DataError(f"--text {min(taken)}: another view has that name.")
    categorical = {}
    for name, sheet in tables.items():
        worded = set(text_columns(sheet)) | declared
        categorical[name] = [column for column in sheet.names if column in worded]
    all_names = [] if main is None else list(main.names)
    return Found(gathered, tables, categorical, texts, all_names, n_training, groups_by_id)


def _check_survival(roles: Roles) -> None:
    if not roles.event and (roles.task == "survival" or roles.strata or roles.horizon is not None):
        raise DataError("Survival, --strata and --horizon need --event, beside the time as --target.")
    if roles.event and (not roles.target or roles.order or roles.task not in (None, "survival")):
        raise DataError(
            "--event is for survival. It needs the time as --target, and takes no --order or --task."
        )


def _names_the_ids(text: str | None, main: Sheet | None, id_name: str | None) -> bool:
    if text is None or main is None:
        return False
    if main.has_row_names and by_name(main, text) is main and text == "first":
        return True
    return (id_name or main.id_name or "") == (main.find(text) or text)


def _among(sheet: Sheet | None, values: list[str]) -> Iterator[str]:
    """The sheet's columns that are named. Those of other files are passed over."""
    for pattern in (pattern for value in values for pattern in value.split(",")):
        with suppress(DataError):
            yield from sheet.select(pattern) if sheet else ()


def _text_columns(gathered: Gathered, whole: Sheet | None, patterns: list[str]) -> dict[str, Sheet]:
    texts = {}
    for pattern in patterns:
        if whole is None or gathered.main is None:
            raise DataError("--text names columns of DATA, and no table is given as DATA.")
        for name in whole.select(pattern):
            if name not in gathered.main.names:
                raise DataError(f"--text: the column {name!r} is the target, the id or has another role.")
            # Spelt as the user did, and as the spec will, whatever the case of the header.
            typed = (
                word for word in map(str.strip, pattern.split(",")) if word.casefold() == name.casefold()
            )
            texts[next(typed, name)] = gathered.main.only([name])
    return texts


def _usual_target(main: Sheet | None, taken: list[Any], drop: list[str]) -> str:
    if main is None:
        raise DataError("Give a DATA file, or say what to learn from the views with --target.")
    first = main.unnamed_first
    if first == "column 1" and first not in taken and main.cells.words[:, 0].all():
        # A header that names only the features, unless these are the names of samples that were repeated.
        n_first, n_last = (len(set(main.column(name))) for name in (first, main.names[-1]))
        if main.names[-1].lower() not in TARGET_KEYS and n_first <= max(
            n_last, len(main) / _FEWEST_IN_A_CLASS
        ):
            return first
    used = [name for name in taken if isinstance(name, str)]
    dropped = {name for name in main.names[-1:] for patterns in drop if name in patterns.split(",")}
    return next((name for name in reversed(main.names) if name not in (*used, *dropped)), main.names[-1])


def _feature_tables(
    gathered: Gathered, whole: Sheet | None, flags: list[ViewFlag], roles: Roles, files: SourceFiles
) -> tuple[dict[str, Sheet], set[str]]:
    """By view, and the columns that the user calls categorical. Their numbers count in the `whole` DATA."""
    sheets = [sheet for sheet in (whole, *gathered.tables.values()) if sheet is not None]
    dropped, declared = (_selected(sheets, patterns or []) for patterns in (roles.drop, roles.categorical))
    target, tables = gathered.columns["target"], {}
    for flag in flags:
        if flag.form == "table" and flag.source is None:
            if whole is None or gathered.main is None:
                raise DataError(f"There is no file {flag.text}.")
            try:
                wanted = set(whole.select(flag.text))
            except DataError as error:
                raise DataError(f"--view {flag.name}: there is no file {flag.text}, and {error}") from None
            tables[flag.name] = gathered.main.only([name for name in gathered.main.names if name in wanted])
            if not tables[flag.name].names:
                raise DataError(f"--view {flag.name}: {flag.text!r} matches no column that is a feature.")
    for sheet in filter(None, (gathered.main, *gathered.tables.values())):
        for outcome in filter(None, (target, gathered.columns.get("event"))):
            if outcome.names[0] not in dropped:
                _check_is_no_feature(outcome, sheet, by_name_alone=outcome is target and target.has_header)
    tables |= gathered.tables
    if gathered.main is not None and not roles.drop_rest:
        rest = gathered.main.without(
            [name for view, sheet in tables.items() if view not in gathered.tables for name in sheet.names]
        )
        if ONLY_VIEW in tables and set(rest.names) - dropped:
            raise DataError(f"The view name {ONLY_VIEW!r} stands for the columns of DATA; choose another.")
        tables = {ONLY_VIEW: rest} | tables
    kept = {name: sheet.without(list(dropped)) for name, sheet in tables.items()}
    picked = {flag.name for flag in flags if flag.source is None}
    for name, sheet in kept.items():
        rows = slice(None) if sheet.absent is None else ~sheet.absent
        found = () if name in picked or sheet.is_assay else index_columns(sheet.take(rows), target.take(rows))
        indexes = [one for one in found if one not in declared]
        if indexes:
            files.assume(sheet.title, f"{listed(indexes)} only names or numbers the rows, and is no feature")
        kept[name] = sheet.without(indexes)
    return {name: sheet for name, sheet in kept.items() if sheet.names}, declared


def _check_is_no_feature(outcome: Sheet, sheet: Sheet, by_name_alone: bool) -> None:
    """Refuse a file that is read both for the outcome and, with that column, for features."""
    name = outcome.names[0]
    if name in sheet.names and (by_name_alone or (sheet.column(name) == outcome.column(name)).all()):
        advice = "Leave it out with --drop." if sheet.names[1:] else "It holds no other, so give more data."
        raise DataError(
            f"{sheet.title} holds the target column {name!r}, which must not be a feature. {advice}"
        )


def _selected(sheets: list[Sheet], values: list[str]) -> set[str]:
    """In whichever table has them. A number counts in the first."""
    found: set[str] = set()
    for value in values:
        for pattern in [value] if any(value in sheet.names for sheet in sheets) else value.split(","):
            matching: list[str] = []
            for sheet in sheets if "*" in pattern or not pattern[:1].isdigit() else sheets[:1]:
                try:
                    matching += sheet.select(pattern)
                except DataError:
                    continue
            if not matching and pattern not in {sheet.id_name for sheet in sheets}:
                raise DataError(
                    f"There is no column {pattern!r}. "
                    f"{choices(pattern, [name for sheet in sheets for name in sheet.names])}"
                )
            found.update(matching)
    return found
