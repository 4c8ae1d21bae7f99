"""Find what a source, written FILE[:KEY], names: a table or a matrix. Each file is read once."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.contracts.reader import Assay, File, Grid
from spanfuse.core.notes import note
from spanfuse.data.frames import is_sparse
from spanfuse.data.parquet import unnested
from spanfuse.errors import DataError, choices
from spanfuse.io.sources.bundled import BUNDLED, bundled, is_bundled
from spanfuse.io.sources.cells import Lines, read_grid
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.matrices import MatrixFile, as_matrix
from spanfuse.io.sources.opening import read_folder, reader_for, reading, unpacked
from spanfuse.io.sources.parts import as_sheet
from spanfuse.io.sources.reshaping import TURNING, reshape_by_key
from spanfuse.io.sources.sheet import Sheet

_NAMED = Lines | pd.DataFrame | Assay
"""The kinds of part whose columns may have names."""


@dataclass(frozen=True)
class Source:
    """A file, and the key of a part of it."""

    path: str
    key: str | None = None

    @classmethod
    def find(cls, text: str) -> "Source | None":
        """Split a text after the longest beginning that names a file, so a path may hold colons."""
        for end in [len(text), *(at for at in range(len(text) - 1, 0, -1) if text[at] == ":")]:
            # The shell leaves the ~ in NAME=~/FILE as it is.
            path = os.path.expanduser(text[:end]) if "\0" not in text else ""  # noqa: PTH111
            # Path's methods raise on names that no file can have.
            if os.path.exists(path):  # noqa: PTH110
                return cls(path, text[end + 1 :] or None)
        return None

    @classmethod
    def of(cls, text: str) -> "Source":
        found = cls.find(text)
        if is_bundled(text) and not (found and Path(found.path).is_file()):
            return cls(text if "(" in text else text.replace("_", "-"))
        if found is None:
            hint = "" if Path(text).suffix else f" Nor is it a bundled set. {choices(text, BUNDLED)}"
            raise DataError(f"There is no file {text}.{hint}")
        return found

    def __str__(self) -> str:
        return f"{self.path}:{self.key}" if self.key else self.path


class SourceFiles:
    """The files of one command, with the tables that have been made of them."""

    def __init__(self, dialect: Dialect, main: Collection[str] = ()) -> None:
        """`main` has the paths that the dialect binds."""
        self.dialect, self._main = dialect, main
        self._files: dict[str, Mapping[str, Any]] = {}
        self._tables: dict[Source, Sheet] = {}
        """Those that may have a header."""
        self._long: dict[str, list[Sheet]] = {}
        """By path, the other columns of a long table."""
        self.notations: dict[str, list[str]] = {}
        """By path, a separator and the notation of numbers: as found, or as a model knows them."""
        self.patients = ""
        """The column of DATA by which tables of patients are joined: as found, or as a model knows it."""

    def add(self, name: str, parts: Mapping[str, Any]) -> None:
        """Let the name stand for the parts of an object in memory, as a path does for a file's."""
        self._files[name] = parts

    def parts(self, path: str) -> Mapping[str, Any]:
        if path not in self._files:
            with reading(path):
                self._files[path] = self._read(path)
        return self._files[path]

    def listing(self, path: str, keys: Collection[str] | None = None) -> str:
        parts = self.parts(path)
        shapes = {key: " x ".join(map(str, shape_of(parts[key]))) or "one value" for key in keys or parts}
        return "".join(f"\n  {path}:{key}  ({shape})" for key, shape in shapes.items())

    def key_of(self, source: Source) -> str | None:
        """Return the part that a source's key names, if any."""
        parts, wanted = self.parts(source.path), (source.key or "").strip().casefold()
        alike = [key for key in parts if key.strip().casefold() == wanted]
        return source.key if source.key in parts else alike[0] if wanted and len(alike) == 1 else None

    def candidates(self, path: str) -> list[str]:
        """Return the parts that could be a table: those of several columns or, failing that, of any."""
        if assays := self.assays(path):
            return assays
        shapes = {key: shape_of(part) for key, part in self.parts(path).items()}
        wide = [key for key, shape in shapes.items() if len(shape) > 1 and min(shape) > 1]
        return wide or [key for key, shape in shapes.items() if shape]

    def assays(self, path: str) -> list[str]:
        """Return the parts that are views by their format."""
        return [key for key, part in self.parts(path).items() if isinstance(part, Assay) and part.is_default]

    def annotations(self, path: str) -> list[Sheet]:
        """Return the tables that describe the samples of a file's assays, or of its long table."""
        parts = self.parts(path) if self.assays(path) else {}
        return self._long.get(path) or [
            self.table(Source(path, key)) for key, part in parts.items() if isinstance(part, pd.DataFrame)
        ]

    def may_have_header(self, path: str) -> bool:
        return any(isinstance(part, _NAMED) for part in self.parts(path).values())

    def can_reshape(self, sheet: Sheet) -> bool:
        return any(one is sheet for one in self._tables.values()) and not sheet.layout

    def reshape(self, sheet: Sheet) -> None:
        """Make the sheet's source give this table from now on."""
        source = next(one for one in self._tables if str(one) == sheet.title)
        self._tables[source] = sheet
        if sheet.long is not None:
            self._long[source.path] = [sheet.long]

    def chosen(self, path: str, keys: list[str]) -> Source:
        if len(keys) != 1:
            which = "several parts. Name one as FILE:KEY:" if keys else "no table."
            raise DataError(f"{path} holds {which}{self.listing(path, keys)}")
        if len(self.parts(path)) > 1:
            note(f"of its {len(self.parts(path))} parts, {keys[0]!r} is the one meant", path)
        return Source(path, keys[0] or None)

    def members(self, source: Source) -> dict[str, Source]:
        """Return one source or, for a cell array, each of its cells under the suffix that numbers it."""
        parts = self.parts(source.path)
        keys = [key for key in parts if key.startswith(f"{source.key}{{")] if source.key else []
        if source.key is None and len({key.partition("{")[0] for key in self.candidates(source.path)}) == 1:
            keys = [key for key in self.candidates(source.path) if "{" in key]
        return {str(at): Source(source.path, key) for at, key in enumerate(keys, 1)} or {"": source}

    def table(self, source: Source, n_rows: int | None = None) -> Sheet:
        """Return a source as a table. The `n_rows` expected show whether an array lies on its side."""
        whole, part, columns = self._resolved(source)
        part = part.T if isinstance(part, np.ndarray) and part.shape == (1, n_rows) else part
        is_cell = "{" in (whole.key or "") and _is_array(part) and part.ndim == 2
        if is_cell and part.shape[0] != part.shape[1] == n_rows:
            note(f"its {n_rows} columns are the samples", whole)
            part = part.T
        sheet = self._tables[whole] if whole in self._tables else self._whole_table(whole, part)
        sheet, columns = reshape_by_key(sheet, columns)
        if sheet.long is not None:
            self._long[source.path] = [sheet.long]
        return (
            replace(sheet.only(sheet.select(columns)), title=str(source), whole=sheet) if columns else sheet
        )

    def matrices(self, source: Source, n_rows: int | None, known: Collection[str]) -> dict[str, MatrixFile]:
        """Return one matrix or, of a stack, each under the suffix that numbers it."""
        whole, part, columns = self._resolved(source)
        if isinstance(part, pd.DataFrame) and columns in TURNING:
            whole, part = source, part.T
        elif columns:
            raise DataError(f"{whole} is one matrix, and has no part {columns!r}.")
        stack = {"": part}
        if isinstance(part, np.ndarray) and part.ndim == 3:
            layers = np.moveaxis(part, 2, 0) if part.shape[2] < part.shape[0] else part
            stack = {str(at): layer for at, layer in enumerate(layers, 1)}
        return {key: as_matrix(str(whole), one, self.dialect, n_rows, known) for key, one in stack.items()}

    def shared_width(self, source: Source) -> int | None:
        """Return the width of a cell array's items if they differ only in height: it counts the samples."""
        shapes = {shape_of(self.parts(one.path).get(one.key or "")) for one in self.members(source).values()}
        widths = {shape[1] if len(shape) == 2 else None for shape in shapes}
        return widths.pop() if len(shapes) > 1 and len(widths) == 1 else None

    def _whole_table(self, source: Source, part: Any) -> Sheet:
        has_header = self.dialect.header if source.path in self._main else None
        with reading(source):
            sheet = as_sheet(str(source), part, self.dialect, has_header)
        if isinstance(part, Assay):
            # The ids may be a column of the samples' annotations.
            ids = np.asarray(sheet.ids)
            alike = (one for one in self.annotations(source.path) if np.array_equal(np.asarray(one.ids), ids))
            sheet = replace(sheet, whole=next(alike, None))
        if isinstance(part, _NAMED):
            self._tables[source] = sheet
        return sheet

    def _read(self, path: str) -> dict[str, Any]:
        if is_bundled(path) and not Path(path).is_file():
            return {"": bundled(path)}
        if Path(path).is_dir():
            return {"": unnested(read_folder(Path(path)), note)}
        dialect, own = self.dialect, self.dialect if path in self._main else Dialect()
        skipped = [*dialect.skipped.get(path, ()), *own.skipped.get("", ())]
        file = File(*unpacked(Path(path)), note, dialect.encoding, own.separator, skipped)
        parts = dict(reader_for(file, own.reader).read(file))
        for key, part in parts.items():
            if isinstance(part, Grid):
                separator, known = self.notations.pop(path, ("", ""))
                # 3.678 is in the thousands only if the training file marked those.
                applies = known and separator == part.separator and (" " in known or b"," in file.content)
                wanted = dialect.decimal or (known[-2] if applies else None)
                parts[key] = read_grid(part, replace(dialect, decimal=wanted))
                if wanted or "," in parts[key].notation:
                    self.notations[path] = [part.separator or "", parts[key].notation]
            elif isinstance(part, pd.DataFrame):
                parts[key] = unnested(part, note)
        return parts

    def _resolved(self, source: Source) -> tuple[Source, Any, str]:
        """Return the source of the part that the key begins with, the part, and the rest of the key."""
        path, key, parts = source.path, source.key or "", self.parts(source.path)
        ends = [found.start() for found in re.finditer(r":|\.T(?=:|$)|$", key) if key]
        for end in reversed(ends):
            if (name := self.key_of(Source(path, key[:end]))) is not None:
                whole, key = Source(path, name or None), key[end:].removeprefix(":")
                break
        else:
            if key and len(parts) != 1:
                raise DataError(f"{path} has no part {key!r}. It holds:{self.listing(path)}")
            whole = self.chosen(path, self.candidates(path))
        part = parts[whole.key or ""]
        if key in TURNING and _is_array(part):
            return source, part[None] if part.ndim == 1 else part.T, ""
        return whole, part, key


def shape_of(part: Any) -> tuple[int, ...]:
    return tuple(getattr(part, "shape", ()))


def _is_array(part: Any) -> bool:
    return isinstance(part, np.ndarray) or is_sparse(part)
