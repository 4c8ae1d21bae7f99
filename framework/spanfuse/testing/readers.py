"""The checks of readers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.context import Context
from spanfuse.contracts.reader import Assay, File, Grid, Reader
from spanfuse.data.pairwise import Pairwise
from spanfuse.errors import DataError
from spanfuse.io.sources.opening import unpacked
from spanfuse.testing.cases import Given
from spanfuse.testing.trial import Trial
from spanfuse.testing.verdicts import Snapshot, require, require_type, snapshot

_FOREIGN = {"empty.unknown": b"", "bytes.unknown": bytes(range(256)), "words.unknown": b"Not a table.\n"}


@dataclass(frozen=True)
class ReaderTrial(Trial[Reader]):
    file: File

    method = "read"
    checks = ("recognition", "output", "global-random-state", "determinism")

    @classmethod
    def all_of(cls, component: Reader, given: Given) -> Sequence[Self]:
        require(given.files, "there is no file to try it on", "Pass some in its format, as files=[...]")
        for path in given.files:
            if not Path(path).is_file():
                raise DataError(f"files= names {path}, which is not a file.")
        return [cls(component, given, File(*unpacked(Path(path)), _ignore)) for path in given.files]

    @property
    def label(self) -> str:
        return f"on {self.file.name}"

    def arguments(self, ctx: Context) -> dict[str, Any]:
        return {"file": self.file}

    def call(self, arguments: dict[str, Any]) -> Any:
        parts = super().call(arguments)
        require_type(parts, Mapping, "what read returns")
        # A grid's rows can be read only once.
        return {
            key: replace(part, rows=list(part.rows)) if isinstance(part, Grid) else part
            for key, part in parts.items()
        }

    def observe(self, result: Any, backend: Backend) -> Snapshot:
        return snapshot({key: _content(part) for key, part in result.items()}, backend, "parts")

    def verify(self, result: Any, ctx: Context) -> None:
        require(result, "it finds no part", 'Return the only one under the key ""')
        for key, part in result.items():
            require(isinstance(key, str), f"a part has the key {key!r}", "Use text")
            require(
                isinstance(part, Grid | pd.DataFrame | Assay | np.ndarray | Pairwise) or issparse(part),
                f"the part {key!r} is a {type(part).__name__}",
                "Return a Grid, a DataFrame, an Assay, an array, a sparse matrix, a Similarity or a "
                "Dissimilarity",
            )
            for row in part.rows if isinstance(part, Grid) else ():
                require(
                    _is_numbered_line(row),
                    f"the grid has the row {row!r:.60}",
                    "Give each as the number of its line and a list of its cells, as text",
                )

    def check_recognition(self) -> None:
        reader = self.component
        for suffix in reader.suffixes:
            is_suffix = suffix.startswith(".") and suffix == suffix.lower()
            require(is_suffix, f"`suffixes` holds {suffix!r}", 'Write a tuple in lower case, as in (".csv",)')
        require(
            reader.recognises(self.file) or reader.is_fallback,
            "it does not recognise the file",
            "Add its ending to `suffixes`, or override recognises()",
        )
        for name, content in _FOREIGN.items():
            require(
                not reader.recognises(File(name, content, _ignore)),
                f"it also claims a file {name} that holds {content!r:.30}",
                "Recognise only its own format: it is asked about every file, before the built-in readers",
            )


def _ignore(assumption: str) -> None:
    """Nobody is there to be told."""


def _is_numbered_line(row: object) -> bool:
    match row:
        case (int(), [*cells]):
            return all(isinstance(cell, str) for cell in cells)
    return False


def _content(part: Any) -> object:
    if isinstance(part, pd.DataFrame):
        return part.to_csv()
    if isinstance(part, Pairwise):
        return part.matrix
    return part.toarray() if issparse(part) else part
