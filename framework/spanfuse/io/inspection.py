"""What `inspect` prints: the data as the other commands would read it, with nothing refused."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools
from spanfuse.core.notes import Message, shown_by, warn
from spanfuse.core.text import aligned
from spanfuse.data.absence import absent_rows
from spanfuse.data.leaks import find_leaks
from spanfuse.data.pairwise import Pairwise, is_symmetric
from spanfuse.data.repeats import row_kinds
from spanfuse.data.views import Views
from spanfuse.data.words import is_numbering
from spanfuse.errors import DataError, counted, listed
from spanfuse.io import checks, events, repeats, targets
from spanfuse.io.arguments import relabelling
from spanfuse.io.features import as_frame, as_texts, stray_word, text_columns
from spanfuse.io.locating import annotations_of, holds_only_assays, main_table
from spanfuse.io.options import Joining, Roles
from spanfuse.io.roles import Found, find
from spanfuse.io.sources.files import Source, SourceFiles, shape_of
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.training import declared_task
from spanfuse.tasks.registry import task_named

_MOST_CLASSES, _MOST_WARNINGS, _MANY_ROWS = 50, 10, 100
# A table of more columns than this is summarised, with a few of them as examples.
_MOST_COLUMNS, _EXAMPLES = 40, 6


def inspect(files: SourceFiles, data: str, joining: Joining, roles: Roles) -> str:
    assumed: list[Message] = []
    with shown_by(assumed.append):
        sections = _sections(files, data, joining, roles)
    warnings = [one.text for one in assumed if one.level == "warning"]
    if len(warnings) > _MOST_WARNINGS + 1:
        warnings[_MOST_WARNINGS:] = [f"and {len(warnings) - _MOST_WARNINGS} more"]
    lists = {
        "Assumed": [one.text for one in assumed if one.level == "note"],
        "Warnings": warnings,
    }
    return "\n\n".join(
        [*sections, *("\n  ".join([f"{title}:", *lines]) for title, lines in lists.items() if lines)]
    )


def _sections(files: SourceFiles, data: str, joining: Joining, roles: Roles) -> list[str]:
    source, sections = Source.of(data), []
    if source.key is None and len(files.parts(source.path)) > 1:
        sections.append(f"{source.path} holds:{files.listing(source.path)}")
    keys = files.candidates(source.path)
    are_views = bool(files.assays(source.path)) or len({key.partition("{")[0] for key in keys}) == 1
    if source.key is None and not are_views and joining == Joining():
        sections.append("Inspect one of them as FILE:KEY." if sections else f"{source.path} holds no table.")
    elif joining == Joining() and roles == Roles() and (matrix := _as_matrix(files, source)):
        sections.append(matrix)
    elif joining == Joining() and roles == Roles() and (tables := _without_target(files, data)):
        sections += tables
    else:
        found = find(files, data, joining, roles)
        sections += _about(found, roles, files)
        if joining == Joining() and roles == Roles() and _may_lie_on_its_side(found.gathered.main):
            sections.append(f"If its columns are the samples, read it as {source}:T.")
    return sections


def _may_lie_on_its_side(sheet: Sheet | None) -> bool:
    """Numbers with names on both sides, in many more rows than columns."""
    if sheet is None or not sheet.has_header or len(sheet) < max(_MANY_ROWS, 2 * len(sheet.names)):
        return False
    words = np.asarray(sheet.cells.words.any(axis=0))
    has_names = bool(words[:1].any()) or not (sheet.ids is None or is_numbering(sheet.ids))
    return has_names and not words[1:].any() and all(any(map(str.isdigit, name)) for name in sheet.names[1:])


def _without_target(files: SourceFiles, data: str) -> list[str]:
    """A description, if DATA is measurements whose target is elsewhere."""
    main, flags = main_table(files, data, [])
    if not (holds_only_assays(files, data, main) or (main is not None and main.layout)):
        return []
    tables = {flag.name: files.table(Source.of(flag.text)) for flag in flags} if main is None else {"X": main}
    return [
        *(
            f"{len(sheet)} rows{'' if sheet.ids is None else f', named {listed(sheet.ids, most=3)}'}\n"
            + _columns(sheet, text_columns(sheet), f"view {name}")
            for name, sheet in tables.items()
        ),
        *(
            f"{sheet.title} annotates the rows with {listed(sheet.names, most=40)}"
            for sheet in annotations_of(files, data)
        ),
        "Say what to learn with --target.",
    ]


def _as_matrix(files: SourceFiles, source: Source) -> str | None:
    """A description, if the source is a pairwise matrix with no labels to learn."""
    if len(files.parts(source.path)) > 1 and source.key is None:
        return None
    shape = shape_of(files.parts(source.path).get(files.key_of(source) or ""))
    if files.assays(source.path) or len(shape) != 2 or abs(shape[0] - shape[1]) > 1 or shape[0] < 3:
        return None
    try:
        (matrix,) = files.matrices(source, None, ()).values()
    except DataError:
        return None
    if not is_symmetric(matrix.values):
        return None
    form = "similarity" if matrix.values.diagonal().mean() > matrix.values.mean() else "dissimilarity"
    advice = f"It has no target. Give it to a command as --{form} NAME={source}"
    return f"{source}: {_described(matrix.as_view(form))}.\n{advice}"


def _about(found: Found, roles: Roles, files: SourceFiles) -> Iterator[str]:
    gathered, warnings = found.gathered, list[str | None]()
    ids = (
        ""
        if gathered.ids is None
        else f", named by {repr(gathered.id_name) if gathered.id_name else 'their labels'}"
    )
    n_repeats = 0 if gathered.ids is None else len(gathered.ids) - len(set(gathered.ids))
    yield f"{len(gathered.rows)} rows{ids}" + (f", of which {n_repeats} repeat an id" if n_repeats else "")
    frames: dict[str, Any] = {}
    for name, sheet in found.tables.items():
        title = f"view {name}" if len(found.tables) > 1 else "features"
        yield _columns(sheet.present(), found.categorical[name], title + _lacking(sheet.absent))
        # First, since the other commands refuse it.
        warnings.insert(0, stray_word(sheet, set(found.categorical[name])))
        warnings += checks.about_columns(sheet.present(), found.categorical[name])
        frames[name] = as_frame(sheet, set(sheet.names_where(np.any(sheet.cells.words, axis=0))))
    for name, sheet in found.texts.items():
        frames[name] = texts = as_texts(sheet)
        lengths = [len(text) for text in texts.items]
        yield (
            f"view {name}: {counted(len(set(texts.items)), 'distinct text')} of {min(lengths)} to "
            f"{max(lengths)} characters, with {lengths.count(0)} empty"
        )
    for name, view in gathered.matrices.items():
        yield f"view {name}{_lacking(absent_rows(view))}: {_described(view)}"
    column = gathered.columns["target"]
    labels = targets.labels_of(column, relabelling(roles.relabel or ()), files.dialect.missing)
    try:
        labels = events.with_known_events(labels, gathered.columns)
    except DataError as error:
        warnings.insert(0, str(error))
    warnings += events.about_follow_up(
        gathered.columns, (name for one in found.tables.values() for name in one.names)
    )
    present = np.flatnonzero(labels != "")
    repeats.check_rows([column, *(sheet.take(present) for sheet in found.tables.values())])
    warnings[:0] = repeats.ambiguous_columns([*gathered.columns.values(), *found.tables.values()])
    try:
        task = str(
            declared_task(roles, column) or targets.inferred_task(column.take(present), labels[present])
        )
        y = targets.as_target(column.take(present), labels[present], task_named(task))
        if roles.event:
            y = events.as_survival(y, gathered.take(present).columns, roles.event)
        if named := {name: frames[name].set_axis(one.names, axis=1) for name, one in found.tables.items()}:
            column_of_groups = gathered.columns.get("groups")
            groups = column_of_groups.cells.column(0) if column_of_groups else gathered.ids
            groups = None if groups is None else groups[present]
            warnings += find_leaks(Views(named).take(present), y, task_named(task).has_classes, groups)
    except DataError as error:
        task, warnings = "unclear", [*warnings, str(error)]
    title = (
        f"target {targets.title_of(column)}: {task}, {counted(len(set(labels[present])), 'distinct value')}, "
        f"{counted(len(labels) - len(present), 'gap')}"
    )
    if task == "classification":
        sizes = Counter(labels[present]).most_common(_MOST_CLASSES)
        yield "\n".join(
            [
                title,
                aligned(
                    [
                        ["class", "rows", "share"],
                        *([label, str(n), f"{n / len(present):.1%}"] for label, n in sizes),
                    ],
                    1,
                ),
            ]
        )
        warnings += checks.about_labels(column.title, labels[present])
    else:
        yield f"{title}; {_values(column, 0, task == 'unclear')}"
    if frames or gathered.matrices:
        kinds = row_kinds(gathered.views(frames))
        pairs = pd.unique(pd.factorize(labels)[0] * len(kinds) + kinds)
        n_disputed = int(np.sum(np.bincount(pairs % len(kinds)) > 1))
        yield (
            f"duplicates: {len(kinds) - kinds.max() - 1} row(s) repeat the features of another; {n_disputed} "
            "such set(s) differ in the target"
        )
    for warning in filter(None, warnings):
        warn(warning)


def _lacking(absent: Bools | None) -> str:
    return "" if absent is None or not absent.any() else f" (absent from {counted(absent.sum(), 'row')})"


def _columns(sheet: Sheet, categorical: list[str], title: str) -> str:
    n_gaps, texts = sheet.cells.gaps.sum(axis=0), set(categorical)
    is_notable = (n_gaps > 0) | sheet.cells.words.any(axis=0)
    is_wide = len(sheet.names) > _MOST_COLUMNS
    shown = np.sort(np.argsort(~is_notable, kind="stable")[: _EXAMPLES if is_wide else None])
    rows = [["column", "type", "gaps", "distinct", "values"]]
    for at in shown.tolist():
        is_text, present = sheet.names[at] in texts, ~sheet.cells.gaps[:, at]
        values = (sheet.cells.column(at) if is_text else sheet.cells.numbers[:, at])[present]
        kind = "categories" if is_text else "numbers" if present.any() else "empty"
        distinct = pd.unique(values) if is_text else np.unique(values)
        rows.append([sheet.names[at], kind, str(n_gaps[at]), str(len(distinct)), _values(sheet, at, is_text)])
    rest = [f"and {len(sheet.names) - len(shown)} more"] if len(shown) < len(sheet.names) else []
    summary = (
        f"{title}: {counted(len(sheet.names), 'column')}, {len(texts)} of categories, "
        f"with {counted(n_gaps.sum(), 'gap')}"
    )
    return "\n".join([summary, *(_overview(sheet, texts) if is_wide else ()), aligned(rows, 5), *rest])


def _overview(sheet: Sheet, texts: set[str]) -> Iterator[str]:
    numbers = sheet.cells.numbers[:, [name not in texts for name in sheet.names]]
    if len(values := numbers[~np.isnan(numbers)]):
        n_constant = np.sum(np.fmin.reduce(numbers) == np.fmax.reduce(numbers))
        yield (
            f"{'numbers' if np.any(values % 1) else 'whole numbers'} from {values.min():.6g} to "
            f"{values.max():.6g}, median {np.median(values):.6g}, {np.mean(values == 0):.0%} zeros"
        )
        gaps = sheet.cells.gaps
        n_gappy, n_empty = gaps.any(axis=0).sum(), gaps.all(axis=0).sum()
        yield f"columns: {n_constant} constant, {n_gappy} with gaps, {n_empty} empty"


def _values(sheet: Sheet, at: int, is_text: bool) -> str:
    if is_text:
        texts = sheet.cells.column(at)[~sheet.cells.gaps[:, at]]
        return listed([text[:20] for text, _ in Counter(texts).most_common()], most=3)
    numbers = sheet.cells.numbers[:, at]
    return "" if np.isnan(numbers).all() else f"{np.nanmin(numbers):.6g} to {np.nanmax(numbers):.6g}"


def _described(view: Pairwise) -> str:
    values, matrix = view.matrix.values, view.matrix
    is_known = ~np.isnan(values)
    known = values[np.ix_(is_known.any(axis=1), is_known.any(axis=0))]
    shape = (
        "symmetric"
        if is_symmetric(known)
        else "asymmetric"
        if len(values) == values.shape[1]
        else "rectangular"
    )
    labels = "without labels" if matrix.columns is None else f"labelled {listed(matrix.columns, most=3)}"
    return (
        f"a {shape} {view.form} matrix of {len(values)} x {values.shape[1]}, {labels}, "
        f"from {np.nanmin(values):.6g} to {np.nanmax(values):.6g}, "
        f"with {counted(np.isnan(known).sum(), 'gap')}"
    )
