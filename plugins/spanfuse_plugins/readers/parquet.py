"""Parquet and Feather files."""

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


class Feather(Reader):
    """A Feather or Arrow file, by Arrow. An index that pandas saved becomes the rows' ids."""

    name: ClassVar[str] = "feather"
    suffixes: ClassVar[tuple[str, ...]] = (".feather", ".arrow")

    def recognises(self, file: File) -> bool:
        return file.content.startswith((b"ARROW1\0\0", b"FEA1\0")) or super().recognises(file)

    def read(self, file: File) -> Mapping[str, Any]:
        from pyarrow import BufferReader, feather, ipc

        source, is_stream = BufferReader(file.content), file.content.startswith(b"\xff\xff\xff\xff")
        return {
            "": (ipc.open_stream(source).read_all() if is_stream else feather.read_table(source)).to_pandas()
        }
