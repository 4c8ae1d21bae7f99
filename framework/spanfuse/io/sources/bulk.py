"""The regular lines of a large text file, read by Arrow. Columns of plain numbers keep no text."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from spanfuse.core.arrays import Bools, Floats, Ints

# Arrow pays for each column of each block, so a wide file has larger blocks.
_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 2**20, 2000
_MOST_THREADS = 4


@dataclass(frozen=True)
class Bulk:
    """Its methods raise `ArrowInvalid` if a line is not one row of this width."""

    content: bytes
    separator: str
    width: int
    blocks: Sequence[tuple[slice, slice]]
    """The bytes and the rows of each."""
    kept: dict[int, Any] = field(default_factory=dict)
    """By column, the texts that have been asked for."""

    @classmethod
    def of(cls, content: bytes, start: int, separator: str, width: int) -> "Bulk":
        end, n_rows, blocks = len(content), 0, []
        while end > start and content[end - 1] in b"\r\n":
            end -= 1
        while start < end:
            stop = content.find(b"\n", start + max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * width), end) + 1
            stop = stop or end
            n_lines = content.count(b"\n", start, stop - 1) + 1
            blocks.append((slice(start, stop), slice(n_rows, n_rows + n_lines)))
            start, n_rows = stop, n_rows + n_lines
        return cls(content, separator, width, blocks)

    def __len__(self) -> int:
        return self.blocks[-1][1].stop if self.blocks else 0

    def fill(self, numeric: Ints, words: Any, numbers: Floats, gaps: Bools, filled: Bools) -> None:
        """Write the `numeric` columns, in which only the `words` are gaps, and keep the others' texts.

        Raises `ArrowInvalid` too if one of their cells is no plain number.
        """
        # The last column is often the target, whose labels are needed as typed.
        others = np.union1d(np.setdiff1d(np.arange(self.width), numeric), [self.width - 1]).tolist()

        def read(block: tuple[slice, slice]) -> list[Any]:
            columns, rows = self._columns(block, range(self.width)), block[1]
            if len(numeric):
                flat = pa.concat_arrays([columns[at] for at in numeric])
                is_gap = pc.is_in(flat, words)
                # The same texts, with the gaps marked as null.
                buffers = [pc.invert(is_gap).buffers()[1], *flat.buffers()[1:]]
                values = pc.cast(pa.Array.from_buffers(flat.type, len(flat), buffers), "float64")
                for whole, own in ((numbers, values), (gaps, is_gap), (filled, pc.not_equal(flat, ""))):
                    whole[rows, numeric] = own.to_numpy(zero_copy_only=False).reshape(len(numeric), -1).T
            return [columns[at] for at in others]

        self._keep(others, read)

    def texts(self, columns: Sequence[int]) -> list[Any]:
        """As typed. Those that were read as numbers are read again."""
        if missing := [at for at in columns if at not in self.kept]:
            self._keep(missing, lambda block: self._columns(block, missing))
        return [self.kept[at] for at in columns]

    def _keep(self, columns: Sequence[int], read: Any) -> None:
        with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
            by_column = zip(*pool.map(read, self.blocks), strict=True)
        self.kept.update(zip(columns, map(pa.concat_arrays, by_column), strict=True))

    def _columns(self, block: tuple[slice, slice], wanted: Sequence[int]) -> list[Any]:
        text, names = pa.py_buffer(self.content)[block[0]], [str(at) for at in range(self.width)]
        table = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=text.size + 1),
            csv.ParseOptions(delimiter=self.separator),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                include_columns=[names[at] for at in wanted],
                check_utf8=False,
            ),
        )
        if len(table) != block[1].stop - block[1].start:
            raise pa.ArrowInvalid("some lines are blank")
        return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table]
