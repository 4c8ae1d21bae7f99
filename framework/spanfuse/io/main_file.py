"""The main file: which of its parts is the table, and where a column such as the target is found."""

from dataclasses import dataclass, replace

from spanfuse.core.notes import note
from spanfuse.data.intake import ONLY_VIEW
from spanfuse.data.pairwise import Pairwise
from spanfuse.data.words import are_dates
from spanfuse.errors import DataError, choices, option
from spanfuse.io.plan_sources import ViewSource
from spanfuse.io.sources.cells import Lines
from spanfuse.io.sources.files import Source, SourceFiles, shape_of
from spanfuse.io.sources.ids import ID_NAME, SAMPLE_NAME, with_named_ids, with_row_names
from spanfuse.io.sources.sheet import Sheet

TARGET_NAMES = ("y", "label", "target", "class", "gnd", "truth")
Column = Sheet | str
"""A column that has a role: one of the main table by its name, or one from elsewhere."""
Roles = dict[str, list[Column]]


@dataclass(frozen=True)
class MainFile:
    """What the user gave as `data`, with the views beside it."""

    files: SourceFiles
    source: Source | None
    table: Sheet | None
    """None if there is no such file, or if all of it is views."""
    views: list[ViewSource]
    id_column: str | None = None
    """The column of ids, as the user or the model names it."""

    @property
    def id_name(self) -> str | None:
        """The column of ids. In a long table, that of the samples is one by default."""
        return self.id_column or (self.table.id_name if self.table and self.table.long else None)

    @property
    def annotations(self) -> list[Sheet]:
        """The tables that describe the samples of an assay or of a long table."""
        return self.files.annotations(self.source.path) if self.source else []

    @property
    def annotation_names(self) -> list[str]:
        return [name for sheet in self.annotations for name in sheet.names]

    @property
    def holds_only_assays(self) -> bool:
        """Whether it has no column that could be the target by default."""
        return (
            self.table.is_assay if self.table else bool(self.source and self.files.assays(self.source.path))
        )

    def locate(self, text: str) -> list[Column]:
        """Find columns in the table, among the annotations, in another part or in another file."""
        table, files = self.table, self.files
        name = table.find(text) if table else None
        for sheet in self.annotations if not (table and name) or table.is_assay else ():
            if own := text if text in sheet.names else None if name else sheet.find(text):
                return [replace(sheet.only([own]), title=f"{sheet.title}:{own}", whole=sheet)]
        if name:
            return [name]
        beside = self.source and Source(self.source.path, text)
        if source := beside if beside and files.key_of(beside) else Source.find(text):
            return self.columns_of(source)
        for sheet in self.annotations:
            if names := matching_columns(sheet, text):
                return [one for own in names for one in self.locate(own)]
        if names := self.annotation_names:
            raise DataError(
                f"{self.source} has no annotation {text!r}, nor is that a file. {choices(text, names)}"
            )
        if not table or (beside and not table.has_header and len(files.parts(beside.path)) > 1):
            holds = f" {beside.path} holds:{files.listing(beside.path)}" if beside else ""
            raise DataError(f"There is no file, column or part {text!r}.{holds}")
        if names := matching_columns(table, text):
            return [*names]
        raise DataError(
            f"{table.title} has no column {text!r}, nor is that a file. {choices(text, table.names)}"
        )

    def columns_of(self, source: Source) -> list[Column]:
        """Return each column of a source, with the source's ids."""
        sheet, table = self.files.table(source), self.table
        if len(sheet) == 1 and not (table and len(table) == 1):
            sheet = self.files.table(source, len(sheet.names))
        if table and sheet.whole and sheet.file == table.file:
            return [name if name in table.names else sheet.only([name]) for name in sheet.names]
        sheet = with_row_names(with_named_ids(sheet, self.id_name))
        if len(sheet.names) > 1 and _begins_with_ids(sheet):
            note(f"{sheet.title}: {sheet.names[0]!r} holds the rows' ids")
            sheet = sheet.with_ids(sheet.names[0])
        return [sheet.only([name]) for name in sheet.names]

    def target_beside(self) -> list[Column]:
        """Find the target among the file's other parts, as a vector with a value for each row."""
        if self.source is None or self.files.assays(path := self.source.path):
            return []
        table, parts = self.table, self.files.parts(path)
        shapes = {key: shape_of(part) for key, part in parts.items() if key != self.source.key}
        if table and table.has_header:
            if isinstance(next(iter(parts.values())), Lines) or any(map(_is_named_as_target, table.names)):
                return []
            shapes.pop(table.title.removeprefix(f"{path}:"), None)
            if not table.is_matrix:
                # A table's last column is its target, unless a vector beside it is named like one.
                fits = ((len(table),), (len(table), 1))
                shapes = {key: one for key, one in shapes.items() if one in fits and _is_named_as_target(key)}
        lengths = [len(table)] if table else [shape[0] for shape in shapes.values() if len(shape) > 1]
        lengths += [shape[1] for key, shape in shapes.items() if not table and "{" in key and len(shape) == 2]
        vectors = {shape for n in lengths for shape in ((n,), (n, 1))}
        keys = [key for key, shape in shapes.items() if key and shape in vectors]
        named = [key for key in keys if key.rpartition(".")[2].lower().startswith(TARGET_NAMES)]
        for key, shape in shapes.items():
            if not named and _is_named_as_target(key) and shape and lengths:
                raise DataError(
                    f"{path}:{key} looks like the target, but is no vector of {lengths[0]} values, as the "
                    f"rows are. Give {option('target')}, or turn an array that lies on its side by "
                    f"FILE:KEY.T:{self.files.listing(path)}"
                )
        if len(named or keys) > 1:
            raise DataError(
                f"Say with {option('target')} which of these to learn:{self.files.listing(path, keys)}"
            )
        for key in named or keys:
            note(f"{path}: the target is {key!r} ({option('target')})")
            return self.columns_of(Source(path, key))
        return []


def find_table(
    files: SourceFiles, source: Source | None, views: list[ViewSource]
) -> tuple[Sheet | None, list[ViewSource]]:
    """Return the main table, unless the views use up its parts. A matrix, cells and assays join the views."""
    if source is None:
        return None, views
    if source.key is None:
        inside = [view.source for view in views if view.source and view.source.path == source.path]
        used = {files.key_of(member) or "" for one in inside for member in files.members(one).values()}
        keys = [key for key in files.candidates(source.path) if not key or key not in used]
        if used and not keys:
            return None, views
        if len(keys) > 1 and files.assays(source.path):
            return None, [*(ViewSource(key, "table", Source(source.path, key)) for key in keys), *views]
        arrays = {key.partition("{")[0] for key in keys}
        is_cells = len(keys) > 1 and len(arrays) == 1
        source = Source(source.path, arrays.pop()) if is_cells else files.chosen(source.path, keys)
    if source.key and "" not in files.members(source):
        note(f"{source}: each of its cells is a view")
        return None, [ViewSource(source.key, "table", source), *views]
    part = files.parts(source.path).get(files.key_of(source) or "")
    if isinstance(part, Pairwise):
        return None, [ViewSource(ONLY_VIEW, part.form, source), *views]
    return files.table(source), views


def names_in_table(roles: Roles) -> list[str]:
    """Return the main table's columns that have a role."""
    return [one for own in roles.values() for one in own if isinstance(one, str)]


def matching_columns(sheet: Sheet, patterns: str) -> list[str]:
    """Return what `Sheet.select` does, or nothing where that refuses."""
    try:
        return sheet.select(patterns)
    except DataError:
        return []


def _begins_with_ids(sheet: Sheet) -> bool:
    """Tell whether the first of a role's columns holds ids. An outcome may well be distinct too."""
    texts, name = sheet.cells.column(0), sheet.names[0]
    if are_dates(texts) or (sheet.cells.numbers[:, 0] % 1 > 0).any() or len(set(texts)) <= 0.9 * len(sheet):
        return False
    is_whole_pair = len(sheet.names) == 2 and sheet.whole is None
    is_named = ID_NAME.fullmatch(name) or SAMPLE_NAME.fullmatch(name)
    return bool(is_whole_pair or is_named or (sheet.whole is None and sheet.cells.words[:, 0].all()))


def _is_named_as_target(key: str) -> bool:
    return key.rpartition(".")[2].lower() in TARGET_NAMES
