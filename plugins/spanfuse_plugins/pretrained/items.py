"""The cells of a view as texts or files, each known by its content."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from spanfuse.api import DataError
from spanfuse_plugins.pretrained.checkpoint import cause
from spanfuse_plugins.pretrained.recipe import Modality

_WANTED = {"text": "a text", "image": "the path of an image", "audio": "the path of a sound file"}
_SHOWN_CHARACTERS = 120
_RELATIVE = " A relative path starts at the fit's setting `folder`. For files elsewhere, give absolute paths."


@dataclass(frozen=True)
class Item:
    cell: object
    source: str | Path
    """The text, or the file."""
    key: bytes
    """The checksum of its content."""

    def content(self) -> bytes:
        content = _content(self.source)
        # The features of new content must not be cached under the key of the old.
        if hashlib.sha256(content).digest() != self.key:
            raise ValueError("the file changed while it was being read")
        return content


def as_item(cell: object, view: str, modality: Modality, folder: str) -> Item:
    if pd.isna(cell) is True or (modality != "text" and isinstance(cell, str) and not cell.strip()):
        advice = "Drop the row" + (", or put '' in its place" if modality == "text" else "")
        raise refusal(cell, view, f"the cell is missing, and should be {_WANTED[modality]}. {advice}.")
    if modality == "text" and isinstance(cell, str):
        source: str | Path = str(cell)
    elif modality != "text" and isinstance(cell, str | os.PathLike):
        source = Path(os.path.expanduser(folder), os.path.expanduser(cell))  # noqa: PTH111
    else:
        raise refusal(cell, view, f"it is of type {type(cell).__name__}, and should be {_WANTED[modality]}.")
    try:
        return Item(cell, source, hashlib.sha256(_content(source)).digest())
    except FileNotFoundError:
        hint = "" if Path(source).is_absolute() else _RELATIVE
        raise refusal(cell, view, f"there is no {modality} file {Path(source).absolute()}.{hint}") from None
    except OSError as error:
        raise refusal(cell, view, f"it cannot be read as {_WANTED[modality]}: {error.strerror}.") from None
    except ValueError as error:
        raise refusal(cell, view, cause(error)) from None


def refusal(cell: object, view: str, why: str) -> DataError:
    shown = " ".join(repr(str(cell) if isinstance(cell, str | os.PathLike) else cell).split())
    if len(shown) > _SHOWN_CHARACTERS:
        # The end of a path tells as much as its start.
        shown = f"{shown[: _SHOWN_CHARACTERS // 2]}...{shown[-_SHOWN_CHARACTERS // 2 :]}"
    return DataError(f"The encoder 'pretrained' cannot use {shown} in the view {view!r}: {why}")


def _content(source: str | Path) -> bytes:
    return source.encode() if isinstance(source, str) else source.read_bytes()
