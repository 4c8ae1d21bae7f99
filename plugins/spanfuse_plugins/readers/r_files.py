"""R's own files."""

import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from spanfuse.api import DataError, Dissimilarity, File, Reader
from spanfuse_plugins.readers.extra import library

_WORKSPACE = re.compile(rb"RD[XA][23]\n")


class Rds(Reader):
    """R's rds and RData, by rdata: data frames, matrices, `dist`, and lists of them. A key is `list.item`."""

    name: ClassVar[str] = "rds"
    suffixes: ClassVar[tuple[str, ...]] = (".rds", ".rdata", ".rda")

    def recognises(self, file: File) -> bool:
        is_marked = file.content.startswith((b"X\n\0\0\0\2", b"X\n\0\0\0\3")) or _WORKSPACE.match(
            file.content
        )
        return super().recognises(file) or bool(is_marked)

    def read(self, file: File) -> Mapping[str, Any]:
        rdata = library("rdata", "R's")
        classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "dist": _distances, "Date": _dates}
        with warnings.catch_warnings():
            # It warns of each class that it reads as a plainer one, as a tibble is a data frame.
            warnings.simplefilter("ignore", UserWarning)
            parsed = rdata.parser.parse_data(
                file.content, extension=".rda" if _WORKSPACE.match(file.content) else ".rds"
            )
            found = dict(
                _items(
                    "", rdata.conversion.convert(parsed, classes, default_encoding=file.encoding or "utf-8")
                )
            )
        parts = {key: part for key, value in found.items() if (part := _part(value)) is not None}
        others = [
            f"{key or 'it'} is of the class {np.ravel(getattr(value, 'class', type(value).__name__))[0]}"
            for key, value in found.items()
            if key not in parts and value is not None
        ]
        if not parts:
            raise DataError(
                f"{(others or ['it is empty'])[0]}. In R, save its tables as data frames or matrices"
            )
        for other in others:
            file.assume(f"{other}, and is left out")
        return parts


def _items(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _items(f"{key}.{name}" if key else str(name), inner)
    elif isinstance(value, list):
        for number, inner in enumerate(value, 1):
            yield from _items(f"{key or 'X'}{{{number}}}", inner)
    else:
        yield key, value


def _part(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return value.reset_index(drop=True) if list(value.index) == list(range(1, len(value) + 1)) else value
    if isinstance(value, pd.Categorical):
        return np.asarray(value, dtype=object)
    if hasattr(value, "dims"):  # an array with names
        return (
            pd.DataFrame(value.to_pandas()).rename_axis(index=None, columns=None)
            if value.ndim < 3
            else value.values
        )
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.filled(value.astype(float), np.nan)
    return value if isinstance(value, np.ndarray | Dissimilarity) else None


def _distances(values: Any, attributes: Mapping[str, Any]) -> Dissimilarity:
    from scipy.spatial.distance import squareform

    return Dissimilarity(squareform(values), rows=attributes.get("Labels"), columns=attributes.get("Labels"))


def _dates(days: Any, attributes: Mapping[str, Any]) -> Any:
    return pd.to_datetime(np.ma.filled(days.astype(float), np.nan), unit="D").to_numpy()
