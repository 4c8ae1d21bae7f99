"""What `inspect` prints: the data as the other commands would read it, with nothing refused."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from spanfuse.core.notes import Message, shown_by, warn
from spanfuse.core.text import aligned
from spanfuse.data.leaks import find_leaks
from spanfuse.data.pairwise import Pairwise, is_symmetric
from spanfuse.data.repeats import row_kinds
from spanfuse.data.words import is_numbering
from spanfuse.errors import DataError, counted, listed
from spanfuse.io import doubts
from spanfuse.io.features import build_views, count_absences, refuse_stray_words
from spanfuse.io.main_file import MainFile, find_table
from spanfuse.io.outcomes import Outcome, name_target, read_labels
from spanfuse.io.plan import DIALECT, JOINING, ReadingPlan
from spanfuse.io.plan_sources import open_files
from spanfuse.io.repeats import check_unambiguous
from spanfuse.io.roles import assign_roles
from spanfuse.io.rows import Rows
from spanfuse.io.sources.cells import concatenate
from spanfuse.io.sources.files import Source, SourceFiles, shape_of
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.training_views import mark_categories

_MOST_CLASSES, _MOST_WARNINGS, _MANY_ROWS = 50, 10, 100
# A table of more columns than this is summarised, with a few of them as examples.
_MOST_COLUMNS, _EXAMPLES = 40, 6


def inspect(plan: ReadingPlan) -> str:
    """Describe the data, and list what was assumed and what is doubtful. What others refuse comes first."""
    messages, refusals = list[Message](), list[str]()
    with shown_by(messages.append):
        sections = list(_sections(plan, refusals))
    warnings = [*dict.fromkeys(refusals), *(one.text for one in messages if one.level == "warning")]
    if len(warnings) > _MOST_WARNINGS + 1:
        warnings[_MOST_WARNINGS:] = [f"and {len(warnings) - _MOST_WARNINGS} more"]
    lists = {"Assumed:": [one.text for one in messages if one.level == "note"], "Warnings:": warnings}
    return "\n\n".join([*sections, *("\n  ".join([title, *own]) for title, own in lists.items() if own)])


@contextmanager
def _listed_in(refusals: list[str]) -> Iterator[None]:
    """Keep a refusal for the list of warnings, and go on."""
    try:
        yield
    except DataError as error:
        refusals.append(str(error))


def _sections(plan: ReadingPlan, refusals: list[str]) -> Iterator[str]:
    files = open_files(plan)
    if plan.data is None:
        yield from _about(assign_roles(files, plan), plan, refusals)
        return
    source = Source.of(plan.data)
    path, is_bare = source.path, plan == plan.only(DIALECT)
    if has_parts := source.key is None and len(files.parts(path)) > 1:
        yield f"{path} holds:{files.listing(path)}"
    are_views = files.assays(path) or len({key.partition("{")[0] for key in files.candidates(path)}) == 1
    if source.key is None and not are_views and plan.only(JOINING) == plan.only(()):
        yield "Inspect one of them as FILE:KEY." if has_parts else f"{path} holds no table."
    elif is_bare and not has_parts and (matrix := _as_matrix(files, source)):
        yield matrix
    elif is_bare and (tables := _without_target(MainFile(files, source, *find_table(files, source, [])))):
        yield from tables
    else:
        rows = assign_roles(files, plan)
        yield from _about(rows, plan, refusals)
        if is_bare and rows.main.table and _may_lie_on_its_side(rows.main.table):
            yield f"If its columns are the samples, read it as {source}:T."


def _may_lie_on_its_side(sheet: Sheet) -> bool:
    """Return whether it is numbers with names on both sides, in many more rows than columns."""
    if not sheet.has_header or len(sheet) < max(_MANY_ROWS, 2 * len(sheet.names)):
        return False
    words = np.asarray(sheet.cells.words.any(axis=0))
    has_names = bool(words[:1].any()) or not (sheet.ids is None or is_numbering(sheet.ids))
    return has_names and not words[1:].any() and all(any(map(str.isdigit, name)) for name in sheet.names[1:])


def _without_target(main: MainFile) -> list[str]:
    """Describe measurements whose target is elsewhere. Return nothing for other data."""
    if not (main.holds_only_assays or (main.table and main.table.layout)):
        return []
    tables = {view.name: main.files.table(view.source) for view in main.views if view.source}
    sections = [
        f"{len(sheet)} rows{'' if sheet.ids is None else f', named {listed(sheet.ids, most=3)}'}\n"
        + _columns(mark_categories(sheet), f"view {name}")
        for name, sheet in ({"X": main.table} if main.table else tables).items()
    ]
    sections += [
        f"{one.title} annotates the rows with {listed(one.names, most=40)}" for one in main.annotations
    ]
    return [*sections, "Say what to learn with --target."]


def _as_matrix(files: SourceFiles, source: Source) -> str | None:
    """Describe the source if it is a pairwise matrix with no labels to learn."""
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


def _about(rows: Rows, plan: ReadingPlan, refusals: list[str]) -> Iterator[str]:
    """Describe the rows, each view, the target and the duplicates."""
    ids = "" if rows.ids is None else f", named by {repr(rows.id_name) if rows.id_name else 'their labels'}"
    n_repeats = 0 if rows.ids is None else len(rows) - len(set(rows.ids))
    yield f"{len(rows)} rows{ids}" + (f", of which {n_repeats} repeat an id" if n_repeats else "")
    lacks = {
        name: f" (absent from {counted(n, 'row')})" if n else "" for name, n in count_absences(rows).items()
    }
    for name, sheet in rows.tables.items():
        yield _columns(
            sheet.present(), (f"view {name}" if len(rows.tables) > 1 else "features") + lacks[name]
        )
        with _listed_in(refusals):
            refuse_stray_words(sheet)
    for name, sheet in rows.texts.items():
        lengths = list(map(len, texts := sheet.cells.column(0)))
        yield (
            f"view {name}: {counted(len(set(texts)), 'distinct text')} of {min(lengths)} to {max(lengths)} "
            f"characters, with {lengths.count(0)} empty"
        )
    for name, view in rows.matrices.items():
        yield f"view {name}{lacks[name]}: {_described(view)}"
    if "target" not in rows.columns:
        return
    yield _about_target(rows, plan, refusals)
    if rows.tables or rows.texts or rows.matrices:
        kinds = row_kinds(build_views(rows, {}))
        pairs = pd.DataFrame(read_labels(rows, plan), kinds).reset_index().drop_duplicates()
        yield (
            f"duplicates: {len(kinds) - kinds.max() - 1} row(s) repeat the features of another; "
            f"{np.sum(np.bincount(pairs['index']) > 1)} such set(s) differ in the target"
        )


def _about_target(rows: Rows, plan: ReadingPlan, refusals: list[str]) -> str:
    """Describe the target, and warn of the features that give it away."""
    labels, column, task = read_labels(rows, plan)[:, 0], rows.column("target"), None
    doubts.warn_of_rows(rows)
    with _listed_in(refusals):
        labels = (outcome := Outcome.read(rows, plan)).labels[:, 0]
        outcome = outcome.parse(task := outcome.choose_task())
        kept = outcome.rows
        if tables := {name: replace(sheet, has_header=True) for name, sheet in kept.tables.items()}:
            groups = kept.column("groups").cells.column(0) if "groups" in kept.columns else kept.ids
            views = build_views(replace(kept, tables=tables, texts={}, matrices={}), {})
            for message in find_leaks(views, task.outcomes(outcome.y), groups):
                warn(message)
        check_unambiguous(kept.sheets)
    if len(columns := rows.columns["target"]) > 1:
        cells, names = concatenate([one.cells for one in columns], 1), [one.names[0] for one in columns]
        return _columns(
            mark_categories(replace(column, cells=cells, names=names)), f"targets: {task or 'unclear'}"
        )
    sizes = Counter(labels := labels[labels != ""])
    title = (
        f"target {name_target(rows)}: {task or 'unclear'}, {counted(len(sizes), 'distinct value')}, "
        f"{counted(len(rows) - len(labels), 'gap')}"
    )
    if not (task and task.has_classes):
        return f"{title}; {_values(column, 0, not task)}"
    shares = [[label, str(n), f"{n / len(labels):.1%}"] for label, n in sizes.most_common(_MOST_CLASSES)]
    return f"{title}\n{aligned([['class', 'rows', 'share'], *shares], 1)}"


def _columns(sheet: Sheet, title: str) -> str:
    n_gaps, texts = sheet.cells.gaps.sum(axis=0), sheet.nominal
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


def _overview(sheet: Sheet, texts: frozenset[str]) -> Iterator[str]:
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
    shape = "rectangular" if len(values) != values.shape[1] else "asymmetric"
    shape = "symmetric" if is_symmetric(known) else shape
    labels = "without labels" if matrix.columns is None else f"labelled {listed(matrix.columns, most=3)}"
    return (
        f"a {shape} {view.form} matrix of {len(values)} x {values.shape[1]}, {labels}, "
        f"from {np.nanmin(values):.6g} to {np.nanmax(values):.6g}, "
        f"with {counted(np.isnan(known).sum(), 'gap')}"
    )
