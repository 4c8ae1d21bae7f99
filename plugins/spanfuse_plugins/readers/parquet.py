"""Parquet files."""

from collections.abc import Mapping
from typing import Any, ClassVar

from spanfuse.api import File, Reader, require_memory


class Parquet(Reader):
    """A Parquet file, by Arrow. An index that pandas saved becomes the rows' ids."""

    name: ClassVar[str] = "parquet"
    suffixes: ClassVar[tuple[str, ...]] = (".parquet", ".pq")

    def recognises(self, file: File) -> bool:
        return file.content[:4] == file.content[-4:] == b"PAR1" or super().recognises(file)

    def read(self, file: File) -> Mapping[str, Any]:
        from pyarrow import BufferReader, parquet

        table = parquet.ParquetFile(BufferReader(file.content))
        n_rows, n_columns = table.metadata.num_rows, table.metadata.num_columns
        require_memory(3 * n_rows * n_columns, f"A table of {n_rows:,} x {n_columns:,}", "Use fewer rows.")
        return {"": table.read().to_pandas()}
