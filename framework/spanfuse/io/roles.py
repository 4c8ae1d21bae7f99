"""Give each column of the files its role. Training rows, new rows, `inspect` and streams all start here."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from spanfuse.data.gaps import ZERO
from spanfuse.data.intake import ONLY_VIEW
from spanfuse.errors import DataError, choices, listed, option
from spanfuse.inputs.reading_record import ReadingRecord
from spanfuse.io.aligning import align_rows
from spanfuse.io.known_views import Known, add_gaps, match_targets, match_views, name_as_at_fit
from spanfuse.io.main_file import TARGET_NAMES, Column, MainFile, Roles, matching_columns, names_in_table
from spanfuse.io.orienting import open_main
from spanfuse.io.plan import ReadingPlan
from spanfuse.io.plan_sources import paths_by_view
from spanfuse.io.rows import Rows
from spanfuse.io.sources.files import SourceFiles
from spanfuse.io.sources.ids import assign_ids, with_named_ids
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.sources.spellings import make_shortener
from spanfuse.io.training_views import choose_views

_FEWEST_IN_A_CLASS = 5
_BESIDE_TARGET = ("event", "cause", "entry", "strata")


def assign_roles(
    files: SourceFiles, plan: ReadingPlan, known: Known | None = None, recall: Collection[str] = ()
) -> Rows:
    """Open the files, find the columns of each role, join the rows, and sort the features into views.

    New rows get the views that are `known`. A role in `recall` that the plan does not give is read from the
    column that had it in training, if these files have that.
    """
    main = open_main(files, plan, known.record if known else ReadingRecord())
    if known:
        main, roles = _recall_roles(main, plan, known.record, recall)
        labels = {name: getattr(view, "labels", None) or () for name, view in known.views.items()}
        features = {name for names in known.record.views.values() for name in names}
        return match_views(align_rows(main, roles, plan, labels, features), plan, known)
    if main.table and plan.id:
        main = replace(main, id_column=with_named_ids(main.table, plan.id).id_name or plan.id)
    roles = _training_roles(main, plan)
    n_training = len(main.table) if main.table and plan.test is not None else None
    if plan.test is not None:
        main = replace(main, table=_stack_test_rows(main, roles, plan))
    # A first column without a name holds ids, unless the user says what else it is.
    first = main.table.unnamed_first if main.table else ""
    patterns = [pattern for value in (*plan.drop, *plan.categorical) for pattern in value.split(",")]
    no_ids = [
        first for one in patterns if main.table and first and first in matching_columns(main.table, one)
    ]
    return replace(choose_views(align_rows(main, roles, plan, {}, no_ids), plan), n_training=n_training)


def record_reading(rows: Rows, plan: ReadingPlan, has_class_na: bool = False) -> ReadingRecord:
    """Return what a model must remember of these training rows."""
    main, files = rows.main, rows.main.files
    titles = tuple(f"{sheet.title}:" for sheet in main.annotations)
    title = main.table.title if main.table else None
    targets = rows.columns.get("target", [])
    own = [one for one in targets if one.title == title or one.title.startswith(titles)]
    # Some of several targets would pass for all of them in new rows.
    own = own if len(own) == len(targets) else []
    named = {"target": own, **{role: rows.columns.get(role, []) for role in ("groups", "sites", "time")}}
    roles = {role: [one.names[0] for one in columns] for role, columns in named.items()}
    roles |= {role: list(getattr(plan, role)) for role in _BESIDE_TARGET}
    paths = paths_by_view(main.source, main.views)
    return ReadingRecord(
        list(main.table.names) if main.table else [],
        bool(main.table and main.table.has_header),
        {name: list(sheet.names) for name, sheet in {**rows.tables, **rows.texts}.items()},
        rows.id_name,
        {role: names for role, names in roles.items() if names},
        {**plan.relabel, **({"NA": "NA"} if has_class_na else {})},
        plan.missing,
        {name: files.notations[path] for name, path in paths.items() if path in files.notations},
        sorted({sheet.layout for sheet in rows.tables.values()} - {""}),
        plan.match_ids,
        files.patients,
    )


def _locate(main: MainFile, role: str, texts: Sequence[str]) -> list[Column]:
    """Return a role's columns, or else those of a target beside the table, and refuse too many."""
    found = (
        [one for text in dict.fromkeys(texts) for one in main.locate(text)] if texts else main.target_beside()
    )
    found = list({one if isinstance(one, str) else id(one): one for one in found}.values())
    if len(found) > 1 and role != "target":
        names = [one if isinstance(one, str) else one.names[0] for one in found]
        sheet = main.table if isinstance(found[0], str) else found[0].whole or found[0]
        raise DataError(
            f"{option(role)} takes one value, and {listed(texts)} matches {len(found)} columns. Name one, "
            f"as in {sheet and sheet.title}:COLUMN, and leave out with {option('drop')} any others that "
            f"are no features. {choices('', names)}"
        )
    return found


def _locate_roles(main: MainFile, wanted: dict[str, tuple[str, ...]]) -> Roles:
    """Find the columns of each role. If the groups are the ids, they get no column."""
    if main.table and len(groups := wanted.get("groups", ())) == 1:
        table, text = main.table, groups[0]
        are_row_names = text == "first" and table.has_row_names and with_named_ids(table, text) is table
        if are_row_names or (main.id_name or table.id_name) == (table.find(text) or text):
            del wanted["groups"]
    return {role: found for role, texts in wanted.items() if (found := _locate(main, role, texts))}


def _training_roles(main: MainFile, plan: ReadingPlan) -> Roles:
    event, target = f"{option('event')} or {option('cause')}", option("target")
    task = "competing-risks" if plan.cause else "survival" if plan.event else None
    if not task and (
        plan.strata or plan.entry or plan.horizon is not None or plan.task in ("survival", "competing-risks")
    ):
        raise DataError(
            f"Survival, {option('strata')}, {option('entry')} and {option('horizon')} need {event}."
        )
    if task and (not plan.target or plan.order or plan.task not in (None, "survival", task)):
        raise DataError(
            f"{event} is for survival. It needs the time as {target}, and no other task or order."
        )
    if plan.is_unlabelled:
        return _locate_roles(main, plan.roles())
    roles = _locate_roles(main, {"target": (), **plan.roles()})
    if "target" not in roles and main.holds_only_assays:
        names = main.annotation_names
        raise DataError(
            f"{main.source} holds measurements. Say what to learn with {target}, as FILE:COLUMN"
            + (f" or as one of its annotations: {listed(names, most=40)}." if names else ".")
        )
    if "target" not in roles:
        if main.table is None:
            raise DataError(f"Give {option('data')}, or say what to learn from the views with {target}.")
        texts = [name for patterns in plan.text for name in main.table.select(patterns)]
        roles["target"] = [
            _usual_target(main.table, [main.id_name, *names_in_table(roles), *texts], plan.drop)
        ]
    for role, own in roles.items():
        if role != "target" and any(isinstance(one, str) and one in roles["target"] for one in own):
            raise DataError(f"{option(role)} must name a column other than the target.")
    return roles


def _usual_target(table: Sheet, taken: Collection[str | None], drop: Sequence[str]) -> str:
    """Return the last column without a role, or a first one of labels that the header does not name."""
    first, last = table.unnamed_first, table.names[-1]
    if first == "column 1" and first not in taken and table.cells.words[:, 0].all():
        # A header that names only the features, unless these are the names of samples that were repeated.
        n_first, n_last = (len(set(table.column(name))) for name in (first, last))
        if last.lower() not in TARGET_NAMES and n_first <= max(n_last, len(table) / _FEWEST_IN_A_CLASS):
            return first
    dropped = [last for patterns in drop if last in patterns.split(",")]
    return next((name for name in reversed(table.names) if name not in (*taken, *dropped)), last)


def _recall_roles(
    main: MainFile, plan: ReadingPlan, record: ReadingRecord, recall: Collection[str]
) -> tuple[MainFile, Roles]:
    """Find the roles of new rows. The outcome's other columns are wanted only beside a target."""
    table = main.table and name_as_at_fit(main.table, record)
    present = {*(table.names if table else ()), *main.annotation_names}
    is_id_here = record.id in present or not table
    main = replace(main, table=table, id_column=plan.id or (record.id if is_id_here else None))
    wanted = plan.roles()
    for role in recall:
        names = tuple(one if one in present else one.rpartition(":")[2] for one in record.roles.get(role, ()))
        if role not in wanted and names and present.issuperset(names):
            wanted[role] = names
    beside = {role: wanted.pop(role, ()) for role in ("event", "cause", "entry")}
    roles = _locate_roles(main, {"target": (), **wanted} if "target" in recall else wanted)
    beside["strata"] = () if "strata" in roles else tuple(record.roles.get("strata", ()))
    if "target" in roles:
        roles |= {role: _locate(main, role, texts) for role, texts in beside.items() if texts}
    # Without a main table, the remembered name is only a hint, which the views need not have.
    return (main if table else replace(main, id_column=plan.id)), roles


def _stack_test_rows(main: MainFile, roles: Roles, plan: ReadingPlan) -> Sheet:
    """Return the main table above the test rows' one. A target in `roles` gets their values too."""
    if (table := main.table) is None:
        raise DataError(
            f"{option('test')} needs a table as {option('data')}. For views alone, use {option('split')}."
        )
    record = ReadingRecord(views={ONLY_VIEW: table.names} if table.layout else {}, layouts=[table.layout])
    test = replace(open_main(main.files, ReadingPlan(plan.test), record, "test"), id_column=main.id_column)
    if (more := test.table) is None:
        raise DataError(f"{option('test')} takes a table, and {test.source} is a matrix.")
    firsts = [one for one in roles["target"] if isinstance(one, Sheet)]
    texts = plan.test_target or [one.names[0] for one in firsts if test.annotations]
    seconds = _locate(test, "target", texts) if firsts else []
    given = [more.only([one]) if isinstance(one, str) else one for one in seconds]
    order = match_targets(*([one.names[0] for one in own] for own in (given, firsts))) if given else []
    places = [at for at, one in enumerate(roles["target"]) if isinstance(one, Sheet)]
    for at, first, second in zip(places, firsts, (given[one] for one in order), strict=False):
        if table.layout:
            # Stacking drops the other columns of the target's files, which may hold the ids.
            pairs, shorten = ([table, first], [more, second]), make_shortener(plan.match_ids)
            first, second = (assign_ids(pair, None, [], first.names, shorten)[1] for pair in pairs)
        roles["target"][at] = first.above(replace(second, names=first.names))
    if table.has_header and more.has_header and not table.is_sparse:
        taken = [main.id_column, *names_in_table(roles)]
        needed, present = [name for name in table.names if name not in taken], set(more.names)
        missing = [name for name in needed if name not in present and more.find(name) is None]
        omits_zeros = plan.gaps.get(ONLY_VIEW, plan.gaps.get("")) == ZERO
        more = add_gaps(more, missing, len(needed), plan.fill_columns or omits_zeros)
    return table.above(more)
