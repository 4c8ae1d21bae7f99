"""A Parquet file, or a folder of them, as one table that is read a row group at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from spanfuse.errors import DataError, listed

_READ_BUFFER_BYTES = 1 << 16


@dataclass(frozen=True)
class ParquetFile:
    path: Path
    lengths: list[int]
    """The number of rows in each row group."""
    is_text: dict[str, bool]
    """Whether each column holds text, also those that the folders' names give."""
    constants: dict[str, Any]
    """The columns that come from folders named like `year=2020`."""
    index: str | None
    """The column that pandas saved as a named index."""

    def read(self, group: int, columns: list[str], n_rows: int) -> Iterator[pd.DataFrame]:
        import pyarrow.parquet as pq

        stored = [name for name in [*columns, self.index] if name and name not in self.constants]
        with pq.ParquetFile(self.path, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False) as source:
            for batch in source.iter_batches(n_rows, [group], stored, use_threads=False):
                frame = batch.to_pandas(ignore_metadata=True, use_threads=False)
                frame = frame.set_index(self.index) if self.index else frame
                yield frame.assign(**self.constants)[columns]


def parquet_files(path: Path) -> list[ParquetFile]:
    """Return the files that have rows, in the order of their names and of the numbers in them."""
    import pyarrow as pa
    import pyarrow.dataset as ds

    paths = [path] if path.is_file() else sorted(_visible_files(path), key=_natural_order)
    if not paths or path.suffix == ".npy":
        raise DataError(
            f"{str(path)[:200]!r} is neither a Parquet file nor a folder of them. "
            "For a .npy file, pass np.load(path, mmap_mode='r')."
        )
    files, current = [], paths[0]
    try:
        table = ds.dataset(
            list(map(str, paths)), format="parquet", partitioning="hive", partition_base_dir=str(path)
        )
        keys = [] if path.is_file() else _partition_names(paths, path)
        for current, fragment in zip(paths, table.get_fragments(), strict=True):
            values = ds.get_partition_keys(fragment.partition_expression)
            files.append(_described(current, fragment, {key: values.get(key) for key in keys}))
    except pa.ArrowException as error:
        raise DataError(f"Cannot read {current} as Parquet: {error}") from None
    return [file for file in files if sum(file.lengths)]


def check_alike(files: Sequence[ParquetFile], columns: Sequence[str], targets: Sequence[str]) -> None:
    for file in files:
        if missing := [name for name in columns if name not in file.is_text]:
            raise DataError(f"{file.path} lacks the columns {listed(missing)}.")
        for name in targets:
            if file.is_text[name] != files[0].is_text[name]:
                raise DataError(
                    f"The target {name!r} is text in only one of {files[0].path} and {file.path}."
                )


def unnested(frame: pd.DataFrame, assume: Callable[[str], None]) -> pd.DataFrame:
    """Give each item of lists of one length, such as embeddings, a column, and drop other nested columns."""
    for at, (name, column) in reversed(list(enumerate(frame.items()))) if (frame.dtypes == "O").any() else ():
        if column.dtype == object and len(cells := column.dropna()) and is_list_like(cells.iloc[0]):
            items = pd.DataFrame(
                [dict(enumerate(cell)) if np.ndim(cell) else {} for cell in column], frame.index
            )
            if cells.map(len).nunique() > 1 or items.empty or items[:1].map(is_list_like).any(axis=None):
                assume(f"{name!r} is left out: it holds records, or lists of several lengths")
                items = items.iloc[:, :0]
            items = items.add_prefix(f"{name}[").add_suffix("]")
            frame = pd.concat([frame.iloc[:, :at], items, frame.iloc[:, at + 1 :]], axis=1)
    return frame


def _described(path: Path, fragment: Any, constants: dict[str, Any]) -> ParquetFile:
    import pyarrow as pa

    schema = fragment.physical_schema
    index = [
        name for name in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str)
    ]
    is_text = {
        field.name: getattr(field.type, "value_type", field.type) in (pa.string(), pa.large_string())
        for field in schema
        if field.name not in index
    }
    constants = {key: value for key, value in constants.items() if key not in is_text}
    return ParquetFile(
        path.resolve(),
        [group.num_rows for group in fragment.row_groups],
        is_text | {key: isinstance(value, str) for key, value in constants.items()},
        constants,
        # pandas and Dask save an index without a name as `__something__`.
        index[0] if len(index) == 1 and not index[0].startswith("__") else None,
    )


def _partition_names(paths: list[Path], folder: Path) -> list[str]:
    parts = (part for path in paths for part in path.relative_to(folder).parent.parts)
    return list(dict.fromkeys(part.partition("=")[0] for part in parts if "=" in part))


def _visible_files(folder: Path) -> Iterator[Path]:
    """Yield a folder's Parquet files, without hidden ones and marks such as _SUCCESS."""
    for file in folder.rglob("*"):
        is_hidden = any(part[0] in "._" for part in file.relative_to(folder).parts)
        if file.is_file() and not is_hidden:
            with file.open("rb") as content:
                if file.suffix in (".parquet", ".pq", "") or content.read(4) == b"PAR1":
                    yield file


def _natural_order(path: Path) -> list[Any]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", str(path)))]
