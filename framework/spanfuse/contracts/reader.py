"""Readers turn a file's bytes into grids of cells, tables and arrays."""

import codecs
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, ClassVar

from spanfuse.contracts.component import Component
from spanfuse.errors import DataError, option


@dataclass(frozen=True)
class File:
    """A file's content, with what the user said about it. None leaves it to the reader."""

    name: str
    """Less the ending of any compression, which is undone already."""
    content: bytes
    """The bytes, unpacked."""
    assume: Callable[[str], None]
    """Tells the user of a choice that the file did not settle, as `note` does."""
    encoding: str | None = None
    """As the user gave it."""
    separator: str | None = None
    """As the user gave it."""
    skipped: Sequence[range] = ()
    """The numbers of lines to leave out, from 1."""

    @property
    def suffix(self) -> str:
        """The name's ending, in lower case and with its dot."""
        return PurePath(self.name).suffix.lower()

    def begins_with(self, pattern: bytes | None) -> bool:
        """Whether a regular expression matches at the start of the content, after any byte-order mark."""
        return bool(pattern and re.match(pattern, self.content[:100_000].removeprefix(codecs.BOM_UTF8)))

    def skips(self, line: int) -> bool:
        """Whether the user asked to leave out the line with this number."""
        return any(line in lines for lines in self.skipped)

    def text(self) -> str:
        """The content, decoded."""
        from bs4.dammit import UnicodeDammit

        if self.encoding:
            try:
                return self.content.removeprefix(codecs.BOM_UTF8).decode(self.encoding).removeprefix("\ufeff")
            except (LookupError, UnicodeError) as error:
                raise DataError(f"it is not in the {option('encoding')} given: {error}") from None
        decoded = UnicodeDammit(self.content, user_encodings=["utf-8", "windows-1252"])
        if decoded.original_encoding not in (None, "utf-8"):
            self.assume(f"the encoding is {decoded.original_encoding} ({option('encoding')})")
        return decoded.unicode_markup or ""


@dataclass(frozen=True)
class Grid:
    """Cells as people type them. The framework finds the header, the numbers and the gaps."""

    rows: Iterable[tuple[int, Sequence[str]]]
    """Each with the number of its line. They may differ in length, and are read once."""
    decimal: str | None = None
    """The decimal mark, if the format settles it."""
    comment: Sequence[str] = ()
    """The cells of a comment just above the first row, which may be its header."""
    separator: str | None = None
    """What parted the cells, in a text file."""
    gaps: Sequence[str] = ()
    """The format's own words for a missing value."""
    features_in_rows: bool = False
    """Whether the format has a column for each sample."""
    regular: tuple[bytes, int] | None = None
    """The text in UTF-8, and the offset of a line from which on it is plain CSV with this `separator`: no
    comment, no line break or stray quote in a cell. Those rows may then be read in bulk, not from `rows`."""
    is_sparse: bool = False
    """Whether the format leaves out the features that are zero in every sample."""


@dataclass(frozen=True)
class Assay:
    """Measurements with names on both sides. The DataFrames of the same file annotate its samples.

    Their columns can be the target or the groups, and are features only if the user asks.
    """

    values: Any
    """An array or a sparse matrix, with a row for each sample."""
    samples: Sequence[str]
    """The ids of the rows."""
    features: Sequence[str]
    """The names of the columns, which may repeat."""
    is_default: bool = True
    """Whether it is a view when the file is named without a key."""
    omits_zeros: bool = False
    """Whether a feature that the file does not list is zero in every sample, as a taxon is in BIOM."""

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and of features."""
        return len(self.samples), len(self.features)


class Reader(Component):
    """One format of data file."""

    kind: ClassVar[str] = "reader"
    suffixes: ClassVar[tuple[str, ...]] = ()
    """The endings of its files, such as ".arff"."""
    signature: ClassVar[bytes | None] = None
    """A regular expression for the first bytes of its files, by which it knows them under any name."""
    is_fallback: ClassVar[bool] = False
    """Whether it gets the files that no reader recognises."""

    def recognises(self, file: File) -> bool:
        """Whether the file is of its format. By default, its ending or its `signature` shows that."""
        return file.suffix in self.suffixes or file.begins_with(self.signature)

    @abstractmethod
    def read(self, file: File) -> Mapping[str, Any]:
        """The file's parts by key, which is "" for an only one.

        A part is a `Grid`, a DataFrame, an `Assay`, an array, a sparse matrix, a `Similarity` or a
        `Dissimilarity`. A DataFrame with `attrs["sparse"]` leaves out the columns that are all zero, and
        one with `attrs["matrix"]` has its target by default in a vector beside it.
        """

    def parts_of(self, data: object) -> Mapping[str, Any] | None:
        """The parts of an object that the format's own library loaded, or None for any other object."""
        return None
