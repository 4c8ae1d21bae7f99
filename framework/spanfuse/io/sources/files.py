"""Sources, written FILE[:KEY], as tables and matrices. Each file is read once."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.contracts.reader import Assay, File, Grid
from spanfuse.core.memory import require_memory
from spanfuse.core.notes import note
from spanfuse.data.pairwise import Pairwise
from spanfuse.data.parquet import unnested
from spanfuse.data.streams import as_stream
from spanfuse.errors import DataError, MissingExtraError, SpanfuseError, TooLargeError, choices, option
from spanfuse.io.sources.bundled import BUNDLED, bundled
from spanfuse.io.sources.cells import Lines
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.foreign import refuse_folder
from spanfuse.io.sources.grids import of_grid
from spanfuse.io.sources.layout import begins_with_header, trimmed
from spanfuse.io.sources.matrices import MatrixFile, as_matrix, has_labels_on_top
from spanfuse.io.sources.opening import reader_for, unpacked
from spanfuse.io.sources.reshaping import ASSAY, TURNED, reshaped, told_apart, turned
from spanfuse.io.sources.sheet import Sheet, from_array, from_frame, from_lines

_in_memory: ContextVar[Mapping[str, Mapping[str, Any]] | None] = ContextVar("in_memory", default=None)


@contextmanager
def standing_for_files(objects: Mapping[str, Mapping[str, Any]]) -> Iterator[None]:
    """Let each name be a source with these parts, as if it were a file's path."""
    token = _in_memory.set(objects)
    try:
        yield
    finally:
        _in_memory.reset(token)


@dataclass(frozen=True)
class Source:
    path: str
    key: str | None = None

    @classmethod
    def find(cls, text: str) -> "Source | None":
        """The longest beginning that names a file is the path, so a path may hold colons."""
        for end in [len(text), *(at for at in range(len(text) - 1, 0, -1) if text[at] == ":")]:
            # The shell leaves the ~ in NAME=~/FILE as it is.
            path = os.path.expanduser(text[:end]) if "\0" not in text else ""  # noqa: PTH111
            # Path's methods raise on names that no file can have.
            if path in (_in_memory.get() or ()) or os.path.exists(path):  # noqa: PTH110
                return cls(path, text[end + 1 :] or None)
        return None

    @classmethod
    def of(cls, text: str) -> "Source":
        found, name = cls.find(text), text.replace("_", "-")
        if name in BUNDLED and not (found and Path(found.path).is_file()):
            return cls(name)
        if found is None:
            hint = "" if Path(text).suffix else f" Nor is it a bundled set. {choices(text, BUNDLED)}"
            raise DataError(f"There is no file {text}.{hint}")
        return found

    def __str__(self) -> str:
        return f"{self.path}:{self.key}" if self.key else self.path


class SourceFiles:
    def __init__(self, dialect: Dialect, main: Collection[str] = ()) -> None:
        """`main` has the paths that the dialect binds."""
        self.dialect, self._main = dialect, main
        self._files: dict[str, Mapping[str, Any]] = dict(_in_memory.get() or {})
        self._tables: dict[str, Sheet] = {}
        """Those that may have a header, by title."""
        self._long: dict[str, list[Sheet]] = {}
        """By path, the other columns of a long table."""
        self.notations: dict[str, list[str]] = {}
        """By path, a separator and the notation of numbers: as found, or as a model knows them."""
        self.patients = ""
        """The column of DATA by which tables of patients are joined: as found, or as a model knows it."""

    def assume(self, title: object, assumption: str) -> None:
        note(f"{title}: {assumption}")

    def parts(self, path: str) -> Mapping[str, Any]:
        if path not in self._files:
            is_bundled = path in BUNDLED and not Path(path).is_file()
            with _reading(path):
                self._files[path] = {"": bundled(path)} if is_bundled else self._read(path)
        return self._files[path]

    def listing(self, path: str, keys: Collection[str] | None = None) -> str:
        parts = self.parts(path)
        shapes = {key: " x ".join(map(str, shape_of(parts[key]))) or "one value" for key in keys or parts}
        return "".join(f"\n  {path}:{key}  ({shape})" for key, shape in shapes.items())

    def key_of(self, source: Source) -> str | None:
        """The part that a source's key names, if any."""
        parts, wanted = self.parts(source.path), (source.key or "").strip().casefold()
        alike = [key for key in parts if key.strip().casefold() == wanted]
        return source.key if source.key in parts else alike[0] if wanted and len(alike) == 1 else None

    def candidates(self, path: str) -> list[str]:
        """The parts that could be a table: those of several columns or, failing that, of any."""
        if assays := self.assays(path):
            return assays
        shapes = {key: shape_of(part) for key, part in self.parts(path).items()}
        wide = [key for key, shape in shapes.items() if len(shape) > 1 and min(shape) > 1]
        return wide or [key for key, shape in shapes.items() if shape]

    def assays(self, path: str) -> list[str]:
        """The parts that are views by their format."""
        return [key for key, part in self.parts(path).items() if isinstance(part, Assay) and part.is_default]

    def annotations(self, path: str) -> list[Sheet]:
        """The tables that describe the samples of a file's assays, or of its long table."""
        parts = self.parts(path) if self.assays(path) else {}
        return self._long.get(path) or [
            self.table(Source(path, key)) for key, part in parts.items() if isinstance(part, pd.DataFrame)
        ]

    def may_have_header(self, path: str) -> bool:
        return any(isinstance(part, Lines | pd.DataFrame | Assay) for part in self.parts(path).values())

    def can_reshape(self, sheet: Sheet) -> bool:
        return self._tables.get(sheet.title) is sheet and not sheet.layout

    def reshape(self, sheet: Sheet) -> None:
        """From now on, its source gives this table."""
        self._tables[sheet.title] = sheet
        if sheet.long is not None:
            self._long[Source.of(sheet.title).path] = [sheet.long]

    def chosen(self, path: str, keys: list[str]) -> Source:
        if len(keys) != 1:
            which = "several parts. Name one as FILE:KEY:" if keys else "no table."
            raise DataError(f"{path} holds {which}{self.listing(path, keys)}")
        if len(self.parts(path)) > 1:
            self.assume(path, f"of its {len(self.parts(path))} parts, {keys[0]!r} is the one meant")
        return Source(path, keys[0] or None)

    def members(self, source: Source) -> dict[str, Source]:
        """One source or, for a cell array, each of its cells under the suffix that numbers it."""
        parts = self.parts(source.path)
        keys = [key for key in parts if key.startswith(f"{source.key}{{")] if source.key else []
        if source.key is None and len({key.partition("{")[0] for key in self.candidates(source.path)}) == 1:
            keys = [key for key in self.candidates(source.path) if "{" in key]
        return {str(at): Source(source.path, key) for at, key in enumerate(keys, 1)} or {"": source}

    def table(self, source: Source, n_rows: int | None = None) -> Sheet:
        """A key may also reshape a part and pick columns. One row with the `n_rows` expected is a column."""
        whole, part, columns = self._resolved(source)
        part = part.T if isinstance(part, np.ndarray) and part.shape == (1, n_rows) else part
        if self._is_cell_on_its_side(whole, part, n_rows):
            self.assume(whole, f"its {part.shape[1]} columns are the samples")
            part = part.T
        sheet = self._whole_table(whole, part)
        if columns is not None:
            sheet, columns = reshaped(sheet, columns)
        if sheet.long is not None:
            self._long[source.path] = [sheet.long]
        return (
            sheet
            if columns is None
            else replace(sheet.only(sheet.select(columns)), title=str(source), whole=sheet)
        )

    def matrices(self, source: Source, n_rows: int | None, known: Collection[str]) -> dict[str, MatrixFile]:
        """One matrix or, of a stack, each under the suffix that numbers it."""
        whole, part, columns = self._resolved(source)
        if isinstance(part, pd.DataFrame) and columns == f".{TURNED}":
            whole, part, columns = source, part.T, None
        if columns is not None:
            raise DataError(f"{whole} is one matrix, and has no part {columns!r}.")
        if isinstance(part, Pairwise):
            rows = None if part.matrix.rows is None else np.array(part.matrix.rows, dtype=object)
            return {"": MatrixFile(str(whole), part.matrix.values, rows, part.matrix.columns)}
        stack = {"": part}
        if isinstance(part, np.ndarray) and part.ndim == 3:
            layers = np.moveaxis(part, 2, 0) if part.shape[2] < part.shape[0] else part
            stack = {str(at): layer for at, layer in enumerate(layers, 1)}
        with _reading(whole):
            sheets = {suffix: self._sheet(whole, one, (n_rows, known)) for suffix, one in stack.items()}
        return {suffix: as_matrix(sheet) for suffix, sheet in sheets.items()}

    def _is_cell_on_its_side(self, source: Source, part: Any, n_rows: int | None) -> bool:
        is_table = "{" in (source.key or "") and getattr(part, "ndim", None) == 2
        return is_table and not isinstance(part, pd.DataFrame) and part.shape[0] != part.shape[1] == n_rows

    def shared_width(self, source: Source) -> int | None:
        """Of a cell array whose items differ only in height: their width then counts the samples."""
        shapes = {shape_of(self.parts(one.path).get(one.key or "")) for one in self.members(source).values()}
        widths = {shape[1] if len(shape) == 2 else None for shape in shapes}
        return widths.pop() if len(shapes) > 1 and len(widths) == 1 else None

    def _whole_table(self, source: Source, part: Any) -> Sheet:
        if str(source) in self._tables:
            return self._tables[str(source)]
        with _reading(source):
            sheet = replace(self._sheet(source, part, None), assume=partial(self.assume, source))
        if isinstance(part, Assay):
            # --id may name a column of the samples' annotations.
            alike = (
                one
                for one in self.annotations(source.path)
                if np.array_equal(np.asarray(one.ids), np.asarray(sheet.ids))
            )
            sheet = replace(sheet, whole=next(alike, None))
        elif isinstance(part, Lines) and part.features_in_rows:
            sheet = replace(turned(sheet), is_assay=True)
        if isinstance(part, Lines) and part.is_sparse:
            sheet = replace(sheet, is_sparse=True)
        if isinstance(part, Lines | pd.DataFrame | Assay):
            self._tables[str(source)] = sheet
        return sheet

    def _read(self, path: str) -> dict[str, Any]:
        dialect, is_main = self.dialect, path in self._main
        if Path(path).is_dir():
            refuse_folder(Path(path))
        if Path(path).is_dir() and (stream := as_stream(path)):
            advice = "Only `fit` with a spec like `bls`, and `predict`, stream a folder."
            require_memory(5 * len(stream) * stream.n_columns, f"A table of {len(stream):,} rows", advice)
            return {"": unnested(stream.whole()[0], partial(self.assume, path))}
        file = File(
            *unpacked(Path(path)),
            lambda assumption: self.assume(path, assumption),
            dialect.encoding,
            dialect.separator if is_main else None,
            [*dialect.skipped.get(path, ()), *(dialect.skipped.get("", ()) if is_main else ())],
        )
        parts = dict(reader_for(file, dialect.reader if is_main else None).read(file))
        for key, part in parts.items():
            if isinstance(part, Grid):
                separator, known = self.notations.pop(path, ("", ""))
                # 3.678 is in the thousands only if the training file marked those.
                applies = separator == part.separator and (" " in known or b"," in file.content)
                wanted = dialect.decimal or (known[-2] if known and applies else None)
                parts[key] = of_grid(part, replace(dialect, decimal=wanted), file.assume)
                if wanted or "," in parts[key].notation:
                    self.notations[path] = [part.separator or "", parts[key].notation]
            elif isinstance(part, pd.DataFrame):
                parts[key] = unnested(part, file.assume)
        return parts

    def _resolved(self, source: Source) -> tuple[Source, Any, str | None]:
        """The part's own source, the part, and what is left of the key."""
        path, key, parts = source.path, source.key or "", self.parts(source.path)
        if (found := self.key_of(source)) is not None:
            return Source(path, found or None), parts[found], None
        if not key or len(parts) == 1:
            whole = self.chosen(path, self.candidates(path))
            part = parts[whole.key or ""]
            if whole.key and key.startswith((f"{whole.key}:", f"{whole.key}.{TURNED}")):
                key = key.removeprefix(whole.key).removeprefix(":")
            if key in (TURNED, f".{TURNED}") and hasattr(part, "ndim"):
                return (whole, part, f".{TURNED}") if hasattr(part, "iloc") else (source, part.T, None)
            return whole, part, key or None
        first, _, columns = key.partition(":")
        found = self.key_of(Source(path, first.removesuffix(f".{TURNED}")))
        if first.endswith(f".{TURNED}") and isinstance(parts.get(found or ""), Lines | pd.DataFrame):
            return Source(path, found), parts[found or ""], key.removeprefix(first[:-2])
        if key.endswith(".T") and hasattr(parts.get(key[:-2]), "ndim"):
            return (
                source,
                np.atleast_2d(parts[key[:-2]]) if parts[key[:-2]].ndim == 1 else parts[key[:-2]].T,
                None,
            )
        if (found := self.key_of(Source(path, first))) is None:
            raise DataError(f"{path} has no part {key!r}. It holds:{self.listing(path)}")
        return Source(path, found), parts[found], columns or None

    def _sheet(self, source: Source, part: Any, matrix: tuple[int | None, Collection[str]] | None) -> Sheet:
        title, dialect = str(source), self.dialect
        if isinstance(part, Lines):
            return self._from_grid(source, part, matrix)
        if isinstance(part, pd.DataFrame):
            return from_frame(title, part, dialect)
        if isinstance(part, Assay):
            return self._from_assay(source, part)
        if hasattr(part, "toarray"):
            require_memory(3 * part.shape[0] * part.shape[1], "As a dense table, it", "Use fewer rows.")
            part = part.toarray()
        return from_array(
            title, part.matrix.values if isinstance(part, Pairwise) else np.asarray(part), dialect
        )

    def _from_assay(self, source: Source, assay: Assay) -> Sheet:
        if not len(assay.features):
            raise DataError(
                f"its table is empty: it names {len(assay.samples)} samples, and holds no measurements of "
                "them. Those may be published as a separate file"
            )
        if assay.values.shape != assay.shape:
            raise DataError(f"its values have the shape {assay.values.shape}, and its names {assay.shape}")
        sheet = replace(self._sheet(source, assay.values, None), assume=partial(self.assume, source))
        names, namesakes = told_apart([str(name) for name in assay.features], sheet)
        return replace(
            sheet,
            names=names,
            namesakes=namesakes,
            has_header=True,
            ids=np.array([str(name) for name in assay.samples], dtype=object),
            layout=ASSAY,
            is_assay=True,
            is_sparse=assay.omits_zeros,
        )

    def _from_grid(
        self, source: Source, lines: Lines, matrix: tuple[int | None, Collection[str]] | None
    ) -> Sheet:
        told = self.dialect.header if source.path in self._main and matrix is None else None
        lines = trimmed(lines, told is False, lambda assumption: self.assume(source, assumption))
        if matrix is not None:
            return from_lines(str(source), lines, has_labels_on_top(lines, *matrix))
        told = True if told is None and lines.features_in_rows else told
        has_header, first = begins_with_header(lines) if told is None else told, lines.numbers[0]
        if has_header is None and self.dialect.header is None:
            raise DataError(
                f"line {first} could be a header or a row of data. Give {option('header')} or "
                f"{option('header', False)}"
            )
        sheet = from_lines(
            str(source), lines, bool(self.dialect.header if has_header is None else has_header)
        )
        if told is None and has_header is False:
            names = "the comment above names the columns" if sheet.has_header else "there is no header"
            self.assume(source, f"line {first} is data, and {names} ({option('header')})")
        elif told is None and not np.isnan(lines.cells.numbers[0]).all():
            self.assume(
                source, f"line {first} is a header, though it holds numbers ({option('header', False)})"
            )
        return sheet


def shape_of(part: Any) -> tuple[int, ...]:
    return part.cells.shape if isinstance(part, Lines) else tuple(getattr(part, "shape", ()))


@contextmanager
def _reading(source: object) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise TooLargeError(f"Cannot read {source}: {error or 'it does not fit in memory.'}") from None
    except OSError as error:
        raise DataError(f"Cannot read {source}: {error.strerror or error}.") from None
    except (KeyboardInterrupt, SystemExit, MissingExtraError):
        raise
    except (
        BaseException
    ) as error:  # a damaged file gets any error from a parser, and a panic from one in Rust
        cause = (
            error
            if isinstance(error, SpanfuseError)
            else f"it may be damaged ({type(error).__name__}: {error})"
        )
        raise DataError(f"Cannot read {source}: {str(cause).removesuffix('.')}.") from error
