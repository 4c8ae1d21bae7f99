"""The trial of readers."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from spanfuse.api import Assay, DataError, File, Grid, Reader
from spanfuse.data.pairwise import Pairwise
from spanfuse.io.sources.opening import unpacked
from spanfuse.testing.assertions import Snapshot, require, require_type, snapshot
from spanfuse.testing.cases import Given
from spanfuse.testing.trial import Trial

_FOREIGN = {"empty.unknown": b"", "bytes.unknown": bytes(range(256)), "words.unknown": b"Not a table.\n"}


class ReaderTrial(Trial[Reader]):
    """Each example is a `File`."""

    checks = ("recognition", "output", "global-random-state", "determinism")

    @classmethod
    def examples(cls, component: Reader, given: Given) -> Iterator[tuple[str, File]]:
        require(given.files, "there is no file to try it on", "Pass some in its format, as files=[...]")
        for path in map(Path, given.files):
            if not path.is_file():
                raise DataError(f"files= names {path}, which is not a file.")
            yield f"on {path.name}", File(*unpacked(path), _ignore)

    def arguments(self) -> dict[str, Any]:
        return {"file": self.example}

    def call(self, file: File) -> Any:
        parts = self.component.read(file)
        require_type(parts, Mapping, "what read returns")
        # A grid's rows can be read only once.
        grids = {key: part for key, part in parts.items() if isinstance(part, Grid)}
        return {**parts, **{key: replace(grid, rows=list(grid.rows)) for key, grid in grids.items()}}

    def observe(self, result: Any) -> Snapshot:
        return snapshot({key: _unwrap(part) for key, part in result.items()}, self.ctx.backend, "parts")

    def verify(self, result: Any) -> None:
        require(result, "it finds no part", 'Return the only one under the key ""')
        for key, part in result.items():
            require(isinstance(key, str), f"a part has the key {key!r}", "Use text")
            require(
                isinstance(part, Grid | pd.DataFrame | Assay | np.ndarray | Pairwise) or issparse(part),
                f"the part {key!r} is a {type(part).__name__}",
                "Return a Grid, a DataFrame, an Assay, a dense or sparse array, or a (Dis)similarity",
            )
            remedy = "Give each as the number of its line and a list of its cells, as text"
            for row in part.rows if isinstance(part, Grid) else ():
                require(_is_numbered_line(row), f"the grid has the row {row!r:.60}", remedy)

    def check_recognition(self) -> None:
        reader = self.component
        for suffix in reader.suffixes:
            is_suffix = suffix.startswith(".") and suffix == suffix.lower()
            require(is_suffix, f"`suffixes` holds {suffix!r}", 'Write a tuple in lower case, as in (".csv",)')
        remedy = "Add its ending to `suffixes`, or override recognises()"
        require(reader.recognises(self.example) or reader.is_fallback, "it does not recognise it", remedy)
        for name, content in _FOREIGN.items():
            require(
                not reader.recognises(File(name, content, _ignore)),
                f"it also claims a file {name} that holds {content!r:.30}",
                "Recognise only its own format: it is asked about every file, before the built-in readers",
            )


def _ignore(assumption: str) -> None:
    """Drop what the reader assumed, since nobody is there to be told."""


def _is_numbered_line(row: object) -> bool:
    match row:
        case (int(), [*cells]):
            return all(isinstance(cell, str) for cell in cells)
    return False


def _unwrap(part: Any) -> object:
    if isinstance(part, pd.DataFrame):
        return part.to_csv()
    if isinstance(part, Pairwise):
        return part.matrix
    return part.toarray() if issparse(part) else part
