"""Parquet and Feather files."""

from collections.abc import Mapping
from typing import Any, ClassVar

from spanfuse.api import File, Reader, require_memory


class Parquet(Reader):
    """A Parquet file, by Arrow. An index that pandas saved becomes the rows' ids."""

    name: ClassVar[str] = "parquet"
    suffixes: ClassVar[tuple[str, ...]] = (".parquet", ".pq")
    signature: ClassVar[bytes] = rb"PAR1[\x15\x19]"

    def read(self, file: File) -> Mapping[str, Any]:
        from pyarrow import BufferReader, parquet

        table = parquet.ParquetFile(BufferReader(file.content))
        n_rows, n_columns = table.metadata.num_rows, table.metadata.num_columns
        require_memory(3 * n_rows * n_columns, f"A table of {n_rows:,} x {n_columns:,}", "Use fewer rows.")
        return {"": table.read().to_pandas()}


class Feather(Reader):
    """A Feather or Arrow file, by Arrow. An index that pandas saved becomes the rows' ids."""

    name: ClassVar[str] = "feather"
    suffixes: ClassVar[tuple[str, ...]] = (".feather", ".arrow")
    signature: ClassVar[bytes] = b"ARROW1\0\0|FEA1\0"

    def read(self, file: File) -> Mapping[str, Any]:
        from pyarrow import BufferReader, feather, ipc

        source, is_stream = BufferReader(file.content), file.content.startswith(b"\xff\xff\xff\xff")
        table = ipc.open_stream(source).read_all() if is_stream else feather.read_table(source)
        return {"": table.to_pandas()}
