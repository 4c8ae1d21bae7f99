"""Which part of a file is DATA's table, and where a special column such as the target is."""

from dataclasses import replace

from spanfuse.data.intake import ONLY_VIEW
from spanfuse.data.pairwise import Pairwise
from spanfuse.errors import DataError, choices
from spanfuse.io.arguments import ViewFlag
from spanfuse.io.sources.cells import Lines
from spanfuse.io.sources.files import Source, SourceFiles, shape_of
from spanfuse.io.sources.ids import by_name, with_row_names
from spanfuse.io.sources.sheet import Sheet

TARGET_KEYS = ("y", "label", "target", "class", "gnd", "truth")


def main_table(
    files: SourceFiles, data: str | None, flags: list[ViewFlag]
) -> tuple[Sheet | None, list[ViewFlag]]:
    """DATA's table, unless the views use up its parts. A pairwise part, cells and assays join the views."""
    if data is None:
        return None, flags
    source = Source.of(data)
    if source.key is None:
        used = {
            files.key_of(member) or ""
            for flag in flags
            if flag.source and flag.source.path == source.path
            for member in files.members(flag.source).values()
        }
        keys = [key for key in files.candidates(source.path) if not key or key not in used]
        if used and not keys:
            return None, flags
        if len(keys) > 1 and files.assays(source.path):
            return None, [*(ViewFlag(key, "table", f"{source.path}:{key}") for key in keys), *flags]
        arrays = {key.partition("{")[0] for key in keys}
        is_cells = len(keys) > 1 and len(arrays) == 1
        source = Source(source.path, arrays.pop()) if is_cells else files.chosen(source.path, keys)
    if source.key and "" not in files.members(source):
        files.assume(source, "each of its cells is a view")
        return None, [ViewFlag(source.key, "table", str(source)), *flags]
    part = files.parts(source.path).get(files.key_of(source) or "")
    if isinstance(part, Pairwise):
        return None, [ViewFlag(ONLY_VIEW, part.form, str(source)), *flags]
    return files.table(source), flags


def vector_beside(files: SourceFiles, data: str | None, main: Sheet | None) -> str | None:
    """The source of the target, if DATA is one of a file's parts and another has a value for each row."""
    if data is None or files.assays(path := Source.of(data).path):
        return None
    parts = files.parts(path)
    shapes = {key: shape_of(part) for key, part in parts.items() if f"{path}:{key}" != data}
    if main is not None and main.has_header:
        if isinstance(next(iter(parts.values())), Lines) or any(map(_is_named_as_target, main.names)):
            return None
        shapes = {key: shape for key, shape in shapes.items() if f"{path}:{key}" != main.title}
        if not main.is_matrix:
            # A table's last column is its target, unless a vector beside it is named like one.
            fits = ((len(main),), (len(main), 1))
            shapes = {
                key: shape for key, shape in shapes.items() if shape in fits and _is_named_as_target(key)
            }
    lengths = [len(main)] if main else [shape[0] for shape in shapes.values() if len(shape) > 1]
    if main is None:
        lengths += [shape[1] for key, shape in shapes.items() if "{" in key and len(shape) == 2]
    keys = [
        key
        for key, shape in shapes.items()
        if key and shape[1:] in ((), (1,)) and shape[:1] in [(n,) for n in lengths]
    ]
    named = [key for key in keys if key.rpartition(".")[2].lower().startswith(TARGET_KEYS)]
    for key, shape in shapes.items():
        if not named and _is_named_as_target(key) and shape and lengths:
            raise DataError(
                f"{path}:{key} looks like the target, but is no vector of {lengths[0]} values, as the rows "
                f"are. "
                f"Give --target, or turn an array that lies on its side by FILE:KEY.T:{files.listing(path)}"
            )
    if len(named or keys) > 1:
        raise DataError(f"Say with --target which of these to learn:{files.listing(path, keys)}")
    if keys:
        files.assume(path, f"the target is {(named or keys)[0]!r} (--target)")
    return f"{path}:{(named or keys)[0]}" if keys else None


def _is_named_as_target(key: str) -> bool:
    return key.rpartition(".")[2].lower() in TARGET_KEYS


def annotations_of(files: SourceFiles, data: str | None) -> list[Sheet]:
    return [] if data is None else files.annotations(Source.of(data).path)


def holds_only_assays(files: SourceFiles, data: str | None, main: Sheet | None) -> bool:
    """Whether DATA has no column that could be the target by default."""
    return main.is_assay if main is not None else bool(data and files.assays(Source.of(data).path))


def special_column(
    files: SourceFiles, data: str | None, main: Sheet | None, text: str, id_name: str | None
) -> Sheet | str:
    """A column of DATA by its name, or one from elsewhere: another part of DATA's file, or another file."""
    annotations = annotations_of(files, data)
    id_name = id_name or (main.id_name if main is not None and main.long else None)
    name = None if main is None else main.find(text)
    for sheet in annotations if main is None or main.is_assay or not name else ():
        if own := text if text in sheet.names else None if name else sheet.find(text):
            return replace(sheet.only([own]), title=f"{sheet.title}:{own}", whole=sheet)
    if name:
        return name
    beside = data and Source(Source.of(data).path, text)
    source = beside if beside and files.key_of(beside) else Source.find(text)
    if source is None:
        if annotations:
            names = [name for sheet in annotations for name in sheet.names]
            raise DataError(f"{data} has no annotation {text!r}, nor is that a file. {choices(text, names)}")
        if main is None or (beside and not main.has_header and len(files.parts(beside.path)) > 1):
            holds = f" {beside.path} holds:{files.listing(beside.path)}" if beside else ""
            raise DataError(f"There is no file, column or part {text!r}.{holds}")
        raise DataError(
            f"{main.title} has no column {text!r}, nor is that a file. {choices(text, main.names)}"
        )
    sheet = files.table(source)
    sheet = (
        files.table(source, len(sheet.names)) if len(sheet) == 1 and not (main and len(main) == 1) else sheet
    )
    is_own = main is not None and sheet.whole is not None and sheet.whole.title == (main.whole or main).title
    if main is not None and is_own and len(sheet.names) == 1:
        return sheet.names[0] if sheet.names[0] in main.names else sheet
    sheet = sheet if is_own else with_row_names(by_name(sheet, id_name))
    # Of two outcomes, the first is distinct as well, but ids have no fractions.
    may_hold_ids = len(sheet.names) == 2 and not is_own and not (sheet.cells.numbers[:, 0] % 1 > 0).any()
    if may_hold_ids and len(set(sheet.cells.column(0))) > 0.9 * len(sheet):
        files.assume(sheet.title, f"{sheet.names[0]!r} holds the rows' ids")
        sheet = sheet.identified_by(sheet.names[0])
    if len(sheet.names) != 1:
        raise DataError(
            f"{source} has {len(sheet.names)} columns. Name one, as in "
            f"{sheet.whole.title if sheet.whole else source}:COLUMN"
            f"{', and --drop those of the others that are no features' * is_own}. "
            f"{choices('', sheet.names)}"
        )
    return sheet
