"""Open a file or a folder: unpack its bytes, choose its reader, and word what goes wrong."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from spanfuse.contracts.reader import File, Reader
from spanfuse.core.memory import require_memory
from spanfuse.core.notes import about
from spanfuse.core.progress import waiting
from spanfuse.data.streams import as_stream
from spanfuse.errors import DataError, MissingExtraError, SpanfuseError, TooLargeError, choices, listed
from spanfuse.io.sources.foreign import refuse_folder, refuse_foreign
from spanfuse.runtime.registry import OWN, installed

MAX_FILE_BYTES = 2_000_000_000
_CHUNK_BYTES = 1 << 24
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.input_stream(packed, compression="zstd"),
}


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Put the source's name before the notes and errors of reading it, whatever a parser raises."""
    try:
        with about(source), waiting(f"reading {source}"):
            yield
    except MemoryError as error:
        raise TooLargeError(f"Cannot read {source}: {error or 'it does not fit in memory.'}") from None
    except OSError as error:
        raise DataError(f"Cannot read {source}: {error.strerror or error}.") from None
    except (KeyboardInterrupt, SystemExit, MissingExtraError):
        raise
    except BaseException as error:  # a parser in Rust panics
        damage = f"it may be damaged ({type(error).__name__}: {error})"
        cause = str(error).removesuffix(".") if isinstance(error, SpanfuseError) else damage
        raise DataError(f"Cannot read {source}: {cause}.") from error


def read_folder(path: Path) -> Any:
    """Return a folder of Parquet files as one frame."""
    refuse_folder(path)
    stream: Any = as_stream(path)
    advice = "Only `fit` with a spec like `bls`, and `predict`, stream a folder."
    require_memory(5 * len(stream) * stream.n_columns, f"A table of {len(stream):,} rows", advice)
    return stream.whole()[0]


def unpacked(path: Path) -> tuple[str, bytes]:
    """Return the file's name less the ending of any compression, and its content."""
    if not path.is_file():
        raise DataError("it is not a regular file")
    _check_size(path.stat().st_size)
    name, content = path.name, path.read_bytes()
    for mark, unpack in _UNPACKERS.items():
        if content.startswith(mark):
            with unpack(io.BytesIO(content)) as stream:
                content = _drained(stream)
            name = path.stem if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zst") else name
    if content.startswith(b"PK\x03\x04"):
        # Workbooks and npz files are archives too, which their readers unpack.
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
            if name.lower().endswith(".zip"):
                members = [one for one in archive.namelist() if one[-1:] != "/" and "__MACOSX" not in one]
                if len(members) != 1:
                    raise DataError(f"it holds {listed(members)}. Unpack it, and name one file")
                name, content = members[0], archive.read(members[0])
    return name, content


def reader_for(file: File, wanted: str | None) -> Reader:
    """Return the reader of that name, or else the first that recognises the file, or else the fallback."""
    readers = _readers()
    if wanted is not None and wanted not in readers:
        raise DataError(f"there is no reader {wanted!r}. {choices(wanted, readers)}")
    for reader in [readers[wanted]] if wanted else (one for one in readers.values() if one.recognises(file)):
        return reader
    refuse_foreign(file)
    for reader in (one for one in readers.values() if one.is_fallback):
        return reader
    raise DataError("no installed reader knows its format")


def parts_of(data: object) -> Mapping[str, Any] | None:
    """Return the parts of an object in memory, if a reader knows its type."""
    found = (reader.parts_of(data) for reader in _readers().values())
    return next((parts for parts in found if parts is not None), None)


def _readers() -> dict[str, Reader]:
    entries = {name: installed().entries[Reader.kind, name] for name in installed().names(Reader.kind)}
    # A plugin's reader goes first, so that it can take over a format.
    order = sorted(entries, key=lambda name: entries[name].plugin.name == OWN)
    return {name: entries[name].item() for name in order}


def _drained(stream: IO[bytes]) -> bytes:
    whole = io.BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        _check_size(whole.tell() + len(chunk))
        whole.write(chunk)
    return whole.getvalue()


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_FILE_BYTES:
        raise TooLargeError(
            f"a data file may have {MAX_FILE_BYTES / 1e9:g} GB when unpacked, and this has more. "
            "Use fewer rows, or load it in Python."
        )
